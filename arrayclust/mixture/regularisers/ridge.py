"""A floor under every variance, as scikit-learn's users expect of the estimator."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import Array
from arrayclust.common.types import ScalingMethod
from arrayclust.kernels.operands import Densities
from arrayclust.mixture.regularisers.base import Batch, Regulariser
from arrayclust.mixture.regularisers.prior import Prior
from arrayclust.numerics.summary import Summary
from arrayclust.table.scaling import learn_scaling

# The least standard deviation, as a share of a column's own; and of its values, for their rounding.
RIDGE_SPREAD, ROUNDED = 1e-3, 1e-13


@dataclass(frozen=True)
class Ridge(Regulariser):
    """It adds `variances` to every covariance's diagonal, after any `prior`.

    If it `needs_start`, its prior gives each component one more row with that start's covariance.
    R's scale is the whole table's, which one far group would inflate until the others merged.
    """

    variances: np.ndarray
    prior: Prior | None
    needs_start: bool = False

    is_bounded = has_floor = True

    def applied(self, data: Summary, absent: np.ndarray, batch: Batch) -> Summary:
        if self.prior is not None:
            data = self.prior.applied(data, absent, batch)
        count, is_full = data.count, data.scatter.ndim == 4
        if data.scatter.shape[1] < count.shape[1]:
            count = np.sum(count * batch.present, axis=1, keepdims=True)
        added = np.multiply.outer(count, np.diag(self.variances) if is_full else self.variances)
        return data._replace(scatter=data.scatter + added)

    def strengths(self, models: list[str], sizes: list[int]) -> np.ndarray:
        return self.prior.strengths(models, sizes) if self.prior else np.zeros((len(models), 2))

    def log_density(self, densities: Densities, batch: Batch) -> np.ndarray | float:
        return self.prior.log_density(densities, batch) if self.prior else 0.0

    def for_start(self, groups: Summary) -> Regulariser:
        if not self.needs_start:
            return self
        covariance = groups.scatter.sum(axis=0) / groups.count.sum()
        prior = Prior(shrinkage=0.0, mean=groups.centre[0], dof=1.0, scale=covariance, given=True)
        return replace(self, prior=prior)


class RidgeRule(NamedTuple):
    """A ridge of this `variance`; or, with `units`, at least a small share of each column's spread.

    That floor is the same for every component and size, so it decides neither labels nor BIC.
    """

    variance: float
    units: ScalingMethod | None = None

    def ridge(self, x: Array, prior: Prior | None) -> Ridge:
        variances = np.full(x.shape[1], self.variance)
        if self.units is None:
            return Ridge(variances, prior)
        scaling = learn_scaling(x, self.units)
        # A constant column takes the narrowest other column's spread.
        varying = scaling.spread[scaling.spread > 0]
        spread = np.where(
            scaling.spread > 0, scaling.spread, varying.min() if varying.size else 1.0
        )
        floor = np.maximum(RIDGE_SPREAD * spread, ROUNDED * np.abs(scaling.centre)) ** 2
        return Ridge(np.maximum(variances, floor), prior, needs_start=prior is None)
