"""The result of `pca`."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from arrayclust.backend.arrays import Array, filled, spans
from arrayclust.backend.checksums import checksum, pinned
from arrayclust.backend.chunks import by_chunk
from arrayclust.backend.memory import require_room, tile_cells
from arrayclust.backend.selection import Backend, backend_of, select
from arrayclust.results.base import Result
from arrayclust.results.records import Record, members, on_host
from arrayclust.results.text import aligned
from arrayclust.table.numeric import measurements_for, numbers
from arrayclust.table.output import Library, new_frame
from arrayclust.table.prepare import prepare_new
from arrayclust.table.scaling import Scaling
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


def _scores(scaling: Scaling, weights: np.ndarray, x: Array) -> Array:
    (n, d), k, matrix = x.shape, weights.shape[1], backend_of(x).asarray(weights)
    require_room(n * k, backend_of(x), "The scores", "Ask for fewer components.")
    out = filled((n, k), 0.0, x)
    for rows in spans(n, max(tile_cells(x) // d, 256)):
        out[rows, :] = scaling.apply(x[rows, :]) @ matrix
    return out


@dataclass(repr=False, eq=False, kw_only=True)
class PCA(Result):
    """k principal components of d columns.

    `variances` (divisor n - 1) and `shares` of the total are (k,). `loadings` is (d, k): each
    column is a unit vector whose largest entry is positive.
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
        return [column.name for column in self._schema.columns]

    @property
    def center(self) -> np.ndarray:
        """The point, in the original units, whose scores are all 0: the mean."""
        return self._scaling.centre + self._scaling.residue

    @property
    def scores(self) -> Array:
        """(n, k), in the input's array library. For a large table, computed on first use."""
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
        # In one step, so that an interrupt leaves either the scores or their source.
        vars(self).update(scores=scores, _source=None)

    def _project(self, x: Array, backend: Backend) -> Array:
        work = partial(_scores, self._scaling, self.loadings * self._gain)
        return backend_of(x).asarray(by_chunk(work, backend.asarray(x), width=len(self.variances)))

    def transform(self, new_rows: Any, *, backend: str | None = None) -> Array:
        """The (m, k) scores of new rows."""
        new = prepare_new(new_rows, measurements_for("PCA"), backend, self._schema)
        return new.as_input(self._project(pinned(new.x), new.backend))

    def inverse_transform(self, scores: Any, *, backend: str | None = None) -> Array:
        """The (m, d) rows, in the original units, that have these scores."""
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

    def to_frame(self, library: Library = "pandas") -> Any:
        """The loadings, with a row for each column of the table."""
        loadings = zip(self._titles, self.loadings.T, strict=True)
        return new_frame("column", self.columns, [*loadings], library)

    def plot(self, what: str = "scree", *, ax: "Axes | None" = None) -> Any:
        """Draw "scree" on one axes, or the first five components' "loadings" on an axes each."""
        from arrayclust.plots.projection import plot_pca

        return plot_pca(self, what, ax)

    def _record(self) -> Record:
        how = {"backend": self.backend, "scaling": self._scaling.record(), "whitening": self._gain}
        answer = members(self, "variances shares loadings names")
        scores = getattr(self, "scores", None)
        return answer | {"scores": scores, "columns": self._schema.record(), "how": how}

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        how, scores, columns = map(record.pop, ("how", "scores", "columns"))
        result = cls(
            **record,
            backend=how["backend"],
            _schema=Schema.from_record(columns),
            _scaling=Scaling(**how["scaling"]),
            _gain=how["whitening"],
        )
        if scores is not None:
            result.scores = scores
        return result

    def _answer(self) -> Record:
        answer, kept = on_host(super()._answer()), self.variances > NULL * self.variances[0]
        for name in ("variances", "shares", "loadings", "scores"):
            answer[name] = None if answer[name] is None else answer[name] * kept
        return answer | {"center": self.center}

    def __repr__(self) -> str:
        shares = [[f"{x:.1%}" for x in row] for row in (self.shares, np.cumsum(self.shares))]
        rows: list[Any] = [
            self.variances,
            *shares,
            *([f"{x:.3f}" for x in row] for row in self.loadings[:40]),
        ]
        names = ["variance", "share", "cumulative", *self.columns[:40]]
        title = f"PCA of {len(self.columns):,} columns: {len(self.shares)} components, loadings"
        return f"{title}\n{aligned(self._titles, names, rows, brief=True)}"
