from typing import Any, Literal

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from arrayclust.estimators.common import (
    checked_rows,
    convergence_warnings,
    named,
    new_rows,
    refuse_options,
    seed_of,
)
from arrayclust.mixture.mclust import mclust
from arrayclust.partition.kmeans import kmeans

_MODELS = {"full": "VVV", "tied": "EEE", "diag": "VVI", "spherical": "VII"}


class GaussianMixture(DensityMixin, BaseEstimator):
    """`mclust`; `result_` is its result, and `model_` and `n_components_` name the winner.

    `covariance_type` is one of scikit-learn's four or of our 14; several, or "auto" for all, are
    searched by BIC, as are several `n_components`. There is no `reg_covar`: use `prior=True`.
    """

    def __init__(
        self,
        n_components: Any = 1,
        *,
        covariance_type: Any = "full",
        tol: float = 1e-5,
        reg_covar: float = 0.0,
        max_iter: int = 1000,
        n_init: int | Literal["auto"] = "auto",
        init_params: str = "mclust",
        weights_init: None = None,
        means_init: None = None,
        precisions_init: None = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        prior: Any = None,
        backend: str | None = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.prior = prior
        self.backend = backend

    @convergence_warnings()
    def fit(self, X: Any, y: None = None) -> "GaussianMixture":
        unset = dict.fromkeys(("weights_init", "means_init", "precisions_init"), (None,))
        starts = ("mclust", "kmeans") if np.isscalar(self.n_components) else ("mclust",)
        refuse_options(
            self,
            **unset,
            reg_covar=(0,),
            warm_start=(False,),
            verbose_interval=(10,),
            init_params=starts,
        )
        x, seed = checked_rows(self, X, ensure_min_samples=2), seed_of(self)
        names = np.atleast_1d(self.covariance_type).tolist()
        init = None
        if self.init_params == "kmeans":
            init = kmeans(x, self.n_components, seed=seed, backend=self.backend).labels
        fit = self.result_ = mclust(
            named(self, x),
            self.n_components,
            models=None if names == ["auto"] else [_MODELS.get(name, name) for name in names],
            prior=self.prior,
            init=init,
            n_init=self.n_init,
            tol=self.tol,
            max_iter=self.max_iter,
            seed=seed,
            backend=self.backend,
            progress=bool(self.verbose),
        )
        self.model_, self.n_components_ = fit.model, fit.n_components
        self.weights_, self.means_ = fit.proportions, fit.means
        self.converged_, self.n_iter_, self.lower_bound_ = (
            fit.converged,
            fit.n_iter,
            fit.loglik / len(x),
        )
        self._set_covariances(names[0] if len(names) == 1 else "full")
        return self

    def _set_covariances(self, name: str) -> None:
        """In scikit-learn's shape for each of its names, and otherwise as for "full"."""
        if name in ("diag", "spherical"):
            self.covariances_ = self.result_.variances[:, 0 if name == "spherical" else slice(None)]
            self.precisions_, self.precisions_cholesky_ = (
                1 / self.covariances_,
                self.covariances_**-0.5,
            )
            return
        self.covariances_ = self.result_.covariances[0 if name == "tied" else slice(None)]
        self.precisions_cholesky_ = np.tril(np.linalg.inv(np.linalg.cholesky(self.covariances_))).mT
        self.precisions_ = self.precisions_cholesky_ @ self.precisions_cholesky_.mT

    def fit_predict(self, X: Any, y: None = None) -> Any:
        return self.fit(X).result_.labels

    def predict(self, X: Any) -> Any:
        x = new_rows(self, X)
        return self.result_.predict(x, backend=self.backend)

    def predict_proba(self, X: Any) -> Any:
        x = new_rows(self, X)
        return self.result_.predict_proba(x, backend=self.backend)

    def score_samples(self, X: Any) -> Any:
        x = new_rows(self, X)
        return self.result_.log_density(x, backend=self.backend)

    def score(self, X: Any, y: None = None) -> float:
        return float(self.score_samples(X).mean())

    def bic(self, X: Any) -> float:
        """With scikit-learn's sign: smaller is better."""
        densities = self.score_samples(X)
        return float(self.result_.n_parameters * np.log(len(densities)) - 2 * densities.sum())

    def aic(self, X: Any) -> float:
        return float(-2 * self.score_samples(X).sum() + 2 * self.result_.n_parameters)

    def sample(self, n_samples: int = 1) -> Any:
        """Rows and their components."""
        check_is_fitted(self)
        return self.result_.sample(n_samples, seed_of(self), return_labels=True)
