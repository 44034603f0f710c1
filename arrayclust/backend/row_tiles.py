"""Working through a table a few rows at a time, so that scratch stays small beside it."""

from collections.abc import Iterator

from array_api_compat import array_namespace

from arrayclust.backend import memory
from arrayclust.backend.arrays import Array, spans

# A step holds up to ten arrays of a tile's size.
TABLE_SHARE = 1 / 64


def row_tiles(table: Array, count: int | None = None, width: int | None = None) -> Iterator[slice]:
    """Spans of `count` items, each with `width` cells of scratch; by default the table's rows."""
    n, d = table.shape
    cells = min(max(int(n * d * TABLE_SHARE), memory.CPU_TILE_CELLS), memory.tile_cells(table))
    return spans(n if count is None else count, cells // (width or d))


def is_float32(x: Array) -> bool:
    return bool(x.dtype == array_namespace(x).float32)


def widened(x: Array) -> Array:
    """`x` as float64, which holds every float32 exactly; not a copy if it is so already."""
    xp = array_namespace(x)
    return xp.astype(x, xp.float64, copy=False)


def compacted(table: Array, keep: Array) -> Array:
    """The rows with these ascending numbers, moved to the top of the table in place."""
    xp = array_namespace(table)
    for part in row_tiles(table, keep.shape[0]):
        table[part, :] = xp.take(table, keep[part], axis=0)
    return table[: keep.shape[0], :]
