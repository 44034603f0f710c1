"""`kmeans` as a scikit-learn estimator."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, Literal, Self

import numpy as np
from array_api_compat import is_cupy_array
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_array

from arrayclust.backend.arrays import Array, to_host
from arrayclust.backend.calls import public_call
from arrayclust.backend.chunks import rows_on_host
from arrayclust.backend.selection import backend_of
from arrayclust.backend.tensors import as_array
from arrayclust.common.arguments import choose, whole_number
from arrayclust.common.notes import warn
from arrayclust.common.types import BackendName, ColumnLike, TableLike
from arrayclust.distance.dist import dist
from arrayclust.estimators.common import (
    TakesSparse,
    checked_array,
    checked_rows,
    named,
    new_rows,
    refuse_misaligned_weights,
    seed_of,
)
from arrayclust.estimators.days import ReadsDays
from arrayclust.partition.kmeans.kmeans import N_INIT, TOL, fit_kmeans
from arrayclust.partition.kmeans.lloyd import INERTIA_ROUNDING
from arrayclust.partition.kmeans.result import in_nearest_places, in_starting_order, nearest_centres
from arrayclust.table.duplicates import distinct_rows
from arrayclust.table.new_rows import read_like


def _weights(given: ColumnLike | None, n: int) -> np.ndarray:
    given = as_array(given)
    given = to_host(given) if is_cupy_array(given) else given
    given = (
        np.full(n, 1 if given is None else given) if given is None or np.isscalar(given) else given
    )
    weights = check_array(given, ensure_2d=False, dtype=np.float64)
    if weights.shape != (n,) or weights.min() < 0 or not weights.any():
        raise ValueError(f"sample_weight needs {n} numbers, none negative and not all zero.")
    return weights


class KMeans(
    TakesSparse,
    ReadsDays,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    ClusterMixin,
    BaseEstimator,
):
    """`kmeans` as a scikit-learn estimator.

    Parameters
    ----------
    n_clusters : int, default 8
        The number of groups, k.
    init : {"k-means++", "random"}, callable or array of shape (k, d), default "k-means++"
        "k-means++" is `kmeans`' own search, with Hartigan's single-row moves. The others run
        Lloyd's steps alone: from random rows, from ``init(X, k, random_state=...)``, or once from
        these centres. Label i is then the group that began at centre i, as in scikit-learn.
    n_init : int or "auto", default "auto"
        The number of drawn starts. "auto" is 10.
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
    algorithm : {"lloyd", "elkan"}, default "lloyd"
        Both give the same exact steps.
    backend : {"numpy", "cupy", "auto"}, optional
        Where the work runs. By default as `use_backend` or `set_backend` says, else NumPy.

    Attributes
    ----------
    cluster_centers_ : numpy.ndarray of shape (k, d)
        The centres, which the methods read, so you may reorder or set them. If fewer than k rows
        are distinct, some have no rows, with a warning.
    labels_ : array of shape (n,)
        Each row's group.
    inertia_ : float
        The weighted sum of squared distances from the rows to their centres.
    n_iter_ : int
        The number of passes in the best run, with the last that found no change.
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
        init: Literal["k-means++", "random"] | Callable[..., TableLike] | TableLike = "k-means++",
        n_init: int | Literal["auto"] = "auto",
        max_iter: int = 300,
        tol: float = TOL,
        verbose: int = 0,
        random_state: int | np.random.RandomState | None = None,
        copy_x: bool = True,
        algorithm: Literal["lloyd", "elkan"] = "lloyd",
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

    @public_call
    def fit(self, X: TableLike, y: object = None, sample_weight: ColumnLike | None = None) -> Self:
        """Find the centres.

        Parameters
        ----------
        X : array or data frame of shape (n, d)
            Numbers or dates, with no missing values. Dates count as days after their earliest.
        y : ignored
            Accepted so that pipelines can pass it.
        sample_weight : number or array of shape (n,), optional
            Weights count as repeated rows, and may be 0.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        ValueError
            If there are fewer rows than `n_clusters`, or `init` has the wrong shape.

        Examples
        --------
        >>> from arrayclust.estimators import KMeans
        >>> model = KMeans(2, random_state=0).fit([[0], [2], [9], [11]])
        >>> model.cluster_centers_.round(2).tolist(), round(model.inertia_, 2)
        ([[1.0], [10.0]], 4.0)
        """
        choose("algorithm", self.algorithm, ("lloyd", "elkan"))
        x, k = checked_rows(self, X), whole_number("n_clusters", self.n_clusters, 1)
        if len(x) < k:
            raise ValueError(f"n_samples={len(x)} should be >= n_clusters={k}.")
        refuse_misaligned_weights(X, sample_weight)
        weights = _weights(sample_weight, len(x))
        counted = slice(None) if weights.all() else weights > 0
        n_init = N_INIT if self.n_init == "auto" else whole_number("n_init", self.n_init, 1)
        run = partial(
            fit_kmeans,
            named(self, x[counted], keeps_float32=True),
            max_iter=self.max_iter,
            tol=self.tol,
            sample_weight=None if sample_weight is None else weights[counted],
            seed=seed_of(self),
            backend=self.backend,
            progress=bool(self.verbose),
        )
        starts = self._starts(x, weights, k, n_init)
        if few := distinct_rows(x, weights, k - 1):
            message = f"Only {len(few[0])} rows are distinct, so some of the {k} groups are empty."
            warn(message, ConvergenceWarning)
            result = run(len(few[0])).announced(ConvergenceWarning)
        elif starts:
            fits = (run(init=centres) for centres in starts)
            # Of starts that end alike, the first wins and not the one with the luckier rounding.
            best = reduce(
                lambda a, b: b if b.fit.inertia < (1 - INERTIA_ROUNDING) * a.fit.inertia else a,
                fits,
            )
            result = in_starting_order(best.announced(ConvergenceWarning))
        else:
            result = run(k, n_init=n_init).announced(ConvergenceWarning)
        self.result_, self.cluster_centers_ = result, result.centers[np.arange(k) % result.k]
        if few and starts:
            self.cluster_centers_ = in_nearest_places(result.centers, starts[0])
        self.labels_ = result.labels
        # In these cases the result lacks some rows, or settles ties otherwise than `predict`.
        if few or not starts or not weights.all():
            self.labels_ = nearest_centres(x, self.cluster_centers_, self.backend)
        self.inertia_, self.n_iter_ = result.inertia, min(result.n_iter + 1, self.max_iter)
        return self

    def _starts(self, x: Array, weights: np.ndarray, k: int, count: int) -> list[np.ndarray]:
        """The centres of each start. There are none for "k-means++", which draws its own."""
        rng, shape = check_random_state(self.random_state), (k, x.shape[1])
        if callable(self.init):
            drawn = (self.init(x, k, random_state=rng) for _ in range(count))
            return [checked_array("The result of init", centres, shape) for centres in drawn]
        if not isinstance(self.init, str):
            if self.n_init not in ("auto", 1):
                message = f"init is one start, so K-means runs once and not n_init={count} times."
                warn(message, RuntimeWarning)
            return [self._given_centres(shape)]
        is_random = choose("init", self.init, ("k-means++", "random")) == "random"
        if not is_random or np.count_nonzero(weights) < k:
            return []
        rows = (
            rng.choice(len(x), k, replace=False, p=weights / weights.sum()) for _ in range(count)
        )
        return [rows_on_host(x, np.sort(some)) for some in rows]

    def _given_centres(self, shape: tuple[int, int]) -> np.ndarray:
        """A frame's columns are matched to those of X by name, if it has them."""
        given: Any = self.init
        names = set(getattr(self, "feature_names_in_", ()))
        if len(names) == shape[1] and names <= set(getattr(given, "columns", ())):
            given = read_like(given, named(self, np.zeros(shape)).schema).values
        return checked_array("init", given, shape)

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _rows_and_centres(self, X: TableLike) -> tuple[Array, np.ndarray]:
        x = new_rows(self, X)
        return x, checked_array("cluster_centers_", self.cluster_centers_, (None, x.shape[1]))

    def fit_predict(
        self, X: TableLike, y: object = None, sample_weight: ColumnLike | None = None
    ) -> Array:
        """Find the centres, and give each row's label.

        Parameters
        ----------
        X, y, sample_weight : array
            As in `fit`.

        Returns
        -------
        array of shape (n,)

        Examples
        --------
        >>> from arrayclust.estimators import KMeans
        >>> KMeans(2, random_state=0).fit_predict([[0], [2], [9], [11]]).tolist()
        [0, 0, 1, 1]
        """
        return self.fit(X, y, sample_weight).labels_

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
        return nearest_centres(*self._rows_and_centres(X), self.backend)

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
        x, centres = self._rows_and_centres(X)
        return dist(backend_of(x).asarray(centres)).against(x, backend=self.backend)

    @public_call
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
        sample_weight : number or array of shape (n,), optional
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
        x, centres = self._rows_and_centres(X)
        refuse_misaligned_weights(X, sample_weight)
        diffs = x - backend_of(x).asarray(centres)[nearest_centres(x, centres, self.backend)]
        return -float(_weights(sample_weight, len(x)) @ to_host((diffs * diffs).sum(axis=1)))
