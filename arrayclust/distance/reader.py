"""Reading distances in tiles. Other packages get a `Reader` from `Dissimilarity.reader`.

A band is a tile of a few rows against many. It holds values of the measure, which `Space` turns
into distances.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from arrayclust.backend.arrays import Array, filled, first_true, is_on_host, spans
from arrayclust.backend.memory import require_room, size_gpu_tiles, tile_cells
from arrayclust.backend.selection import Backend
from arrayclust.common.progress import progress_bar
from arrayclust.common.types import TableLike
from arrayclust.distance.lookup import LookupCoder, condensed_pair, condensed_start, lookup_space
from arrayclust.distance.rounding import tolerance
from arrayclust.distance.space import Coder, Space
from arrayclust.distance.tiles import tiles_of
from arrayclust.kernels.dispatch import has_kernels, primitives
from arrayclust.kernels.work import pair_work
from arrayclust.table.row_names import RowNames, row_label

# A band is a few cache-sized tiles, so that threads have something to share.
BAND_TILES = 8
# An upper band starts with a square on the diagonal, half of which is unused. This bounds that
# waste, and the square that the cophenetic correlation builds on the host.
TALLEST_UPPER_BAND = 512


@dataclass(frozen=True)
class Reader:
    """A dissimilarity's `space` on `backend`. `origin` is where its table came from."""

    metric: str
    space: Space
    coder: Coder
    rows: RowNames
    backend: Backend
    origin: Backend

    def new_rows(self, data: TableLike) -> tuple[Space, Backend]:
        """New rows prepared like those of `space`, and the backend that they came from."""
        return self.coder.new_rows(data, self.space, self.backend)

    def fully_defined(self, progress: bool | None) -> "Reader":
        """A reader in which every pair has a distance, or an error that names a pair with none.

        Under a metric that is not regular, finding out takes computing and storing them all.
        """
        names = self.rows.names
        if found := self.coder.unshared(self.space):
            call = (
                "gower(table, undefined=1.0)" if self.metric == "gower" else "dist(..., undefined=)"
            )
            raise found.error(names, call)
        if self.coder.is_regular(self.space):
            return self
        way_out = "Under this metric they must all be stored. Use another, or take a sample."
        values = condensed(self.space, self.backend, self.backend, progress, way_out)
        # A function may miss 0 by rounding, as 1 - cosine does between identical rows.
        if at := first_true(~(values >= -tolerance(values, 2.0**-52).absolute)):
            first, second = condensed_pair(self.space.points.shape[0], at[0])
            flaw = "negative" if values[at[0]] < 0 else "undefined"
            message = (
                f"Metric {self.metric!r} is {flaw} between {row_label(first, names)} and "
                f"{row_label(second, names)}. Drop one of them, or use another metric."
            )
            if hasattr(self.space.measure, "undefined"):
                message += " Or give such pairs a distance with undefined=."
            raise ValueError(message)
        return replace(self, space=lookup_space(values), coder=LookupCoder())


def bands(rows: Space, columns: Array, backend: Backend) -> Iterator[tuple[slice, Array]]:
    """Bands of `rows`, with the measure from each to every point in `columns`."""
    m, n, measure = rows.points.shape[0], columns.shape[0], rows.measure
    kernels = primitives(backend, pair_work(m * n // 4, measure.width), measure)
    for some in spans(m, _band_rows(columns)):
        with np.errstate(over="ignore"):
            band = kernels.distances(measure, rows.points[some, :], columns)
        yield some, band


def upper_bands(space: Space, backend: Backend) -> Iterator[tuple[slice, Array]]:
    """The upper triangle in bands. A band's columns are rows `rows.start` onwards."""
    points, n, measure = space.points, space.points.shape[0], space.measure
    kernels = primitives(backend, pair_work(n * n // 8, measure.width), measure)
    tile_at = tiles_of(space, kernels, 1.0)
    for rows in spans(n, min(_band_rows(points), TALLEST_UPPER_BAND)):
        yield rows, tile_at(rows, slice(rows.start, n))


def _band_rows(points: Array) -> int:
    """Rows in a band against these points: a multiple of 64, unless that takes much memory."""
    if not is_on_host(points):
        # A GPU's tile is large already.
        return max(2 * tile_cells(points) // points.shape[0], 1)
    panels = max(BAND_TILES * tile_cells(points) // points.shape[0] // 64, 1) * 64
    return max(min(panels, 16 * BAND_TILES * tile_cells(points) // points.shape[0]), 1)


def allocate(shape: tuple[int, ...], where: Backend, what: str, way_out: str) -> Array:
    require_room(int(np.prod(shape, dtype=object)), where, what, way_out)
    out = where.xp.empty(shape, dtype=where.xp.float64, device=where.device)
    if where.name == "cupy":
        size_gpu_tiles(where)
    return out


def condensed(
    space: Space, backend: Backend, into: Backend, progress: bool | None, way_out: str = ""
) -> Array:
    """All the distances in the condensed order, computed on `backend`."""
    n = space.points.shape[0]
    out = allocate((n * (n - 1) // 2,), into, f"The distances among {n:,} rows", way_out)
    kernels = primitives(backend, pair_work(out.shape[0], space.measure.width), space.measure)
    # One row at a time calls a user's function once for each pair, never on a row and itself.
    is_slow = backend.name == "numpy" and not has_kernels(space.measure)
    step = 1 if is_slow else min(4 * _band_rows(space.points), TALLEST_UPPER_BAND, n // 8)
    is_there = (into.name, into.device) == (backend.name, backend.device)
    with progress_bar("distances", out.shape[0], progress) as advance:
        for rows in spans(n - 1, step):
            first, last = (condensed_start(n, i) + i + 1 for i in (rows.start, rows.stop))
            part = out[first:last] if is_there else filled(last - first, 0.0, space.points)
            later, count = space.points[rows.start :, :], rows.stop - rows.start
            kernels.upper_distances(space.measure, later, count, space.power, part)
            space.to_units(part)
            if not is_there:
                out[first:last] = into.asarray(part)
            advance(last - first)
    return out
