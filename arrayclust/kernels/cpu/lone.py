"""One query's nearest centre, with the centres in the lanes and float32 ruling most of them out."""

from typing import Any

import numpy as np

from arrayclust.kernels import operands
from arrayclust.kernels.cpu.compiling import inline, kernel, primitive
from arrayclust.kernels.cpu.lanes import LANES, any_in_both, load, multiply_add, splat, store
from arrayclust.kernels.cpu.listed import exact_squares
from arrayclust.kernels.operands import SPARE_COLUMNS, LinkageTerms

assert SPARE_COLUMNS >= LANES
rough_limit = inline(operands.rough_limit)


@primitive
def nearest_centre(
    points: np.ndarray, terms: LinkageTerms, rough: np.ndarray, scale: float, query: int
) -> tuple[int, float]:
    line = np.empty(LANES, np.float32)
    return _nearest_centre(points, terms.rank, rough, scale, query, line)


@kernel
def _nearest_centre(
    points: Any, rank: Any, rough: Any, scale: float, query: int, line: Any
) -> tuple[int, float]:
    (width, stride), step, size = rough.shape, points.shape[1], 0.0
    for k in range(width):
        size += np.float64(rough[k, query]) ** 2
    best, winner, limit = np.inf, 0, np.float32(3e38)
    for left in range(0, len(points), LANES):
        sums = splat(np.float32(0))
        for k in range(width):
            diff = load(rough, k * stride + left) - rough[k, query]
            sums = multiply_add(diff, diff, sums)
        if not any_in_both(sums <= limit, sums <= limit):
            continue
        store(line, 0, sums)
        for j in range(left, min(left + LANES, len(points))):
            if j == query or line[j - left] > limit:
                continue
            value = exact_squares(points, query * step, j * step, width)
            if value < best or (value == best and rank[j] < rank[winner]):
                best, winner = value, j
                limit = np.float32(rough_limit(best / scale, size, width))
    return winner, best
