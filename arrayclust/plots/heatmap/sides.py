"""What a heatmap shows, and the order of its rows and of its columns."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from arrayclust.common.arguments import flag
from arrayclust.common.types import (
    BackendName,
    ColumnLike,
    LinkageName,
    MetricLike,
    Standardize,
    TableLike,
)
from arrayclust.diagnostics.labelling import Fit, Labels, weights_for
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.intent import for_a_picture
from arrayclust.distance.metrics import metric_name
from arrayclust.hierarchy.hclust import hclust
from arrayclust.hierarchy.tree.tree import Tree
from arrayclust.plots.dots import one_labelling
from arrayclust.plots.heatmap.cells import Cells
from arrayclust.plots.heatmap.pairs import DistanceCells, Matrix
from arrayclust.plots.heatmap.panels import Colouring, Side
from arrayclust.plots.shades import Shades
from arrayclust.plots.strips import Strip, read_classes
from arrayclust.projection.coordinates import leading_coordinates
from arrayclust.results.views import counted
from arrayclust.table.numeric import without_infinity
from arrayclust.table.row_names import RowNames, refuse_misaligned
from arrayclust.table.table import Table, read_table
from arrayclust.table.weights import read_weights


class HowToCluster(NamedTuple):
    """The arguments of `heatmap` that say how to cluster."""

    method: LinkageName | None
    metric: MetricLike | None
    standardize: Standardize | None
    sample_weight: ColumnLike | None
    backend: BackendName | None
    progress: bool | None


@dataclass(frozen=True)
class Pictured:
    """A table or distances, and their `cells`. `matrix` is the table, if that is symmetric."""

    data: Table | Dissimilarity
    cells: Cells | DistanceCells
    matrix: Matrix | None
    colouring: Colouring

    @classmethod
    def of(
        cls, table: TableLike | Dissimilarity, scale: str | None, backend: BackendName | None
    ) -> "Pictured":
        if isinstance(table, Dissimilarity):
            if scale not in ("auto", None):
                raise ValueError("Distances are drawn as they are. Leave scale out.")
            colouring = Colouring(f"{table.metric} distance", is_centred=False, is_clipped=False)
            return cls(table, DistanceCells(table, backend), None, colouring)
        without_infinity(data := read_table(table))
        matrix = Matrix.of(data)
        data, holds = matrix or (data, "value")
        if scale == "auto":
            scale = None if matrix else "columns"
        words = f"standard deviations\nwithin {scale}" if scale else holds
        colouring = Colouring(words, is_centred=bool(scale), is_clipped=bool(scale) or not matrix)
        return cls(data, Cells.of(data, scale), matrix, colouring)

    @property
    def n(self) -> int:
        return self.data.n if isinstance(self.data, Dissimilarity) else self.data.shape[0]

    @property
    def d(self) -> int:
        return len(self.cells.names) if isinstance(self.cells, Cells) else self.n

    @property
    def columns(self) -> RowNames:
        if isinstance(self.cells, Cells):
            return RowNames(self.cells.names if self.cells.table.schema.named else None)
        return self.data.rows

    def row_strips(self, given: Any) -> list[Strip]:
        found = [] if given is None else read_classes(given, "classes", self.n, self.data.rows)
        return [*found, *self.cells.strips()] if isinstance(self.cells, Cells) else found

    def column_strips(self, given: Any) -> list[Strip]:
        if given is None:
            return []
        order = self.cells.names_as_code() if isinstance(self.cells, Cells) else "table.names"
        return read_classes(given, "column_classes", self.d, self.columns, order=order)

    def in_logarithms(self, weight: np.ndarray | None) -> "Pictured":
        if isinstance(self.cells, Cells) and self.cells.by == "columns":
            return replace(self, cells=self.cells.in_logarithms(weight))
        return self


class OrderedRows(NamedTuple):
    """The rows' `side`, and how it came about."""

    side: Side
    title: str
    logged: list[Any]
    weight: np.ndarray | None


