"""`heatmap`: checks the arguments, and puts the picture's parts together."""

from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from arrayclust.backend.calls import public_call
from arrayclust.common.arguments import choose, whole_number
from arrayclust.common.types import (
    BackendName,
    ColumnLike,
    CutBy,
    LinkageName,
    MetricLike,
    Standardize,
    TableLike,
)
from arrayclust.diagnostics.labelling import Labels
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.metrics import metric_name
from arrayclust.distance.precomputed import precomputed
from arrayclust.hierarchy.tree.tree import Tree

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@public_call
def heatmap(
    table: TableLike | Dissimilarity,
    k: int | Labels | None = None,
    *,
    labels: Labels | None = None,
    method: LinkageName | None = None,
    metric: MetricLike | None = None,
    sample_weight: ColumnLike | None = None,
    standardize: Standardize | None = None,
    tree: Tree | None = None,
    height: float | None = None,
    min_size: int = 1,
    by: CutBy = "height",
    classes: Labels | TableLike | None = None,
    column_tree: Tree | bool = True,
    column_k: int | None = None,
    column_classes: ColumnLike | TableLike | None = None,
    scale: Literal["auto", "columns", "rows"] | None = "auto",
    cmap: str | None = None,
    backend: BackendName | None = None,
    progress: bool | None = None,
) -> "Axes":
    """Draw a table as colours, with its rows and columns in the order of their dendrograms.

    Beyond 600 rows or columns, neighbouring ones are averaged into bands, and the picture says so.
    Missing values are grey. Up to four categories beside numbers are drawn as bars at the side;
    otherwise each level gets a column.

    A symmetric matrix keeps its values, and has one order on both axes. Distances are clustered as
    they are, and correlations by 1 - r, or with `metric="abs_correlation"` by 1 - |r|.

    Parameters
    ----------
    table : array, data frame or Dissimilarity
        At least 2 rows. Numbers with missing values are compared pairwise.
    k : int, labels or fit, optional
        Cut the rows' tree into this many groups, numbered as by `cutree`. To have the labels
        too, make the tree first and pass it as `tree`. Anything but a number is `labels`.
    labels : array, series or fit, optional
        Groups that you have, or the result of `kmeans`, `pam` or `mclust`. The rows are drawn group
        by group, along their first principal coordinate; or in the order of `tree`, if given.
    method : str, optional
        The linkage, as in `hclust`. By default "ward", or for the columns that of `tree`.
    metric : str or callable, optional
        The distance between rows, as in `hclust`.
    sample_weight : array, optional
        A positive weight for each row, for the rows' tree. Each row is still drawn once.
    standardize : bool or {"standard", "range", "robust", "log"}, optional
        Scale the columns before the rows are clustered, as in `hclust`. By default they are not.
    tree : Tree, optional
        The rows' tree, if you have it, in place of those four arguments.
    height : float, optional
        The height of the cut, in place of `k`.
    min_size : int, default 1
        As in `cutree`.
    by : {"height", "branch"}, default "height"
        As in `cutree`.
    classes : array, series, fit, data frame or dict, optional
        Annotation bars: a known class for each row, or a number, which gets a colour scale. A frame
        or dict gives several.
    column_tree : Tree or bool, default True
        True clusters the columns by the Euclidean distances of their colours' values, and False
        keeps their order. Or give a tree with a leaf for each drawn column.
    column_k : int, optional
        Cut the columns into this many groups.
    column_classes : array, series, data frame or dict, optional
        Annotation bars for the drawn columns.
    scale : {"auto", "columns", "rows", None}, default "auto"
        Colours show standard deviations from the mean of each column, or of each row; or with
        None the values themselves. "auto" is "columns", or None for a symmetric matrix. It does not
        change the rows' tree. By columns, those that the tree or fit took in logarithms are
        coloured so.
    cmap : str, optional
        A colour map of matplotlib.
    backend : {"numpy", "cupy", "auto"}, optional
        Where to cluster. By default as `use_backend` or `set_backend` says, or else where the data
        is.
    progress : bool, optional
        Whether to show a progress bar. By default, only on long interactive runs.

    Returns
    -------
    matplotlib.axes.Axes
        The panel of colours, in a new figure.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(30, 4)) + np.repeat([[0], [5]], 15, axis=0)
    >>> ac.heatmap(x, k=2, classes=["a", "b"] * 15).figure.savefig("heatmap.png")
    """
    from arrayclust.plots.heatmap.panels import draw_heatmap
    from arrayclust.plots.heatmap.sides import HowToCluster, Pictured, column_side, row_side

    if isinstance(k, Tree):
        raise TypeError("k is a number of groups, or their labels. Pass a tree as tree=.")
    if k is not None and not np.isscalar(k):
        if labels is not None:
            raise ValueError("The labels were given twice: in place of k, and as labels=.")
        k, labels = None, k
    count = None if k is None else whole_number("k", k, 1)
    is_cut = k is not None or height is not None or min_size != 1 or by != "height"
    if labels is not None and is_cut:
        raise ValueError(
            "The groups come from labels, or from a cut by k, height or min_size, but not both. "
            "To show labels beside a cut, pass them as classes=."
        )
    if tree is not None and (metric is not None or sample_weight is not None or standardize):
        raise ValueError("tree has its own metric, weights and scaling. Leave those out.")
    along = None if scale is None else choose("scale", scale, ("auto", "columns", "rows"))
    if metric is not None and metric_name(metric, "precomputed") == "precomputed":
        table = precomputed(table, backend=backend)
    shown = Pictured.of(table, along, backend)
    if count is not None and count > shown.n:
        raise ValueError(f"k is {count}, but the table has only {shown.n} rows.")
    strips, above = shown.row_strips(classes), shown.column_strips(column_classes)
    how = HowToCluster(method, metric, standardize, sample_weight, backend, progress)
    rows = row_side(shown, how, tree, labels)
    side = rows.side.cut_at(count, height, min_size, by) if is_cut else rows.side
    if rows.logged:
        shown = shown.in_logarithms(rows.weight)
    columns = column_side(shown, how, side, column_tree, column_k)
    return draw_heatmap(
        shown.cells,
        replace(side, strips=strips),
        replace(columns, strips=above),
        shown.colouring,
        rows.title,
        cmap,
    )
