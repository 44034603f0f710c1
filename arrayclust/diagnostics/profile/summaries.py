"""Weighted statistics of each group of rows, with a last entry for all the rows together."""

from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import (
    Array,
    down_rows,
    filled,
    is_on_host,
    row_major,
    to_host,
    together_on_host,
)
from arrayclust.backend.selection import Backend
from arrayclust.diagnostics.silhouette.group_sums import FEW_GROUPS, run_sums

# Sums of weights that are this close count as equal, so that a median lies between two rows.
WEIGHT_ROUNDING = 1e-12
# On the host, groups of this many rows on average are worth sorting one by one.
GROUP_ROWS = 100


class Numbers(NamedTuple):
    """(groups + 1, columns) statistics of the values that are `present`, which is their weight."""

    present: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    median: np.ndarray


def summarise_numbers(
    x: Array, codes: np.ndarray, weight: Array | None, backend: Backend
) -> Numbers:
    """The rows of `x` are in the order of `codes`, which ascend from 0."""
    xp, present = backend.xp, ~backend.xp.isnan(x)
    w = xp.astype(present, xp.float64)
    w = w if weight is None else w * weight[:, None]
    known = xp.where(present, x, 0.0)
    # An exact change of units, so that squares neither overflow nor vanish.
    unit = np.ldexp(0.5, np.frexp(to_host(down_rows(xp.max, xp.abs(known))))[1])
    known /= backend.asarray(unit)
    count, total = (run_sums(terms, codes, 0, backend) for terms in (w, w * known))
    known -= xp.take(total / xp.where(count > 0, count, 1.0), backend.asarray(codes), axis=0)
    count, total, squares = together_on_host(
        count, total, run_sums(w * known**2, codes, 0, backend)
    )
    count, total = (np.vstack([own, own.sum(axis=0)]) for own in (count, total))
    mean = total / np.where(count > 0, count, np.nan)
    between = np.nansum(count * (mean - mean[-1]) ** 2, axis=0)
    squares = np.vstack([squares, squares.sum(axis=0) + between])
    # As in `scale`: n - 1, unless the weights are shares.
    divisor = np.where(count > 0, np.maximum(count - 1, np.minimum(count, 1)), np.nan)
    columns = row_major(xp.where(present, x, xp.inf).T)
    if weight is None and len(count) <= max(FEW_GROUPS, len(codes) // GROUP_ROWS * is_on_host(x)):
        median = _plain_medians(columns, codes, count, backend)
    else:
        each = (_medians(columns[j, :], w[:, j], codes, backend) for j in range(x.shape[1]))
        median = np.column_stack(list(each))
    median = np.where(count > 0, median, np.nan)
    return Numbers(count, mean * unit, np.sqrt(squares / divisor) * unit, median)


def _plain_medians(
    columns: Array, codes: np.ndarray, count: np.ndarray, backend: Backend
) -> np.ndarray:
    """Sorting values is several times quicker than finding their order. Missing ones are inf."""
    xp, ends = backend.xp, np.cumsum(np.bincount(codes)).tolist()
    parts, middles = [*map(slice, [0, *ends], ends), slice(None)], []
    for part, own in zip(parts, count.astype(np.int64), strict=True):
        places = backend.asarray(np.column_stack([np.maximum(own - 1, 0) // 2, own // 2]))
        middles.append(xp.take_along_axis(xp.sort(columns[:, part], stable=False), places, axis=1))
    return (to_host(xp.stack(middles)) / 2).sum(axis=2)


def _medians(values: Array, weight: Array, codes: np.ndarray, backend: Backend) -> np.ndarray:
    """Of one column. A missing value is inf, and has weight 0."""
    xp, order = backend.xp, backend.xp.argsort(values, stable=False)
    code, ends = backend.asarray(codes), np.cumsum(np.bincount(codes))
    by_group, found = order[xp.argsort(code[order], stable=True)], []
    for rows, own, last in ((by_group, codes, ends), (order, 0 * codes, ends[-1:])):
        w, edges = weight[rows], backend.asarray(np.append(0, last))
        # As shares of its own group, so that a light group loses no digits beside a heavy one.
        totals = run_sums(w[:, None], own, 0, backend)[:, 0]
        shares = w / xp.where(totals > 0, totals, 1.0)[backend.asarray(own)]
        running = xp.concat([filled(1, 0.0, w), xp.cumulative_sum(shares)])
        half, slack = running[edges[:-1]] + 0.5, WEIGHT_ROUNDING * len(last) + 1e-16 * len(codes)
        places = (xp.searchsorted(running, half + side) - 1 for side in (-slack, slack))
        low, high = (values[rows[xp.minimum(at, edges[1:] - 1)]] for at in places)
        found.append(low / 2 + high / 2)
    return to_host(xp.concat(found))


class Levels(NamedTuple):
    """A category: the weight of each (`group`, `level`) pair that occurs, sorted by both."""

    group: np.ndarray
    level: np.ndarray
    weight: np.ndarray

    @classmethod
    def of(cls, column: np.ndarray, codes: np.ndarray, weight: np.ndarray | None) -> "Levels":
        known = ~np.isnan(column)
        span = int(column[known].max(initial=0)) + 1
        keys = codes[known] * span + column[known].astype(np.int64)
        weight = None if weight is None else weight[known]
        if keys.max(initial=0) <= 4 * len(keys):
            pairs = np.flatnonzero(totals := np.bincount(keys, weight))
            totals = totals[pairs]
        else:
            pairs, which = np.unique(keys, return_inverse=True)
            totals = np.bincount(which, weight)
        return cls(*np.divmod(pairs, span), totals.astype(float))

    def with_overall(self, groups: int) -> "Levels":
        """With all the rows as one more group."""
        levels = np.flatnonzero(totals := np.bincount(self.level, self.weight))
        overall = np.full(len(levels), groups), levels, totals[levels]
        return Levels(*map(np.append, self, overall))

    def commonest(self, groups: int) -> tuple[np.ndarray, np.ndarray]:
        """Each group's commonest level (the first of equals; -1 if it has none) and its weight."""
        order = np.lexsort((-self.weight, self.group))
        where, first = np.unique(self.group[order], return_index=True)
        levels, most = np.full(groups, -1), np.zeros(groups)
        levels[where], most[where] = self.level[order[first]], self.weight[order[first]]
        return levels, most

    def table(self, groups: int, most: int) -> tuple[np.ndarray, np.ndarray]:
        """Up to so many of the commonest levels, and their (levels, groups) weights."""
        totals = np.bincount(self.level, self.weight)
        kept = np.sort(np.argsort(-totals, kind="stable")[: min(most, np.count_nonzero(totals))])
        weights, is_kept = np.zeros((len(kept), groups)), np.isin(self.level, kept)
        rows = np.searchsorted(kept, self.level[is_kept])
        weights[rows, self.group[is_kept]] = self.weight[is_kept]
        return kept, weights
