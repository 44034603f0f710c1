"""Writing new cells into a column or an array, in its own dtype where that can hold them."""

import datetime as dt
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from arrayclust.backend.arrays import Array
from arrayclust.backend.namespace import array_namespace
from arrayclust.table.columns import EXACT_INTEGERS, kind_of


def with_cells(
    old: nw.Series[Any], mask: np.ndarray, cells: list[Any], levels: Sequence[Any]
) -> nw.Series[Any]:
    """The column with `cells` under the mask. Any new category takes its place from `levels`."""
    native = old.to_native()
    if hasattr(getattr(native, "dtype", None), "pyarrow_dtype"):
        arrow = nw.from_native(native.array.__arrow_array__(), series_only=True)
        filled = with_cells(arrow, mask, cells, levels).to_native()
        wrapped = nw.get_native_namespace(old).arrays.ArrowExtensionArray(filled)
        return nw.from_native(type(native)(wrapped), series_only=True)
    if _kinds(cells) == {"date"} and (known := old.drop_nulls().to_list()):
        cells = [_date_like(known[0], old.dtype, cell) for cell in cells]
    holds = _holds(old, cells)
    if holds and old.dtype.is_numeric():
        cells = list(map(int if old.dtype.is_integer() else float, cells))
    new = iter(cells)
    values = [next(new) if hit else cell for cell, hit in zip(old.to_list(), mask, strict=True)]
    if old.dtype in (nw.Categorical, nw.Enum):
        made = _categorical(old, values, levels)
    elif holds:
        made = _series(old, values, _dtype(old))
    elif "number" in (kinds := _kinds(values)) and kinds <= {"number", "boolean"}:
        is_nullable = old.implementation.is_pandas_like() and old.dtype.is_integer()
        made = _series(old, list(map(float, values)), "Float64" if is_nullable else None)
    else:
        made = _series(old, values, None)
    return nw.from_native(made, series_only=True)


def _date_like(known: Any, dtype: Any, cell: Any) -> Any:
    """A time in UTC, in the form of the column's `known` cell and as finely as it holds one."""
    if not isinstance(cell, dt.datetime):
        return cell
    if type(known) is dt.date:
        return cell.date()
    if getattr(dtype, "time_unit", None) in ("s", "ms"):
        cell = cell.replace(microsecond=0)
    zone = getattr(known, "tzinfo", None)
    return cell if zone is None else cell.replace(tzinfo=dt.UTC).astimezone(zone)


def _kinds(cells: list[Any]) -> set[Any]:
    return set(map(kind_of, set(map(type, cells))))


def _holds(column: nw.Series[Any], cells: list[Any]) -> bool:
    """Whether the column's dtype takes these cells. A wholly missing one may be of any dtype."""
    dtype, kinds = column.dtype, _kinds(cells)
    # narwhals does not know pandas' sparse and half floats, and takes some objects for text.
    own = _dtype(column) if column.implementation.is_pandas_like() else None
    if own == np.dtype(object):
        # Decimals and floats cannot be added to each other.
        has_decimals = any(isinstance(cell, Decimal) for cell in column.to_list())
        return not (has_decimals or column.is_null().all())
    if dtype.is_integer() and kinds == {"number"}:
        # Int128 is the only type that NumPy lacks.
        name = str(dtype).lower().replace("128", "64")
        return _are_whole(np.array(cells, dtype=np.float64), np.dtype(name))
    if dtype.is_float() or getattr(own, "kind", None) == "f":
        return kinds == {"number"}
    if isinstance(dtype, nw.Duration) and kinds == {"duration"}:
        unit = dt.timedelta(microseconds={"s": 10**6, "ms": 10**3}.get(dtype.time_unit, 1))
        return not any(cell % unit for cell in cells)
    if dtype in (nw.Date, nw.Datetime) or str(own).startswith("period"):
        return kinds == {"date"}
    if dtype == nw.String:
        return all(isinstance(cell, str) for cell in cells)
    return dtype == nw.Boolean and kinds == {"boolean"}


def _are_whole(values: Array, dtype: Any) -> bool:
    """Whether these floats are exactly values of an integer or boolean dtype."""
    xp = array_namespace(values)
    low, high = (0, 1) if dtype == xp.bool else (xp.iinfo(dtype).min, xp.iinfo(dtype).max)
    in_range = (values >= max(low, -EXACT_INTEGERS)) & (values <= min(high, EXACT_INTEGERS))
    return bool(xp.all(in_range & (values == xp.round(values))))


def _dtype(column: nw.Series[Any]) -> Any:
    native = column.to_native()
    return native.type if column.implementation.is_pyarrow() else native.dtype


def _series(like: nw.Series[Any], values: list[Any], dtype: Any) -> Any:
    """A column of the same library, in one of that library's dtypes; with None it infers one."""
    library = nw.get_native_namespace(like)
    if like.implementation.is_pyarrow():
        return library.chunked_array([library.array(values, type=dtype)])
    return library.Series(values, dtype=dtype)


def _categorical(old: nw.Series[Any], values: list[Any], levels: Sequence[Any]) -> Any:
    """With the old categories, and whichever of the values those lack."""
    library, dtype = nw.get_native_namespace(old), _dtype(old)
    if old.implementation.is_polars() and old.dtype == nw.Categorical:
        return library.Series(values).cast(dtype)
    if old.implementation.is_pyarrow():
        chunks = old.to_native().chunks
        own = [x for chunk in chunks for x in chunk.dictionary.drop_null().to_pylist()]
    else:
        own = dtype.categories.to_list()
    if is_wider := not set(own).issuperset(values):
        used = {*own, *values}
        own = [*filter(used.__contains__, levels), *own, *values]
    own = list(dict.fromkeys(own))
    if old.implementation.is_pyarrow():
        position = {level: code for code, level in enumerate(own)}
        codes = library.array([position[value] for value in values], dtype.index_type)
        words = library.array(own, None if is_wider else dtype.value_type)
        encoded = library.DictionaryArray.from_arrays(codes, words, ordered=dtype.ordered)
        return library.chunked_array([encoded])
    if is_wider:
        is_polars = old.implementation.is_polars()
        dtype = library.Enum(own) if is_polars else library.CategoricalDtype(own, dtype.ordered)
    return _series(old, values, dtype)


def in_dtype(values: Array, dtype: Any) -> Array:
    """Float64 `values` in a dtype of their own library, if it can hold them."""
    xp = array_namespace(values)
    if xp.isdtype(dtype, "real floating") or (
        xp.isdtype(dtype, ("integral", "bool")) and _are_whole(values, dtype)
    ):
        return xp.astype(values, dtype, copy=False)
    return values
