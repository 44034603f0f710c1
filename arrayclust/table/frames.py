"""pandas, polars, pyarrow and cuDF tables, through narwhals."""

import re
import sys
from collections.abc import Hashable, Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from itertools import groupby, pairwise
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.exceptions import DuplicateError

from arrayclust.backend.arrays import spans
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.tensors import without_cudf
from arrayclust.table.columns import (
    Column,
    code_levels,
    in_zone_of,
    read_cells,
    sorted_levels,
    with_missing,
    without_missing,
)
from arrayclust.table.dense import vector_names, vectors_in
from arrayclust.table.misreading.file_layout import arrow_metadata
from arrayclust.table.row_names import RowNames


def as_frame(data: object) -> nw.DataFrame[Any] | None:
    """`data` as a narwhals frame, or None if it is no frame or series."""
    native = _in_chunks(without_cudf(data))
    try:
        frame: Any = nw.from_native(native, allow_series=True, pass_through=True)
    except DuplicateError as error:
        raise ValueError(f"The table repeats a column name; rename one. {error}") from None
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("The table is a lazy query. Collect it first, as in table.collect().")
    if isinstance(frame, nw.Series):
        return frame.to_frame()
    return frame if isinstance(frame, nw.DataFrame) else None


def _in_chunks(data: object) -> Any:
    """An Arrow batch as a table, and an Arrow array as a column: narwhals takes only those."""
    if (pa := sys.modules.get("pyarrow")) is None:
        return data
    if isinstance(data, pa.RecordBatch):
        return pa.Table.from_batches([data])
    return pa.chunked_array([data]) if isinstance(data, pa.Array) else data


def with_vectors_spread(frame: nw.DataFrame[Any]) -> nw.DataFrame[Any]:
    """With each column of vectors, such as embeddings, as the columns "name[0]" and so on."""
    blocks = {
        name: block
        for name, dtype in frame.schema.items()
        if type(dtype) in (nw.List, nw.Array, nw.Object)
        and (block := vectors_in(frame.get_column(name).to_numpy())) is not None
    }
    if not blocks:
        return frame
    plain, parts = nw.maybe_reset_index(frame), []
    for is_block, names in groupby(frame.columns, blocks.__contains__):
        if not is_block:
            parts.append(plain[:, list(map(frame.columns.index, names))])
            continue
        for name in names:
            new = vector_names(name, blocks[name].shape[1], frame.columns)
            parts.append(nw.from_numpy(blocks[name], new, backend=frame.implementation))
    spread, index = nw.concat(parts, how="horizontal"), nw.maybe_get_index(frame)
    native = spread.to_native()
    if frame.implementation.is_pyarrow():
        native = native.replace_schema_metadata(frame.to_native().schema.metadata)
    return nw.from_native(native if index is None else native.set_axis(index), eager_only=True)


def row_names(frame: nw.DataFrame[Any], saved: list[Any]) -> RowNames:
    """The names in the columns that hold a `saved` index, or else a copy of the pandas index."""
    own = nw.maybe_get_index(frame)
    index = None if own is None else np.array(own, dtype=None if own.dtype.kind in "iu" else object)
    if not saved:
        return RowNames(_arrow_range(frame) if index is None else index)
    # Each round trip through a file adds an "Unnamed: 0.k" column; "Unnamed: 0" is the original.
    saved = [name for name in saved if not re.fullmatch(r"Unnamed: \d+\.\d+", name)] or saved
    columns = [frame.get_column(name).to_list() for name in saved]
    names = zip(*columns, strict=True) if len(columns) > 1 else columns[0]
    return RowNames(np.fromiter(names, object, len(frame)), index)


def _arrow_range(frame: nw.DataFrame[Any]) -> np.ndarray | None:
    """An index that Arrow saved as a range, unless it is only the rows' positions."""
    for index in arrow_metadata(frame):
        if isinstance(index, dict) and (index["start"], index["step"]) != (0, 1):
            names = np.arange(index["start"], index["stop"], index["step"])
            return names if len(names) == len(frame) else None
    return None


