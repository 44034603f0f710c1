"""Signs that a frame was misread from a file: a saved index, a title, the wrong separator."""

import math
import re
from collections.abc import Collection, Hashable, Sequence
from itertools import product
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from arrayclust.table.columns import Column
from arrayclust.table.misreading.header_row import header_is_a_row
from arrayclust.table.misreading.text_columns import folded, is_numeral, is_time

# The names that pandas and polars give to a column whose header cell is empty.
_UNNAMED = re.compile(r"Unnamed: (\d+)(?:\.\d+)*|__UNNAMED__(\d+)|_duplicated_\d+|\s*")
_SKIP_TITLE = "If the file has a title above its header, read it with skiprows= or header=."
TRAILING_SEPARATOR = "If each line ends in a separator, read it with index_col=False."
# A file's layout is judged by this many of its rows.
JUDGED_ROWS = 50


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
    if not (isinstance(name, str) and _UNNAMED.fullmatch(name)):
        return False
    if name == "" and nw.maybe_get_index(frame) is not None:
        # Of pandas' readers only the pyarrow engine gives this name. get_dummies and crosstab do.
        cells = frame.get_column(name)
        is_distinct = cells.n_unique() == len(frame) and not cells.dtype.is_float()
        return is_distinct and frame.columns[0] == name
    return True


def _position(name: str) -> int | None:
    """An unnamed column's position in the file, where its reader's name for it tells that."""
    found = _UNNAMED.fullmatch(name)
    return int(number) if found and (number := found[1] or found[2]) else None


def _stood_first(name: str, columns: list[Any], unnamed: list[str]) -> bool:
    """Whether every column before this one in the file was unnamed too."""
    if (position := _position(name)) is not None:
        return set(map(_position, unnamed)).issuperset(range(position))
    return all(other in unnamed for other in columns[: columns.index(name)])


def refuse_misread(frame: nw.DataFrame[Any], columns: Sequence[Column], values: np.ndarray) -> None:
    """Refuse a frame that was read with the wrong separator, or from the wrong header line."""
    fields = unnamed_index_levels(frame)
    if separator := _separator(columns, values, fields):
        raise ValueError(
            f"{columns[0]} holds several columns in one, so the file was read with the wrong "
            f"separator. Read it with sep={separator!r}, and decimal=',' if it has decimal "
            "commas. If it is one column of categories, give it a categorical dtype."
        )
    if fields and (cause := _extra_fields_advice(fields, columns, values)):
        raise ValueError(
            f"The file's rows seem to have more fields than its header, so that the first ones are "
            f"now an unnamed index. {cause} If the table is as you mean it, name its index."
        )
    if header_is_a_row(columns, values):
        raise ValueError(
            f"The columns' names, {[column.name for column in columns[:4]]}, look like a row of "
            "the table. If the file has no header, read it with header=None; or rename them."
        )


def unnamed_index_levels(frame: nw.DataFrame[Any]) -> list[Any]:
    """Where pandas puts a row's first fields, if it has more of them than the header."""
    index: Any = nw.maybe_get_index(frame)
    if index is None or any(name is not None for name in index.names):
        return []
    is_positions = index.dtype.kind == "i" and np.array_equal(index, np.arange(len(index)))
    return [] if is_positions else [index.get_level_values(i) for i in range(index.nlevels)]


def _extra_fields_advice(
    fields: list[Any], columns: Sequence[Column], values: np.ndarray
) -> str | None:
    """How to read the file, if the levels of an unnamed index hold its rows' first `fields`."""
    if len(columns) == 1 and columns[0].is_plain_text:
        return _SKIP_TITLE if _first_row_is_a_header(fields, values[:, 0]) else None
    if np.isnan(values[:, -1]).all() and _holds_measurements(fields[0], values):
        return TRAILING_SEPARATOR
    if _split_at_decimal_commas(fields, columns, values):
        return "If it has decimal commas, they need quotes or another separator."
    return None


def _first_row_is_a_header(fields: list[Any], codes: np.ndarray) -> bool:
    """Under a title, the header is a row of words that occur nowhere else, and then comes data."""
    if len(fields) == 1 and fields[0].is_unique:
        return False
    if (codes[1:] == codes[0]).any() or not all(
        isinstance(field[0], str) and not is_numeral(folded(field[0])) and field[0] not in field[1:]
        for field in fields
    ):
        return False
    return any(_mostly_numerals(field[1:JUDGED_ROWS]) or _is_scattered(field) for field in fields)


