"""`pca` as a scikit-learn estimator."""

from typing import Literal, Self

import numpy as np
from array_api_compat import is_cupy_array
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted

from arrayclust.backend.arrays import Array
from arrayclust.backend.memory import explains_memory
from arrayclust.backend.selection import backend_of
from arrayclust.backend.tensors import as_array
from arrayclust.common.types import BackendName, TableLike
from arrayclust.estimators.common import checked_rows, named, new_rows, refuse_options
from arrayclust.numerics.linalg import factor
from arrayclust.projection.pca import pca_of, prepare_for_pca


class PCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """`pca` as a scikit-learn estimator, always with an exact solver.

    Parameters
    ----------
    n_components : int or float, optional
        The number of components k, or a share of the variance between 0 and 1 to reach. All by
        default. "mle" is not supported.
    copy : bool, default True
        Ignored: `X` is never changed.
    whiten : bool, default False
        Give the scores variance 1. Unlike in scikit-learn, `score` and `get_covariance` do not
        depend on it.
    svd_solver : {"auto", "full", "covariance_eigh"}, default "auto"
        All three run the same exact solver. The approximate ones are refused.
    tol, iterated_power, n_oversamples, power_iteration_normalizer : optional
        Options of the approximate solvers. Any value but the default is refused.
    random_state : int or numpy.random.RandomState, optional
        Ignored: nothing is random.
    backend : {"numpy", "cupy", "auto"}, optional
        Where the work runs. By default as `use_backend` or `set_backend` says, else NumPy.

    Attributes
    ----------
    components_ : numpy.ndarray of shape (k, d)
        The loadings, a component in each row. The largest entry of each is positive.
    explained_variance_ : numpy.ndarray of shape (k,)
        The variance along each component, with divisor n - 1.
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
        n_components: int | float | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: Literal["auto", "full", "covariance_eigh"] = "auto",
        tol: float = 0.0,
        iterated_power: Literal["auto"] = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: Literal["auto"] = "auto",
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

    @explains_memory
    def fit(self, X: TableLike, y: object = None) -> Self:
        """Find the principal components of the centred columns.

        Parameters
        ----------
        X : array or data frame of shape (n, d)
            At least 2 rows of numbers, with no missing values.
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
        fit, left_out = pca_of(data, self.n_components, self.whiten)
        self.result_ = fit
        self.components_, self.mean_, self.n_samples_ = fit.loadings.T, fit.center, len(x)
        self.explained_variance_, self.explained_variance_ratio_ = fit.variances, fit.shares
        self.singular_values_ = np.sqrt(fit.variances * (len(x) - 1))
        self.n_components_ = self._n_features_out = len(fit.variances)
        self.noise_variance_ = left_out
        return self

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
        return self.result_.transform(x, backend=self.backend)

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
        check_is_fitted(self)
        scores = x if is_cupy_array(x := as_array(X)) else check_array(x)
        return self.result_.inverse_transform(scores, backend=self.backend)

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
        check_is_fitted(self)
        beyond = np.maximum(self.explained_variance_ - self.noise_variance_, 0)
        noise = self.noise_variance_ * np.eye(len(self.mean_))
        return self.components_.T * beyond @ self.components_ + noise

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
        with np.errstate(all="ignore"):
            whiten, _, usable = factor(self.get_covariance())
        if not usable:
            raise ValueError("The fitted covariance is singular. Keep fewer components.")
        return whiten.T @ whiten

    @explains_memory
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
        place, precision = backend_of(x := new_rows(self, X)).asarray, self.get_precision()
        diffs = x - place(self.mean_)
        scale = np.linalg.slogdet(precision / (2 * np.pi)).logabsdet
        return (scale - (diffs @ place(precision) * diffs).sum(axis=1)) / 2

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
