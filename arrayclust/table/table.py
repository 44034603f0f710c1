"""Reading any table, and refusing cells that are not numbers."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from array_api_compat import array_namespace, is_dask_array

from arrayclust.backend.arrays import Array, first_true, to_host
from arrayclust.backend.chunks import in_row_chunks
from arrayclust.backend.selection import home, is_backend_array
from arrayclust.table.columns import Column, kind_of, read_cells, whole_column, with_gaps


@dataclass(frozen=True)
class Schema:
    """A table's columns. Those of an array are not `named`: their names are their positions."""

    columns: tuple[Column, ...]
    named: bool = False


@dataclass(frozen=True)
class Table:
    """(n, d) float64 `values`, NaN for a gap, where the input lives. Perhaps not a copy."""

    values: Array
    schema: Schema
    row_names: np.ndarray | None = None
    was_flat: bool = False
    # The narwhals frame that it was read from, if any.
    frame: Any = None

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.schema.columns

    def cell(self, row: int, column: int) -> str:
        return f"{row_label(row, self.row_names)}, {self.columns[column]}"


def row_label(row: int, names: np.ndarray | None) -> str:
    """A row by its position, and by its name where that says more."""
    name = row if names is None else names[row : row + 1].tolist()[0]
    return f"row {row}" if str(name) == str(row) else f"row {row} ({name!r})"


def read_table(
    data: Any, like: Mapping[Hashable, Column] | None = None, *, lazy: bool = False
) -> Table:
    """Read an array, a list of rows or a frame. A flat list is one column.

    Dates count from the origins of the columns in `like`. Of a frame that has some of those
    columns, no others are read. A Dask array is computed, unless it may stay `lazy`.
    """
    if isinstance(data, Table):
        return data
    origins = {name: c.origin for name, c in (like or {}).items() if c.kind == "date"}
    if isinstance(data, list | tuple | range):
        return _read_array(_rows_to_array(data), origins)
    if is_dask_array(data):
        if not lazy:
            return _read_array(data.compute(), origins)
        if data.ndim not in (1, 2) or data.dtype.kind not in "biuf":
            raise TypeError(
                f"A Dask array must hold rows of plain numbers, but this has shape {data.shape} "
                f"and dtype {data.dtype}. Convert it, as in table.astype(float)."
            )
        chunked = in_row_chunks(data[:, None] if data.ndim == 1 else data)
        return replace(_read_array(chunked, origins), was_flat=data.ndim == 1)
    if is_backend_array(data):
        return _read_array(data, origins)
    if hasattr(data, "to_dask_array"):
        raise TypeError(
            "This is a Dask frame. Pass table.to_dask_array(lengths=True) to keep its numbers "
            "lazy, or table.compute()."
        )
    from arrayclust.table import frames

    if (frame := frames.as_frame(data)) is not None:
        index = frames.saved_index(frame)
        present = [name for name in frame.columns if name not in index]
        _refuse_empty(len(frame), len(present))
        wanted = [name for name in present if name in (like or ())] or present
        read = [frames.read_series(frame.get_column(name), origins.get(name)) for name in wanted]
        table = _assemble(read, len(frame), named=True)
        return replace(table, row_names=frames.row_names(frame), frame=frame)
    if hasattr(data, "__array__") and not hasattr(data, "schema"):
        return _read_array(np.asanyarray(data), origins)
    raise TypeError(
        f"Cannot read a {type(data).__name__} as a table. Pass a dense 2-D array, a list of rows, "
        "or a pandas, polars or pyarrow table."
    )


def _rows_to_array(rows: Any) -> np.ndarray:
    rows = [to_host(row) if is_backend_array(row) else row for row in rows]
    widths = [len(row) if isinstance(row, list | tuple | np.ndarray) else 1 for row in rows]
    for row, width in enumerate(widths):
        if width != widths[0]:
            raise ValueError(
                f"row {row} has {width} values but row 0 has {widths[0]}. Give every row the "
                "same columns, with None for a gap."
            )
    # As objects, or one text cell would turn every number into text.
    return np.array(rows, dtype=object)


def _refuse_empty(n: int, d: int) -> None:
    if not (n and d):
        raise ValueError(f"The table is empty: it has {n} rows and {d} columns.")


