"""From a space of rows and a graph to the linkage matrix."""

import math
from dataclasses import replace

import numpy as np

from arrayclust.backend.arrays import indices, raised, to_host
from arrayclust.backend.selection import Backend
from arrayclust.common.progress import progress_bar
from arrayclust.distance.space import Space
from arrayclust.hierarchy.clusters.borders import Borders
from arrayclust.hierarchy.clusters.edge_forest import EdgeForest
from arrayclust.hierarchy.clusters.regions import Regions
from arrayclust.hierarchy.engine import plan
from arrayclust.hierarchy.engine.assembly import in_merge_order, linkage_matrix
from arrayclust.hierarchy.engine.merge_loop import STEPS_PER_ROW, merge_all
from arrayclust.hierarchy.engine.row_order import Arranged
from arrayclust.hierarchy.engine.run import Run
from arrayclust.hierarchy.graph.edges import Edges
from arrayclust.hierarchy.linkages import Linkage
from arrayclust.hierarchy.schedules.base import Schedule
from arrayclust.hierarchy.schedules.lowest_border import LowestBorder
from arrayclust.hierarchy.schedules.spanning import Spanning
from arrayclust.hierarchy.schedules.tentative import Tentative
from arrayclust.kernels import portable
from arrayclust.kernels.dispatch import host_primitives
from arrayclust.kernels.measures import Squares
from arrayclust.table.duplicates import first_copies

GRAPH_LINKAGES = ("ward", "complete", "average", "single")


def require_graph_method(linkage: Linkage, space: Space, metric: str) -> None:
    if linkage.name not in GRAPH_LINKAGES:
        raise ValueError(
            f"connectivity is for method 'ward', 'complete', 'average' or 'single', not "
            f"{linkage.name!r}."
        )
    if linkage.ward and (type(space.measure) is not Squares or space.power != 0.5):
        raise ValueError(
            "With connectivity, Ward's method compares the means of regions, so it needs the "
            f"Euclidean distance of a table with no missing values, and not {metric!r} distances. "
            "Use method='complete' or 'average', or make the table numeric with one_hot."
        )


def build_in_graph(
    space: Space,
    weights: np.ndarray,
    edges: Edges,
    linkage: Linkage,
    backend: Backend,
    progress: bool | None,
) -> tuple[np.ndarray, Run]:
    """For a graph in one piece. Flat areas of identical rows are merged first, along edges."""
    copy_of = to_host(first_copies(space.points))
    is_flat = copy_of[edges.lower] == copy_of[edges.higher]
    if getattr(space.measure, "undefined", 0) > 0:
        # Two rows with nothing to compare are not 0 apart, though they are identical.
        is_flat &= to_host(space.own_values())[edges.lower] == 0
    flat, area = edges.take(is_flat).spanned()
    rows = np.unique(area, return_index=True)[1]
    edges = Edges.between(len(rows), area[edges.lower], area[edges.higher])
    # Weights are brought near 1 by an even power of two, so heights scale back exactly.
    halved = math.frexp(weights.max())[1] // 2
    weight = backend.asarray(np.bincount(area, np.ldexp(weights, -2 * halved)))
    space = space.rows(backend.asarray(rows))
    start = Arranged(space, weight, indices(len(rows), weight), portable, 1.0)
    schedule, queries = _schedule(start, linkage, edges)
    with progress_bar("hclust", queries + (STEPS_PER_ROW - 1) * len(rows), progress) as advance:
        first, second, heights = merge_all(schedule, advance)
    kernels = host_primitives(backend, plan.LOOP_WORK * len(weights))
    if linkage.reduction == "min":
        first, second, heights = in_merge_order(first, second, heights, linkage, kernels)
        heights = raised(heights, space.power)
    if linkage.ward:
        space = replace(space, exponent=space.exponent + halved)
    matrix = linkage_matrix(
        np.append(flat.lower, rows[first]),
        np.append(flat.higher, rows[second]),
        np.append(np.zeros(len(flat.lower)), space.to_distances(heights, 1 / linkage.power)),
        kernels,
    )
    path = schedule.clusters.path
    return matrix, Run(path, portable.TRAITS.name, len(rows), schedule.rounds, schedule.searches)


def _schedule(start: Arranged, linkage: Linkage, edges: Edges) -> tuple[Schedule, int]:
    """With the number of queries in its first round."""
    if linkage.ward:
        return Tentative(Regions(start, linkage, edges)), edges.n
    if linkage.reduction == "min":
        return Spanning(EdgeForest(start, linkage, edges)), edges.n
    return LowestBorder(Borders(start, linkage, edges)), len(edges.lower)
