"""Reading any table into float64 values and a description of its columns."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
from array_api_compat import is_dask_array

from arrayclust.backend.arrays import Array, DaskArray, down_rows, to_host
from arrayclust.backend.chunks import in_row_chunks
from arrayclust.backend.memory import require_room
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.row_tiles import is_float32, widened
from arrayclust.backend.selection import backend_of, is_backend_array
from arrayclust.backend.tensors import is_tensor, short_resolution, viewed
from arrayclust.common.types import TableLike
from arrayclust.results.base import Result
from arrayclust.results.records import Record
from arrayclust.table.columns import Column, plain_cells, read_cells, whole_column, with_missing
from arrayclust.table.dense import densified, vector_names, vectors_in
from arrayclust.table.dicts import columns_of, is_records
from arrayclust.table.misreading.labelled_numbers import refuse_labelled_numbers
from arrayclust.table.misreading.text_columns import (
    refuse_false_categories,
    refuse_respelt,
    refuse_unread_missing,
)
from arrayclust.table.row_names import UNNAMED, RowNames, row_label

# Below this size, checking the free memory would take longer than reading the table.
LARGE_CELLS = 2**22
_INSTEAD_OF_RESULT = {
    "Tree": "Pass the table that it was made from, or its .dissimilarity where distances are "
    "taken. For its labels, use cutree(tree, k).",
    "Dissimilarity": "This function takes no distances; pass the table of rows.",
    "PCA": "Pass its .scores.",
    "KMeans": "Pass the table that it was fitted to, or its .labels or .centers.",
    "Medoids": "Pass the table that it was fitted to, or its .labels.",
    "Mixture": "Pass the table that it was fitted to, or its .labels or .means.",
}


@dataclass(frozen=True)
class Schema:
    """A table's columns. Those of an array are not `named`: their names are their positions."""

    columns: tuple[Column, ...]
    named: bool = False

    def record(self) -> Record:
        return {"columns": [dict(vars(column)) for column in self.columns], "named": self.named}

    @classmethod
    def from_record(cls, record: Record) -> "Schema":
        return cls(tuple(Column(**column) for column in record["columns"]), record["named"])


@dataclass(frozen=True)
class Table:
    """(n, d) float64 `values`, on the input's backend, with NaN for a missing value.

    If they are `borrowed` they are the caller's own array, which may be changed later. Only a
    reader that `keeps_float32` may get them as float32.
    """

    values: Array
    schema: Schema
    rows: RowNames = UNNAMED
    was_flat: bool = False
    borrowed: bool = False
    # The narwhals frame that it was read from, if any, and the names there of the columns read.
    frame: Any = None
    frame_columns: tuple[Hashable, ...] = ()

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.schema.columns

    @property
    def row_names(self) -> np.ndarray | None:
        return self.rows.names

    def cell(self, row: int, column: int) -> str:
        return f"{row_label(row, self.row_names)}, {self.columns[column]}"


def read_table(
    data: TableLike, *, lazy: bool = False, as_codes: bool = False, keeps_float32: bool = False
) -> Table:
    """Read an array, a list of rows or a frame. A flat list is one column.

    A Dask array is computed, unless it may stay `lazy`. `as_codes` says that cells are only tested
    for equality, so that numbers held as text do no harm. A caller that `keeps_float32` widens
    such an array itself, as it reads the rows.
    """
    table = read_unchecked(data, lazy=lazy, keeps_float32=keeps_float32)
    return table if isinstance(data, Table) else with_text_checked(table, as_codes=as_codes)


