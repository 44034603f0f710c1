"""What a file's layout leaves in a frame: a saved index, a title, or the wrong separator."""

import re
from collections.abc import Collection, Hashable, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from arrayclust.table.columns import Column
from arrayclust.table.text_columns import folded, holds_numbers

# The names that pandas and polars give to a column whose header cell is empty.
_UNNAMED = re.compile(r"Unnamed: (\d+)(?:\.\d+)*|_duplicated_\d+|")
_SKIP_TITLE = "If the file has a title above its header, read it with skiprows= or header=."


def arrow_index(frame: nw.DataFrame[Any]) -> list[str]:
    """The columns in which Arrow saved a pandas index."""
    if nw.maybe_get_index(frame) is not None:
        return []
    metadata = getattr(getattr(frame.to_native(), "schema", None), "pandas_metadata", None) or {}
    listed = metadata.get("index_columns", ())
    return [c for c in frame.columns if c in listed or re.fullmatch(r"__index_level_\d+__", c)]


def index_and_data(
    frame: nw.DataFrame[Any], keep: Collection[Hashable] = ()
) -> tuple[list[Any], list[Any]]:
    """The columns that name the rows, and those that hold data, as any in `keep` does.

    An unnamed first column is the index that pandas or R wrote. An unnamed empty one comes from a
    separator at the end of each line, and is neither.
    """
    index = arrow_index(frame)
    columns = [name for name in frame.columns if name not in index]
    unnamed = [name for name in columns if name not in keep and _is_unnamed(frame, name)]
    if len(columns) == 1 or not unnamed:
        return index, columns
    named = [name for name in columns if name not in unnamed]
    for name in unnamed:
        cells = frame.get_column(name)
        if cells.is_null().all() or (cells.dtype == nw.String and (cells == "").all()):
            continue
        fractions = cells.dtype.is_float() and (cells.drop_nulls().to_numpy() % 1 > 0).any()
        if not named or fractions or not _stood_first(name, columns, unnamed):
            raise ValueError(
                f"{Column(name)} holds values, but its cell in the file's header was empty. "
                f"{_SKIP_TITLE} Otherwise name the column, drop it, or make it the index."
            )
        index.append(name)
    return index, named


def _is_unnamed(frame: nw.DataFrame[Any], name: Any) -> bool:
    if name == "" and nw.maybe_get_index(frame) is not None:
        # pandas' readers never give this name, but get_dummies and crosstab do.
        return frame.get_column(name).n_unique() == len(frame)
    return isinstance(name, str) and _UNNAMED.fullmatch(name) is not None


def _stood_first(name: str, columns: list[Any], unnamed: list[str]) -> bool:
    """Whether every column before this one in the file was unnamed too."""
    if numbered := re.match(r"Unnamed: (\d+)", name):
        return all(f"Unnamed: {i}" in columns for i in range(int(numbered[1])))
    return all(other in unnamed for other in columns[: columns.index(name)])


def refuse_misread(columns: Sequence[Column], values: np.ndarray, spilt: bool) -> None:
    """Refuse a frame that was read with the wrong separator, or from the wrong header line.

    `spilt` says that it has one column, beside an index that may be its other columns.
    """
    for column in columns:
        if separator := _separator(column, alone=len(columns) == 1):
            raise ValueError(
                f"{column} holds several columns in one, so the file was read with the wrong "
                f"separator. Read it with sep={separator!r}, and decimal=',' if it has decimal "
                "commas."
            )
    if spilt and columns[0].is_plain_text:
        raise ValueError(
            f"The table's only column, {columns[0].name!r}, is text, and the rest is in an unnamed "
            f"index. {_SKIP_TITLE} Otherwise give the column a categorical dtype."
        )
    if _header_is_a_row(columns, values):
        raise ValueError(
            f"The columns' names, {[column.name for column in columns[:4]]}, look like a row of "
            "the table. If the file has no header, read it with header=None; or rename them."
        )


def _separator(column: Column, alone: bool) -> str | None:
    if not isinstance(column.name, str) or column.declared:
        return None
    first = [level for level in column.levels[:20] if isinstance(level, str)]
    for mark in ";\t|, ":
        if mark not in column.name:
            continue
        split = bool(first) and all(mark in level for level in first)
        # Under decimal commas, the cells are only the last digits of each line.
        if mark in ";\t" and (alone or split):
            return mark
        if alone and split and (mark == "|" or all(holds_numbers(folded(x)) for x in first)):
            return r"\s+" if mark == " " else mark
    return None


def _header_is_a_row(columns: Sequence[Column], values: np.ndarray) -> bool:
    """Whether each name could be a cell of its own column, and some are fractions."""
    numbers, decimals = [], 0
    for column, cells in zip(columns, values.T, strict=True):
        if column.is_coded:
            continue
        # pandas tells a repeated name apart by adding ".1".
        if not (found := re.fullmatch(r"(-?\d+(\.\d+)?(?:e-?\d+)?)(?:\.\d+)?", str(column.name))):
            return False
        low, high = np.fmin.reduce(cells).item(), np.fmax.reduce(cells).item()
        if not low - (high - low) <= float(found[1]) <= high + (high - low):
            return False
        numbers.append(float(found[1]))
        decimals = max(decimals, len(found[2] or ".") - 1)
    # Doses, wavelengths and quantiles are real names, which are round and come in order.
    in_order = abs(np.sign(np.diff(numbers)).sum()) == len(numbers) - 1
    among_levels = any(column.name in column.levels for column in columns)
    is_text = all(isinstance(column.name, str) for column in columns)
    return is_text and decimals > 0 and (decimals > 4 or among_levels or not in_order)
