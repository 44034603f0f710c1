"""What a search needs to know of mixed rows, which have categories or missing values.

Starts need only be rough, so here missing numbers are filled in. EM itself never sees the fillings.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar, NamedTuple, Self

import numpy as np

from arrayclust.backend.arrays import Array, filled, spans, to_host
from arrayclust.backend.chunks import by_chunk, over_chunks
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.selection import backend_of
from arrayclust.kernels.operands import Extras
from arrayclust.kernels.portable.mixed import indicators
from arrayclust.mixture.columns.coding import Coding
from arrayclust.mixture.model.parameters import VALUE_ROUNDING, Parameters, usual_log_densities
from arrayclust.mixture.rows.numeric_contents import Contents, Group
from arrayclust.mixture.rows.samples import Sample
from arrayclust.mixture.starts.agglomeration import agglomerate, cut, rotated
from arrayclust.mixture.starts.as_in_r import Partition
from arrayclust.mixture.starts.kmeans import viewed
from arrayclust.mixture.starts.workplace import Workplace
from arrayclust.numerics.summary import Summary, outer_like, summarise
from arrayclust.table.labels import by_first_appearance

# EM can hardly raise a probability from 0, so a new group's levels get this share of the table's.
SMOOTHING = 0.05
# Distances between rows see only this many of the commonest levels.
VIEWED_LEVELS = 200
# A missing number is filled from the nearest few of this many rows.
NEAREST_DONORS, DONORS = 8, 1000


class _Sums(NamedTuple):
    """Weighted sums: of all rows, of each column's observed cells, of numbers and of levels."""

    total: np.ndarray
    observed: np.ndarray
    numbers: np.ndarray
    levels: np.ndarray


