"""Rounding errors to allow in given distances, and distances too small to be squared.

Both are judged by a typical distance and not the largest, which may stand in for "infinite".
"""

import math
from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import Array, first_true, to_host
from arrayclust.backend.namespace import array_namespace

# A typical distance is judged from about this many distances, or rows.
SAMPLE_CELLS, TYPICAL_ROWS = 2**14, 64
FLOAT32 = 2.0**-23
# The relative error of a sum over thousands of float32 columns. A float64 matrix is allowed it too,
# since it is often a float32 one that was converted or read from a file.
NOISE = 32 * FLOAT32
# 1 - similarity has the rounding error of 1, however small it is. That error is allowed up to this
# share of a typical distance: for float32 or coarser input, and for float64.
COARSE_SHARE, FINE_SHARE = 0.02, 1e-4
# Sorted distances beyond a jump by this factor are taken for penalties, and not for typical ones.
PENALTY_JUMP = 1e4
# Rows that lie far from the rest are groups, and not odd rows, if they are over this share.
FAR_SHARE = 0.1


class Tolerance(NamedTuple):
    """A cell may be off by `absolute` + `relative` * its size; a diagonal one by `diagonal`."""

    absolute: float
    relative: float
    diagonal: float


def sampled_cells(values: Array) -> np.ndarray:
    """A sample of the distances in a condensed list, or off the diagonal of a matrix.

    It includes whole rows, so it holds distances between groups even if most rows are identical.
    """
    if values.ndim == 1:
        first_row = values[: math.isqrt(2 * values.shape[0])]
        spread = values[:: values.shape[0] // max(SAMPLE_CELLS, 4 * first_row.shape[0]) + 1]
        return to_host(array_namespace(values).concat([first_row, spread]))
    n = values.shape[0]
    step = n // max(SAMPLE_CELLS // n, 5) + 1
    return to_host(values[::step, :])[np.arange(0, n, step)[:, None] != np.arange(n)]


def sampled_rows(rows: Array) -> Array:
    return rows[:: rows.shape[0] // TYPICAL_ROWS + 1, ...]


def _distinct_sizes(cells: np.ndarray) -> np.ndarray:
    return np.unique(np.abs(cells[np.isfinite(cells) & (cells != 0)]))


def typical(cells: np.ndarray) -> float:
    """The median of the distinct sizes above 0, so a repeated penalty counts once; 0 if none."""
    sizes = _distinct_sizes(cells)
    return float(sizes[(len(sizes) - 1) // 2]) if sizes.size else 0.0


def tolerance(values: Array, resolution: float) -> Tolerance:
    """For distances that were given as floats with this relative rounding; 0 for integers."""
    if not resolution:
        return Tolerance(0.0, 0.0, 0.0)
    sizes = _distinct_sizes(sampled_cells(values))
    with np.errstate(over="ignore"):
        if sizes.size and (sizes.astype(np.float32) == sizes).all():
            resolution = max(resolution, FLOAT32)
    noise = max(NOISE, 4 * resolution)
    # Under 1 - similarity, identical rows are a rounding error apart. That is no typical distance.
    if ((sizes > noise) & (sizes <= 2 + noise)).any():
        sizes = sizes[(sizes > noise) | ((sizes > 1e-14) & (sizes < FLOAT32 / 4))]
    if at := first_true(sizes[1:] / PENALTY_JUMP > sizes[:-1]):
        below, above = sizes[: at[0] + 1], sizes[at[0] + 1 :]
        # Unless those are of everyday size, and the ones below are only their rounding.
        is_rounding = 1 <= above[0] < 1e5 and below[-1] <= 64 * resolution * typical(above)
        sizes = above if is_rounding else below
    usual, share = typical(sizes), COARSE_SHARE if resolution >= FLOAT32 else FINE_SHARE
    absolute = max(noise * usual, min(noise, share * usual))
    # The root of |x|² + |y|² - 2 x.y keeps half of the digits. The diagonal itself is never used.
    # So does an arc cosine, between places whose distance is a small part of the globe.
    on_diagonal = min(8 * max(resolution, FLOAT32) ** 0.5, 0.05)
    return Tolerance(absolute, noise, max(absolute, on_diagonal * usual))


def refuse_lost_squares(distances: Array, largest: float, way_out: str) -> None:
    """Refuse distances whose squares would underflow once scaled to suit the `largest` value.

    `distances` are among a sample of rows, or from those to their middle. If they pass, any square
    that underflows is below the rounding error of a typical one.
    """
    xp, floor = array_namespace(distances), largest * 2.0**-650
    small = float(xp.min(xp.where(distances > 0, distances, xp.inf)))
    # Unless a huge value is to blame, a few tiny distances (as between p-values) may underflow.
    if small < floor and largest < 1e60:
        sample = to_host(distances)
        # Nor do they matter within groups that lie far apart, as sure probabilities do.
        if np.sum(sample >= floor, axis=-1).min() > max(2, FAR_SHARE * len(sample)):
            return
        small = typical(sample)
    if small < floor:
        raise ValueError(
            f"The largest value is about {largest:.0e}, but some rows are about {small:.0e} apart, "
            f"and float64 cannot hold the squares of both. {way_out}"
        )
