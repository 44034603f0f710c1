import warnings
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin

from arrayclust.common.arguments import non_negative, whole_number
from arrayclust.distance.dist import dist
from arrayclust.distance.intent import looks_like_distances
from arrayclust.distance.precomputed import precomputed
from arrayclust.estimators.common import checked_rows, named, refuse_options
from arrayclust.hierarchy.hclust import hclust
from arrayclust.hierarchy.tree import cutree


class AgglomerativeClustering(ClusterMixin, BaseEstimator):
    """`hclust` and a cut. `linkage` is any of its methods, and `tree_` is the whole tree.

    As in scikit-learn, merges at exactly `distance_threshold` are not made.
    """

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: str = "euclidean",
        memory: None = None,
        connectivity: None = None,
        compute_full_tree: str | bool = "auto",
        linkage: str = "ward",
        distance_threshold: float | None = None,
        compute_distances: bool = False,
        backend: str | None = None,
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

    def fit(self, X: Any, y: None = None) -> "AgglomerativeClustering":
        refuse_options(self, memory=(None,), connectivity=(None,), compute_full_tree=("auto", True))
        if not isinstance(self.metric, str):
            raise ValueError("metric must be a name. For a function, pass 'precomputed' distances.")
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise ValueError(
                "Set exactly one of n_clusters and distance_threshold; the other is None."
            )
        x = checked_rows(self, X, ensure_min_samples=2)
        if self.metric == "precomputed":
            distances = precomputed(x, backend=self.backend)
        else:
            if looks_like_distances(table := named(self, x)):
                warnings.warn(
                    "X looks like a distance matrix, but is read as observations. For distances, "
                    "set metric='precomputed'.",
                    stacklevel=2,
                )
            distances = dist(table, self.metric, backend=self.backend)
        tree = self.tree_ = hclust(distances, self.linkage, backend=self.backend)
        if self.distance_threshold is None:
            self.labels_ = cutree(tree, whole_number("n_clusters", self.n_clusters, 1))
        else:
            below = np.nextafter(non_negative("distance_threshold", self.distance_threshold), -1)
            self.labels_ = cutree(tree, height=below)
        self.n_clusters_, self.n_leaves_, self.n_connected_components_ = (
            int(self.labels_.max()) + 1,
            tree.n,
            1,
        )
        self.children_, self.distances_ = tree.linkage[:, :2].astype(np.intp), tree.heights
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        return tags
