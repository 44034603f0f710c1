"""A label for each row, of any type."""

from typing import Any

import numpy as np

from arrayclust.backend.arrays import first_true, to_host
from arrayclust.common.types import ColumnLike
from arrayclust.table.columns import Column, require_exact
from arrayclust.table.misreading.text_columns import refuse_respelt
from arrayclust.table.new_rows import recoded
from arrayclust.table.row_names import UNNAMED, RowNames, refuse_misaligned, row_label
from arrayclust.table.table import Table, read_unchecked


def read_labels(
    given: ColumnLike, what: str, n: int | None = None, rows: RowNames = UNNAMED
) -> tuple[np.ndarray, list[Any], RowNames]:
    """Codes from 0, the labels that they stand for in sorted order, and the labels' own index."""
    try:
        table = read_unchecked(given)
        if (column := table.columns[0]).is_plain_text:
            refuse_respelt(column, "If they are different labels, give them a categorical dtype.")
    except (TypeError, ValueError) as error:
        raise type(error)(f"{what} must hold one label for each row. {error}") from None
    length, width = table.values.shape
    if width != 1 or n not in (None, length):
        raise ValueError(
            f"{what} needs one label for each {'row' if n is None else f'of the {n} rows'}, but "
            f"has {length} rows and {width} columns."
        )
    refuse_misaligned(what, table.rows, rows)
    values = to_host(table.values)[:, 0]
    if at := first_true(~np.isfinite(values)):
        raise ValueError(f"{what} is missing for {row_label(at[0], rows.names)}. Give it a label.")
    require_exact(column)
    found, codes = np.unique(values, return_inverse=True)
    return codes, meanings(found, column), table.rows


def meanings(found: np.ndarray, column: Column) -> list[Any]:
    """These values of the column, as the user gave them."""
    if column.is_coded:
        return [column.levels[int(code)] for code in found]
    if column.kind in ("date", "duration"):
        return list(column.in_own_terms(found))
    plain = bool if column.kind == "boolean" else float if (found % 1).any() else int
    return [plain(value) for value in found]


def as_categories(table: Table, j: int) -> Table:
    """The table with column j as unordered categories, whatever it held."""
    column, values = table.columns[j], to_host(table.values[:, j])
    if column.kind in ("date", "duration"):
        raise TypeError(f"{column} holds times. Format them as text to make them categories.")
    require_exact(column)
    levels = column.levels or meanings(np.unique(values[~np.isnan(values)]), column)
    return recoded(table, {j: Column(column.name, "nominal", tuple(levels), declared="argument")})


def by_first_appearance(labels: np.ndarray) -> np.ndarray:
    """The same groups, numbered from 0 in the order in which they first occur."""
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]
