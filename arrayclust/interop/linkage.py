"""`linkage`, with the signature and conventions of scipy.cluster.hierarchy.linkage."""

import sys
import warnings

import numpy as np

from arrayclust.backend.calls import public_call
from arrayclust.common.types import BackendName, LinkageName, MetricLike, TableLike
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.dist import read_for
from arrayclust.distance.intent import looks_like_distances
from arrayclust.distance.metrics import metric_name
from arrayclust.distance.precomputed import given_distances
from arrayclust.hierarchy.hclust import hclust
from arrayclust.hierarchy.linkages import linkage_named
from arrayclust.table.table import Table, read_table


@public_call
def linkage(
    y: TableLike,
    method: LinkageName = "single",
    metric: MetricLike = "euclidean",
    optimal_ordering: bool = False,
    *,
    backend: BackendName | None = None,
    progress: bool | None = None,
) -> np.ndarray:
    """Cluster hierarchically, with the arguments and result of SciPy's `linkage`.

    Ties are settled as in `hclust`, so tied distances can give another correct tree than SciPy's.

    Parameters
    ----------
    y : array or data frame
        Condensed distances if 1-D, or n observations if 2-D. A 2-D `y` that looks like a distance
        matrix is still read as observations, with a warning.
    method : str, default "single"
        "single", "complete", "average", "weighted", "ward", "centroid" or "median", or another name
        that `hclust` takes.
    metric : str or callable, default "euclidean"
        For observations: any name that `pdist` or `dist` takes, or a function of two rows.
    optimal_ordering : bool, default False
        Order the leaves so that neighbours are as near as the tree allows; for up to 5,000 rows.
    backend : {"numpy", "cupy", "auto"}, optional
        Where to compute. By default as `use_backend` or `set_backend` says, or else where
        `y` lives.
    progress : bool, optional
        Whether to show a progress bar. By default a long run shows one in a terminal or
        notebook.

    Returns
    -------
    (n - 1, 4) ndarray
        Row i joins the two clusters in its first columns into cluster n + i, at the height in the
        third, with the number of observations in the fourth.

    Raises
    ------
    ValueError
        If "ward", "centroid" or "median" is given observations and a metric other than Euclidean,
        as in SciPy. `hclust` allows that.

    Examples
    --------
    >>> ac.linkage([[0], [1], [5]], "complete").tolist()
    [[0.0, 1.0, 1.0, 2.0], [2.0, 3.0, 5.0, 3.0]]
    """
    name, table = metric_name(metric), read_for(metric, y, keeps_float32=True)
    is_series = table.frame is not None and getattr(y, "ndim", 2) == table.shape[1] == 1
    distances: Table | Dissimilarity
    if table.was_flat or is_series:
        distances = given_distances(read_table(table), backend, protect=False)
        measured_by = None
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
                # Only a program that has loaded SciPy's class can be filtering it.
                getattr(sys.modules.get("scipy.cluster.hierarchy"), "ClusterWarning", UserWarning),
                stacklevel=3,
            )
        distances, measured_by = table, metric
    tree = hclust(
        distances,
        method,
        metric=measured_by,
        optimal_ordering=optimal_ordering,
        backend=backend,
        progress=progress,
    )
    return tree.linkage
