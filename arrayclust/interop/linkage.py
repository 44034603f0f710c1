"""`linkage`, with the signature and conventions of scipy.cluster.hierarchy.linkage."""

import warnings
from typing import Any

import numpy as np

from arrayclust.distance.dist import dist, read_for
from arrayclust.distance.intent import looks_like_distances
from arrayclust.distance.metrics import metric_name
from arrayclust.distance.precomputed import given_distances
from arrayclust.hierarchy.hclust import hclust
from arrayclust.hierarchy.linkages import linkage_named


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
    name, table = metric_name(metric), read_for(metric, y)
    if table.was_flat or (table.frame is not None and getattr(y, "ndim", 2) == 1):
        distances = given_distances(table, backend, protect=False)
    else:
        if linkage_named(method).power == 2 and name != "euclidean":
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
        distances = dist(table, metric, backend=backend)
    tree = hclust(
        distances, method, optimal_ordering=optimal_ordering, backend=backend, progress=progress
    )
    return tree.linkage
