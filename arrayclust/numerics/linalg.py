"""Linear algebra on stacks of matrices, some of which may be unusable.

Given one bad matrix, NumPy fails the whole stack and CuPy returns garbage in silence. So bad
matrices are found first and replaced by the identity.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from array_api_compat import device

from arrayclust.backend.arrays import Array, is_on_host
from arrayclust.backend.namespace import array_namespace

# A correlation matrix with an eigenvalue below this is singular as far as data can tell: it leaves
# a direction with 1e-5 of the columns' spread, which rounded or float32 values reach by accident.
SINGULAR_EIGENVALUE = 1e-10


class Factor(NamedTuple):
    """`whiten` is the inverse of the Cholesky factor. Where not `usable`, it is arbitrary."""

    whiten: Array
    log_determinant: Array
    usable: Array


def identity(like: Array) -> Array:
    xp = array_namespace(like)
    return xp.eye(like.shape[-1], dtype=xp.float64, device=device(like))


def finite_or_identity(matrices: Array) -> tuple[Array, Array]:
    xp = array_namespace(matrices)
    finite = xp.all(xp.isfinite(matrices), axis=(-2, -1))
    return xp.where(finite[..., None, None], matrices, identity(matrices)), finite


def factor(covariances: Array) -> Factor:
    """Factor by way of the correlations, so that the columns' units do not matter."""
    xp = array_namespace(covariances)
    spread = xp.sqrt(xp.linalg.diagonal(covariances))
    correlation, usable = finite_or_identity(covariances / spread[..., None] / spread[..., None, :])
    if (inverse := _if_plainly_regular(correlation)) is None:
        usable &= xp.linalg.eigvalsh(correlation)[..., 0] > SINGULAR_EIGENVALUE
        regular = xp.where(usable[..., None, None], correlation, identity(spread))
        inverse = xp.linalg.inv(xp.linalg.cholesky(regular))
    whiten = xp.tril(inverse) / xp.where(usable[..., None], spread, 1.0)[..., None, :]
    return Factor(whiten, -2 * xp.sum(xp.log(xp.linalg.diagonal(whiten)), axis=-1), usable)


def _if_plainly_regular(correlation: Array) -> Array | None:
    """The inverse Cholesky factors, if they prove that no matrix is singular; else None."""
    if is_on_host(correlation):
        with suppress(np.linalg.LinAlgError):
            inverse = np.linalg.inv(np.linalg.cholesky(correlation))
            # The sum of their squares is the sum of 1 / eigenvalue.
            if np.all(np.sum(inverse * inverse, axis=(-2, -1)) < 1 / SINGULAR_EIGENVALUE):
                return inverse
    return None
