"""k-means++ starts (Arthur and Vassilvitskii 2007), drawn on the host."""

import math
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from arrayclust.backend.arrays import Array, to_host
from arrayclust.backend.chunks import over_chunks, rows_on_host
from arrayclust.kernels.measures import Squares
from arrayclust.partition.lloyd import Solution
from arrayclust.partition.passes import Rows, bounds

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
    x, weight, n, count = (
        rows.x,
        rows.weight,
        rows.x.shape[0],
        max(SEEDING_ROWS, ROWS_PER_CENTRE * k),
    )
    if n <= count:
        return to_host(x), np.ones(n) if weight is None else to_host(weight)
    mean = Solution(start := to_host(x[:1, :]), rows.tally(start)).means
    tally = rows.tally(mean)
    odds = partial(_odds, rows.run, mean, float(tally.second.sum() / tally.count[0]) or 1.0)
    ends = np.cumsum(over_chunks(lambda *chunk: odds(*chunk)[0][-1], x, weight))
    targets = np.sort(rng.random(count)) * ends[-1]
    own = np.split(targets, np.searchsorted(targets, ends[:-1]))
    within = [some - begin for some, begin in zip(own, [0, *ends[:-1]], strict=True)]
    found, weights = zip(*over_chunks(partial(_drawn, odds), x, weight, within), strict=True)
    return np.concatenate(found), np.concatenate(weights)


def _odds(
    run: ModuleType, mean: np.ndarray, typical: float, x: Array, weight: Array | None
) -> tuple[np.ndarray, np.ndarray]:
    """The running total of the rows' odds, and how many times its weight each row's are."""
    boost = 1 + to_host(bounds(run, mean, x)[1][:, 0]) / typical
    return np.cumsum(boost if weight is None else boost * to_host(weight)), boost


def _drawn(
    odds: Callable[..., Any], x: Array, weight: Array | None, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    ends, boost = odds(x, weight)
    picks = np.searchsorted(ends, targets, "right").clip(max=len(ends) - 1)
    picks, times = np.unique(picks, return_counts=True)
    return rows_on_host(x, picks), times / boost[picks]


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
