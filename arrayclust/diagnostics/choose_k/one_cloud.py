"""Whether points with no valley are still more than one cloud, as overlapping groups are."""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from arrayclust.diagnostics.choose_k.centres import inertia, nearest_means, tidied
from arrayclust.diagnostics.choose_k.coordinates import leading_axes

# K-means cuts so many points on so many axes into these numbers of groups, from so many starts.
TESTED_ROWS, TESTED_AXES, TESTED_SIZES, STARTS = 1000, 10, (2, 3, 5, 10), 3
CLOUDS = 8
# Its log inertia must be below that of a bell by so many standard errors and a margin, and below
# that of a box by a margin.
BELL_ERRORS, BELL_MARGIN, BOX_MARGIN = 3.5, 0.03, 0.06


def is_lumpy(columns: np.ndarray, rng: np.random.Generator) -> bool:
    """Whether K-means fits the points better than it does both a bell and a box.

    The bell is a normal cloud with the covariances of the columns' normal scores, so skew and heavy
    tails count for nothing (Helgeson et al. 2021). The box is that of the gap statistic.
    """
    x = columns[rng.permutation(len(columns))[:TESTED_ROWS]][:, np.ptp(columns, axis=0) > 0]
    n = len(x)
    if not (sizes := [k for k in TESTED_SIZES if 10 * k <= n]) or x.shape[1] < 2:
        return False

    def on_axes(points: np.ndarray) -> np.ndarray:
        points = points - points.mean(axis=0)
        return points @ leading_axes(points, TESTED_AXES, rng)

    def gaps(points: np.ndarray, cloud: Callable[[], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        chance = np.array([_log_shares(cloud(), sizes, rng) for _ in range(CLOUDS)])
        return chance.mean(axis=0) - _log_shares(points, sizes, rng), chance.std(axis=0, ddof=1)

    quantiles = np.array([NormalDist().inv_cdf((i + 0.5) / n) for i in range(n)])
    scores = on_axes(quantiles[x.argsort(axis=0).argsort(axis=0)])
    gap, error = gaps(
        scores, lambda: np.linalg.qr(rng.normal(size=scores.shape)).Q * scores.std(axis=0)
    )
    # So few clouds can make one error far too small, so none counts as less than the usual one.
    if not np.any(gap > np.maximum(BELL_ERRORS * np.maximum(error, np.median(error)), BELL_MARGIN)):
        return False
    x = on_axes(x)
    return bool(gaps(x, lambda: rng.random(x.shape) * np.ptp(x, axis=0))[0].max() > BOX_MARGIN)


def _log_shares(x: np.ndarray, sizes: list[int], rng: np.random.Generator) -> np.ndarray:
    """For each k, the log of the share of the scatter that is left within groups."""
    x = x - x.mean(axis=0)

    def left(k: int) -> float:
        return inertia(x, tidied(x, nearest_means(x, x[rng.choice(len(x), k, replace=False)])))

    return np.log([min(left(k) for _ in range(STARTS)) / np.sum(x * x) for k in sizes])
