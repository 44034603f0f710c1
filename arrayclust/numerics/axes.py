"""Principal axes that stay accurate when the columns' units differ widely.

The error of `eigh` and `svd` is a rounding of the largest variance, so much smaller ones come out
wrong, in a way that depends on the order of the columns. Here the variances are split into levels
by magnitude, and each level is solved again after the larger ones have been projected out.

All of this works on stacks of matrices.
"""

from typing import NamedTuple

from arrayclust.backend.arrays import Array, indices
from arrayclust.backend.namespace import array_namespace
from arrayclust.numerics.linalg import identity

EPSILON = 2.0**-52
# Each level reaches down to this share of the one before.
LEVEL_RATIO = 1e-6
# Down to this share of the largest variance, plain `eigh` leaves 8 digits.
PLAIN = 1e-8


class Axes(NamedTuple):
    """Falling `variances`, and `axes` as columns."""

    variances: Array
    axes: Array


def axes_of(scatter: Array) -> Axes:
    """The principal axes of finite scatter matrices."""
    xp = array_namespace(scatter)
    values, vectors = xp.linalg.eigh(scatter)
    if xp.any(values[..., 0] < PLAIN * values[..., -1]):
        return axes_of_root(root_of(scatter))
    return Axes(xp.flip(values, axis=-1), xp.flip(vectors, axis=-1))


def root_of(scatter: Array) -> Array:
    """R with R @ R.T = scatter, by way of the correlations. What is only rounding becomes 0."""
    xp = array_namespace(scatter)
    spread = xp.sqrt(xp.maximum(xp.linalg.diagonal(scatter), 0.0))[..., None]
    divisor = xp.where(spread > 0, spread, xp.inf)
    values, vectors = xp.linalg.eigh(scatter / divisor / divisor.mT)
    values = xp.where(values > 8 * EPSILON * scatter.shape[-1], values, 0.0)
    return spread * vectors * xp.sqrt(values)[..., None, :]


def axes_of_root(root: Array) -> Axes:
    """The m leading principal axes of root @ root.T, for a (d, m) root with m <= d."""
    xp, m = array_namespace(root), root.shape[-1]
    # Only columns are ever combined, which keeps each row's digits whatever its units.
    spread = xp.sum(root * root, axis=-1, keepdims=True)
    columns = root @ xp.linalg.eigh(root.mT @ root)[1]
    sizes = xp.sum(columns * columns, axis=-2, keepdims=True)
    top = xp.max(sizes, axis=-1, keepdims=True)
    least = xp.min(xp.where(spread > 0, spread, top), axis=-2, keepdims=True)
    floor = xp.maximum(least * EPSILON**2, 1e-300)
    while True:
        top = xp.maximum(top * LEVEL_RATIO, floor)
        # `eigh` sorts upwards, so the columns below this level come first.
        smaller = xp.count_nonzero((sizes < top) & (top > floor), axis=-1, keepdims=True)
        if not (width := int(xp.max(smaller))):
            break
        columns[..., :width] = _next_level(
            columns, xp.maximum(sizes, top), indices(m, root) < smaller, top, width
        )
        sizes = xp.sum(columns * columns, axis=-2, keepdims=True)
    falling = xp.argsort(-sizes, axis=-1)
    columns = xp.take_along_axis(columns, xp.broadcast_to(falling, columns.shape), axis=-1)
    variances = xp.take_along_axis(sizes, falling, axis=-1)[..., 0, :]
    return Axes(variances, _orthonormal(columns, spread))


def _next_level(columns: Array, sizes: Array, small: Array, top: Array, width: int) -> Array:
    """The first `width` columns, with the `small` ones made orthogonal to all others."""
    xp, part, own = array_namespace(columns), columns[..., :width], small[..., :width]
    part = part - columns @ xp.where(own & ~small.mT, columns.mT @ part / sizes.mT, 0.0)
    # Large, distinct diagonal entries keep `eigh` from mixing or reordering the other columns.
    apart = identity(part) * top * (2 + xp.astype(indices(width, part), xp.float64) / width)
    return part @ xp.linalg.eigh(xp.where(own & own.mT, part.mT @ part, apart))[1]


def _orthonormal(columns: Array, spread: Array) -> Array:
    """Orthonormal columns, zero ones filled in. Rows are sorted by size, to keep QR accurate."""
    xp = array_namespace(columns)
    order = xp.argsort(-spread, axis=-2)
    there, back = (xp.broadcast_to(x, columns.shape) for x in (order, xp.argsort(order, axis=-2)))
    unit = xp.linalg.qr(xp.take_along_axis(columns, there, axis=-2))[0]
    return xp.take_along_axis(unit, back, axis=-2)
