"""Telling one hump that is not normal, which a mixture would only imitate, from several groups."""

import math

import numpy as np

from arrayclust.mixture.columns.histogram import STRONG_LEAD, Histogram, best_curves
from arrayclust.table.powers import Power

# This share of the rows at each end is one bin, so that refunds and outliers have no say.
OPEN_END = 0.04
# A hump is skewed if its median is this share of the way from the middle of the rest to one end.
LOPSIDED = 0.3
# A skewed hump's short tail may end this many times its length further out.
OVERHANGS = (0.03, 0.1, 0.3, 1, 3)


def is_skewed_hump(bins: Histogram, power: Power | None) -> bool:
    """Whether one skewed curve, from any origin, clearly beats mixtures on this power's scale."""
    below = np.cumsum(bins.rows) / bins.rows.sum()
    first, middle, last = np.searchsorted(below, [OPEN_END, 0.5, 1 - OPEN_END])
    if not first < middle < last:
        return False
    firsts, lasts = np.r_[0, first + 1 : last + 1], np.r_[first:last, len(below) - 1]
    coarse = Histogram(bins.lows[firsts], bins.highs[lasts], np.add.reduceat(bins.rows, firsts))
    down, up = bins.highs[middle] - bins.highs[first], bins.lows[last] - bins.lows[middle]
    if abs(up - down) < LOPSIDED * (up + down):
        return False
    (mixture,) = best_curves(coarse, [power])
    if len(mixture.means) == 1:
        return False
    if down > up:
        coarse = Histogram(-coarse.highs[::-1], -coarse.lows[::-1], coarse.rows[::-1])
    # From the inner edge of the short tail's open bin, in units of that tail.
    lows, highs = ((own - coarse.highs[0]) / min(up, down) for own in coarse[:2])
    lows[0], highs[-1] = highs[0], lows[-1]
    powers = [Power.above(far, exponent, far) for far in OVERHANGS for exponent in (0, 1 / 3)]
    humps = best_curves(Histogram(lows, highs, coarse.rows), powers, most=1)
    origin = math.log(bins.rows.sum())
    return max(hump.bic for hump in humps) - origin > mixture.bic + STRONG_LEAD


def is_even(bins: Histogram, mixture_bic: float) -> bool:
    """Whether whole numbers are clearly better fitted as spread evenly between their ends."""
    edges = [bins.lows[0] - 0.5, *(bins.highs[:-1] / 2 + bins.lows[1:] / 2), bins.highs[-1] + 0.5]
    loglik = bins.rows @ np.log(np.diff(edges) / np.ptp(edges))
    return bool(2 * loglik - 2 * math.log(bins.rows.sum()) > mixture_bic + STRONG_LEAD)
