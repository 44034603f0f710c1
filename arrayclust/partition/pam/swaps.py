"""Swapping a medoid for another row, as in PAM (Kaufman and Rousseeuw 1990).

Knowing each row's nearest and second nearest medoid, one tile of distances to some candidates gives
the cost of all their k swaps (Schubert and Rousseeuw 2021). Tiles stay on the backend; the medoids
and a few numbers for each row are on the host.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import (
    Array,
    filled,
    indices,
    row_major,
    spans,
    to_host,
    together_on_host,
)
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.selection import Backend
from arrayclust.distance.space import Space
from arrayclust.kernels.interface import Primitives

# Costs within this share differ only by rounding. A swap must gain more, or swaps could cycle.
COST_ROUNDING = 1e-12
# A tile has at least this many rows.
FEWEST_TILE_ROWS = 64


class Assignment(NamedTuple):
    """Rows of these weights: their medoid's place in the list, and the two least distances."""

    rows: np.ndarray
    weight: np.ndarray
    label: np.ndarray
    nearest: np.ndarray
    second: np.ndarray

    @property
    def cost(self) -> float:
        return float(self.weight @ self.nearest)

    def take(self, which: np.ndarray) -> "Assignment":
        return Assignment(*(field[which] for field in self))


@dataclass(frozen=True)
class MedoidRows:
    """Weighted rows, with the `square` of their distances if they are few."""

    space: Space
    weight: np.ndarray
    backend: Backend
    kernels: Primitives
    square: Array | None = None

    def sample(self, rows: np.ndarray, weight: np.ndarray) -> "MedoidRows":
        return replace(
            self, space=self.space.rows(self.backend.asarray(rows)), weight=weight, square=None
        )

    def stored(self) -> "MedoidRows":
        """Each pair is measured once, so the square is symmetric."""
        everyone = np.arange(n := len(self.weight))
        square = filled((n, n), 0.0, self.space.points)
        for part in spans(n, tile_cells(square) // n):
            band = self.tile(everyone[part], everyone[part.start :])
            square[part, part.start :], square[part.start :, part] = band, band.T
        return replace(self, square=square)

    def tile(self, rows: np.ndarray, candidates: np.ndarray | None) -> Array:
        """With no `candidates`, whole rows of the stored square."""
        xp, own = self.backend.xp, self.backend.asarray(rows)
        if self.square is not None:
            if candidates is None:
                return xp.take(self.square, own, axis=0)
            # Along the candidates' own rows, which are few.
            return self.square[self.backend.asarray(candidates), own[:, None]]
        assert candidates is not None
        others = self.backend.asarray(candidates)
        x, y = (xp.take(self.space.points, which, axis=0) for which in (own, others))
        tile = self.kernels.distances(self.space.measure, x, y, self.space.power)
        # A row with nothing to compare would not be 0 from itself.
        is_partial = hasattr(self.space.measure, "undefined")
        return xp.where(own[:, None] == others, 0.0, tile) if is_partial else tile

    def column(self, candidate: int) -> np.ndarray:
        """Every row's distance to one."""
        if self.square is not None:
            return to_host(self.square[candidate, :])
        points, own = self.space.points, slice(candidate, candidate + 1)
        found = self.kernels.distances(self.space.measure, points, points[own, :], self.space.power)
        (found := np.array(to_host(found)[:, 0]))[candidate] = 0
        return found

    def assigned(self, medoids: np.ndarray, rows: np.ndarray | None = None) -> Assignment:
        """These rows, or all. Of equally near medoids the first in the list wins."""
        xp, rows = self.backend.xp, np.arange(len(self.weight)) if rows is None else rows
        found = np.empty((3, len(rows)))
        for part in spans(
            len(rows), max(tile_cells(self.space.points) // len(medoids), FEWEST_TILE_ROWS)
        ):
            tile = row_major(self.tile(rows[part], medoids).T)
            label, nearest = xp.argmin(tile, axis=0), xp.min(tile, axis=0)
            others = xp.where(indices(len(medoids), tile)[:, None] == label, xp.inf, tile)
            found[:, part] = together_on_host(label, nearest, xp.min(others, axis=0))
        label, nearest, second = found
        return Assignment(rows, self.weight[rows], label.astype(np.int64), nearest, second)

    def costs(self, now: Assignment, candidates: np.ndarray | None = None) -> np.ndarray:
        """The cost of `now`'s rows after each candidate's best swap; by default every row's."""
        xp, now = self.backend.xp, now.take(np.argsort(now.label, kind="stable"))
        weight, label = self.backend.asarray(now.weight), self.backend.asarray(now.label)
        nearest, second = self.backend.asarray(now.nearest), self.backend.asarray(now.second)
        count = len(self.weight if candidates is None else candidates)
        can_lose = bool((now.second > now.nearest).any())
        # With the candidate added; and the loss from then removing a medoid: the least so far,
        # and the sum for the medoid whose rows are being read.
        added, least, running = (filled(count, start, weight) for start in (0.0, xp.inf, 0.0))
        for part in spans(len(now.rows), max(tile_cells(weight) // count, FEWEST_TILE_ROWS)):
            tile = self.tile(now.rows[part], candidates)
            added += weight[part] @ (kept := xp.minimum(tile, nearest[part, None]))
            if not can_lose:
                continue
            lost = xp.minimum(tile, second[part, None])
            lost -= kept
            # With the next row's medoid, so that only the last of them is still open.
            labels = self.backend.asarray(np.unique(now.label[part.start : part.stop + 1]))
            losses = xp.where(labels[:, None] == label[part], weight[part], 0.0) @ lost
            losses[0, :] += running
            if losses.shape[0] > 1:
                least = xp.minimum(least, xp.min(losses[:-1, :], axis=0))
            running = losses[-1, :]
        return to_host(added + xp.minimum(least, running))


def first_least(costs: np.ndarray) -> int:
    """`argmin`, such that rounding settles no tie."""
    return int(np.argmax(costs <= costs.min() * (1 + COST_ROUNDING)))


def best_of_groups(
    candidates: np.ndarray, group: np.ndarray, costs: np.ndarray, each: int
) -> np.ndarray:
    """The best few of each group, the best first. Those of one group compete for the same swap."""
    # Rounded, so that equal costs stay in the order of their rows on every backend.
    costs = np.round(costs / (costs.max() or 1), 11)
    order = np.lexsort((costs, group))
    kept = order[np.arange(len(order)) - np.searchsorted(group[order], group[order]) < each]
    return candidates[kept[np.argsort(costs[kept], kind="stable")]]


def swap_in(rows: MedoidRows, medoids: np.ndarray, now: Assignment, candidates: np.ndarray) -> int:
    """Make each candidate's best swap in turn, if it gains, in place. Returns how many."""
    weight, label, nearest, second = now.weight, now.label, now.nearest, now.second
    swaps, cost = 0, now.cost
    for candidate in candidates.tolist():
        kept = np.minimum(new := rows.column(candidate), nearest)
        costs = weight @ kept + np.bincount(
            label, weight * (np.minimum(new, second) - kept), len(medoids)
        )
        if not costs[place := first_least(costs)] < cost * (1 - COST_ROUNDING):
            continue
        # Rows that had the old medoid as one of their two nearest are assigned afresh.
        lost = np.flatnonzero(rows.column(int(medoids[place])) <= second * (1 + COST_ROUNDING))
        medoids[place] = candidate
        np.minimum(second, np.maximum(new, nearest), out=second)
        label[new < nearest], nearest[...] = place, kept
        afresh = rows.assigned(medoids, lost)
        label[lost], nearest[lost], second[lost] = afresh.label, afresh.nearest, afresh.second
        swaps, cost = swaps + 1, now.cost
    return swaps
