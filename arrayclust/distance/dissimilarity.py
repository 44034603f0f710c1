"""The lazy table of distances that `dist`, `gower` and `precomputed` return."""

from collections.abc import Hashable, Iterator
from copy import copy
from typing import Any, Self

import numpy as np

from arrayclust.backend.arrays import Array, indices
from arrayclust.backend.checksums import checksum
from arrayclust.backend.selection import Backend, backend_of, host, select
from arrayclust.common.progress import progress_bar
from arrayclust.distance.gower_coder import GowerCoder
from arrayclust.distance.lookup import LookupCoder, stored_values
from arrayclust.distance.metrics import FUNCTION
from arrayclust.distance.numeric_coder import NumericCoder
from arrayclust.distance.reader import Reader, allocate, bands, condensed
from arrayclust.distance.space import Coder, Space
from arrayclust.results.base import Result
from arrayclust.results.records import Record
from arrayclust.table.row_names import RowNames

_NO_MATRIX = "hclust takes the Dissimilarity itself, and needs no matrix."


class Dissimilarity(Result):
    """The distances between the rows of a table, computed when asked for.

    It holds the n rows and never the pairs. Attributes: `metric`, `n`, `names` (the row names,
    or None), `backend`, and for Gower's distance `types`, the type used for each column.
    Arrays come back as float64 in the input's array library (NumPy for a frame).
    """

    def __init__(
        self,
        metric: str,
        coder: Coder,
        space: Space,
        rows: RowNames,
        origin: Backend,
        checksum: int | None = None,
    ) -> None:
        # There is a checksum where the space holds the caller's own array of distances.
        self.metric, self.names, self.n = metric, rows.names, int(space.points.shape[0])
        self._coder, self._space, self._rows = coder, space, rows
        self._origin, self._checksum = origin, checksum

    @property
    def backend(self) -> str:
        return backend_of(self._space.points).name

    @property
    def types(self) -> dict[Hashable, str] | None:
        return self._coder.types if isinstance(self._coder, GowerCoder) else None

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

        A pair that has no distance is NaN.
        """
        reader = self.reader(backend)
        return condensed(reader.space, reader.backend, self._origin, progress, _NO_MATRIX)

    def square(self, *, backend: str | None = None, progress: bool | None = None) -> Array:
        """The symmetric (n, n) matrix, with a zero diagonal."""
        n = self.n
        out = allocate((n, n), self._origin, f"The {n:,} x {n:,} matrix", _NO_MATRIX)
        return _filled(out, self.tiles(backend=backend), progress)

    def tiles(self, *, backend: str | None = None) -> Iterator[tuple[slice, Array]]:
        """The rows of the square matrix, a few at a time, each lot with its slice."""
        reader = self.reader(backend)
        space, xp = reader.space, reader.backend.xp
        for rows, band in bands(space, space.points, reader.backend):
            own = indices(band.shape[0], band)
            band[:, rows] = xp.where(own[:, None] == own, 0.0, band[:, rows])
            yield rows, self._origin.asarray(space.to_distances(band))

    def against(
        self, new_rows: Any, *, backend: str | None = None, progress: bool | None = None
    ) -> Array:
        """The (m, n) distances from m new rows to this table's, by its ranges and levels."""
        reader = self.reader(backend)
        new, origin = reader.new_rows(new_rows)
        m = new.points.shape[0]
        out = allocate((m, self.n), origin, f"The {m:,} x {self.n:,} distances", _NO_MATRIX)
        found = bands(new, reader.space.points, reader.backend)
        tiles = ((rows, origin.asarray(new.to_distances(band))) for rows, band in found)
        return _filled(out, tiles, progress)

    def reader(self, backend: str | None = None) -> Reader:
        """The distances as the library's own methods read them."""
        self._verify("Restore it, or pass precomputed a copy.")
        chosen = select(backend, self._space.points)
        space = self._space.on(chosen)
        return Reader(self.metric, space, self._coder, self._rows, chosen, self._origin)

    def _on(self, backend: Backend) -> Self:
        moved = copy(self)
        moved._space = self._space.on(backend)
        return moved

    def _verify(self, way_out: str) -> None:
        if self._checksum is not None and checksum(stored_values(self._space)) != self._checksum:
            raise ValueError(
                "The array of distances was changed after precomputed() took it, and was too large "
                f"to copy. {way_out}"
            )

    def _record(self) -> Record:
        self._verify("To keep a tree without them, set its .dissimilarity to None.")
        if self.metric == FUNCTION:
            # A function is no plain value, so its distances stand in for it.
            given = {"distances": stored_values(self.reader().complete(None).space)}
            return {"metric": "precomputed", **self._rows._asdict(), **given}
        return {"metric": self.metric, **self._rows._asdict(), **self._coder.record(self._space)}

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        coders: dict[str, Any] = {"gower": GowerCoder, "precomputed": LookupCoder}
        coder, space = coders.get(record["metric"], NumericCoder).from_record(record)
        rows = RowNames(record["names"], record["frame_index"])
        return cls(record["metric"], coder, space, rows, host())

    def _answer(self) -> Record:
        raise TypeError(
            "A Dissimilarity is lazy, so making one takes no time. Time what uses it, such as "
            "lambda table: ac.dist(table).condensed()."
        )


def _filled(out: Array, tiles: Iterator[tuple[slice, Array]], progress: bool | None) -> Array:
    with progress_bar("distances", out.shape[0], progress) as advance:
        for rows, tile in tiles:
            out[rows, :] = tile
            advance(rows.stop - rows.start)
    return out
