"""A Gaussian mixture given by its parameters alone, as an estimator's attributes give one."""

from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import Array
from arrayclust.backend.selection import backend_of, select
from arrayclust.common.types import BackendName
from arrayclust.mixture.columns.coding import Coding
from arrayclust.mixture.model.distribution import Distribution
from arrayclust.mixture.model.parameters import Parameters
from arrayclust.numerics.linalg import factor
from arrayclust.table.columns import Column
from arrayclust.table.table import Schema, read_table


class Gaussians(NamedTuple):
    """(G,) proportions, (G, d) means, and (G, d, d) covariances or their (G, d) diagonals.

    In a start, any of them may be left open as None.
    """

    proportions: np.ndarray | None = None
    means: np.ndarray | None = None
    covariances: np.ndarray | None = None

    def over(self, parameters: Parameters) -> Parameters:
        """One mixture's parameters, with those that are given here in their place."""
        if self.proportions is not None:
            parameters = parameters._replace(proportion=self.proportions[None])
        if self.means is not None:
            parameters = parameters._replace(centre=self.means[None], residue=0 * self.means[None])
        if self.covariances is not None:
            parameters = parameters._replace(covariance=self.covariances[None])
        return parameters

    def distribution(self) -> Distribution:
        assert self.means is not None
        (size, d), empty = self.means.shape, np.empty(0)
        parameters = Parameters(empty, np.zeros(1), empty, empty, empty, np.empty((1, size, 0)))
        coding = Coding(Schema(tuple(map(Column, range(d)))), {})
        return Distribution(self.over(parameters), None, coding)

    def evaluate(self, x: Array, backend: BackendName | None) -> tuple[Array, Array, Array]:
        """Each row's label, probabilities and log density, in the array library of `x`."""
        fitted, rows = self.distribution(), read_table(x).values
        # A proportion of 0 has the log -inf.
        with np.errstate(divide="ignore"):
            found = fitted.evaluate(rows, None, select(backend, rows))
        found = backend_of(rows).asarray(found)
        return fitted.labels(found), fitted.probabilities(found), found[:, -1] + 0.0


def inverse_and_factor(covariances: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The inverses of (G, d, d) matrices or (G, d) diagonals, and upper U with U Uᵀ the inverse."""
    require_definite(covariances, name)
    if covariances.ndim == 2:
        return 1 / covariances, covariances**-0.5
    upper = factor(covariances).whiten.mT
    return upper @ upper.mT, upper


def from_factor(factors: np.ndarray, name: str) -> np.ndarray:
    """The covariances whose inverses are U Uᵀ, for these U."""
    with np.errstate(all="ignore"):
        if factors.ndim == 2:
            covariances = 1 / factors**2
        elif np.linalg.slogdet(factors).sign.all():
            covariances = (inverse := np.linalg.inv(factors)).mT @ inverse
        else:
            covariances = 0 * factors
    require_definite(covariances, name)
    return covariances


def require_definite(matrices: np.ndarray, name: str) -> None:
    with np.errstate(all="ignore"):
        if matrices.ndim == 2:
            is_sound = ((matrices > 0) & np.isfinite(matrices)).all(axis=1)
        else:
            spread = np.sqrt(np.linalg.diagonal(matrices))
            skew = np.abs(matrices - matrices.mT) / spread[..., None] / spread[..., None, :]
            is_sound = factor(matrices).usable & (skew < 1e-5).all(axis=(1, 2))
    if not is_sound.all():
        kind = "positive" if matrices.ndim == 2 else "symmetric and positive definite"
        raise ValueError(f"{name} must be {kind}, but is not for component {np.argmin(is_sound)}.")
