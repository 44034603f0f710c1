"""pandas, polars and pyarrow tables, through narwhals."""

from collections.abc import Collection, Hashable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.exceptions import DuplicateError

from arrayclust.table.columns import Column, code_levels, read_cells, with_gaps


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


def row_names(frame: nw.DataFrame[Any]) -> np.ndarray | None:
    """A copy of the pandas index, where there is one."""
    index = nw.maybe_get_index(frame)
    if index is None:
        return None
    return np.array(index, dtype=None if index.dtype.kind in "iu" else object)


def read_columns(
    frame: nw.DataFrame[Any], only: Collection[Hashable] | None
) -> list[tuple[Column, np.ndarray]]:
    """Describe and code each column, or those named."""
    return [
        _read_series(name, frame.get_column(name))
        for name in frame.columns
        if only is None or name in only
    ]


def _read_series(name: Hashable, series: nw.Series[Any]) -> tuple[Column, np.ndarray]:
    native = series.to_native()
    if hasattr(getattr(native, "dtype", None), "pyarrow_dtype"):
        # narwhals cannot see the order of a dictionary through pandas' wrapper.
        series = nw.from_native(native.array.__arrow_array__(), series_only=True)
    # Gaps come out first: with them in, to_numpy() rounds integers and invents categories.
    present = ~np.asarray(series.is_null().to_numpy(), dtype=bool)
    given = series if present.all() else series.drop_nulls()
    dtype = series.dtype
    if nw.is_ordered_categorical(series):
        levels = tuple(
            dtype.categories
            if isinstance(dtype, nw.Enum)
            else series.to_arrow().dictionary.to_pylist()
        )
        column, values = Column(name, "ordered", levels), code_levels(given.to_list(), levels)
    elif dtype == nw.Categorical:
        cells = given.to_list()
        levels = tuple(sorted(dict.fromkeys(cells), key=str))
        column, values = Column(name, "nominal", levels), code_levels(cells, levels)
    elif dtype.is_float() or dtype in _PLAIN:
        column, values = read_cells(name, given.to_numpy())
    else:
        column, values = read_cells(name, np.fromiter(given.to_list(), object, len(given)))
    return column, with_gaps(values, present)


# The dtypes that every library turns into a NumPy array without loss.
_PLAIN = (
    *(nw.Int8, nw.Int16, nw.Int32, nw.Int64, nw.UInt8, nw.UInt16, nw.UInt32, nw.UInt64),
    *(nw.Boolean, nw.Date, nw.Datetime, nw.Duration),
)
