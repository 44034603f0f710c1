"""Reading a linkage matrix without recursion: children, parents, sizes and leaf positions."""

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
    offset = np.zeros(2 * len(linkage) + 1, dtype=np.int64)
    offset[right] = sizes(linkage)[left]
    return sums_to_root(offset, parents(linkage, len(linkage)))


def sums_to_root(values: np.ndarray, above: np.ndarray) -> np.ndarray:
    """For each cluster, the sum of `values` over it and its ancestors. A root's must be 0."""
    # Each pass doubles the number of ancestors that are added in.
    while (above[above] != above).any():
        values, above = values + values[above], above[above]
    return values


def merges_by_row(linkage: np.ndarray) -> dict[str, np.ndarray]:
    """The merges, in a form that does not depend on the order of those at one height.

    Name a cluster by its first row. Each merge then ends the later of two names, and every row but
    row 0 is ended once, so the merges are sorted by that row.
    """
    first = list(range(len(linkage) + 1))
    later = []
    for a, b in zip(*(side.tolist() for side in children(linkage)), strict=True):
        later.append(max(first[a], first[b]))
        first.append(min(first[a], first[b]))
    order, joined = np.argsort(later), np.array(first[len(linkage) + 1 :])
    return {"joins": joined[order], "heights": linkage[order, 2], "sizes": linkage[order, 3]}
