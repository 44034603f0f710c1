"""Points or distances? Algorithms that take either never guess."""

from typing import Any

from array_api_compat import array_namespace

from arrayclust.backend.errors import choose
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.metrics import METRICS, dist_of
from arrayclust.distance.precomputed import in_row_order, matrix_flaw, precomputed
from arrayclust.table.table import Table, read_table


def as_dissimilarity(data: Any, metric: str | None, backend: str | None) -> Dissimilarity:
    """A dissimilarity as it is, or the one that `metric` gives on a table."""
    if isinstance(data, Dissimilarity):
        if metric not in (None, "precomputed", data.metric):
            raise ValueError(
                f"These are {data.metric} distances already, so metric={metric!r} cannot apply. "
                "Leave it out, or pass the table."
            )
        return data
    if metric is not None and choose("metric", metric, (*METRICS, "precomputed")) == "precomputed":
        return precomputed(data, backend=backend)
    table = read_table(data)
    if table.was_flat and not table.columns[0].is_coded:
        raise ValueError(
            "A flat list of numbers may be one column of points or condensed distances. "
            "Say which: pass dist(x) for points, or precomputed(x) for distances."
        )
    if metric is None and _looks_like_distances(table):
        raise ValueError(
            "This table is symmetric with a zero diagonal, so it looks like a distance matrix. "
            "Say what it is: pass precomputed(x) for distances, or metric='euclidean' (or "
            "dist(x)) for points."
        )
    return dist_of(table, metric, None, backend)


def _looks_like_distances(table: Table) -> bool:
    values = in_row_order(table)
    # A matrix read from a file often has its row labels as one more column.
    if table.columns[0].is_coded:
        values = values[:, 1:]
    n, d = values.shape
    if n != d or n < 2 or any(column.kind != "number" for column in table.columns[-d:]):
        return False
    xp = array_namespace(values)
    return bool(xp.all(xp.isfinite(values))) and matrix_flaw(xp.abs(values)) is None
