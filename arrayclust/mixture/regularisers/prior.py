"""The conjugate prior of Fraley and Raftery (2007), as extra scatter and extra counts."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from arrayclust.backend.arrays import to_host
from arrayclust.backend.selection import is_backend_array
from arrayclust.common.arguments import choose
from arrayclust.kernels.operands import Densities
from arrayclust.mixture.regularisers.base import Batch, Regulariser
from arrayclust.numerics.linalg import factor
from arrayclust.numerics.summary import Summary, outer_like
from arrayclust.table.scaling import Scaling

_KEYS = ("shrinkage", "mean", "dof", "scale")


@dataclass(frozen=True)
class Prior(Regulariser):
    """`scale` is a matrix or its diagonal. Unless `given`, it is the data's and shrinks with G."""

    shrinkage: float
    mean: np.ndarray
    dof: float
    scale: np.ndarray
    given: bool

    is_bounded = True

    def _terms(self, model: str, components: int) -> tuple[float, float]:
        """For each component: the multiple of the scale, and the count, that the prior adds.

        These are the strengths with which R's Mclust fits, found by comparing outputs.
        """
        d, g, dof, for_mean = len(self.mean), components, self.dof, float(self.shrinkage > 0)
        share, count = {
            "EII": (1 / (d * g), for_mean + (dof + 2) / (d * g)),
            "VII": (1 / d, for_mean + (dof + 2) / d),
            "EEI": (1 / g, (dof + 2) / g),
            "VEI": (1, (dof + 2 + for_mean) / d),
            "EVI": (1, (dof + 2) / g),
            "VVI": (1, for_mean + dof + 2),
            "EEE": (1 / g, for_mean + (dof + d + 1) / g),
            "EEV": (1, (for_mean + dof + d + 1) / g),
            "VEV": (1, 0),
        }.get(model, (1, for_mean + dof + d + 1))
        return share * (1 if self.given else g ** (-2 / d)), count

    def strengths(self, models: list[str], sizes: list[int]) -> np.ndarray:
        """`_terms` for each mixture, as an (F, 2) array."""
        return np.array([self._terms(*pair) for pair in zip(models, sizes, strict=True)])

    def _scale(self, full: bool) -> np.ndarray:
        variances = self.scale if self.scale.ndim == 1 else np.diag(self.scale)
        if full:
            return np.diag(variances) if self.scale.ndim == 1 else self.scale
        return variances if self.given else np.full_like(variances, variances.mean())

    def applied(self, data: Summary, absent: np.ndarray, batch: Batch) -> Summary:
        """The summaries whose maximum-likelihood parameters are the posterior mode."""
        strengths, present, full = batch.strengths, batch.present, data.scatter.ndim == 4
        away = (self.mean - data.centre) - data.residue
        pull = away * (self.shrinkage / (self.shrinkage + data.count))[..., None]
        added = np.multiply.outer(strengths[:, :1], self._scale(full))
        added = added + outer_like(pull * data.count[..., None], away, full)
        if added.shape != data.scatter.shape:
            added = np.sum(added * present[..., None, None], axis=1, keepdims=True)
        count = data.count + strengths[:, 1:]
        return Summary(count, data.centre, data.residue + pull, data.scatter + added)

    def log_density(self, densities: Densities, batch: Batch) -> np.ndarray:
        """Up to a constant."""
        strengths, present = batch.strengths, batch.present
        whiten, away = densities.whiten, self.mean - densities.centre
        if whiten.ndim == 4:
            white, diagonal = (whiten @ away[..., None])[..., 0], np.linalg.diagonal(whiten)
            trace = np.sum(whiten @ self._scale(True) * whiten, axis=(-2, -1))
        else:
            white, diagonal, trace = whiten * away, whiten, whiten**2 @ self._scale(False)
        each = strengths[:, 1:] * np.log(diagonal).sum(axis=-1) - strengths[:, :1] * trace / 2
        each = each - self.shrinkage / 2 * np.sum((white - densities.bias) ** 2, axis=-1)
        return np.sum(each * present, axis=1)


def prior_values(given: object) -> dict[str, np.ndarray] | None:
    """The values that `prior=` sets, which are none for True. None without a prior."""
    if given is None or given is False:
        return None
    if given is not True and not isinstance(given, Mapping):
        raise TypeError(f"prior must be True, or a dict with any of {_KEYS}, not {given!r}.")
    items = () if given is True else given.items()
    return {choose("prior value", key, _KEYS): _finite(key, value) for key, value in items}


def read_prior(
    values: dict[str, np.ndarray] | None, summary: Summary, scaling: Scaling | None
) -> Prior | None:
    """R's defaults from the table's summary, with these `prior_values` in their place."""
    if values is None:
        return None
    d = len(summary.centre)
    shrinkage, dof = (
        values.get("shrinkage", np.array(0.01)),
        values.get("dof", np.array(d + 2.0)),
    )
    if shrinkage.size != 1 or dof.size != 1 or shrinkage < 0 or dof <= 0:
        raise ValueError("The prior's shrinkage must be a number >= 0, and its dof a number > 0.")
    mean = np.ravel(values["mean"]) if "mean" in values else summary.centre
    if mean.shape != (d,):
        raise ValueError(
            f"The prior's mean needs {d} values, one for each column: {mean.size} given."
        )
    if "mean" in values and scaling is not None:
        mean = scaling.apply(mean)
    if "scale" in values:
        scale = _checked_scale(values["scale"], d)
        if scaling is not None:
            scale = scale / outer_like(scaling.spread, scaling.spread, scale.ndim == 2)
    else:
        scale = summary.scatter / (summary.count - 1)
        if scale.ndim == 2 and not factor(scale).usable:
            scale = np.diag(scale)
    return Prior(shrinkage.item(), mean, dof.item(), scale, "scale" in values)


def _finite(key: str, value: object) -> np.ndarray:
    try:
        array = np.array(to_host(value) if is_backend_array(value) else value, dtype=np.float64)
    except (TypeError, ValueError):
        raise TypeError(f"The prior's {key} must be numeric, not {value!r}.") from None
    if not np.isfinite(array).all():
        raise ValueError(f"The prior's {key} must be finite, not {value!r}.")
    return array


def _checked_scale(scale: np.ndarray, d: int) -> np.ndarray:
    scale = np.full(d, scale.item()) if scale.size == 1 else scale
    if scale.shape == (d,) and (scale > 0).all():
        return scale
    if scale.shape == (d, d) and np.allclose(scale, scale.T, atol=0) and factor(scale).usable:
        return scale
    raise ValueError(
        f"The prior's scale must be a positive number, {d} of them, or a symmetric positive "
        f"definite {d} x {d} matrix."
    )
