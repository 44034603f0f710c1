"""`hclust`: checks the arguments, picks the path and runs the merge loop."""

import math
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from arrayclust.backend.arrays import times_power_of_two, to_host
from arrayclust.backend.memory import explains_memory, free_and_total
from arrayclust.backend.progress import progress_bar
from arrayclust.backend.selection import Backend
from arrayclust.distance.intent import as_dissimilarity
from arrayclust.distance.metrics import SAMPLE_ROWS
from arrayclust.distance.rounding import refuse_lost_squares
from arrayclust.distance.space import WORKING_EXPONENT, Space
from arrayclust.hierarchy import forecast
from arrayclust.hierarchy.assembly import in_merge_order, linkage_matrix
from arrayclust.hierarchy.closest_first import ClosestFirst
from arrayclust.hierarchy.clusters import Centres, Clusters, Forest
from arrayclust.hierarchy.linkages import Linkage, linkage_named
from arrayclust.hierarchy.members import MemberClusters
from arrayclust.hierarchy.reciprocal import Reciprocal
from arrayclust.hierarchy.rounds import STEPS_PER_ROW, merge_all
from arrayclust.hierarchy.schedules import Schedule
from arrayclust.hierarchy.spanning import Spanning
from arrayclust.hierarchy.start import arrange
from arrayclust.hierarchy.tree import Run, Tree
from arrayclust.kernels import host_primitives, portable
from arrayclust.kernels.measures import Squares
from arrayclust.table.duplicates import first_copies
from arrayclust.table.weights import read_weights

DEFAULT_MEMORY_LIMIT = 2**30
# What one step of a Python loop costs, in arithmetic steps.
LOOP_WORK = 4000
WIDE = 256
ADVICE = (
    "Build the tree on a sample and label the other rows with tree.predict, or use kmeans. Ward "
    "and single linkage are far quicker than the others on few columns."
)


