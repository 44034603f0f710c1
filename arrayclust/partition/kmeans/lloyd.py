"""One run of K-means: Lloyd's steps, Hartigan's (1975) single-row moves, and relocations."""

from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import to_host
from arrayclust.backend.selection import backend_of
from arrayclust.backend.transfers import fetched
from arrayclust.kernels.measures import Squares
from arrayclust.kernels.operands import Tally
from arrayclust.partition.kmeans.passes import KMeansRows

# The most rows that one round of single moves tries on the host, the most promising first.
MOST_MOVES = 2000
# A relative change under this is rounding. A move must gain more, or moves could cycle for ever.
INERTIA_ROUNDING = 1e-12
# Relocating a centre must gain this share of the inertia.
LEAST_RELOCATION_GAIN = 1e-6


class Clustering(NamedTuple):
    """`tally` is taken about `centres`, over the rows nearest to each.

    Both are on the host, except within `lloyd`.
    """

    centres: np.ndarray
    tally: Tally
    steps: int = 0
    converged: bool = False

    @property
    def inertia(self) -> float:
        return float(self.tally.second.sum())

    @property
    def inertia_about_means(self) -> float:
        return self.inertia - float(np.sum(self.tally.first**2 / self.tally.count[:, None]))

    @property
    def means(self) -> np.ndarray:
        return self.centres + self.tally.first / self.tally.count[:, None]

    @property
    def is_fixed(self) -> bool:
        """Whether the centres are their groups' means, so that no label can change again."""
        spread = (self.tally.second / self.tally.count[:, None]) ** 0.5
        return bool((abs(self.means - self.centres) <= INERTIA_ROUNDING * spread).all())


def assigned(rows: KMeansRows, centres: np.ndarray) -> Clustering:
    """Assign the rows, moving any centres that get none to the rows farthest from theirs."""
    while (empty := np.flatnonzero(to_host((tally := rows.tally(centres)).count) == 0)).size:
        centres = to_host(centres).copy()
        far = rows.farthest(centres, len(empty)).rows
        if not len(far):
            raise ValueError(
                f"k is {len(centres)}, but only {len(centres) - len(empty)} rows are distinct. "
                "Ask for fewer groups."
            )
        centres[empty[: len(far)]] = far
    return Clustering(centres, tally)


def lloyd(rows: KMeansRows, solution: Clustering, tol: float, max_iter: int) -> Clustering:
    """Step until no label changes, a step gains under `tol` of the inertia, or `max_iter`."""
    while not solution.converged and solution.steps < max_iter:
        new = assigned(rows, rows.placed(solution.means))
        rows.advance(1)
        slow = tol > 0 and solution.inertia - new.inertia < tol * new.inertia
        solution = Clustering(new.centres, new.tally, solution.steps + 1, slow or new.is_fixed)
    return fetched(solution)


def hartigan(rows: KMeansRows, solution: Clustering, tol: float, max_iter: int) -> Clustering:
    """Alternate with Lloyd's steps until no single row gains by moving.

    Unlike Lloyd's steps, a move allows for the shift that it causes in both groups' means.
    """
    while solution.steps < max_iter and (centres := _after_moves(rows, solution)) is not None:
        before = solution.inertia
        solution = lloyd(
            rows, assigned(rows, centres)._replace(steps=solution.steps), tol, max_iter
        )
        if before - solution.inertia <= tol * solution.inertia:
            break
    return solution


def _after_moves(rows: KMeansRows, solution: Clustering) -> np.ndarray | None:
    means, count, moved = solution.means, solution.tally.count.copy(), False
    for _, point, w, own in zip(*rows.movers(solution.centres, count, MOST_MOVES), strict=True):
        diff = point - means
        squares = np.sum(diff * diff, axis=1)
        cost = squares * count / (count + w)
        cost[own] = np.inf
        other, rest = cost.argmin(), count[own] - w
        if (
            rest > 1e-9 * w
            and cost[other] < (1 - INERTIA_ROUNDING) * squares[own] * count[own] / rest
        ):
            count[own], count[other], moved = rest, count[other] + w, True
            means[own] -= diff[own] * (w / rest)
            means[other] += diff[other] * (w / count[other])
    return means if moved else None


def relocated(rows: KMeansRows, solution: Clustering) -> np.ndarray | None:
    """Better centres, if merging two groups costs less than a centre at the farthest row gains.

    Lloyd's and Hartigan's steps are local, so neither would give a few far rows a centre.
    """
    k, far = len(solution.centres), rows.farthest(solution.centres, 1).rows
    if k == 1 or not len(far):
        return None
    centres = np.concatenate([solution.centres, far])
    grown = Clustering(centres, tally := rows.tally(centres))
    if not tally.count.all():
        return None
    means, count = grown.means, tally.count
    placed = backend_of(rows.x).asarray(means)
    cost = np.array(to_host(rows.kernels.distances(Squares(means.shape[1]), placed, placed)))
    cost *= count[:, None] * count / (count[:, None] + count)
    np.fill_diagonal(cost, np.inf)
    a, b = np.unravel_index(cost.argmin(), cost.shape)
    if (
        grown.inertia_about_means + cost[a, b]
        >= (1 - LEAST_RELOCATION_GAIN) * solution.inertia_about_means
    ):
        return None
    means[a] += (means[b] - means[a]) * (count[b] / (count[a] + count[b]))
    return np.delete(means, b, axis=0)