def read_columns(
    frame: nw.DataFrame[Any], names: list[Any], origins: Mapping[Hashable, int]
) -> tuple[tuple[Column, ...], np.ndarray]:
    """Describe and code these columns. The floats come in one call, as they may be thousands."""
    schema, columns, values = frame.schema, [], np.empty((len(frame), len(names)))
    position, floats = {name: at for at, name in enumerate(schema)}, []
    # pandas' extension types would turn the whole block into Python objects.
    plain = set(position)
    if frame.implementation.is_pandas_like():
        dtypes = zip(position, frame.to_native().dtypes, strict=True)
        plain = {name for name, dtype in dtypes if isinstance(dtype, np.dtype)}
    for j, name in enumerate(names):
        if name in plain and (resolution := _RESOLUTIONS.get(type(schema[name]))):
            column = Column(name, resolution=resolution)
            floats.append(j)
        else:
            column, values[:, j] = read_series(frame.get_column(name), origins.get(name))
        columns.append(column)
    if floats:
        block = frame[:, [position[names[j]] for j in floats]].to_numpy()
        where = slice(None) if len(floats) == len(names) else floats
        # In tiles, since a frame's values lie by column and ours by row.
        for rows in spans(len(frame), max(tile_cells(values) // len(floats), 64)):
            values[rows, where] = block[rows]
    return tuple(columns), values


def read_series(series: nw.Series[Any], origin: int | None) -> tuple[Column, np.ndarray]:
    """Describe and code one column."""
    name, native = series.name, series.to_native()
    if hasattr(getattr(native, "dtype", None), "pyarrow_dtype"):
        # narwhals cannot see the order of a dictionary through pandas' wrapper.
        series = nw.from_native(native.array.__arrow_array__(), series_only=True)
    dtype = series.dtype
    # Drop missing values first: with them, to_numpy() rounds integers and invents categories.
    if dtype.is_float() or dtype in _PLAIN:
        present = ~np.asarray(series.is_null().to_numpy(), dtype=bool)
        given = series if present.all() else series.drop_nulls()
        column, values = read_cells(name, given.to_numpy(), origin)
        if getattr(dtype, "time_zone", None):
            column = in_zone_of(column, given.head(1).to_list())
        return column, with_missing(values, present)
    if dtype not in (nw.Categorical, nw.Enum):
        return read_cells(name, np.fromiter(series.to_list(), object, len(series)), origin)
    cells, present = without_missing(series.to_list())
    if isinstance(dtype, nw.Enum):
        column = Column(name, "ordered", tuple(dtype.categories))
    # Before 1.32, polars called a Categorical ordered by its levels' first appearance.
    elif not series.implementation.is_polars() and nw.is_ordered_categorical(series):
        column = Column(name, "ordered", _ordered_levels(name, series))
    else:
        column = Column(name, "nominal", sorted_levels(cells), declared="dtype")
    return column, with_missing(code_levels(cells, column.levels), present)


def _ordered_levels(name: Hashable, series: nw.Series[Any]) -> tuple[Any, ...]:
    """The one order that agrees with the dictionary of every Arrow chunk."""
    chunks = getattr(series.to_native(), "chunks", None) or [series.to_arrow()]
    orders = list(dict.fromkeys(tuple(c.dictionary.drop_null().to_pylist()) for c in chunks))
    sorter: TopologicalSorter[Any] = TopologicalSorter({x: () for order in orders for x in order})
    steps = {step for order in orders for step in pairwise(order)}
    for lower, higher in steps:
        sorter.add(higher, lower)
    with suppress(CycleError):
        if steps.issuperset(pairwise(levels := tuple(sorter.static_order()))):
            return levels
    raise ValueError(
        f"The chunks of {Column(name)} give no single order of its levels: {orders[:4]}. Cast it "
        "to text, and list the levels from low to high in types= of gower."
    )


_RESOLUTIONS: dict[type, float] = {nw.Float32: 2.0**-23, nw.Float64: 2.0**-52}
# The dtypes that every library turns into a NumPy array without loss.
_PLAIN = (
    *(nw.Int8, nw.Int16, nw.Int32, nw.Int64, nw.UInt8, nw.UInt16, nw.UInt32, nw.UInt64),
    *(nw.Boolean, nw.Date, nw.Datetime, nw.Duration),
)