@explains_memory
def hclust(
    table: Any,
    method: str = "complete",
    *,
    metric: str | None = None,
    sample_weight: Any = None,
    standardize: bool | str = False,
    memory_limit: float | None = None,
    client: Any = None,
    backend: str | None = None,
    progress: bool | None = None,
) -> Tree:
    """The exact agglomerative tree of a table, or of `dist`, `gower` or `precomputed` distances.

    `method` is "single", "complete", "average", "weighted" (R's "mcquitty"), "ward" (R's
    "ward.D2"), "ward.D", "centroid" or "median". Heights are SciPy's. `metric` is as in `dist`, or
    "precomputed". A whole-number `sample_weight` acts as that many copies of the row.
    `standardize` scales the columns first: True, or a method of `scale`.

    `memory_limit` caps the bytes of stored distances (1 GiB by default, or up to half of a GPU);
    whatever does not fit is recomputed. All other memory is linear in the size of the table.
    A Dask `client` shares each round's search among its workers.

    Identical rows merge first. Among equally close pairs, the one whose clusters begin earliest in
    the table goes first; in single linkage, the one whose two closest rows come earliest.
    """
    linkage = linkage_named(method)
    distances = as_dissimilarity(table, metric, standardize, sample_weight, backend)
    n = distances.n
    if n < 2:
        raise ValueError("A tree needs at least 2 rows, but there is only 1.")
    weights = read_weights(sample_weight, n, distances._rows)
    chosen, space = distances._defined(backend)
    limit = _memory_limit(memory_limit, chosen)
    if linkage.power * space.power == 2:
        _refuse_lost_squares(space, linkage)

    copy_of = to_host(first_copies(space.points))
    is_copy = copy_of != np.arange(n)
    distinct, copies = np.flatnonzero(~is_copy), np.flatnonzero(is_copy)
    if copies.size:
        space = space.rows(chosen.asarray(distinct))
        copies = copies[np.argsort(copy_of[copies], kind="stable")]
    # An even power of two, so that Ward's heights scale back exactly.
    heaviest = 2 * (math.frexp(weights.max())[1] // 2)
    summed = np.bincount(copy_of, np.ldexp(weights, -heaviest))[distinct]

    def schedule_for(rows: Space, weights: np.ndarray) -> Schedule:
        return _schedule(_clusters(rows, linkage, weights, chosen, limit, client))

    def trial(count: int) -> bool:
        some = np.linspace(0, distinct.size - 1, count).astype(np.int64)
        schedule = schedule_for(space.rows(chosen.asarray(some)), summed[some])
        merge_all(schedule, lambda _: None)
        return isinstance(schedule.clusters, MemberClusters) or not schedule.clusters.gauge.boxed

    if linkage.reducible:
        seconds = forecast.by_trials(distinct.size, trial)
    else:
        seconds = forecast.one_merge_at_a_time(distinct.size, space.measure.width)
        seconds *= chosen.name == "numpy"
    steps = STEPS_PER_ROW * distinct.size
    with progress_bar("hclust", steps, progress, ADVICE, expected_seconds=seconds) as advance:
        merges = merge_all(schedule := schedule_for(space, summed), advance)
    clusters = schedule.clusters
    on_host = host_primitives(chosen, LOOP_WORK * n)
    first, second, gap = in_merge_order(merges.first, merges.second, merges.gap, linkage, on_host)

    if linkage.ward:
        space = replace(space, exponent=space.exponent + heaviest // linkage.power)
    power = 1 / linkage.power if linkage.reduction == "sum" else space.power
    matrix = linkage_matrix(
        np.concatenate([copy_of[copies], distinct[first]]),
        np.concatenate([copies, distinct[second]]),
        np.concatenate([np.zeros(copies.size), space.to_distances(np.maximum(gap, 0), power)]),
        on_host,
    )
    run = Run(clusters.path, clusters.run.NAME, distinct.size, merges.rounds, merges.searches)
    return Tree(
        matrix,
        linkage.name,
        distances,
        None if sample_weight is None else weights,
        chosen.name,
        run,
    )


def _refuse_lost_squares(space: Space, linkage: Linkage) -> None:
    """For a linkage that squares the distances. Euclidean ones were checked by `dist`."""
    some = space.points[:: space.points.shape[0] // SAMPLE_ROWS + 1, :]
    apart = portable.distances(space.measure, some, some)
    # Distances that have a unit were scaled to bring the largest value to the working size.
    largest = math.ldexp(0.5, min(WORKING_EXPONENT + space.exponent, 1024))
    way_out = f"Lower it, or use average or complete linkage: {linkage.name} needs the squares."
    with np.errstate(over="ignore"):
        refuse_lost_squares(times_power_of_two(apart, space.exponent), largest, way_out)


def _memory_limit(given: Any, backend: Backend) -> int:
    free, total = free_and_total(backend)
    if given is None:
        given = 0.75 * free if backend.name == "cupy" else DEFAULT_MEMORY_LIMIT
    if isinstance(given, bool) or not isinstance(given, Real):
        raise TypeError(f"memory_limit is a number of bytes, such as 2**30, not {given!r}.")
    if not float(given) >= 0:
        raise ValueError(f"memory_limit is a number of bytes, and cannot be {given!r}.")
    return int(min(float(given), total / 2))


def _clusters(
    space: Space,
    linkage: Linkage,
    weights: np.ndarray,
    backend: Backend,
    memory_limit: int,
    client: Any,
) -> Clusters:
    squared = isinstance(space.measure, Squares) and space.power * linkage.power == 1
    # Where the matrix is hardly larger than the table, reading it beats recomputing.
    n, d = space.points.shape
    squared &= not (d >= WIDE and n <= 2 * d and 8 * n * n <= memory_limit)
    as_points = linkage.reduction == "min" or (linkage.reduction == "sum" and squared)
    start = arrange(space, backend.asarray(weights), backend, as_points, client)
    if not as_points:
        return MemberClusters(start, linkage, memory_limit)
    return (Forest if linkage.reduction == "min" else Centres)(start, linkage)


def _schedule(clusters: Clusters) -> Schedule:
    if isinstance(clusters, Forest):
        return Spanning(clusters)
    return Reciprocal(clusters) if clusters.linkage.reducible else ClosestFirst(clusters)
