"""A density tree and its most lasting branches, as a scikit-learn estimator."""

import math
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from arrayclust.backend.arrays import Array, to_host
from arrayclust.backend.selection import backend_of
from arrayclust.common.arguments import choose, flag, non_negative, whole_number
from arrayclust.common.types import BackendName, MetricLike, TableLike
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.dist import dist
from arrayclust.distance.precomputed import precomputed, refuse_sparse
from arrayclust.estimators.common import TakesSparse, checked_rows, named
from arrayclust.hierarchy.cutree import cutree
from arrayclust.hierarchy.hclust import hclust
from arrayclust.hierarchy.tree.selection import Selection
from arrayclust.hierarchy.tree.skeleton import Skeleton

# scikit-learn's labels for rows that cannot be clustered.
INFINITE_LABEL, MISSING_LABEL = -2, -3


class HDBSCAN(TakesSparse, ClusterMixin, BaseEstimator):
    """`hclust(X, "single", min_samples=)` and `cutree(tree, min_size=)`, as an estimator.

    It takes numbers only. For categories or weights, call those functions.

    Parameters
    ----------
    min_cluster_size : int, default 5
        The fewest rows in a group.
    min_samples : int, optional
        The rows within each row's radius, itself included. By default `min_cluster_size`.
    cluster_selection_epsilon : float, default 0
        Groups that part below this height are taken together.
    max_cluster_size : int, optional
        The most rows in a group that "eom" picks.
    metric : str or callable, default "euclidean"
        As in `dist`, or "precomputed" if `X` is a matrix of distances.
    metric_params : dict, optional
        Only Minkowski's "p".
    alpha : 1.0
        Not supported; any other value is refused.
    algorithm : str, default "auto"
        Ignored: the tree is always exact, and its shortcuts are chosen by themselves.
    leaf_size : int, default 40
        Ignored.
    n_jobs : int, optional
        Ignored: all cores are used.
    cluster_selection_method : {"eom", "leaf"}, default "eom"
        Pick the branches with the most excess of mass, or those that do not fork.
    allow_single_cluster : bool, default False
        Whether the whole tree may be picked.
    store_centers : {"centroid", "medoid", "both"}, optional
        Which centres of the groups to compute. Rows count by their `probabilities_`.
    copy : bool, default False
        Ignored: `X` is never changed.
    backend : {"numpy", "cupy", "auto"}, optional
        Where the work runs. By default as `use_backend` or `set_backend` says, else NumPy.

    Attributes
    ----------
    labels_ : array of shape (n,)
        Each row's group, numbered from 0 by first appearance. Noise is -1, a row with an infinite
        value -2, and one with a missing value -3.
    probabilities_ : array of shape (n,)
        How firmly each row is in its group, up to 1. Noise has 0, and a row with a missing value
        NaN.
    centroids_, medoids_ : numpy.ndarray of shape (groups, d)
        Only if `store_centers` asks for them.
    tree_ : arrayclust.Tree
        The density tree of the finite rows, to plot or to cut again.
    n_features_in_ : int
        The number of columns, d.
    feature_names_in_ : numpy.ndarray
        Their names, if `X` was a frame with text names.

    Examples
    --------
    >>> from arrayclust.estimators import HDBSCAN
    >>> HDBSCAN(3).fit_predict([[0], [1], [2], [9], [10], [11], [50]]).tolist()
    [0, 0, 0, 1, 1, 1, -1]
    """

    def __init__(
        self,
        min_cluster_size: int = 5,
        min_samples: int | None = None,
        cluster_selection_epsilon: float = 0.0,
        max_cluster_size: int | None = None,
        metric: MetricLike = "euclidean",
        metric_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 40,
        n_jobs: int | None = None,
        cluster_selection_method: Literal["eom", "leaf"] = "eom",
        allow_single_cluster: bool = False,
        store_centers: Literal["centroid", "medoid", "both"] | None = None,
        copy: bool = False,
        *,
        backend: BackendName | None = None,
    ) -> None:
        self.min_cluster_size = min_cluster_size
        self.min_samples = min_samples
        self.cluster_selection_epsilon = cluster_selection_epsilon
        self.max_cluster_size = max_cluster_size
        self.metric = metric
        self.metric_params = metric_params
        self.alpha = alpha
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.n_jobs = n_jobs
        self.cluster_selection_method = cluster_selection_method
        self.allow_single_cluster = allow_single_cluster
        self.store_centers = store_centers
        self.copy = copy
        self.backend = backend

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.metric != "precomputed"
        return tags

    def fit(self, X: TableLike, y: object = None) -> Self:
        """Build the density tree and pick its branches.

        Parameters
        ----------
        X : array or data frame of shape (n, d)
            At least 2 rows of numbers; or (n, n) distances if `metric` is "precomputed".
        y : ignored
            Accepted so that pipelines can pass it.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        ValueError
            If `min_samples` is more than the rows, or centres are asked of distances.

        Examples
        --------
        >>> from arrayclust.estimators import HDBSCAN
        >>> HDBSCAN(3, 2).fit([[0], [1], [2], [4], [20], [21], [22]]).probabilities_.tolist()
        [1.0, 1.0, 1.0, 0.5, 1.0, 1.0, 1.0]
        """
        min_size, selection = (
            whole_number("min_cluster_size", self.min_cluster_size, 2),
            self._rule(),
        )
        if (centres := self.store_centers) is not None:
            choose("store_centers", centres, ("centroid", "medoid", "both"))
        if are_given := self.metric == "precomputed":
            refuse_sparse(X)
            if centres:
                raise ValueError("Cannot store centers when using a precomputed distance matrix.")
        x = checked_rows(self, X, ensure_min_samples=2, ensure_all_finite=are_given)
        where = backend_of(x)
        is_finite = to_host(where.xp.all(where.xp.isfinite(x), axis=1))
        is_missing = to_host(where.xp.any(where.xp.isnan(x), axis=1))
        rows = x if is_finite.all() else x[where.asarray(is_finite)]
        if rows.shape[0] < 2:
            raise ValueError(f"X has {rows.shape[0]} rows with no missing or infinite value.")
        min_samples = min_size if self.min_samples is None else self.min_samples
        distances = precomputed(rows, backend=self.backend) if are_given else self._distances(rows)
        self.tree_ = hclust(distances, "single", min_samples=min_samples, backend=self.backend)
        found, held = selection.groups(Skeleton.of(self.tree_.linkage, None, min_size))
        labels = np.where(is_missing, MISSING_LABEL, INFINITE_LABEL)
        probabilities = np.where(is_missing, np.nan, 0.0)
        labels[is_finite], probabilities[is_finite] = found, held
        self.labels_, self.probabilities_ = where.asarray(labels), where.asarray(probabilities)
        if centres:
            self._store_centres(to_host(rows), distances, found, held)
        return self

    def _rule(self) -> Selection:
        if self.alpha != 1:
            raise ValueError("arrayclust does not support alpha. Leave it at 1.")
        method = choose("cluster_selection_method", self.cluster_selection_method, ("eom", "leaf"))
        most = self.max_cluster_size
        return Selection(
            tips=method == "leaf",
            max_size=math.inf if most is None else whole_number("max_cluster_size", most, 1),
            least_height=non_negative("cluster_selection_epsilon", self.cluster_selection_epsilon),
            whole=flag("allow_single_cluster", self.allow_single_cluster),
        )

    def _distances(self, rows: Array) -> Dissimilarity:
        if others := (given := self.metric_params or {}).keys() - {"p"}:
            raise ValueError(f"metric_params takes only 'p', not {min(others)!r}. Scale X instead.")
        return dist(named(self, rows), self.metric, p=given.get("p"), backend=self.backend)

    def _store_centres(
        self, x: np.ndarray, distances: Dissimilarity, labels: np.ndarray, held: np.ndarray
    ) -> None:
        order = np.argsort(labels, kind="stable")
        groups = np.split(order, np.searchsorted(labels[order], np.arange(labels.max() + 1)))[1:]
        if self.store_centers != "medoid":
            means = [np.average(x[rows], axis=0, weights=held[rows]) for rows in groups]
            self.centroids_ = np.reshape(means, (-1, x.shape[1]))
        if self.store_centers != "centroid":
            self.medoids_ = np.empty((len(groups), x.shape[1]))
            for medoid, rows in zip(self.medoids_, groups, strict=True):
                sums = [to_host(tile) @ held[rows] for _, tile in distances._among(rows).tiles()]
                medoid[:] = x[rows[np.argmin(np.concatenate(sums))]]

    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> np.ndarray:
        """Cut the fitted tree just below one height, which gives DBSCAN's groups less their rims.

        Parameters
        ----------
        cut_distance : float
            That height: DBSCAN's `eps`.
        min_cluster_size : int, default 5
            Smaller groups are noise.

        Returns
        -------
        numpy.ndarray of shape (n,)
            Labels as in `labels_`.

        Examples
        --------
        >>> from arrayclust.estimators import HDBSCAN
        >>> model = HDBSCAN(3).fit([[0], [1], [2], [9], [10], [11], [50]])
        >>> model.dbscan_clustering(10, 3).tolist()
        [0, 0, 0, 0, 0, 0, -1]
        """
        check_is_fitted(self)
        labels, below = to_host(self.labels_).copy(), non_negative("cut_distance", cut_distance)
        labels[labels >= -1] = cutree(
            self.tree_, height=np.nextafter(below, -1), min_size=min_cluster_size
        )
        return labels
