"""hclust beside fastcluster on 10,000 rows of the shapes that turn merging by rounds cubic."""

from functools import partial
from typing import Any

import fastcluster
import numpy as np
from harness import Case, main, measure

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


def compare(ours: np.ndarray, theirs: np.ndarray) -> str:
    if np.allclose(ours[:, 2], theirs[:, 2], rtol=1e-9):
        return "same heights"
    # Ties allow many right trees. The tests replay these shapes, smaller, to prove ours is one.
    change = abs(ours[:, 2].sum() / theirs[:, 2].sum() - 1)
    return f"ties; total height within {change:.0e}" if change < 0.05 else "DIFFERS"


def case(shape: Any, method: str) -> Case:
    warm = 4000 * 3999 // 2 if shape is equidistant else N // 2
    return Case(
        f"{method}, {shape.__name__}",
        partial(measure, partial(ours, method=method), shape, warm),
        "fastcluster.linkage",
        partial(measure, partial(fastcluster.linkage, method=method), shape),
        compare,
    )


if __name__ == "__main__":
    shapes = duplicates, grid, chain, hub, equidistant
    main(__doc__, [case(s, method) for s in shapes for method in ("ward", "average", "complete")])
