"""k-means++ starts (Arthur and Vassilvitskii 2007), drawn on the host."""

import math
from dataclasses import replace
from types import ModuleType

import numpy as np

from arrayclust.backend.arrays import filled, indices, to_host
from arrayclust.backend.selection import home
from arrayclust.kernels.measures import Squares
from arrayclust.partition.lloyd import Rows

SEEDING_ROWS = 30_000
ROWS_PER_CENTRE = 30


def _pick(odds: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    ends = np.cumsum(odds)
    return np.searchsorted(ends, rng.random(count) * ends[-1], "right").clip(max=len(odds) - 1)


def seeding_rows(rows: Rows, k: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """All the rows and their weights, or a weighted sample that stands for them.

    Half of the sample goes by squared distance from the mean, so a small far group is not missed
    (Bachem, Lucic and Krause 2018).
    """
    x, n, count = rows.x, rows.x.shape[0], max(SEEDING_ROWS, ROWS_PER_CENTRE * k)
    if n <= count:
        return rows.on_host(indices(n, x))
    labels, start = filled(n, 0, x), to_host(x[:1, :])
    tally = rows.assign(start, labels)
    squares = to_host(
        replace(rows, weight=None).bounds(start + tally.first / tally.count, labels)[:, 0]
    )
    weight = np.ones(n) if rows.weight is None else to_host(rows.weight)
    boost = 1 + squares / (np.average(squares, weights=weight) or 1)
    picks, times = np.unique(_pick(weight * boost, count, rng), return_counts=True)
    return rows.on_host(home(x).asarray(picks))[0], times / boost[picks]


def plus_plus(
    x: np.ndarray, weight: np.ndarray, k: int, rng: np.random.Generator, run: ModuleType
) -> np.ndarray:
    """k centres, each the best of a few rows drawn by squared distance from those so far."""
    chosen: list[int] = []
    nearest = np.full(len(x), np.inf)
    for _ in range(k):
        odds, tries = (weight * nearest, 2 + int(math.log(k))) if chosen else (weight, 1)
        candidates = _pick(odds, tries, rng)
        squares = np.minimum(run.distances(Squares(x.shape[1]), x, x[candidates]), nearest[:, None])
        best = int(np.argmin(weight @ squares))
        chosen.append(candidates[best])
        nearest = squares[:, best]
    return x[chosen]
