"""`linkage`, with the signature and conventions of scipy.cluster.hierarchy.linkage."""

import warnings
from typing import Any

import numpy as np

from arrayclust.backend.arrays import to_host
from arrayclust.backend.errors import flag
from arrayclust.distance.intent import looks_like_distances
from arrayclust.distance.metrics import read_for
from arrayclust.distance.precomputed import checked_distances
from arrayclust.hierarchy.hclust import hclust
from arrayclust.hierarchy.linkages import linkage_named
from arrayclust.interop.ordering import optimally_ordered, require_orderable
from arrayclust.interop.other_metrics import scipy_distances, scipy_metric


def linkage(
    y: Any,
    method: str = "single",
    metric: Any = "euclidean",
    optimal_ordering: bool = False,
    *,
    backend: str | None = None,
    progress: bool | None = None,
) -> np.ndarray:
    """SciPy's (n - 1, 4) linkage matrix, from condensed distances (1-D) or observations (2-D).

    `metric` is any name that `pdist` or `dist` takes, or a function of two rows. With
    `optimal_ordering`, for up to 5,000 rows, neighbouring leaves are as near as the tree allows.
    """
    name, metric = linkage_named(method), scipy_metric(metric)
    table, optimal_ordering = read_for(metric, y), flag("optimal_ordering", optimal_ordering)
    is_condensed = table.was_flat or (table.frame is not None and getattr(y, "ndim", 2) == 1)
    distances = checked_distances(table, backend) if is_condensed else None
    n = table.values.shape[0] if distances is None else distances.n
    if optimal_ordering:
        require_orderable(n)
    if distances is None:
        if name.power == 2 and metric != "euclidean":
            raise ValueError(
                f"Method {method!r} needs the Euclidean metric here, as in SciPy. hclust applies "
                "it under any."
            )
        if looks_like_distances(table):
            warnings.warn(
                "y looks like a distance matrix, but a 2-D y is read as observations. For "
                "distances, pass precomputed(y).condensed().",
                stacklevel=2,
            )
        distances = scipy_distances(table, metric, backend, progress)
    tree = hclust(distances, method, backend=backend, progress=progress)
    if not optimal_ordering:
        return tree.linkage
    return optimally_ordered(
        tree, to_host(distances.square(backend=backend, progress=False)), progress
    )
