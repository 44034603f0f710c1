"""`hclust` and `cutree` as a scikit-learn estimator."""

import inspect
from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin

from arrayclust.backend.selection import backend_of
from arrayclust.common.arguments import non_negative, whole_number
from arrayclust.common.notes import warn
from arrayclust.common.types import BackendName, LinkageName, MetricLike, TableLike
from arrayclust.distance.intent import looks_like_distances
from arrayclust.distance.precomputed import precomputed, refuse_sparse
from arrayclust.estimators.common import TakesSparse, checked_rows, named
from arrayclust.hierarchy.cutree import cutree
from arrayclust.hierarchy.graph.adjacency import read_edges
from arrayclust.hierarchy.hclust import hclust
from arrayclust.table.row_names import UNNAMED


def _takes_a_table(metric: Callable[..., Any]) -> bool:
    """Whether it can be called with one argument, as scikit-learn calls it."""
    try:
        inspect.signature(metric).bind(None)
    except (TypeError, ValueError):
        return False
    return True


class AgglomerativeClustering(TakesSparse, ClusterMixin, BaseEstimator):
    """`hclust` and a cut of its tree, as a scikit-learn estimator.

    It takes numbers only. For categories or missing values, call `hclust`.

    Parameters
    ----------
    n_clusters : int or None, default 2
        The number of groups. Set it to None to cut at `distance_threshold`.
    metric : str or callable, default "euclidean"
        The name of a metric of `dist`, or "precomputed" if `X` is a matrix of distances. A function
        of one argument gives that matrix from `X`, as in scikit-learn; one of two, the distance
        between two rows.
    memory : optional
        Ignored: nothing is cached.
    connectivity : (n, n) sparse matrix, array or callable, optional
        Merge only neighbours, as in `hclust`. A function gives the matrix from `X`.
    compute_full_tree : "auto" or bool, default "auto"
        Ignored: the whole tree is always built.
    linkage : str, default "ward"
        Any method of `hclust`, under any metric.
    distance_threshold : float, optional
        Cut just below this height. As in scikit-learn, merges at exactly this height are not made,
        and a tree with inversions is cut after as many merges as lie below it.
    compute_distances : bool, default False
        Ignored: `distances_` is always set.
    backend : {"numpy", "cupy", "auto"}, optional
        Where the work runs. By default as `use_backend` or `set_backend` says, else NumPy.

    Attributes
    ----------
    labels_ : array of shape (n,)
        Each row's group, numbered from 0 by first appearance.
    n_clusters_ : int
        The number of groups.
    tree_ : arrayclust.Tree
        The whole tree, to plot or to cut again.
    children_ : numpy.ndarray of shape (n - 1, 2)
        The two clusters of each merge. Rows are 0 to n - 1, and merge i makes cluster n + i.
    distances_ : numpy.ndarray of shape (n - 1,)
        The height of each merge.
    n_leaves_ : int
        The number of rows, n.
    n_connected_components_ : int
        The number of pieces in `connectivity`; 1 if there is none.
    n_features_in_ : int
        The number of columns, d.
    feature_names_in_ : numpy.ndarray
        Their names, if `X` was a frame with text names.

    Examples
    --------
    >>> from arrayclust.estimators import AgglomerativeClustering
    >>> AgglomerativeClustering(2).fit_predict([[0], [1], [9], [11]]).tolist()
    [0, 0, 1, 1]
    """

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: MetricLike | Callable[[np.ndarray], np.ndarray] = "euclidean",
        memory: object = None,
        connectivity: object = None,
        compute_full_tree: bool | Literal["auto"] = "auto",
        linkage: LinkageName = "ward",
        distance_threshold: float | None = None,
        compute_distances: bool = False,
        backend: BackendName | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.memory = memory
        self.connectivity = connectivity
        self.compute_full_tree = compute_full_tree
        self.linkage = linkage
        self.distance_threshold = distance_threshold
        self.compute_distances = compute_distances
        self.backend = backend

    def fit(self, X: TableLike, y: object = None) -> Self:
        """Build the tree and cut it.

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
            Unless exactly one of `n_clusters` and `distance_threshold` is set.

        Examples
        --------
        >>> from arrayclust.estimators import AgglomerativeClustering
        >>> model = AgglomerativeClustering(linkage="single").fit([[0], [1], [9], [11]])
        >>> model.distances_.tolist()
        [1.0, 2.0, 8.0]
        """
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise ValueError(
                "Set exactly one of n_clusters and distance_threshold; the other is None."
            )
        metric: Any = self.metric
        distances: Any
        measured_by = None
        if metric == "precomputed":
            refuse_sparse(X)
        x = checked_rows(self, X, ensure_min_samples=2)
        if metric == "precomputed":
            distances = precomputed(x, backend=self.backend)
        elif callable(metric) and _takes_a_table(metric):
            distances = precomputed(metric(x), backend=self.backend)
        else:
            if looks_like_distances(table := named(self, x, keeps_float32=True)):
                warn(
                    "X looks like a distance matrix, but is read as observations. For distances, "
                    "set metric='precomputed'.",
                )
            distances, measured_by = table, metric or "euclidean"
        graph = self.connectivity(x) if callable(self.connectivity) else self.connectivity
        tree = self.tree_ = hclust(
            distances, self.linkage, metric=measured_by, connectivity=graph, backend=self.backend
        )
        if self.distance_threshold is None:
            self.labels_ = cutree(tree, whole_number("n_clusters", self.n_clusters, 1))
        else:
            threshold = non_negative("distance_threshold", self.distance_threshold)
            self.labels_ = cutree(tree, np.count_nonzero(tree.heights >= threshold) + 1)
        self.n_clusters_ = int(self.labels_.max()) + 1
        self.labels_ = backend_of(x).asarray(self.labels_)
        self.n_leaves_, self.n_connected_components_ = tree.n, 1
        if graph is not None:
            piece = read_edges(graph, tree.n, UNNAMED).spanned()[1]
            self.n_connected_components_ = int(piece.max()) + 1
        self.children_, self.distances_ = tree.linkage[:, :2].astype(np.intp), tree.heights
        return self
