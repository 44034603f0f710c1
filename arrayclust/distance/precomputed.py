"""`precomputed`: distances that the caller already has."""

import math

from arrayclust.backend.arrays import Array, first_true, indices, spans
from arrayclust.backend.calls import public_call
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.selection import backend_of, select
from arrayclust.common.types import BackendName, TableLike
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.lookup import (
    LookupCoder,
    condensed_pair,
    lookup_space,
    rows_with,
    stored_values,
)
from arrayclust.distance.rounding import Tolerance, tolerance
from arrayclust.results.checksums import checksum
from arrayclust.table.dense import is_sparse
from arrayclust.table.numeric import numbers
from arrayclust.table.row_names import UNNAMED, name_key
from arrayclust.table.table import Table, read_table

# Arrays of up to this many cells are copied. Larger ones are shared, and a checksum detects edits.
COPIED_CELLS = 2**22


@public_call
def precomputed(
    distances: TableLike | Dissimilarity, *, backend: BackendName | None = None
) -> Dissimilarity:
    """Wrap distances that you already have.

    Parameters
    ----------
    distances : array, data frame or Dissimilarity
        A symmetric (n, n) matrix, or its n (n - 1) / 2 distances in R's and SciPy's order. Of a
        matrix the upper triangle counts, and the rest must agree with it to rounding. A labelled
        matrix's columns are matched to its rows by name.
    backend : {"numpy", "cupy", "auto"}, optional
        Where to compute. By default as `use_backend` or `set_backend` says, or else where
        the distances live.

    Returns
    -------
    Dissimilarity
        It has its own copy, unless the input is a row-major float64 array of over 4 million cells.
        If such an array is changed later, whatever needs the distances raises an error.

    Raises
    ------
    ValueError
        If a distance is missing, infinite or negative, or the matrix is not symmetric with a zero
        diagonal.

    Examples
    --------
    >>> d = ac.precomputed([[0, 1, 5], [1, 0, 4], [5, 4, 0]])
    >>> ac.hclust(d, "single").heights.tolist()
    [1.0, 4.0]
    >>> ac.precomputed([1, 5, 4]).n
    3
    """
    if isinstance(distances, Dissimilarity):
        return distances if backend is None else distances._on(distances.reader(backend).backend)
    refuse_sparse(distances)
    table = read_table(distances)
    return given_distances(table, backend, protect=table.borrowed)


def refuse_sparse(distances: object) -> None:
    if is_sparse(distances):
        raise TypeError(
            "These distances are a sparse matrix, whose absent pairs may be unknown and not 0 "
            "apart. If they are 0 apart, pass its .toarray()."
        )


def given_distances(table: Table, backend: BackendName | None, *, protect: bool) -> Dissimilarity:
    """`protect` copies or checksums the array, for a result that must survive later edits to it."""
    is_condensed = table.was_flat or table.values.shape[1] == 1 < table.values.shape[0]
    values = _checked_condensed(table) if is_condensed else _checked_square(table)
    origin, chosen = backend_of(values), select(backend, values)
    # A move to another backend makes a copy anyway.
    protect = protect and chosen.name == origin.name
    is_large = math.prod(values.shape) > COPIED_CELLS
    space = lookup_space(values + 0.0 if protect and not is_large else values).on(chosen)
    before = checksum(stored_values(space)) if protect and is_large else None
    rows = UNNAMED if is_condensed else table.rows
    return Dissimilarity("precomputed", LookupCoder(), space, rows, origin, before)


def _checked_square(table: Table) -> Array:
    n, width = table.values.shape
    if width == n + 1 and table.columns[0].is_coded:
        raise TypeError(
            f"{table.columns[0]} is text, but a distance matrix needs numbers. If it names the "
            "rows, make it the index (index_col=0) or drop it."
        )
    numbers(table, "a distance matrix", "Fill the cell, or drop its row and column.")
    if width != n:
        raise ValueError(
            f"Distance matrix should be square, got matrix of shape {(n, width)}. "
            "For rows of observations, use dist()."
        )
    values = in_row_order(table)
    if flaw := matrix_flaw(values, tolerance(values, resolution_of(table))):
        raise ValueError(f"This is not a distance matrix: {flaw}.")
    return values


