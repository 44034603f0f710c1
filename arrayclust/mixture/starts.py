"""Where EM begins: partitions of a sample of the rows, on the host."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import Array
from arrayclust.backend.chunks import beside, rows_on_host
from arrayclust.backend.linalg import factor
from arrayclust.mixture.agglomeration import agglomerate, cut, rotated
from arrayclust.mixture.parameters import ROUNDING
from arrayclust.table.duplicates import distinct_rows
from arrayclust.table.labels import by_first_appearance
from arrayclust.table.summary import Summary, summarise

SAMPLE_ROWS = 2000
LLOYD_STEPS = 5
# Values this close, as a share of the typical spread, may be one value rounded in a few ways.
TWINS, MOST_TWINS = 1e-6, 20


class Sample(NamedTuple):
    """Distinct rows and their weights. `whole` if they stand for every row exactly."""

    x: np.ndarray
    weight: np.ndarray
    whole: bool


class Partition(NamedTuple):
    """Rows with their weights and starting labels; the `whole` table, or only a sample."""

    x: Array
    weight: Array | None
    labels: Array
    whole: bool = True

    def summaries(self, size: int, *, full: bool) -> Summary:
        groups = [
            summarise(self.x, self.weight, full=full, labels=self.labels, label=label).on_host()
            for label in range(size)
        ]
        summary = Summary(*map(np.stack, zip(*groups, strict=True)))
        if not self.whole:
            # A group too small for a covariance here may be ample in the whole table, so it starts
            # with one more row's worth of the pooled spread.
            scatter = summary.scatter
            sound = factor(scatter).usable if full else (scatter > 0).all(axis=1)
            scatter[~sound] += scatter.sum(axis=0) / summary.count.sum()
        return summary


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
    n = x.shape[0]
    if among is not None:
        weight = among * (1.0 if weight is None else weight)
    if everything := distinct_rows(x, beside(x, weight), count):
        return Sample(*everything, whole=True)
    # One row from each of `count` equal stretches of the total weight.
    at = (np.arange(count) + rng.random(count)) / count
    picks = (
        at * n if weight is None else np.searchsorted(np.cumsum(weight), at * weight.sum(), "right")
    )
    sample = distinct_rows(rows_on_host(x, np.minimum(picks.astype(np.int64), n - 1)), None, count)
    assert sample is not None
    return Sample(*sample, whole=False)


def narrowest_spread(sample: Sample) -> np.ndarray:
    """For each column, the spread at or below which a component sits on a single value.

    That is the rounding of typical values, or the width of a few much-repeated values that differ
    only as 0.1 + 0.2 does from 0.3, or a float32 from its float64.
    """
    away = np.abs(sample.x - np.median(sample.x, axis=0))
    typical = np.ma.median(np.ma.masked_equal(away, 0), axis=0).filled(0.0)
    floor, gaps = ROUNDING * typical, np.diff(np.sort(sample.x, axis=0), axis=0)
    suspect = ((gaps > 0) & (gaps < TWINS * typical)).any(axis=0) & (sample.x % 1 != 0).any(axis=0)
    for j in np.flatnonzero(suspect):
        values, which = np.unique(sample.x[:, j], return_inverse=True)
        first = np.flatnonzero(np.diff(values, prepend=-np.inf) >= TWINS * typical[j])
        distinct = np.diff(first, append=len(values))
        rows = np.add.reduceat(np.bincount(which, sample.weight), first)
        widths = values[first + distinct - 1] - values[first]
        floor[j] = widths[(distinct <= MOST_TWINS) & (rows >= 2 * distinct)].max(initial=floor[j])
    return floor


def default_partitions(sample: Sample, sizes: list[int]) -> Iterator[Partition]:
    """mclust's start for each size: quantiles of one column, else cuts of one agglomeration."""
    x, weight, whole = sample
    if x.shape[1] == 1:
        labels = (_quantile_groups(x[:, 0], weight, size) for size in sizes)
    elif max(sizes) == 1:
        labels = (np.zeros(len(x), dtype=np.int64) for _ in sizes)
    else:
        if whole and weight.sum() <= SAMPLE_ROWS and not (weight % 1).any():
            # R does not merge identical rows first, and its start depends on that.
            x, weight = np.repeat(x, weight.astype(np.int64), axis=0), np.ones(int(weight.sum()))
        # Backwards, because R settles ties by the last row.
        merges = agglomerate(rotated(x, weight)[::-1], weight[::-1], len(x) <= x.shape[1])
        labels = (by_first_appearance(cut(merges, size)[::-1]) for size in sizes)
    return (Partition(x, weight, own, whole) for own in labels)


def _quantile_groups(values: np.ndarray, weight: np.ndarray, size: int) -> np.ndarray:
    order = np.argsort(values)
    ends = np.cumsum(weight[order])
    # Group g begins at the first value not below the quantile g / size, ...
    position = np.ceil((ends[-1] - 1) * np.arange(1, size) / size - 1e-9)
    begins = np.searchsorted(ends, position, "right")
    # ... except that ties must leave no group empty.
    least = np.arange(1, size)
    begins = least + np.minimum(np.maximum.accumulate((begins - least).clip(0)), len(values) - size)
    return np.searchsorted(begins, np.argsort(order), "right")


def random_partitions(
    sample: Sample, sizes: list[int], rng: np.random.Generator
) -> Iterator[Partition]:
    """Further starts: a few steps of K-means on the rotated rows, from k-means++ centres."""
    x, weight = rotated(sample.x, sample.weight), sample.weight
    for size in sizes:
        labels, nearest = np.zeros(len(x), dtype=np.int64), np.full(len(x), np.inf)
        for label in range(size):
            odds = weight * nearest if label else weight
            centre = rng.choice(len(x), p=odds / odds.sum())
            # The floor keeps distinct rows apart where rotating has rounded them together.
            squares = np.maximum(np.sum((x - x[centre]) ** 2, axis=1), 1e-100)
            squares[centre] = 0
            labels, nearest = (
                np.where(squares < nearest, label, labels),
                np.minimum(squares, nearest),
            )
        for _ in range(LLOYD_STEPS):
            shares = (labels == np.arange(size)[:, None]) * weight
            centres = shares @ x / shares.sum(axis=1, keepdims=True)
            moved = np.argmin(np.sum(centres**2, axis=1) - 2 * x @ centres.T, axis=1)
            labels = moved if len(np.unique(moved)) == size else labels
        yield Partition(sample.x, weight, labels, sample.whole)
