from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted

from arrayclust.estimators.common import checked_rows, named, new_rows, refuse_options
from arrayclust.numerics.linalg import factor
from arrayclust.projection.pca import pca_of, prepare_for_pca


class PCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """`pca`, always by an exact solver. `result_` is its result, without the scores."""

    def __init__(
        self,
        n_components: int | float | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
        backend: str | None = None,
    ) -> None:
        self.n_components = n_components
        self.copy = copy
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state
        self.backend = backend

    def fit(self, X: Any, y: None = None) -> "PCA":
        refuse_options(
            self,
            svd_solver=("auto", "full", "covariance_eigh"),
            tol=(0,),
            iterated_power=("auto",),
            n_oversamples=(10,),
            power_iteration_normalizer=("auto",),
        )
        x = checked_rows(self, X, ensure_min_samples=2)
        data = prepare_for_pca(named(self, x), False, self.backend)
        fit, rest = pca_of(data, self.n_components, self.whiten)
        self.result_ = fit
        self.components_, self.mean_, self.n_samples_ = fit.loadings.T, fit.center, len(x)
        self.explained_variance_, self.explained_variance_ratio_ = fit.variances, fit.shares
        self.singular_values_ = np.sqrt(fit.variances * (len(x) - 1))
        self.n_components_ = self._n_features_out = len(fit.variances)
        self.noise_variance_ = float(rest.mean()) if rest.size else 0.0
        return self

    def transform(self, X: Any) -> Any:
        x = new_rows(self, X)
        return self.result_.transform(x, backend=self.backend)

    def inverse_transform(self, X: Any) -> Any:
        check_is_fitted(self)
        return self.result_.inverse_transform(check_array(X), backend=self.backend)

    def get_covariance(self) -> Any:
        """That of probabilistic PCA: the components, and `noise_variance_` in other directions."""
        check_is_fitted(self)
        beyond = np.maximum(self.explained_variance_ - self.noise_variance_, 0)
        return self.components_.T * beyond @ self.components_ + self.noise_variance_ * np.eye(
            len(self.mean_)
        )

    def get_precision(self) -> Any:
        with np.errstate(all="ignore"):
            whiten, _, usable = factor(self.get_covariance())
        if not usable:
            raise ValueError("The fitted covariance is singular. Keep fewer components.")
        return whiten.T @ whiten

    def score_samples(self, X: Any) -> Any:
        diffs, precision = new_rows(self, X) - self.mean_, self.get_precision()
        scale = np.linalg.slogdet(precision / (2 * np.pi)).logabsdet
        return (scale - np.sum(diffs @ precision * diffs, axis=1)) / 2

    def score(self, X: Any, y: None = None) -> float:
        return float(self.score_samples(X).mean())
