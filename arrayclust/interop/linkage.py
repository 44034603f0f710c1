"""`linkage`, with the signature and conventions of scipy.cluster.hierarchy.linkage."""

import warnings
from typing import Any

import numpy as np

from arrayclust.backend.arrays import to_host
from arrayclust.distance.intent import looks_like_distances
from arrayclust.distance.precomputed import precomputed
from arrayclust.hierarchy.hclust import hclust
from arrayclust.hierarchy.linkages import linkage_named
from arrayclust.interop.ordering import MOST_ROWS, optimally_ordered
from arrayclust.interop.other_metrics import scipy_distances, scipy_metric
from arrayclust.table.table import read_table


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
    name, table = linkage_named(method), read_table(y)
    if table.was_flat or (table.frame is not None and getattr(y, "ndim", 2) == 1):
        distances = precomputed(y, backend=backend)
    else:
        metric = scipy_metric(metric)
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
        distances = scipy_distances(y, table, metric, backend)
    if optimal_ordering and distances.n > MOST_ROWS:
        raise ValueError(
            f"optimal_ordering takes cubic time, and is limited to {MOST_ROWS:,} rows; this has "
            f"{distances.n:,}."
        )
    tree = hclust(distances, method, backend=backend, progress=progress)
    if not optimal_ordering:
        return tree.linkage
    return optimally_ordered(
        tree, to_host(distances.square(backend=backend, progress=False)), progress
    )