@dataclass(frozen=True)
class MixedContents(Contents):
    """`shares` are those of the levels in the whole table."""

    shares: np.ndarray

    is_plain: ClassVar[bool] = False
    pass_cost: ClassVar[int] = 4

    @classmethod
    def of(
        cls, coding: Coding, x: Array, weight: Array | None, blur: np.ndarray, *, full: bool
    ) -> Self:
        sums = _sums(coding, x, weight, labels=None, label=0)
        summary = _summary(x, weight, sums, labels=None, label=0, full=full, usual=0.0)
        return cls(coding, summary, sums.observed, blur, coding.shares(sums.levels))

    @cached_property
    def viewed_levels(self) -> np.ndarray:
        return np.sort(np.argsort(-self.shares, kind="stable")[:VIEWED_LEVELS])

    def extras(self, levels: np.ndarray, noise_widths: np.ndarray) -> Extras:
        return Extras(np.log(levels), noise_widths, self.blur)

    def summary_for_passes(self, sample: Sample, *, full: bool) -> Summary:
        # A pass over mixed rows never reads it.
        return self.summary

    def group(
        self,
        x: Array,
        weight: Array | None,
        *,
        full: bool,
        labels: Array | None = None,
        label: int = 0,
    ) -> Group:
        sums = _sums(self.coding, x, weight, labels=labels, label=label)
        usual = self.summary.centre
        found = _summary(x, weight, sums, labels=labels, label=label, full=full, usual=usual)
        # A group that has a column in one row or none borrows the table's spread there.
        lacks = _diagonal(found.scatter) <= found.count * (VALUE_ROUNDING * found.centre) ** 2
        lacks &= sums.observed[: self.coding.d] < sums.total * (1 - 1e-9)
        lent = np.where(lacks, self.variances * found.count, 0.0)
        found = found._replace(scatter=found.scatter + (np.diag(lent) if full else lent))
        levels = sums.levels + SMOOTHING * found.count * self.shares
        return self._group(
            found, np.append(levels, (sums.total - sums.observed[: self.coding.d]).clip(0))
        )

    def first_partitions(
        self, sample: Sample, sizes: list[int], workplace: Workplace
    ) -> Iterator[Partition]:
        """Indicators have no shape, so with categories the rows are joined by Ward's method."""
        x, weight = sample.x, sample.weight
        labels: Iterable[np.ndarray] = (np.zeros(len(x), dtype=np.int64) for _ in sizes)
        if max(sizes) > 1:
            view = self.filled_view(x)
            spherical = bool(self.coding.level_count) or not 1 < x.shape[1] < len(x)
            view = view if spherical else rotated(view, weight)
            merges = agglomerate(view, weight, spherical, workplace)
            labels = (by_first_appearance(cut(merges, size)) for size in sizes)
        return (Partition(x, weight, own, sample.whole) for own in labels)

    def kmeans_view(self, sample: Sample, view: str) -> np.ndarray:
        """Only the standardised view has the levels, which may have no bearing on the groups."""
        x, d = self.filled_view(sample.x), self.coding.d
        if view == "standardised" or not d:
            return viewed(sample._replace(x=x), "as given")
        units = 1.0 if self.coding.level_count else np.sqrt(self.variances)
        return viewed(sample._replace(x=x[:, :d] * units), view)

    def missing_log_density(self, x: Array, parameters: Parameters) -> Array:
        backend, usual = backend_of(x), usual_log_densities(parameters, self.coding.starts)
        return backend.xp.astype(backend.xp.isnan(x), x.dtype) @ backend.asarray(usual)

    def view(self, x: Array) -> Array:
        """Standardised numbers, then indicators of levels. A missing cell is at the mean."""
        xp, place, d = array_namespace(x), backend_of(x).asarray, self.coding.d
        numbers = (x[:, :d] - place(self.summary.centre)) / place(np.sqrt(self.variances))
        parts = [xp.where(xp.isnan(numbers), 0.0, numbers)]
        if len(viewed := self.viewed_levels):
            # Levels that are not viewed count as missing, which keeps the indicators few.
            number = np.full(self.coding.level_count + 1, np.nan)
            number[viewed] = np.arange(len(viewed))
            missing = xp.isnan(x[:, d:])
            codes = xp.astype(xp.where(missing, float(len(number) - 1), x[:, d:]), xp.int64)
            has = indicators(place(number)[codes], len(viewed)) - place(self.shares[viewed])
            category = np.searchsorted(self.coding.starts, viewed, "right") - 1
            parts.append(xp.where(xp.take(missing, place(category), axis=1), 0.0, has))
        return xp.concat(parts, axis=1)

    @property
    def view_parts(self) -> np.ndarray:
        categories = np.searchsorted(self.coding.starts, self.viewed_levels, "right")
        return np.append(np.zeros(self.coding.d), categories)

    def filled_view(self, x: np.ndarray) -> np.ndarray:
        """`view`, with a missing number at the mean of its row's neighbours.

        At the table's mean, it would put its row between the groups.
        """
        view, d = self.view(x), self.coding.d
        seen = np.ones_like(view)
        seen[:, :d] = ~np.isnan(x[:, :d])
        every = slice(None, None, -(-len(x) // DONORS))
        donors, donors_seen = view[every].copy(), seen[every]
        incomplete, count = np.flatnonzero(~seen.all(axis=1)), min(NEAREST_DONORS, len(donors))
        for some in spans(len(incomplete), 256):
            own, own_seen = view[rows := incomplete[some]], seen[rows]
            # The expected squared distance, if a cell that the donor lacks has variance 1.
            squares = own_seen @ (donors**2 + 1 - donors_seen).T - 2 * own @ donors.T
            near = np.argsort(squares.astype(np.float32), axis=1, kind="stable")[:, :count]
            means = donors[near].sum(axis=1) / np.maximum(donors_seen[near].sum(axis=1), 1)
            view[rows] = np.where(own_seen, own, means)
        return view


def _diagonal(scatter: np.ndarray) -> np.ndarray:
    return np.diag(scatter) if scatter.ndim == 2 else scatter


def _sums(
    coding: Coding, x: Array, weight: Array | None, *, labels: Array | None, label: int
) -> _Sums:
    parts = over_chunks(partial(_sums_of_chunk, coding, label), x, weight, labels)
    total, *rest = np.split(np.sum(parts, axis=0), np.cumsum([1, x.shape[1], coding.d]))
    return _Sums(total[0], *rest)


def _sums_of_chunk(
    coding: Coding, label: int, x: Array, weight: Array | None, labels: Array | None
) -> np.ndarray:
    xp, d, levels = array_namespace(x), coding.d, coding.level_count
    weight = filled(x.shape[0], 1.0, x) if weight is None else weight
    if labels is not None:
        weight = xp.where(labels == label, weight, 0.0)
    sums = filled(1 + x.shape[1] + d + levels, 0.0, x)
    for rows in spans(x.shape[0], max(tile_cells(x) // sums.shape[0], 256)):
        tile, w = x[rows, :], weight[rows]
        seen = ~xp.isnan(tile)
        numbers = xp.where(seen[:, :d], tile[:, :d], 0.0)
        parts = xp.astype(seen, xp.float64), numbers, indicators(tile[:, d:], levels)
        sums += xp.concat([xp.sum(w, keepdims=True), *(w @ part for part in parts)])
    return to_host(sums)


def _summary(
    x: Array,
    weight: Array | None,
    sums: _Sums,
    *,
    labels: Array | None,
    label: int,
    full: bool,
    usual: np.ndarray | float,
) -> Summary:
    """Each column's observed mean and variance. One that no row has gets the `usual` mean."""
    if not (d := len(sums.numbers)):
        return Summary(sums.total, sums.numbers, sums.numbers, np.empty((0, 0) if full else 0))
    observed = np.where(sums.observed[:d] > 0, sums.observed[:d], np.nan)
    means = np.where(observed > 0, sums.numbers / observed, usual)
    numbers = by_chunk(partial(_filled_numbers, means), x, width=d)
    found = summarise(numbers, weight, full=full, labels=labels, label=label).on_host()
    stretch = np.sqrt(np.nan_to_num(sums.total / observed))
    return found._replace(scatter=found.scatter * outer_like(stretch, stretch, full))


def _filled_numbers(means: np.ndarray, x: Array) -> Array:
    xp, numbers = array_namespace(x), x[:, : len(means)]
    return xp.where(xp.isnan(numbers), backend_of(x).asarray(means), numbers)
