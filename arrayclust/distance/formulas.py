"""Portable formulas for the metrics that have no kernels, and ways to prepare rows for one.

A formula is the `between` of a `measures.Formula`. Axis 0 of its arguments runs over the table's
columns. It gives NaN where the metric is undefined.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from arrayclust.backend.arrays import Array, first_true, to_host
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.selection import backend_of
from arrayclust.table.row_names import row_label
from arrayclust.table.scaling import is_constant

Between = Callable[[Any, Array, Array], Array]


def ratio(xp: Any, top: Array, bottom: Array) -> Array:
    return top / xp.where(bottom > 0, bottom, xp.nan)


def bray_curtis(xp: Any, x: Array, y: Array) -> Array:
    return ratio(xp, xp.sum(xp.abs(x - y), axis=0), xp.sum(xp.abs(x + y), axis=0))


def jensen_shannon(xp: Any, p: Array, q: Array) -> Array:
    """Between rows that sum to 1, as `shares` makes them."""
    # p over the mean of p and q is 1 + excess. Through log1p, near rows keep their digits.
    excess = (p - q) / xp.where(p + q == 0, 1.0, p + q)
    up, down = (xp.log1p(xp.where(x > -1, x, 0.0)) for x in (excess, -excess))
    total = xp.sum(p * up + q * down, axis=0)
    return xp.sqrt(xp.maximum(total / 2, 0.0))


def by_counts(formula: Callable[..., tuple[Array, Array]]) -> Between:
    """`formula` gets the counts of 1s in both rows, the first only, the second only, neither."""

    def between(xp: Any, x: Array, y: Array) -> Array:
        both = xp.sum(x * y, axis=0)
        first, second = xp.sum(x, axis=0) - both, xp.sum(y, axis=0) - both
        return ratio(xp, *formula(both, first, second, x.shape[0] - (both + first + second)))

    return between


def pair_by_pair(function: Callable[[np.ndarray, np.ndarray], float]) -> Between:
    """The caller's function of two rows, which runs on the host."""

    def between(xp: Any, x: Array, y: Array) -> Array:
        first, second = (np.array(to_host(a).reshape(a.shape[0], -1).T, order="C") for a in (x, y))
        values = [[function(u, v) for v in second] for u in first]
        return backend_of(x).asarray(
            np.array(values, dtype=np.float64).reshape(len(first), len(second))
        )

    return between


def presence(values: Array, names: np.ndarray | None) -> Array:
    xp = array_namespace(values)
    return xp.abs(xp.sign(values))


def shares(values: Array, names: np.ndarray | None) -> Array:
    """Each row divided by its sum."""
    xp = array_namespace(values)
    largest = xp.max(values, axis=1, keepdims=True)
    if at := first_true(xp.any(values < 0, axis=1) | (largest[:, 0] == 0)):
        raise ValueError(
            f"{row_label(at[0], names)} is all zeros or has a negative value, so its jensenshannon "
            "distance is undefined. Drop the row, or use another metric."
        )
    # By the largest first, so that the sum cannot overflow.
    values = values / largest
    return values / xp.sum(values, axis=1, keepdims=True)


def directions(values: Array, names: np.ndarray | None) -> Array:
    """Rows of length 1."""
    return _unit_length(values, names, "all zeros, so its cosine")


def centred_directions(values: Array, names: np.ndarray | None) -> Array:
    """Rows of mean 0 and length 1."""
    xp = array_namespace(values)
    constant = is_constant(xp.min(values, axis=1), xp.max(values, axis=1))
    # Halved so as not to overflow. The first subtraction removes any offset exactly.
    values = xp.where(constant[:, None], 0.0, values / 2 - values[:, :1] / 2)
    values = values - xp.sum(values / float(values.shape[1]), axis=1, keepdims=True)
    return _unit_length(values, names, "constant, so its correlation")


def bounded(values: Array, names: np.ndarray | None) -> Array:
    """Each row times a power of two that brings it near 1. NaN stays NaN."""
    xp = array_namespace(values)
    largest = xp.max(xp.where(xp.isnan(values), 0.0, xp.abs(values)), axis=1, keepdims=True)
    return values / 2.0 ** xp.floor(xp.log2(xp.maximum(largest, 2.0**-1000)) - 1)


def _unit_length(values: Array, names: np.ndarray | None, flaw: str) -> Array:
    xp = array_namespace(values)
    largest = xp.max(xp.abs(values), axis=1, keepdims=True)
    if at := first_true(largest == 0):
        raise ValueError(
            f"{row_label(at[0], names)} is {flaw} distance is undefined. Drop the row, or use "
            "another metric."
        )
    values = values / largest
    return values / xp.sqrt(xp.sum(values * values, axis=1, keepdims=True))
