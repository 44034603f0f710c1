"""Symmetric matrices, such as correlations or distances, which a heatmap shows as they are."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import to_host
from arrayclust.common.types import BackendName
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.precomputed import (
    columns_of_rows,
    given_distances,
    matrix_flaw,
    resolution_of,
)
from arrayclust.distance.rounding import NOISE, sampled_cells, tolerance, typical
from arrayclust.table.row_names import RowNames
from arrayclust.table.table import Schema, Table

# A cell may miss its mirror image by this share of the cells' typical spread.
ASYMMETRY = 1e-4


class Matrix(NamedTuple):
    """A symmetric `table` with its columns in the order of its rows, and what its cells `hold`."""

    table: Table
    holds: str

    @classmethod
    def of(cls, table: Table) -> "Matrix | None":
        if (square := _labelled_square(table)) is None or not _is_symmetric(square):
            return None
        x, cells = square.values, sampled_cells(square.values)
        # A constant variable has no correlations, even with itself.
        ones = x.diagonal()[~np.isnan(x.diagonal())]
        if len(ones) and (ones > 1 - NOISE).all() and not (np.abs(x) > 1 + NOISE).any():
            return cls(square, "correlation")
        # Mostly zeros make a graph, in which 0 means far.
        is_full = 2 * np.count_nonzero(cells) >= len(cells) and not np.isnan(x).any()
        is_distance = is_full and matrix_flaw(x, tolerance(x, resolution_of(square))) is None
        return cls(square, "distance" if is_distance else "value")

    def distances(
        self, metric: str | None, backend: BackendName | None
    ) -> tuple[Dissimilarity, str] | None:
        """Those that the cells give, and their name; None if `metric` is to compare the rows."""
        if self.holds == "distance" and metric is None:
            return given_distances(self.table, backend, protect=False), "the given distances"
        if self.holds != "correlation" or metric not in (None, "correlation", "abs_correlation"):
            return None
        r, is_unsigned = np.nan_to_num(self.table.values), metric == "abs_correlation"
        apart = np.triu(np.maximum(1 - (np.abs(r) if is_unsigned else r), 0), 1)
        found = given_distances(replace(self.table, values=apart + apart.T), backend, protect=False)
        return found, "1 - |r|" if is_unsigned else "1 - r"


def _labelled_square(table: Table) -> Table | None:
    """On the host. Its rows take their names from a first column of text, or else the columns."""
    (n, d), first = table.shape, table.columns[0]
    has_labels = d == n + 1 and first.is_coded and len(first.levels) == n
    columns = table.columns[1:] if has_labels else table.columns
    if not 1 < n == len(columns) or any(column.kind != "number" for column in columns):
        return None
    values, rows = to_host(table.values), table.rows
    if has_labels:
        rows = RowNames(np.fromiter((first.levels[int(i)] for i in values[:, 0]), object, n))
    square = Table(values[:, -n:], Schema(columns, table.schema.named), rows)
    if table.schema.named and (rows.names is None or rows.names.tolist() == list(range(n))):
        names = np.fromiter((column.name for column in columns), object, n)
        return replace(square, rows=RowNames(names, rows.names))
    if (order := columns_of_rows(square)) is None or _is_symmetric(square):
        return square
    return Table(
        square.values[:, order], Schema(tuple(columns[j] for j in order), named=True), rows
    )


def _is_symmetric(square: Table) -> bool:
    x, cells = square.values, sampled_cells(square.values)
    slack = ASYMMETRY * typical(cells - typical(cells))
    return np.allclose(x, x.T, rtol=4 * resolution_of(square), atol=slack, equal_nan=True)


@dataclass(frozen=True)
class DistanceCells:
    """Distances as a heatmap's `Cells`. They are read in tiles, so no matrix is held."""

    distances: Dissimilarity
    backend: BackendName | None

    def means(
        self, rows: np.ndarray, row_edges: np.ndarray, columns: np.ndarray, column_edges: np.ndarray
    ) -> np.ndarray:
        band = np.repeat(np.arange(len(row_edges) - 1), np.diff(row_edges))[np.argsort(rows)]
        sums, counts = np.zeros((2, len(row_edges) - 1, len(column_edges) - 1))
        for part, tile in self.distances.tiles(backend=self.backend):
            x = to_host(tile)[:, columns]
            is_known = ~np.isnan(x)
            for totals, terms in ((sums, np.where(is_known, x, 0)), (counts, is_known)):
                np.add.at(totals, band[part], np.add.reduceat(terms, column_edges[:-1], axis=1))
        return sums / np.where(counts > 0, counts, np.nan)
