"""Every threshold that picks the path of `hclust` and `predict`. None of them changes an answer.

Whether fused kernels run at all is decided for every method alike, in `kernels.dispatch`.
"""

import math
import os
from numbers import Real

from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array
from arrayclust.backend.memory import free_and_total
from arrayclust.backend.selection import Backend
from arrayclust.distance.space import Space
from arrayclust.hierarchy.linkages import Linkage
from arrayclust.kernels.boxes import box_bound
from arrayclust.kernels.dispatch import has_kernels
from arrayclust.kernels.interface import Searches
from arrayclust.kernels.measures import Lookup, Measure, Minkowski, Squares
from arrayclust.kernels.work import pair_work

DEFAULT_MEMORY_LIMIT = 2**30
# What one step of a Python loop costs, in arithmetic steps.
LOOP_WORK = 4000
# From this many columns, a table of few rows stores its distances and does not use centres.
WIDE = 256
# Boxes are tried from this many rows, and kept if a search opens less than this share of them.
FEWEST_BOXED, MOST_OPENED = 1000, 0.6
# Shortlists pay from this many columns and rows.
FEWEST_LISTED_COLUMNS, FEWEST_LISTED = 12, 1000
# No more lists are drawn once those that failed to decide outnumber the rest by this many.
SPARE_LISTS = 250
# Fewer queries than this do not repay a matrix product, and get an exact search.
FEWEST_TO_LIST = 3
# Costs in columns of arithmetic: of storing one distance (page faults and updates included), and of
# looking up a precomputed one.
STORING, LOOKING_UP = 500, 100
# Fewer queries than this are searched locally, which is quicker than sending them to Dask workers.
FEWEST_SENT = 256
# With fewer old or new rows than this, `predict` computes every distance and sets up no search.
FEWEST_SEARCHED = 1000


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
    squared &= not (d >= WIDE and n <= 2 * d and 8 * n * n <= limit)
    return linkage.reduction == "min" or (linkage.reduction == "sum" and squared)


def bound_to_try(space: Space, kernels: Searches, as_points: bool) -> Measure | None:
    """The measure's box bound, if boxes may save work.

    All kernels use boxes to search points, but only Numba's use them to search clusters of rows.
    """
    usable = space.points.shape[0] >= FEWEST_BOXED and (as_points or kernels.NAME == "numba")
    return box_bound(space.measure) if usable else None


def worth_listing(measure: Measure, weight: Array) -> bool:
    """Whether float32 shortlists pay, and their error bound holds.

    It does not for weights too small for float32, or if CuPy multiplies in TF32.
    """
    return (
        type(measure) is Squares
        and measure.width >= FEWEST_LISTED_COLUMNS
        and weight.shape[0] >= FEWEST_LISTED
        and bool(array_namespace(weight).min(weight) > 1e-10)
        and not int(os.environ.get("CUPY_TF32") or 0)
    )


def worth_storing(measure: Measure, kernels: Searches, opened: float) -> int:
    """The number of rows from which storing a cluster's distances beats recomputing them."""
    if kernels.NAME == "portable" or isinstance(measure, Minkowski):
        return 1
    # Recomputing the height between two clusters of s rows takes s * s pairs.
    width = LOOKING_UP if isinstance(measure, Lookup) else measure.width
    return max(round(math.sqrt(STORING / (opened * pair_work(1, width)))), 1)
