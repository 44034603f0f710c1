"""`mclust` as a scikit-learn estimator."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from arrayclust.backend.arrays import Array
from arrayclust.backend.calls import public_call
from arrayclust.common.arguments import choose, flag, non_negative, whole_number, whole_numbers
from arrayclust.common.types import BackendName, TableLike
from arrayclust.estimators.common import (
    TakesSparse,
    checked_array,
    checked_rows,
    named,
    new_rows,
    seed_of,
)
from arrayclust.estimators.mixture_attempts import first_sound_fit
from arrayclust.estimators.mixture_attributes import MODELS, attributes_of, fitted, given_start
from arrayclust.mixture.inputs.options import MixtureOptions
from arrayclust.mixture.model.names import parameter_count
from arrayclust.mixture.search.restarts import GivenStarts
from arrayclust.mixture.starts.scikit_learn import START_NAMES


class GaussianMixture(TakesSparse, DensityMixin, BaseEstimator):
    """`mclust` as a scikit-learn estimator.

    Given several sizes or covariance models, it fits them all and keeps the best by BIC. Every
    column is Gaussian. A fit that degenerates is made again under a weak prior, with a warning.

    Parameters
    ----------
    n_components : int or iterable of int, default 1
        The number of components, or several to choose among.
    covariance_type : str or sequence of str, default "full"
        "full" (VVV), "tied" (EEE), "diag" (VVI), "spherical" (VII) or any of the 14 models of
        `mclust`; several to choose among; or "auto" for all.
    tol : float, default 1e-5
        EM stops within about this much of its limit, in log-likelihood for each row.
    reg_covar : float, optional
        Added to every variance, as in scikit-learn. By default nothing is, so the fit does not
        depend on the units. With 0, a degenerate fit is an error.
    max_iter : int, default 1000
        The most steps in one run of EM. With 0 the fit is its start.
    n_init : int or "auto", default "auto"
        The number of starts. Under "mclust", "auto" is its search, 1 is R's start alone, and a
        larger number adds so many to the search.
    init_params : str, default "mclust"
        Or start from groups: those of "kmeans", those nearest to rows drawn by "k-means++" or
        "random_from_data", or "random" ones.
    weights_init, means_init, precisions_init : array, optional
        Starting values, in the shapes of the attributes. They need a single `n_components`.
    random_state : int or numpy.random.RandomState, optional
        Governs the starts and `sample`. Give an int for a repeatable fit.
    warm_start : bool, default False
        Begin each later fit at the present attributes.
    verbose : int, default 0
        Any other value shows a progress bar.
    verbose_interval : int, default 10
        Ignored: no steps are printed.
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
        The mixing proportions. The methods read them and the other attributes, so you may reorder
        the components, or set them without fitting.
    means_ : numpy.ndarray of shape (G, d)
        The means of the components.
    covariances_ : numpy.ndarray
        (d, d) if `covariance_type` is "tied", (G, d) if "diag", (G,) if "spherical", and
        otherwise (G, d, d).
    precisions_, precisions_cholesky_ : numpy.ndarray
        In the same shape: the inverse covariances, and their upper triangular factors U, with
        U @ U.T the inverse. As in scikit-learn, densities read the factors if they are set, and
        `sample` the covariances.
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

    means_: np.ndarray

    def __init__(
        self,
        n_components: int | Iterable[int] = 1,
        *,
        covariance_type: str | Sequence[str] = "full",
        tol: float = 1e-5,
        reg_covar: float | None = None,
        max_iter: int = 1000,
        n_init: int | Literal["auto"] = "auto",
        init_params: Literal[
            "mclust", "kmeans", "k-means++", "random", "random_from_data"
        ] = "mclust",
        weights_init: ArrayLike | None = None,
        means_init: ArrayLike | None = None,
        precisions_init: ArrayLike | None = None,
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

    @public_call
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
            If there are fewer rows than components, a starting value is not valid, or the fit is
            degenerate under ``reg_covar=0``.

        Examples
        --------
        >>> from arrayclust.estimators import GaussianMixture
        >>> x = np.r_[0:10, 100:110].reshape(-1, 1)
        >>> model = GaussianMixture(2, random_state=0).fit(x)
        >>> model.means_.round(2).tolist()
        [[4.5], [104.5]]
        """
        is_warm = flag("warm_start", self.warm_start) and hasattr(self, "means_")
        x = checked_rows(self, X, ensure_min_samples=2)
        sizes, names = whole_numbers("n_components", self.n_components, 1), self._names
        if len(x) < sizes[0]:
            raise ValueError(f"n_samples={len(x)} should be >= n_components={sizes[0]}.")
        given = given_start(self, self._kind, sizes[0], x.shape[1])
        if len(sizes) > 1 and any(part is not None for part in given):
            raise ValueError(f"Starting values need a single n_components, not {sizes}.")
        if is_warm:
            given = fitted(self, self._kind)
            if (shape := np.shape(self.means_))[0] not in sizes or shape[1] != x.shape[1]:
                raise ValueError(
                    f"warm_start begins at means_ of shape {shape}, but n_components is "
                    f"{self.n_components} and X has {x.shape[1]} columns."
                )
            sizes = [shape[0]]
        starts = GivenStarts(
            name=choose("init_params", self.init_params, START_NAMES),
            count=None if self.n_init == "auto" else whole_number("n_init", self.n_init, 1),
            given=given,
            backend=self.backend,
        )
        options = MixtureOptions(
            n_components=sizes,
            models=None if names == ["auto"] else [MODELS.get(name, name) for name in names],
            prior=self.prior,
            tol=self.tol,
            max_iter=whole_number("max_iter", self.max_iter, 0),
            types="numeric",
            two_valued="number",
            seed=seed_of(self),
            backend=self.backend,
            progress=bool(self.verbose),
        )
        ridge = None if self.reg_covar is None else non_negative("reg_covar", self.reg_covar)
        noted = first_sound_fit(named(self, x), options, starts, ridge)
        fit = self.result_ = noted.fit
        self.model_, self.n_components_ = fit.model, fit.n_components
        self.converged_, self.n_iter_ = fit.converged, fit.n_iter
        self.lower_bound_ = fit.loglik / len(x)
        for name, value in attributes_of(fit, self._kind).items():
            setattr(self, name, value)
        noted.announced(ConvergenceWarning)
        return self

    @property
    def _names(self) -> list[str]:
        return np.atleast_1d(self.covariance_type).tolist()

    @property
    def _kind(self) -> str:
        """The covariance type whose shapes the attributes have."""
        return self._names[0] if len(self._names) == 1 and self._names[0] in MODELS else "full"

    @public_call
    def _evaluated(self, X: TableLike) -> tuple[Array, Array, Array]:
        x = new_rows(self, X)
        checked_array("means_", self.means_, (None, x.shape[1]))
        return fitted(self, self._kind).evaluate(x, self.backend)

    def _n_parameters(self) -> int:
        model = getattr(self, "model_", MODELS[self._kind])
        size, d = np.shape(self.means_)
        return parameter_count(model, size, d)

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
        return self.fit(X).predict(X)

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
        return self._evaluated(X)[0]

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
        return self._evaluated(X)[1]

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
        return self._evaluated(X)[2]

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
        return float(self._n_parameters() * np.log(len(densities)) - 2 * densities.sum())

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
        return float(-2 * self.score_samples(X).sum() + 2 * self._n_parameters())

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
        count, rng = whole_number("n_samples", n_samples, 1), np.random.default_rng(seed_of(self))
        return fitted(self, self._kind, to_draw=True).distribution().draw(count, rng)
