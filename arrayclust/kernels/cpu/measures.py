"""`kernels.measures` for a panel of 32 rows against one row.

A panel is (columns, LANES), with a row in each lane. The other row starts at `points.flat[at]`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload

from arrayclust.kernels import measures as m
from arrayclust.kernels.cpu.compiling import INLINE, inline
from arrayclust.kernels.cpu.lanes import (
    LANES,
    arcsine,
    gather,
    item,
    larger,
    load,
    magnitude,
    multiply_add,
    smaller,
    splat,
    sqrt,
    where,
)
from arrayclust.kernels.cpu.runtime import scratch


def new_panel(points: np.ndarray) -> np.ndarray:
    return scratch(points.shape[1], LANES)


@inline
def fill_lane(panel: Any, lane: int, points: Any, row: int) -> None:
    for k in range(points.shape[1]):
        panel[k, lane] = points[row, k]


@inline
def _diff(panel: Any, points: Any, at: int, k: int) -> Any:
    return load(panel, k * LANES) - item(points, at + k)


def _squares(measure: Any, panel: Any, points: Any, at: int) -> Any:
    total = splat(0.0)
    for k in range(measure.width):
        diff = _diff(panel, points, at, k)
        total = total + diff * diff
    return total


def _unsigned_squares(measure: Any, panel: Any, points: Any, at: int) -> Any:
    same = opposite = splat(0.0)
    for k in range(measure.width):
        x, y = load(panel, k * LANES), item(points, at + k)
        same, opposite = same + (x - y) * (x - y), opposite + (x + y) * (x + y)
    return smaller(same, opposite)


def _centre_squares(measure: Any, panel: Any, points: Any, at: int) -> Any:
    total = splat(0.0)
    for k in range(measure.width):
        diff = _diff(panel, points, at, k) + _diff(panel, points, at, measure.width + k)
        total = total + diff * diff
    return total


def _manhattan(measure: Any, panel: Any, points: Any, at: int) -> Any:
    total = splat(0.0)
    for k in range(measure.width):
        total = total + magnitude(_diff(panel, points, at, k))
    return total


def _chebyshev(measure: Any, panel: Any, points: Any, at: int) -> Any:
    largest = splat(0.0)
    for k in range(measure.width):
        largest = larger(largest, magnitude(_diff(panel, points, at, k)))
    return largest


_largest_diff = inline(_chebyshev)


def _minkowski(measure: Any, panel: Any, points: Any, at: int) -> Any:
    largest = _largest_diff(measure, panel, points, at)
    divisor = where(splat(0.0) < largest, largest, 1.0)
    # A few multiplications are far cheaper than pow, which has no vector instruction.
    whole = int(measure.p) if measure.p <= 16 and measure.p % 1 == 0 else 0
    total = splat(0.0)
    for k in range(measure.width):
        share = magnitude(_diff(panel, points, at, k)) / divisor
        term = share if whole else share**measure.p
        for _ in range(whole - 1):
            term = term * share
        total = total + term
    return largest * total ** (1 / measure.p)


def _canberra(measure: Any, panel: Any, points: Any, at: int) -> Any:
    total = splat(0.0)
    for k in range(measure.width):
        size = magnitude(load(panel, k * LANES)) + abs(item(points, at + k))
        total = total + magnitude(_diff(panel, points, at, k)) / where(splat(0.0) < size, size, 1.0)
    return total


def _hamming(measure: Any, panel: Any, points: Any, at: int) -> Any:
    total = splat(0.0)
    for k in range(measure.width):
        total = where(load(panel, k * LANES) != item(points, at + k), total + 1.0, total)
    return total / measure.width


def _jaccard(measure: Any, panel: Any, points: Any, at: int) -> Any:
    differ = either = splat(0.0)
    for k in range(measure.width):
        differ = differ + magnitude(_diff(panel, points, at, k))
        either = either + larger(load(panel, k * LANES), item(points, at + k))
    return differ / larger(either, 1.0)


@inline
def _gower_term(measure: Any, panel: Any, points: Any, at: int, k: int) -> Any:
    diff = smaller(magnitude(_diff(panel, points, at, k)), item(measure.cap, k))
    return diff * item(measure.weight, k)


def _gower(measure: Any, panel: Any, points: Any, at: int) -> Any:
    total = splat(0.0)
    for k in range(measure.width):
        total = total + _gower_term(measure, panel, points, at, k)
    return total / measure.total


def _partial_gower(measure: Any, panel: Any, points: Any, at: int) -> Any:
    total = weight = splat(0.0)
    for k in range(measure.width):
        counts = item(measure.floor, k) < load(panel, k * LANES) + item(points, at + k)
        total = where(counts, total + _gower_term(measure, panel, points, at, k), total)
        weight = where(counts, weight + item(measure.weight, k), weight)
    return where(splat(0.0) < weight, total / weight, measure.undefined)


def _partial_norm(measure: Any, panel: Any, points: Any, at: int) -> Any:
    total = count = splat(0.0)
    for k in range(measure.width):
        diff = magnitude(_diff(panel, points, at, k))
        shared = diff <= diff
        total = where(shared, total + (diff * diff if measure.squares else diff), total)
        count = where(shared, count + 1.0, count)
    return where(splat(0.0) < count, total * (measure.width / count), measure.undefined)


def _partial_angle(measure: Any, panel: Any, points: Any, at: int) -> Any:
    count = from_x = from_y = sum_x = sum_y = xx = xy = yy = splat(0.0)
    for k in range(measure.width):
        x, y = load(panel, k * LANES), splat(item(points, at + k))
        shared = x + y <= x + y
        if measure.kind != m.COSINE:
            # From the first shared values.
            from_x, from_y = where(count < 1.0, x, from_x), where(count < 1.0, y, from_y)
        x, y = where(shared, x - from_x, 0.0), where(shared, y - from_y, 0.0)
        count, sum_x, sum_y = where(shared, count + 1.0, count), sum_x + x, sum_y + y
        xx, xy, yy = multiply_add(x, x, xx), multiply_add(x, y, xy), multiply_add(y, y, yy)
    if measure.kind != m.COSINE:
        xx, yy = xx - sum_x * sum_x / count, yy - sum_y * sum_y / count
        xy = xy - sum_x * sum_y / count
    if measure.kind == m.ABS_CORRELATION:
        xy = magnitude(xy)
    value = larger(2.0 - 2.0 * (xy / sqrt(xx * yy)), 0.0)
    return where(splat(0.0) < xx * yy, value, measure.undefined)


_chord_squares = inline(_squares)


def _arc(measure: Any, panel: Any, points: Any, at: int) -> Any:
    half_chord = sqrt(_chord_squares(measure, panel, points, at)) / 2.0
    return arcsine(smaller(half_chord, 1.0)) * measure.diameter


def _lookup(measure: Any, panel: Any, points: Any, at: int) -> Any:
    i, j = load(panel, 0), item(points, at)
    places = where(i < j, load(panel, LANES) + j, i + item(points, at + 1))
    found = gather(measure.values, where(i != j, places, 0.0))
    return where(i != j, larger(found, 0.0) * measure.factor, 0.0)


_BODIES: dict[type, Callable[..., Any]] = {
    m.Squares: _squares,
    m.CentreSquares: _centre_squares,
    m.Manhattan: _manhattan,
    m.Chebyshev: _chebyshev,
    m.Minkowski: _minkowski,
    m.Canberra: _canberra,
    m.Hamming: _hamming,
    m.Jaccard: _jaccard,
    m.Gower: _gower,
    m.PartialGower: _partial_gower,
    m.Lookup: _lookup,
    m.PartialNorm: _partial_norm,
    m.PartialAngle: _partial_angle,
    m.Arc: _arc,
    m.UnsignedSquares: _unsigned_squares,
}


def between(measure: Any, panel: Any, points: Any, at: int) -> Any:
    """The measure from each lane to one row. Kernels only: its type picks the body."""
    raise TypeError("between() exists only inside a kernel.")


@overload(between, jit_options=INLINE)
def _pick_body(measure: Any, panel: Any, points: Any, at: int) -> Any:
    return _BODIES[measure.instance_class]


@inline
def rough_squares(width: int, panel: Any, points: Any, at: int) -> Any:
    """The squared distance over the first `width` columns, in half the instructions."""
    total = splat(0.0)
    for k in range(width):
        diff = _diff(panel, points, at, k)
        total = multiply_add(diff, diff, total)
    return total
