"""Two ways, quicker than pairs of differences, to fold rows into their clusters' raw values.

Both are for the host.
"""

import numpy as np

from arrayclust.backend.arrays import spans
from arrayclust.common.threads import side_by_side
from arrayclust.distance.tiles import Tiles
from arrayclust.kernels.interface import Nearest, Searches
from arrayclust.kernels.measures import Lookup
from arrayclust.kernels.operands import LinkageTerms, Members, Reduction, SortedColumns

# The scratch of one step, in cells and at least in rows.
MOST_CELLS, FEWEST_STEP_ROWS = 2**22, 128
# So many steps may hold their scratch at once.
MOST_STEPS = 8


def fold_by_columns(
    kernels: Searches, columns: SortedColumns, slot: np.ndarray, rows: Members, stored: np.ndarray
) -> None:
    """Add each row's distances, summed by cluster, to the stored row of its `slot`; -1 for none."""
    slots = np.unique(slot[slot >= 0])
    source = np.where(slot >= 0, np.searchsorted(slots, slot), -1)
    for some in spans(len(slots), max(MOST_CELLS // stored.shape[1], FEWEST_STEP_ROWS)):
        sums = np.empty((some.stop - some.start, stored.shape[1]))
        own = np.where((source >= some.start) & (source < some.stop), source - some.start, -1)
        kernels.column_sums(columns, rows.weight, own, rows.owner, sums)
        stored[slots[some]] += sums


def nearest_by_tiles(
    kernels: Searches,
    tile_at: Tiles,
    reduction: Reduction,
    pending: Members,
    everyone: Members,
    stored: np.ndarray,
    slots: np.ndarray,
    terms: LinkageTerms,
    queries: np.ndarray,
) -> Nearest:
    """`nearest_cluster`, where the `pending` points are row numbers and tiles give the measure.

    The kernels read each tile as given distances.
    """
    n, index, height = len(everyone.owner), np.empty_like(queries), np.empty(len(queries))
    everyone = everyone._replace(points=np.column_stack([np.arange(n), np.zeros(n)])).by_owner(np)
    # Each step takes whole queries.
    cuts = [0, *pending.owner[most_rows(n) :: most_rows(n)], len(queries)]
    starts = np.searchsorted(pending.owner, cuts)

    def step(at: int) -> None:
        part, rows = slice(*cuts[at : at + 2]), slice(*starts[at : at + 2])
        tile = tile_at(pending.points[rows], slice(None))
        # `Lookup` reads from the start of the lower-numbered row, which -1 always is.
        points = np.column_stack([np.full(len(tile), -1.0), n * np.arange(len(tile))])
        some = Members(points, pending.owner[rows] - part.start, pending.weight[rows])
        rest = everyone, stored, slots[part], terms, queries[part]
        found = kernels.nearest_cluster(Lookup(2, tile.ravel(), 1.0), reduction, some, *rest)
        index[part], height[part] = found

    side_by_side(step, range(len(cuts) - 1), MOST_STEPS)
    return index, height


def most_rows(n: int) -> int:
    """The rows in one tile against all n; and the most that one query may have pending."""
    return max(MOST_CELLS // n, FEWEST_STEP_ROWS)
