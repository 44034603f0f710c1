"""Searching small clusters of wide rows through their rows' shortlists, on the host.

It serves where the matrix does not fit, so that each search would measure all the rows again. A row
is at least its `bound` from every row that is not on its list. So a cluster's mean distance to
another, and hence its largest, is at least its rows' mean bound, less what the listed pairs fall
short. Only the few clusters that this leaves in reach are measured.
"""

from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import raised, run_starts, spans
from arrayclust.common.progress import Advance
from arrayclust.kernels.interface import Searches
from arrayclust.kernels.measures import Squares
from arrayclust.kernels.operands import LinkageTerms, Members, Reduction
from arrayclust.kernels.rounding import Rounding

LISTED_ROWS = 32
# A pair on its own costs about this many pairs of a tile.
LONE_PAIR = 100
# Covers the rounding of the sums behind a lower bound.
SUM_MARGIN = 2.0**-30


class _Sizes(NamedTuple):
    """Cluster c has `length[c]` rows of total weight `mass[c]`, in `rows` from `start[c]` on."""

    rows: np.ndarray
    start: np.ndarray
    length: np.ndarray
    mass: np.ndarray


class RowLists:
    """`terms` are those of the rows, before any merge."""

    def __init__(
        self, points: np.ndarray, terms: LinkageTerms, reduction: Reduction, kernels: Searches
    ) -> None:
        self.points, self.reduction, self.kernels = points, reduction, kernels
        self.terms = terms._replace(offset=terms.offset.copy())
        self.listed = np.empty((len(points), LISTED_ROWS), dtype=np.int64)
        self.bound, self.short = np.empty(len(points)), np.empty(self.listed.shape)

    def draw(self, batch: int, advance: Advance) -> None:
        points, terms, power = self.points, self.terms, self.reduction.power
        sketch = Rounding.of(points, points.shape[1], in_half=False).rounded(points).sketch
        for part in spans(len(points), batch):
            rows = terms.label[part]
            listed, bound = self.kernels.shortlist(sketch, points, terms, rows, LISTED_ROWS)
            values = self._values(np.repeat(rows, LISTED_ROWS), listed.ravel())
            self.listed[part], self.bound[part] = listed, raised(bound, power)
            self.short[part] = np.maximum(self.bound[part, None] - values.reshape(listed.shape), 0)
            advance(0)

    def _values(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        measure, alone = Squares(self.points.shape[1]), second.reshape(-1, 1)
        found = self.kernels.nearest_listed(measure, self.points, self.terms, first, alone)
        return raised(found[1], self.reduction.power)

    def nearest(
        self, everyone: Members, rank: np.ndarray, queries: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each query's nearest cluster and their height, which is inf if the lists cannot tell."""
        owner, weight, clusters = everyone.owner, everyone.weight, len(rank)
        count, mass = (np.bincount(owner, w, clusters) for w in (None, weight))
        sizes = _Sizes(np.argsort(owner, kind="stable"), np.cumsum(count) - count, count, mass)
        bound = np.bincount(owner, weight * self.bound, clusters)[queries] / mass[queries]

        query, nth = _numbered(count[queries])
        rows = sizes.rows[sizes.start[queries[query]] + nth]
        listed = self.listed[rows]
        pairs, pair_of = np.unique(query[:, None] * clusters + owner[listed], return_inverse=True)
        shortfall = self.short[rows] * weight[rows, None] * weight[listed]
        query, other = np.divmod(pairs, clusters)
        own = queries[query]
        low = bound[query] * (1 - SUM_MARGIN)
        low -= np.bincount(pair_of.ravel(), shortfall.ravel()) / (mass[own] * mass[other])
        # Measuring a pair of clusters must cost far less than a search of all the rows.
        effort = np.where(other == own, 0, count[other] * LONE_PAIR / len(owner))
        low[other == own] = np.inf

        heights = np.full(len(pairs), np.inf)
        first = _first_of_each(query, low)
        first = first[(low[first] < np.inf) & (effort[first] < 1)]
        heights[first] = self._heights(own[first], other[first], sizes, weight)
        reach = np.full(len(queries), -np.inf)
        reach[query[first]] = heights[first]
        reach[reach >= bound * (1 - SUM_MARGIN)] = -np.inf
        in_reach = low <= reach[query]
        is_decided = (reach > -np.inf) & (np.bincount(query, effort * in_reach) < 1)
        rest = np.flatnonzero(in_reach & is_decided[query] & np.isinf(heights))
        heights[rest] = self._heights(own[rest], other[rest], sizes, weight)
        best = _first_of_each(query, heights, rank[other])
        return other[best], np.where(is_decided, heights[best], np.inf)

    def _heights(
        self, a: np.ndarray, b: np.ndarray, sizes: _Sizes, weight: np.ndarray
    ) -> np.ndarray:
        """Of these pairs of clusters, from all their pairs of rows."""
        # In one order from either side, so that both round alike.
        a, b = np.minimum(a, b), np.maximum(a, b)
        pair, nth = _numbered(sizes.length[a] * sizes.length[b])
        i, j = np.divmod(nth, sizes.length[b][pair])
        i, j = sizes.rows[sizes.start[a][pair] + i], sizes.rows[sizes.start[b][pair] + j]
        values, starts = self._values(i, j), np.flatnonzero(nth == 0)
        if self.reduction.largest:
            return np.maximum.reduceat(values, starts)
        sums = np.add.reduceat(values * weight[i] * weight[j], starts)
        return sums / (sizes.mass[a] * sizes.mass[b])


def _numbered(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For groups of these sizes, laid end to end: each item's group, and its place within it."""
    group = np.repeat(np.arange(len(counts)), counts)
    return group, np.arange(len(group)) - (np.cumsum(counts) - counts)[group]


def _first_of_each(group: np.ndarray, *keys: np.ndarray) -> np.ndarray:
    """The place of the least item of each of the ascending groups, by these keys in turn."""
    places = np.arange(len(group))
    for key in (*keys, places):
        values, own = key[places], group[places]
        least = np.minimum.reduceat(values, np.flatnonzero(run_starts(own)))
        places = places[values == least[own]]
    return places
