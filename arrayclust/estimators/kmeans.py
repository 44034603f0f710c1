"""`kmeans` as a scikit-learn estimator."""

import warnings
from dataclasses import replace
from typing import Literal, Self

import numpy as np
from array_api_compat import is_cupy_array
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_array

from arrayclust.backend.arrays import Array, to_host
from arrayclust.backend.memory import explains_memory
from arrayclust.backend.selection import backend_of
from arrayclust.backend.tensors import as_array
from arrayclust.common.arguments import whole_number
from arrayclust.common.types import BackendName, ColumnLike, TableLike
from arrayclust.distance.dist import dist
from arrayclust.estimators.common import (
    checked_rows,
    convergence_warnings,
    named,
    new_rows,
    refuse_misaligned_weights,
    refuse_options,
    seed_of,
)
from arrayclust.partition.kmeans import TOL, kmeans
from arrayclust.partition.passes import relabelled
from arrayclust.partition.result import KMeans as Partition
from arrayclust.table.duplicates import distinct_rows


def _weights(given: ColumnLike | None, n: int) -> np.ndarray:
    given = as_array(given)
    given = to_host(given) if is_cupy_array(given) else given
    weights = np.ones(n) if given is None else check_array(given, ensure_2d=False, dtype=np.float64)
    if weights.shape != (n,) or weights.min() < 0 or not weights.any():
        raise ValueError(f"sample_weight needs {n} numbers, none negative and not all zero.")
    return weights


