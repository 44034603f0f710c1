"""mclust's start: agglomeration (Fraley 1998) of rotated rows (Scrucca and Raftery 2015).

It runs on at most a few thousand rows. A GPU may measure their means' distances, adding the columns
in the same order; the rest is on the host, so that every backend starts alike.
"""

from collections.abc import Iterable

import numpy as np

from arrayclust.backend.arrays import roots, spans, to_host
from arrayclust.kernels.measures import Squares
from arrayclust.kernels.work import pair_work
from arrayclust.mixture.starts.workplace import Workplace

# Against a step of K-means, one mean's distances count this many times their arithmetic: NumPy is 8
# times slower than the host's kernels, and a GPU needs a fifth of the calls.
DISTANCES_WEIGHT = 40
# The first distances are measured for this many rows at once.
BAND_ROWS = 128


def rotated(x: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Standardise; then, with singular values s and right vectors V, multiply by V / sqrt(s)."""
    x = x - x[0]
    x -= np.average(x, axis=0, weights=weight)
    spread = np.sqrt(weight @ (x * x) / max(weight.sum() - 1, 1))
    root = np.sqrt(weight)[:, None]
    left, singular, _ = np.linalg.svd(root * x / np.where(spread > 0, spread, 1), False)
    return left * np.sqrt(singular) / root


def _snapped(rise: np.ndarray) -> np.ndarray:
    """Round to about 1e-10, so that ties are broken by row order and not by rounding error."""
    return (rise + 2.0**19) - 2.0**19


class _Means:
    """The groups' means as columns, with a copy as rows on a GPU if that is to measure them."""

    def __init__(self, x: np.ndarray, workplace: Workplace | None) -> None:
        self.columns, self.rows = x.T.copy(), None
        if workplace and workplace.repays(DISTANCES_WEIGHT * pair_work(*x.shape)):
            self.backend, self.kernels = workplace
            self.rows = self.backend.asarray(x.copy())

    def squares(self, a: int, b: slice) -> np.ndarray:
        diff = self.columns[:, b] - self.columns[:, a : a + 1]
        return np.einsum("kn,kn->n", diff, diff)

    def to_all(self, some: slice) -> Iterable[np.ndarray]:
        """For each of some means, its squared distances to all."""
        if self.rows is None:
            return (self.squares(a, slice(None)) for a in range(some.start, some.stop))
        measure = Squares(len(self.columns))
        return to_host(self.kernels.distances(measure, self.rows[some, :], self.rows))

    def move(self, a: int, b: int, share: float) -> None:
        """Move a by this share of the way to b."""
        self.columns[:, a] += (self.columns[:, b] - self.columns[:, a]) * share
        if self.rows is not None:
            self.rows[a, :] = self.backend.asarray(self.columns[:, a])


class _Groups:
    """Each group costs m ln(det(W / m) + (tr W + a) / m), for its size m and scatter W.

    The determinant counts as 0 while m <= d. With `spherical`, a group costs tr W, as for Ward.
    """

    def __init__(self, x: np.ndarray, weight: np.ndarray, spherical: bool, means: _Means) -> None:
        self.x, self.weight, self.spherical = x, weight, spherical
        self.size, self.means, self.trace = weight.copy(), means, np.zeros(len(x))
        self.ridge = weight @ np.sum(x * x, axis=1) / (weight.sum() * x.shape[1])
        self.cost = self._cost(self.size, self.trace)
        self.members = [[row] for row in range(len(x))]

    def _cost(self, size: np.ndarray, trace: np.ndarray, determinant: float = 0) -> np.ndarray:
        if self.spherical:
            return trace.copy()
        return size * np.log(determinant + (trace + self.ridge) / size)

    def _joined(self, a: int, b: slice, squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        size = self.size[a] + self.size[b]
        between = squares * (self.size[a] * self.size[b] / size)
        return size, self.trace[a] + self.trace[b] + between

    def _pair(self, a: int, b: int) -> tuple[np.ndarray, np.ndarray]:
        """The size and the trace that the two would have together."""
        other = slice(b, b + 1)
        (size,), (trace,) = self._joined(a, other, self.means.squares(a, other))
        return size, trace

    def write_least_rises(self, some: slice, out: np.ndarray) -> None:
        """For some groups, a lower bound on the cost of joining each: it omits the determinant."""
        for a, squares in enumerate(self.means.to_all(some), some.start):
            cost = self._cost(*self._joined(a, slice(None), squares))
            out[a] = _snapped(cost - (self.cost[a] + self.cost))
            out[a, a] = np.inf

    def joint_cost(self, a: int, b: int) -> float:
        (size, trace), d = self._pair(a, b), self.x.shape[1]
        rows, determinant = self.members[a] + self.members[b], 0.0
        # The determinant is at most (trace / (size d))^d, so it is skipped where that is
        # negligible.
        if len(rows) > d and not self.spherical and (d - 1) * np.log(trace / (size * d)) > -40:
            x, weight = self.x[rows], self.weight[rows]
            x -= weight @ x / size
            determinant = max(np.linalg.det(x.T * weight @ x / size), 0.0)
        return float(self._cost(size, trace, determinant))

    def merge(self, a: int, b: int, cost: float) -> None:
        size, self.trace[a] = self._pair(a, b)
        self.means.move(a, b, self.size[b] / size)
        # A cost of -inf makes every rise from joining the group infinite.
        self.size[a], self.cost[a], self.cost[b] = size, cost, -np.inf
        self.members[a] += self.members[b]


def agglomerate(
    x: np.ndarray, weight: np.ndarray, spherical: bool, workplace: Workplace | None = None
) -> np.ndarray:
    """The (n - 1, 2) merges that each raise the total cost least, for centred rows.

    `rise` and `least` hold lower bounds, and a pair's is made exact only once it is the smallest.
    """
    n, groups = len(x), _Groups(x, weight, spherical, _Means(x, workplace))
    rise = np.empty((n, n))
    for rows in spans(n, BAND_ROWS):
        groups.write_least_rises(rows, rise)
    least = rise.min(axis=1)
    merges: list[tuple[int, int]] = []
    exact: dict[tuple[int, int], float] = {}
    while len(merges) < n - 1:
        row = int(least.argmin())
        other = int(rise[row].argmin())
        a, b = sorted((row, other))
        if rise[row, other] <= least[row] and (a, b) not in exact:
            exact[a, b] = groups.joint_cost(a, b)
            rise[a, b] = rise[b, a] = _snapped(exact[a, b] - (groups.cost[a] + groups.cost[b]))
        if rise[row, other] > least[row]:
            least[row] = rise[row].min()
            continue
        groups.merge(a, b, exact[a, b])
        exact.clear()
        merges.append((a, b))
        groups.write_least_rises(slice(a, a + 1), rise)
        rise[:, a] = rise[a]
        rise[:, b] = least[b] = np.inf
        least[a] = rise[a].min()
    return np.array(merges, dtype=np.int64).reshape(-1, 2)


def cut(merges: np.ndarray, groups: int) -> np.ndarray:
    """The first row of each row's group, once only `groups` are left."""
    parent = np.arange(len(merges) + 1)
    made = merges[: len(parent) - groups]
    parent[made[:, 1]] = made[:, 0]
    return roots(parent)
