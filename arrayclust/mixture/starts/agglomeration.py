"""mclust's start: agglomeration (Fraley 1998) of rotated rows (Scrucca and Raftery 2015).

It runs on the host, on at most a few thousand rows, so that every backend starts alike.
"""

import numpy as np

from arrayclust.backend.arrays import roots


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


class _Groups:
    """Each group costs m ln(det(W / m) + (tr W + a) / m), for its size m and scatter W.

    The determinant counts as 0 while m <= d. With `spherical`, a group costs tr W, as for Ward.
    """

    def __init__(self, x: np.ndarray, weight: np.ndarray, spherical: bool) -> None:
        self.x, self.weight, self.spherical = x, weight, spherical
        self.size, self.mean, self.trace = weight.copy(), x.T.copy(), np.zeros(len(x))
        self.ridge = weight @ np.sum(x * x, axis=1) / (weight.sum() * x.shape[1])
        self.cost = self._cost(self.size, self.trace)
        self.members = [[row] for row in range(len(x))]

    def _cost(self, size: np.ndarray, trace: np.ndarray, determinant: float = 0) -> np.ndarray:
        if self.spherical:
            return trace.copy()
        return size * np.log(determinant + (trace + self.ridge) / size)

    def _joined(self, a: int, b: slice) -> tuple[np.ndarray, np.ndarray]:
        diff = self.mean[:, b] - self.mean[:, a : a + 1]
        size = self.size[a] + self.size[b]
        between = np.einsum("kn,kn->n", diff, diff) * (self.size[a] * self.size[b] / size)
        return size, self.trace[a] + self.trace[b] + between

    def least_rise(self, a: int) -> np.ndarray:
        """A lower bound on the cost of joining a to each group: it omits the new determinant."""
        rise = _snapped(self._cost(*self._joined(a, slice(None))) - (self.cost[a] + self.cost))
        rise[a] = np.inf
        return rise

    def joint_cost(self, a: int, b: int) -> float:
        ((size,), (trace,)), d = self._joined(a, slice(b, b + 1)), self.x.shape[1]
        rows, determinant = self.members[a] + self.members[b], 0.0
        # The determinant is at most (trace / (size d))^d, so it is skipped where that is
        # negligible.
        if len(rows) > d and not self.spherical and (d - 1) * np.log(trace / (size * d)) > -40:
            x, weight = self.x[rows], self.weight[rows]
            x -= weight @ x / size
            determinant = max(np.linalg.det(x.T * weight @ x / size), 0.0)
        return float(self._cost(size, trace, determinant))

    def merge(self, a: int, b: int, cost: float) -> None:
        (size,), (self.trace[a],) = self._joined(a, slice(b, b + 1))
        self.mean[:, a] += (self.mean[:, b] - self.mean[:, a]) * (self.size[b] / size)
        # A cost of -inf makes every rise from joining the group infinite.
        self.size[a], self.cost[a], self.cost[b] = size, cost, -np.inf
        self.members[a] += self.members[b]


def agglomerate(x: np.ndarray, weight: np.ndarray, spherical: bool) -> np.ndarray:
    """The (n - 1, 2) merges that each raise the total cost least, for centred rows.

    `rise` and `least` hold lower bounds, and a pair's is made exact only once it is the smallest.
    """
    n, groups = len(x), _Groups(x, weight, spherical)
    rise = np.empty((n, n))
    for row in range(n):
        rise[row] = groups.least_rise(row)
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
        rise[a] = rise[:, a] = groups.least_rise(a)
        rise[:, b] = least[b] = np.inf
        least[a] = rise[a].min()
    return np.array(merges, dtype=np.int64).reshape(-1, 2)


def cut(merges: np.ndarray, groups: int) -> np.ndarray:
    """The first row of each row's group, once only `groups` are left."""
    parent = np.arange(len(merges) + 1)
    made = merges[: len(parent) - groups]
    parent[made[:, 1]] = made[:, 0]
    return roots(parent)
