"""Starts from K-means."""

from collections.abc import Iterator

import numpy as np

from arrayclust.backend.arrays import to_host
from arrayclust.backend.selection import host
from arrayclust.kernels.interface import Primitives
from arrayclust.kernels.work import pair_work
from arrayclust.mixture.rows.samples import Sample
from arrayclust.mixture.starts.agglomeration import rotated
from arrayclust.mixture.starts.as_in_r import Partition
from arrayclust.mixture.starts.workplace import Workplace
from arrayclust.partition.kmeans.lloyd import assigned, lloyd
from arrayclust.partition.kmeans.passes import KMeansRows, nearest_labels
from arrayclust.partition.kmeans.seeding import many_starts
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
    workplace: Workplace,
    host_kernels: Primitives,
) -> Iterator[Partition | None]:
    """For each size, a run on `x`, a view of the sample. None where too few rows differ there."""
    step = pair_work(len(x) * max(sizes, default=0), x.shape[1])
    backend, kernels = workplace if workplace.repays(step) else (host(), host_kernels)
    rows = KMeansRows(backend.asarray(x), backend.asarray(sample.weight), kernels, lambda _: None)
    distinct = len(np.unique(first_copies(x)))
    for size in sizes:
        if size > distinct:
            yield None
            continue
        (seeds,) = many_starts(
            x, sample.weight, size, count=1, rng=rng, kernels=host_kernels, table=rows
        )
        centres = lloyd(rows, assigned(rows, seeds), LLOYD_TOL, LLOYD_STEPS).centres
        labels = to_host(nearest_labels(kernels, centres, rows.x))
        yield Partition(sample.x, sample.weight, labels, sample.whole)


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
