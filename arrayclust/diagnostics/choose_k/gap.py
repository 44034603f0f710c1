"""The gap statistic (Tibshirani, Walther and Hastie 2001), which compares groups with noise."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from arrayclust.backend.arrays import Array, to_host
from arrayclust.backend.row_tiles import widened
from arrayclust.common.progress import Advance
from arrayclust.diagnostics.methods import Method
from arrayclust.distance.dist import dist
from arrayclust.distance.space import Space
from arrayclust.kernels.measures import Chebyshev, Manhattan, Minkowski, Squares
from arrayclust.table.duplicates import first_copies
from arrayclust.table.sampling import even_sample
from arrayclust.table.weights import are_copies

# The statistic compares a sample of at most this many rows with this many tables of noise. A
# method that draws its starts makes about so many on each.
GAP_ROWS, REFERENCES, GAP_STARTS = 500, 10, 3
# A column is in steps if its least gap between values makes half of its gaps, and at least so many.
FEWEST_STEPS = 3
# Below this share of the total, a sum of squares is rounding.
LEAST_SHARE = 1e-30

# The name of a metric, and Minkowski's p.
BoxMetric = tuple[str, float | None]


class Gap(NamedTuple):
    """For each k: its gap less that of one group, and the error."""

    value: np.ndarray
    error: np.ndarray
    rows: int


def without_steps(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With counts and ratings spread evenly over their steps, so that ties are not groups."""
    gaps = np.diff(np.sort(x, axis=0), axis=0)
    step = np.where(gaps > 0, gaps, np.inf).min(axis=0, initial=np.inf)
    steps = np.count_nonzero((gaps > 0) & (gaps < 1.001 * step), axis=0)
    is_stepped = (steps >= FEWEST_STEPS) & (2 * steps >= np.count_nonzero(gaps, axis=0))
    return (
        x + np.where(is_stepped, step, 0) * (rng.random(x.shape) - 0.5) if is_stepped.any() else x
    )


def metric_of(space: Space) -> BoxMetric | None:
    """The metric between the points of `space`, if it is one under which noise fills a box."""
    if type(measure := space.measure) is Minkowski:
        return "minkowski", measure.p
    squares = "euclidean" if space.power == 0.5 else "sqeuclidean"
    names: dict[type, str] = {Squares: squares, Manhattan: "manhattan", Chebyshev: "chebyshev"}
    return (names[type(measure)], None) if type(measure) in names else None


def gap_statistic(
    points: Array,
    weight: Array | None,
    method: Method,
    metric: BoxMetric,
    k: list[int],
    rng: np.random.Generator,
    advance: Advance,
) -> Gap:
    """It advances by 1 in all. `points` are scaled already, and may be a Dask array."""
    total = points.shape[0] if weight is None else float(to_host(weight).sum())
    has_copies = weight is not None and are_copies(to_host(weight))
    count = min(GAP_ROWS, round(total) if has_copies else points.shape[0])
    drawn = even_sample(points, weight, count, rng)
    x = np.repeat(
        widened(drawn.x), np.rint(drawn.weight / drawn.inflation).astype(np.int64), axis=0
    )
    x = without_steps(x - x[0], rng)
    distinct = len(np.unique(first_copies(x)))
    x /= np.abs(x).max() or 1
    x -= x.mean(axis=0)
    # The noise fills a box along the principal axes, so one long cloud is not taken for groups.
    axes = np.linalg.svd(x, full_matrices=False).Vh
    low, high = (end(x @ axes.T, axis=0) for end in (np.min, np.max))
    # Small jobs are quickest on the host. Many k get only one start each.
    starts = max(GAP_STARTS // len(k), 1)
    options: dict[str, Any] = {"backend": "numpy"} | (
        {} if method.is_linkage else {"n_init": starts}
    )
    options |= {"standardize": False} if method.name == "kmeans" else {}
    method = replace(method, options=method.options | options)

    def clustered(rows: Any, distinct: int) -> list[np.ndarray]:
        sizes, cuts = np.minimum(k, distinct), []
        if several := sizes[sizes > 1].tolist():
            if method.name != "kmeans":
                rows = dist(rows, metric[0], p=metric[1], backend="numpy")
            cuts = method.labels_of_sample(rows, several, min(count / total, 1), None)
        advance(1 / (REFERENCES + 1))
        return [np.zeros(len(x), np.int64)] * (len(k) - len(cuts)) + cuts

    noise = np.empty((REFERENCES, len(k)))
    for shares in noise:
        box = rng.uniform(low, high, (len(x), len(low)))
        # Euclidean distances are the same along the axes, where a wide table has fewer columns.
        box = box if metric[0] in ("euclidean", "sqeuclidean") else box @ axes
        cuts = clustered(box, len(x) if distinct > 1 else 1)
        shares[:] = [_log_share(box, labels) for labels in cuts]
    cuts = clustered(x, distinct)
    value = noise.mean(axis=0) - [_log_share(x, labels) for labels in cuts]
    error = noise.std(axis=0, ddof=1) * np.sqrt(1 + 1 / REFERENCES)
    return Gap(value, error, len(x))


def _log_share(x: np.ndarray, labels: np.ndarray) -> float:
    """Strays are left out, of both the groups' scatter and the whole."""
    x, labels = x[labels >= 0], labels[labels >= 0]
    if not labels.any():
        return 0.0
    members = labels == np.arange(labels.max() + 1)[:, None]
    means = members @ x / np.maximum(members.sum(axis=1, keepdims=True), 1)
    within, whole = (np.sum((x - centre) ** 2) for centre in (means[labels], x.mean(axis=0)))
    return float(np.log(max(within / whole, LEAST_SHARE))) if whole else 0.0
