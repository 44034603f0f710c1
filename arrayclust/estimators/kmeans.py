import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_array

from arrayclust.common.arguments import whole_number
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
from arrayclust.table.duplicates import distinct_rows


def _weights(given: Any, n: int) -> np.ndarray:
    weights = np.ones(n) if given is None else check_array(given, ensure_2d=False, dtype=np.float64)
    if weights.shape != (n,) or weights.min() < 0 or not weights.any():
        raise ValueError(f"sample_weight needs {n} numbers, none negative and not all zero.")
    return weights


def _in_starting_order(result: Any) -> Any:
    order = result._label_of
    by_group = {
        name: getattr(result, name)[order] for name in ("centers", "sizes", "within", "_profile")
    }
    labels = np.argsort(order)[result.labels]
    return replace(result, labels=labels, _label_of=np.arange(len(order)), **by_group)


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """`kmeans`; `result_` is its result. `tol` is on the inertia, and `n_init="auto"` is 10.

    With centres for `init`, label i is the group that began at centre i, as in scikit-learn.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = TOL,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        backend: str | None = None,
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
    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> "KMeans":
        refuse_options(self, algorithm=("lloyd",))
        if drawn := isinstance(self.init, str) or callable(self.init):
            refuse_options(self, init=("k-means++",))
        x = checked_rows(self, X)
        if isinstance(self.n_clusters, int) and len(x) < self.n_clusters:
            raise ValueError(f"n_samples={len(x)} is fewer than n_clusters={self.n_clusters}.")
        refuse_misaligned_weights(X, sample_weight)
        weights = _weights(sample_weight, len(x))
        counted = slice(None) if weights.all() else weights > 0
        n_init: Any = None if self.n_init == "auto" else self.n_init
        if not drawn and n_init not in (None, 1):
            message = f"init is one start, so K-means runs once and not n_init={n_init} times."
            warnings.warn(message, RuntimeWarning, stacklevel=3)
            n_init = 1
        k = whole_number("n_clusters", self.n_clusters, 1)
        if drawn and (few := distinct_rows(x, weights, k - 1)):
            k = len(few[0])
            message = (
                f"Only {k} rows are distinct, so some of the {self.n_clusters} centres repeat."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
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
        self.inertia_, self.n_iter_, self._n_features_out = (
            result.inertia,
            result.n_iter,
            self.n_clusters,
        )
        return self

    def _nearest(self, x: np.ndarray) -> Any:
        return self.result_.predict(x, backend=self.backend)

    def predict(self, X: Any) -> np.ndarray:
        return self._nearest(new_rows(self, X))

    def transform(self, X: Any) -> np.ndarray:
        """The distance from each row to each centre."""
        x = new_rows(self, X)
        distances: np.ndarray = dist(self.cluster_centers_).against(x, backend=self.backend)
        return distances

    def score(self, X: Any, y: None = None, sample_weight: Any = None) -> float:
        """Minus the inertia of these rows."""
        x = new_rows(self, X)
        refuse_misaligned_weights(X, sample_weight)
        diffs = x - self.cluster_centers_[self._nearest(x)]
        return -float(_weights(sample_weight, len(x)) @ np.sum(diffs * diffs, axis=1))
