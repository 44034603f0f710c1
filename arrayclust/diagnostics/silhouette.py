"""`silhouette` (Rousseeuw 1987)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from arrayclust.backend.arrays import Array, filled, indices, put, to_host
from arrayclust.backend.memory import explains_memory
from arrayclust.common.progress import progress_bar
from arrayclust.common.types import BackendName, ColumnLike, MetricLike, Standardize, TableLike
from arrayclust.diagnostics.group_sums import group_sums
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.intent import as_dissimilarity
from arrayclust.results.base import Result
from arrayclust.results.text import aligned
from arrayclust.table.labels import read_labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Mean distances within this factor differ only by rounding, so the first group is the neighbour.
TIED = 1 + 1e-13


@dataclass(repr=False, eq=False, kw_only=True)
class Silhouette(Result):
    """The silhouette widths of a labelling, by row and by group. `silhouette` makes it.

    Attributes
    ----------
    widths : array of shape (n,)
        Each row's width, from -1 to 1, in the input's array library.
    neighbors : numpy.ndarray of shape (n,)
        The label of each row's nearest other group.
    mean : float
        The mean width of all rows.
    groups : list
        The labels, in sorted order.
    sizes, group_means : numpy.ndarray
        The number of rows and the mean width of each of `groups`.
    metric : str
        The name of the distance.
    backend : str
        Where the work ran.
    codes : numpy.ndarray of shape (n,)
        Each row's own group, as its position in `groups`.

    Examples
    --------
    >>> found = ac.silhouette([[0], [1], [9], [11]], ["a", "a", "b", "b"])
    >>> found.groups, found.group_means.round(2).tolist()
    (['a', 'b'], [0.89, 0.79])
    >>> found.neighbors.tolist()
    ['b', 'b', 'a', 'a']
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
        """Draw each group's widths as sorted bars, with a dashed line at the overall mean.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> ac.silhouette([[0], [1], [9], [11]], [0, 0, 1, 1]).plot().get_title()
        'mean 0.841'
        """
        from arrayclust.plots.diagnostics import silhouette_bars

        return silhouette_bars(self, ax)

    def __repr__(self) -> str:
        rows = [[f"{a:,}", f"{b:.3f}"] for a, b in zip(self.sizes, self.group_means, strict=True)]
        table = aligned(["rows", "mean width"], self.groups, rows, brief=True)
        return f"Mean silhouette width {self.mean:.3f}, {self.metric} distance\n{table}"


@explains_memory
def silhouette(
    table: TableLike | Dissimilarity,
    labels: ColumnLike,
    *,
    metric: MetricLike | None = None,
    standardize: Standardize = False,
    backend: BackendName | None = None,
    progress: bool | None = None,
) -> Silhouette:
    """Measure how much nearer each row is to its own group than to the next, from -1 to 1.

    With a the mean distance to the rest of its group and b that to the nearest other group, a
    row's width is (b - a) / max(a, b), or 0 if it is alone in its group (Rousseeuw 1987). Memory is
    linear in the rows. So is time, nearly, under cosine, correlation, squared Euclidean, Manhattan
    and Hamming distance, and Gower's without missing values. Otherwise it is quadratic.

    Parameters
    ----------
    table : array, data frame or Dissimilarity
        The rows, or their distances from `dist`, `gower` or `precomputed`.
    labels : array or series
        A label for each row, matched by position. Noise, label -1, counts as a group.
    metric : str or callable, optional
        As in `hclust`: a metric of `dist`, a function of two rows, or "precomputed".
    standardize : bool or {"standard", "range", "robust"}, default False
        Scale the columns first, as in `hclust`.
    backend : {"numpy", "cupy", "auto"}, optional
        Where the work runs. By default as `use_backend` or `set_backend` says, else where the
        table lives.
    progress : bool, optional
        Show a progress bar. By default one appears on long interactive runs.

    Returns
    -------
    Silhouette

    Raises
    ------
    ValueError
        If there are fewer than 2 groups.

    Examples
    --------
    >>> found = ac.silhouette([[0], [1], [9], [11]], [0, 0, 1, 1])
    >>> found.widths.round(2).tolist(), round(found.mean, 2)
    ([0.9, 0.89, 0.76, 0.81], 0.84)
    """
    distances = as_dissimilarity(table, metric, standardize, None, backend)
    reader = distances.reader(backend)
    codes, groups, _ = read_labels(labels, "labels", distances.n, reader.rows)
    if len(groups) < 2:
        raise ValueError("A silhouette needs at least 2 groups, but all the labels are the same.")
    chosen, space = reader.backend, reader.fully_defined(progress).space
    xp, n, sizes = chosen.xp, distances.n, np.bincount(codes)
    code, size = chosen.asarray(codes), chosen.asarray(sizes.astype(float))
    within, b, neighbors = filled(n, 0.0, code), filled(n, xp.inf, code), filled(n, 0, code)
    with progress_bar("silhouette", n * len(groups), progress) as advance:
        for rows, some, sums in group_sums(space, codes, chosen):
            own = code[rows][:, None] == indices(len(groups), code)[some]
            put(within, rows, within[rows] + xp.sum(xp.where(own, sums, 0.0), axis=1))
            others = xp.where(own, xp.inf, sums / size[some])
            least = xp.min(others, axis=1)
            first = xp.argmax(xp.astype(others <= TIED * least[:, None], xp.int8), axis=1)
            is_nearer = TIED * least < b[rows]
            put(neighbors, rows, xp.where(is_nearer, some.start + first, neighbors[rows]))
            put(b, rows, xp.minimum(least, b[rows]))
            advance(sums.shape[0] * sums.shape[1])
    rest = size[code] - 1
    a = within / xp.maximum(rest, 1.0)
    larger = xp.maximum(a, b)
    widths = (b - a) / xp.where((rest > 0) & (larger > 0), larger, xp.inf)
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
