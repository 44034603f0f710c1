"""Searching clusters of rows: launching fold.cu and stored.cu, after a walk where that pays."""

import math
from typing import Any

import cupy
import numpy as np

from arrayclust.backend.arrays import Array, counting, positions, spans
from arrayclust.backend.memory import tile_cells
from arrayclust.kernels.cuda.arguments import (
    empty_links,
    kernel_for,
    links,
    measuring_work,
    of_measure,
)
from arrayclust.kernels.cuda.launcher import (
    WARP,
    Kernel,
    batches,
    blocks_for,
    launch,
    length_of,
    splits_for,
)
from arrayclust.kernels.cuda.search import FEWEST_SPLIT, MOST_WARP_QUERIES
from arrayclust.kernels.cuda.tiles import TILE
from arrayclust.kernels.cuda.walk import GroupedOnDevice, nearest_by_cores
from arrayclust.kernels.interface import Nearest
from arrayclust.kernels.measures import Measure, Squares, box_bound
from arrayclust.kernels.operands import TINY, Joins, LinkageTerms, Members, Reduction, float32_error

# A block folds at least this many pending rows, which fill several tiles.
FEWEST_FOLDED = 64
# From this many rows for each query, float32 picks the farthest sooner than float64 measures all.
FEWEST_SCREENED_ROWS = 24


def nearest_cluster(
    measure: Measure,
    reduction: Reduction,
    pending: Members,
    everyone: Members,
    stored: Array,
    slots: Array,
    terms: LinkageTerms,
    queries: Array,
) -> Nearest:
    if not pending.owner.shape[0]:
        return _scan(reduction, stored, slots, terms, queries)
    rows = GroupedOnDevice.of(everyone, terms.label.shape[0])
    # Only a query without a slot may skip far clusters: a stored row must be complete.
    loose = positions(slots < 0) if terms.boxed and box_bound(measure) else slots[:0]
    if loose.shape[0] <= MOST_WARP_QUERIES:
        return _by_folding(
            measure,
            reduction,
            pending,
            rows,
            stored=stored,
            slots=slots,
            terms=terms,
            queries=queries,
        )
    index, height = cupy.empty_like(queries), cupy.full(queries.shape[0], cupy.nan)
    index[loose], height[loose] = nearest_by_cores(
        measure, reduction, rows, terms, queries[loose], queried_rows=pending.owner.shape[0]
    )
    if (rest := positions(is_open := cupy.isnan(height))).shape[0]:
        kept = positions(is_open[pending.owner])
        owner = counting(is_open)[pending.owner[kept]]
        pending = Members(pending.points[kept], owner, pending.weight[kept])
        index[rest], height[rest] = _by_folding(
            measure,
            reduction,
            pending,
            rows,
            stored=stored,
            slots=slots[rest],
            terms=terms,
            queries=queries[rest],
        )
    return index, height


def _by_folding(
    measure: Measure,
    reduction: Reduction,
    pending: Members,
    rows: GroupedOnDevice,
    *,
    stored: Array,
    slots: Array,
    terms: LinkageTerms,
    queries: Array,
) -> Nearest:
    assert rows.owner is not None
    assert rows.starts is not None
    count, n = queries.shape[0], rows.owner.shape[0]
    index, height = empty_links(count)
    own_starts = cupy.searchsorted(pending.owner, cupy.arange(count + 1))
    edges, length = own_starts.get(), terms.label.shape[0] + n // WARP
    function, given = _fold_for(measure, reduction, rows, edges)
    given |= of_measure(measure) | rows._asdict()
    given |= {"n": n, "edges": rows.starts.shape[0], "rows": pending.owner.shape[0]}
    given |= {"own": pending.points, "own_weight": pending.weight}
    for some in spans(count, 4 * tile_cells(queries) // length):
        folds, first, end = some.stop - some.start, int(edges[some.start]), int(edges[some.stop])
        own = {"folded": cupy.empty((folds, length)), "folds": folds, "length": length}
        own |= {"own_starts": own_starts[some.start : some.stop + 1], "own_edges": folds + 1}
        grid = blocks_for(n), splits_for(blocks_for(n), min(folds, (end - first) // FEWEST_FOLDED))
        for part in batches(end, measuring_work(measure, n), first, together=TILE):
            kernel = kernel_for("fold.cu", function, measure)
            launch(kernel, grid, **given, **own, first_row=part.start, end_row=part.stop)
        index[some], height[some] = _scan(
            reduction, stored, slots[some], terms, queries[some], starts=rows.starts, folded=own
        )
        del own
    return index, height


def _fold_for(
    measure: Measure, reduction: Reduction, rows: GroupedOnDevice, edges: np.ndarray
) -> tuple[str, dict[str, Any]]:
    """The kernel's name and its own arguments, for queries whose rows begin at these `edges`."""
    is_long = edges[-1] >= FEWEST_SCREENED_ROWS * np.count_nonzero(np.diff(edges))
    if not (type(measure) is Squares and reduction.largest and is_long):
        return "fold", reduction._asdict()
    unit = 2.0 ** -max(math.frexp(float(rows.columns.max() - rows.columns.min()))[1], -1000)
    # Each of two values may be off.
    return "fold_farthest", {"unit": unit, "error": 2 * float32_error(measure.width), "tiny": TINY}


def _scan(
    reduction: Reduction,
    stored: Array,
    slots: Array,
    terms: LinkageTerms,
    queries: Array,
    starts: Array | None = None,
    folded: dict[str, Any] | None = None,
) -> Nearest:
    given = folded or {"folded": None, "folds": 0, "length": 0, "own_starts": None, "own_edges": 0}
    given = given | {"stored": stored, "kept": stored.shape[0], "slots": slots}
    given |= {"starts": starts, "edges": length_of(starts), "largest": reduction.largest}
    blocks = blocks_for(WARP * queries.shape[0])
    grid = blocks, splits_for(blocks, terms.label.shape[0] // FEWEST_SPLIT)
    return links(Kernel("stored.cu", "scan"), grid, terms, queries, **given)


def join_stored(stored: Array, slots: Array, joins: Joins) -> None:
    (kept, clusters), merges = stored.shape, joins.a.shape[0]
    given = {"stored": stored, "kept": kept, "clusters": clusters, "a": joins.a, "merges": merges}
    given |= {"largest": joins.largest, "halves": joins.halves}
    grid = merges, splits_for(merges, blocks_for(clusters))
    launch(Kernel("stored.cu", "join_rows"), grid, **given, slots=slots, other=joins.other)
    grid = splits_for(1, blocks_for(kept * merges)), 1
    launch(Kernel("stored.cu", "join_columns"), grid, **given, b=joins.b)
