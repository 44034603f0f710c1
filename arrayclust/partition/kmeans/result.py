"""The result of `kmeans`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from arrayclust.backend.arrays import Array, first_true, to_host
from arrayclust.backend.calls import public_call
from arrayclust.backend.namespace import array_namespace
from arrayclust.common.arguments import choose
from arrayclust.common.types import BackendName, Frame, TableLike
from arrayclust.kernels.dispatch import primitives
from arrayclust.kernels.work import pair_work
from arrayclust.partition.kmeans.passes import nearest_labels, relabelled
from arrayclust.results.base import Result
from arrayclust.results.checksums import pinned
from arrayclust.results.figures import number_text
from arrayclust.results.records import Record, attributes
from arrayclust.results.views import Grid, View, logged_lines, scaled_note
from arrayclust.table.columns import Column
from arrayclust.table.numeric import measurements_for
from arrayclust.table.output import Library, rows_frame
from arrayclust.table.prepare import Prepared, prepare, prepare_new
from arrayclust.table.row_names import row_label
from arrayclust.table.scaling import Scaling, logged_by
from arrayclust.table.table import Schema

# Beyond this, sums of squares overflow.
LARGEST = 1e140


def largest_size(x: Array) -> float:
    xp = array_namespace(x)
    return float(xp.maximum(xp.max(x), -xp.min(x)))


@dataclass(repr=False, eq=False, kw_only=True)
class KMeans(Result):
    """The k groups that `kmeans` found, numbered from 0 by first appearance.

    With `standardize`, the sums of squares (`within`, `inertia`, `between` and `total`) are on the
    scale that was clustered.

    Attributes
    ----------
    labels : array of shape (n,)
        Each row's group, in the input's array library.
    centers : ndarray of shape (k, d)
        The centres, in the original units. In a `logged` column they are geometric means. Dates are
        days after the column's earliest; `to_frame(what="centers")` has them as dates.
    sizes : ndarray of shape (k,)
        The number of rows in each group, or the sum of their weights.
    within : ndarray of shape (k,)
        Each group's sum of squared distances to its centre.
    total : float
        The sum of squared distances to the mean of all rows.
    n_iter : int
        The steps that the best run took.
    converged : bool
        Whether that run converged within `max_iter` steps.
    sample_weight : ndarray of shape (n,) or None
        The rows' weights, if any were given.
    names : ndarray or None
        The rows' names, if the table has them.
    backend : str
        The backend that computed the fit.

    Examples
    --------
    >>> fit = ac.kmeans([[0, 0], [0, 2], [10, 0], [10, 2]], 2)
    >>> fit.sizes.tolist(), fit.inertia, fit.between
    ([2, 2], 4.0, 100.0)
    """

    labels: Array
    centers: np.ndarray
    sizes: np.ndarray
    within: np.ndarray
    total: float
    n_iter: int
    converged: bool
    sample_weight: np.ndarray | None
    names: np.ndarray | None
    backend: str
    _schema: Schema
    _scaling: Scaling | None
    # The centres in fitting order, which breaks ties in `predict`, and the public label of each.
    _centres: np.ndarray
    _label_of: np.ndarray
    # Each centre's distance from the mean, in standard deviations of each column.
    _profile: np.ndarray

    @property
    def k(self) -> int:
        """The number of groups."""
        return len(self.centers)

    @property
    def inertia(self) -> float:
        """The sum of squares within the groups: the total of `within`."""
        return float(self.within.sum())

    @property
    def between(self) -> float:
        """The sum of squares between the groups: `total` less `inertia`."""
        return max(self.total - self.inertia, 0.0)

    @property
    def columns(self) -> list[Any]:
        """The names of the d columns."""
        return [column.name for column in self._schema.columns]

    @property
    def standardized(self) -> bool:
        """Whether the columns were scaled by `standardize`."""
        return self._scaling is not None

    @property
    def logged(self) -> list[Any]:
        """The names of the columns that `standardize="log"` took in logarithms."""
        return logged_by(self._scaling, self._schema.columns)

    @public_call
    def predict(self, new_rows: TableLike, *, backend: BackendName | None = None) -> Array:
        """Label each row with its nearest centre, on the scale that was clustered.

        Parameters
        ----------
        new_rows : array or data frame
            m rows of the fitted columns, in the original units. Columns match by name if both
            tables have names, and otherwise by position.
        backend : {"numpy", "cupy", "auto"}, optional
            Where to compute. By default as `use_backend` or `set_backend` says, or else where the
            data is.

        Returns
        -------
        array of shape (m,)
            The labels, in the array library of `new_rows`.

        Examples
        --------
        >>> fit = ac.kmeans([[0, 0], [0, 2], [10, 0], [10, 2]], 2)
        >>> fit.predict([[9, 1], [2, 2]]).tolist()
        [1, 0]
        """
        new = prepare_new(
            new_rows,
            measurements_for("K-means"),
            backend,
            self._schema,
            self._scaling,
            keeps_float32=True,
        )
        labels = _nearest(new, self._centres)
        return new.as_input(relabelled(labels, self._label_of))

    def to_frame(
        self, library: Library = "pandas", *, what: Literal["labels", "centers"] = "labels"
    ) -> Frame:
        """Give each row's group, or each group's centre, as a data frame.

        Parameters
        ----------
        library : {"pandas", "polars", "pyarrow"}, default "pandas"
            The kind of frame to make.
        what : {"labels", "centers"}, default "labels"
            A row for each of the table's rows, or for each group.

        Returns
        -------
        data frame
            The column "cluster".
            The rows' names or numbers are the index in pandas, and otherwise the column "row".
            The centres have the table's columns, with dates as dates, and are numbered alike.

        Examples
        --------
        >>> ac.kmeans([[0], [1], [9]], 2).to_frame()["cluster"].tolist()
        [0, 0, 1]
        """
        if choose("what", what, ("labels", "centers")) == "centers":
            pairs = zip(self._schema.columns, self.centers.T, strict=True)
            named = [
                (c.name, c.in_own_terms(x) if c.zone is None else c.as_cells(x)) for c, x in pairs
            ]
            return rows_frame(None, named, library)
        return rows_frame(self.names, [("cluster", to_host(self.labels))], library)

    def plot(self) -> np.ndarray:
        """Draw each centre as bars by column, in standard deviations from the mean.

        Returns
        -------
        ndarray of matplotlib.axes.Axes
            An axes for each group, or for the 16 largest.

        Examples
        --------
        >>> fit = ac.kmeans([[0, 0], [0, 2], [10, 0], [10, 2]], 2)
        >>> fit.plot().size
        2
        """
        from arrayclust.plots.partition import centres

        return centres(self)

    def _record(self) -> Record:
        how = attributes(self, "n_iter sample_weight backend") | {
            "scaling": self._scaling and self._scaling.record(),
            "fitted_centers": self._centres,
            "fitted_labels": self._label_of,
            "center_deviations": self._profile,
        }
        answer = attributes(self, "labels centers sizes within total converged names")
        return answer | {"columns": self._schema.record(), "how": how}

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        how, schema = record.pop("how"), Schema.from_record(record.pop("columns"))
        return cls(
            **record,
            n_iter=how["n_iter"],
            sample_weight=how["sample_weight"],
            backend=how["backend"],
            _schema=schema,
            _scaling=how["scaling"] and Scaling.from_record(how["scaling"]),
            _centres=how["fitted_centers"],
            _label_of=how["fitted_labels"],
            _profile=how["center_deviations"],
        )

    def _view(self) -> View:
        share = self.between / self.total if self.total else 0.0
        centres = map(_shown, self._schema.columns, self.centers.T)
        rows = zip(self.sizes.tolist(), self.within, *centres, strict=True)
        warning = "" if self.converged else ", not converged"
        return [
            f"K-means with {self.k} groups of {self.labels.shape[0]:,} rows"
            + scaled_note(self.standardized, self.logged),
            *logged_lines(self.logged),
            f"  inertia {self.inertia:.6g}; between groups {share:.1%} of the total",
            f"  {self.n_iter} steps on {self.backend}{warning}",
            "",
            Grid(["size", "within", *self.columns], range(self.k), rows),
        ]


def _shown(column: Column, centres: np.ndarray) -> Iterable[Any]:
    if column.kind not in ("date", "duration"):
        return centres
    span = Column(column.name, "duration").in_own_terms(np.ptp(centres))
    return (number_text(time, span) for time in column.by_own_clock(centres))


def _nearest(new: Prepared, centres: np.ndarray) -> Array:
    x = new.x
    if largest_size(x) > LARGEST:
        at = first_true(abs(x) > LARGEST) or (0,)
        raise ValueError(f"{row_label(at[0], new.table.row_names)} is too large to square.")
    kernels = primitives(new.backend, pair_work(x.shape[0] * len(centres), x.shape[1]) // 2)
    return nearest_labels(kernels, centres, pinned(x))


def nearest_centres(rows: TableLike, centres: np.ndarray, backend: BackendName | None) -> Array:
    """For each row, the first of the centres that are nearest to it."""
    new = prepare(rows, lambda table: table.values, backend, keeps_float32=True)
    return new.as_input(_nearest(new, centres))


def in_starting_order(fit: KMeans) -> KMeans:
    """A fit from given centres, renumbered so that label i is the group that began at centre i."""
    order = fit._label_of
    moved = {name: getattr(fit, name)[order] for name in ("centers", "sizes", "within", "_profile")}
    labels = relabelled(fit.labels, np.argsort(order))
    return replace(fit, labels=labels, _label_of=np.arange(len(order)), **moved)


def in_nearest_places(centres: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The more numerous `start`, with each of these centres in place of the nearest one left."""
    placed, is_taken = start.copy(), np.zeros(len(start), dtype=bool)
    squares = np.array([np.sum((start - centre) ** 2, axis=1) for centre in centres])
    for i in np.argsort(squares.min(axis=1), kind="stable"):
        at = np.argmin(np.where(is_taken, np.inf, squares[i]))
        placed[at], is_taken[at] = centres[i], True
    return placed
