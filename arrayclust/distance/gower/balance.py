"""How much each column adds to Gower's distance, and the ranges and weights that even that out."""

import math
from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import Array, to_host
from arrayclust.backend.namespace import array_namespace
from arrayclust.table.scaling import is_constant, quartiles

# Tukey's "far out": this many interquartile ranges beyond a quartile. Normal values seldom are.
FENCE = 3
# A tail is cut into stretches of this share of the rows, but at least so many. Each is squashed by
# itself, and left about as it is only for its *room*: this many interquartile ranges.
STRETCH, FEWEST_STRETCH_ROWS, ROOM = 0.01, 4, 0.15
# A tail thins outwards. So a stretch this many times as long as one beyond it is a valley before a
# group. It gets so much room for each 1% of the rows beyond it, up to a limit.
VALLEY, VALLEY_ROOM, MOST_ROOM = 3, 2, 10
# Beyond these, fences and rooms would not fit in float64.
LEAST_SPREAD, MOST_SPREAD = 1e-320, 1.5e307
# A balanced column's whole range counts for at most this many mean terms, over the chance that two
# rows tie in it. For a flag that limit binds where under 21% of the rows have it.
MOST_WEIGHT = 2
# Where two rows differ less often than this, as in a flag on under 5%, the limit falls in step.
RARE = 0.095
# But not if its rare rows are a group: they are enough for two rows to differ this often, as with
# 1.5% of them, and are rare in over so many other columns. One other may only repeat the column.
SMALLEST_MARKED, FURTHER_MARKS = 0.03, 1


def tails_of(values: np.ndarray, weight: np.ndarray | None) -> np.ndarray | None:
    """The (start, end, room) of each stretch beyond the fences, all halved so as not to overflow.

    In the lower tail the ends lie below the starts. None if no fences can be set.
    """
    present = ~np.isnan(values)
    x, weight = values[present] / 2, None if weight is None else weight[present]
    first, median, third = quartiles(x, weight)
    spread, others = third - first, x != median
    if not spread and others.any():
        # Most values are equal, so the rest say what is far.
        lower, usual, upper = quartiles(x[others], None if weight is None else weight[others])
        first, third = min(first, lower), max(third, upper)
        spread = max(upper - lower, abs(usual - median))
    if not LEAST_SPREAD < spread < MOST_SPREAD:
        return None
    low, high = first - FENCE * spread, third + FENCE * spread
    # Where the middle half differs only by rounding, the fences would make that rounding count.
    if is_constant(max(low, x.min()), min(high, x.max())):
        return None
    below, above = _stretches(-x, weight, -low), _stretches(x, weight, high)
    return np.vstack([below * [-1, -1, spread], above * [1, 1, spread]])


def _stretches(x: np.ndarray, weight: np.ndarray | None, fence: float) -> np.ndarray:
    """Those above the fence, with their room in interquartile ranges."""
    # Weights that are shares count as if their mean were 1.
    step = max(
        STRETCH, FEWEST_STRETCH_ROWS / (len(x) if weight is None else max(weight.sum(), len(x)))
    )
    beyond = np.arange(int(0.25 / step), 0, -1) * step
    # A little outwards, so that rounding does not choose between two rows.
    ends = np.quantile(x, 1 - beyond + 1e-9, weights=weight, method="inverted_cdf")
    lengths = np.diff(np.maximum([*ends, x.max()], fence), prepend=fence)
    shortest_beyond = np.minimum.accumulate(lengths[:0:-1])[::-1]
    # But rows that all have the one farthest value share a code such as 999, and are no group.
    is_valley = (lengths[:-1] / VALLEY > shortest_beyond) & (ends < x.max())
    room = np.where(is_valley, np.minimum(VALLEY_ROOM * 100 * beyond, MOST_ROOM), ROOM)
    ends, room = ends[lengths[:-1] > 0], room[lengths[:-1] > 0]
    return np.column_stack([[fence, *ends], [*ends, math.inf], [*room, ROOM]])


