"""Points or distances? Algorithms that take either never guess."""

from typing import Any

from array_api_compat import array_namespace

from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.metrics import dist_of, metric_named
from arrayclust.distance.precomputed import in_row_order, matrix_flaw, precomputed
from arrayclust.table.table import Table, read_table


def as_dissimilarity(
    data: Any, metric: str | None, standardize: Any, sample_weight: Any, backend: str | None
) -> Dissimilarity:
    """A dissimilarity as it is, or the one that `metric` gives on a table."""
    metric = None if metric is None else metric_named(metric, "precomputed")
    if standardize and (isinstance(data, Dissimilarity) or metric == "precomputed"):
        raise ValueError("standardize scales columns, but these are distances. Pass it to dist().")
    if isinstance(data, Dissimilarity):
        if metric not in (None, "precomputed", data.metric):
            raise ValueError(
                f"These are {data.metric} distances already, so metric={metric!r} cannot apply. "
                "Leave it out, or pass the table."
            )
        return data
    if metric == "precomputed":
        return precomputed(data, backend=backend)
    table = read_table(data)
    if table.was_flat and not table.columns[0].is_coded:
        raise ValueError(
            "A flat list of numbers may be one column of points or condensed distances. "
            "Say which: pass dist(x) for points, or precomputed(x) for distances."
        )
    if metric is None and looks_like_distances(table):
        raise ValueError(
            "This table looks like a distance matrix: symmetric or triangular, with a zero "
            "diagonal. "
            "Say what it is: pass precomputed(x) for distances, or metric='euclidean' (or "
            "dist(x)) for points."
        )
    return dist_of(table, metric, None, standardize, sample_weight, backend)


def looks_like_distances(table: Table) -> bool:
    xp, (n, d) = array_namespace(table.values), table.values.shape
    # A matrix read from a file often has its row labels as one more column.
    parts = {n: [slice(0, n)], n + 1: [slice(1, d), slice(0, n)] if n > 2 else []}.get(d, [])
    for part in parts if n > 1 else []:
        values = xp.abs(in_row_order(table)[:, part])
        if any(c.kind != "number" for c in table.columns[part]) or not xp.all(xp.isfinite(values)):
            continue
        # One full triangle beside an empty one is a distance matrix too.
        filled = sorted(int(xp.count_nonzero(half)) for half in (xp.tril(values), xp.triu(values)))
        if matrix_flaw(values) is None or (n > 3 and filled == [0, n * (n - 1) // 2]):
            return True
    return False