def row_side(
    shown: Pictured, how: HowToCluster, tree: Tree | None, labels: Labels | None
) -> OrderedRows:
    n, rows = shown.n, shown.data.rows
    if isinstance(groups := one_labelling(labels, n, rows), Shades):
        raise ValueError("labels holds measurements, not groups. Pass them as classes=.")
    if tree is not None:
        _require_leaves("tree", tree, n, rows, "rows")
        side = Side(tree.order, rows.names, tree, groups=groups)
        return OrderedRows(side, tree._title, tree.logged, tree.sample_weight)
    if groups is None:
        distances, name = _row_distances(shown, how)
        tree = _row_tree(distances, how)
        title = f"{tree.method} linkage of {name}" if name else tree._title
        side = Side(tree.order, rows.names, tree)
        return OrderedRows(side, title, tree.logged, tree.sample_weight)
    if how.standardize is None and how.metric is None and shown.colouring.is_centred:
        # Within groups, the order follows the colours.
        how = how._replace(standardize="log" if isinstance(labels, Fit) and labels.logged else True)
    # A tree would take quadratic time, for groups that a fit may have found in linear time.
    distances, _ = _row_distances(shown, how)
    reader, rng = distances.reader(how.backend, None), np.random.default_rng(0)
    along = leading_coordinates(reader, np.arange(n), rng).values[:, 0]
    given = weights_for(labels, how.sample_weight)
    return OrderedRows(
        Side(np.lexsort((along, groups.codes)), rows.names, groups=groups),
        title=f"{counted(n, 'row')} in {counted(len(groups.key.labels), 'group')}",
        logged=distances.logged,
        weight=None if given is None else read_weights(given, n, rows),
    )


def _row_distances(shown: Pictured, how: HowToCluster) -> tuple[Dissimilarity, str | None]:
    """With their name, if a matrix's cells give them."""
    if shown.matrix and not how.standardize:
        metric = None if how.metric is None else metric_name(how.metric)
        if found := shown.matrix.distances(metric, how.backend):
            return found
    options = how.metric, how.standardize or False, how.backend, how.sample_weight
    return for_a_picture(shown.data, *options), None


def _row_tree(distances: Dissimilarity, how: HowToCluster) -> Tree:
    options: dict[str, Any] = {"backend": how.backend, "progress": how.progress}
    try:
        return hclust(distances, how.method or "ward", sample_weight=how.sample_weight, **options)
    except ValueError as error:
        if "undefined=" in str(error):
            error.add_note("To draw such distances, pass heatmap(table, tree=hclust(distances)).")
        raise


def column_side(
    shown: Pictured, how: HowToCluster, rows: Side, tree: Tree | bool, k: int | None
) -> Side:
    names, cells = shown.columns.names, shown.cells
    side = Side(np.arange(shown.d), names)
    if isinstance(tree, Tree):
        _require_leaves("column_tree", tree, shown.d, shown.columns, "drawn columns")
        side = Side(tree.order, names, tree)
    elif flag("column_tree", tree):
        if shown.matrix or isinstance(cells, DistanceCells):
            side = replace(rows, names=names)
        elif shown.d > 1:
            linkage: Any = how.method or (rows.tree and rows.tree.method) or "ward"
            distances = cells.column_distances(how.backend)
            own = hclust(distances, linkage, backend=how.backend, progress=how.progress)
            side = Side(own.order, names, own)
    if k is None:
        return side
    if side.tree is None:
        raise ValueError("column_k cuts the columns' tree, but there is none.")
    return side.cut_at(k, None, 1, "height")


def _require_leaves(what: str, tree: Tree, count: int, names: RowNames, kind: str) -> None:
    if not isinstance(tree, Tree):
        raise TypeError(f"{what} must be a Tree from hclust, not a {type(tree).__name__}.")
    if tree.n != count:
        raise ValueError(f"{what} has {tree.n:,} leaves, but the table has {count:,} {kind}.")
    try:
        refuse_misaligned(what, RowNames(tree.names), names)
    except ValueError:
        raise ValueError(f"{what} was made from the table's {kind} in another order.") from None
