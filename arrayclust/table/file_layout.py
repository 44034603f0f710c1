"""Signs that a frame was misread from a file: a saved index, a title, the wrong separator."""

import re
from collections.abc import Collection, Hashable, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from arrayclust.table.columns import Column
from arrayclust.table.text_columns import folded, holds_numbers

# The names that pandas and polars give to a column whose header cell is empty.
_UNNAMED = re.compile(r"Unnamed: (\d+)(?:\.\d+)*|_duplicated_\d+|\s*")
_SKIP_TITLE = "If the file has a title above its header, read it with skiprows= or header=."


def arrow_metadata(frame: nw.DataFrame[Any]) -> list[Any]:
    """Arrow's metadata on a pandas index: the names of its columns, or its range."""
    metadata = getattr(getattr(frame.to_native(), "schema", None), "pandas_metadata", None) or {}
    return list(metadata.get("index_columns", ()))


def arrow_index(frame: nw.DataFrame[Any]) -> list[str]:
    """The columns in which Arrow saved a pandas index."""
    if nw.maybe_get_index(frame) is not None:
        return []
    listed = arrow_metadata(frame)
    return [c for c in frame.columns if c in listed or re.fullmatch(r"__index_level_\d+__", c)]


def index_and_data(
    frame: nw.DataFrame[Any], keep: Collection[Hashable] = ()
) -> tuple[list[Any], list[Any]]:
    """The columns that name the rows, and those that hold data. Those in `keep` are data.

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


def refuse_misread(frame: nw.DataFrame[Any], columns: Sequence[Column], values: np.ndarray) -> None:
    """Refuse a frame that was read with the wrong separator, or from the wrong header line."""
    index: Any = nw.maybe_get_index(frame)
    # Given more fields in a row than in the header, pandas puts the first ones into an index.
    may_hold_fields = index is not None and not any(index.names)
    for column in columns:
        text_index = may_hold_fields and index.dtype.kind == "O"
        if separator := _separator(column, len(columns) == 1, text_index):
            raise ValueError(
                f"{column} holds several columns in one, so the file was read with the wrong "
                f"separator. Read it with sep={separator!r}, and decimal=',' if it has decimal "
                "commas."
            )
    if may_hold_fields and (cause := _extra_fields_advice(index, columns, values)):
        raise ValueError(
            f"The file's rows seem to have more fields than its header, so that the first ones are "
            f"now an unnamed index. {cause} If the table is as you mean it, name its index."
        )
    if _header_is_a_row(columns, values):
        raise ValueError(
            f"The columns' names, {[column.name for column in columns[:4]]}, look like a row of "
            "the table. If the file has no header, read it with header=None; or rename them."
        )


def _extra_fields_advice(index: Any, columns: Sequence[Column], values: np.ndarray) -> str | None:
    """How to read the file, if an unnamed pandas index seems to hold its rows' first fields."""
    levels = [index.get_level_values(i) for i in range(index.nlevels)]
    if len(columns) == 1 and columns[0].is_plain_text:
        is_data = len(levels) > 1 or (index.dtype.kind == "O" and not index.is_unique)
        return _SKIP_TITLE if is_data else None
    if np.isnan(values[:, -1]).all() and (index.dtype.kind == "f" or not index.is_unique):
        return "If each line ends in a separator, read it with index_col=False."
    whole = all(column.kind == "number" and not column.resolution for column in columns)
    whole = whole and all(level.dtype.kind == "i" for level in levels)
    if whole and len(levels) == len(columns) > 1 and not levels[0].is_monotonic_increasing:
        return "If it has decimal commas, they need quotes or another separator."
    return None


def _separator(column: Column, alone: bool, text_index: bool) -> str | None:
    """The file's true separator, if this column looks like several joined by one."""
    if not isinstance(name := column.name, str) or column.declared:
        return None
    first = [level for level in column.levels[:20] if isinstance(level, str)]
    for mark in filter(name.__contains__, ";\t|,: "):
        split = bool(first) and all(mark in level for level in first)
        # With decimal commas, pandas splits there: the index gets all but each line's last digits.
        if mark in ";\t" and (split or (alone and text_index)):
            return mark
        alike = name.count(mark) > 1 and all(x.count(mark) == name.count(mark) for x in first)
        numbers = all(holds_numbers(folded(level).replace(mark, " ")) for level in first)
        if alone and split and (mark == "|" or alike or numbers):
            return r"\s+" if mark == " " else mark
    return None


def _header_is_a_row(columns: Sequence[Column], values: np.ndarray) -> bool:
    """Whether each name could be a cell of its own column, and they are unlike true names."""
    names, numbers, decimals = {column.name for column in columns}, [], 0
    for column, cells in zip(columns, values.T, strict=True):
        if not isinstance(text := column.name, str):
            return False
        if column.is_coded:
            continue
        # pandas tells a repeated name apart by adding ".1".
        text = stem if (stem := text.rpartition(".")[0]) in names else text
        if not (found := re.fullmatch(r"-?\d+(?:\.(\d+))?(?:e-?\d+)?", text)):
            return False
        low, high = np.fmin.reduce(cells).item(), np.fmax.reduce(cells).item()
        is_whole = not (np.nan_to_num(cells) % 1).any()
        if not 2 * low - high <= float(text) <= 2 * high - low or (is_whole and float(text) % 1):
            return False
        numbers.append(float(text))
        decimals = max(decimals, len(found[1] or ""))
    if numbers and any(column.name in column.levels for column in columns):
        return True
    # Numbers that are true names are evenly spaced (positions), or round and in order (doses).
    steps = np.diff(np.sort(numbers))
    if len(steps) > 1 and steps.all() and np.allclose(steps, steps[0]):
        return False
    in_order = abs(np.sign(np.diff(numbers)).sum()) == len(numbers) - 1
    return (decimals > 4 and len(numbers) < 6) or (
        not in_order and len(numbers) > 2 - bool(decimals)
    )
