"""The result of `pam`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from arrayclust.backend.arrays import Array, filled, first_true, to_host
from arrayclust.backend.calls import public_call
from arrayclust.common.types import BackendName, Frame, TableLike
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.reader import bands
from arrayclust.results.base import Result
from arrayclust.results.records import Record, attributes
from arrayclust.results.views import Grid, View, logged_lines, scaled_note
from arrayclust.table.output import Library, rows_frame

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(repr=False, eq=False, kw_only=True)
class Medoids(Result):
    """The k groups that `pam` found, numbered from 0 by first appearance.

    Attributes
    ----------
    labels : array of shape (n,)
        Each row's group, in the input's array library.
    medoids : ndarray of shape (k,)
        The row number of each group's medoid.
    sizes : ndarray of shape (k,)
        The number of rows in each group, or the sum of their weights.
    within : ndarray of shape (k,)
        Each group's sum of distances to its medoid, weighted.
    distances : ndarray of shape (n,)
        Each row's distance to its medoid.
    sample_weight : ndarray of shape (n,) or None
        The rows' weights, if any were given.
    names : ndarray or None
        The rows' names, if the table has them.
    metric : str
        The name of the distance.
    backend : str
        Where the work ran.

    Examples
    --------
    >>> fit = ac.pam([[0], [1], [3], [10], [11], [15]], 2)
    >>> fit.medoids.tolist(), fit.sizes.tolist(), fit.cost
    ([1, 4], [3, 3], 8.0)
    """

    labels: Array
    medoids: np.ndarray
    sizes: np.ndarray
    within: np.ndarray
    distances: np.ndarray
    sample_weight: np.ndarray | None
    names: np.ndarray | None
    metric: str
    backend: str
    # The medoids' own rows, in the table's order. None for precomputed distances.
    _examples: Dissimilarity | None

    @property
    def k(self) -> int:
        """The number of groups."""
        return len(self.medoids)

    @property
    def cost(self) -> float:
        """The weighted sum of every row's distance to its medoid."""
        return float(self.within.sum())

    @property
    def standardized(self) -> bool | None:
        """Whether the columns were scaled by `standardize`."""
        return self._examples is not None and self._examples.standardized

    @property
    def logged(self) -> list[Any]:
        """The names of the columns that `standardize="log"` took in logarithms."""
        return [] if self._examples is None else self._examples.logged

    @public_call
    def predict(self, new_rows: TableLike, *, backend: BackendName | None = None) -> Array:
        """Label each row with its nearest medoid. Of equally near ones, the earliest row wins.

        Parameters
        ----------
        new_rows : array or data frame
            m rows of the fitted columns, in the original units. Columns match by name if both
            tables have names, and otherwise by position.
        backend : {"numpy", "cupy", "auto"}, optional
            Where to compute. By default as `use_backend` or `set_backend` says, or else where the
            fit ran.

        Returns
        -------
        array of shape (m,)
            The labels, in the array library of `new_rows`.

        Raises
        ------
        TypeError
            If the distances were precomputed.

        Examples
        --------
        >>> fit = ac.pam([[0], [1], [3], [10], [11], [15]], 2)
        >>> fit.predict([[9], [2]]).tolist()
        [1, 0]
        """
        if self._examples is None:
            raise TypeError("Precomputed distances have no rows to compare new ones with.")
        return _nearest(self._examples, np.argsort(self.medoids), new_rows, backend)

    def to_frame(self, library: Library = "pandas") -> Frame:
        """Give each row's group as a data frame.

        Parameters
        ----------
        library : {"pandas", "polars", "pyarrow"}, default "pandas"
            The kind of frame to make.

        Returns
        -------
        data frame
            "cluster", the "distance" to its medoid, and whether it is the "medoid".
            The rows' names or numbers are the index in pandas, and otherwise the column "row".

        Examples
        --------
        >>> ac.pam([[0], [1], [3], [10]], 2).to_frame().loc[2].to_dict()
        {'cluster': 0, 'distance': 2.0, 'medoid': False}
        """
        is_medoid = np.isin(np.arange(len(self.distances)), self.medoids)
        columns = {"cluster": to_host(self.labels), "distance": self.distances, "medoid": is_medoid}
        return rows_frame(self.names, [*columns.items()], library)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw how far each group's rows are from its medoid, for up to the 40 largest groups.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> ac.pam([[0], [1], [3], [10], [11], [15]], 2).plot().get_xlabel()
        'euclidean distance to the medoid'
        """
        from arrayclust.plots.partition import spreads

        return spreads(self, ax)

    @property
    def _titles(self) -> list[object]:
        """The medoids' names, or their row numbers."""
        return (self.medoids if self.names is None else self.names[self.medoids]).tolist()

    def _record(self) -> Record:
        examples = None if self._examples is None else self._examples._record()
        answer = attributes(self, "labels medoids sizes within distances names metric")
        return answer | {"how": attributes(self, "sample_weight backend") | {"examples": examples}}

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        how = record.pop("how")
        examples = how.pop("examples")
        return cls(**record, **how, _examples=examples and Dissimilarity._from_record(examples))

    def _view(self) -> View:
        rows = zip(self._titles, self.sizes.tolist(), self.within / self.sizes, strict=True)
        return [
            f"PAM with {self.k} groups of {len(self.distances):,} rows, {self.metric} distance"
            + scaled_note(self.standardized, self.logged),
            *logged_lines(self.logged),
            f"  cost {self.cost:.6g}, on {self.backend}",
            "",
            Grid(["medoid", "size", "mean distance"], range(self.k), rows),
        ]


def nearest_examples(
    fit: Medoids, examples: TableLike, new_rows: TableLike, backend: BackendName | None
) -> Array:
    """`predict`, with these rows in place of the medoids. Of equally near ones the first wins."""
    assert fit._examples is not None
    distances = fit._examples._of_table(examples)
    return _nearest(distances, np.arange(distances.n), new_rows, backend)


def _nearest(
    examples: Dissimilarity, labels: np.ndarray, new_rows: TableLike, backend: BackendName | None
) -> Array:
    reader = examples.reader(backend, None)
    (new, origin), xp = reader.new_rows(new_rows), reader.backend.xp
    nearest = filled(new.points.shape[0], 0, new.points)
    for rows, band in bands(new, reader.space.points, reader.backend):
        band = xp.where(xp.isnan(band), xp.inf, band)
        if at := first_true(xp.isinf(xp.min(band, axis=1))):
            raise ValueError(
                f"New row {rows.start + at[0]} has no distance to any medoid: they share no "
                "column, or it is far too large. Fill its missing values, or check its units."
            )
        nearest[rows] = xp.argmin(band, axis=1)
    return origin.asarray(reader.backend.asarray(labels)[nearest])
