"""One column's histogram, and mixtures fitted to it, which are the evidence for its scale.

Fits to the same bins have likelihoods that compare across scales, and cannot collapse. The first
and last bins are open, so a floor or a cap in one of them counts as a cut-off tail.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from arrayclust.numerics.normal import along_means, height, lower_peaks, share_below
from arrayclust.table.powers import Power

# Bins are this many to a standard deviation of normal scores, so that they show the tails too.
BINS_PER_SPREAD = 8
HISTOGRAM_SIZES, HISTOGRAM_STEPS = (1, 2, 3, 4, 6, 9), 60
# A less plain reading must lead by this in BIC, which is "very strong" (Kass and Raftery 1995).
STRONG_LEAD = 10
# Smaller components are outliers, and make no valley.
LEAST_PEAK = 0.02
# A valley has under this share of the rows of the peaks on either side, by two standard errors.
# Rows are counted in windows of this many of the components' standard deviations.
VALLEY_SHARE, WINDOW_SPREADS = 0.75, 1.5


class Histogram(NamedTuple):
    """The least and greatest value in each bin, and its rows."""

    lows: np.ndarray
    highs: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, rows: np.ndarray) -> Self:
        """From sorted distinct values. Each of few has a bin, and so has any much-repeated one."""
        ends = np.cumsum(rows)
        cuts = share_below(np.arange(-4 * BINS_PER_SPREAD, 4 * BINS_PER_SPREAD) / BINS_PER_SPREAD)
        middles = np.searchsorted(cuts, (ends - rows / 2) / ends[-1])
        is_first = np.diff(middles, prepend=-1) > 0
        firsts = np.flatnonzero(is_first | (len(values) <= 4 * BINS_PER_SPREAD))
        lasts = np.append(firsts[1:], len(values)) - 1
        return cls(values[firsts], values[lasts], np.add.reduceat(rows, firsts))


class Curves(NamedTuple):
    """The best mixture of normal curves on the scale of one `power`, and its BIC."""

    power: Power | None
    bic: float
    proportions: np.ndarray
    means: np.ndarray
    spreads: np.ndarray


def best_curves(
    bins: Histogram, powers: Sequence[Power | None], most: int = HISTOGRAM_SIZES[-1]
) -> list[Curves]:
    """For each power, with at `most` so many components. None is the column as it stands."""
    total, shares = bins.rows.sum(), bins.rows / bins.rows.sum()
    raw = np.stack([bins.lows, bins.highs, np.append(bins.highs[:-1] / 2 + bins.lows[1:] / 2, 0)])
    raw[2, -1] = bins.highs[-1]
    lows, highs, edges = np.stack([raw if p is None else p.apply(raw) for p in powers], axis=1)
    # From 0 to 1, so that units do not matter.
    origin, unit = lows[:, :1], highs[:, -1:] - lows[:, :1]
    middles, edges = (lows / 2 + highs / 2 - origin) / unit, (edges[:, :-1] - origin) / unit
    # Each size starts from equal shares of the rows, and from equal stretches of the range.
    most = max(min(most, (len(shares) - 1) // 3), 1)
    sizes = np.array([size for size in HISTOGRAM_SIZES if size <= most] * 2)
    fit = np.repeat(np.arange(len(sizes)), sizes)
    by_rank = np.broadcast_to(np.cumsum(shares) - shares / 2, middles.shape)
    place = np.where(fit[:, None] < len(sizes) // 2, by_rank[:, None], middles[:, None])
    first = np.cumsum(sizes) - sizes
    group = (np.arange(len(fit)) - first[fit])[:, None]
    member = np.minimum(np.floor(place * sizes[fit, None]), sizes[fit, None] - 1) == group
    weights = member * shares + 1e-12
    proportions = weights.sum(axis=2, keepdims=True)
    means = weights @ middles[..., None] / proportions
    # A bin's own width keeps a spread from 0.
    widths = np.diff(edges, prepend=0, append=1, axis=1)[:, None]
    squares = (middles[:, None] - means) ** 2 + widths**2 / 12
    spreads = np.sqrt(np.sum(weights * squares, axis=2, keepdims=True) / proportions)
    for _ in range(HISTOGRAM_STEPS):
        z = (edges[:, None] - means) / spreads
        within = np.diff(share_below(z), prepend=0, append=1)
        likelihood = np.add.reduceat(proportions * within, first, axis=1) + 1e-12
        ratio = (shares / likelihood)[:, fit]
        # By parts, the moments between the edges are sums over the edges.
        pulls = np.diff(ratio) * height(z)
        count = np.sum(ratio * within, axis=2, keepdims=True) + 1e-12
        shift = pulls.sum(axis=2, keepdims=True) / count
        variance = 1 + np.sum(pulls * z, axis=2, keepdims=True) / count - shift**2
        proportions, means = proportions * count, means + spreads * shift
        spreads = spreads * np.sqrt(np.maximum(variance, 0.01))
    bic = 2 * np.log(likelihood) @ bins.rows - (3 * sizes - 1) * math.log(total)
    found = []
    for at, best in enumerate(np.argmax(bic, axis=1)):
        own = at, fit == best, 0
        centres = means[own] * unit[at] + origin[at]
        found.append(
            Curves(powers[at], bic[at, best], proportions[own], centres, spreads[own] * unit[at])
        )
    return found


def tail(curves: Curves, edge: float, side: int) -> tuple[float, float]:
    """The mean and variance of the scores above an edge, or with a `side` of -1 below it."""
    z = side * (edge - curves.means) / curves.spreads
    beyond, pulls = share_below(-z), curves.proportions * height(z) * curves.spreads
    share, away = curves.proportions @ beyond, curves.means - edge
    mean = ((curves.proportions * beyond) @ away + side * pulls.sum()) / share
    square = (curves.proportions * beyond) @ (away**2 + curves.spreads**2) + side * pulls @ away
    return float(edge + mean), float(square / share - mean**2)


def has_valley(
    curves: Curves, values: np.ndarray, rows: np.ndarray, least_peak: float = LEAST_PEAK
) -> bool:
    """Whether the rows of these sorted distinct values thin out between two components.

    The mixture's own density would not do, since it ripples where it imitates a flat column.
    """
    if np.count_nonzero(large := curves.proportions >= least_peak) < 2:
        return False
    half = WINDOW_SPREADS / 2 * np.median(curves.spreads[large])
    windows = along_means(curves.means[large]) + np.array([[-half], [half]])
    windows = windows if curves.power is None else curves.power.undo(windows)
    # Each value's rows are spread over one step.
    knots = values[:, None] + np.diff(values).min() * np.array([-0.5, 0.5])
    below = np.cumsum(rows)[:, None] - rows[:, None] * np.array([1, 0])
    counts = np.ptp(np.interp(windows, knots.ravel(), below.ravel()), axis=0)
    peaks = lower_peaks(counts)
    return bool(np.any(counts + 2 * np.sqrt(counts + peaks) < VALLEY_SHARE * peaks))
