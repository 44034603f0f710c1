"""Whether an input is points or distances. One that could be either is refused, not guessed."""

from arrayclust.backend.arrays import Array
from arrayclust.backend.gpu import Estimate
from arrayclust.backend.namespace import array_namespace
from arrayclust.common.types import BackendName, ColumnLike, MetricLike, Standardize, TableLike
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.dist import Gaps, dist_of, read_for
from arrayclust.distance.metrics import METRICS, metric_name
from arrayclust.distance.precomputed import in_row_order, matrix_flaw, precomputed, resolution_of
from arrayclust.distance.rounding import Tolerance, sampled_cells, tolerance, typical
from arrayclust.kernels.work import all_pairs
from arrayclust.table.scaling import scaling_method
from arrayclust.table.table import Table, read_table

# A table may be a distance matrix if it misses being one by up to this share of a typical cell.
LOOSE = 0.05


def as_dissimilarity(
    data: TableLike | Dissimilarity,
    metric: MetricLike | None,
    standardize: Standardize,
    sample_weight: ColumnLike | None,
    backend: BackendName | None,
    estimate: Estimate = all_pairs,
    *,
    may_borrow: bool = False,
) -> Dissimilarity:
    """A dissimilarity as it is, or the one that `metric` gives on a table."""
    name = None if metric is None else metric_name(metric, "precomputed")
    if scaling_method(standardize) and (isinstance(data, Dissimilarity) or name == "precomputed"):
        raise ValueError("standardize scales columns, but these are distances. Pass it to dist().")
    if isinstance(data, Dissimilarity):
        if name not in (None, "precomputed", data.metric) or callable(metric):
            raise ValueError(
                f"These are {data.metric} distances already, so metric={name!r} cannot apply. "
                "Leave it out, or pass the table."
            )
        return data
    if name == "precomputed":
        return precomputed(data, backend=backend)
    table = read_for(metric, data, keeps_float32=True)
    if table.was_flat and not table.columns[0].is_coded and table.columns[0].kind != "date":
        raise ValueError(
            "A flat list of numbers may be one column of points or condensed distances. "
            "Say which: pass dist(x) for points, or precomputed(x) for distances."
        )
    if metric is None and looks_like_distances(table):
        raise ValueError(
            "This table looks like a distance matrix: square, with a diagonal of about 0. Say what "
            "it is: pass precomputed(x) for distances, or metric='euclidean' (or dist(x)) for "
            "points."
        )
    return dist_of(
        table, metric, None, standardize, sample_weight, backend, estimate, may_borrow=may_borrow
    )


def for_a_picture(
    data: TableLike | Dissimilarity,
    metric: MetricLike | None,
    standardize: Standardize,
    backend: BackendName | None,
    sample_weight: ColumnLike | None = None,
) -> Dissimilarity:
    """`as_dissimilarity`, but numbers with missing values are compared pairwise, as in R."""
    name = None if metric is None else metric_name(metric, "precomputed")
    if not isinstance(data, Dissimilarity) and name not in ("precomputed", "gower"):
        data = table = read_for(metric, data)
        known, xp = METRICS.get(name or "euclidean"), array_namespace(table.values)
        is_numeric = name is not None or all(c.kind == "number" for c in table.columns)
        if known and known.pairwise and is_numeric and xp.isnan(xp.min(table.values)):
            gaps = Gaps("pairwise")
            return dist_of(table, metric, None, standardize, sample_weight, backend, gaps=gaps)
    return as_dissimilarity(data, metric, standardize, sample_weight, backend)


def looks_like_distances(table: Table) -> bool:
    """Looser than `precomputed`: a matrix that it refuses must not pass for points instead."""
    n, d = table.values.shape
    # A matrix read from a file often has its row labels as one more column.
    parts = {n: [slice(0, n)], n + 1: [slice(1, d), slice(0, n)] if n > 2 else []}.get(d, [])
    return n > 1 and any(
        _nearly_distances(in_row_order(read_table(table))[:, part], resolution_of(table))
        for part in parts
        if all(column.kind == "number" for column in table.columns[part])
    )


def _nearly_distances(values: Array, resolution: float) -> bool:
    xp, n = array_namespace(values), values.shape[0]
    usual, allowed = typical(sampled_cells(values)), tolerance(values, resolution)
    # Two rows are too few to tell a flawed matrix from points.
    loose = LOOSE * (n > 2)
    slack, diagonal = max(allowed.diagonal, loose * usual), xp.abs(xp.linalg.diagonal(values))
    # To keep a row from being its own neighbour, people blank the diagonal or make it huge.
    blank = ~(diagonal > slack) | ((diagonal > 1000 * usual) & (usual > 0))
    if int(xp.count_nonzero(blank)) < (0.75 * n if n > 3 else n):
        return False
    if n > 3:
        halves = xp.triu(values > 0, k=1), xp.tril(values > 0, k=-1)
        least, most = sorted(int(xp.count_nonzero(half)) / (n * (n - 1) / 2) for half in halves)
        # Both triangles nearly full, symmetric or not; or one of them empty.
        if least >= 0.8 or (least == 0 and most >= 0.5):
            return True
    elif xp.any(xp.isnan(values)):
        return False
    values = xp.where(xp.isfinite(values), xp.abs(values), 0.0)
    return matrix_flaw(values, Tolerance(slack, loose + allowed.relative, slack)) is None
