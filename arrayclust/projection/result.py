"""The result of `pca`."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, overload

import numpy as np

from arrayclust.backend.arrays import Array, filled, spans, to_host
from arrayclust.backend.chunks import by_chunk
from arrayclust.backend.memory import manages_memory, require_room, tile_cells
from arrayclust.backend.selection import Backend, backend_of, select
from arrayclust.common.arguments import choose
from arrayclust.common.types import BackendName, ColumnLike, Frame, TableLike
from arrayclust.results.base import Result
from arrayclust.results.checksums import checksum, pinned
from arrayclust.results.records import Record, attributes, on_host
from arrayclust.results.views import Grid, View, logged_lines, scaled_note
from arrayclust.table.numeric import measurements_for, numbers
from arrayclust.table.output import Library, new_frame, rows_frame
from arrayclust.table.prepare import prepare_new
from arrayclust.table.scaling import Scaling, logged_by
from arrayclust.table.table import Schema, read_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A component with under this share of the largest variance may be rounding, and point anywhere.
NULL = 1e-24


class Source(NamedTuple):
    """The table whose scores are yet to be computed. Only the caller's own array has a checksum."""

    x: np.ndarray
    checksum: int | None
    backend: Backend


def scores_of(scaling: Scaling, weights: np.ndarray, x: Array) -> Array:
    (n, d), k, matrix = x.shape, weights.shape[1], backend_of(x).asarray(weights)
    require_room(n * k, backend_of(x), "The scores", "Ask for fewer components.")
    out = filled((n, k), 0.0, x)
    for rows in spans(n, max(tile_cells(x) // d, 256)):
        out[rows, :] = scaling.apply(x[rows, :]) @ matrix
    return out


@dataclass(repr=False, eq=False, kw_only=True)
class PCA(Result):
    """k principal components of d columns: the result of `pca`.

    Attributes
    ----------
    variances : ndarray of shape (k,)
        The variance along each component, with divisor n - 1, largest first.
    shares : ndarray of shape (k,)
        Each component's share of the total variance.
    loadings : ndarray of shape (d, k)
        A unit vector for each component, whose largest entry is positive.
    names : ndarray or None
        The rows' names, if the table has them.
    backend : str
        The backend that computed the components.

    Examples
    --------
    >>> pcs = ac.pca([[-2, 0], [2, 0], [0, -1], [0, 1]])
    >>> pcs.variances.round(2).tolist(), pcs.loadings.shape
    ([2.67, 0.67], (2, 2))
    """

    variances: np.ndarray
    shares: np.ndarray
    loadings: np.ndarray
    names: np.ndarray | None
    backend: str
    _schema: Schema
    _scaling: Scaling
    # What each score is multiplied by: 1, or whitening's factor.
    _gain: np.ndarray
    _source: Source | None = None

    @property
    def columns(self) -> list[Any]:
        """The names of the d columns."""
        return [column.name for column in self._schema.columns]

    @property
    def center(self) -> np.ndarray:
        """The (d,) mean, in the original units: the point whose scores are all 0.

        In a `logged` column it is the geometric mean. Dates are days after the column's earliest.
        """
        return self._scaling.undo(np.zeros((1, len(self.loadings))))[0]

    @property
    def standardized(self) -> bool:
        """Whether the columns were scaled by `standardize`."""
        return bool(self.logged or (self._scaling.spread != 1).any())

    @property
    def logged(self) -> list[Any]:
        """The names of the columns that `standardize="log"` took in logarithms."""
        return logged_by(self._scaling, self._schema.columns)

    @property
    def scores(self) -> Array:
        """The (n, k) scores, in the input's array library. If large, computed on first use."""
        if (source := self._source) is not None:
            if source.checksum is not None and checksum(source.x) != source.checksum:
                raise ValueError(
                    "The table was changed after pca(), before its scores were first used. Restore "
                    "it, or use .transform(table) for the scores of the rows as they are now."
                )
            self.scores = self._project(source.x, source.backend)
        if "scores" not in vars(self):
            raise AttributeError("This PCA has no scores. Use .transform(table).")
        return vars(self)["scores"]

    @scores.setter
    def scores(self, scores: Array) -> None:
        # One update, so that an interrupt leaves either the scores or their source.
        vars(self).update(scores=scores, _source=None)

    def _project(self, x: Array, backend: Backend) -> Array:
        work = partial(scores_of, self._scaling, self.loadings * self._gain)
        return backend_of(x).asarray(by_chunk(work, backend.asarray(x), width=len(self.variances)))

    @manages_memory
    def transform(self, new_rows: TableLike, *, backend: BackendName | None = None) -> Array:
        """Give the scores of new rows, centred, scaled and whitened as the fitted rows were.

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
        array of shape (m, k)
            The scores, in the array library of `new_rows`.

        Examples
        --------
        >>> pcs = ac.pca([[-2, 0], [2, 0], [0, -1], [0, 1]])
        >>> pcs.transform([[3, 1]]).round(2).tolist()
        [[3.0, 1.0]]
        """
        new = prepare_new(new_rows, measurements_for("PCA"), backend, self._schema)
        return new.as_input(self._project(pinned(new.x), new.backend))

    @manages_memory
    def inverse_transform(self, scores: TableLike, *, backend: BackendName | None = None) -> Array:
        """Give the rows that have these scores.

        Whatever lay along the components that were left out is not restored.

        Parameters
        ----------
        scores : array or data frame
            (m, k) scores, as `transform` gives them.
        backend : {"numpy", "cupy", "auto"}, optional
            Where to compute. By default as `use_backend` or `set_backend` says, or else where the
            data is.

        Returns
        -------
        array of shape (m, d)
            Rows in the original units, in the array library of `scores`. Dates are days after
            the fitted column's earliest.

        Examples
        --------
        >>> pcs = ac.pca([[1, 10], [2, 20], [3, 30]], 1)
        >>> pcs.inverse_transform(pcs.transform([[4, 40]])).round(2).tolist()
        [[4.0, 40.0]]
        """
        given = numbers(
            read_table(scores, lazy=True), "inverse_transform", "Pass scores from transform."
        )
        if given.shape[1] != len(self.variances):
            raise ValueError(f"Scores have {len(self.variances)} columns, not {given.shape[1]}.")
        place = select(backend, given).asarray
        back = self.loadings / np.where(self._gain > 0, self._gain, np.inf)
        return backend_of(given).asarray(self._scaling.undo(place(pinned(given)) @ place(back.T)))

    @property
    def _titles(self) -> list[str]:
        return [f"PC{i + 1}" for i in range(len(self.variances))]

    def to_frame(
        self, library: Library = "pandas", *, what: Literal["loadings", "scores"] = "loadings"
    ) -> Frame:
        """Give the loadings or the scores as a data frame.

        Parameters
        ----------
        library : {"pandas", "polars", "pyarrow"}, default "pandas"
            The kind of frame to make.
        what : {"loadings", "scores"}, default "loadings"
            A row for each column of the table, or for each of its rows.

        Returns
        -------
        data frame
            The columns "PC1", "PC2" and so on. The names of the table's columns, or of its rows,
            are the index in pandas, and otherwise the first column.

        Examples
        --------
        >>> pcs = ac.pca([[-2, 0], [2, 0], [0, -1], [0, 1]])
        >>> pcs.to_frame().shape, pcs.to_frame(what="scores").shape
        ((2, 2), (4, 2))
        """
        if choose("what", what, ("loadings", "scores")) == "scores":
            scores = zip(self._titles, to_host(self.scores).T, strict=True)
            return rows_frame(self.names, [*scores], library)
        loadings = zip(self._titles, self.loadings.T, strict=True)
        return new_frame("column", self.columns, [*loadings], library)

    @overload
    def plot(
        self,
        what: Literal["scree", "scores", "biplot"] = "scree",
        *,
        labels: ColumnLike | Result | None = None,
        components: tuple[int, int] = (1, 2),
        ax: "Axes | None" = None,
    ) -> "Axes": ...
    @overload
    def plot(self, what: Literal["loadings"], *, ax: None = None) -> np.ndarray: ...
    def plot(
        self,
        what: Literal["scree", "loadings", "scores", "biplot"] = "scree",
        *,
        labels: ColumnLike | Result | None = None,
        components: tuple[int, int] = (1, 2),
        ax: "Axes | None" = None,
    ) -> "Axes | np.ndarray":
        """Draw the components' shares of the variance, their loadings, or the rows on two of them.

        Parameters
        ----------
        what : {"scree", "loadings", "scores", "biplot"}, default "scree"
            "scree" draws the shares and their running total. "loadings" draws the first five
            components as bars, for the 40 columns that load most. "scores" draws up to 20,000
            rows as dots, and "biplot" adds an arrow for each of the 12 columns that load most.
        labels : array, series or fit, optional
            A group or class for each row, to colour the dots.
        components : pair of int, default (1, 2)
            The components for the dots' axes, numbered as PC1 and PC2 are.
        ax : matplotlib.axes.Axes, optional
            Where to draw any but "loadings". By default a new figure.

        Returns
        -------
        matplotlib.axes.Axes or ndarray of them
            For "loadings", an array with an axes for each component.

        Examples
        --------
        >>> pcs = ac.pca([[-2, 0], [2, 0], [0, -1], [0, 1]])
        >>> pcs.plot().get_ylabel()
        'share of the variance'
        """
        from arrayclust.plots.projection import plot_pca

        return plot_pca(self, what, labels, components, ax)

    def _record(self) -> Record:
        how = {"backend": self.backend, "scaling": self._scaling.record(), "whitening": self._gain}
        answer = attributes(self, "variances shares loadings names")
        scores = getattr(self, "scores", None)
        return answer | {"scores": scores, "columns": self._schema.record(), "how": how}

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        how, scores, columns = map(record.pop, ("how", "scores", "columns"))
        result = cls(
            **record,
            backend=how["backend"],
            _schema=Schema.from_record(columns),
            _scaling=Scaling.from_record(how["scaling"]),
            _gain=how["whitening"],
        )
        if scores is not None:
            result.scores = scores
        return result

    def _answer(self) -> Record:
        answer, kept = on_host(super()._answer()), self.variances > NULL * self.variances[0]
        for name in ("variances", "shares", "loadings", "scores"):
            answer[name] = None if answer[name] is None else np.where(kept, answer[name], 0.0)
        return answer | {"center": self.center}

    def _view(self) -> View:
        shares = [[f"{x:.1%}" for x in row] for row in (self.shares, np.cumsum(self.shares))]
        rows: list[Any] = [
            self.variances,
            *shares,
            *([f"{x:.3f}" for x in row] for row in self.loadings[:40]),
        ]
        names = ["variance", "share", "cumulative", *self.columns[:40]]
        title = f"PCA of {len(self.columns):,} columns{scaled_note(self.standardized, self.logged)}"
        return [
            f"{title}: {len(self.shares)} components, loadings",
            *logged_lines(self.logged),
            Grid(self._titles, names, rows),
        ]
