"""One column: its kind, and its cells as float64 with NaN for a gap."""

import datetime as dt
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

Kind = Literal["number", "boolean", "date", "duration", "nominal", "ordered", "mixed"]
NANOSECONDS_PER_DAY = 86_400 * 10**9
EXACT_INTEGERS = 2**53


@dataclass(frozen=True)
class Column:
    """What the numbers in a column stand for.

    Categories are positions in `levels`. Dates are days after `origin`, itself in nanoseconds
    since 1970, so that small differences keep their digits. A "mixed" column holds values of
    several kinds, such as numbers and "n/a", and is coded like categories.
    """

    name: Hashable
    kind: Kind = "number"
    levels: tuple[Any, ...] = ()
    origin: int = 0

    @property
    def is_coded(self) -> bool:
        return self.kind in ("nominal", "ordered", "mixed")

    def __str__(self) -> str:
        return f"column {self.name!r}"


def read_cells(name: Hashable, cells: np.ndarray) -> tuple[Column, np.ndarray]:
    """Describe and code a 1-D array of any dtype."""
    kind = cells.dtype.kind
    if kind in "iu" and cells.size:
        check_integers(Column(name), int(cells.min()), int(cells.max()))
    if kind in "biuf":
        return Column(name, "boolean" if kind == "b" else "number"), cells.astype(np.float64)
    if kind in "Mm":
        return _read_times(name, cells)
    return _read_objects(name, cells.tolist())


def check_integers(column: Column, low: int, high: int) -> None:
    """Refuse whole numbers whose differences would be lost in float64."""
    largest = max(-low, high)
    if largest > EXACT_INTEGERS and 0 < high - low < largest >> 23:
        raise ValueError(
            f"{column} holds whole numbers from {low} to {high}, too close together at that size "
            "for float64 to tell apart. Subtract an offset, or store identifiers as text."
        )


def code_levels(cells: Sequence[Any], levels: Sequence[Any]) -> np.ndarray:
    """Each cell's position in `levels`; NaN where it is not there."""
    position = {level: float(code) for code, level in enumerate(levels)}
    return np.array([position.get(cell, np.nan) for cell in cells], dtype=np.float64)


def kind_of(cell_type: type) -> Kind | None:
    """The kind of column that values of this Python type make; None if they make none."""
    kinds: list[tuple[Any, Kind]] = [
        (bool | np.bool_, "boolean"),
        (dt.date | np.datetime64, "date"),
        (dt.timedelta | dt.time | np.timedelta64, "duration"),
        (Real | Decimal, "number"),
    ]
    for types, kind in kinds:
        if issubclass(cell_type, types):
            return kind
    nested = issubclass(cell_type, complex | np.complexfloating | tuple)
    return "nominal" if issubclass(cell_type, Hashable) and not nested else None


def _is_gap(cell: Any) -> bool:
    # NaN and NaT differ from themselves; pandas' NA answers a comparison with itself.
    return (
        cell is None
        or (unequal := cell != cell) is True
        or unequal is np.True_
        or (unequal is cell and not isinstance(cell, bool | np.bool_))
    )


def _read_objects(name: Hashable, cells: list[Any]) -> tuple[Column, np.ndarray]:
    present = np.array([not _is_gap(cell) for cell in cells], dtype=bool)
    given = [cell for cell, there in zip(cells, present.tolist(), strict=True) if there]
    types = set(map(type, given))
    kinds = {kind_of(cell_type) for cell_type in types}
    if None in kinds:
        odd = next(cell for cell in given if kind_of(type(cell)) is None)
        raise TypeError(
            f"{Column(name)} holds values of type {type(odd).__name__}. Cells must be real "
            "numbers, text, booleans or dates: split the column up, or leave it out."
        )
    if kinds == {"boolean"}:
        column, values = read_cells(name, np.array(given, dtype=bool))
    elif kinds <= {"number", "boolean"}:
        if given and all(issubclass(cell_type, Integral) for cell_type in types):
            check_integers(Column(name), int(min(given)), int(max(given)))
        column, values = read_cells(name, np.array(given, dtype=np.float64))
    elif kinds in ({"date"}, {"duration"}):
        column, values = _read_times(name, np.array([_numpy_time(cell) for cell in given]))
    else:
        levels = tuple(sorted(dict.fromkeys(given), key=str))
        column = Column(name, "nominal" if len(kinds) == 1 else "mixed", levels)
        values = code_levels(given, levels)
    return column, with_gaps(values, present)


def with_gaps(values: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Spread `values` over the present cells, with NaN in the others."""
    spread = np.full(present.shape, np.nan)
    spread[present] = values
    return spread


def _numpy_time(cell: Any) -> Any:
    if isinstance(cell, np.generic):
        return cell
    if isinstance(cell, dt.time):
        cell = dt.datetime.combine(dt.date.min, cell, None) - dt.datetime.min
    if isinstance(cell, dt.timedelta):
        return np.timedelta64(cell, "us")
    if isinstance(cell, dt.datetime) and cell.tzinfo is not None:
        cell = cell.astimezone(dt.UTC).replace(tzinfo=None)
    return np.datetime64(cell, "us")


def _read_times(name: Hashable, cells: np.ndarray) -> tuple[Column, np.ndarray]:
    present = ~np.isnat(cells)
    if cells.dtype.kind == "m":
        return Column(name, "duration"), cells / np.timedelta64(1, "D")
    cells = cells[present]
    if not cells.size:
        return Column(name, "date"), with_gaps(np.empty(0), present)
    # Whole days and the rest apart: nanoseconds alone overflow after 292 years.
    whole = cells.astype("datetime64[D]")
    days = whole.astype(np.int64)
    rest = (cells - whole).astype("timedelta64[ns]").astype(np.int64)
    first = np.argmin(cells)
    since = (days - days[first]) * float(NANOSECONDS_PER_DAY) + (rest - rest[first])
    origin = int(days[first]) * NANOSECONDS_PER_DAY + int(rest[first])
    return Column(name, "date", origin=origin), with_gaps(since / NANOSECONDS_PER_DAY, present)
