"""Principal components given by their parameters alone, as an estimator's attributes give them."""

from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import Array
from arrayclust.backend.selection import backend_of, select
from arrayclust.common.types import BackendName
from arrayclust.numerics.linalg import factor
from arrayclust.projection.result import scores_of
from arrayclust.table.scaling import Scaling
from arrayclust.table.table import read_table


class Components(NamedTuple):
    """The (d,) mean and (k, d) axes. Scores are divided by the roots of `variances`, if given."""

    mean: np.ndarray
    axes: np.ndarray
    variances: np.ndarray | None = None

    @property
    def _spreads(self) -> np.ndarray:
        return np.ones(len(self.axes)) if self.variances is None else np.sqrt(self.variances)

    def scores(self, x: Array, backend: BackendName | None) -> Array:
        """A component of variance 0 has scores of 0."""
        rows, d = read_table(x).values, len(self.mean)
        weights = self.axes.T / np.where(self._spreads > 0, self._spreads, np.inf)
        centring = Scaling(self.mean, np.zeros(d), np.ones(d))
        found = scores_of(centring, weights, select(backend, rows).asarray(rows))
        return backend_of(rows).asarray(found)

    def rows(self, scores: Array, backend: BackendName | None) -> Array:
        place = select(backend, scores).asarray
        found = place(scores) @ place(self.axes * self._spreads[:, None]) + place(self.mean)
        return backend_of(scores).asarray(found)


def covariance_of(axes: np.ndarray, variances: np.ndarray, noise: float) -> np.ndarray:
    """Of probabilistic PCA: these variances along the axes, and `noise` in other directions."""
    return axes.T * np.maximum(variances - noise, 0) @ axes + noise * np.eye(axes.shape[1])


def precision_of(covariance: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        whiten, _, usable = factor(covariance)
    if not usable:
        raise ValueError("The fitted covariance is singular. Keep fewer components.")
    return whiten.T @ whiten


def log_densities(x: Array, mean: np.ndarray, covariance: np.ndarray) -> Array:
    place, precision = backend_of(x).asarray, precision_of(covariance)
    diffs, scale = x - place(mean), np.linalg.slogdet(precision / (2 * np.pi)).logabsdet
    return (scale - (diffs @ place(precision) * diffs).sum(axis=1)) / 2
