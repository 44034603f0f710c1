"""Distances from rows to whole groups of rows, a band at a time."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from arrayclust.backend.arrays import Array, Segments, spans
from arrayclust.backend.selection import Backend
from arrayclust.distance.dissimilarity import band_height
from arrayclust.distance.space import Space
from arrayclust.kernels import pair_work, primitives

# Up to this many groups, reducing one slice for each beats gathering.
FEW_GROUPS = 200


class Groups:
    """The rows of `space`, grouped by `codes` from 0. Values for them are in the order `order`."""

    def __init__(self, space: Space, codes: np.ndarray, backend: Backend) -> None:
        self.backend, self.sizes = backend, np.bincount(codes)
        self.order = np.argsort(codes, kind="stable")
        self.points = space.rows(backend.asarray(self.order)).points
        self._ends = list(pairwise([0, *np.cumsum(self.sizes).tolist()]))
        if len(self.sizes) > FEW_GROUPS:
            self._segments = Segments(backend.asarray(codes[self.order]))

    def bands(self, rows: Space) -> Iterator[tuple[slice, Array]]:
        """Bands of `rows`, with the measure from each to every grouped row."""
        m, n = rows.points.shape[0], self.points.shape[0]
        run = primitives(self.backend, pair_work(m * n // 4, rows.measure.width))
        for some in spans(m, band_height(self.points)):
            yield some, run.distances(rows.measure, rows.points[some, :], self.points)

    def reduce(self, band: Array, how: str) -> Array:
        """The "min", "max" or "sum" of a band's columns within each group."""
        xp = self.backend.xp
        if len(self.sizes) > FEW_GROUPS:
            pairwise_form: dict[str, Callable[..., Array]] = {"min": xp.minimum, "max": xp.maximum}
            return self._segments.reduce(band, pairwise_form.get(how, xp.add), axis=1)
        return xp.stack([getattr(xp, how)(band[:, a:b], axis=1) for a, b in self._ends], axis=1)
