"""Samples of the rows, on the host, from which starts are made."""

from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import Array
from arrayclust.backend.chunks import beside
from arrayclust.mixture.model.parameters import VALUE_ROUNDING
from arrayclust.table.duplicates import distinct_rows
from arrayclust.table.sampling import even_sample

START_ROWS = 2000
# Values this close, as a share of the typical spread, may be one value rounded in a few ways.
TWINS, MOST_TWINS = 1e-6, 20


class Sample(NamedTuple):
    """Distinct rows and their weights. `whole` if they stand for every row exactly.

    In a stratified sample, `inflation` is the number of rows that one draw of each stands for.
    """

    x: np.ndarray
    weight: np.ndarray
    whole: bool
    inflation: np.ndarray | None = None


def draw(
    x: Array,
    weight: np.ndarray | None,
    among: np.ndarray | None,
    count: int,
    rng: np.random.Generator,
) -> Sample:
    """All the distinct rows `among` those of a mask if there are at most `count`, else a sample.

    A weight acts as repeated rows would, so both give the same sample.
    """
    if among is not None:
        weight = among * (1.0 if weight is None else weight)
    if everything := distinct_rows(x, beside(x, weight), count):
        return Sample(*everything, whole=True)
    drawn = even_sample(x, beside(x, weight), count, rng)
    return Sample(drawn.x, np.round(drawn.weight / drawn.inflation), whole=False)


def narrowest_spread(sample: Sample) -> np.ndarray:
    """For each column, the spread at or below which a component sits on a single value.

    That is the rounding of typical values, or the width of a few much-repeated values that differ
    only as 0.1 + 0.2 does from 0.3, or a float32 from its float64.
    """
    if (missing := np.isnan(sample.x)).any():
        floor = np.zeros(sample.x.shape[1])
        for j in np.flatnonzero(~missing.all(axis=0)):
            seen = ~missing[:, j]
            own = Sample(sample.x[seen, j : j + 1], sample.weight[seen], sample.whole)
            floor[j] = narrowest_spread(own)[0]
        return floor
    ordered = np.sort(sample.x, axis=0)
    away = np.sort(np.abs(ordered - _medians(ordered, 0)), axis=0)
    typical = _medians(away, np.count_nonzero(away[:-1] == 0, axis=0))
    floor, spacings = VALUE_ROUNDING * typical, np.diff(ordered, axis=0)
    suspect = ((spacings > 0) & (spacings < TWINS * typical)).any(axis=0) & (sample.x % 1 != 0).any(
        axis=0
    )
    for j in np.flatnonzero(suspect):
        values, which = np.unique(sample.x[:, j], return_inverse=True)
        first = np.flatnonzero(np.diff(values, prepend=-np.inf) >= TWINS * typical[j])
        distinct = np.diff(first, append=len(values))
        rows = np.add.reduceat(np.bincount(which, sample.weight), first)
        widths = values[first + distinct - 1] - values[first]
        floor[j] = widths[(distinct <= MOST_TWINS) & (rows >= 2 * distinct)].max(initial=floor[j])
    return floor


def _medians(ordered: np.ndarray, skipped: np.ndarray | int) -> np.ndarray:
    """Of sorted columns, each without its first `skipped` values."""
    ends, columns = skipped + len(ordered) - 1, np.arange(ordered.shape[1])
    return (ordered[ends // 2, columns] + ordered[(ends + 1) // 2, columns]) / 2
