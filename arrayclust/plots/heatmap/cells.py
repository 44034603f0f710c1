"""The numbers that a heatmap colours."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from arrayclust.backend.arrays import spans, to_host
from arrayclust.backend.memory import require_room, tile_cells
from arrayclust.backend.selection import host
from arrayclust.common.types import BackendName
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.dist import dist
from arrayclust.plots.strips import Classes, column_classes
from arrayclust.table.logarithms import in_logarithms, learn_logarithms
from arrayclust.table.scaling import learn_scaling
from arrayclust.table.table import Table

# Up to this many categories are strips beside the numbers. Otherwise each gets a column for each of
# its commonest levels.
MOST_STRIPS, MOST_STRIP_LEVELS = 4, 12


@dataclass(frozen=True)
class Cells:
    """(n, d) `values` on the host, scaled `by` rows or columns; and the columns that are strips."""

    table: Table
    values: np.ndarray
    names: np.ndarray
    by: str | None
    aside: list[int]

    @classmethod
    def of(cls, table: Table, by: str | None) -> "Cells":
        (n, d), x = table.shape, to_host(table.values)
        nominal = [j for j, c in enumerate(table.columns) if c.kind in ("nominal", "mixed")]
        aside = nominal if len(nominal) <= MOST_STRIPS and len(nominal) < d else []
        width = d if aside else d + MOST_STRIP_LEVELS * len(nominal)
        require_room(2 * n * width, host(), "The heatmap", "Draw fewer columns.")
        kept = np.setdiff1d(np.arange(d), nominal)
        parts, names = [x[:, kept] if nominal else x], [table.columns[j].name for j in kept]
        for j in [] if aside else nominal:
            column, known = table.columns[j], ~np.isnan(x[:, j])
            counts = np.bincount(x[known, j].astype(np.int64))
            levels = np.sort(np.argsort(-counts, kind="stable")[:MOST_STRIP_LEVELS])
            parts.append(np.where(known[:, None], x[:, j, None] == levels, np.nan))
            names += [f"{column.name} = {column.levels[level]}" for level in levels]
        values = np.hstack(parts) if len(parts) > 1 else parts[0]
        if by is not None:
            turned = values if by == "columns" else values.T
            turned = learn_scaling(turned, "standard").apply(turned)
            values = turned if by == "columns" else turned.T
        return cls(table, values, np.fromiter(names, object, len(names)), by, aside)

    def in_logarithms(self, weight: np.ndarray | None) -> "Cells":
        """With the skewed columns as a tree sees them under `standardize="log"`."""
        table = replace(self.table, values=to_host(self.table.values))
        if (found := learn_logarithms(table.values, weight, table.columns)) is None:
            return self
        return Cells.of(in_logarithms(table, found), self.by)

    def names_as_code(self) -> str:
        """How a user can write the drawn columns' names."""
        own = [column.name for column in self.table.columns]
        if self.aside:
            return f"table.columns.drop({[own[j] for j in self.aside]})"
        return "table.columns" if own == self.names.tolist() else repr(self.names.tolist())

    def strips(self) -> list[Classes]:
        """Those of the table's own categories."""
        columns, values = self.table.columns, self.table.values
        return [
            column_classes(to_host(values[:, j]), columns[j], columns[j].name) for j in self.aside
        ]

    def column_distances(self, backend: BackendName | None) -> Dissimilarity:
        """A missing value counts as its column's mean."""
        (n, d), x = self.values.shape, self.values
        if np.isnan(x.min()):
            x = np.where(np.isnan(x), learn_scaling(x, "standard").undo(np.zeros(d)), x)
        if n > 4 * d:
            # The triangle of a QR factorisation has the same distances between its columns.
            root: Any = np.empty((0, d))
            for rows in spans(n, max(tile_cells(x) // d, 8 * d)):
                root = np.linalg.qr(np.vstack([root, x[rows] - x[rows, :1]]), mode="r")
            x = root
        return dist(np.ascontiguousarray(x.T), "euclidean", backend=backend)

    def means(
        self, rows: np.ndarray, row_edges: np.ndarray, columns: np.ndarray, column_edges: np.ndarray
    ) -> np.ndarray:
        """The mean of each band of these rows and band of these columns."""
        found = np.empty((len(row_edges) - 1, len(column_edges) - 1))
        for i, line in enumerate(found):
            x = self.values[rows[row_edges[i] : row_edges[i + 1]]]
            sums, counts = (
                np.add.reduceat(terms.sum(axis=0)[columns], column_edges[:-1])
                for terms in (np.nan_to_num(x), ~np.isnan(x))
            )
            line[:] = sums / np.where(counts > 0, counts, np.nan)
        return found
