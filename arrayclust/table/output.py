"""Building the frames that functions return."""

import datetime as dt
from collections import Counter
from collections.abc import Hashable, Mapping
from numbers import Number
from types import ModuleType
from typing import Any, Literal, get_args

import numpy as np

from arrayclust.common.arguments import choose
from arrayclust.common.types import Frame
from arrayclust.results.values import zone_name
from arrayclust.table.table import Table

Library = Literal["pandas", "polars", "pyarrow"]


def new_frame(index: str, labels: Any, columns: list[tuple[Any, Any]], library: Library) -> Frame:
    """A frame whose first column, `labels` under the name `index`, is the index in pandas."""
    frame = frame_of([(index, labels), *columns], library)
    return frame.set_index(index) if library == "pandas" else frame


def rows_frame(names: np.ndarray | None, columns: list[tuple[Any, Any]], library: Library) -> Frame:
    """A frame with a row for each of a table's. Their names are the index, or the column "row"."""
    names = np.arange(len(columns[0][1])) if names is None else names
    listed: Any = names.tolist() if names.dtype == object else names
    if library == "pandas":
        return frame_of(columns, library).set_axis(_imported(library).Index(listed))
    return frame_of([("row", listed), *columns], library)


def table_like(table: Table, replacements: Mapping[Hashable, list[tuple[Any, Any]]]) -> Frame:
    """The table's frame, with some columns each replaced by any number of named new ones."""
    import narwhals.stable.v2 as nw

    from arrayclust.table.misreading.file_layout import arrow_index

    frame, index = nw.maybe_reset_index(table.frame), nw.maybe_get_index(table.frame)
    # Arrow's index metadata is lost here, so index columns get the names that mark them as such.
    renamed = {name: f"__index_level_{i}__" for i, name in enumerate(arrow_index(frame))}
    columns: list[tuple[Any, Any]] = []
    for name in frame.columns:
        if name not in replacements:
            columns.append((renamed.get(name, name), frame.get_column(name)))
        for new, values in replacements.get(name, []):
            if isinstance(values, np.ndarray):
                series = nw.new_series("", values, backend=frame.implementation)
                has_nan = values.dtype.kind == "f" and np.isnan(values).any()
                values = series.fill_nan(None) if index is None and has_nan else series
            columns.append((new, values))
    # As native columns, or `from_dict` would infer the dtypes again and lose the categories.
    named = {name: series.to_native() for name, series in _by_name(columns).items()}
    native = nw.from_dict(named, backend=frame.implementation).to_native()
    if index is None:
        return native
    # Such as the name that pivot gives the columns.
    if native.columns.nlevels == len(titles := table.frame.to_native().columns.names):
        native.columns.names = titles
    return native.set_axis(index)


def frame_of(columns: list[tuple[Any, Any]], library: str) -> Frame:
    import narwhals.stable.v2 as nw

    library, named = choose("library", library, get_args(Library)), _by_name(columns)
    if library != "pandas":
        named = {str(name): _of_one_type(values) for name, values in named.items()}
    frame = nw.from_dict(named, backend=_imported(library))
    for name, values in named.items():
        # The oldest polars turns a list of dates to UTC.
        first = values[0] if library == "polars" and isinstance(values, list) and values else None
        if isinstance(first, dt.datetime) and (zone := zone_name(first.tzinfo)):
            frame = frame.with_columns(frame[name].dt.convert_time_zone(zone))
    return frame.to_native()


def _imported(library: str) -> ModuleType:
    try:
        if library == "pandas":
            import pandas as module
        elif library == "polars":
            import polars as module
        else:
            import pyarrow as module
    except ModuleNotFoundError as error:
        if error.name != library:
            raise
        others = " or ".join(repr(other) for other in get_args(Library) if other != library)
        raise ModuleNotFoundError(
            f"A {library} frame needs {library}, which is not installed. Run `pip install "
            f"{library}`, or pass library={others}.",
            name=library,
        ) from None
    return module


def _of_one_type(values: Any) -> Any:
    """Python objects as polars and Arrow can hold them: as text, unless of one plain type."""
    if not isinstance(values, list) and getattr(values, "dtype", None) != np.dtype(object):
        return values
    types = {type(value) for value in values if value is not None}
    is_plain = len(types) <= 1 and all(issubclass(own, _PLAIN) for own in types)
    return [x if is_plain or x is None else str(x) for x in values]


_PLAIN = (str, bytes, Number, np.generic, dt.date, dt.time, dt.timedelta)


def _by_name(columns: list[tuple[Any, Any]]) -> dict[Any, Any]:
    if not columns:
        raise ValueError("No column would be left: each has one level, and drop_first drops it.")
    name, count = Counter(name for name, _ in columns).most_common(1)[0]
    if count > 1:
        raise ValueError(
            f"Two columns of the result would be named {name!r}. Rename the column or level that "
            "one comes from."
        )
    return dict(columns)