def _mostly_numerals(cells: Sequence[Any]) -> bool:
    return 2 * sum(1 for cell in cells if is_numeral(folded(cell))) > len(cells)


def _is_scattered(field: Any) -> bool:
    """Whether equal labels stand apart, as they do not after groupby, explode or concat by keys."""
    codes = field.factorize()[0]
    return int(np.count_nonzero(np.diff(codes))) >= len(np.unique(codes))


def _holds_measurements(field: Any, values: np.ndarray) -> bool:
    """Whether an index holds numbers in no order that are neither row numbers nor a grid."""
    if not isinstance(field.dtype, np.dtype) or field.dtype.kind not in "if":
        return False
    labels = field.to_numpy()
    rises = np.count_nonzero(labels[1:] > labels[:-1])
    falls = np.count_nonzero(labels[1:] < labels[:-1])
    # concat leaves a few long runs.
    if min(rises, falls) < len(labels) / 4:
        return False
    distinct, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    if field.dtype.kind == "f" and (distinct[np.isfinite(distinct)] % 1).any():
        return not np.allclose(steps := np.diff(distinct), steps[0])
    # A resample repeats row numbers too, but then with the same rows.
    return distinct[0] > 1 and not np.array_equal(values[first][inverse], values, equal_nan=True)


def _split_at_decimal_commas(
    fields: list[Any], columns: Sequence[Column], values: np.ndarray
) -> bool:
    """Whether there are twice as many whole numbers as names, and every second is a fraction's."""
    if not (
        len(fields) == len(columns) > 1
        and all(column.kind == "number" and not column.resolution for column in columns)
        and all(field.dtype.kind == "i" and not field.hasnans for field in fields)
    ):
        return False
    keys, first = fields[0].nunique(), fields[0]
    if first.is_monotonic_increasing or (keys < len(values) and not _is_scattered(first)):
        return False
    # Shuffled or sampled keys still differ, where so many fractions would have coincided.
    pairs = keys * math.prod(int(field.max()) + 1 for field in fields[1:])
    if len(values) > pairs / 10 and len(set(zip(*fields, strict=True))) == len(values):
        return False
    # The digits after a comma reach to just under a power of ten.
    fractions = [*map(np.asarray, fields), *values.T][1::2]
    return all(digits.min() >= 0 and f"{digits.max():.0f}"[0] in "89" for digits in fractions)


def _separator(columns: Sequence[Column], values: np.ndarray, fields: list[Any]) -> str | None:
    """The file's true separator, if the first column looks like several joined by one."""
    column = columns[0]
    if not isinstance(name := column.name, str) or column.declared or column.kind == "ordered":
        return None
    # A comma in a name makes a further column, which is empty or is named after comma and space.
    for other, cells in zip(columns[1:], values.T[1:], strict=True):
        if not (str(other.name).startswith(" ") or np.isnan(cells).all()):
            return None
    readings = [[x for x in column.levels[:JUDGED_ROWS] if isinstance(x, str)]]
    if any(field.dtype.kind == "O" for field in fields):
        # pandas has split each line at its decimal commas, and put the first parts in the index.
        readings.append(
            [
                ",".join([*(str(field[row]) for field in fields), str(_level(column, code))])
                for row, code in enumerate(values[:JUDGED_ROWS, 0])
            ]
        )
    for mark, lines in product(filter(name.__contains__, ";\t|,: "), readings):
        width = len(_fields_of(name, mark))
        rows = [row for line in lines if len(row := _fields_of(line, mark)) == width]
        if width < 2 or 2 * len(rows) <= len(lines):
            continue
        # Prose has colons and spaces too, and a space after each comma.
        is_prose = mark in ": " or (mark == "," and (", " in name or lines is not readings[0]))
        if not is_prose or (2 * len(column.levels) > len(values) and _hold_numbers(rows, mark)):
            return r"\s+" if mark == " " else mark
    return None


def _level(column: Column, code: float) -> object:
    return column.levels[int(code)] if column.levels and not np.isnan(code) else ""


def _fields_of(line: str, mark: str) -> list[str]:
    return line.split() if mark == " " else line.split(mark)


def _hold_numbers(rows: list[list[str]], mark: str) -> bool:
    """Whether two fields are numbers, or one has fractions, as a date or an address does not."""
    if is_time(folded(mark.join(rows[0]))):
        return False
    numeric = [field for field in zip(*rows, strict=True) if _mostly_numerals(field)]
    return len(numeric) > 1 or any(re.search(r"\.\d", x) for field in numeric for x in field)
