"""`dominant_variables`: the columns that swamp the others, in variance or in distance."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from arrayclust.backend.arrays import Array
from arrayclust.backend.memory import manages_memory
from arrayclust.backend.namespace import array_namespace
from arrayclust.common.arguments import whole_number
from arrayclust.common.types import BackendName, Frame, TableLike
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.dist import dist
from arrayclust.numerics.summary import summarise
from arrayclust.projection.pca import pca_of, prepare_for_pca
from arrayclust.results.base import Result
from arrayclust.results.views import Grid, View, listed
from arrayclust.table.columns import Column
from arrayclust.table.logarithms import learn_logarithms, logged_names
from arrayclust.table.output import Library, new_frame
from arrayclust.table.table import read_table

TIMES_TYPICAL = 4
LARGE_SHARE = 0.25
REMEDY = (
    "Distances, K-means and PCA will see little else. Either scale the columns "
    "(standardize=True),\nor set these aside and study them on their own."
)
LOG_REMEDY = 'A few large values outweigh the rest there. standardize="log" takes logarithms first.'
GOWER_REMEDY = (
    "To give every column the same share, pass standardize=True to hclust, which means\n"
    'gower(table, ranges="robust", weights="balanced").'
)


@dataclass(frozen=True, repr=False, eq=False)
class Dominance(Result):
    """How distance and variance are shared among d columns: the result of `dominant_variables`.

    Attributes
    ----------
    columns : list
        The names of the columns.
    distance_shares : ndarray of shape (d,)
        Each column's share of the mean distance that `dist` would use: Gower's for a mixed table,
        and otherwise the squared Euclidean.
    variance_shares : ndarray of shape (d,) or None
        Each column's share of the total variance. None unless all cells are numbers or booleans.
    component_shares : ndarray of shape (d, k) or None
        Each column's share of each leading principal component: its squared loading.
    dominant : list
        The names of the columns that dominate, largest first.
    skewed : list or None
        The names of the columns that `standardize="log"` would take in logarithms. None for the
        result of `gower`.
    backend : str
        The backend that computed the shares.

    Examples
    --------
    >>> found = ac.dominant_variables([[1, 2, 10], [2, 1, 30], [3, 3, 20]])
    >>> found.variance_shares.round(2).tolist()
    [0.01, 0.01, 0.98]
    """

    columns: list[Any]
    distance_shares: np.ndarray
    variance_shares: np.ndarray | None
    component_shares: np.ndarray | None
    dominant: list[Any]
    skewed: list[Any] | None
    backend: str

    def _shares(self) -> list[tuple[Any, np.ndarray]]:
        distance = [("distance", self.distance_shares)]
        if self.variance_shares is None or self.component_shares is None:
            return distance
        components = ((f"PC{i + 1}", x) for i, x in enumerate(self.component_shares.T))
        shares = [("variance", self.variance_shares), *components]
        is_repeat = np.array_equal(self.distance_shares, self.variance_shares)
        return shares if is_repeat else shares + distance

    def to_frame(self, library: Library = "pandas") -> Frame:
        """Give the shares as a data frame.

        Parameters
        ----------
        library : {"pandas", "polars", "pyarrow"}, default "pandas"
            The library whose table to return.

        Returns
        -------
        data frame
            A row for each column of the table, and columns "variance", "PC1" and so on, or for a
            mixed table "distance". The names are in "column", which is the index in pandas and
            otherwise the first column.

        Examples
        --------
        >>> found = ac.dominant_variables([[1, 2, 10], [2, 1, 30], [3, 3, 20]])
        >>> list(found.to_frame().columns)
        ['variance', 'PC1', 'PC2']
        """
        return new_frame("column", self.columns, self._shares(), library)

    def _view(self) -> View:
        shares = self._shares()
        _, leading = shares[0]
        order = np.argsort(-leading, kind="stable")
        rows = [[f"{values[j]:.1%}" for _, values in shares] for j in order]
        table = Grid([name for name, _ in shares], [self.columns[j] for j in order], rows)
        skew = [f"Skewed: {listed(self.skewed)}", LOG_REMEDY] if self.skewed else []
        if not self.dominant:
            return ["No column dominates.", table, *skew]
        remedy = GOWER_REMEDY if self.variance_shares is None else REMEDY
        return [f"Dominant: {', '.join(map(str, self.dominant))}", table, remedy, *skew]


@manages_memory
def dominant_variables(
    table: TableLike | Dissimilarity, n_components: int = 2, *, backend: BackendName | None = None
) -> Dominance:
    """Find the columns that would dominate distances, K-means and PCA if left unscaled.

    A column dominates if its variance is at least 4 times the median of the others', and it holds
    a large share of the variance or of a leading component: a quarter, or 4 / d if that is less.
    A component counts only if it has at least 1 / d of the variance.

    A table with categories, dates or missing values is judged by Gower's distance instead. If some
    column has under a quarter of another's share of it, those with over 1 / d dominate. Columns
    that seldom vary, such as rare flags, are not expected to have an even share.

    Parameters
    ----------
    table : array, data frame or Dissimilarity
        n rows of d columns, or the result of `gower`.
    n_components : int, default 2
        How many leading principal components to examine, if the table has that many.
    backend : {"numpy", "cupy", "auto"}, optional
        Where to compute. By default as `use_backend` or `set_backend` says, or else where the
        data is.

    Returns
    -------
    Dominance
        Each column's shares, and the names of those that dominate or are skewed.

    Examples
    --------
    >>> found = ac.dominant_variables([[1, 2, 10], [2, 1, 30], [3, 3, 20]])
    >>> found.dominant
    [2]
    """
    k = whole_number("n_components", n_components, 1)
    if isinstance(table, Dissimilarity):
        return _of_gower(table, None)
    read = read_table(table)
    kinds, xp = {column.kind for column in read.columns}, array_namespace(read.values)
    if kinds & {"nominal", "ordered", "date"} or xp.isnan(xp.min(read.values)):
        distances = dist(read, "gower", backend=backend)
        return _of_gower(distances, _skewed(read.values, read.columns))
    data = prepare_for_pca(read, False, backend)
    d, k = data.x.shape[1], min(k, *data.x.shape)
    components = pca_of(data, k, False)[0]
    squares = summarise(data.x, None, full=False).on_host().scatter
    shares, owned = squares / squares.sum(), components.loadings**2
    # The median leaves out constant columns and the largest; components under 1 / d are ignored.
    varying = np.sort(shares[shares > 0])
    typical = varying[max(len(varying) - 2, 0) // 2]
    largest = np.maximum(shares, np.where(components.shares >= 1 / d, owned, 0.0).max(axis=1))
    flagged = (shares >= TIMES_TYPICAL * typical) & (largest >= min(LARGE_SHARE, TIMES_TYPICAL / d))
    names = [components.columns[j] for j in np.argsort(-shares, kind="stable") if flagged[j]]
    distance = shares if kinds == {"number"} else dist(read, backend=backend)._shares()[1]
    return Dominance(
        components.columns,
        distance_shares=distance,
        variance_shares=shares,
        component_shares=owned,
        dominant=names,
        skewed=_skewed(data.x, read.columns),
        backend=data.backend.name,
    )


def _skewed(x: Array, columns: tuple[Column, ...]) -> list[Any]:
    return logged_names(learn_logarithms(x, columns=columns), columns)


def _of_gower(distances: Dissimilarity, skewed: list[Any] | None) -> Dominance:
    columns, shares, is_due = distances._shares()
    # Balancing leaves a rare flag its small share, so that is no reason to advise it.
    due = shares[is_due]
    is_uneven = due.size and shares.max() >= TIMES_TYPICAL * due.min()
    order = np.argsort(-shares, kind="stable")
    names = [columns[j] for j in order if is_uneven and shares[j] > 1 / np.count_nonzero(shares)]
    return Dominance(
        columns,
        distance_shares=shares,
        variance_shares=None,
        component_shares=None,
        dominant=names,
        skewed=skewed,
        backend=distances.backend,
    )
