"""Where each cluster stands in the leaf order, without recursion."""

import numpy as np


def children(linkage: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return linkage[:, 0].astype(np.int64), linkage[:, 1].astype(np.int64)


def sizes(linkage: np.ndarray) -> np.ndarray:
    """The number of rows in each of the 2n - 1 clusters."""
    return np.concatenate([np.ones(len(linkage) + 1), linkage[:, 3]]).astype(np.int64)


def parents(linkage: np.ndarray, steps: int) -> np.ndarray:
    """Each cluster's parent after the first `steps` merges; itself if it has none."""
    n = len(linkage) + 1
    parent = np.arange(n + steps)
    for side in children(linkage[:steps]):
        parent[side] = np.arange(n, n + steps)
    return parent


def leaf_starts(linkage: np.ndarray) -> np.ndarray:
    """For each of the 2n - 1 clusters, the position of its leftmost leaf."""
    left, right = children(linkage)
    above = parents(linkage, len(linkage))
    start = np.zeros_like(above)
    start[right] = sizes(linkage)[left]
    # Each pass doubles the number of ancestors whose offsets are added in.
    while (above != above[-1]).any():
        start, above = start + start[above], above[above]
    return start
