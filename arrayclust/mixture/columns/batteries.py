"""Keeping the groups that a battery of ratings shows in its total.

Normal scores make each rating normal by itself. So groups that differ alike in all of a few
ratings would look like one cloud of strongly correlated ones.
"""

from typing import TypeGuard

import numpy as np

from arrayclust.mixture.columns.choosing import FEW_VALUES
from arrayclust.mixture.columns.histogram import Histogram, best_curves, has_valley
from arrayclust.mixture.columns.scales import Ranks, Scale, Steps

# A rating is in the battery if it has this correlation with the total of the others.
LEAST_ITEM_CORRELATION = 0.4
# Fewer rows than this share, at one end of the total, may only have hit its ceiling.
LEAST_CAMP = 0.15


def with_steps(scales: dict[int, Scale], rows: np.ndarray, counts: np.ndarray) -> dict[int, Scale]:
    """The same scales, but with equal steps for a battery whose total has a valley."""
    items = {j: scale for j, scale in scales.items() if _is_rating(scale)}
    if len(items) < 2:
        return scales
    steps = {j: Steps.like(scale) for j, scale in items.items()}
    places = np.column_stack([np.round(scale.scores(rows[:, j])) for j, scale in steps.items()])
    usual = [scale.shares @ np.arange(len(scale.shares)) for scale in steps.values()]
    places = np.where(np.isnan(places), usual, places)
    signs = _signs(places, counts)
    if np.count_nonzero(signs) < 2:
        return scales
    totals, which = np.unique(np.round(places @ signs), return_inverse=True)
    tallies = np.bincount(which, counts)
    (curves,) = best_curves(Histogram.of(totals, tallies), [None])
    if not has_valley(curves, totals, tallies, least_peak=LEAST_CAMP):
        return scales
    return scales | {
        j: scale for (j, scale), sign in zip(steps.items(), signs, strict=True) if sign
    }


def _is_rating(scale: Scale) -> TypeGuard[Ranks]:
    """Not a count, whose steps would leave each group skewed."""
    if not isinstance(scale, Ranks) or scale.type != "ordered":
        return False
    return len(scale.shares) <= FEW_VALUES and scale.is_exact


def _signs(places: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """1 for each rating of the leading battery, -1 if it is reversed, and 0 for any other."""
    away = places - np.average(places, 0, counts)
    away *= np.sqrt(counts)[:, None]
    away /= np.maximum(np.linalg.norm(away, axis=0), np.finfo(float).tiny)
    loadings = np.linalg.eigh(away.T @ away)[1][:, -1]
    others = (away @ loadings)[:, None] - away * loadings
    spreads = np.maximum(np.linalg.norm(others, axis=0), np.finfo(float).tiny)
    correlations = np.sum(away * others, axis=0) / spreads
    return np.where(np.abs(correlations) >= LEAST_ITEM_CORRELATION, np.sign(correlations), 0)
