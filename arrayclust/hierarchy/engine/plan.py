"""The thresholds that pick the path of `hclust` and `predict`. None of them changes an answer.

Whether fused kernels run at all is decided for every method alike, in `kernels.dispatch`. The
thresholds that differ between sets of kernels are in each set's `TRAITS`.
"""

import math
import os
from numbers import Real

from arrayclust.backend.arrays import Array, is_on_host
from arrayclust.backend.gpu import CALL_SECONDS, Effort, cpu_only
from arrayclust.backend.memory import free_and_total
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.selection import Backend
from arrayclust.distance.space import Space
from arrayclust.distance.tiles import FEWEST_COLUMNS, is_wide
from arrayclust.hierarchy.linkages import Linkage
from arrayclust.kernels.boxes import suits_cores
from arrayclust.kernels.dispatch import has_kernels
from arrayclust.kernels.interface import Searches
from arrayclust.kernels.measures import (
    Columns,
    Lookup,
    Measure,
    Minkowski,
    Squares,
    box_bound,
    by_columns,
)
from arrayclust.kernels.operands import Reduction
from arrayclust.kernels.work import pair_work

DEFAULT_MEMORY_LIMIT = 2**30
# What one step of a Python loop costs, in arithmetic steps.
LOOP_WORK = 4000
# From this many columns, a table of few rows stores its distances and does not use centres.
FEWEST_STORED_COLUMNS = 256
# From this much work in a search of all the rows, `Traits.most_opened_over_lists` applies.
MUCH_LISTED_WORK = 10**12
# A tree takes about this many calls to a GPU.
TREE_CALLS = 8000
# A schedule takes about 60 calls to a GPU in each round. The host is as quick up to this size.
MOST_HOST_CLUSTERS = 2**16
# Merging takes about 30 more, which last as long as sending this many cells with each search.
MOST_SENT_CELLS = 2**18
# Shortlists add about this many calls to a round.
LIST_CALLS = 75
# A search with boxes measures about this many pairs, and twice as many with each further column.
PAIRS_PER_BOXED_SEARCH = 4000
# No more lists are drawn once those that failed to decide outnumber the rest by this many.
SPARE_LISTS = 250
# Fewer queries than this do not repay a matrix product, and get an exact search.
FEWEST_TO_LIST = 3
# The cost of storing one distance in columns of arithmetic, page faults and updates included.
STORING = 500
# Where cores prune, a cluster is stored from this share of the rows on; or, if sorted columns give
# its sums, from this many times the root of the rows.
STORED_SHARE, STORED_ROOTS = 1 / 400, 0.2
# A cluster is stored once its searches may have cost this many times what storing it does.
MOST_RECOMPUTED = 16
# A search for up to this many clusters or rows is short.
SHORT_SEARCH = 4
# From this many columns, a product and a lookup are quicker than the kernels' differences.
FEWEST_MULTIPLIED = 300
# Fewer queries than this are searched locally, which is quicker than sending them to Dask workers.
FEWEST_SENT = 256
# With fewer old or new rows than this, `predict` computes every distance and sets up no search.
FEWEST_SEARCHED = 1000


def effort(linkage: Linkage, metric: object, n: int, d: int) -> Effort:
    """By which "auto" chooses."""
    if not linkage.reducible:
        return cpu_only(n, d)
    by_points = linkage.reduction == "min" or (linkage.power == 2 and metric in (None, "euclidean"))
    near = min(n, PAIRS_PER_BOXED_SEARCH * 2.0 ** min(d, 64)) if by_points else n
    return Effort(pair_work(int(n * near), d), TREE_CALLS, in_float32=by_points)


def memory_limit(given: object, backend: Backend) -> int:
    """The bytes of distances that may be stored."""
    free, total = free_and_total(backend)
    if given is None:
        given = 0.75 * free if backend.name == "cupy" else DEFAULT_MEMORY_LIMIT
    if isinstance(given, bool) or not isinstance(given, Real):
        raise TypeError(f"memory_limit is a number of bytes, such as 2**30, not {given!r}.")
    if not float(given) >= 0:
        raise ValueError(f"memory_limit is a number of bytes, and cannot be {given!r}.")
    return int(min(float(given), total / 2))


def bytes_to_precompute(space: Space, limit: int) -> int:
    """The size of all the distances if they are to be computed first, and otherwise 0.

    A measure with no kernels is then evaluated once for each pair, and the kernels look it up.
    """
    n = space.points.shape[0]
    return size if (size := 4 * n * (n - 1)) <= limit and not has_kernels(space.measure) else 0


def searches_points(space: Space, linkage: Linkage, limit: int) -> bool:
    """Whether searches compare single points, and not all the rows of two clusters."""
    squared = type(space.measure) is Squares and space.power * linkage.power == 1
    # Where the matrix is hardly larger than the table, reading it beats recomputing.
    n, d = space.points.shape
    squared &= not (d >= FEWEST_STORED_COLUMNS and n <= 2 * d and 8 * n * n <= limit)
    return linkage.reduction == "min" or (linkage.reduction == "sum" and squared)


def bound_to_try(space: Space, kernels: Searches, as_points: bool) -> Measure | None:
    """The measure's box bound, if boxes may save work."""
    traits = kernels.TRAITS
    has_boxes = as_points or traits.boxes_clusters
    is_large = space.points.shape[0] >= traits.fewest_boxed_rows
    return box_bound(space.measure) if has_boxes and is_large else None


