"""The standard normal curve on the host, and where a mixture of such curves has a valley."""

import math
from functools import cache
from statistics import NormalDist

import numpy as np

# Probabilities are interpolated in a table, to about 1e-7 of themselves in the bulk.
FARTHEST_TABLED, TABLE_POINTS = 9.0, 2**15
VALLEY_POINTS = 101


@cache
def _table() -> np.ndarray:
    grid = np.linspace(-FARTHEST_TABLED, FARTHEST_TABLED, TABLE_POINTS + 1)
    return np.array([math.erfc(z) / 2 for z in (-grid / math.sqrt(2)).tolist()])


def share_below(z: np.ndarray) -> np.ndarray:
    place = (z + FARTHEST_TABLED) * (TABLE_POINTS / (2 * FARTHEST_TABLED))
    place = np.clip(np.nan_to_num(place), 0, TABLE_POINTS - 1e-6)
    at, table = place.astype(np.int64), _table()
    return table[at] + (place - at) * (table[at + 1] - table[at])


def quantiles(shares: np.ndarray) -> np.ndarray:
    """The inverse of `share_below`."""
    inner = np.clip(shares, 1e-15, 1 - 1e-15)
    return np.array([NormalDist().inv_cdf(share) for share in inner.tolist()])


def height(z: np.ndarray) -> np.ndarray:
    return np.exp(-z * z / 2) / math.sqrt(2 * math.pi)


def between(cuts: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of the curve between each two finite `cuts`, which hold `shares`."""
    means = -np.diff(height(cuts)) / shares
    return means, 1 - np.diff(cuts * height(cuts)) / shares - means * means


def along_means(means: np.ndarray) -> np.ndarray:
    """Points from the least mean to the greatest, as many between each two."""
    ordered = np.sort(means)
    return np.linspace(ordered[:-1], ordered[1:], VALLEY_POINTS).T.ravel()


def lower_peaks(density: np.ndarray) -> np.ndarray:
    """At each point, the lower of the highest densities to its left and to its right."""
    return np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
