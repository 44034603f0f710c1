"""Nearest neighbours by squared distance, vectorised over the columns and not the queries.

For a query or two, or a few candidates each, where a panel of 32 queries would be mostly empty.
"""

from typing import Any

import numba
import numpy as np

from arrayclust.kernels.boxes import SHRINK, SLACK
from arrayclust.kernels.cpu.boxes import ward_factor
from arrayclust.kernels.cpu.compiling import INLINE, inline, kernel, primitive
from arrayclust.kernels.cpu.lanes import item
from arrayclust.kernels.cpu.runtime import in_parallel
from arrayclust.kernels.measures import Measure
from arrayclust.kernels.operands import LinkageTerms
from arrayclust.kernels.work import pair_work

# A first lower bound uses only this many columns.
SCREENED = 8
_ALL = np.empty((0, 0), dtype=np.int64)


@primitive
def nearest_listed(
    measure: Measure,
    points: np.ndarray,
    terms: LinkageTerms,
    queries: np.ndarray,
    candidates: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    return among_listed(measure, points, terms, queries, candidates)


def among_listed(
    measure: Measure,
    points: np.ndarray,
    terms: LinkageTerms,
    queries: np.ndarray,
    candidates: np.ndarray = _ALL,
) -> tuple[np.ndarray, np.ndarray]:
    index, height = np.zeros(len(queries), dtype=np.int64), np.empty(len(queries))

    def task(part: slice, stop: np.ndarray) -> None:
        found = queries[part], candidates[part], index[part], height[part]
        _nearest_listed(measure.width, points, *terms, *found)

    pairs = len(queries) * (candidates.shape[1] or len(points))
    in_parallel(task, len(queries), 1, pair_work(pairs, measure.width))
    return index, height


@numba.njit(fastmath={"reassoc", "contract"}, **INLINE)
def _rough(points: Any, a: int, b: int, width: int) -> float:
    total = 0.0
    for k in range(width):
        diff = item(points, a + k) - item(points, b + k)
        total += diff * diff
    return total


@inline
def exact_squares(points: Any, a: int, b: int, width: int) -> float:
    """`Squares` bit for bit, or `CentreSquares` if the points carry their rounding errors."""
    total = 0.0
    for k in range(width):
        diff = item(points, a + k) - item(points, b + k)
        if points.shape[1] > width:
            diff += item(points, a + width + k) - item(points, b + width + k)
        total += diff * diff
    return total


@kernel
def _nearest_listed(
    width: int,
    points: Any,
    label: Any,
    offset: Any,
    mass: Any,
    size: Any,
    rank: Any,
    ward: bool,
    boxed: bool,
    floored: bool,
    queries: Any,
    candidates: Any,
    index: Any,
    height: Any,
) -> None:
    stride, length = points.shape[1], candidates.shape[1]
    for i in range(len(queries)):
        query, best, winner = queries[i], np.inf, 0
        floor = offset[query]
        for k in range(width):
            floor -= SLACK * points[query, k] ** 2
        # In spatial order the near points come first, and a few columns rule out most others.
        j, screen = max(query - 16, 0) - 1, boxed and not ward and width > SCREENED
        for c in range(length if length else len(points)):
            j = candidates[i, c] if length else j + 1 if j + 1 < len(points) else 0
            if (
                screen
                and _rough(points, query * stride, j * stride, SCREENED) * SHRINK + floor > best
            ):
                continue
            if item(offset, j) == np.inf or label[j] == label[query]:
                continue
            low = _rough(points, query * stride, j * stride, width) * SHRINK + (
                floor + item(offset, j)
            )
            factor = ward_factor(item(size, query), item(size, j)) if ward else 1.0
            if low * factor * SHRINK > best:
                continue
            value = exact_squares(points, query * stride, j * stride, width) + (
                offset[query] + offset[j]
            )
            value = max(value, size[query], size[j]) if floored else value * factor
            if value < best or (value == best and rank[j] < rank[winner]):
                best, winner = value, j
        index[i], height[i] = winner, best
