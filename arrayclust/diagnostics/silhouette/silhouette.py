"""`silhouette` (Rousseeuw 1987)."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from arrayclust.backend.arrays import Array, filled, indices, put, to_host
from arrayclust.backend.calls import public_call
from arrayclust.backend.namespace import array_namespace
from arrayclust.common.progress import progress_bar
from arrayclust.common.types import (
    BackendName,
    ColumnLike,
    Frame,
    MetricLike,
    Standardize,
    TableLike,
)
from arrayclust.diagnostics.labelling import Labels, distances_for, read_groups, weights_for
from arrayclust.diagnostics.silhouette.group_sums import group_sums
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.results.base import Result
from arrayclust.results.views import Grid, View, logged_lines, scaled_note
from arrayclust.table.output import Library, rows_frame
from arrayclust.table.weights import read_weights, weight_of_one_row

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Mean distances within this factor differ only by rounding, so the first group is the neighbour.
TIED_DISTANCES = 1 + 1e-13
# Kaufman and Rousseeuw's reading of a mean width: the value that it must be above for each.
WIDTH_READINGS = {"strong structure": 0.7, "reasonable structure": 0.5, "weak structure": 0.25}
# Narrower groups are well separated if at most this share of the rows is under a fifth of the mean.
# Fitting small groups to noise can give that too, but only up to the second width.
BORDER_SHARE, NARROWEST = 0.02, 0.025


def reading_of(width: float, widths: np.ndarray) -> str:
    """Many columns make all `widths` narrow, but rows near a border are what shows an overlap."""
    reading = next((words for words, least in WIDTH_READINGS.items() if width > least), None)
    is_narrow = NARROWEST < width <= WIDTH_READINGS["reasonable structure"]
    if is_narrow and np.quantile(widths, BORDER_SHARE) > width / 5:
        return f"{reading}, but well-separated groups" if reading else "well-separated groups"
    return reading or "little structure"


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
        The number of rows (or their weight) and the mean width of each of `groups`.
    metric : str
        The name of the distance.
    standardized : bool
        Whether the columns were scaled, by `standardize` or as the fit had them.
    logged : list
        The names of the columns that were first taken in logarithms.
    names : numpy.ndarray or None
        The rows' names, if the table has them.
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
    standardized: bool | None
    names: np.ndarray | None
    backend: str
    codes: np.ndarray
    logged: list[Any] = field(default_factory=list)

    def to_frame(self, library: Library = "pandas") -> Frame:
        """Give each row's width as a data frame.

        Parameters
        ----------
        library : {"pandas", "polars", "pyarrow"}, default "pandas"
            The kind of frame to make.

        Returns
        -------
        data frame
            "cluster", "neighbor" and "width". The rows' names or numbers are the index in pandas,
            and otherwise the column "row".

        Examples
        --------
        >>> ac.silhouette([[0], [1], [9], [11]], [0, 0, 1, 1]).to_frame().loc[0, "width"].item()
        0.9
        """
        clusters, widths = np.array(self.groups)[self.codes], to_host(self.widths)
        columns = [("cluster", clusters), ("neighbor", self.neighbors), ("width", widths)]
        return rows_frame(self.names, columns, library)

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

    def _view(self) -> View:
        each = zip(self.sizes, self.group_means, strict=True)
        rows = ([f"{size:,.10g}", f"{width:.3f}"] for size, width in each)
        reading = reading_of(self.mean, to_host(self.widths))
        return [
            f"Mean silhouette width {self.mean:.3f} ({reading}), {self.metric} "
            f"distance{scaled_note(self.standardized, self.logged)}",
            *logged_lines(self.logged),
            Grid(["rows", "mean width"], self.groups, rows),
        ]


@public_call
def silhouette(
    table: TableLike | Dissimilarity,
    labels: Labels,
    *,
    metric: MetricLike | None = None,
    sample_weight: ColumnLike | None = None,
    standardize: Standardize | None = None,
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
    labels : array, series or fit
        A label for each row, matched by position. Noise, label -1, counts as a group. The result
        of `kmeans`, `pam` or `mclust` also brings its columns, scaling, weights and distance; for a
        mixture with categories or missing values, that is Gower's.
    metric : str or callable, optional
        As in `hclust`: a metric of `dist`, a function of two rows, or "precomputed".
    sample_weight : array, optional
        A positive weight for each row. Weights count as repeated rows.
    standardize : bool or {"standard", "range", "robust", "log"}, optional
        Scale the columns first, as in `hclust`. By default only as a fit had them.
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
    distances, scaled = distances_for(table, labels, metric, standardize, sample_weight, backend)
    reader, n = distances.reader(backend), distances.n
    codes, groups, _ = read_groups(labels, "labels", n, reader.rows)
    sample_weight = weights_for(labels, sample_weight)
    weight = None if sample_weight is None else read_weights(sample_weight, n, reader.rows)
    if len(groups) < 2:
        raise ValueError("A silhouette needs at least 2 groups, but all the labels are the same.")
    chosen, space = reader.backend, reader.fully_defined(progress).space
    xp, sizes = chosen.xp, np.bincount(codes, weight)
    code, size = chosen.asarray(codes), chosen.asarray(sizes.astype(float))
    within, b, neighbors = filled(n, 0.0, code), filled(n, xp.inf, code), filled(n, 0, code)
    with progress_bar("silhouette", n * len(groups), progress) as advance:
        for rows, some, sums in group_sums(space, codes, chosen, weight):
            own = code[rows][:, None] == indices(len(groups), code)[some]
            put(within, rows, within[rows] + xp.sum(xp.where(own, sums, 0.0), axis=1))
            others = xp.where(own, xp.inf, sums / size[some])
            least = xp.min(others, axis=1)
            first = xp.argmax(xp.astype(others <= TIED_DISTANCES * least[:, None], xp.int8), axis=1)
            is_nearer = TIED_DISTANCES * least < b[rows]
            put(neighbors, rows, xp.where(is_nearer, some.start + first, neighbors[rows]))
            put(b, rows, xp.minimum(least, b[rows]))
            advance(sums.shape[0] * sums.shape[1])
    itself = 1.0 if weight is None else chosen.asarray(weight_of_one_row(weight))
    widths = widths_from(within, size[code] - itself, b)
    totals = np.bincount(codes, to_host(widths) * (1 if weight is None else weight))
    return Silhouette(
        widths=reader.origin.asarray(widths),
        neighbors=np.array(groups)[to_host(neighbors)],
        mean=float(totals.sum() / sizes.sum()),
        groups=groups,
        sizes=sizes,
        group_means=totals / sizes,
        metric=distances.metric,
        **scaled._asdict(),
        names=distances.names,
        backend=chosen.name,
        codes=codes,
    )


def widths_from(within: Array, rest: Array, b: Array) -> Array:
    """From each row's sum of distances to the `rest` of its group, and its mean to the next."""
    xp = array_namespace(within)
    a = within / xp.where(rest > 0, rest, 1.0)
    larger = xp.maximum(a, b)
    return (b - a) / xp.where((rest > 0) & (larger > 0), larger, xp.inf)
