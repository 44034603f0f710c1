"""`heatmap`: checks the arguments, and clusters the rows."""

from typing import TYPE_CHECKING, Any, Literal

from arrayclust.backend.memory import manages_memory
from arrayclust.common.arguments import choose, flag, whole_number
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
from arrayclust.distance.intent import for_a_picture
from arrayclust.hierarchy.hclust import hclust
from arrayclust.hierarchy.tree.tree import Tree
from arrayclust.results.base import Result
from arrayclust.table.numeric import without_infinity
from arrayclust.table.row_names import RowNames, refuse_misaligned
from arrayclust.table.table import read_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@manages_memory
def heatmap(
    table: TableLike,
    k: int | None = None,
    *,
    method: LinkageName | None = None,
    metric: MetricLike | None = None,
    sample_weight: ColumnLike | None = None,
    standardize: Standardize = False,
    tree: Tree | None = None,
    height: float | None = None,
    min_size: int = 1,
    by: CutBy = "height",
    classes: Labels | TableLike | None = None,
    column_tree: Tree | bool = True,
    column_k: int | None = None,
    column_classes: ColumnLike | TableLike | None = None,
    scale: Literal["columns", "rows"] | None = "columns",
    cmap: str | None = None,
    backend: BackendName | None = None,
    progress: bool | None = None,
) -> "Axes":
    """Draw a table as colours, with its rows and columns in the order of their dendrograms.

    Beyond 600 rows or columns, neighbouring ones are averaged into bands, and the picture says so.
    Missing values are grey. Up to four categories beside numbers are drawn as bars at the side;
    otherwise each level gets a column.

    Parameters
    ----------
    table : array or data frame
        At least 2 rows. Numbers with missing values are compared pairwise.
    k : int, optional
        Cut the rows' tree into this many groups, numbered as by `cutree`. To have the labels
        too, make the tree first and pass it as `tree`.
    method : str, optional
        The linkage, as in `hclust`. By default "ward", or for the columns that of `tree`.
    metric : str or callable, optional
        The distance between rows, as in `hclust`.
    sample_weight : array, optional
        A positive weight for each row, for the rows' tree. Each row is still drawn once.
    standardize : bool or {"standard", "range", "robust", "log"}, default False
        Scale the columns before the rows are clustered, as in `hclust`.
    tree : Tree, optional
        The rows' tree, if you have it, in place of those four arguments.
    height : float, optional
        The height of the cut, in place of `k`.
    min_size : int, default 1
        As in `cutree`.
    by : {"height", "branch"}, default "height"
        As in `cutree`.
    classes : array, series, fit, data frame or dict, optional
        Annotation bars: a known class or number for each row. A frame or dict gives several.
    column_tree : Tree or bool, default True
        True clusters the columns by the Euclidean distances of their colours' values, and False
        keeps their order. Or give a tree with a leaf for each drawn column.
    column_k : int, optional
        Cut the columns into this many groups.
    column_classes : array, series, data frame or dict, optional
        Annotation bars for the drawn columns.
    scale : {"columns", "rows", None}, default "columns"
        Colours show standard deviations from the mean of each column, or of each row; or with
        None the values themselves. It does not change the rows' tree. By columns, those that
        the tree took in logarithms are coloured so.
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
    from arrayclust.plots.branches import Cut
    from arrayclust.plots.heat_cells import Cells
    from arrayclust.plots.heat_panels import Side, draw_heatmap
    from arrayclust.plots.strips import read_classes

    if isinstance(k, Result):
        raise TypeError(
            "k cuts the heatmap's own tree. Pass a tree as tree=, or a fit as classes=. To draw a "
            "fit's groups by themselves, use profile(table, fit).plot()."
        )
    along = None if scale is None else choose("scale", scale, ("columns", "rows"))
    data = read_table(table)
    without_infinity(data)
    cells, n = Cells.of(data, along), data.shape[0]
    d, column_rows = len(cells.names), RowNames(cells.names if data.schema.named else None)
    strips = [] if classes is None else read_classes(classes, "classes", n, data.rows)
    strips = cells.strips(strips)
    above = []
    if column_classes is not None:
        order = cells.names_as_code()
        above = read_classes(column_classes, "column_classes", d, column_rows, order=order)
    if tree is None:
        if k is not None and whole_number("k", k, 1) > n:
            raise ValueError(f"k is {k}, but the table has only {n} rows.")
        distances = for_a_picture(data, metric, standardize, backend, sample_weight)
        options: dict[str, Any] = {"backend": backend, "progress": progress}
        try:
            tree = hclust(distances, method or "ward", sample_weight=sample_weight, **options)
        except ValueError as error:
            if "undefined=" in str(error):
                error.add_note(
                    "To draw such distances, pass heatmap(table, tree=hclust(distances))."
                )
            raise
    else:
        if metric is not None or sample_weight is not None or standardize:
            raise ValueError("tree has its own metric, weights and scaling. Leave those out.")
        _require_leaves("tree", tree, n, data.rows, "rows")
    if along == "columns" and tree.logged:
        cells = cells.in_logarithms(tree.sample_weight)
    columns = None
    if isinstance(column_tree, Tree):
        _require_leaves("column_tree", columns := column_tree, d, column_rows, "drawn columns")
    elif flag("column_tree", column_tree) and d > 1:
        linkage: Any = method or tree.method or "ward"
        columns = hclust(
            cells.column_distances(backend), linkage, backend=backend, progress=progress
        )
    if columns is None and column_k is not None:
        raise ValueError("column_k cuts the columns' tree, but there is none.")
    return draw_heatmap(
        cells,
        Side(tree, Cut.of(tree, k, height, min_size, by), strips, n, data.row_names),
        Side(
            columns,
            None if columns is None else Cut.of(columns, column_k, None, 1),
            above,
            d,
            cells.names,
        ),
        cmap,
    )


def _require_leaves(what: str, tree: Tree, count: int, names: RowNames, kind: str) -> None:
    if not isinstance(tree, Tree):
        raise TypeError(f"{what} must be a Tree from hclust, not a {type(tree).__name__}.")
    if tree.n != count:
        raise ValueError(f"{what} has {tree.n:,} leaves, but the table has {count:,} {kind}.")
    try:
        refuse_misaligned(what, RowNames(tree.names), names)
    except ValueError:
        raise ValueError(f"{what} was made from the table's {kind} in another order.") from None
