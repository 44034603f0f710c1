"""The rows as the merge loop starts from them, and the code that will search them."""

from types import ModuleType
from typing import Any, NamedTuple, cast

from arrayclust.backend.arrays import Array, indices
from arrayclust.backend.selection import Backend
from arrayclust.distance.space import Space
from arrayclust.hierarchy.workers import Workers
from arrayclust.kernels import pair_work, primitives
from arrayclust.kernels.boxes import gap_measure, share_opened, spatial_order

# Boxes are tried from this many rows, and kept if a search opens less than this share of them.
FEWEST_BOXED = 1000
MOST_OPENED = 0.6


class Start(NamedTuple):
    """`rank` is each row's place in the table. `opened` is the share of pairs that boxes leave."""

    space: Space
    weight: Array
    rank: Array
    run: ModuleType
    opened: float


def arrange(space: Space, weight: Array, backend: Backend, as_points: bool, client: Any) -> Start:
    """Put the rows in spatial order, if boxes around them would save work.

    Every implementation uses boxes to search points; to search clusters of rows, only the CPU's.
    """
    n, measure = weight.shape[0], space.measure
    run, bound = primitives(backend, pair_work(n * n, measure.width)), gap_measure(measure)
    if client is not None:
        run = cast(ModuleType, Workers(run, client))
    if bound is not None and n >= FEWEST_BOXED and (as_points or run.NAME == "numba"):
        order = spatial_order(space.points, measure)
        ordered = space.rows(order)
        if (opened := share_opened(ordered.points, measure, bound)) < MOST_OPENED:
            return Start(ordered, weight[order], order, run, opened)
    return Start(space, weight, indices(n, weight), run, 1.0)
