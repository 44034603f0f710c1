"""`hclust`: checks the arguments and runs the merge loop."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from arrayclust.backend.arrays import times_power_of_two, to_host
from arrayclust.backend.memory import explains_memory
from arrayclust.backend.selection import Backend
from arrayclust.common.arguments import flag
from arrayclust.common.progress import progress_bar
from arrayclust.common.types import (
    BackendName,
    ColumnLike,
    LinkageName,
    MetricLike,
    Standardize,
    TableLike,
)
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.intent import as_dissimilarity
from arrayclust.distance.lookup import lookup_space
from arrayclust.distance.reader import condensed
from arrayclust.distance.rounding import refuse_lost_squares, sampled_rows
from arrayclust.distance.space import WORKING_EXPONENT, Space
from arrayclust.hierarchy import forecast, plan
from arrayclust.hierarchy.assembly import in_merge_order, linkage_matrix
from arrayclust.hierarchy.closest_first import ClosestFirst
from arrayclust.hierarchy.clusters import Centres, Clusters, Forest
from arrayclust.hierarchy.linkages import Linkage, linkage_named
from arrayclust.hierarchy.members import MemberClusters
from arrayclust.hierarchy.ordering import optimally_ordered, require_orderable
from arrayclust.hierarchy.reciprocal import Reciprocal
from arrayclust.hierarchy.rounds import STEPS_PER_ROW, merge_all
from arrayclust.hierarchy.schedules import Schedule
from arrayclust.hierarchy.spanning import Spanning
from arrayclust.hierarchy.start import arrange
from arrayclust.hierarchy.tree import Run, Tree
from arrayclust.kernels import portable
from arrayclust.kernels.dispatch import host_primitives
from arrayclust.table.duplicates import first_copies
from arrayclust.table.weights import read_weights

if TYPE_CHECKING:
    from dask.distributed import Client

ADVICE = (
    "Build the tree on a sample and label the other rows with tree.predict, or use kmeans. Ward "
    "and single linkage are far quicker than the others on few columns."
)


@explains_memory
def hclust(
    table: TableLike | Dissimilarity,
    method: LinkageName = "complete",
    *,
    metric: MetricLike | None = None,
    sample_weight: ColumnLike | None = None,
    standardize: Standardize = False,
    optimal_ordering: bool = False,
    memory_limit: float | None = None,
    client: "Client | None" = None,
    backend: BackendName | None = None,
    progress: bool | None = None,
) -> Tree:
    """Cluster the rows of a table hierarchically, giving the exact agglomerative tree.

    Identical rows merge first. Among equally close pairs, the one whose clusters begin earliest in
    the table goes first; in single linkage, the one whose two closest rows come earliest.

    Parameters
    ----------
    table : array, data frame or Dissimilarity
        At least 2 rows, or their distances from `dist`, `gower` or `precomputed`.
    method : str, default "complete"
        The linkage: "single", "complete", "average", "weighted" (R's "mcquitty"), "ward" (R's
        "ward.D2"), "ward.D", "centroid" or "median". Heights are SciPy's. R's "centroid" and
        "median" expect squared distances, and then give the squares of these heights.
    metric : str or callable, optional
        As in `dist`, or "precomputed" if `table` holds distances. By default Euclidean if every
        column holds numbers, and otherwise Gower's.
    sample_weight : (n,) array, optional
        A positive weight for each row. A whole number acts as that many copies of the row.
    standardize : bool or {"standard", "range", "robust"}, default False
        Scale the columns first by this method of `scale`; True means "standard". New rows are
        scaled alike.
    optimal_ordering : bool, default False
        Order the leaves so that neighbours are as near as the tree allows. It takes cubic time, and
        is limited to 5,000 rows.
    memory_limit : float, optional
        The most bytes of distances to store: 1 GiB by default, or up to half of a GPU. Whatever
        does not fit is recomputed. All other memory is linear in the size of the table, except for
        `optimal_ordering` and for a few metrics, such as your own function, under which every
        distance is stored to be checked.
    client : distributed.Client, optional
        A Dask client, whose workers share each round's search for nearest neighbours.
    backend : {"numpy", "cupy", "auto"}, optional
        Where to compute. By default as `use_backend` or `set_backend` says, or else where
        the table lives.
    progress : bool, optional
        Whether to show a progress bar. By default a long run shows one in a terminal or
        notebook.

    Returns
    -------
    Tree
        Cut it with `cutree`, or draw it with its `plot`.

    Raises
    ------
    ValueError
        If a pair of rows has no distance. Also if `table` could be either points or distances, as a
        flat list could: pass `dist(x)` or `precomputed(x)` to say which.

    Examples
    --------
    >>> tree = ac.hclust([[0], [1], [5], [7]], "average")
    >>> tree.heights.tolist()
    [1.0, 2.0, 5.5]
    >>> ac.cutree(tree, k=2).tolist()
    [0, 0, 1, 1]
    """
    linkage, optimal_ordering = linkage_named(method), flag("optimal_ordering", optimal_ordering)
    distances = as_dissimilarity(table, metric, standardize, sample_weight, backend)
    if (n := distances.n) < 2:
        raise ValueError("A tree needs at least 2 rows, but there is only 1.")
    if optimal_ordering:
        require_orderable(n)
    reader = distances.reader(backend)
    weights = read_weights(sample_weight, n, reader.rows)
    limit = plan.memory_limit(memory_limit, reader.backend)
    reader = reader.complete(progress)
    matrix, run = _build(reader.space, linkage, weights, reader.backend, limit, client, progress)
    if optimal_ordering:
        matrix = optimally_ordered(matrix, reader, progress)
    weighted = None if sample_weight is None else weights
    return Tree(matrix, linkage.name, distances, weighted, reader.backend.name, run)


def _build(
    space: Space,
    linkage: Linkage,
    weights: np.ndarray,
    backend: Backend,
    limit: int,
    client: "Client | None",
    progress: bool | None,
) -> tuple[np.ndarray, Run]:
    """The linkage matrix. Identical rows are taken out first, and put back as its first merges."""
    if linkage.power * space.power == 2:
        _refuse_lost_squares(space, linkage)
    n, copy_of = len(weights), to_host(first_copies(space.points))
    is_copy = copy_of != np.arange(n)
    distinct, copies = np.flatnonzero(~is_copy), np.flatnonzero(is_copy)
    if copies.size:
        space = space.rows(backend.asarray(distinct))
        copies = copies[np.argsort(copy_of[copies], kind="stable")]
    if size := plan.bytes_to_precompute(space, limit):
        space, limit = lookup_space(condensed(space, backend, backend, progress)), limit - size
    # Weights are scaled to about 1 by an even power of two, so Ward's heights scale back exactly.
    weight_exponent = 2 * (math.frexp(weights.max())[1] // 2)
    summed = np.bincount(copy_of, np.ldexp(weights, -weight_exponent))[distinct]

    def schedule_for(rows: Space, weights: np.ndarray) -> Schedule:
        return _schedule(_clusters(rows, linkage, weights, backend, limit, client))

    def trial(count: int) -> bool:
        some = np.linspace(0, distinct.size - 1, count).astype(np.int64)
        schedule = schedule_for(space.rows(backend.asarray(some)), summed[some])
        merge_all(schedule, lambda _: None)
        return isinstance(schedule.clusters, MemberClusters) or not schedule.clusters.terms.boxed

    if linkage.reducible:
        seconds = forecast.by_trials(distinct.size, trial)
    else:
        seconds = forecast.one_merge_at_a_time(distinct.size, space.measure.width)
        seconds *= backend.name == "numpy"
    steps = STEPS_PER_ROW * distinct.size
    with progress_bar("hclust", steps, progress, ADVICE, expected_seconds=seconds) as advance:
        merges = merge_all(schedule := schedule_for(space, summed), advance)
    host_kernels = host_primitives(backend, plan.LOOP_WORK * n)
    first, second, height = in_merge_order(
        merges.first, merges.second, merges.height, linkage, host_kernels
    )

    if linkage.ward:
        space = replace(space, exponent=space.exponent + weight_exponent // linkage.power)
    power = 1 / linkage.power if linkage.reduction == "sum" else space.power
    matrix = linkage_matrix(
        np.concatenate([copy_of[copies], distinct[first]]),
        np.concatenate([copies, distinct[second]]),
        np.concatenate([np.zeros(copies.size), space.to_distances(np.maximum(height, 0), power)]),
        host_kernels,
    )
    path, kernels = schedule.clusters.path, schedule.clusters.kernels.NAME
    return matrix, Run(path, kernels, distinct.size, merges.rounds, merges.searches)


def _refuse_lost_squares(space: Space, linkage: Linkage) -> None:
    """For a linkage that squares the distances. Euclidean ones were checked by `dist`."""
    some = sampled_rows(space.points)
    apart = portable.distances(space.measure, some, some)
    # Distances that have a unit were scaled to bring the largest value to the working size.
    largest = math.ldexp(0.5, min(WORKING_EXPONENT + space.exponent, 1024))
    way_out = f"Lower it, or use average or complete linkage: {linkage.name} needs the squares."
    with np.errstate(over="ignore"):
        refuse_lost_squares(times_power_of_two(apart, space.exponent), largest, way_out)


def _clusters(
    space: Space,
    linkage: Linkage,
    weights: np.ndarray,
    backend: Backend,
    memory_limit: int,
    client: "Client | None",
) -> Clusters:
    as_points = plan.searches_points(space, linkage, memory_limit)
    start = arrange(space, backend.asarray(weights), backend, as_points, client)
    if not as_points:
        return MemberClusters(start, linkage, memory_limit)
    return (Forest if linkage.reduction == "min" else Centres)(start, linkage)


def _schedule(clusters: Clusters) -> Schedule:
    if isinstance(clusters, Forest):
        return Spanning(clusters)
    return Reciprocal(clusters) if clusters.linkage.reducible else ClosestFirst(clusters)
