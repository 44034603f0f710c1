"""Where EM begins: partitions of a sample of the rows, on the host."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import Array
from arrayclust.backend.chunks import beside
from arrayclust.kernels.interface import Primitives
from arrayclust.mixture.model.parameters import VALUE_ROUNDING
from arrayclust.mixture.starts.agglomeration import agglomerate, cut, rotated
from arrayclust.mixture.starts.mixed_rows import Group, Margins, stacked
from arrayclust.numerics.linalg import factor
from arrayclust.numerics.summary import summarise
from arrayclust.partition.kmeans.lloyd import assigned, lloyd
from arrayclust.partition.kmeans.passes import KMeansRows, nearest_labels
from arrayclust.partition.kmeans.seeding import plus_plus
from arrayclust.table.duplicates import distinct_rows, first_copies
from arrayclust.table.labels import by_first_appearance
from arrayclust.table.sampling import even_sample

START_ROWS = 2000
# A view is a transformation of the columns before K-means.
VIEWS = ("as given", "standardised", "rotated")
# A rough K-means is enough, since EM refines its groups.
LLOYD_STEPS, LLOYD_TOL = 20, 1e-3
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


class Partition(NamedTuple):
    """Rows with their weights and starting labels; the `whole` table, or only a sample."""

    x: Array
    weight: Array | None
    labels: Array
    whole: bool = True

    def groups(self, size: int, full: bool, margins: Margins | None) -> Group:
        each = (group_of(*self[:2], full, margins, self.labels, label) for label in range(size))
        summary, _ = groups = stacked(list(each))
        if not self.whole:
            # A group too small for a covariance here may be ample in the whole table, so it starts
            # with one more row's worth of the pooled spread.
            scatter = summary.scatter
            sound = factor(scatter).usable if full else (scatter > 0).all(axis=1)
            scatter[~sound] += scatter.sum(axis=0) / summary.count.sum()
        return groups


def group_of(
    x: Array,
    weight: Array | None,
    full: bool,
    margins: Margins | None,
    labels: Array = None,
    label: int = 0,
) -> Group:
    """The rows of x, or those with this label, as EM's start for a component."""
    if margins is not None:
        return margins.group(x, weight, full, labels, label)
    found = summarise(x, weight, full=full, labels=labels, label=label)
    return Group(found.on_host(), np.empty(0))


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
    away = np.abs(sample.x - np.median(sample.x, axis=0))
    typical = np.ma.median(np.ma.masked_equal(away, 0), axis=0).filled(0.0)
    floor, spacings = VALUE_ROUNDING * typical, np.diff(np.sort(sample.x, axis=0), axis=0)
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


def default_partitions(sample: Sample, sizes: list[int]) -> Iterator[Partition]:
    """mclust's start for each size: quantiles of one column, else cuts of one agglomeration."""
    x, weight, whole, _ = sample
    if x.shape[1] == 1:
        labels = (_quantile_groups(x[:, 0], weight, size) for size in sizes)
    elif max(sizes) == 1:
        labels = (np.zeros(len(x), dtype=np.int64) for _ in sizes)
    else:
        if whole and weight.sum() <= START_ROWS and not (weight % 1).any():
            # R does not merge identical rows first, and its start depends on that.
            x, weight = np.repeat(x, weight.astype(np.int64), axis=0), np.ones(int(weight.sum()))
        # Backwards, because R settles ties by the last row.
        merges = agglomerate(rotated(x, weight)[::-1], weight[::-1], len(x) <= x.shape[1])
        labels = (by_first_appearance(cut(merges, size)[::-1]) for size in sizes)
    return (Partition(x, weight, own, whole) for own in labels)


def mixed_partitions(sample: Sample, sizes: list[int], margins: Margins) -> Iterator[Partition]:
    """`default_partitions` for mixed rows. Indicators have no shape, so they are joined by Ward."""
    x, weight, whole, _ = sample
    if max(sizes) == 1:
        return (Partition(x, weight, np.zeros(len(x), dtype=np.int64), whole) for _ in sizes)
    view = margins.filled_view(x)
    spherical = bool(margins.coding.cells) or not 1 < x.shape[1] < len(x)
    merges = agglomerate(view if spherical else rotated(view, weight), weight, spherical)
    return (Partition(x, weight, by_first_appearance(cut(merges, size)), whole) for size in sizes)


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


def kmeans_partitions(
    sample: Sample,
    sizes: list[int],
    view: str,
    rng: np.random.Generator,
    kernels: Primitives,
    margins: Margins | None,
) -> Iterator[Partition | None]:
    """A run of K-means for each size; None where too few rows can be told apart."""
    x = _viewed(sample, view) if margins is None else _mixed_view(sample, view, margins)
    rows, distinct = (
        KMeansRows(x, sample.weight, kernels, lambda _: None),
        len(np.unique(first_copies(x))),
    )
    for size in sizes:
        if size > distinct:
            yield None
            continue
        begun = assigned(rows, plus_plus(x, sample.weight, size, rng, kernels))
        centres = lloyd(rows, begun, LLOYD_TOL, LLOYD_STEPS).centres
        yield Partition(sample.x, sample.weight, nearest_labels(kernels, centres, x), sample.whole)


def _mixed_view(sample: Sample, view: str, margins: Margins) -> np.ndarray:
    """Only the standardised view has the levels, as they may have nothing to do with the groups."""
    x, d = margins.filled_view(sample.x), margins.coding.d
    if view == "standardised" or not d:
        return _viewed(sample._replace(x=x), "as given")
    units = 1.0 if margins.coding.cells else np.sqrt(margins.variances)
    return _viewed(sample._replace(x=x[:, :d] * units), view)


def _viewed(sample: Sample, view: str) -> np.ndarray:
    x = rotated(sample.x, sample.weight) if view == "rotated" else sample.x
    x = x - np.median(x, axis=0)
    variances = np.average((x - np.average(x, 0, sample.weight)) ** 2, 0, sample.weight)
    if view != "standardised":
        variances = variances.max()
    # Rounded, so that ties fall the same way whatever the table's unit.
    x = x / np.sqrt(np.where(variances > 0, variances, 1))
    return x.astype(np.float32).astype(np.float64)
