"""Building the frames that functions return."""

from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Any, Literal

import numpy as np

from arrayclust.common.types import Frame
from arrayclust.table.table import Table

Library = Literal["pandas", "polars", "pyarrow"]


def new_frame(index: str, labels: Any, columns: list[tuple[Any, Any]], library: Library) -> Frame:
    """A frame whose first column, `labels` under the name `index`, is the index in pandas."""
    import narwhals.stable.v2 as nw

    named = _by_name([(index, labels), *columns])
    if library != "pandas":
        named = {str(name): values for name, values in named.items()}
    frame = nw.from_dict(named, backend=library).to_native()
    return frame.set_index(index) if library == "pandas" else frame


def table_like(
    table: Table, replacements: Mapping[Hashable, list[tuple[Any, np.ndarray]]]
) -> Frame:
    """The table's frame, with some columns each replaced by any number of named new ones."""
    import narwhals.stable.v2 as nw

    from arrayclust.table.file_layout import arrow_index

    frame, index = nw.maybe_reset_index(table.frame), nw.maybe_get_index(table.frame)
    # Arrow's index metadata is lost here, so index columns get the names that mark them as such.
    renamed = {name: f"__index_level_{i}__" for i, name in enumerate(arrow_index(frame))}
    columns: list[tuple[Any, Any]] = []
    for name in frame.columns:
        if name not in replacements:
            columns.append((renamed.get(name, name), frame.get_column(name)))
        for new, values in replacements.get(name, []):
            series = nw.new_series("", values, backend=frame.implementation)
            columns.append((new, series.fill_nan(None) if index is None else series))
    native = nw.from_dict(_by_name(columns), backend=frame.implementation).to_native()
    return native if index is None else native.set_axis(index)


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
