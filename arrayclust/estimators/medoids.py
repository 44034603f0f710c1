"""`pam` as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from arrayclust.backend.arrays import Array, to_host
from arrayclust.backend.selection import backend_of
from arrayclust.backend.tensors import as_array
from arrayclust.common.types import BackendName, MetricLike, TableLike
from arrayclust.distance.dist import dist
from arrayclust.distance.precomputed import precomputed, refuse_sparse
from arrayclust.estimators.common import TakesSparse, checked_rows, seed_of
from arrayclust.partition.pam.pam import PAM_STARTS, pam
from arrayclust.partition.pam.result import nearest_examples
from arrayclust.table.dense import densified
from arrayclust.table.frames import as_frame


class KMedoids(TakesSparse, ClusterMixin, BaseEstimator):
    """k-medoids under any distance. A data frame may have categories.

    Parameters
    ----------
    n_clusters : int, default 8
        The number of groups.
    metric : str or callable, optional
        As in `pam`, or "precomputed". With "gower", values may be missing.
    init : array of shape (k,), optional
        The row numbers of the medoids to start from, in place of drawn starts.
    n_init : int, default 10
        The number of drawn starts.
    random_state : int, RandomState or None
        For the starts and samples.
    backend : {"numpy", "cupy", "auto"}, optional
        Where to compute.

    Attributes
    ----------
    labels_ : array of shape (n,)
        Each row's group.
    medoid_indices_ : numpy.ndarray of shape (k,)
        The row number of each group's medoid.
    cluster_centers_ : numpy.ndarray or data frame
        The medoids' rows of X. `predict` reads them, so you may reorder or replace them.
    inertia_ : float
        The sum of distances to the nearest medoid.
    result_ : arrayclust.Medoids
        The wrapped result.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : numpy.ndarray
        Their names, if X had text names.

    Examples
    --------
    >>> from arrayclust.estimators import KMedoids
    >>> KMedoids(2).fit([[0], [1], [3], [10], [11], [15]]).medoid_indices_.tolist()
    [1, 4]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: MetricLike | None = None,
        init: ArrayLike | None = None,
        n_init: int = PAM_STARTS,
        random_state: int | np.random.RandomState | None = None,
        backend: BackendName | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.init = init
        self.n_init = n_init
        self.random_state = random_state
        self.backend = backend

    def _rows(self, X: TableLike, *, reset: bool) -> Any:
        """A frame stays one, so that its categories are read as such."""
        if self.metric == "precomputed":
            refuse_sparse(X)
        x = densified(as_array(X))
        if self.metric == "gower" or (self.metric != "precomputed" and hasattr(x, "columns")):
            x = x if hasattr(x, "shape") else np.array(x, dtype=object)
            return validate_data(self, x, skip_check_array=True, reset=reset)
        return checked_rows(self, x, reset=reset)

    def fit(self, X: TableLike, y: object = None) -> Self:
        """Choose the medoids.

        Parameters
        ----------
        X : array or data frame
            n rows; or with metric "precomputed", their square of distances.
        y : ignored
            Present for pipelines.

        Returns
        -------
        KMedoids
            This estimator.

        Examples
        --------
        >>> from arrayclust.estimators import KMedoids
        >>> KMedoids(2).fit([[0], [1], [3], [10], [11], [15]]).inertia_
        8.0
        """
        x: Array = self._rows(X, reset=True)
        if isinstance(self.n_clusters, int) and len(x) < self.n_clusters:
            raise ValueError(f"n_samples={len(x)} is fewer than n_clusters={self.n_clusters}.")
        if self.metric == "precomputed":
            distances = precomputed(x, backend=self.backend)
        else:
            distances = dist(x, self.metric, backend=self.backend)
        fit = self.result_ = pam(
            distances,
            self.n_clusters,
            backend=self.backend,
            init=self.init,
            n_init=self.n_init,
            seed=seed_of(self),
        )
        self.medoid_indices_, self.inertia_ = fit.medoids.copy(), fit.cost
        if (frame := as_frame(x)) is None:
            self.cluster_centers_ = to_host(x[backend_of(x).asarray(fit.medoids)])
        else:
            self.cluster_centers_ = frame[fit.medoids].to_native()
        # Not the result's labels, so that `predict` settles ties in the same way.
        self.labels_ = self._nearest(x)
        return self

    def predict(self, X: TableLike) -> Array:
        """Label each row with its nearest medoid.

        Parameters
        ----------
        X : array or data frame
            m new rows; or with metric "precomputed", their distances to the n fitted rows.

        Returns
        -------
        array of shape (m,)

        Examples
        --------
        >>> from arrayclust.estimators import KMedoids
        >>> KMedoids(2).fit([[0], [1], [3], [10], [11], [15]]).predict([[9]]).tolist()
        [1]
        """
        check_is_fitted(self)
        return self._nearest(self._rows(X, reset=False))

    def _nearest(self, x: Array) -> Array:
        if self.metric != "precomputed":
            return nearest_examples(self.result_, self.cluster_centers_, x, self.backend)
        return x[:, backend_of(x).asarray(np.asarray(self.medoid_indices_))].argmin(axis=1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.metric == "gower"
        return tags
