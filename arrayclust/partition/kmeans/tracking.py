"""K-means' passes over a table in memory, which skip the rows that cannot have changed group.

Each row keeps an upper bound on the distance to its centre and a lower bound on that to any other.
They widen by as much as the centres move, and the row is measured again only once they cross
(Hamerly 2010). A GPU screens every row again instead, from a copy in float16 that is kept. Either
way the labels are those of a full pass, and only the rows that moved are summed.
"""

import operator
from collections.abc import Callable

import numpy as np

from arrayclust.backend.arrays import Array, filled, is_on_host
from arrayclust.backend.transfers import relayed
from arrayclust.kernels.interface import Primitives
from arrayclust.kernels.operands import BOUND_MARGIN, Drift, Tally
from arrayclust.kernels.rounding import Rounding
from arrayclust.partition.kmeans.lloyd import INERTIA_ROUNDING
from arrayclust.partition.kmeans.passes import KMeansRows, Picked, movers_among

# Sums are updated by the rows that leave and join. They are taken afresh once one has fallen to
# this share of its peak, since it then carries the peak's rounding.
MOST_CANCELLED = 2.0**-10


class TrackedRows(KMeansRows):
    """`last` is the tally about `centres`, and `peaks` its largest counts and sums of squares."""

    last: Tally
    peaks: np.ndarray

    def __init__(
        self,
        x: Array,
        weight: Array | None,
        kernels: Primitives,
        advance: Callable[[int], object],
    ) -> None:
        super().__init__(x, weight, kernels, advance)
        n, d = x.shape
        self.call: Callable[..., Tally] = operator.call if is_on_host(x) else relayed
        self.labels, self.bounds = filled(n, 0, x), filled((n, 2), 0.0, x)
        self.centres, self.rounded = np.empty((0, 0)), None
        if kernels.screens_in_half("reassign", d):
            self.rounded = Rounding.of(x, d, in_half=True).rounded(x)

    def tally(self, centres: np.ndarray) -> Tally:
        if centres.shape != self.centres.shape:
            return self._afresh(centres)
        (count, first, second), step = self.last, centres - self.centres
        pulled = count[:, None] * step
        change = self._reassign(centres, changes_only=True)
        count, first, second = (
            count + change.count,
            first - pulled + change.first,
            second + step * (pulled - 2 * first) + change.second,
        )
        # A long step and the rows that then left may have cancelled within this one update.
        sizes = np.stack([count, second.sum(axis=1)])
        self.peaks = np.maximum(self.peaks, sizes)
        self.peaks[1] = np.maximum(self.peaks[1], np.vecdot(step, pulled))
        if not np.all(sizes >= MOST_CANCELLED * self.peaks) or not count.all():
            return self._afresh(centres)
        self.last = Tally(count, first, np.maximum(second, 0))
        return self.last

    def labelled(self, centres: np.ndarray, tally: Tally) -> tuple[Array, np.ndarray, Tally]:
        count, first, second = self._afresh(centres)
        # The updates' rounding must not show, as in a centre of -1e-17 for a column of zeros.
        step, radius = first / count[:, None], np.sqrt(second.sum(axis=1) / count)[:, None]
        means = np.where(
            np.abs(centres + step) < INERTIA_ROUNDING * np.abs(step), 0.0, centres + step
        )
        centres = np.where(np.abs(step) <= INERTIA_ROUNDING * radius, means, centres)
        tally = self.tally(centres)
        return self.labels, centres, tally

    def movers(self, centres: np.ndarray, count: np.ndarray, most: int) -> Picked:
        if not np.array_equal(centres, self.centres):
            self.tally(centres)
        squares = self.bounds.clip(0, np.inf) ** 2
        with np.errstate(all="ignore"):
            return movers_among(
                self.x,
                self.weight,
                self.labels,
                squares,
                kernels=self.kernels,
                centres=centres,
                sizes=count,
                most=most,
            )

    def _afresh(self, centres: np.ndarray) -> Tally:
        self.last = self._reassign(centres, changes_only=False)
        self.peaks = np.stack([self.last.count, self.last.second.sum(axis=1)])
        return self.last

    def _reassign(self, centres: np.ndarray, *, changes_only: bool) -> Tally:
        if centres.shape == self.centres.shape:
            own = BOUND_MARGIN * np.sqrt(np.vecdot(step := centres - self.centres, step))
        else:
            own, self.labels[...] = np.zeros(len(centres)), 0
            self.bounds[:, 0], self.bounds[:, 1] = np.inf, 0
        # For each centre, the longest step of any other.
        others = np.full(len(own), own.max())
        others[own.argmax()] = np.max(np.delete(own, own.argmax()), initial=0)
        self.centres, drift = centres, Drift(own, others, changes_only)
        with np.errstate(all="ignore"):
            operands = self.x, self.weight, centres, self.labels, self.bounds, drift, self.rounded
            return self.call(self.kernels.reassign, *operands)
