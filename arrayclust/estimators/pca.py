"""`pca` as a scikit-learn estimator."""

from typing import Literal, Self

import numpy as np
from array_api_compat import is_cupy_array
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted

from arrayclust.backend.arrays import Array
from arrayclust.backend.memory import manages_memory
from arrayclust.backend.tensors import as_array
from arrayclust.common.arguments import choose
from arrayclust.common.types import BackendName, TableLike
from arrayclust.estimators.common import (
    TakesSparse,
    checked_array,
    checked_rows,
    named,
    new_rows,
)
from arrayclust.estimators.days import ReadsDays
from arrayclust.projection.components import Components, covariance_of, log_densities, precision_of
from arrayclust.projection.pca import pca_of, prepare_for_pca
from arrayclust.table.dense import densified

SOLVERS = ("auto", "full", "covariance_eigh", "arpack", "randomized")


class PCA(TakesSparse, ReadsDays, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """`pca` as a scikit-learn estimator, always with an exact solver.

    Parameters
    ----------
    n_components : int, float or "mle", optional
        The number of components k, which may be 0; a share of the variance between 0 and 1 to
        reach; or "mle" for the number with most evidence (Minka 2000). All by default.
    copy : bool, default True
        Ignored: `X` is never changed.
    whiten : bool, default False
        Give the scores variance 1. Unlike in scikit-learn, `score` and `get_covariance` do not
        depend on it.
    svd_solver : {"auto", "full", "covariance_eigh", "arpack", "randomized"}, default "auto"
        All run the same exact solver.
    tol, iterated_power, n_oversamples, power_iteration_normalizer, random_state : optional
        Ignored: they are settings of approximate solvers.
    backend : {"numpy", "cupy", "auto"}, optional
        Where the work runs. By default as `use_backend` or `set_backend` says, else NumPy.

    Attributes
    ----------
    components_ : numpy.ndarray of shape (k, d)
        The loadings, a component in each row. The largest entry of each is positive. The methods
        read it and the other attributes, so you may flip, drop or set components.
    explained_variance_ : numpy.ndarray of shape (k,)
        The variance along each component, with divisor n - 1. With `whiten`, one that is only
        rounding is 0, and so are its scores.
    explained_variance_ratio_ : numpy.ndarray of shape (k,)
        The same, as shares of the total variance.
    singular_values_ : numpy.ndarray of shape (k,)
        Those of the centred table.
    mean_ : numpy.ndarray of shape (d,)
        The means of the columns.
    noise_variance_ : float
        The mean variance of the components that were left out; 0 if none was.
    n_components_, n_samples_ : int
        The numbers of components and of rows, k and n.
    result_ : arrayclust.PCA
        The result of `pca`, without the scores.
    n_features_in_ : int
        The number of columns, d.
    feature_names_in_ : numpy.ndarray
        Their names, if `X` was a frame with text names.

    Examples
    --------
    >>> from arrayclust.estimators import PCA
    >>> model = PCA().fit([[0, 0], [2, 1], [1, 2], [3, 3]])
    >>> model.explained_variance_ratio_.round(2).tolist()
    [0.9, 0.1]
    """

    def __init__(
        self,
        n_components: int | float | Literal["mle"] | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: Literal["auto", "full", "covariance_eigh", "arpack", "randomized"] = "auto",
        tol: float = 0.0,
        iterated_power: int | Literal["auto"] = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: int | np.random.RandomState | None = None,
        backend: BackendName | None = None,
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

    @manages_memory
    def fit(self, X: TableLike, y: object = None) -> Self:
        """Find the principal components of the centred columns.

        Parameters
        ----------
        X : array or data frame of shape (n, d)
            At least 2 rows of numbers or dates, with no missing values. Dates count as days after
            their earliest.
        y : ignored
            Accepted so that pipelines can pass it.

        Returns
        -------
        self
            The fitted estimator.

        Examples
        --------
        >>> from arrayclust.estimators import PCA
        >>> model = PCA(1).fit([[0, 0], [2, 1], [1, 2], [3, 3]])
        >>> model.components_.round(2).tolist()
        [[0.71, 0.71]]
        """
        choose("svd_solver", self.svd_solver, SOLVERS)
        x = checked_rows(self, X, ensure_min_samples=2)
        data = prepare_for_pca(named(self, x), False, self.backend)
        fit, self.noise_variance_, is_null = pca_of(data, self.n_components, self.whiten, least=0)
        self.result_, self.n_samples_, self.n_components_ = fit, len(x), len(fit.variances)
        self.components_, self.mean_ = fit.loadings.T.copy(), fit.center
        self.explained_variance_ = np.where(is_null, 0, fit.variances)
        self.explained_variance_ratio_ = fit.shares.copy()
        self.singular_values_ = np.sqrt(fit.variances * (len(x) - 1))
        return self

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _model(self, d: int | None = None) -> Components:
        check_is_fitted(self)
        axes = checked_array("components_", self.components_, (None, d))
        # As in scikit-learn, people set the mean to None to project rows without centring them.
        mean = np.zeros(axes.shape[1]) if self.mean_ is None else self.mean_
        model = Components(checked_array("mean_", mean, axes.shape[1:]), axes)
        return model._replace(variances=self._variances(axes)) if self.whiten else model

    def _variances(self, axes: np.ndarray) -> np.ndarray:
        return checked_array("explained_variance_", self.explained_variance_, axes.shape[:1])

    @manages_memory
    def transform(self, X: TableLike) -> Array:
        """Give the scores of these rows on the components.

        Parameters
        ----------
        X : array or data frame of shape (n, d)
            Rows with the columns that were fitted.

        Returns
        -------
        array of shape (n, k)

        Examples
        --------
        >>> from arrayclust.estimators import PCA
        >>> model = PCA(1).fit([[0, 0], [2, 1], [1, 2], [3, 3]])
        >>> model.transform([[3, 3]]).round(2).tolist()
        [[2.12]]
        """
        x = new_rows(self, X)
        return self._model(x.shape[1]).scores(x, self.backend)

    def inverse_transform(self, X: TableLike) -> Array:
        """Turn scores back into rows in the original units.

        Parameters
        ----------
        X : array of shape (n, k)
            Scores, as `transform` gives them.

        Returns
        -------
        array of shape (n, d)
            The rows, less whatever lay along the components that were left out.

        Examples
        --------
        >>> from arrayclust.estimators import PCA
        >>> model = PCA(1).fit([[0, 0], [2, 1], [1, 2], [3, 3]])
        >>> model.inverse_transform(model.transform([[3, 1]])).round(2).tolist()
        [[2.0, 2.0]]
        """
        model, x = self._model(), densified(as_array(X))
        scores = x if is_cupy_array(x) else check_array(x, dtype=np.float64, ensure_min_features=0)
        if scores.shape[1:] != model.axes.shape[:1]:
            raise ValueError(f"Scores have {len(model.axes)} columns, not shape {scores.shape}.")
        return model.rows(scores, self.backend)

    def get_covariance(self) -> np.ndarray:
        """Give the covariance of probabilistic PCA.

        It has each component's variance along it, and `noise_variance_` in other directions.

        Returns
        -------
        numpy.ndarray of shape (d, d)

        Examples
        --------
        >>> from arrayclust.estimators import PCA
        >>> model = PCA(1).fit([[0, 0], [2, 1], [1, 2], [3, 3]])
        >>> model.get_covariance().round(2).tolist()
        [[1.67, 1.33], [1.33, 1.67]]
        """
        axes = self._model().axes
        return covariance_of(axes, self._variances(axes), self.noise_variance_)

    def get_precision(self) -> np.ndarray:
        """Give the inverse of `get_covariance`.

        Returns
        -------
        numpy.ndarray of shape (d, d)

        Raises
        ------
        ValueError
            If the fitted covariance is singular.

        Examples
        --------
        >>> from arrayclust.estimators import PCA
        >>> model = PCA(1).fit([[0, 0], [2, 1], [1, 2], [3, 3]])
        >>> model.get_precision().round(2).tolist()
        [[1.67, -1.33], [-1.33, 1.67]]
        """
        return precision_of(self.get_covariance())

    @manages_memory
    def score_samples(self, X: TableLike) -> Array:
        """Give each row's log density under the Gaussian of `mean_` and `get_covariance`.

        Parameters
        ----------
        X : array or data frame of shape (n, d)
            Rows with the columns that were fitted.

        Returns
        -------
        array of shape (n,)

        Raises
        ------
        ValueError
            If the fitted covariance is singular.

        Examples
        --------
        >>> from arrayclust.estimators import PCA
        >>> model = PCA(1).fit([[0, 0], [2, 1], [1, 2], [3, 3]])
        >>> model.score_samples([[0, 0], [0, 3]]).round(2).tolist()
        [-2.59, -8.59]
        """
        x = new_rows(self, X)
        return log_densities(x, self._model(x.shape[1]).mean, self.get_covariance())

    def score(self, X: TableLike, y: object = None) -> float:
        """Give the mean of `score_samples`.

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
        >>> from arrayclust.estimators import PCA
        >>> model = PCA(1).fit([[0, 0], [2, 1], [1, 2], [3, 3]])
        >>> round(model.score([[0, 0], [0, 3]]), 2)
        -5.59
        """
        return float(self.score_samples(X).mean())
