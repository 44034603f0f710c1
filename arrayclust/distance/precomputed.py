"""`precomputed`: distances that the caller already has."""

import math
from typing import Any

import numpy as np
from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, first_true, indices, spans
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.selection import Backend
from arrayclust.distance.dissimilarity import Dissimilarity, condensed_start
from arrayclust.distance.space import Space, working_exponent
from arrayclust.kernels.measures import Lookup
from arrayclust.table.table import Table, numbers, read_table

# Other tools' matrices, often float32, miss symmetry and zero by this share of the largest cell.
ROUNDING = 1e-6


def precomputed(distances: Any, *, backend: str | None = None) -> Dissimilarity:
    """Wrap a symmetric (n, n) matrix, or its n (n - 1) / 2 distances in R's and SciPy's order.

    A row-major float64 array is used as it is, without a copy, so do not change it afterwards.
    Of a square matrix the upper triangle counts; the rest must agree with it to rounding.
    """
    if isinstance(distances, Dissimilarity):
        return distances
    table = read_table(distances)
    if table.was_flat or table.values.shape[1] == 1 < table.values.shape[0]:
        return _from_condensed(table, backend)
    values = numbers(table, "a distance matrix", "Fill the cell, or drop its row and column.")
    n, xp = values.shape[0], array_namespace(values)
    if values.shape[1] != n:
        raise ValueError(
            f"A distance matrix is square, but this has shape {tuple(values.shape)}. "
            "For rows of observations, use dist()."
        )
    values = in_row_order(table)
    if flaw := matrix_flaw(values):
        raise ValueError(f"This is not a distance matrix: {flaw}.")
    return _wrap(xp.reshape(values, (-1,)), indices(n, values) * n, table.row_names, backend)


def in_row_order(table: Table) -> Array:
    """A labelled matrix with its columns put in the order of its rows."""
    if table.row_names is None or not table.schema.named:
        return table.values
    position = {column.name: j for j, column in enumerate(table.columns)}
    rows = table.row_names.tolist()
    if set(rows) != set(position) or rows == list(position) or rows == list(range(len(rows))):
        return table.values
    return table.values[:, [position[name] for name in rows]]


def matrix_flaw(values: Array) -> str | None:
    """Why a square array is not symmetric and non-negative with a zero diagonal, if it is not."""
    xp, n = array_namespace(values), values.shape[0]
    allowed = ROUNDING * float(xp.max(values))
    if at := first_true(xp.abs(xp.linalg.diagonal(values)) > abs(allowed)):
        return f"cell ({at[0]}, {at[0]}) on the diagonal is {float(values[at + at]):g}, not 0"
    for rows in spans(n, max(tile_cells(values) // n, 32)):
        band = values[rows, :]
        if at := first_true(band < -allowed):
            return f"cell ({rows.start + at[0]}, {at[1]}) is negative, {float(band[at]):g}"
        if at := first_true(xp.abs(band - values[:, rows].T) > allowed):
            i, j = rows.start + at[0], at[1]
            return (
                f"it is not symmetric: cell ({i}, {j}) is {float(values[i, j]):g} and cell "
                f"({j}, {i}) is {float(values[j, i]):g}. If their mean will do, pass (d + d.T) / 2"
            )
    return None


def _from_condensed(table: Table, backend: str | None) -> Dissimilarity:
    xp, count = array_namespace(table.values), table.values.shape[0]
    n = (1 + math.isqrt(1 + 8 * count)) // 2
    if n * (n - 1) // 2 != count:
        raise ValueError(
            f"n rows have n (n - 1) / 2 distances, so {count:,} cannot be right: {n:,} rows have "
            f"{n * (n - 1) // 2:,}, and {n + 1:,} have {n * (n + 1) // 2:,}."
        )
    if table.columns[0].is_coded:
        numbers(table, "a list of distances", "Convert it.")
    values = xp.reshape(table.values, (-1,))
    low, high = float(xp.min(values)), float(xp.max(values))
    if not -ROUNDING * high <= low <= high < math.inf:
        at = int(xp.argmax(values) if high == math.inf and low == low else xp.argmin(values))
        i, j = condensed_pair(n, at)
        raise ValueError(
            f"The distance between row {i} and row {j} (entry {at}) is {float(values[at]):g}. "
            "Distances must be finite, not negative and not missing (NaN)."
        )
    return _wrap(values, condensed_start(n, indices(n, values)), None, backend)


def condensed_pair(n: int, at: int) -> tuple[int, int]:
    """The rows whose distance stands at this place in the condensed order."""
    i = n - 2 - (math.isqrt(8 * (n * (n - 1) // 2 - 1 - at) + 1) - 1) // 2
    return i, at - condensed_start(n, i)


def _wrap(
    values: Array, starts: Array, names: np.ndarray | None, backend: str | None
) -> Dissimilarity:
    xp = array_namespace(values)
    if isinstance(values, np.ndarray):
        # Kernels read the buffer directly, and a slice with a step is not one.
        values = np.ascontiguousarray(values)
    shift = min(working_exponent(float(xp.max(values))), 1000)
    points = xp.astype(xp.stack([indices(starts.shape[0], starts), starts], axis=1), xp.float64)
    space = Space(points, Lookup(2, values, 2.0**shift), exponent=-shift)
    return Dissimilarity("precomputed", space, NoRows(), names, backend)


class NoRows:
    def new_rows(self, data: Any, space: Space, backend: Backend) -> tuple[Space, Backend]:
        raise TypeError(
            "Precomputed distances have no rows to compare new ones with. Use dist() or gower()."
        )

    def undefined_pair(self, space: Space) -> None:
        return None