def with_text_checked(
    table: Table, declared: Collection[int] = (), *, as_codes: bool = False
) -> Table:
    """Refuse what only looks like categories, except in the columns `declared` to be such."""
    columns = tuple(
        replace(column, declared="argument") if j in declared else column
        for j, column in enumerate(table.columns)
    )
    texts = [j for j, column in enumerate(columns) if column.is_plain_text]
    if table.frame is not None:
        from arrayclust.table.misreading.file_layout import refuse_misread

        refuse_misread(table.frame, columns, table.values)
    for j in [] if as_codes else texts:
        refuse_false_categories(columns[j], table.values[:, j], partial(table.cell, column=j))
    for j, column in enumerate(columns):
        is_categorical = column.declared == "dtype" or column.kind == "ordered"
        if is_categorical and column.declared != "argument" and not as_codes:
            refuse_labelled_numbers(column, table.values[:, j])
    for j in texts:
        refuse_respelt(columns[j])
        if table.frame is not None and not table.frame.implementation.is_pandas_like():
            refuse_unread_missing(columns[j])
    return replace(table, schema=replace(table.schema, columns=columns))


def refuse_result(data: object) -> None:
    """A tree converts to its linkage matrix, which must not be clustered by mistake."""
    if isinstance(data, Result):
        kind = type(data).__name__
        advice = _INSTEAD_OF_RESULT.get(kind, "Pass the table that it was made from.")
        raise TypeError(f"A {kind} is a result, not a table. {advice}")


