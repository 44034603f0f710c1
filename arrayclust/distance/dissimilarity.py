"""The lazy table of distances that `dist`, `gower` and `precomputed` return."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from arrayclust.backend.arrays import Array, indices, spans
from arrayclust.backend.checksums import checksum
from arrayclust.backend.memory import require_room, tile_cells
from arrayclust.backend.progress import progress_bar
from arrayclust.backend.selection import Backend, home, select
from arrayclust.distance.space import Coder, Space
from arrayclust.kernels import pair_work, primitives
from arrayclust.table.numeric import EMPTY_ROW
from arrayclust.table.row_names import RowNames, row_label

# A band is a few cache-sized tiles, so that threads have something to share.
BAND_TILES = 8
# Half of the square at the start of such a band is waste, and some callers mend it on the host.
TALLEST_UPPER_BAND = 512
_NO_MATRIX = "hclust takes the Dissimilarity itself, and needs no matrix."


class Dissimilarity:
    """The distances between the rows of a table, computed when asked for.

    It holds the n rows and never the pairs. Attributes: `metric`, `n`, `names` (the row names,
    or None), `backend`, and for Gower's distance `types`, the type used for each column.
    Arrays come back as float64 in the input's array library (NumPy for a frame).
    """

    # Set where the distances are the caller's own array.
    _checksum: int | None = None
    # A file need not have this.
    _frame_index: np.ndarray | None = None

    def __init__(
        self,
        metric: str,
        space: Space,
        coder: Coder,
        rows: RowNames,
        backend: str | None,
        types: dict[Any, str] | None = None,
    ) -> None:
        self.metric, self.types = metric, types
        self.names, self._frame_index = rows
        self.n: int = space.points.shape[0]
        self._origin = home(space.points)
        self._space, self._coder = space.on(select(backend, space.points)), coder

    @property
    def backend(self) -> str:
        return home(self._space.points).name

    @property
    def _rows(self) -> RowNames:
        return RowNames(self.names, self._frame_index)

    def __len__(self) -> int:
        return self.n

    def __repr__(self) -> str:
        return f"<Dissimilarity: {self.metric}, {self.n:,} rows, on {self.backend}>"

    def __array__(self, *args: Any, **keywords: Any) -> np.ndarray:
        raise TypeError(
            "A Dissimilarity is lazy. For a function that takes distances, call .condensed() or "
            ".square(). For one that takes rows, such as K-means or PCA, pass the table."
        )

    def condensed(self, *, backend: str | None = None, progress: bool | None = None) -> Array:
        """The n (n - 1) / 2 distances in the order (0, 1), (0, 2), ..., as in R and SciPy.

        A pair that has no Gower distance is NaN.
        """
        n, (chosen, space) = self.n, self._placed(backend)
        out = _allocate((n * (n - 1) // 2,), self._origin, f"The distances among {n:,} rows")
        with progress_bar("distances", out.shape[0], progress) as advance:
            for rows, band in upper_bands(space, chosen):
                later = indices(band.shape[1], band) > indices(band.shape[0], band)[:, None]
                first, last = (condensed_start(n, i) + i + 1 for i in (rows.start, rows.stop))
                out[first:last] = self._origin.asarray(space.to_distances(band[later]))
                advance(last - first)
        return out

    def square(self, *, backend: str | None = None, progress: bool | None = None) -> Array:
        """The symmetric (n, n) matrix, with a zero diagonal."""
        n, (chosen, space) = self.n, self._placed(backend)
        out = _allocate((n, n), self._origin, f"The {n:,} x {n:,} matrix")

        def zero_diagonal(rows: slice, band: Array) -> None:
            block = band[:, rows]
            own = indices(block.shape[0], band)
            band[:, rows] = chosen.xp.where(own[:, None] == own, 0.0, block)

        return _fill(out, space, space, chosen, progress, zero_diagonal)

    def against(
        self, new_rows: Any, *, backend: str | None = None, progress: bool | None = None
    ) -> Array:
        """The (m, n) distances from m new rows to this table's, by its ranges and levels."""
        chosen, space = self._placed(backend)
        new, origin = self._coder.new_rows(new_rows, space, chosen)
        m = new.points.shape[0]
        out = _allocate((m, self.n), origin, f"The {m:,} x {self.n:,} distances")
        return _fill(out, new, space, chosen, progress, lambda rows, band: None)

    def __getstate__(self) -> dict[str, Any]:
        self._verify("To keep a tree without them, set its .dissimilarity to None.")
        return {key: value for key, value in vars(self).items() if key != "_checksum"}

    def _verify(self, way_out: str = "Restore it, or pass precomputed a copy.") -> None:
        given = getattr(self._space.measure, "values", None)
        if self._checksum is not None and checksum(given) != self._checksum:
            raise ValueError(
                "The array of distances was changed after precomputed() took it, and was too large "
                f"to copy. {way_out}"
            )

    def __copy__(self) -> "Dissimilarity":
        """It shares the distances, so unlike a pickle it keeps their checksum."""
        twin = object.__new__(Dissimilarity)
        vars(twin).update(vars(self))
        return twin

    def _moved(self, backend: str) -> "Dissimilarity":
        moved = self.__copy__()
        moved._space = self._placed(backend)[1]
        return moved

    def _placed(self, backend: str | None) -> tuple[Backend, Space]:
        self._verify()
        chosen = select(backend, self._space.points)
        return chosen, self._space.on(chosen)

    def _defined(self, backend: str | None) -> tuple[Backend, Space]:
        """Like `_placed`, for algorithms that need every pair to have a distance."""
        chosen, space = self._placed(backend)
        if pair := self._coder.undefined_pair(space):
            for row in pair:
                if chosen.xp.all(chosen.xp.isnan(space.points[row, :])):
                    raise ValueError(f"{row_label(row, self.names)} {EMPTY_ROW}")
            first, second = (row_label(row, self.names) for row in pair)
            raise ValueError(
                f"{first} and {second} have no column in common: in each, one of them is missing "
                "or both lack an asymmetric trait, so their distance is undefined. Fill the gaps, "
                "add a column, or drop one of the rows."
            )
        return chosen, space


