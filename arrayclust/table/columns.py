"""One column: its kind, and its cells as float64 with NaN for a missing value."""

import datetime as dt
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import compress, repeat
from numbers import Integral, Real
from typing import Any, Literal
from zoneinfo import ZoneInfo

import numpy as np

from arrayclust.backend.arrays import to_host
from arrayclust.backend.selection import is_backend_array
from arrayclust.results.values import zone_name

Kind = Literal["number", "boolean", "date", "duration", "nominal", "ordered", "mixed"]
NANOSECONDS_PER_DAY = 86_400 * 10**9
EXACT_INTEGERS = 2**53


@dataclass(frozen=True)
class Column:
    """What the numbers in a column stand for.

    Categories are positions in `levels`. Dates are days after `origin`, itself in nanoseconds
    since 1970, so that small differences keep their digits. A "mixed" column holds values of
    several kinds, such as numbers and "n/a", and is coded like categories. `rounded` marks whole
    numbers too large for float64 to hold exactly. `resolution` is the machine epsilon of the
    input's float type, or 0 for other types. Categories are `declared` if the caller marked them as
    such, by a dtype or an argument; that skips the checks of `text_columns`. Dates may have a
    `zone`: its name, or else its seconds ahead of UTC.
    """

    name: Hashable
    kind: Kind = "number"
    levels: tuple[Any, ...] = ()
    origin: int = 0
    rounded: bool = False
    resolution: float = field(default=0.0, compare=False)
    declared: Literal["dtype", "argument"] | None = field(default=None, compare=False)
    zone: str | int | None = field(default=None, compare=False)

    @property
    def is_coded(self) -> bool:
        return self.kind in ("nominal", "ordered", "mixed")

    @property
    def is_plain_text(self) -> bool:
        return self.kind in ("nominal", "mixed") and not self.declared

    def in_own_terms(self, values: np.ndarray) -> np.ndarray:
        """Convert days back to dates or durations, to the microsecond. Others are unchanged."""
        if self.kind not in ("date", "duration"):
            return values
        spans = np.round(values * (NANOSECONDS_PER_DAY // 1000)) * np.timedelta64(1, "us")
        return spans + np.datetime64(self.origin // 1000, "us") if self.kind == "date" else spans

    def as_cells(self, values: np.ndarray) -> list[Any]:
        """`in_own_terms` as Python's values, with dates in the column's zone and not in UTC."""
        cells = self.in_own_terms(values).tolist()
        if (zone := self.zone) is None:
            return cells
        own = ZoneInfo(zone) if isinstance(zone, str) else dt.timezone(dt.timedelta(seconds=zone))
        return [cell and cell.replace(tzinfo=dt.UTC).astimezone(own) for cell in cells]

    def by_own_clock(self, values: np.ndarray) -> np.ndarray:
        """Dates to show, as the clocks of the column's zone give them. Others as `in_own_terms`."""
        if self.zone is None:
            return self.in_own_terms(values)
        local = [cell and cell.replace(tzinfo=None) for cell in self.as_cells(np.ravel(values))]
        return np.array(local, "datetime64[us]").reshape(np.shape(values))

    def __str__(self) -> str:
        return f"column {self.name!r}"


def read_cells(
    name: Hashable, cells: np.ndarray, origin: int | None = None
) -> tuple[Column, np.ndarray]:
    """Describe and code a 1-D array of any dtype. Dates count from `origin`, or the earliest."""
    kind = cells.dtype.kind
    if kind in "Mm":
        return _read_times(name, cells, origin)
    if kind not in "biuf":
        return _read_objects(name, cells.tolist(), origin)
    if kind in "iu" and cells.size:
        return whole_column(name, int(cells.min()), int(cells.max())), cells.astype(np.float64)
    resolution = float(np.finfo(cells.dtype).eps) if kind == "f" else 0.0
    column = Column(name, "boolean" if kind == "b" else "number", resolution=resolution)
    return column, cells.astype(np.float64)


def whole_column(name: Hashable, low: int, high: int) -> Column:
    """A column of whole numbers; refused if their differences would be lost in float64."""
    largest = max(-low, high)
    column = Column(name, rounded=largest > EXACT_INTEGERS)
    if largest > EXACT_INTEGERS and 0 < high - low < largest >> 23:
        raise ValueError(
            f"{column} holds whole numbers from {low} to {high}, too close together at that size "
            "for float64 to tell apart. Subtract an offset, or give identifiers a categorical "
            "dtype."
        )
    return column


def require_exact(column: Column) -> None:
    if column.rounded:
        raise ValueError(
            f"{column} holds whole numbers above 2**53, which float64 cannot test for equality. "
            "Store identifiers as text or categories, and declare them nominal."
        )


def sorted_levels(cells: Sequence[Any]) -> tuple[Any, ...]:
    """The distinct values: numbers by size, then the rest by their text."""
    distinct = dict.fromkeys(cells)
    return tuple(sorted(distinct, key=lambda x: (0, x) if isinstance(x, Real) else (1, str(x))))


def code_levels(cells: Sequence[Any], levels: Sequence[Any]) -> np.ndarray:
    """Each cell's position in `levels`; NaN where it is not there."""
    position = {level: float(code) for code, level in enumerate(levels)}
    return np.fromiter(map(position.get, cells, repeat(np.nan)), np.float64, len(cells))


def kind_of(cell_type: type) -> Kind | None:
    """The kind of column that values of this Python type make; None if they make none."""
    kinds: list[tuple[Any, Kind]] = [
        (bool | np.bool_, "boolean"),
        (dt.date | np.datetime64, "date"),
        (dt.timedelta | dt.time | np.timedelta64, "duration"),
        (Real | Decimal, "number"),
    ]
    if hasattr(cell_type, "to_timestamp"):
        return "date"
    for types, kind in kinds:
        if issubclass(cell_type, types):
            return kind
    nested = issubclass(cell_type, complex | np.complexfloating | tuple) or _is_array(cell_type)
    return "nominal" if issubclass(cell_type, Hashable) and not nested else None


def _is_array(cell_type: type) -> bool:
    return hasattr(cell_type, "ndim") and not issubclass(cell_type, np.generic)


def _unwrapped(cell: Any) -> Any:
    """The plain value of an Arrow scalar or 0-d tensor, so that equal cells make one level."""
    if hasattr(cell, "as_py"):
        return cell.as_py()
    return plain_cells(cell) if _is_array(type(cell)) and not cell.ndim else cell


def plain_cells(x: Any) -> Any:
    """An array or tensor as a list of its cells; a 0-d one as its cell. Others are unchanged."""
    if not hasattr(x, "ndim") or isinstance(x, np.generic):
        return x
    if is_backend_array(x) and not np.ma.isMaskedArray(x):
        x = to_host(x)
        # tolist() would turn times into integers.
        return x[()] if not x.ndim else list(x) if x.dtype.kind in "Mm" else x
    return x.tolist() if hasattr(x, "tolist") else x


def is_missing(cell: Any) -> bool:
    # NaN and NaT differ from themselves; pandas' NA answers a comparison with itself.
    return (
        cell is None
        or (unequal := cell != cell) is True
        or unequal is np.True_
        or (unequal is cell and not isinstance(cell, bool | np.bool_))
    )


def without_missing(cells: list[Any]) -> tuple[list[Any], np.ndarray]:
    """The cells that are not missing, as plain values, and a mask of them."""
    if any(_is_array(kind) or hasattr(kind, "as_py") for kind in set(map(type, cells))):
        cells = list(map(_unwrapped, cells))
    present = [type(cell) is str or not is_missing(cell) for cell in cells]
    return list(compress(cells, present)), np.array(present, dtype=bool)


def _read_objects(
    name: Hashable, cells: list[Any], origin: int | None
) -> tuple[Column, np.ndarray]:
    given, present = without_missing(cells)
    types = set(map(type, given))
    kinds = {kind_of(cell_type) for cell_type in types}
    if None in kinds:
        odd = next(cell for cell in given if kind_of(type(cell)) is None)
        raise TypeError(
            f"{Column(name)} holds values of type {type(odd).__name__}. Cells must be real "
            "numbers, text, booleans, dates, or vectors of numbers that all have one length: split "
            "the column up, or leave it out."
        )
    if kinds == {"boolean"}:
        column, values = read_cells(name, np.array(given, dtype=bool))
    elif kinds <= {"number", "boolean"}:
        column, values = read_cells(name, np.array(given, dtype=np.float64))
        if given and all(issubclass(cell_type, Integral) for cell_type in types):
            column = whole_column(name, int(min(given)), int(max(given)))
    elif kinds in ({"date"}, {"duration"}):
        column, values = _read_times(name, np.array([_numpy_time(cell) for cell in given]), origin)
        column = in_zone_of(column, given)
    else:
        levels = sorted_levels(given)
        column = Column(name, "nominal" if len(kinds) == 1 else "mixed", levels)
        values = code_levels(given, levels)
    return column, with_missing(values, present)


def in_zone_of(column: Column, cells: list[Any]) -> Column:
    """The column with the time zone of these of its cells; or with UTC, if they have several."""
    zones = {
        zone_name(cell.tzinfo) or int(offset.total_seconds())
        for cell in cells
        if isinstance(cell, dt.datetime) and (offset := cell.utcoffset()) is not None
    }
    return replace(column, zone=0 if len(zones) > 1 else next(iter(zones), None))


def with_missing(values: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Spread `values` over the present cells, with NaN in the others."""
    spread = np.full(present.shape, np.nan)
    spread[present] = values
    return spread


def _numpy_time(cell: Any) -> np.generic:
    if isinstance(cell, np.generic):
        return cell
    if hasattr(cell, "to_timestamp"):
        cell = cell.to_timestamp()
    if isinstance(cell, dt.time):
        cell = dt.datetime.combine(dt.date.min, cell, None) - dt.datetime.min
    if isinstance(cell, dt.timedelta):
        return np.timedelta64(cell, "us")
    if isinstance(cell, dt.datetime) and cell.tzinfo is not None:
        cell = cell.astimezone(dt.UTC).replace(tzinfo=None)
    return np.datetime64(cell, "us")


def _read_times(name: Hashable, cells: np.ndarray, origin: int | None) -> tuple[Column, np.ndarray]:
    present = ~np.isnat(cells)
    if cells.dtype.kind == "m":
        if np.datetime_data(cells.dtype)[0] in "YM":
            cells = cells.astype("timedelta64[s]")
        return Column(name, "duration"), cells / np.timedelta64(1, "D")
    cells = cells[present]
    if not cells.size:
        return Column(name, "date"), with_missing(np.empty(0), present)
    # Split into whole days and a remainder, since int64 nanoseconds overflow after 292 years.
    whole = cells.astype("datetime64[D]")
    days = whole.astype(np.int64)
    rest = (cells - whole).astype("timedelta64[ns]").astype(np.int64)
    if origin is None:
        origin = int(days[cells.argmin()]) * NANOSECONDS_PER_DAY + int(rest[cells.argmin()])
    first_day, first_rest = divmod(origin, NANOSECONDS_PER_DAY)
    since = (days - first_day) * float(NANOSECONDS_PER_DAY) + (rest - first_rest)
    return Column(name, "date", origin=origin), with_missing(since / NANOSECONDS_PER_DAY, present)
