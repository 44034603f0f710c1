"""Choosing a column's scale from its own values, once and before the search."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from arrayclust.mixture.columns.histogram import (
    LEAST_PEAK,
    STRONG_LEAD,
    Curves,
    Histogram,
    best_curves,
    has_valley,
    tail,
)
from arrayclust.mixture.columns.humps import is_even, is_skewed_hump
from arrayclust.mixture.columns.scales import HALF_STEP_BLUR, Curve, Limit, Ranks, Scale
from arrayclust.mixture.rows.samples import TWINS
from arrayclust.table.powers import BELOW_LEAST, Power

# A column is few-valued with up to this many values, and this many rows for each on average.
FEW_VALUES, ROWS_PER_VALUE = 12, 4
# Runs of three or more values are groups, not one scale, if this many usual steps lie between.
WIDE_GAP = 4
# Whole numbers may be counts if they take up to this many values; or if their least is under this
# share of their greatest, and two rows are equal with this chance.
MOST_WHOLE_VALUES, NEAR_ZERO, TIED = 30, 0.1, 0.01
# Fractions go in steps too, if two rows are equal with this chance and each value has so many rows.
# Measurements rounded to tenths seldom pass both.
TIED_FRACTIONS, ROWS_PER_FRACTION = 0.03, 15
# Gaps are uneven, as in a list of prices, if the usual one is this many times the least.
UNEVEN = 2.5
# Steps are too fine to matter under this share of a group's standard deviation.
FINE_STEP = 0.5
# Positive numbers may be amounts if their greatest is this many times their least.
AMOUNT_SPAN = 4
# Without a valley, they must also be this skewed. If their logarithms still have the second
# skewness, no power suits them.
LEAST_SKEW, MOST_LOG_SKEW = 0.3, 1.0
# Up to this many amounts are strays if all the others are this many times as large.
MOST_TINY, TINY_RATIO = 5, 3
# A value is much repeated with this share of the rows, and this many times its neighbours' rows.
SPIKE_SHARE, SPIKE_RATIO = 0.02, 4
# With more such values a column is heaped, as on round sums, and only its order can be trusted.
MOST_SPIKES = 3
# It takes this many rows to show a column's shape.
FEWEST_SHAPED = 30
# A count's blur is that of its widest step which has this share of the rows.
COMMON_STEP = 0.02

# A value and its float32 differ by under this share.
SAME_VALUE = 2e-7

EXPONENTS = {"inflated": [1.0], "log": [0.0], "root": [1 / 2, 1 / 3]}
# In order of preference. A square root steadies the variance of a count, and blurs it least.
LADDER, COUNT_LADDER = [1.0, 0.0, 1 / 2, 1 / 3], [1.0, 1 / 2, 1 / 3, 0.0]


class Tallied(NamedTuple):
    """A column's distinct `values` in order, and the `rows` that have each.

    A value `is_shared` unless all its rows are copies of one, which says nothing of the column.
    """

    values: np.ndarray
    rows: np.ndarray
    is_shared: np.ndarray

    @property
    def total(self) -> float:
        return float(self.rows.sum())

    @property
    def is_whole(self) -> bool:
        return not (self.values % 1).any()

    def skewness(self, power: Power | None = None) -> float:
        scores = self.values if power is None else power.apply(self.values)
        away = (scores - np.average(scores, weights=self.rows)) / np.ptp(scores)
        second, third = np.average([away**2, away**3], 1, self.rows)
        return float(third / second**1.5)

    def without_twins(self) -> "Tallied":
        """Few much-repeated fractions, with those that differ only by rounding as one."""
        gaps = np.diff(self.values, prepend=-np.inf)
        firsts = np.flatnonzero(gaps > TWINS * np.ptp(self.values))
        if self.is_whole or not 2 < len(firsts) <= FEW_VALUES or 2 * len(gaps) > self.total:
            return self
        return Tallied(
            self.values[firsts], np.add.reduceat(self.rows, firsts), self.is_shared[firsts]
        )

    def without(self, values: tuple[float, ...]) -> "Tallied":
        kept = ~np.isin(self.values, values)
        return Tallied(*(field[kept] for field in self))


class Candidate(NamedTuple):
    """A reading with these `spikes` apart, the `curves` of the other rows, and the BIC of all."""

    spikes: tuple[float, ...]
    curves: Curves
    bic: float

    @property
    def exponent(self) -> float:
        return 1.0 if self.curves.power is None else self.curves.power.exponent


def chosen_scale(column: Tallied, *, is_date: bool) -> Scale | None:
    """None for plain measurements."""
    if _is_few_valued(column):
        return ranks(column, "count" if _tails_off(column) else "ordered")
    if column.total < FEWEST_SHAPED or len(column.values) < 3:
        return None
    if len(_repeated(column)) > MOST_SPIKES:
        return ranks(column, "date" if is_date else "ordered")
    rest = column.without(_repeated(column))
    if is_date and (rest.total < FEWEST_SHAPED or len(rest.values) < 3):
        return ranks(column, "date")
    if is_date:
        best = _best(column, [1.0], shift=0)
        is_plain = len(best.curves.means) == 1 or _has_valley(column, best)
        return _curve(column, best, "date") if is_plain else ranks(column, "date")
    if _is_stepped(column):
        return count_scale(column, may_be_plain=True)
    if rest.total < FEWEST_SHAPED or len(rest.values) < 3:
        return amount_scale(column, [1.0])
    return _measured_scale(column, rest)


def _measured_scale(column: Tallied, rest: Tallied) -> Scale | None:
    """For a column of many values, of which the `rest` are not much repeated."""
    bins, is_plain = Histogram.of(rest.values, rest.rows), len(rest.values) == len(column.values)
    if is_plain and not (column.is_whole or _spans_widely(rest)):
        return ranks(column, "ordered") if is_skewed_hump(bins, None) else None
    best = _best(column, LADDER if _spans_widely(rest) else [1.0], shift=0, knee=_above_tiny(rest))
    curves, is_normal = best.curves, len(best.curves.means) == 1
    if _has_valley(column, best):
        return _curve(column, best)
    if rest.skewness() < LEAST_SKEW and curves.power is not None:
        best = _best(column, [1.0], shift=0)
        curves, is_normal = best.curves, len(best.curves.means) == 1
    if is_normal:
        return _curve(column, best)
    stays_skewed = curves.power is not None and rest.skewness(curves.power) > MOST_LOG_SKEW
    if stays_skewed or is_skewed_hump(bins, curves.power):
        return ranks(column, "ordered")
    if column.is_whole and is_even(bins, best_curves(bins, [None])[0].bic):
        return ranks(column, "ordered")
    return _curve(column, best)


def ranks(column: Tallied, type_: str) -> Ranks:
    bins = Histogram.of(column.values, column.rows)
    return Ranks(
        type=type_,
        lows=bins.lows,
        highs=bins.highs,
        shares=bins.rows / column.total,
        is_whole=column.is_whole,
    )


def amount_scale(column: Tallied, exponents: list[float]) -> Scale | None:
    """The best of these powers, with any much-repeated values."""
    repeated = _repeated(column)
    if exponents == [1.0] and not repeated:
        return None
    rest = column.without(repeated)
    is_thin = np.count_nonzero(rest.values) < 3 or (repeated and rest.total < FEWEST_SHAPED)
    if is_thin or len(repeated) > MOST_SPIKES:
        return ranks(column, "ordered")
    return _curve(column, _best(column, exponents, shift=0))


def count_scale(column: Tallied, *, may_be_plain: bool) -> Scale | None:
    """Normal scores, unless the column shows groups of its own, which they would close up."""
    type_ = "count" if column.values[0] >= 0 and column.is_whole else "ordered"
    if _is_few_valued(column) or len(column.values) < 3 or len(_repeated(column)) > MOST_SPIKES:
        return ranks(column, type_)
    step = np.diff(column.values).min()
    if np.median(np.diff(column.values)) > UNEVEN * step:
        return ranks(column, type_)
    best = _best(column, COUNT_LADDER if _spans_widely(column) else [1.0], shift=step)
    curves, rest = best.curves, column.without(best.spikes)
    beside = rest.rows[np.searchsorted(rest.values, best.spikes).clip(max=len(rest.rows) - 1)]
    # A spike stands apart only if the other rows thin out beside it.
    has_groups = (2 * beside < rest.rows.max()).any() or _has_valley(column, best)
    is_fine = curves.power is None and step < FINE_STEP * curves.spreads.min()
    # The end bins are open, so a normal curve fits a pile at one end too.
    is_piled = bool(_repeated(column)) or column.rows[[0, -1]].max() >= column.rows.max() / 2
    if may_be_plain and is_fine and not is_piled and (has_groups or len(curves.means) == 1):
        return None
    if not has_groups:
        return ranks(column, type_)
    if curves.power is None and _spans_widely(column):
        # A larger count varies more, so here it is the values that must lead clearly.
        other = _best(column, COUNT_LADDER[1:], shift=step)
        best = other if other.bic > best.bic - STRONG_LEAD else best
        curves, rest = best.curves, column.without(best.spikes)
    if curves.power is not None:
        first = rest.values[np.searchsorted(np.cumsum(rest.rows), COMMON_STEP * rest.total)]
        step = np.ptp(curves.power.apply(np.array([first, first + step])))
    return Curve(
        type=type_,
        power=curves.power,
        spikes=best.spikes,
        blur=HALF_STEP_BLUR * float(step) ** 2,
        low=0.0 if column.values[0] >= 0 else -math.inf,
        is_whole=column.is_whole,
    )


def _is_few_valued(column: Tallied) -> bool:
    gaps = np.diff(column.values)
    if not 2 < len(column.values) <= min(FEW_VALUES, column.total / ROWS_PER_VALUE):
        return False
    return not (gaps[2:-2] >= WIDE_GAP * np.median(gaps)).any()


def _tails_off(column: Tallied) -> bool:
    """Only for the name: a rating's top value is common, and a count's is not."""
    return column.is_whole and column.values[0] == 0 and column.rows[-1] < 0.02 * column.total


def _is_stepped(column: Tallied) -> bool:
    values, rows, _ = column.without(_repeated(column))
    tied = rows @ (rows - 1) / max(rows.sum(), 1) ** 2
    if not column.is_whole:
        return bool(tied >= TIED_FRACTIONS and rows.sum() >= ROWS_PER_FRACTION * len(values))
    if column.total < ROWS_PER_VALUE * min(len(column.values), MOST_WHOLE_VALUES):
        return False
    is_near_zero = 0 <= column.values[0] <= NEAR_ZERO * column.values[-1]
    return len(values) <= MOST_WHOLE_VALUES or bool(is_near_zero and tied >= TIED)


def _spans_widely(column: Tallied) -> bool:
    positive = column.values[column.values > 0]
    return bool(column.values[0] >= 0 and positive[-1] >= AMOUNT_SPAN * positive[0])


def _repeated(column: Tallied) -> tuple[float, ...]:
    """The values that are much repeated."""
    values, rows, is_shared = column
    around = sliding_window_view(np.pad(rows, 3), 7)
    neighbours = around[:, [0, 1, 2, 4, 5, 6]].max(axis=1)
    # Zeros count however few they are, and even in rows that are 0 throughout.
    is_common = (is_shared & (rows >= SPIKE_SHARE * column.total)) | (values == 0)
    return tuple(values[is_common & (rows >= SPIKE_RATIO * (neighbours + 2))].tolist())


def _has_valley(column: Tallied, reading: Candidate) -> bool:
    rest = column.without(reading.spikes)
    return has_valley(reading.curves, rest.values, rest.rows)


def _above_tiny(column: Tallied) -> float:
    """The least amount above a few tiny ones, which a logarithm would make far outliers; or 0."""
    values, rows = column.values[column.values > 0], column.rows[column.values > 0]
    is_few = np.cumsum(rows)[:-1] <= min(MOST_TINY, LEAST_PEAK * column.total)
    # Values that reach down to 0 have gaps by chance, but less wide than their lowest quarter.
    gap = np.maximum(TINY_RATIO, values[len(values) // 4 :][:1] / values[1:])
    return float(values[1:][is_few & (values[1:] / gap > values[:-1])].max(initial=0))


def _best(column: Tallied, exponents: list[float], *, shift: float, knee: float = 0) -> Candidate:
    """The plainest reading that no other clearly beats. A count has a `shift` of one step.

    Below any `knee`, powers go on as straight lines.
    """
    repeated, found = _repeated(column), []
    choices = [some for size in range(len(repeated) + 1) for some in combinations(repeated, size)]
    ends = column.values[[0, -1]]
    # Only an end can be a cut-off tail, and 0 has no logarithm.
    choices = [some for some in choices if shift or np.isin([*{*repeated} - {*some}], ends).all()]
    if 0 in exponents and not shift and 0 in column.values and 0 not in repeated:
        choices += [(0.0, *some) for some in choices]
    bins = Histogram.of(column.values, column.rows)
    for spikes in choices:
        rest = column.without(spikes)
        if spikes and (len(rest.values) < 3 or (shift and rest.total < FEWEST_SHAPED)):
            continue
        least = (rest.values + shift)[rest.values + shift > 0].min(initial=math.inf)
        lowest = rest.values[0] + shift
        usable = [e for e in exponents if e == 1 or (lowest >= 0 if e else lowest > 0)]
        least = max(least, BELOW_LEAST * knee)
        powers = [None if e == 1 else Power.above(least, e, shift) for e in usable]
        if powers:
            own, of_spikes = _apart(bins, column, spikes)
            found += [Candidate(spikes, c, c.bic + of_spikes) for c in best_curves(own, powers)]

    def intricacy(each: Candidate) -> tuple[float, ...]:
        return each.exponent != 1, len(each.curves.means), exponents.index(each.exponent), -each.bic

    top = max(each.bic for each in found)
    return min((each for each in found if each.bic > top - STRONG_LEAD), key=intricacy)


def _apart(bins: Histogram, column: Tallied, spikes: tuple[float, ...]) -> tuple[Histogram, float]:
    """The bins without the spikes, and the BIC of the category that says which a row is at."""
    rest = column.without(spikes)
    at = np.searchsorted(bins.highs, rest.values)
    firsts = np.flatnonzero(np.diff(at, prepend=-1))
    lasts = np.append(firsts[1:], len(at)) - 1
    rows = np.append(column.rows[np.isin(column.values, spikes)], rest.total)
    bic = 2 * rows @ np.log(rows / column.total) - len(spikes) * math.log(column.total)
    own = Histogram(rest.values[firsts], rest.values[lasts], np.add.reduceat(rest.rows, firsts))
    return own, bic


def _curve(column: Tallied, best: Candidate, type_: str | None = None) -> Curve | None:
    power, values = best.curves.power, column.values
    limits, blur = [], 0.0
    low, high = -math.inf if power is None else 0.0, math.inf
    for value in sorted({*_repeated(column)} - {*best.spikes}):
        is_cap = value == values[-1]
        edge = value if power is None else float(power.apply(np.array(value)))
        score, variance = tail(best.curves, edge, 1 if is_cap else -1)
        # The entropy of the tail, which is nearly that of a half-normal curve of its variance.
        limits.append(Limit(value, score, math.log(12 * variance) / 2))
        blur = max(blur, variance)
        low, high = (low, value) if is_cap else (value, high)
    if power is None and not (limits or best.spikes):
        return None
    repeated = np.isin(values, [*best.spikes, *(limit.value for limit in limits)])
    gap = np.diff(values)[repeated[1:] | repeated[:-1]].min(initial=math.inf)
    return Curve(
        type=type_ or {1.0: "inflated", 0.0: "log"}.get(best.exponent, "root"),
        power=power,
        spikes=tuple(sorted(best.spikes)),
        limits=tuple(limits),
        near=float(min(SAME_VALUE * np.abs(values[repeated]).max(initial=0), gap / 2)),
        blur=blur,
        low=float(values[0]) if values[0] in best.spikes else low,
        high=float(values[-1]) if values[-1] in best.spikes else high,
    )
