"""`dist`: distances under any metric."""

from functools import partial
from typing import Literal, NamedTuple

from arrayclust.backend.calls import public_call
from arrayclust.backend.gpu import Estimate, cpu_only
from arrayclust.backend.selection import backend_of
from arrayclust.common.arguments import choose
from arrayclust.common.types import BackendName, ColumnLike, MetricLike, Standardize, TableLike
from arrayclust.distance.borrowed import FEWEST_BORROWED_COLUMNS
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.gower.gower import GowerOptions, checked_undefined, gower_of
from arrayclust.distance.metrics import METRICS, metric_name, numeric_metric, skips_missing
from arrayclust.distance.numeric_coder import NumericCoder, borrows_float32, values_for
from arrayclust.kernels.work import all_pairs
from arrayclust.table.prepare import prepare
from arrayclust.table.scaling import scaling_method
from arrayclust.table.table import Table, read_table
from arrayclust.table.weights import read_weights


@public_call
def dist(
    table: TableLike,
    metric: MetricLike | None = None,
    *,
    p: float | None = None,
    missing: Literal["pairwise"] | None = None,
    undefined: float | None = None,
    standardize: Standardize = False,
    backend: BackendName | None = None,
) -> Dissimilarity:
    """The distances between the rows of a table, computed when asked for.

    Values are SciPy's. R's Canberra distance differs where both rows hold a zero.

    Parameters
    ----------
    table : array or data frame
        n rows. A flat list is one column.
    metric : str or callable, optional
        By default "euclidean" if every column holds numbers, and otherwise "gower". Also
        "sqeuclidean", "seuclidean", "mahalanobis", "manhattan", "chebyshev", "minkowski", "cosine",
        "correlation", "abs_correlation", "spearman", "canberra", "braycurtis", "jensenshannon" or
        "hamming"; for latitude and longitude in degrees, "great_circle", in kilometres, or with
        radians in and out, "haversine"; for presence and absence, "jaccard", "dice", "sokalsneath",
        "rogerstanimoto", "yule", "russellrao" or "kulczynski1". The usual names in R, SciPy and
        scikit-learn work too, such as "pearson", as does a function of two rows.
    p : float, optional
        The power of "minkowski": any positive number, 2 by default.
    missing : {"pairwise"}, optional
        Measure each pair over the columns that both rows have, and scale sums up to all the
        columns, as R does. By default only Gower's distance takes missing values.
    undefined : float, optional
        With `missing`, or for Gower's distance: the distance for pairs that would have none.
    standardize : bool or {"standard", "range", "robust", "log"}, default False
        Scale the columns first by this method of `scale`; True means "standard". New rows are
        scaled alike. For Gower's distance, any of these means robust ranges and balanced weights,
        after the logarithms of "log".
        Metrics that test for equality or presence refuse it.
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
    gaps = Gaps(
        None if missing is None else choose("missing", missing, ["pairwise"]),
        None if undefined is None else checked_undefined(undefined),
    )
    return dist_of(
        read_for(metric, table, keeps_float32=True),
        metric,
        p,
        standardize,
        None,
        backend,
        gaps=gaps,
    )


class Gaps(NamedTuple):
    """The arguments of `dist` that deal with missing values."""

    missing: str | None = None
    undefined: float | None = None


NO_GAPS = Gaps()


def read_for(metric: MetricLike | None, table: TableLike, *, keeps_float32: bool = False) -> Table:
    """Read a table. A metric that only tests for equality accepts numbers stored as text."""
    known = None if metric is None else METRICS.get(metric_name(metric))
    as_codes = known is not None and known.reads == "equality"
    return read_table(table, as_codes=as_codes, keeps_float32=keeps_float32)


def dist_of(
    table: Table,
    metric: MetricLike | None,
    p: float | None,
    standardize: Standardize,
    sample_weight: ColumnLike | None,
    backend: BackendName | None,
    estimate: Estimate = all_pairs,
    gaps: Gaps = NO_GAPS,
    *,
    may_borrow: bool = False,
) -> Dissimilarity:
    """`dist` for a table that is already read. `sample_weight` affects only the scaling.

    If it `may_borrow`, its space may have `BorrowedPoints`.
    """
    if metric is None:
        metric = "euclidean" if all(c.kind == "number" for c in table.columns) else "gower"
    name, method = metric_name(metric), scaling_method(standardize)
    if p is not None and name != "minkowski":
        raise ValueError(f"p belongs to metric='minkowski', and means nothing for {name!r}.")
    if name == "gower":
        options = GowerOptions.plain(
            table.shape[1], standardized=bool(method), undefined=gaps.undefined
        )
        options = options._replace(takes_logarithms=method == "log")
        is_weighted = method and sample_weight is not None
        repeats = read_weights(sample_weight, table.shape[0], table.rows) if is_weighted else None
        return gower_of(read_table(table), options, backend, estimate, repeats)
    chosen = numeric_metric(metric, p)
    if skips_missing(metric):
        gaps = gaps._replace(missing="pairwise")
    if gaps.missing and not chosen.pairwise:
        raise ValueError(f"Metric {name!r} needs every value. Fill or drop the missing ones.")
    if gaps.undefined is not None and not gaps.missing:
        raise ValueError("undefined applies to missing='pairwise', or to Gower's distance.")
    if method and chosen.reads != "numbers":
        raise ValueError(f"Metric {name!r} compares values as they are. Leave standardize out.")
    scaling: Standardize = "standard" if chosen.divides_by and method != "log" else standardize
    weights = sample_weight if scaling else None
    estimate = cpu_only if callable(metric) else estimate
    check, borrows = (
        partial(values_for, chosen, gaps.missing),
        borrows_float32(chosen, gaps.missing),
    )
    data = prepare(table, check, backend, scaling, weights, estimate, keeps_float32=borrows)
    coder, space = NumericCoder.learn(chosen, None if p is None else float(p), *gaps, data)
    space = space if may_borrow and table.shape[1] >= FEWEST_BORROWED_COLUMNS else space.made()
    return Dissimilarity(name, coder, space, table.rows, backend_of(table.values))
