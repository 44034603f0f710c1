"""How much each column adds to Gower's distance, and the ranges and weights that even that out."""

import numpy as np

from arrayclust.backend.arrays import Array, to_host
from arrayclust.table.scaling import quartiles

# Tukey's "far out": this many interquartile ranges beyond a quartile. Normal values seldom are.
FENCE = 3


def robust_ends(values: Array, weight: np.ndarray | None) -> tuple[float, float]:
    """The least and greatest of the values, each brought in to its fence if it lies beyond."""
    # Halved, so that no difference overflows.
    x = to_host(values) / 2
    first, median, third = quartiles(x, weight)
    spread, others = third - first, (x != median) & ~np.isnan(x)
    if not spread and others.any():
        # Most values are equal, so the rest say what is far.
        lower, usual, upper = quartiles(x[others], None if weight is None else weight[others])
        first, third = min(first, lower), max(third, upper)
        spread = max(upper - lower, abs(usual - median))
    with np.errstate(over="ignore"):
        low, high = first - FENCE * spread, third + FENCE * spread
    return 2 * float(max(low, np.nanmin(x))), 2 * float(min(high, np.nanmax(x)))


def mean_term(points: Array, weight: np.ndarray | None, *, is_level: bool, is_trait: bool) -> float:
    """The mean of one column's term, over the pairs of rows for which that column counts."""
    x = to_host(points)
    present = ~np.isnan(x)
    if not present.any():
        return 0.0
    values, places = np.unique(x[present], return_inverse=True)
    share = np.bincount(places, None if weight is None else weight[present] / weight.max())
    share = share / share.sum()
    below, above = np.cumsum(share)[:-1], np.cumsum(share[::-1])[-2::-1]
    if not is_level:
        # The gap between two neighbouring values lies between the rows below it and those above.
        return float(2 * np.diff(values) @ (below * above))
    differing = float(2 * below @ share[1:])
    return differing / (differing + share[-1] ** 2) if is_trait else differing


def balanced(means: np.ndarray) -> np.ndarray:
    """Weights under which all columns that vary add the same. The others get the least weight."""
    if not means.any():
        return np.ones(len(means))
    return means[means > 0].min() / np.where(means > 0, means, means.max())
