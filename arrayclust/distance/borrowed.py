"""Points that are not made until they are needed, from the caller's own float32 table."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from arrayclust.backend.arrays import Array, filled
from arrayclust.backend.memory import require_room
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.row_tiles import row_tiles, widened
from arrayclust.backend.selection import Backend, backend_of
from arrayclust.table.table import LARGE_CELLS

# Narrower rows take less memory than a tree's other numbers for each, so they are made only once.
FEWEST_BORROWED_COLUMNS = 16


@dataclass(frozen=True)
class BorrowedPoints:
    """What `prepare` makes of the `table`'s rows: of those numbered in `which`, or else of all.

    They can be picked and reordered without a copy. No result may keep them, since the caller may
    change the table later.
    """

    table: Array
    prepare: Callable[[Array], Array]
    which: Array | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return (self.table if self.which is None else self.which).shape[0], self.table.shape[1]

    def on(self, backend: Backend) -> "BorrowedPoints":
        which = None if self.which is None else backend.asarray(self.which)
        return replace(self, table=backend.asarray(self.table), which=which)

    def rows(self, which: Array) -> "BorrowedPoints":
        return replace(self, which=which if self.which is None else self.which[which])

    def made(self, zeros: int = 0) -> Array:
        """The points as a new float64 array, followed by this many columns of `zeros`."""
        xp, table, (n, d) = array_namespace(self.table), self.table, self.shape
        if n * (d + zeros) > LARGE_CELLS:
            way_out = "Take a sample, or use kmeans, which reads float32 as it is."
            require_room(n * (d + zeros), backend_of(table), "The rows as float64", way_out)
        points = filled((n, d + zeros), 0.0, table)
        for part in row_tiles(table, n):
            rows = (
                table[part, :] if self.which is None else xp.take(table, self.which[part], axis=0)
            )
            try:
                points[part, :d] = self.prepare(widened(rows))
            except ValueError:
                break
        else:
            return points
        # A tile counts its rows from 0. Given the whole table, the error names the right one.
        self.prepare(widened(table))
        raise AssertionError("A row was refused in its tile, but not in the table.")
