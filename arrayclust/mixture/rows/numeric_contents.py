"""What a search needs to know of its rows, where all are complete and hold only numbers.

`MixedContents` overrides each method, so that the search need not ask which kind of table it has.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from arrayclust.backend.arrays import Array
from arrayclust.backend.selection import backend_of
from arrayclust.kernels.operands import Extras
from arrayclust.mixture.columns.coding import Coding
from arrayclust.mixture.model.parameters import Parameters
from arrayclust.mixture.rows.samples import Sample
from arrayclust.mixture.starts.as_in_r import Partition, partitions_as_in_r
from arrayclust.mixture.starts.kmeans import viewed
from arrayclust.mixture.starts.workplace import Workplace
from arrayclust.numerics.linalg import factor
from arrayclust.numerics.summary import Summary, joined, summarise


class Group(NamedTuple):
    """The `summary` of some rows' numbers, and their `counts` as `mixed_pass` gives them."""

    summary: Summary
    counts: np.ndarray

    def joined(self, other: "Group") -> "Group":
        return Group(joined(self.summary, other.summary), self.counts + other.counts)


def stacked(groups: list[Group]) -> Group:
    summaries, counts = zip(*groups, strict=True)
    return Group(Summary(*map(np.array, zip(*summaries, strict=True))), np.array(counts))


@dataclass(frozen=True)
class Contents:
    """`summary` is of the table's numbers, and `observed` weighs the rows that have each column.

    `summary` is of the scores themselves. The scatter of any group has their `blur` too.
    """

    coding: Coding
    summary: Summary
    observed: np.ndarray
    blur: np.ndarray

    # Whether R's mclust takes such rows, and EEE's steps on them are matrix products.
    is_plain: ClassVar[bool] = True
    # The time of a portable pass over such rows, beside one over numbers.
    pass_cost: ClassVar[int] = 1

    @classmethod
    def of(
        cls, coding: Coding, x: Array, weight: Array | None, blur: np.ndarray, *, full: bool
    ) -> Self:
        summary = summarise(x, weight, full=full).on_host()
        return cls(coding, summary, np.full(coding.d, summary.count), blur)

    @cached_property
    def variances(self) -> np.ndarray:
        scatter = self.summary.scatter
        return (np.diag(scatter) if scatter.ndim == 2 else scatter) / self.summary.count

    @cached_property
    def share_present(self) -> float:
        """The share of the table's numbers that are not missing."""
        d = self.coding.d
        return float(np.mean(self.observed[:d] / self.summary.count)) if d else 1.0

    def blurred(self, scatter: np.ndarray, count: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Scatter, with the blur of its `count` rows, of which `counts` say how many lack what."""
        absent = counts[..., self.coding.level_count :] if counts.size else 0.0
        added = (count[..., None] - absent) * self.blur
        if scatter.ndim == added.ndim:
            return scatter + added
        is_pooled = scatter.shape[:-1] != added.shape
        added = added.sum(axis=-2, keepdims=True) if is_pooled else added
        return scatter + added[..., None] * np.eye(len(self.blur))

    def _group(self, found: Summary, counts: np.ndarray) -> Group:
        if self.blur.any():
            found = found._replace(scatter=self.blurred(found.scatter, found.count, counts))
        return Group(found, counts)

    def extras(self, levels: np.ndarray, noise_widths: np.ndarray) -> Extras | None:
        """What a pass needs beside the densities, from the (F, G, L) probabilities of levels."""
        return None

    def summary_for_passes(self, sample: Sample, *, full: bool) -> Summary:
        """What the E-step under EEE needs of a sample."""
        return summarise(sample.x, sample.weight, full=full)

    def group(
        self,
        x: Array,
        weight: Array | None,
        *,
        full: bool,
        labels: Array | None = None,
        label: int = 0,
    ) -> Group:
        """The rows of x, or those with this label, as EM's start for a component."""
        found = summarise(x, weight, full=full, labels=labels, label=label)
        return self._group(found.on_host(), np.empty(0))

    def groups(self, partition: Partition, size: int, *, full: bool) -> Group:
        """`group` for each label, stacked."""
        x, weight, labels = partition.x, partition.weight, partition.labels
        groups = stacked(
            [self.group(x, weight, full=full, labels=labels, label=g) for g in range(size)]
        )
        if not partition.whole:
            # A group too small for a covariance here may be ample in the whole table, so it starts
            # with one more row's worth of the pooled spread.
            scatter = groups.summary.scatter
            sound = factor(scatter).usable if full else (scatter > 0).all(axis=1)
            scatter[~sound] += scatter.sum(axis=0) / groups.summary.count.sum()
        return groups

    def first_partitions(
        self, sample: Sample, sizes: list[int], workplace: Workplace
    ) -> Iterator[Partition]:
        """The first start for each size."""
        return partitions_as_in_r(sample, sizes, workplace)

    def view(self, x: Array) -> Array:
        """Rows as points whose Euclidean distances do not depend on the units."""
        return x / backend_of(x).asarray(np.sqrt(self.variances))

    @property
    def view_parts(self) -> np.ndarray:
        """For each column of `view`: 0 for a number, or its category's place from 1."""
        return np.zeros(self.coding.d)

    def filled_view(self, x: np.ndarray) -> np.ndarray:
        """Rows of a sample as points with no gaps, in any units."""
        return x

    def kmeans_view(self, sample: Sample, view: str) -> np.ndarray:
        """A sample as K-means is to see it, in one of its `VIEWS`."""
        return viewed(sample, view)

    def missing_log_density(self, x: Array, parameters: Parameters) -> Array | float:
        """What each row's missing cells would add to its log density, if they were usual ones."""
        return 0.0
