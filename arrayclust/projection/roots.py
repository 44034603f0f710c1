"""A root of a tall table's scatter matrix, as accurate as an SVD of the rows.

The scatter holds squares, so it keeps half of the digits: a direction with 1e-8 of the table's
spread is lost in it. Such directions are measured again in a second pass over the rows.
"""

from functools import partial

import numpy as np

from arrayclust.backend.arrays import Array, down_rows, filled, spans, together_on_host
from arrayclust.backend.chunks import over_chunks
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.selection import backend_of
from arrayclust.numerics.axes import EPSILON, root_of
from arrayclust.numerics.summary import Summary
from arrayclust.table.scaling import Scaling

# Rounding moves each eigenvalue of a correlation matrix by about 1e-16 of the largest. Down to this
# share of the largest that leaves 9 digits, and the variances then have as many, in any units
# (Demmel and Veselić 1992).
SOUND_EIGENVALUE = 1e-6


def scatter_root(x: Array, summary: Summary, leading: int) -> tuple[Array, Summary]:
    """R with R @ R.T the scatter of the rows; and their summary, perhaps with a better mean.

    Only the `leading` components need be accurate.
    """
    xp, place = array_namespace(backend_of(x).asarray(summary.centre)), backend_of(x).asarray
    spread = np.sqrt(np.maximum(np.diagonal(summary.scatter), 0))
    divisor = np.where(spread > 0, spread, np.inf)
    values, vectors = together_on_host(
        *xp.linalg.eigh(place(summary.scatter / divisor / divisor[:, None]))
    )
    # Constant columns have eigenvalues of 0, and nothing more to find.
    small = int(np.sum(values < SOUND_EIGENVALUE * values[-1]))
    if small == np.sum(spread == 0) or _are_large(leading, place(summary.scatter)):
        values = np.where(values > 8 * EPSILON * len(values), values, 0)
        return place(spread[:, None] * vectors * np.sqrt(values)), summary

    unit = Scaling(summary.centre, summary.residue, spread)
    parts = over_chunks(partial(_projected, unit, vectors[:, :small]), x)
    total, across, own = (np.sum(field, axis=0) for field in zip(*parts, strict=True))
    mean = total / summary.count
    sums = total @ vectors[:, :small]
    across = vectors[:, small:].T @ (across - np.outer(mean, sums))
    own -= np.outer(sums, sums / summary.count)

    # A block Cholesky factor in the basis of the eigenvectors, the large ones first.
    lower = (across / np.sqrt(values[small:, None])).T
    rest = own - lower @ lower.T
    above_rounding = np.diagonal(rest) > EPSILON**2 * len(values)
    rest = np.where(above_rounding & above_rounding[:, None], rest, 0.0)
    large = vectors[:, small:] * np.sqrt(values[small:]) + vectors[:, :small] @ lower
    root = np.hstack([vectors[:, :small] @ root_of(rest), large])
    return place(spread[:, None] * root), summary._replace(residue=summary.residue + mean * spread)


def _are_large(leading: int, scatter: Array) -> bool:
    """Whether the `leading` variances are large enough to be read accurately from the scatter."""
    if leading >= scatter.shape[0]:
        return False
    variances = array_namespace(scatter).linalg.eigvalsh(scatter)
    return bool(variances[-leading] >= SOUND_EIGENVALUE * variances[-1])


def _projected(unit: Scaling, directions: np.ndarray, x: Array) -> list[np.ndarray]:
    """With z the scaled rows and y their projections: the sum of z, z.T @ y and y.T @ y."""
    xp, onto = array_namespace(x), backend_of(x).asarray(directions)
    d, m = directions.shape
    total, across, own = filled(d, 0.0, x), filled((d, m), 0.0, x), filled((m, m), 0.0, x)
    for rows in spans(x.shape[0], max(tile_cells(x) // x.shape[1], 512)):
        z = unit.apply(x[rows, :])
        y = z @ onto
        total, across, own = total + down_rows(xp.sum, z), across + z.T @ y, own + y.T @ y
    return together_on_host(total, across, own)
