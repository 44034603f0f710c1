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


def join_pairs(left: Any, right: Any, parent: Any, size: Any) -> None:
    """Replace the row named on each side of a merge by the cluster that then holds it."""
    n = len(left) + 1
    for step in range(n - 1):
        a, b = left[step], right[step]
        while parent[a] != a:
            parent[a] = parent[parent[a]]
            a = parent[a]
        while parent[b] != b:
            parent[b] = parent[parent[b]]
            b = parent[b]
        parent[a] = parent[b] = n + step
        size[n + step] = size[a] + size[b]
        left[step], right[step] = min(a, b), max(a, b)
