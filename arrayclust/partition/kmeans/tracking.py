"""K-means' passes over a table in memory, which skip the rows that cannot have changed group.

Each row keeps an upper bound on the distance to its centre and a lower bound on that to any other.
They widen by as much as the centres move, and the row is measured again only once they cross
(Hamerly 2010). A GPU screens every row again instead, from a copy in float16 that is kept. Either
way the labels are those of a full pass, and only the rows that moved are summed.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from arrayclust.backend.arrays import Array, filled, is_on_host, to_host, together_on_host
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.selection import backend_of
from arrayclust.backend.transfers import fetched, sent
from arrayclust.common.threads import side_by_side
from arrayclust.kernels.interface import Primitives
from arrayclust.kernels.operands import BOUND_MARGIN, Drift, Tally
from arrayclust.kernels.rounding import Rounding
from arrayclust.partition.kmeans.lloyd import INERTIA_ROUNDING
from arrayclust.partition.kmeans.passes import (
    FEWEST_THREADED_CELLS,
    Ended,
    KMeansRows,
    Picked,
    Start,
    movers_among,
)

# Sums are updated by the rows that leave and join. They are taken afresh once one has fallen to
# this share of its peak, since it then carries the peak's rounding.
MOST_CANCELLED = 2.0**-10
# From this many cells in the centres, a step on them takes the host longer than a call to a GPU.
FEWEST_GPU_CELLS = 2**15
# Runs side by side may track this many rows in all. A larger table's passes fill the cores anyway.
MOST_TRACKED_ROWS = 2**22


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
        self.labels, self.bounds = filled(n, 0, x), filled((n, 2), 0.0, x)
        self.centres, self.rounded = np.empty((0, 0)), None
        if kernels.screens_in_half("reassign", d):
            self.rounded = Rounding.of(x, d, in_half=True).rounded(x)

    def each_run(
        self, run: Callable[[KMeansRows, Start], Ended], starts: Sequence[Start]
    ) -> list[Ended]:
        most = MOST_TRACKED_ROWS // self.x.shape[0]
        if not is_on_host(self.x) or self.x.size < FEWEST_THREADED_CELLS or most < 2:
            return super().each_run(run, starts)
        # Each begins afresh, so that its rounding does not depend on which thread ran what.
        afresh = partial(TrackedRows, self.x, self.weight, self.kernels, self.advance)
        return side_by_side(lambda start: run(afresh(), start), starts, most)

    def placed(self, centres: Array) -> Array:
        stays = is_on_host(self.x) or centres.size < FEWEST_GPU_CELLS
        return centres if stays else backend_of(self.x).asarray(centres)

    def tally(self, centres: Array) -> Tally:
        if not is_on_host(centres) or (placed := self.placed(centres)) is centres:
            return self._updated(centres)
        return fetched(self._updated(placed))

    def _updated(self, centres: Array) -> Tally:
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
        sizes = _sizes(count, second)
        self.peaks = np.maximum(self.peaks, sizes)
        self.peaks[1] = np.maximum(self.peaks[1], _by_centre(step, pulled))
        if not np.all(sizes >= MOST_CANCELLED * self.peaks) or not sizes[0].all():
            return self._afresh(centres)
        self.last = Tally(count, first, array_namespace(second).maximum(second, 0.0))
        return self.last

    def labelled(self, centres: np.ndarray, tally: Tally) -> tuple[Array, np.ndarray, Tally]:
        count, first, second = fetched(self._afresh(self.placed(centres)))
        # The updates' rounding must not show, as in a centre of -1e-17 for a column of zeros.
        step, radius = first / count[:, None], np.sqrt(second.sum(axis=1) / count)[:, None]
        means = np.where(
            np.abs(centres + step) < INERTIA_ROUNDING * np.abs(step), 0.0, centres + step
        )
        centres = np.where(np.abs(step) <= INERTIA_ROUNDING * radius, means, centres)
        tally = self.tally(centres)
        return self.labels, centres, tally

    def movers(self, centres: np.ndarray, count: np.ndarray, most: int) -> Picked:
        if not np.array_equal(centres, to_host(self.centres)):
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
        self.peaks = _sizes(self.last.count, self.last.second)
        return self.last

    def _reassign(self, centres: np.ndarray, *, changes_only: bool) -> Tally:
        if centres.shape == self.centres.shape:
            own = BOUND_MARGIN * np.sqrt(_by_centre(step := centres - self.centres, step))
        else:
            own, self.labels[...] = np.zeros(len(centres)), 0
            self.bounds[:, 0], self.bounds[:, 1] = np.inf, 0
        # For each centre, the longest step of any other.
        others = np.full(len(own), own.max())
        others[own.argmax()] = np.max(np.delete(own, own.argmax()), initial=0)
        self.centres, drift = centres, Drift(own, others, changes_only)
        with np.errstate(all="ignore"):
            operands = self.x, self.weight, centres, self.labels, self.bounds, drift, self.rounded
            if is_on_host(self.x):
                return self.kernels.reassign(*operands)
            found = self.kernels.reassign(*sent(operands))
        return Tally(*together_on_host(*found)) if is_on_host(centres) else found


def _sizes(count: Array, second: Array) -> np.ndarray:
    """Each group's count and sum of squares, on the host."""
    return np.stack([to_host(count), to_host(second.sum(axis=1))])


def _by_centre(a: Array, b: Array) -> np.ndarray:
    """The dot product of each centre's two rows, on the host."""
    return np.vecdot(a, b) if is_on_host(a) else to_host((a * b).sum(axis=1))
