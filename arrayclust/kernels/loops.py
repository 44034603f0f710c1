"""Two sequential loops over a tree's merges, on the host. Numba compiles this same source."""

from collections.abc import Callable
from typing import Any


def interpreted(loop: Callable[..., None]) -> Callable[..., None]:
    """Python indexes a memoryview several times faster than an array."""
    return lambda *arrays: loop(*(array.data for array in arrays))


def raise_to_parts(first: Any, second: Any, place: Any, latest: Any) -> None:
    """Raise each merge's `place` to at least that of the merges that made its two clusters.

    A merged cluster keeps the number in `first`. `latest` is scratch: each cluster's last place.
    """
    for step in range(len(place)):
        a, b = first[step], second[step]
        place[step] = latest[a] = max(place[step], latest[a], latest[b])


def join_pairs(left: Any, right: Any, parent: Any, name: Any, size: Any) -> None:
    """Replace the row named on each side of a merge by the cluster that then holds it.

    The rest is a union-find, which begins with a `parent` of -1 and its own `name` for each row.
    A root's parent is minus its cluster's size. `size` gets that of each merge.
    """
    for step in range(len(left)):
        a, b = left[step], right[step]
        while parent[a] >= 0:
            a = parent[a]
        while parent[b] >= 0:
            b = parent[b]
        one, other = name[a], name[b]
        left[step], right[step] = (one, other) if one < other else (other, one)
        # The smaller goes under the larger, which keeps the paths short.
        if parent[b] < parent[a]:
            a, b = b, a
        parent[a] += parent[b]
        parent[b], name[a], size[step] = a, len(parent) + step, -parent[a]
