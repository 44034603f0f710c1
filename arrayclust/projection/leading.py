"""The leading eigenvectors of a large scatter matrix, as accurate as `eigh` and much sooner.

Block Lanczos iteration (Golub and Underwood 1977) finds them. Its answer is taken only once it is
proved: the vectors are orthonormal, their residuals are rounding, and no larger one was missed.
"""

import numpy as np

from arrayclust.backend.arrays import Array, filled
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.selection import backend_of
from arrayclust.numerics.axes import EPSILON, Axes
from arrayclust.numerics.linalg import identity

LANCZOS_BLOCK = 8
# Past this share of the matrix's size, a basis costs more than `eigh` does.
LARGEST_BASIS = 0.45
# The basis grows by this factor between tests for convergence.
BASIS_GROWTH = 1.25
# Each entry of a converged vector's residual is about this many roundings of the largest value.
ROUNDINGS = 4


def leading_axes(scatter: Array, count: int) -> Axes:
    """The `count` largest eigenvalues, and their vectors."""
    xp = array_namespace(scatter)
    if (found := _by_lanczos(scatter, count)) is not None and _misses_none(scatter, found):
        return found
    values, vectors = xp.linalg.eigh(scatter)
    return Axes(xp.flip(values)[:count], xp.flip(vectors, axis=1)[:, :count])


def _by_lanczos(scatter: Array, count: int) -> Axes | None:
    xp, d = array_namespace(scatter), scatter.shape[0]
    most, next_test = (
        int(LARGEST_BASIS * d) // LANCZOS_BLOCK * LANCZOS_BLOCK,
        3 * count + 4 * LANCZOS_BLOCK,
    )
    if 2 * next_test > most:
        return None
    # The basis and its product with the scatter, as rows; and the scatter within that basis.
    basis, images, projected = (filled((most, width), 0.0, scatter) for width in (d, d, most))
    block = backend_of(scatter).asarray(np.random.default_rng(0).normal(size=(LANCZOS_BLOCK, d)))
    scale = 1 / xp.max(xp.linalg.diagonal(scatter))
    for size in range(LANCZOS_BLOCK, most + 1, LANCZOS_BLOCK):
        old, new = basis[: size - LANCZOS_BLOCK, :], slice(size - LANCZOS_BLOCK, size)
        # First against the last two blocks, which is enough but for rounding; then against all.
        for rows in (old[max(size - 3 * LANCZOS_BLOCK, 0) :, :], old):
            block = xp.linalg.qr((block - (block @ rows.T) @ rows).T)[0].T
        basis[new, :] = block
        images[new, :] = block = basis[new, :] @ scatter * scale
        overlaps = block @ basis[:size, :].T
        projected[new, :size], projected[:size, new] = overlaps, overlaps.T
        if size < next_test and size < most:
            continue
        values, mix = xp.linalg.eigh(projected[:size, :size])
        values, mix = xp.flip(values)[:count], xp.flip(mix, axis=1)[:, :count].T
        vectors, next_test = mix @ basis[:size, :], int(BASIS_GROWTH * size)
        residual = mix @ images[:size, :] - values[:, None] * vectors
        if xp.max(xp.vecdot(residual, residual)) <= d * (ROUNDINGS * EPSILON * values[0]) ** 2:
            return Axes(values / scale, vectors.T)
    return None


def _misses_none(scatter: Array, found: Axes) -> bool:
    """Whether the rest of the scatter has no eigenvalue above the least found.

    Lanczos can miss copies of a repeated eigenvalue, as the columns of `one_hot` may have.
    """
    xp, (values, vectors), d = array_namespace(scatter), found, scatter.shape[0]
    if xp.max(xp.abs((gram := vectors.T @ vectors) - identity(gram))) > d * EPSILON:
        return False
    room = (vectors * values) @ vectors.T
    room -= scatter
    xp.reshape(room, (-1,))[:: d + 1] += values[-1] + d * EPSILON * values[0]
    try:
        # Only a positive definite matrix has a factor. CuPy gives NaN where NumPy raises.
        return bool(xp.all(xp.linalg.diagonal(xp.linalg.cholesky(room)) > 0))
    except np.linalg.LinAlgError:
        return False