def most_opened(space: Space, kernels: Searches, as_points: bool, limit: int) -> float:
    """Boxes are kept if a search opens less than this share of them."""
    (n, d), traits = space.points.shape, kernels.TRAITS
    if as_points and type(space.measure) is Squares:
        most = min(traits.most_opened, traits.most_opened_columns_over_lists / d)
        is_huge = pair_work(n * n, d) >= MUCH_LISTED_WORK
        return min(most, traits.most_opened_over_lists) if is_huge else most
    if not as_points and is_wide(space) and 8 * n * n <= limit:
        return min(traits.most_opened, traits.most_opened_columns / d)
    return traits.most_opened


def worth_listing(measure: Measure, weight: Array, kernels: Searches, opened: float) -> bool:
    """Whether float32 shortlists pay, and their error bound holds.

    It does not for weights too small for float32, or if CuPy multiplies in TF32.
    """
    n, d, traits = weight.shape[0], measure.width, kernels.TRAITS
    pays = (
        d >= traits.fewest_listed_columns
        and n >= traits.fewest_listed_rows
        and pair_work(n * n, d) >= traits.least_listed_work
        and (opened == 1 or traits.lists_boxed_rows)
    )
    return (
        pays
        and type(measure) is Squares
        and bool(array_namespace(weight).min(weight) > 1e-10)
        and not int(os.environ.get("CUPY_TF32") or 0)
    )


def keeps_lists(n: int, d: int, kernels: Searches) -> bool:
    """Whether shortlists still repay their calls to a GPU, now that n clusters are left.

    They have been paid for, so a card that is slow in float64 keeps them longer.
    """
    work_of_calls = LIST_CALLS * CALL_SECONDS * kernels.batch_work()
    return pair_work(n * n, d) >= min(kernels.TRAITS.least_listed_work, work_of_calls)


def summed_columns(space: Space, reduction: Reduction) -> Columns | None:
    """The measure's columns, if sums can be read from them. A GPU is quicker by pairs."""
    usable = reduction == (False, 1) and is_on_host(space.points)
    return by_columns(space.measure) if usable else None


def folds_by_columns(rows: int, clusters: int) -> bool:
    """Whether sorted columns give sums sooner than pairs do, for these rows of these clusters."""
    return rows > 200 + 3 * clusters


def multiplies(space: Space, reduction: Reduction, kernels: Searches, opened: float) -> bool:
    """Whether distances that are not stored come from matrix products.

    Only for sums, which round anyway: a near tie among maxima could not be noticed here.
    """
    is_local = is_on_host(space.points) and kernels.TRAITS.is_local
    is_long = is_wide(space) and space.measure.width >= FEWEST_MULTIPLIED
    return is_local and is_long and opened == 1 and not reduction.largest


def lists_rows(space: Space, linkage: Linkage, kernels: Searches, opened: float) -> bool:
    """Whether clusters that cannot be stored are searched through their rows' shortlists."""
    is_local = is_on_host(space.points) and kernels.TRAITS.is_local
    is_long = is_wide(space) and space.points.shape[0] >= kernels.TRAITS.fewest_listed_rows
    return is_local and is_long and opened == 1 and not linkage.centred


def folds_by_tiles(query: Array, most: int) -> bool:
    """Whether pending rows with these queries fill a product, and no query has over `most`."""
    return query.shape[0] > SHORT_SEARCH and not (query[most:] == query[:-most]).any()


def worth_storing(space: Space, reduction: Reduction, kernels: Searches, opened: float) -> int:
    """The number of rows from which storing a cluster's distances beats recomputing them."""
    n, measure = space.points.shape[0], space.measure
    if (fewest := kernels.TRAITS.fewest_stored_rows) is not None:
        return 1 if opened == 1 else fewest
    if isinstance(measure, Lookup | Minkowski):
        return 1
    if opened < 1 and suits_cores(measure):
        # Cores leave a few neighbours to be measured, where a stored row needs all the clusters.
        if reduction.largest and type(box_bound(measure)) is type(measure):
            return n
        columns = summed_columns(space, reduction)
        return math.ceil(STORED_ROOTS * n**0.5 if columns else STORED_SHARE * n)
    if opened == 1 and measure.width >= FEWEST_COLUMNS:
        return 1
    # Recomputing the height between two clusters of s rows takes s * s pairs.
    return max(round(math.sqrt(STORING / (opened * pair_work(1, measure.width)))), 1)


def most_searches(opened: float) -> int:
    """After this many searches for each of its rows, a cluster is stored whatever its size.

    So a cluster that grows one row at a time, and is searched each time, costs no cubic work.
    """
    return math.ceil(MOST_RECOMPUTED / opened)


def most_short_searches(space: Space, kernels: Searches) -> float:
    """After this many searches for only a few clusters, all are stored if there is room.

    Around a hub each round makes one merge. Its search fills one lane of a kernel's 32, so by then
    such searches have cost as much as storing does. On few columns, updating the stored matrix
    would cost more than they do.
    """
    pays = space.measure.width >= kernels.TRAITS.fewest_hub_columns
    return space.points.shape[0] // 32 if pays else math.inf


def fills_at_once(space: Space, kernels: Searches, *, exact: bool) -> bool:
    """Whether a matrix that is stored whole is filled before the first search, and not by it.

    Dask's workers are quicker in a search, unless the rows are wide enough for products.
    """
    return kernels.TRAITS.is_local or (is_wide(space) and not exact)


def fills_by_products(space: Space, reduction: Reduction, kernels: Searches) -> bool:
    """Whether matrix products fill such a matrix sooner than differences do."""
    if reduction.largest and space.measure.width < kernels.TRAITS.fewest_columns_for_maxima:
        return False
    return is_wide(space)
