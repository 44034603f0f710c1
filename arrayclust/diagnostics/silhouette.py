"""`silhouette` (Rousseeuw 1987), a band of rows at a time."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from arrayclust.backend.arrays import Array, filled, indices, raised, to_host
from arrayclust.backend.memory import explains_memory
from arrayclust.common.progress import progress_bar
from arrayclust.distance.groups import Groups
from arrayclust.distance.intent import as_dissimilarity
from arrayclust.distance.reader import bands
from arrayclust.results.base import Result
from arrayclust.results.text import aligned
from arrayclust.table.labels import read_labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(repr=False, eq=False, kw_only=True)
class Silhouette(Result):
    """`widths` has one for each row, in the input's array library.

    `groups` lists the labels in sorted order, with their `sizes` and `group_means`. `neighbors`
    holds the label of the nearest other group for each row, as a NumPy array. `codes` gives each
    row's own group, as its position in `groups`.
    """

    widths: Array
    neighbors: np.ndarray
    mean: float
    groups: list[Any]
    sizes: np.ndarray
    group_means: np.ndarray
    metric: str
    backend: str
    codes: np.ndarray

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        from arrayclust.plots.diagnostics import silhouette_bars

        return silhouette_bars(self, ax)

    def __repr__(self) -> str:
        rows = [[f"{a:,}", f"{b:.3f}"] for a, b in zip(self.sizes, self.group_means, strict=True)]
        table = aligned(["rows", "mean width"], self.groups, rows, brief=True)
        return f"Mean silhouette width {self.mean:.3f}, {self.metric} distance\n{table}"


@explains_memory
def silhouette(
    table: Any,
    labels: Any,
    *,
    metric: Any = None,
    standardize: bool | str = False,
    backend: str | None = None,
    progress: bool | None = None,
) -> Silhouette:
    """How much nearer each row is to its own group than to the next: from -1 to 1.

    With a the mean distance to the rest of its group and b that to the nearest other group, the
    width is (b - a) / max(a, b); 0 for a row on its own. `table` and `metric` are as in `hclust`.
    Time is quadratic in the rows, and memory linear.
    """
    distances = as_dissimilarity(table, metric, standardize, None, backend)
    reader = distances.reader(backend)
    codes, groups, _ = read_labels(labels, "labels", distances.n, reader.rows)
    if len(groups) < 2:
        raise ValueError("A silhouette needs at least 2 groups, but all the labels are the same.")
    chosen, space = reader.backend, reader.complete(progress).space
    grouped = Groups(space, codes, chosen)
    xp, n, sizes = chosen.xp, distances.n, grouped.sizes
    code, size = chosen.asarray(codes), chosen.asarray(sizes.astype(float))
    widths, neighbors = filled(n, 0.0, code), filled(n, 0, code)
    with progress_bar("silhouette", n, progress) as advance:
        for rows, band in bands(space, grouped.points, chosen):
            band = raised(band, space.power)
            sums, own = (
                grouped.sums(band),
                code[rows][:, None] == indices(len(groups), code),
            )
            if xp.any(xp.isnan(sums)):
                # Only a row's Gower distance to itself can be undefined here.
                sums = grouped.sums(xp.where(xp.isnan(band), 0.0, band))
            others, rest = xp.where(own, xp.inf, sums / size), size[code[rows]] - 1
            a, b = (
                xp.sum(xp.where(own, sums, 0.0), axis=1) / xp.maximum(rest, 1.0),
                xp.min(others, axis=1),
            )
            larger = xp.maximum(a, b)
            widths[rows] = (b - a) / xp.where((rest > 0) & (larger > 0), larger, xp.inf)
            neighbors[rows] = xp.argmin(others, axis=1)
            advance(rows.stop - rows.start)
    host_widths = to_host(widths)
    return Silhouette(
        widths=reader.origin.asarray(widths),
        neighbors=np.array(groups)[to_host(neighbors)],
        mean=float(host_widths.mean()),
        groups=groups,
        sizes=sizes,
        group_means=np.bincount(codes, host_widths) / sizes,
        metric=distances.metric,
        backend=chosen.name,
        codes=codes,
    )