def read_unchecked(
    data: TableLike,
    like: Mapping[Hashable, Column] | None = None,
    *,
    lazy: bool = False,
    keep: Collection[Hashable] = (),
    keeps_float32: bool = False,
) -> Table:
    """`read_table`, with all text taken for categories.

    Dates count from the origins of the columns in `like`. Of a frame that has some of those
    columns, no others are read. They and those in `keep` are data, even if they are unnamed.
    """
    table = data if isinstance(data, Table) else _read(data, like, lazy=lazy, keep=keep)
    if not is_float32(table.values):
        return table
    # Even a caller that keeps float32 needs about one more table of them, which is half the room.
    n, d = table.shape
    _require_room(n // 2 if keeps_float32 else n, d, table.values)
    if keeps_float32:
        return table
    return replace(table, values=widened(table.values), borrowed=False)


def _read(
    data: TableLike,
    like: Mapping[Hashable, Column] | None,
    *,
    lazy: bool,
    keep: Collection[Hashable],
) -> Table:
    refuse_result(data)
    data = densified(data)
    origins = {name: c.origin for name, c in (like or {}).items() if c.kind == "date"}
    if isinstance(data, Mapping) or is_records(data):
        return _read_dict(cast(Any, data), like, origins)
    if isinstance(data, list | tuple | range):
        return _read_array(_rows_to_array(data), origins)
    if is_dask_array(data):
        return _read_dask(data, origins, lazy)
    if is_backend_array(data):
        return _read_tensor(data, origins) if short_resolution(data) else _read_array(data, origins)
    if hasattr(data, "to_dask_array"):
        raise TypeError(
            "This is a Dask frame. Pass table.to_dask_array(lengths=True) to keep its numbers "
            "lazy, or table.compute()."
        )
    from arrayclust.table import frames
    from arrayclust.table.misreading import file_layout

    if (frame := frames.as_frame(data)) is not None:
        frame = frames.with_vectors_spread(frame)
        index, present = file_layout.index_and_data(frame, {*keep, *(like or ())})
        _refuse_empty(len(frame), len(present))
        names = [name for name in present if name in (like or ())] or present
        _require_room(2 * len(frame), len(names), np.empty(0))
        columns, values = frames.read_columns(frame, names, origins)
        table = Table(values, Schema(columns, True))
        return replace(
            table, rows=frames.row_names(frame, index), frame=frame, frame_columns=tuple(names)
        )
    if is_tensor(data) and not hasattr(data, "schema"):
        return _read_tensor(data, origins)
    raise TypeError(
        f"Cannot read a {type(data).__name__} as a table. Pass a 2-D array, a list of rows, "
        "a dict of columns, or a pandas, polars or pyarrow table."
    )


def _require_room(n: int, d: int, like: Array) -> None:
    if n * d > LARGE_CELLS:
        way_out = "Take a sample, or give kmeans, mclust or pca a Dask array, which they stream."
        require_room(n * d, backend_of(like), "Reading the table", way_out)


def _read_dict(
    data: Mapping[Any, Any] | Sequence[Any],
    like: Mapping[Hashable, Column] | None,
    origins: Mapping[Hashable, int],
) -> Table:
    columns: dict[Hashable, np.ndarray] = {}
    for name, cells in (given := columns_of(data)).items():
        if (block := vectors_in(cells)) is None:
            columns[name] = cells
        else:
            columns |= zip(vector_names(name, block.shape[1], given), block.T, strict=True)
    _refuse_empty(n := max(map(len, columns.values()), default=0), len(columns))
    names = [name for name in columns if name in (like or ())] or columns
    read = [_read_masked(name, columns[name], origins.get(name)) for name in names]
    return _assemble(read, n, named=True)


def _read_tensor(data: Any, origins: Mapping[Hashable, int]) -> Table:
    table = _read_array(viewed(data), origins)
    if (resolution := short_resolution(data)) is None:
        return table
    columns = tuple(replace(column, resolution=resolution) for column in table.columns)
    return replace(table, schema=Schema(columns))


def _read_dask(data: DaskArray, origins: Mapping[Hashable, int], lazy: bool) -> Table:
    if not lazy:
        _require_room(int(np.nan_to_num(data.size)), 1, data)
        return _read_array(data.compute(), origins)
    if data.ndim not in (1, 2) or data.dtype.kind not in "biuf":
        raise TypeError(
            f"A Dask array must hold rows of plain numbers, but this has shape {data.shape} "
            f"and dtype {data.dtype}. Convert it, as in table.astype(float)."
        )
    chunked = in_row_chunks(data[:, None] if data.ndim == 1 else data)
    return replace(_read_array(chunked, origins), was_flat=data.ndim == 1)


def _rows_to_array(rows: Iterable[Any]) -> np.ndarray:
    rows = [plain_cells(row) for row in rows]
    widths = [len(row) if isinstance(row, list | tuple | np.ndarray) else 1 for row in rows]
    for row, width in enumerate(widths):
        if width != widths[0]:
            raise ValueError(
                f"row {row} has {width} values but row 0 has {widths[0]}. Give every row the "
                "same columns, with None for a missing value."
            )
    if rows and all(type(row) is np.ndarray and row.dtype.kind == "f" for row in rows):
        return np.array(rows)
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
    borrowed = x.dtype == xp.float64 or (is_float32(x) and not is_dask_array(x))
    if not (borrowed or is_dask_array(x)):
        _require_room(n, d, x)
    resolution = float(xp.finfo(x.dtype).eps) if xp.isdtype(x.dtype, "real floating") else 0.0
    columns = tuple(
        Column(j, "boolean" if x.dtype == xp.bool else "number", resolution=resolution)
        for j in range(d)
    )
    if xp.isdtype(x.dtype, "integral"):
        lows, highs = (to_host(down_rows(end, x)).tolist() for end in (xp.min, xp.max))
        columns = tuple(map(whole_column, range(d), lows, highs))
    if is_dask_array(x) and isinstance(x._meta, np.ma.MaskedArray):
        x = x.map_blocks(
            lambda chunk: np.ma.filled(chunk.astype(float), np.nan), meta=np.empty((0, 0))
        )
    values = x if borrowed else xp.astype(x, xp.float64)
    return Table(values, Schema(columns), was_flat=flat, borrowed=borrowed)


def _read_masked(
    name: Hashable, cells: np.ndarray, origin: int | None
) -> tuple[Column, np.ndarray]:
    present = ~np.ma.getmaskarray(cells)
    column, values = read_cells(name, np.asarray(cells)[present], origin)
    return column, with_missing(values, present.reshape(-1))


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


def decode(codes: Array, meanings: Sequence[Any] | np.ndarray) -> Array:
    """Replace each code with the number at its position in `meanings`. NaN stays NaN."""
    xp = array_namespace(codes)
    lookup = backend_of(codes).asarray(np.array([*meanings, np.nan], dtype=np.float64))
    return lookup[xp.astype(xp.where(xp.isnan(codes), float(len(meanings)), codes), xp.int64)]
