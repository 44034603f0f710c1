"""Working through a table a few rows at a time, so that scratch stays small beside it."""

from collections.abc import Iterator

from arrayclust.backend import memory
from arrayclust.backend.arrays import Array, spans
from arrayclust.backend.namespace import array_namespace

# A step holds about five arrays of a tile's size.
TABLE_SHARE = 1 / 64
# Each tile costs calls, so it may always have this many cells for each row of the table. Any method
# keeps several times as many.
ROW_CELLS = 4


def scratch_cells(table: Array) -> int:
    """The cells in one tile of scratch."""
    n, d = table.shape
    cells = max(int(n * d * TABLE_SHARE), n * ROW_CELLS, memory.CPU_TILE_CELLS)
    return min(cells, memory.tile_cells(table))


def row_tiles(table: Array, count: int | None = None, width: int | None = None) -> Iterator[slice]:
    """Spans of `count` items, each with `width` cells of scratch; by default the table's rows."""
    n, d = table.shape
    return spans(n if count is None else count, scratch_cells(table) // (width or d))


def is_float32(x: Array) -> bool:
    return bool(x.dtype == array_namespace(x).float32)


def widened(x: Array) -> Array:
    """`x` as float64, which holds every float32 exactly; not a copy if it is so already."""
    xp = array_namespace(x)
    return xp.astype(x, xp.float64, copy=False)


def compacted(table: Array, keep: Array, cells: int) -> Array:
    """The rows with these ascending numbers, moved to the top in place, in tiles of `cells`."""
    xp = array_namespace(table)
    # This holds only one array.
    for part in spans(keep.shape[0], 4 * cells // table.shape[1]):
        table[part, :] = xp.take(table, keep[part], axis=0)
    return table[: keep.shape[0], :]
