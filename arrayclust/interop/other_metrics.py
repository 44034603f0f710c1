"""The metrics of SciPy's `pdist` that `dist` lacks. Most are computed in full, on the host."""

from collections.abc import Callable
from typing import Any

import numpy as np

from arrayclust.backend.arrays import first_true, spans, to_host
from arrayclust.backend.linalg import factor
from arrayclust.backend.memory import require_room, tile_cells
from arrayclust.backend.progress import progress_bar
from arrayclust.backend.selection import home, host
from arrayclust.distance.dissimilarity import Dissimilarity, condensed_start
from arrayclust.distance.metrics import dist, metric_named
from arrayclust.distance.precomputed import checked_distances
from arrayclust.table.numeric import measurements
from arrayclust.table.scaling import learn_scaling
from arrayclust.table.summary import summarise
from arrayclust.table.table import Table, read_table

_SHORT = {
    "chebyshev": "chebychev cheby cheb ch",
    "cityblock": "cblock cb c",
    "correlation": "co",
    "cosine": "cos",
    "euclidean": "euclid eu e",
    "hamming": "hamm ha h",
    "jaccard": "jacc ja j",
    "jensenshannon": "js",
    "mahalanobis": "mahal mah",
    "minkowski": "mi m pnorm",
    "seuclidean": "se s",
    "sqeuclidean": "sqe sqeuclid",
}
_FULL_NAME = {short: name for name, listed in _SHORT.items() for short in listed.split()}


def _jensen_shannon(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    p, q = x / x.sum(axis=-1, keepdims=True), y / y.sum(axis=-1, keepdims=True)
    terms = (np.where(side == 0, 0, side * np.log(2 * side / (p + q))) for side in (p, q))
    valid = (x >= 0).all(axis=-1) & (y >= 0).all(axis=-1)
    return np.where(valid, np.sqrt(np.maximum(sum(t.sum(axis=-1) for t in terms) / 2, 0)), np.nan)


def _by_counts(formula: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    """From how many columns are set in both rows, the first only, the second only, and neither."""

    def between(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        a, b = x != 0, y != 0
        return formula(*(cells.sum(axis=-1) * 1.0 for cells in (a & b, a & ~b, ~a & b, ~a & ~b)))

    return between


_FORMULAS: dict[str, Callable[..., np.ndarray]] = {
    "braycurtis": lambda x, y: np.abs(x - y).sum(axis=-1) / np.abs(x + y).sum(axis=-1),
    "jensenshannon": _jensen_shannon,
    "dice": _by_counts(lambda a, b, c, d: (b + c) / (2 * a + b + c)),
    "kulczynski1": _by_counts(lambda a, b, c, d: a / (b + c)),
    "rogerstanimoto": _by_counts(lambda a, b, c, d: 2 * (b + c) / (a + d + 2 * (b + c))),
    "russellrao": _by_counts(lambda a, b, c, d: (b + c + d) / (a + b + c + d)),
    "sokalsneath": _by_counts(lambda a, b, c, d: 2 * (b + c) / (a + 2 * (b + c))),
    "yule": _by_counts(lambda a, b, c, d: 2 * b * c / np.maximum(a * d + b * c, 1)),
}
_FORMULAS["sokalmichener"] = _FORMULAS["rogerstanimoto"]


def scipy_metric(metric: Any) -> Any:
    """A callable as it is, or a metric's full name."""
    if callable(metric):
        return metric
    name = _FULL_NAME.get(metric.lower(), metric) if isinstance(metric, str) else metric
    return metric_named(name, *_FORMULAS, "seuclidean", "mahalanobis")


def scipy_distances(
    table: Table, metric: Any, backend: str | None, progress: bool | None = None
) -> Dissimilarity:
    if metric == "seuclidean":
        return dist(table, "euclidean", standardize=True, backend=backend)
    if not (callable(metric) or metric in _FORMULAS or metric == "mahalanobis"):
        return dist(table, metric, backend=backend)
    x = measurements(table, f"metric {metric!r}")
    if metric == "mahalanobis":
        scaled = learn_scaling(x, "standard").apply(x)
        with np.errstate(all="ignore"):
            whiten, _, usable = factor(
                summarise(scaled, None, full=True).on_host().scatter / (x.shape[0] - 1)
            )
        if not usable:
            raise ValueError(
                "Mahalanobis distance needs a covariance with an inverse, but some columns are "
                "constant or dependent, or there are too few rows."
            )
        return dist(scaled @ home(x).asarray(whiten.T), backend=backend)
    return checked_distances(read_table(_condensed(to_host(x), metric, progress)), backend)


def _condensed(x: np.ndarray, metric: Any, progress: bool | None) -> np.ndarray:
    n, d = x.shape
    require_room(
        n * (n - 1) // 2, host(), "The distances", "Use a metric of dist(), which needs none."
    )
    out = np.empty(n * (n - 1) // 2)
    tiles = ((i, later) for i in range(n - 1) for later in spans(n, tile_cells(x) // d, i + 1))
    with progress_bar("distances", len(out), progress, "Use a metric of dist().") as advance:
        for i, later in tiles:
            with np.errstate(divide="ignore", invalid="ignore"):
                values = (
                    [metric(x[i], y) for y in x[later]]
                    if callable(metric)
                    else _FORMULAS[metric](x[i], x[later])
                )
            if at := first_true(~np.isfinite(values)):
                raise ValueError(
                    f"Metric {metric!r} is undefined between row {i} and row {later.start + at[0]}."
                )
            out[condensed_start(n, i) + later.start : condensed_start(n, i) + later.stop] = values
            advance(later.stop - later.start)
    return out
