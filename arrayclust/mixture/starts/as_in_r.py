"""The first start, which is R's: a sample's quantiles, or the cuts of its agglomeration."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import Array
from arrayclust.mixture.rows.samples import START_ROWS, Sample
from arrayclust.mixture.starts.agglomeration import agglomerate, cut, rotated
from arrayclust.mixture.starts.workplace import Workplace
from arrayclust.table.labels import by_first_appearance


class Partition(NamedTuple):
    """Rows with their weights and starting labels; the `whole` table, or only a sample."""

    x: Array
    weight: Array | None
    labels: Array
    whole: bool = True


def partitions_as_in_r(
    sample: Sample, sizes: list[int], workplace: Workplace | None = None
) -> Iterator[Partition]:
    """mclust's start for each size: quantiles of one column, else cuts of one agglomeration."""
    x, weight, whole = sample.x, sample.weight, sample.whole
    if x.shape[1] == 1:
        labels = (_quantile_groups(x[:, 0], weight, size) for size in sizes)
    elif max(sizes) == 1:
        labels = (np.zeros(len(x), dtype=np.int64) for _ in sizes)
    else:
        if whole and weight.sum() <= START_ROWS and not (weight % 1).any():
            # R does not merge identical rows first, and its start depends on that.
            x, weight = np.repeat(x, weight.astype(np.int64), axis=0), np.ones(int(weight.sum()))
        # Backwards, because R settles ties by the last row.
        merges = agglomerate(
            rotated(x, weight)[::-1], weight[::-1], len(x) <= x.shape[1], workplace
        )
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
