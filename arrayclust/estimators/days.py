"""Dates and durations as days, which scikit-learn's checks can then take."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from arrayclust.table.columns import Column, kind_of, read_cells
from arrayclust.table.frames import read_series
from arrayclust.table.output import table_like
from arrayclust.table.table import Schema, Table

TIMES = ("date", "duration")


class ReadsDays:
    """A mixin for an estimator that takes dates. New rows may also give them as numbers of days."""

    # The fitted columns of dates or durations, by position.
    _times: dict[int, Column]


def in_days(estimator: object, data: Any, frame: nw.DataFrame[Any] | None, *, reset: bool) -> Any:
    """The data with its times as numbers, if the estimator takes them. `reset` learns origins."""
    if not isinstance(estimator, ReadsDays):
        return data
    # People set the public attributes by hand, in place of a fit.
    fitted = vars(estimator).get("_times", {})
    origins, read = {j: column.origin for j, column in fitted.items()}, {}
    if frame is not None:
        for j, (name, dtype) in enumerate(frame.schema.items()):
            # Python's dates and pandas' periods have no dtype that says so.
            first = frame.get_column(name).head(1) if dtype in (nw.Object, nw.Unknown) else ()
            if dtype.is_temporal() or any(kind_of(type(cell)) in TIMES for cell in first):
                read[j] = read_series(frame.get_column(name), origins.get(j))
    elif isinstance(data, np.ndarray) and data.dtype.kind in "Mm" and data.ndim == 2:
        read = {j: read_cells(j, cells, origins.get(j)) for j, cells in enumerate(data.T)}
    times = {j: column for j, (column, _) in read.items() if column.kind in TIMES}
    if not times:
        return data
    if reset:
        estimator._times = fitted = times
    for j, column in times.items():
        if (kind := fitted[j].kind if j in fitted else "number") != column.kind:
            raise ValueError(f"{column} holds {column.kind}s, where {kind}s were fitted.")
    if frame is None:
        return np.column_stack([days for _, days in read.values()])
    days = {column.name: [(column.name, read[j][1])] for j, column in times.items()}
    return table_like(Table(np.empty(0), Schema(()), frame=frame), days)
