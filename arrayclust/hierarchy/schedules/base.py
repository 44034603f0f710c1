"""Which clusters to search in a round, and which merges are then certain.

Pairs are ordered by height, then by lower and higher rank. Each schedule makes the merges that
taking the first pair in that order, one at a time, would make.
"""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from arrayclust.backend.arrays import Array, filled, indices, put
from arrayclust.backend.blocks import in_blocks
from arrayclust.hierarchy.clusters.base import Clusters

# A pair's `tie` is lower rank * RANKS + higher rank, which orders pairs of equal height.
RANKS = 2**32


class Schedule(ABC):
    """`remaining` counts the clusters, `searches` the queries, and `rounds` their batches.

    It reaches the clusters by `self.call`, since it may be on the host while they are on a GPU.
    """

    def __init__(self, clusters: Clusters) -> None:
        self.clusters, self.searches, self.rounds = clusters, 0, 0
        self.call: Callable[..., Any] = operator.call
        self.remaining: int = clusters.terms.label.shape[0]

    @abstractmethod
    def to_search(self) -> Array:
        """The clusters to search now, in ascending order."""

    @abstractmethod
    def set_links(self, queries: Array, neighbour: Array, height: Array) -> None:
        """Take the answers."""

    @abstractmethod
    def merge_certain(self) -> tuple[Array, Array]:
        """Make the certain merges. Return their ties (a row of each side) and their heights."""


class Batched(Schedule):
    """Keeps each cluster's link to its nearest `neighbour`: the pair's `height`, and its `tie`.

    A link is `stale` until it is searched, and again once a merge affects it. It is then only a
    lower bound in the order of pairs.
    """

    def __init__(self, clusters: Clusters) -> None:
        super().__init__(clusters)
        if clusters.is_on_gpu:
            clusters.leave_gpu_if_small()
        self.label, self.rank = clusters.terms.label, clusters.terms.rank
        self.xp, like = clusters.xp, self.label
        self.neighbour, self.tie = indices(self.remaining, like), filled(self.remaining, 0, like)
        self.height = filled(self.remaining, -self.xp.inf, like)
        self.stale = filled(self.remaining, True, like)

    def set_links(self, queries: Array, neighbour: Array, height: Array) -> None:
        xp, rank = self.xp, self.rank

        def set_some(part: slice) -> None:
            some, others = queries[part], neighbour[part]
            own, other = rank[some], rank[others]
            put(self.tie, some, xp.minimum(own, other) * RANKS + xp.maximum(own, other))
            put(self.neighbour, some, others)
            put(self.height, some, height[part])
            put(self.stale, some, False)

        in_blocks(set_some, queries)
        self.searches += queries.shape[0]
