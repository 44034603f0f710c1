"""The starting state of the merge loop: the rows in search order, and the kernels to use."""

from typing import TYPE_CHECKING, NamedTuple

from arrayclust.backend.arrays import Array, indices
from arrayclust.backend.selection import Backend
from arrayclust.distance.space import Space
from arrayclust.hierarchy.engine import plan
from arrayclust.hierarchy.engine.dask_workers import Workers
from arrayclust.kernels.boxes import share_opened, spatial_order
from arrayclust.kernels.dispatch import primitives
from arrayclust.kernels.interface import Searches
from arrayclust.kernels.work import pair_work

if TYPE_CHECKING:
    from dask.distributed import Client


class Arranged(NamedTuple):
    """`rank` is each row's place in the table; `opened`, the share of pairs not pruned by boxes."""

    space: Space
    weight: Array
    rank: Array
    kernels: Searches
    opened: float


def arrange(
    space: Space,
    weight: Array,
    backend: Backend,
    *,
    as_points: bool,
    client: "Client | None" = None,
    limit: int = 0,
) -> Arranged:
    """Put the rows in spatial order, if that would save work.

    `limit` is the bytes of distances that may be stored.
    """
    n, measure = weight.shape[0], space.measure
    kernels: Searches = primitives(backend, pair_work(n * n, measure.width), measure)
    if client is not None:
        kernels = Workers(kernels, client)
    if (bound := plan.bound_to_try(space, kernels, as_points)) is not None:
        order = spatial_order(space.made().points, measure)
        ordered = space.rows(order)
        opened = share_opened(ordered.made().points, measure, bound)
        if opened < plan.most_opened(space, kernels, as_points, limit):
            return Arranged(ordered, weight[order], order, kernels, opened)
        if as_points and plan.worth_listing(measure, weight, kernels, 1.0):
            # Near-copies then follow one another, and find their shared candidates in the cache.
            return Arranged(ordered, weight[order], order, kernels, 1.0)
    return Arranged(space, weight, indices(n, weight), kernels, 1.0)
