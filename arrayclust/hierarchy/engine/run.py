"""The record of how a tree was computed."""

from typing import NamedTuple


class Run(NamedTuple):
    """How a tree was computed, as given by `Tree.run`.

    Attributes
    ----------
    path : str
        How clusters were compared. "spanning tree" (single linkage), "centres" (by their means) and
        "matrix-free" store no distances between clusters; "partly stored matrix" and "stored
        matrix" store those of the larger clusters, or of all. Under `connectivity` it is "graph of
        centres" or "graph of distances".
    kernels : str
        The code that searched: "portable", "numba" or "cuda".
    distinct_rows : int
        The number of rows, counting identical ones once (in a graph, if they are neighbours).
    rounds : int
        How many rounds of searching and merging it took.
    searches : int
        How many times a cluster's nearest neighbour was looked up.

    Examples
    --------
    >>> run = ac.hclust([[0], [0], [5], [7]], "single").run
    >>> run.path, run.distinct_rows
    ('spanning tree', 3)
    """

    path: str
    kernels: str
    distinct_rows: int
    rounds: int
    searches: int
