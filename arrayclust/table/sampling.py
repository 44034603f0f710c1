"""Weighted samples that cannot miss a small, distinct group.

A rough clustering puts each row in a group, and says how remote it is from that group. A distinct
group either has a rough group to itself, or is remote from all of them. So a third of the sample
is spread over the rows, a third over the groups and a third over the degrees of remoteness.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import Array, spans, to_host
from arrayclust.backend.chunks import over_chunks, rows_on_host
from arrayclust.table.duplicates import first_copies

# Remoteness is binned into degrees, PER_OCTAVE for each doubling; the last is open-ended.
DEGREES, PER_OCTAVE = 64, 4
TILE_ROWS = 2**16
# The random offsets of the draws repeat after this many. A prime, so that no cycle in the order
# of the rows keeps step with it.
OFFSETS = 10_007

# Gives each row's group and remoteness (squared distance over a typical one), on the host.
Locate = Callable[[Array], tuple[np.ndarray, np.ndarray]]


class Drawn(NamedTuple):
    """Sampled rows, on the host. A draw counts `inflation` rows; `weight` sums a row's draws."""

    x: np.ndarray
    weight: np.ndarray
    inflation: np.ndarray


def even_sample(x: Array, weight: Array | None, count: int, rng: np.random.Generator) -> Drawn:
    """`count` draws, one from each equal stretch of the total weight. Repeats are merged."""
    totals = over_chunks(_total, x, weight)
    starts, rate = np.cumsum([0, *totals[:-1]]), count / sum(totals)
    targets = (np.arange(count) + rng.random(count)) / rate
    own = np.split(targets, np.searchsorted(targets, starts[1:]))
    within = [some - start for some, start in zip(own, starts, strict=True)]
    found = np.concatenate(over_chunks(_rows_at, x, weight, within))
    return merged(Drawn(found, *np.full((2, count), 1 / rate)))


def _total(x: Array, weight: Array | None) -> float:
    return x.shape[0] if weight is None else float(to_host(weight).sum())


def _rows_at(x: Array, weight: Array | None, targets: np.ndarray) -> np.ndarray:
    at = targets if weight is None else np.searchsorted(to_host(weight).cumsum(), targets, "right")
    return rows_on_host(x, np.minimum(at.astype(np.int64), x.shape[0] - 1))


def merged(drawn: Drawn) -> Drawn:
    """The same sample with each distinct row once."""
    totals = np.bincount(first_copies(drawn.x), drawn.weight)
    kept = np.flatnonzero(totals)
    return Drawn(drawn.x[kept], totals[kept], drawn.inflation[kept])


def stratified_sample(
    x: Array,
    weight: Array | None,
    locate: Locate,
    groups: int,
    count: int,
    rng: np.random.Generator,
) -> Drawn:
    """About `count` draws, in two passes. Chunks do not matter, and weights act as repeats."""
    by_chunk = np.array(over_chunks(partial(_totals, locate, groups), x, weight))
    totals = by_chunk.sum(axis=0).reshape(groups, DEGREES)
    # Weights that average under 1 must not shrink the sample.
    most = max(1.0, x.shape[0] / totals.sum())
    rate = sum(_rates(totals.sum(axis, keepdims=True), count / 3, most) for axis in (None, 0, 1))
    rate = np.minimum(rate, most).ravel()
    starts = np.cumsum([0, *(by_chunk @ rate)[:-1]]).tolist()
    parts = over_chunks(partial(_draw, locate, rate, most, rng.random(OFFSETS)), x, weight, starts)
    drawn = Drawn(*map(np.concatenate, zip(*parts, strict=True)))
    # Merging makes one more copy of the sample.
    del parts
    return merged(drawn)


def _rates(totals: np.ndarray, count: float, most: float) -> np.ndarray:
    """Each stratum's sampling rate: they share `count` equally, and small ones are taken whole."""
    sizes = np.sort(totals[totals > 0]) * most
    shares = (count - (np.cumsum(sizes) - sizes)) / np.arange(len(sizes), 0, -1)
    return shares.max() / np.where(totals > 0, totals, np.inf)


def _strata(locate: Locate, x: Array) -> np.ndarray:
    group, remoteness = locate(x)
    degree = np.minimum(PER_OCTAVE * np.log2(np.maximum(remoteness, 1)), DEGREES - 1)
    return group * DEGREES + degree.astype(np.int64)


def _totals(locate: Locate, groups: int, x: Array, weight: Array | None) -> np.ndarray:
    totals = np.zeros(groups * DEGREES)
    for rows in spans(x.shape[0], TILE_ROWS):
        own = None if weight is None else to_host(weight[rows])
        totals += np.bincount(_strata(locate, x[rows, :]), own, len(totals))
    return totals


def _draw(
    locate: Locate,
    rate: np.ndarray,
    most: float,
    offsets: np.ndarray,
    x: Array,
    weight: Array | None,
    start: float,
) -> Drawn:
    """Lay the rows end to end by their expected draws, and draw once in each unit of length."""
    picks, times, rates = [], [], []
    for rows in spans(x.shape[0], TILE_ROWS):
        own = rate[_strata(locate, x[rows, :])]
        expected = own if weight is None else own * to_host(weight[rows])
        ends = np.cumsum(np.append(start, expected))
        units, start = ends.astype(np.int64), ends[-1]
        drawn = np.diff(units + (offsets[units % OFFSETS] < ends - units))
        # In a stratum that is taken whole, each row keeps its exact weight.
        drawn = np.where((own == most) & (expected > 1 - 1e-9), expected, drawn)
        at = np.flatnonzero(drawn)
        picks.append(rows.start + at)
        times.append(drawn[at])
        rates.append(own[at])
    inflation = 1 / np.concatenate(rates)
    found = rows_on_host(x, np.concatenate(picks))
    return Drawn(found, np.concatenate(times) * inflation, inflation)
