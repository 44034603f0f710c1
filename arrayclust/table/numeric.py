"""A table's values where they must be numbers, and the errors that say why they are not."""

from collections.abc import Callable
from functools import partial

from arrayclust.backend.arrays import Array, first_true
from arrayclust.backend.namespace import array_namespace
from arrayclust.table.columns import kind_of
from arrayclust.table.misreading.text_columns import folded, is_numeral
from arrayclust.table.row_names import row_label
from arrayclust.table.table import Table, decode

EMPTY_ROW = "is wholly empty. Drop such rows, as in table.dropna(how='all')."


def odd_cell(table: Table, j: int) -> str | None:
    """Where coded column `j` first holds something that is not a number, in words."""
    levels = table.columns[j].levels
    odd = [kind_of(type(level)) not in ("number", "boolean") for level in levels]
    # Report a word such as "n/a" before a numeral such as "12": it is the likelier cause.
    words = [
        is_odd and not is_numeral(folded(level)) for is_odd, level in zip(odd, levels, strict=True)
    ]
    for suspects in (words, odd):
        if at := first_true(decode(table.values[:, j], suspects) == 1):
            return f"{table.cell(at[0], j)} holds {levels[int(table.values[at[0], j])]!r}"
    return None


def numbers(table: Table, needed_by: str, way_out: str, *, may_miss: bool = False) -> Array:
    """The values of a table that must hold finite numbers, and all of them unless it `may_miss`."""
    for j, column in enumerate(table.columns):
        if column.is_coded:
            cause = odd_cell(table, j)
            cause = f"{cause}, which is text or a category" if cause else f"{column} is categorical"
            raise TypeError(f"{cause}, but {needed_by} needs numbers. {way_out}")
    return _finite(table, needed_by, way_out, may_miss)


def without_infinity(table: Table) -> Array:
    """The values of a table that may hold categories and missing values."""
    return _finite(table, "", "", may_miss=True)


def _finite(table: Table, needed_by: str, way_out: str, may_miss: bool) -> Array:
    xp = array_namespace(table.values)
    # NaN and inf show in the minimum or maximum, which need no mask the size of the table.
    finite = xp.isfinite(xp.min(table.values)) & xp.isfinite(xp.max(table.values))
    if not finite and may_miss:
        if at := first_true(xp.isinf(table.values)):
            raise infinite_cell(table, *at)
    elif not finite and (at := first_true(~xp.isfinite(table.values))):
        if len(table.columns) > 1 and xp.all(xp.isnan(table.values[at[0], :])):
            raise ValueError(f"{row_label(at[0], table.row_names)} {EMPTY_ROW}")
        if len(table.columns) > 1 < table.values.shape[0] and xp.all(
            xp.isnan(table.values[:, at[1]])
        ):
            raise _empty_column(table, at[1])
        if xp.isnan(table.values[at]):
            raise ValueError(
                f"{table.cell(*at)} is missing (NaN), but {needed_by} needs every value. {way_out}"
            )
        raise infinite_cell(table, *at)
    return table.values


def _empty_column(table: Table, j: int) -> ValueError:
    cure = "Leave it out."
    if table.frame is not None and j == len(table.columns) - 1:
        from arrayclust.table.misreading.file_layout import TRAILING_SEPARATOR, unnamed_index_levels

        if unnamed_index_levels(table.frame):
            cure = f"Was the table read from a file? {TRAILING_SEPARATOR} Otherwise leave it out."
    return ValueError(f"{table.columns[j]} is wholly empty. {cure}")


def refuse_dates(table: Table, needed_by: str) -> None:
    if dates := [column for column in table.columns if column.kind == "date"]:
        raise TypeError(
            f"{dates[0]} holds dates, but {needed_by} depends on where zero is. Subtract a date "
            "of your choice."
        )


def measurements(table: Table, needed_by: str) -> Array:
    """`numbers`, for a method whose results are in the columns' own units. Dates are days."""
    way_out = (
        "Fill or drop any missing values, and pass categories through one_hot. Or use mclust, "
        "which takes both, as do hclust and pam under Gower's distance."
    )
    return numbers(table, needed_by, way_out)


def measurements_for(method: str) -> Callable[[Table], Array]:
    return partial(measurements, needed_by=method)


def infinite_cell(table: Table, row: int, column: int) -> ValueError:
    return ValueError(f"{table.cell(row, column)} is infinite. Replace it, or drop the row.")