def squashed(values: Array, tails: np.ndarray) -> Array:
    """The values in the same order, with those in each stretch of `tails` brought in."""
    xp, x = array_namespace(values), values / 2
    starts, is_upper = tails[:, 0], tails[:, 1] > tails[:, 0]
    low, high = float(starts[~is_upper].max()), float(starts[is_upper].min())
    result = xp.minimum(xp.maximum(x, low), high)
    for start, end, room in tails.tolist():
        sign = math.copysign(1, end - start)
        with np.errstate(over="ignore"):
            excess = xp.minimum(xp.maximum(sign * (x - start), 0.0), abs(end - start))
            rooms = xp.minimum(excess / room, 1e308)
        # Twice a logarithm: the slope starts at 1, and the largest float adds under 7 rooms.
        result = result + sign * room * xp.log1p(xp.log1p(rooms))
    return 2 * result


class Spread(NamedTuple):
    """A column's `mean` term where it counts, and the chance of two known values `differing`."""

    mean: float
    differing: float
    marks_a_group: bool = False

    @property
    def most_weight(self) -> float:
        """An even share would fall on the few rows that differ, and set them apart from all."""
        if self.differing >= 1:
            return math.inf
        most = MOST_WEIGHT / (1 - self.differing)
        return most if self.marks_a_group else most * min(self.differing / RARE, 1)

    @property
    def is_due_even_share(self) -> bool:
        return self.mean * self.most_weight >= 1


def spread_of(
    points: Array, weight: np.ndarray | None, *, is_level: bool, is_trait: bool
) -> Spread:
    x = to_host(points)
    present = ~np.isnan(x)
    if not present.any():
        return Spread(0.0, 0.0)
    values, places = np.unique(x[present], return_inverse=True)
    share = np.bincount(places, None if weight is None else weight[present] / weight.max())
    share = share / share.sum()
    below, above = np.cumsum(share)[:-1], np.cumsum(share[::-1])[-2::-1]
    differing = float(2 * below @ share[1:])
    if not is_level:
        # The gap between two neighbouring values lies between the rows below it and those above.
        return Spread(float(2 * np.diff(values) @ (below * above)), differing)
    return Spread(differing / (differing + share[-1] ** 2) if is_trait else differing, differing)


def with_marks(spreads: list[Spread], points: Array, weight: np.ndarray | None) -> list[Spread]:
    """The spreads of the columns of `points`, knowing which seldom vary but on the same rows."""
    rare_rows = {
        j: _unusual_rows(to_host(points[:, j]), weight)
        for j, spread in enumerate(spreads)
        if SMALLEST_MARKED <= spread.differing < RARE
    }
    if len(rare_rows) <= FURTHER_MARKS + 1:
        return spreads
    marks = np.bincount(np.concatenate([*rare_rows.values()]), minlength=points.shape[0])
    share = np.ones(len(marks)) if weight is None else weight / weight.max()
    share = share / share.sum()
    usual, found = float(share @ marks), list(spreads)
    for j, rows in rare_rows.items():
        own = share[rows].sum()
        further, by_chance = share[rows] @ marks[rows] / own - 1, usual - own
        found[j] = spreads[j]._replace(marks_a_group=bool(further > FURTHER_MARKS + 2 * by_chance))
    return found


def _unusual_rows(x: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
    """In a column whose values are nearly all the same."""
    present = ~np.isnan(x)
    own = None if weight is None else weight[present]
    usual = np.quantile(x[present], 0.5, weights=own, method="inverted_cdf")
    return np.flatnonzero(present & (x != usual))


def balanced(spreads: list[Spread]) -> np.ndarray:
    """Weights under which the columns add the same, but for their limits. The largest is 1.

    A column that does not vary gets the least weight that an even share takes.
    """
    means = np.array([spread.mean for spread in spreads])
    if not means.any():
        return np.ones(len(means))
    limits = np.array([spread.most_weight if spread.mean else math.inf for spread in spreads])
    weights = np.minimum(1 / np.where(means > 0, means, means.max()), limits)
    return weights / weights.max()