def _read_array(x: Array, origins: Mapping[Hashable, int]) -> Table:
    fields = getattr(x.dtype, "names", None)
    if fields and x.ndim == 1:
        _refuse_empty(x.shape[0], len(fields))
        return _assemble(
            [_read_masked(name, x[name], origins.get(name)) for name in fields],
            x.shape[0],
            named=True,
        )
    if x.ndim not in (1, 2):
        raise ValueError(
            f"A table has 2 dimensions, rows and columns; this array has shape {tuple(x.shape)}."
        )
    xp, flat = array_namespace(x), x.ndim == 1
    x = x[:, None] if flat else x
    n, d = x.shape
    _refuse_empty(n, d)
    if isinstance(x, np.ndarray):
        if x.dtype.kind not in "biuf" or np.ma.is_masked(x):
            read = [_read_masked(j, x[:, j], origins.get(j)) for j in range(d)]
            return _assemble(read, n, named=False, flat=flat)
        x = np.asarray(x, dtype=x.dtype.newbyteorder("="))
    elif xp.isdtype(x.dtype, "complex floating"):
        raise TypeError("The table holds complex numbers. Give their parts as separate columns.")
    columns = tuple(Column(j, "boolean" if x.dtype == xp.bool else "number") for j in range(d))
    if xp.isdtype(x.dtype, "real floating"):
        resolution = float(xp.finfo(x.dtype).eps)
        columns = tuple(Column(j, resolution=resolution) for j in range(d))
    if xp.isdtype(x.dtype, "integral"):
        lows, highs = to_host(xp.min(x, axis=0)).tolist(), to_host(xp.max(x, axis=0)).tolist()
        columns = tuple(map(whole_column, range(d), lows, highs))
    if is_dask_array(x) and isinstance(x._meta, np.ma.MaskedArray):
        x = x.map_blocks(
            lambda chunk: np.ma.filled(chunk.astype(float), np.nan), meta=np.empty((0, 0))
        )
    return Table(
        x if x.dtype == xp.float64 else xp.astype(x, xp.float64), Schema(columns), was_flat=flat
    )


def _read_masked(
    name: Hashable, cells: np.ndarray, origin: int | None
) -> tuple[Column, np.ndarray]:
    present = ~np.ma.getmaskarray(cells)
    column, values = read_cells(name, np.asarray(cells)[present], origin)
    return column, with_gaps(values, present.reshape(-1))


def _assemble(
    read: list[tuple[Column, np.ndarray]],
    n: int,
    *,
    named: bool,
    flat: bool = False,
) -> Table:
    values = np.empty((n, len(read)))
    for j, (_, cells) in enumerate(read):
        values[:, j] = cells
    return Table(values, Schema(tuple(column for column, _ in read), named), was_flat=flat)


def decode(codes: Array, meanings: Any) -> Array:
    """Replace each code with the number at its position in `meanings`. Gaps stay gaps."""
    xp = array_namespace(codes)
    lookup = home(codes).asarray(np.array([*meanings, np.nan], dtype=np.float64))
    return lookup[xp.astype(xp.where(xp.isnan(codes), float(len(meanings)), codes), xp.int64)]


def odd_cell(table: Table, j: int) -> str | None:
    """Where coded column `j` first holds something that is not a number, in words."""
    levels = table.columns[j].levels
    odd = [kind_of(type(level)) not in ("number", "boolean") for level in levels]
    # "n/a" among numerals is the likelier cause than the numerals.
    words = [is_odd and not _is_numeral(level) for is_odd, level in zip(odd, levels, strict=True)]
    for suspects in (words, odd):
        if at := first_true(decode(table.values[:, j], suspects) == 1):
            return f"{table.cell(at[0], j)} holds {levels[int(table.values[at[0], j])]!r}"
    return None


def _is_numeral(level: Any) -> bool:
    return str(level).lstrip("+-").replace(".", "", 1).isdigit()


def numbers(table: Table, needed_by: str, way_out: str) -> Array:
    """The values of a table that must hold finite numbers throughout."""
    xp = array_namespace(table.values)
    for j, column in enumerate(table.columns):
        if column.is_coded:
            cause = odd_cell(table, j)
            cause = f"{cause}, which is text or a category" if cause else f"{column} is categorical"
            raise TypeError(f"{cause}, but {needed_by} needs numbers. {way_out}")
    # The extremes show a flaw without a mask the size of the table.
    finite = xp.isfinite(xp.min(table.values)) & xp.isfinite(xp.max(table.values))
    if not finite and (at := first_true(~xp.isfinite(table.values))):
        if xp.isnan(table.values[at]):
            raise ValueError(
                f"{table.cell(*at)} is missing (NaN), but {needed_by} needs every value. {way_out}"
            )
        raise infinite_cell(table, *at)
    return table.values


def refuse_dates(table: Table, needed_by: str) -> None:
    if dates := [column for column in table.columns if column.kind == "date"]:
        raise TypeError(
            f"{dates[0]} holds dates, but {needed_by} depends on where zero is. Subtract a date "
            "of your choice."
        )


def measurements(table: Table, needed_by: str) -> Array:
    """`numbers`, for a method whose results are in the columns' own units."""
    refuse_dates(table, needed_by)
    way_out = "Fill or drop any gaps. For categories, use one_hot, or hclust with Gower's distance."
    return numbers(table, needed_by, way_out)


def infinite_cell(table: Table, row: int, column: int) -> ValueError:
    return ValueError(f"{table.cell(row, column)} is infinite. Replace it, or drop the row.")
