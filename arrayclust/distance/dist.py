"""`dist`: distances under any metric."""

from functools import partial

from arrayclust.backend.gpu import Estimate, cpu_only
from arrayclust.backend.memory import explains_memory
from arrayclust.backend.selection import backend_of
from arrayclust.common.types import BackendName, ColumnLike, MetricLike, Standardize, TableLike
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.gower import gower_of
from arrayclust.distance.metrics import METRICS, metric_name, numeric_metric
from arrayclust.distance.numeric_coder import NumericCoder, values_for
from arrayclust.kernels.work import all_pairs
from arrayclust.table.prepare import prepare
from arrayclust.table.scaling import scaling_method
from arrayclust.table.table import Table, read_table


@explains_memory
def dist(
    table: TableLike,
    metric: MetricLike | None = None,
    *,
    p: float | None = None,
    standardize: Standardize = False,
    backend: BackendName | None = None,
) -> Dissimilarity:
    """The distances between the rows of a table, computed when asked for.

    Values are SciPy's. R's Canberra distance differs where both rows hold a zero.

    Parameters
    ----------
    table : array or data frame
        n rows. A flat list is one column. Only Gower's distance takes missing values.
    metric : str or callable, optional
        By default "euclidean" if every column holds numbers, and otherwise "gower". Also
        "sqeuclidean", "seuclidean", "mahalanobis", "manhattan", "chebyshev", "minkowski", "cosine",
        "correlation", "canberra", "braycurtis", "jensenshannon" or "hamming"; for presence and
        absence, "jaccard", "dice", "sokalsneath", "rogerstanimoto", "yule", "russellrao" or
        "kulczynski1". R's and SciPy's names for these work too, as does a function of two rows.
    p : float, optional
        The power of "minkowski": any positive number, 2 by default.
    standardize : bool or {"standard", "range", "robust"}, default False
        Scale the columns first by this method of `scale`; True means "standard". New rows are
        scaled alike. Metrics that test for equality or presence refuse it.
    backend : {"numpy", "cupy", "auto"}, optional
        Where to compute. By default as `use_backend` or `set_backend` says, or else where
        the table lives.

    Returns
    -------
    Dissimilarity
        It holds the rows and not the pairs. Pass it to `hclust`, or call its `condensed` or
        `square` for the numbers.

    Examples
    --------
    >>> x = [[0, 0], [3, 4], [6, 8]]
    >>> ac.dist(x).condensed().tolist()
    [5.0, 10.0, 5.0]
    >>> ac.dist(x, "manhattan").condensed().tolist()
    [7.0, 14.0, 7.0]
    """
    return dist_of(read_for(metric, table), metric, p, standardize, None, backend)


def read_for(metric: MetricLike | None, table: TableLike) -> Table:
    """Read a table. A metric that only tests for equality accepts numbers stored as text."""
    known = None if metric is None else METRICS.get(metric_name(metric))
    return read_table(table, as_codes=known is not None and known.reads == "equality")


def dist_of(
    table: Table,
    metric: MetricLike | None,
    p: float | None,
    standardize: Standardize,
    sample_weight: ColumnLike | None,
    backend: BackendName | None,
    estimate: Estimate = all_pairs,
) -> Dissimilarity:
    """`dist` for a table that is already read. `sample_weight` affects only the scaling."""
    if metric is None:
        metric = "euclidean" if all(c.kind == "number" for c in table.columns) else "gower"
    name, method = metric_name(metric), scaling_method(standardize)
    if p is not None and name != "minkowski":
        raise ValueError(f"p belongs to metric='minkowski', and means nothing for {name!r}.")
    if name == "gower":
        # Gower's distance divides each column by its range, so scaling would change nothing.
        return gower_of(table, None, None, backend, estimate)
    chosen = numeric_metric(metric, p)
    if method and chosen.reads != "numbers":
        raise ValueError(f"Metric {name!r} compares values as they are. Leave standardize out.")
    scaling: Standardize = "standard" if chosen.divides_by else standardize
    weights = sample_weight if scaling else None
    estimate = cpu_only if callable(metric) else estimate
    data = prepare(table, partial(values_for, chosen), backend, scaling, weights, estimate)
    coder, space = NumericCoder.learn(chosen, None if p is None else float(p), data)
    return Dissimilarity(name, coder, space, table.rows, backend_of(table.values))