def _in_starting_order(result: Partition) -> Partition:
    """The result renumbered, so that label i is the group that began at centre i."""
    order = result._label_of
    by_group = {
        name: getattr(result, name)[order] for name in ("centers", "sizes", "within", "_profile")
    }
    labels = relabelled(result.labels, np.argsort(order))
    return replace(result, labels=labels, _label_of=np.arange(len(order)), **by_group)


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """`kmeans` as a scikit-learn estimator.

    Parameters
    ----------
    n_clusters : int, default 8
        The number of groups, k.
    init : "k-means++" or array of shape (k, d), default "k-means++"
        Draw the starts, or run Lloyd's steps once from these centres. With centres, label i is
        the group that began at centre i, as in scikit-learn.
    n_init : int or "auto", default "auto"
        The number of drawn starts, each finished with Hartigan's single-row moves. "auto" is 10.
    max_iter : int, default 300
        The most steps in one run.
    tol : float, default 1e-7
        A run ends when a step gains under this share of the inertia. In scikit-learn it limits
        the movement of the centres instead.
    verbose : int, default 0
        Any other value shows a progress bar.
    random_state : int or numpy.random.RandomState, optional
        Governs the starts. Give an int for a repeatable fit.
    copy_x : bool, default True
        Ignored: `X` is never changed.
    algorithm : "lloyd"
        Any other value is refused.
    backend : {"numpy", "cupy", "auto"}, optional
        Where the work runs. By default as `use_backend` or `set_backend` says, else NumPy.

    Attributes
    ----------
    cluster_centers_ : numpy.ndarray of shape (k, d)
        The centres. If fewer than k rows are distinct, some repeat, with a warning.
    labels_ : array of shape (n,)
        Each row's group.
    inertia_ : float
        The weighted sum of squared distances from the rows to their centres.
    n_iter_ : int
        The number of steps in the best run.
    result_ : arrayclust.KMeans
        The full result of `kmeans`.
    n_features_in_ : int
        The number of columns, d.
    feature_names_in_ : numpy.ndarray
        Their names, if `X` was a frame with text names.

    Examples
    --------
    >>> from arrayclust.estimators import KMeans
    >>> KMeans(2, random_state=0).fit_predict([[0], [2], [9], [11]]).tolist()
    [0, 0, 1, 1]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Literal["k-means++"] | TableLike = "k-means++",
        n_init: int | Literal["auto"] = "auto",
        max_iter: int = 300,
        tol: float = TOL,
        verbose: int = 0,
        random_state: int | np.random.RandomState | None = None,
        copy_x: bool = True,
        algorithm: Literal["lloyd"] = "lloyd",
        backend: BackendName | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.backend = backend

    @convergence_warnings()
    @explains_memory
    def fit(self, X: TableLike, y: object = None, sample_weight: ColumnLike | None = None) -> Self:
        """Find the centres.

        Parameters
        ----------
        X : array or data frame of shape (n, d)
            Numbers, with no missing values.
        y : ignored
            Accepted so that pipelines can pass it.
        sample_weight : array of shape (n,), optional
            Weights count as repeated rows, and may be 0.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        ValueError
            If there are fewer rows than `n_clusters`, or for an option that is not supported.

        Examples
        --------
        >>> from arrayclust.estimators import KMeans
        >>> model = KMeans(2, random_state=0).fit([[0], [2], [9], [11]])
        >>> model.cluster_centers_.round(2).tolist(), round(model.inertia_, 2)
        ([[1.0], [10.0]], 4.0)
        """
        refuse_options(self, algorithm=("lloyd",))
        if drawn := isinstance(self.init, str) or callable(self.init):
            refuse_options(self, init=("k-means++",))
        x = checked_rows(self, X)
        if isinstance(self.n_clusters, int) and len(x) < self.n_clusters:
            raise ValueError(f"n_samples={len(x)} is fewer than n_clusters={self.n_clusters}.")
        refuse_misaligned_weights(X, sample_weight)
        weights = _weights(sample_weight, len(x))
        counted = slice(None) if weights.all() else weights > 0
        n_init = None if self.n_init == "auto" else self.n_init
        if not drawn and n_init not in (None, 1):
            message = f"init is one start, so K-means runs once and not n_init={n_init} times."
            warnings.warn(message, RuntimeWarning, stacklevel=4)
            n_init = 1
        k = whole_number("n_clusters", self.n_clusters, 1)
        if drawn and (few := distinct_rows(x, weights, k - 1)):
            k = len(few[0])
            message = (
                f"Only {k} rows are distinct, so some of the {self.n_clusters} centres repeat."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        result = kmeans(
            named(self, x[counted]),
            k,
            init=None if drawn else self.init,
            n_init=n_init,
            max_iter=self.max_iter,
            tol=self.tol,
            sample_weight=None if sample_weight is None else weights[counted],
            seed=seed_of(self),
            backend=self.backend,
            progress=bool(self.verbose),
        )
        result = self.result_ = result if drawn else _in_starting_order(result)
        self.cluster_centers_ = result.centers[np.arange(self.n_clusters) % result.k]
        self.labels_ = result.labels if weights.all() else self._nearest(x)
        self.inertia_, self.n_iter_ = result.inertia, result.n_iter
        self._n_features_out = self.n_clusters
        return self

    def _nearest(self, x: Array) -> Array:
        return self.result_.predict(x, backend=self.backend)

    def predict(self, X: TableLike) -> Array:
        """Give each row the label of its nearest centre.

        Parameters
        ----------
        X : array or data frame of shape (n, d)
            Rows with the columns that were fitted.

        Returns
        -------
        array of shape (n,)

        Examples
        --------
        >>> from arrayclust.estimators import KMeans
        >>> model = KMeans(2, random_state=0).fit([[0], [2], [9], [11]])
        >>> model.predict([[3], [8]]).tolist()
        [0, 1]
        """
        return self._nearest(new_rows(self, X))

    def transform(self, X: TableLike) -> Array:
        """Give the Euclidean distance from each row to each centre.

        Parameters
        ----------
        X : array or data frame of shape (n, d)
            Rows with the columns that were fitted.

        Returns
        -------
        array of shape (n, k)

        Examples
        --------
        >>> from arrayclust.estimators import KMeans
        >>> model = KMeans(2, random_state=0).fit([[0], [2], [9], [11]])
        >>> model.transform([[3]]).round(2).tolist()
        [[2.0, 7.0]]
        """
        x = new_rows(self, X)
        return dist(backend_of(x).asarray(self.cluster_centers_)).against(x, backend=self.backend)

    @explains_memory
    def score(
        self, X: TableLike, y: object = None, sample_weight: ColumnLike | None = None
    ) -> float:
        """Give minus the inertia of these rows, so that larger is better.

        Parameters
        ----------
        X : array or data frame of shape (n, d)
            Rows with the columns that were fitted.
        y : ignored
            Accepted so that pipelines can pass it.
        sample_weight : array of shape (n,), optional
            Weights count as repeated rows, and may be 0.

        Returns
        -------
        float
            Minus the weighted sum of squared distances to the nearest centres.

        Examples
        --------
        >>> from arrayclust.estimators import KMeans
        >>> model = KMeans(2, random_state=0).fit([[0], [2], [9], [11]])
        >>> round(model.score([[3], [9]]), 2)
        -5.0
        """
        x = new_rows(self, X)
        refuse_misaligned_weights(X, sample_weight)
        diffs = x - backend_of(x).asarray(self.cluster_centers_)[self._nearest(x)]
        return -float(_weights(sample_weight, len(x)) @ to_host((diffs * diffs).sum(axis=1)))
