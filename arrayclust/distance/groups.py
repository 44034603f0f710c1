"""Sums of distances from rows to whole groups of rows."""

from itertools import pairwise

import numpy as np

from arrayclust.backend.arrays import Array, Segments
from arrayclust.backend.selection import Backend
from arrayclust.distance.space import Space

# Up to this many groups, one sum for each is faster than a segmented reduction.
FEW_GROUPS = 200


class Groups:
    """The rows of `space` sorted by `codes`, their groups from 0. `order` is that permutation."""

    def __init__(self, space: Space, codes: np.ndarray, backend: Backend) -> None:
        self.backend, self.sizes = backend, np.bincount(codes)
        self.order = np.argsort(codes, kind="stable")
        self.points = space.rows(backend.asarray(self.order)).points
        self._ends = list(pairwise([0, *np.cumsum(self.sizes).tolist()]))
        if len(self.sizes) > FEW_GROUPS:
            self._segments = Segments(backend.asarray(codes[self.order]))

    def sums(self, band: Array) -> Array:
        """The sum of a band's columns within each group."""
        xp = self.backend.xp
        if len(self.sizes) > FEW_GROUPS:
            return self._segments.reduce(band, xp.add, axis=1)
        return xp.stack([xp.sum(band[:, a:b], axis=1) for a, b in self._ends], axis=1)
