"""pandas, polars and pyarrow tables, through narwhals."""

import re
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.exceptions import DuplicateError

from arrayclust.table.columns import (
    Column,
    code_levels,
    read_cells,
    sorted_levels,
    with_gaps,
    without_gaps,
)


def as_frame(data: object) -> nw.DataFrame[Any] | None:
    """`data` as a narwhals frame, or None if it is no frame or series."""
    try:
        frame: Any = nw.from_native(data, allow_series=True, pass_through=True)
    except DuplicateError as error:
        raise ValueError(f"The table repeats a column name; rename one. {error}") from None
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("The table is a lazy query. Collect it first, as in table.collect().")
    if isinstance(frame, nw.Series):
        return frame.to_frame()
    return frame if isinstance(frame, nw.DataFrame) else None


def saved_index(frame: nw.DataFrame[Any]) -> list[str]:
    """The columns in which Arrow saved a pandas index."""
    if nw.maybe_get_index(frame) is not None:
        return []
    metadata = getattr(getattr(frame.to_native(), "schema", None), "pandas_metadata", None) or {}
    listed = metadata.get("index_columns", ())
    return [c for c in frame.columns if c in listed or re.fullmatch(r"__index_level_\d+__", c)]


def row_names(frame: nw.DataFrame[Any]) -> np.ndarray | None:
    """A copy of the pandas index, where there is one."""
    if (index := nw.maybe_get_index(frame)) is not None:
        return np.array(index, dtype=None if index.dtype.kind in "iu" else object)
    if not (saved := saved_index(frame)):
        return None
    names = frame.select(saved).rows() if len(saved) > 1 else frame[saved[0]].to_list()
    return np.fromiter(names, object, len(frame))


def read_series(series: nw.Series[Any], origin: int | None) -> tuple[Column, np.ndarray]:
    """Describe and code one column."""
    name, native = series.name, series.to_native()
    if hasattr(getattr(native, "dtype", None), "pyarrow_dtype"):
        # narwhals cannot see the order of a dictionary through pandas' wrapper.
        series = nw.from_native(native.array.__arrow_array__(), series_only=True)
    dtype = series.dtype
    # Gaps come out first: with them in, to_numpy() rounds integers and invents categories.
    if dtype.is_float() or dtype in _PLAIN:
        present = ~np.asarray(series.is_null().to_numpy(), dtype=bool)
        given = series if present.all() else series.drop_nulls()
        column, values = read_cells(name, given.to_numpy(), origin)
        return column, with_gaps(values, present)
    if dtype not in (nw.Categorical, nw.Enum):
        return read_cells(name, np.fromiter(series.to_list(), object, len(series)), origin)
    cells, present = without_gaps(series.to_list())
    if isinstance(dtype, nw.Enum):
        column = Column(name, "ordered", tuple(dtype.categories))
    elif nw.is_ordered_categorical(series):
        column = Column(
            name, "ordered", tuple(series.to_arrow().dictionary.drop_null().to_pylist())
        )
    else:
        column = Column(name, "nominal", sorted_levels(cells))
    return column, with_gaps(code_levels(cells, column.levels), present)


# The dtypes that every library turns into a NumPy array without loss.
_PLAIN = (
    *(nw.Int8, nw.Int16, nw.Int32, nw.Int64, nw.UInt8, nw.UInt16, nw.UInt32, nw.UInt64),
    *(nw.Boolean, nw.Date, nw.Datetime, nw.Duration),
)
