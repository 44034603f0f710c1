"""`dist`: distances under any metric."""

from functools import partial
from typing import Any

from arrayclust.backend.selection import backend_of
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.gower import gower_of
from arrayclust.distance.metrics import METRICS, metric_name, numeric_metric
from arrayclust.distance.numeric_coder import NumericCoder, values_for
from arrayclust.table.prepare import prepare
from arrayclust.table.scaling import scaling_method
from arrayclust.table.table import Table, read_table


def dist(
    table: Any,
    metric: Any = None,
    *,
    p: float | None = None,
    standardize: bool | str = False,
    backend: str | None = None,
) -> Dissimilarity:
    """The lazy distances between the rows of `table`. A flat list is one column.

    `metric` is a name from the docs' table, R's or SciPy's name for one, or a function of two rows.
    `p` is Minkowski's, 2 by default. The default is Euclidean if every column holds numbers, else
    Gower. `standardize` scales the columns first, as `scale` does, and new rows alike.
    Values are SciPy's; R's Canberra differs where both rows hold a zero.
    """
    return dist_of(read_for(metric, table), metric, p, standardize, None, backend)


def read_for(metric: Any, table: Any) -> Table:
    """Read a table. A metric that only tests for equality takes numerals for codes."""
    known = None if metric is None else METRICS.get(metric_name(metric))
    return read_table(table, as_codes=known is not None and known.reads == "equality")


def dist_of(
    table: Table,
    metric: Any,
    p: float | None,
    standardize: Any,
    sample_weight: Any,
    backend: str | None,
) -> Dissimilarity:
    """`sample_weight` counts where columns are scaled."""
    if metric is None:
        metric = "euclidean" if all(c.kind == "number" for c in table.columns) else "gower"
    name, method = metric_name(metric), scaling_method(standardize)
    if p is not None and name != "minkowski":
        raise ValueError(f"p belongs to metric='minkowski', and means nothing for {name!r}.")
    if name == "gower":
        # It divides each column by its range, so any scaling leaves it the same.
        return gower_of(table, None, None, backend)
    chosen = numeric_metric(metric, p)
    if method and chosen.reads != "numbers":
        raise ValueError(f"Metric {name!r} compares values as they are. Leave standardize out.")
    method = "standard" if chosen.divides_by else method
    data = prepare(table, partial(values_for, chosen), backend, method, method and sample_weight)
    coder, space = NumericCoder.learn(chosen, None if p is None else float(p), data)
    return Dissimilarity(name, coder, space, table.rows, backend_of(table.values))
