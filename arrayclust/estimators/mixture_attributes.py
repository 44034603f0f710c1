"""A mixture's parameters in scikit-learn's shapes, and in ours."""

from typing import Any

import numpy as np

from arrayclust.estimators.common import checked_array
from arrayclust.mixture.model.from_attributes import (
    Gaussians,
    from_factor,
    inverse_and_factor,
    require_definite,
)
from arrayclust.mixture.result import Mixture

MODELS = {"full": "VVV", "tied": "EEE", "diag": "VVI", "spherical": "VII"}


def attributes_of(fit: Mixture, kind: str) -> dict[str, np.ndarray]:
    """`kind` is one of scikit-learn's four covariance types."""
    covariances = fit.variances if kind in ("diag", "spherical") else fit.covariances
    part: Any = {"tied": 0, "spherical": (slice(None), 0)}.get(kind, slice(None))
    names = "covariances_", "precisions_", "precisions_cholesky_"
    values = covariances, *inverse_and_factor(covariances, "A covariance")
    matrices = {name: own[part] for name, own in zip(names, values, strict=True)}
    return {"weights_": fit.proportions, "means_": fit.means, **matrices}


def fitted(estimator: Any, kind: str, *, to_draw: bool = False) -> Gaussians:
    """From the attributes. As in scikit-learn, densities read the factors and draws covariances."""
    means = checked_array("means_", estimator.means_, (None, None))
    names = [x for x in ("precisions_cholesky_", "covariances_") if hasattr(estimator, x)]
    if not names:
        raise ValueError("Set covariances_ or precisions_cholesky_ too, beside means_.")
    name = names[-1 if to_draw else 0]
    matrices = _stacked(name, getattr(estimator, name), kind, *means.shape)
    if name == "covariances_":
        require_definite(matrices, name)
    covariances = matrices if name == "covariances_" else from_factor(matrices, name)
    return Gaussians(_weights("weights_", estimator.weights_, len(means)), means, covariances)


def given_start(estimator: Any, kind: str, size: int, d: int) -> Gaussians:
    """From `weights_init`, `means_init` and `precisions_init`."""
    weights, means, covariances = None, None, None
    if estimator.weights_init is not None:
        weights = _weights("weights_init", estimator.weights_init, size)
        if abs(weights.sum() - 1) > 1e-6:
            raise ValueError(f"weights_init must sum to 1, not {weights.sum():.6g}.")
    if estimator.means_init is not None:
        means = checked_array("means_init", estimator.means_init, (size, d))
    if estimator.precisions_init is not None:
        precisions = _stacked("precisions_init", estimator.precisions_init, kind, size, d)
        covariances = inverse_and_factor(precisions, "precisions_init")[0]
    return Gaussians(weights, means, covariances)


def _weights(name: str, given: Any, size: int) -> np.ndarray:
    weights = checked_array(name, given, (size,))
    if weights.min() < 0 or not weights.any():
        raise ValueError(f"{name} must not be negative or all 0, but is {weights.tolist()}.")
    return weights


def _stacked(name: str, given: Any, kind: str, size: int, d: int) -> np.ndarray:
    """(G, d, d) matrices or (G, d) diagonals."""
    shape = {"full": (size, d, d), "tied": (d, d), "diag": (size, d), "spherical": (size,)}[kind]
    values = checked_array(name, given, shape)
    if kind == "spherical":
        return values[:, None].repeat(d, axis=1)
    return values[None].repeat(size, axis=0) if kind == "tied" else values
