"""`mclust` as a scikit-learn estimator."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self, cast

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from arrayclust.backend.arrays import Array
from arrayclust.common.types import BackendName, TableLike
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
    """`mclust` as a scikit-learn estimator.

    Given several sizes or covariance models, it fits them all and keeps the best by BIC. Nothing
    is added to the covariances, so degenerate data is an error: use ``prior=True``.

    Parameters
    ----------
    n_components : int or iterable of int, default 1
        The number of components, or several to choose among.
    covariance_type : str or sequence of str, default "full"
        "full" (VVV), "tied" (EEE), "diag" (VVI), "spherical" (VII) or any of the 14 models of
        `mclust`; several to choose among; or "auto" for all.
    tol : float, default 1e-5
        EM stops within about this much of its limit, in log-likelihood for each row.
    reg_covar : 0
        Any other value is refused. Use `prior`.
    max_iter : int, default 1000
        The most steps in one run of EM.
    n_init : int or "auto", default "auto"
        As in `mclust`: "auto" searches from many starts, 1 is R's start alone, and a larger
        number adds starts from K-means.
    init_params : {"mclust", "kmeans"}, default "mclust"
        "kmeans" starts from the labels of K-means, and needs a single `n_components`.
    weights_init, means_init, precisions_init : None
        Not supported; any other value is refused.
    random_state : int or numpy.random.RandomState, optional
        Governs the starts and `sample`. Give an int for a repeatable fit.
    warm_start : False
        Any other value is refused.
    verbose : int, default 0
        Any other value shows a progress bar.
    verbose_interval : 10
        Any other value is refused.
    prior : bool or dict, optional
        As in `mclust`: True, or any of "shrinkage", "mean", "dof" and "scale".
    backend : {"numpy", "cupy", "auto"}, optional
        Where the work runs. By default as `use_backend` or `set_backend` says, else NumPy.

    Attributes
    ----------
    model_ : str
        The covariance model that won, by its name in `mclust`.
    n_components_ : int
        Its number of components, G.
    weights_ : numpy.ndarray of shape (G,)
        The mixing proportions.
    means_ : numpy.ndarray of shape (G, d)
        The means of the components.
    covariances_ : numpy.ndarray
        (d, d) if `covariance_type` is "tied", (G, d) if "diag", (G,) if "spherical", and
        otherwise (G, d, d).
    precisions_, precisions_cholesky_ : numpy.ndarray
        In the same shape: the inverse covariances, and their upper triangular factors U, with
        U @ U.T the inverse.
    converged_ : bool
        Whether EM met `tol`.
    n_iter_ : int
        The number of EM steps.
    lower_bound_ : float
        The mean log-likelihood of the fitted rows.
    result_ : arrayclust.Mixture
        The full result of `mclust`.
    n_features_in_ : int
        The number of columns, d.
    feature_names_in_ : numpy.ndarray
        Their names, if `X` was a frame with text names.

    Examples
    --------
    >>> from arrayclust.estimators import GaussianMixture
    >>> x = np.r_[0:10, 100:110].reshape(-1, 1)
    >>> GaussianMixture([1, 2, 3], covariance_type="tied", random_state=0).fit(x).n_components_
    2
    """

    def __init__(
        self,
        n_components: int | Iterable[int] = 1,
        *,
        covariance_type: str | Sequence[str] = "full",
        tol: float = 1e-5,
        reg_covar: float = 0.0,
        max_iter: int = 1000,
        n_init: int | Literal["auto"] = "auto",
        init_params: Literal["mclust", "kmeans"] = "mclust",
        weights_init: None = None,
        means_init: None = None,
        precisions_init: None = None,
        random_state: int | np.random.RandomState | None = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        prior: bool | Mapping[str, Any] | None = None,
        backend: BackendName | None = None,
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
    def fit(self, X: TableLike, y: object = None) -> Self:
        """Fit each size and covariance model, and keep the best by BIC.

        Parameters
        ----------
        X : array or data frame of shape (n, d)
            Numbers, with no missing values.
        y : ignored
            Accepted so that pipelines can pass it.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        ValueError
            If a column is constant or no fit succeeds, or for an option that is not supported.

        Examples
        --------
        >>> from arrayclust.estimators import GaussianMixture
        >>> x = np.r_[0:10, 100:110].reshape(-1, 1)
        >>> model = GaussianMixture(2, random_state=0).fit(x)
        >>> model.means_.round(2).tolist()
        [[4.5], [104.5]]
        """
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
            k = cast(int, self.n_components)
            init = kmeans(x, k, seed=seed, backend=self.backend).labels
        fit = self.result_ = mclust(
            named(self, x),
            self.n_components,
            models=None if names == ["auto"] else [_MODELS.get(name, name) for name in names],
            prior=self.prior,
            init=init,
            n_init=self.n_init,
            tol=self.tol,
            max_iter=self.max_iter,
            # As in scikit-learn, every column has a mean.
            two_valued="number",
            seed=seed,
            backend=self.backend,
            progress=bool(self.verbose),
        )
        self.model_, self.n_components_ = fit.model, fit.n_components
        self.weights_, self.means_ = fit.proportions, fit.means
        self.converged_, self.n_iter_ = fit.converged, fit.n_iter
        self.lower_bound_ = fit.loglik / len(x)
        self._set_covariances(names[0] if len(names) == 1 else "full")
        return self

    def _set_covariances(self, name: str) -> None:
        """In scikit-learn's shape for each of its names, and otherwise as for "full"."""
        if name in ("diag", "spherical"):
            self.covariances_ = self.result_.variances[:, 0 if name == "spherical" else slice(None)]
            self.precisions_ = 1 / self.covariances_
            self.precisions_cholesky_ = self.covariances_**-0.5
            return
        self.covariances_ = self.result_.covariances[0 if name == "tied" else slice(None)]
        self.precisions_cholesky_ = np.tril(np.linalg.inv(np.linalg.cholesky(self.covariances_))).mT
        self.precisions_ = self.precisions_cholesky_ @ self.precisions_cholesky_.mT

    def fit_predict(self, X: TableLike, y: object = None) -> Array:
        """Fit, and give each row its likeliest component.

        Parameters
        ----------
        X : array or data frame of shape (n, d)
            Numbers, with no missing values.
        y : ignored
            Accepted so that pipelines can pass it.

        Returns
        -------
        array of shape (n,)

        Examples
        --------
        >>> from arrayclust.estimators import GaussianMixture
        >>> x = np.r_[0:10, 100:110].reshape(-1, 1)
        >>> model = GaussianMixture(2, random_state=0)
        >>> np.bincount(model.fit_predict(x)).tolist()
        [10, 10]
        """
        return self.fit(X).result_.labels

    def predict(self, X: TableLike) -> Array:
        """Give each row its likeliest component.

        Parameters
        ----------
        X : array or data frame of shape (n, d)
            Rows with the columns that were fitted.

        Returns
        -------
        array of shape (n,)

        Examples
        --------
        >>> from arrayclust.estimators import GaussianMixture
        >>> x = np.r_[0:10, 100:110].reshape(-1, 1)
        >>> model = GaussianMixture(2, random_state=0).fit(x)
        >>> model.predict([[3], [99]]).tolist()
        [0, 1]
        """
        x = new_rows(self, X)
        return self.result_.predict(x, backend=self.backend)

    def predict_proba(self, X: TableLike) -> Array:
        """Give each row's probability of belonging to each component.

        Parameters
        ----------
        X : array or data frame of shape (n, d)
            Rows with the columns that were fitted.

        Returns
        -------
        array of shape (n, G)
            Each row sums to 1.

        Examples
        --------
        >>> from arrayclust.estimators import GaussianMixture
        >>> x = np.r_[0:10, 100:110].reshape(-1, 1)
        >>> model = GaussianMixture(2, random_state=0).fit(x)
        >>> model.predict_proba([[3], [54.5]]).round(2).tolist()
        [[1.0, 0.0], [0.5, 0.5]]
        """
        x = new_rows(self, X)
        return self.result_.predict_proba(x, backend=self.backend)

    def score_samples(self, X: TableLike) -> Array:
        """Give the log of the mixture's density at each row.

        Parameters
        ----------
        X : array or data frame of shape (n, d)
            Rows with the columns that were fitted.

        Returns
        -------
        array of shape (n,)

        Examples
        --------
        >>> from arrayclust.estimators import GaussianMixture
        >>> x = np.arange(10).reshape(-1, 1)
        >>> model = GaussianMixture().fit(x)
        >>> model.score_samples([[0], [4.5]]).round(2).tolist()
        [-3.2, -1.97]
        """
        x = new_rows(self, X)
        return self.result_.log_density(x, backend=self.backend)

    def score(self, X: TableLike, y: object = None) -> float:
        """Give the mean log density of these rows.

        Parameters
        ----------
        X : array or data frame of shape (n, d)
            Rows with the columns that were fitted.
        y : ignored
            Accepted so that pipelines can pass it.

        Returns
        -------
        float
            Larger is better.

        Examples
        --------
        >>> from arrayclust.estimators import GaussianMixture
        >>> x = np.arange(10).reshape(-1, 1)
        >>> model = GaussianMixture().fit(x)
        >>> round(model.score([[0], [4.5]]), 2)
        -2.59
        """
        return float(self.score_samples(X).mean())

    def bic(self, X: TableLike) -> float:
        """Give the Bayesian information criterion on these rows.

        Parameters
        ----------
        X : array or data frame of shape (n, d)
            Rows with the columns that were fitted.

        Returns
        -------
        float
            p log n - 2 log-likelihood, for p parameters. Smaller is better, as in scikit-learn;
            `mclust` and R have the opposite sign.

        Examples
        --------
        >>> from arrayclust.estimators import GaussianMixture
        >>> x = np.arange(10).reshape(-1, 1)
        >>> model = GaussianMixture().fit(x)
        >>> round(model.bic(x), 2)
        54.09
        """
        densities = self.score_samples(X)
        return float(self.result_.n_parameters * np.log(len(densities)) - 2 * densities.sum())

    def aic(self, X: TableLike) -> float:
        """Give Akaike's information criterion on these rows.

        Parameters
        ----------
        X : array or data frame of shape (n, d)
            Rows with the columns that were fitted.

        Returns
        -------
        float
            2 p - 2 log-likelihood, for p parameters. Smaller is better.

        Examples
        --------
        >>> from arrayclust.estimators import GaussianMixture
        >>> x = np.arange(10).reshape(-1, 1)
        >>> model = GaussianMixture().fit(x)
        >>> round(model.aic(x), 2)
        53.48
        """
        return float(-2 * self.score_samples(X).sum() + 2 * self.result_.n_parameters)

    def sample(self, n_samples: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Draw random rows from the mixture.

        Parameters
        ----------
        n_samples : int, default 1
            The number of rows.

        Returns
        -------
        rows : numpy.ndarray of shape (n_samples, d)
            In random order, not grouped by component.
        labels : numpy.ndarray of shape (n_samples,)
            The component that each came from.

        Examples
        --------
        >>> from arrayclust.estimators import GaussianMixture
        >>> x = np.arange(10).reshape(-1, 1)
        >>> model = GaussianMixture().fit(x)
        >>> rows, labels = model.sample(5)
        >>> rows.shape, labels.tolist()
        ((5, 1), [0, 0, 0, 0, 0])
        """
        check_is_fitted(self)
        return self.result_.sample(n_samples, seed_of(self), return_labels=True)