def condensed_start(n: int, i: Any) -> Any:
    """Pair (i, j) with i < j stands at this plus j in the condensed order."""
    return i * (2 * n - i - 3) // 2 - 1


def upper_bands(space: Space, backend: Backend) -> Iterator[tuple[slice, Array]]:
    """Bands of rows, with the measure from each to the band's first row and all later ones."""
    points, n = space.points, space.points.shape[0]
    run = primitives(backend, pair_work(n * n // 8, space.measure.width))
    for rows in spans(n, min(band_height(points), TALLEST_UPPER_BAND)):
        yield rows, run.distances(space.measure, points[rows, :], points[rows.start :, :])


def band_height(points: Array) -> int:
    """Rows in a band against these points: whole panels, unless that takes much memory."""
    panels = max(BAND_TILES * tile_cells(points) // points.shape[0] // 64, 1) * 64
    return max(min(panels, 16 * BAND_TILES * tile_cells(points) // points.shape[0]), 1)


def _allocate(shape: tuple[int, ...], origin: Backend, what: str) -> Array:
    require_room(int(np.prod(shape, dtype=object)), origin, what, _NO_MATRIX)
    return origin.xp.empty(shape, dtype=origin.xp.float64, device=origin.device)


def _fill(
    out: Array,
    rows_of: Space,
    columns_of: Space,
    backend: Backend,
    progress: bool | None,
    adjust: Callable[[slice, Array], None],
) -> Array:
    (m, n), measure = out.shape, rows_of.measure
    run = primitives(backend, pair_work(m * n // 4, measure.width))
    with progress_bar("distances", m, progress) as advance:
        for rows in spans(m, band_height(columns_of.points)):
            with np.errstate(over="ignore"):
                band = run.distances(measure, rows_of.points[rows, :], columns_of.points)
            adjust(rows, band)
            out[rows, :] = home(out).asarray(rows_of.to_distances(band))
            advance(rows.stop - rows.start)
    return out
