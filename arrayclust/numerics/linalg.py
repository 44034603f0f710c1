"""Linear algebra on stacks of matrices on the host, some of which may be unusable.

Given one bad matrix, NumPy fails the whole stack. So bad matrices are found first and replaced by
the identity.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

# A correlation matrix with an eigenvalue below this is singular as far as data can tell: it leaves
# a direction with 1e-5 of the columns' spread, which rounded or float32 values reach by accident.
SINGULAR = 1e-10


class Factor(NamedTuple):
    """`whiten` is the inverse of the Cholesky factor. Where not `usable`, it is arbitrary."""

    whiten: np.ndarray
    log_determinant: np.ndarray
    usable: np.ndarray


def finite_or_identity(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    finite = np.all(np.isfinite(matrices), axis=(-2, -1))
    return np.where(finite[..., None, None], matrices, np.eye(matrices.shape[-1])), finite


def factor(covariances: np.ndarray) -> Factor:
    """Factor by way of the correlations, so that the columns' units do not matter."""
    spread = np.sqrt(np.linalg.diagonal(covariances))
    correlation, usable = finite_or_identity(covariances / spread[..., None] / spread[..., None, :])
    if (inverse := _if_plainly_regular(correlation)) is None:
        usable &= np.linalg.eigvalsh(correlation)[..., 0] > SINGULAR
        regular = np.where(usable[..., None, None], correlation, np.eye(spread.shape[-1]))
        inverse = np.linalg.inv(np.linalg.cholesky(regular))
    whiten = np.tril(inverse) / np.where(usable[..., None], spread, 1.0)[..., None, :]
    return Factor(whiten, -2 * np.sum(np.log(np.linalg.diagonal(whiten)), axis=-1), usable)


def _if_plainly_regular(correlation: np.ndarray) -> np.ndarray | None:
    """The inverse Cholesky factors, if they prove every eigenvalue above `SINGULAR`; else None."""
    with suppress(np.linalg.LinAlgError):
        inverse = np.linalg.inv(np.linalg.cholesky(correlation))
        # The sum of their squares is the sum of 1 / eigenvalue.
        if np.all(np.sum(inverse * inverse, axis=(-2, -1)) < 1 / SINGULAR):
            return inverse
    return None
