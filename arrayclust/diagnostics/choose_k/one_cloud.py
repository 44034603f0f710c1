"""Whether points with no valley are still more than one cloud, as overlapping groups are."""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from arrayclust.diagnostics.choose_k.centres import inertia, nearest_means, tidied
from arrayclust.diagnostics.choose_k.coordinates import leading_axes

# K-means cuts so many points on so many axes into these numbers of groups, from so many starts.
TESTED_ROWS, TESTED_AXES, TESTED_SIZES, STARTS = 1000, 10, (2, 3, 5, 10), 3
CLOUDS = 8
# Its log inertia must be below that of each kind of cloud by so many standard errors, and below
# those of a bell and of a box by these margins.
CLOUD_ERRORS, BELL_MARGIN, BOX_MARGIN = 3.5, 0.03, 0.06


def is_lumpy(columns: np.ndarray, rng: np.random.Generator) -> bool:
    """Whether K-means fits the points better than it does a bell, a box and a rounded box.

    The bell is a normal cloud with the covariances of the columns' normal scores, so skew and heavy
    tails count for nothing (Helgeson et al. 2021). The box is that of the gap statistic. It
    has empty corners if the points fill a box that lies askew in it, which the rounded one allows
    for: that has the points' variances as well as their ranges.
    """
    x = columns[rng.permutation(len(columns))[:TESTED_ROWS]][:, np.ptp(columns, axis=0) > 0]
    n = len(x)
    if not (sizes := [k for k in TESTED_SIZES if 10 * k <= n]) or x.shape[1] < 2:
        return False

    def on_axes(points: np.ndarray) -> np.ndarray:
        points = points - points.mean(axis=0)
        return points @ leading_axes(points, TESTED_AXES, rng)

    def beats(points: np.ndarray, cloud: Callable[[], np.ndarray], margin: float) -> bool:
        chance = np.array([_log_shares(cloud(), sizes, rng) for _ in range(CLOUDS)])
        gap, error = chance.mean(axis=0) - _log_shares(points, sizes, rng), chance.std(0, ddof=1)
        # So few clouds can make one error far too small, so none counts as less than the usual one.
        least = CLOUD_ERRORS * np.maximum(error, np.median(error))
        return bool(np.any(gap > np.maximum(least, margin)))

    def bell() -> np.ndarray:
        return np.linalg.qr(rng.normal(size=scores.shape)).Q * scores.std(axis=0)

    quantiles = np.array([NormalDist().inv_cdf((i + 0.5) / n) for i in range(n)])
    if not beats(
        scores := on_axes(quantiles[x.argsort(axis=0).argsort(axis=0)]), bell, BELL_MARGIN
    ):
        return False
    x = on_axes(x)
    is_beyond_box = beats(x, lambda: rng.random(x.shape) * np.ptp(x, axis=0), BOX_MARGIN)
    return is_beyond_box and beats(x, lambda: _rounded_box(x, rng), margin=0)


def _rounded_box(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Symmetric beta distributions, none of which is hollow in the middle."""
    spreads = np.maximum(x.std(axis=0), np.finfo(float).tiny)
    shape = np.maximum((np.ptp(x, axis=0) / spreads) ** 2 / 8 - 0.5, 1)
    drawn = rng.beta(shape, shape, x.shape)
    return drawn * spreads / drawn.std(axis=0)


def _log_shares(x: np.ndarray, sizes: list[int], rng: np.random.Generator) -> np.ndarray:
    """For each k, the log of the share of the scatter that is left within groups."""
    x = x - x.mean(axis=0)

    def left(k: int) -> float:
        return inertia(x, tidied(x, nearest_means(x, x[rng.choice(len(x), k, replace=False)])))

    return np.log([min(left(k) for _ in range(STARTS)) / np.sum(x * x) for k in sizes])
