"""Starts from K-means."""

from collections.abc import Iterator

import numpy as np

from arrayclust.kernels.interface import Primitives
from arrayclust.mixture.rows.samples import Sample
from arrayclust.mixture.starts.agglomeration import rotated
from arrayclust.mixture.starts.first import Partition
from arrayclust.partition.kmeans.lloyd import assigned, lloyd
from arrayclust.partition.kmeans.passes import KMeansRows, nearest_labels
from arrayclust.partition.kmeans.seeding import plus_plus
from arrayclust.table.duplicates import first_copies

# A view is a transformation of the columns before K-means.
VIEWS = ("as given", "standardised", "rotated")
# A rough K-means is enough, since EM refines its groups.
LLOYD_STEPS, LLOYD_TOL = 20, 1e-3


def kmeans_partitions(
    sample: Sample,
    sizes: list[int],
    x: np.ndarray,
    rng: np.random.Generator,
    kernels: Primitives,
) -> Iterator[Partition | None]:
    """For each size, a run on `x`, a view of the sample. None where too few rows differ there."""
    rows = KMeansRows(x, sample.weight, kernels, lambda _: None)
    distinct = len(np.unique(first_copies(x)))
    for size in sizes:
        if size > distinct:
            yield None
            continue
        begun = assigned(rows, plus_plus(x, sample.weight, size, rng, kernels))
        centres = lloyd(rows, begun, LLOYD_TOL, LLOYD_STEPS).centres
        yield Partition(sample.x, sample.weight, nearest_labels(kernels, centres, x), sample.whole)


def viewed(sample: Sample, view: str) -> np.ndarray:
    """A sample of complete numbers, in one of the `VIEWS`."""
    x = rotated(sample.x, sample.weight) if view == "rotated" else sample.x
    x = x - np.median(x, axis=0)
    variances = np.average((x - np.average(x, 0, sample.weight)) ** 2, 0, sample.weight)
    if view != "standardised":
        variances = variances.max()
    # Rounded, so that ties fall the same way whatever the table's unit.
    x = x / np.sqrt(np.where(variances > 0, variances, 1))
    return x.astype(np.float32).astype(np.float64)