def resolution_of(table: Table) -> float:
    return max(column.resolution for column in table.columns)


def columns_of_rows(table: Table) -> list[int] | None:
    """The column that has each row's name, if the same names stand in another order."""
    if table.row_names is None or not table.schema.named:
        return None
    if table.rows.frame_index is None and table.row_names.tolist() == list(
        range(len(table.row_names))
    ):
        return None
    position = {name_key(column.name): j for j, column in enumerate(table.columns)}
    rows = list(map(name_key, table.row_names.tolist()))
    if set(rows) != set(position) or len(position) < len(table.columns) or rows == list(position):
        return None
    return [position[name] for name in rows]


def in_row_order(table: Table) -> Array:
    """A labelled matrix with its columns put in the order of its rows."""
    if (order := columns_of_rows(table)) is None:
        return table.values
    xp, matched = array_namespace(table.values), table.values[:, order]
    # Shuffled row numbers beside the default column numbers are no labels, as the diagonal shows.
    as_given, by_name = (xp.max(xp.abs(xp.linalg.diagonal(x))) for x in (table.values, matched))
    return table.values if as_given < by_name else matched


def matrix_flaw(values: Array, allowed: Tolerance) -> str | None:
    """Why a square array is not symmetric and non-negative with a zero diagonal, if it is not."""
    xp, n = array_namespace(values), values.shape[0]
    if at := first_true(xp.abs(xp.linalg.diagonal(values)) > allowed.diagonal):
        return (
            f"cell ({at[0]}, {at[0]}) on the diagonal is {float(values[at + at]):g}, not 0. For "
            "similarities pass 1 - s, and if it is only rounding, set the diagonal to 0"
        )
    # Square tiles, so that a tile and its mirror image are both in the cache.
    side = math.isqrt(tile_cells(values) // 4)
    for rows in spans(n, side):
        for columns in spans(n, side, rows.start):
            upper, lower = values[rows, columns], values[columns, rows].T
            least = xp.minimum(upper, lower)
            if rows == columns:
                own = indices(rows.stop - rows.start, values)
                least = xp.where(own[:, None] == own, 0.0, least)
            if at := first_true(least < -allowed.absolute):
                i, j = rows.start + at[0], columns.start + at[1]
                i, j = (i, j) if upper[at] <= lower[at] else (j, i)
                return f"cell ({i}, {j}) is negative, {float(values[i, j]):g}"
            if not xp.any(upper != lower):
                continue
            if at := first_true(
                xp.abs(upper - lower) - allowed.relative * least > allowed.absolute
            ):
                i, j = rows.start + at[0], columns.start + at[1]
                return (
                    f"it is not symmetric: cell ({i}, {j}) is {float(values[i, j]):.9g} and cell "
                    f"({j}, {i}) is {float(values[j, i]):.9g}. If their mean will do, pass "
                    "(d + d.T) / 2; if one triangle is empty, pass d + d.T"
                )
    return None


def _checked_condensed(table: Table) -> Array:
    xp, count = array_namespace(table.values), table.values.shape[0]
    n = rows_with(count)
    if n * (n - 1) // 2 != count:
        raise ValueError(
            f"n rows have n (n - 1) / 2 distances, so {count:,} cannot be right: {n:,} rows have "
            f"{n * (n - 1) // 2:,}, and {n + 1:,} have {n * (n + 1) // 2:,}."
        )
    if table.columns[0].is_coded:
        numbers(table, "a list of distances", "Convert it.")
    values = xp.reshape(table.values, (-1,))
    low, high = float(xp.min(values)), float(xp.max(values))
    if not -tolerance(values, resolution_of(table)).absolute <= low <= high < math.inf:
        at = int(xp.argmax(values) if high == math.inf and low == low else xp.argmin(values))
        i, j = condensed_pair(n, at)
        raise ValueError(
            f"The distance between row {i} and row {j} (entry {at}) is {float(values[at]):g}. "
            "Distances must be finite, not negative and not missing (NaN)."
        )
    return values
