"""Slow and obvious clustering, by the recurrences of Lance and Williams, to check ours against."""

from fractions import Fraction
from itertools import combinations

import numpy as np

METHODS = ["single", "complete", "average", "weighted", "ward", "ward.D", "centroid", "median"]
SQUARED = {"ward", "centroid", "median"}


def lance_williams(method, ak, bk, ab, a, b, k):
    """The distance from a and b, merged, to k; a, b and k are sizes."""
    if method in ("ward", "ward.D"):
        return ((a + k) * ak + (b + k) * bk - k * ab) / (a + b + k)
    return {
        "single": lambda: np.minimum(ak, bk),
        "complete": lambda: np.maximum(ak, bk),
        "average": lambda: (a * ak + b * bk) / (a + b),
        "weighted": lambda: (ak + bk) / 2,
        "centroid": lambda: (a * ak + b * bk) / (a + b) - a * b * ab / (a + b) ** 2,
        "median": lambda: (ak + bk) / 2 - ab / 4,
    }[method]()


def assert_each_merge_joins_a_closest_pair(tree, square, weights=None):
    n, method = len(square), tree.method
    size = np.ones(n) if weights is None else np.array(weights, dtype=float)
    d = square**2 if method in SQUARED else square.copy()
    if method.startswith("ward"):
        d *= 2 * np.outer(size, size) / np.add.outer(size, size)
    slack = 1e-13 * d.max()
    slot, count, live = {i: i for i in range(n)}, np.ones(n), np.ones(n, dtype=bool)
    assert tree.linkage.shape == (n - 1, 4)
    for step, (left, right, height, rows) in enumerate(tree.linkage):
        a, b = slot.pop(int(left)), slot.pop(int(right))
        least = d[np.ix_(live, live)][~np.eye(live.sum(), dtype=bool)].min()
        value = height**2 if method in SQUARED else height
        assert d[a, b] <= least * (1 + 1e-10) + slack, f"step {step} skips a closer pair"
        assert abs(value - d[a, b]) <= 1e-10 * value + slack, f"step {step} has the wrong height"
        d[a] = d[:, a] = lance_williams(method, d[a], d[b], d[a, b], size[a], size[b], size) * live
        size[a], count[a], live[b], slot[n + step] = (
            size[a] + size[b],
            count[a] + count[b],
            False,
            a,
        )
        assert rows == count[a]


def by_the_tie_rule(square, method):
    """The linkage matrix that the documented rule gives, in exact arithmetic."""
    n = len(square)
    d = {(i, j): Fraction(square[i, j]) for i in range(n) for j in range(n)}
    rows, node, matrix = {i: [i] for i in range(n)}, list(range(n)), []

    def rank(pair):
        if method != "single":
            return d[pair], *pair
        return min(
            (square[i, j], min(i, j), max(i, j)) for i in rows[pair[0]] for j in rows[pair[1]]
        )

    for step in range(n - 1):
        a, b = min(combinations(sorted(rows), 2), key=rank)
        matrix.append([*sorted((node[a], node[b])), float(d[a, b]), len(rows[a] + rows[b])])
        for k in rows.keys() - {a, b}:
            sizes = len(rows[a]), len(rows[b]), len(rows[k])
            d[a, k] = d[k, a] = lance_williams(method, d[a, k], d[b, k], d[a, b], *sizes)
        rows[a], node[a] = rows[a] + rows.pop(b), n + step
    return np.array(matrix)
