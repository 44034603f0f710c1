"""hclust beside fastcluster on 10,000 rows of the shapes that turn merging by rounds cubic."""

from functools import partial
from typing import Any

import fastcluster
import numpy as np
from harness import Case, main, measure
from scipy.spatial.distance import cdist

import arrayclust as ac

N = 10_000


def duplicates() -> np.ndarray:
    return np.random.default_rng(0).normal(size=(9, 2))[np.arange(N) % 9]


def grid() -> np.ndarray:
    return np.indices((N // 100, 100), dtype=float).reshape(2, -1).T


def chain() -> np.ndarray:
    return np.arange(N)[:, None] ** 2.0


def hub() -> np.ndarray:
    rng = np.random.default_rng(0)
    return rng.normal(size=(N, 256)) * rng.uniform(0.5, 2, (N, 1))


def equidistant() -> np.ndarray:
    """As condensed distances: the rows themselves would need 10,000 columns."""
    return np.ones(N * (N - 1) // 2)


def ours(data: np.ndarray, method: str) -> np.ndarray:
    return ac.hclust(ac.precomputed(data) if data.ndim == 1 else data, method).linkage


def compare(shape: Any, method: str, ours: np.ndarray, theirs: np.ndarray) -> str:
    if np.allclose(ours[:, 2], theirs[:, 2], rtol=1e-9):
        return "same heights"
    return "ties; ours replayed" if is_right(ours, shape(), method) else "DIFFERS"


def is_right(tree: np.ndarray, x: np.ndarray, method: str) -> bool:
    """Under these linkages it is enough that heights rise and each merge joins mutual nearest."""
    power = 2 if method == "ward" else 1
    d, size, slot = cdist(x, x) ** power, np.ones(len(x)), list(range(len(x)))
    np.fill_diagonal(d, np.inf)
    for left, right, height, _ in tree:
        a, b = slot[int(left)], slot[int(right)]
        if not np.allclose([d[a, b], d[a].min(), d[b].min()], height**power, rtol=1e-9):
            return False
        extra = size * (method == "ward")
        summed = (size[a] + extra) * d[a] + (size[b] + extra) * d[b] - extra * d[a, b]
        merged = (
            np.maximum(d[a], d[b]) if method == "complete" else summed / (size[a] + size[b] + extra)
        )
        d[a] = d[:, a] = merged
        d[:, b], size[a] = np.inf, size[a] + size[b]
        slot.append(a)
    return bool((np.diff(tree[:, 2]) >= 0).all())


def case(shape: Any, method: str) -> Case:
    warm = 4000 * 3999 // 2 if shape is equidistant else N // 2
    return Case(
        f"{method}, {shape.__name__}",
        partial(measure, partial(ours, method=method), shape, warm),
        "fastcluster.linkage",
        partial(measure, partial(fastcluster.linkage, method=method), shape),
        partial(compare, shape, method),
    )


if __name__ == "__main__":
    shapes = duplicates, grid, chain, hub, equidistant
    main(__doc__, [case(s, method) for s in shapes for method in ("ward", "average", "complete")])
