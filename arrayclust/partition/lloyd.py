"""One run of K-means: Lloyd's steps, and the single-row moves of Hartigan (1975)."""

from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, filled, indices, spans, to_host, together_on_host
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.selection import home
from arrayclust.kernels.measures import Squares
from arrayclust.kernels.operands import Tally

# The most rows that one round of single moves tries on the host, the most promising first.
MOST_MOVES = 2000
# A move must gain more than rounding could, or two could undo each other for ever.
CLEAR_GAIN = 1 - 1e-12


class Solution(NamedTuple):
    """`labels` are the nearest `centres`, and `tally` is taken about those. Only labels stay on
    the device."""

    centres: np.ndarray
    labels: Array
    tally: Tally
    steps: int = 0
    converged: bool = False

    @property
    def inertia(self) -> float:
        return float(self.tally.second.sum())

    @property
    def means(self) -> np.ndarray:
        return self.centres + self.tally.first / self.tally.count[:, None]


@dataclass(frozen=True)
class Rows:
    x: Array
    weight: Array | None
    run: ModuleType
    advance: Callable[[int], object]

    def assign(self, centres: np.ndarray, labels: Array, out: Array = None) -> Tally:
        tally = self.run.assign(self.x, self.weight, home(self.x).asarray(centres), labels, out)
        return Tally(*together_on_host(*tally))

    def bounds(self, centres: np.ndarray, labels: Array) -> Array:
        """(n, 2): the squared distance to the nearest centre, and at most that to the next."""
        out = filled((self.x.shape[0], 2), 0.0, self.x)
        self.assign(centres, labels, out)
        return out

    def on_host(self, which: Array) -> tuple[np.ndarray, np.ndarray]:
        rows = to_host(array_namespace(which).take(self.x, which, axis=0))
        return rows, np.ones(len(rows)) if self.weight is None else to_host(self.weight[which])


def too_few_rows(k: int, distinct: int) -> ValueError:
    return ValueError(f"k is {k}, but only {distinct} rows are distinct. Ask for fewer groups.")


def settled(rows: Rows, centres: np.ndarray, labels: Array) -> Solution:
    """Assign the rows, moving any centre that gets none to the row farthest from all."""
    xp, refilled = array_namespace(labels), 0
    while (empty := np.flatnonzero((tally := rows.assign(centres, labels)).count == 0)).size:
        centres, squares = centres.copy(), rows.bounds(centres, labels)[:, 0]
        for done, label in enumerate(empty):
            far = xp.argmax(squares, keepdims=True)
            if not xp.max(squares) > 0:
                raise too_few_rows(len(centres), len(centres) - len(empty) + done)
            centres[label] = rows.on_host(far)[0][0]
            squares = xp.minimum(squares, rows.bounds(centres[label : label + 1], labels)[:, 0])
        refilled = 1
    return Solution(centres, labels, tally._replace(changed=tally.changed + refilled))


def lloyd(rows: Rows, solution: Solution, tol: float, max_iter: int) -> Solution:
    """Step until no label changes, a step gains under `tol` of the inertia, or `max_iter`."""
    while not solution.converged and solution.steps < max_iter:
        new = settled(rows, solution.means, solution.labels)
        rows.advance(1)
        slow = tol > 0 and solution.inertia - new.inertia < tol * new.inertia
        solution = new._replace(
            steps=solution.steps + 1, converged=bool(slow or not new.tally.changed)
        )
    return solution


def hartigan(rows: Rows, solution: Solution, tol: float, max_iter: int) -> Solution:
    """Alternate with Lloyd's steps until no single row gains by moving.

    Lloyd's steps overlook that a row which leaves takes its own pull on the centre with it.
    """
    while solution.steps < max_iter and (centres := _after_moves(rows, solution)) is not None:
        before = solution.inertia
        moved = settled(rows, centres, solution.labels)._replace(steps=solution.steps)
        solution = lloyd(rows, moved, tol, max_iter)
        if before - solution.inertia <= tol * solution.inertia:
            break
    return solution


def _after_moves(rows: Rows, solution: Solution) -> np.ndarray | None:
    movers = _movers(rows, solution)
    (points, weights), labels = rows.on_host(movers), to_host(solution.labels[movers])
    means, count, moved = solution.means, solution.tally.count.copy(), False
    for point, w, own in zip(points, weights, labels, strict=True):
        gap = point - means
        squares = np.sum(gap * gap, axis=1)
        cost = squares * count / (count + w)
        cost[own] = np.inf
        other, rest = cost.argmin(), count[own] - w
        if rest > 1e-9 * w and cost[other] < CLEAR_GAIN * squares[own] * count[own] / rest:
            count[own], count[other], moved = rest, count[other] + w, True
            means[own] -= gap[own] * (w / rest)
            means[other] += gap[other] * (w / count[other])
    return means if moved else None


def _movers(rows: Rows, solution: Solution) -> Array:
    """The rows that would gain by moving on their own."""
    x, labels, xp = rows.x, solution.labels, array_namespace(rows.x)
    centres, count = (home(x).asarray(a) for a in (solution.centres, solution.tally.count))
    out, least = rows.bounds(solution.centres, labels), float(solution.tally.count.min())
    w = filled(x.shape[0], 1.0, x) if rows.weight is None else rows.weight
    rest = count[labels] - w
    leaving = out[:, 0] * count[labels] / xp.where(rest > 0, rest, xp.inf)
    maybe = xp.nonzero(out[:, 1] * least / (least + w) < leaving)[0]
    gain = filled(maybe.shape[0], 0.0, x)
    for part in spans(maybe.shape[0], tile_cells(x) // max(centres.shape)):
        some = maybe[part]
        cost = rows.run.distances(Squares(x.shape[1]), xp.take(x, some, axis=0), centres)
        cost *= count / (count + w[some][:, None])
        cost = xp.where(labels[some][:, None] == indices(count.shape[0], x), xp.inf, cost)
        gain[part] = (leaving[some] - xp.min(cost, axis=1)) * w[some]
    order = xp.argsort(-gain, stable=True)[: min(int(xp.count_nonzero(gain > 0)), MOST_MOVES)]
    return maybe[order]
