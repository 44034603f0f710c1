"""Ward's clusters in a graph: their means on the backend, and their neighbours on the host."""

from collections.abc import Iterator

import numpy as np

from arrayclust.backend.arrays import Array, put, roots, spans, to_host
from arrayclust.backend.row_tiles import scratch_cells
from arrayclust.backend.selection import backend_of
from arrayclust.hierarchy.clusters.base import Clusters
from arrayclust.hierarchy.clusters.centres import means_apart, moved_mean
from arrayclust.hierarchy.engine.row_order import Arranged
from arrayclust.hierarchy.graph.edges import Edges, distinct
from arrayclust.hierarchy.graph.turns import Turns
from arrayclust.hierarchy.linkages import Linkage

# A batch of searches looks at about this many pairs, so that its arrays stay in the cache.
BATCH_PAIRS = 2**16


class Regions(Clusters):
    """A forest of merges, each of which can be undone until it is settled.

    Rows are clusters 0 to n - 1. The merge that ends rank r makes cluster n + r, and leaves its two
    parts as they were. No merge ends rank 0, so n stands for `nobody`, who is made at infinity.

    A pair of neighbours is open if it would merge before either does as the forest stands. A
    cluster's list of neighbours leads to the settled clusters, and from those up through all the
    later ones, so a search finds open pairs even with clusters that have merged since.
    """

    path = "graph of centres"

    def __init__(self, start: Arranged, linkage: Linkage, edges: Edges) -> None:
        super().__init__(start, linkage)
        n, d = self.points.shape
        self.nobody = n
        self.place, self.cells = backend_of(self.points).asarray, scratch_cells(self.points)
        # Each mean is followed by its rounding error, as in `Centres`.
        self.means = self.xp.zeros((2 * n, 2 * d), dtype=self.xp.float64, device=self.points.device)
        self.means[:n, :d] = self.points
        self.size, self.rank = np.tile(to_host(start.weight), 2), np.tile(np.arange(n), 2)
        self.made = Turns.at(-1, 2 * n)
        self.made.level[n] = np.inf
        self.parent, self.parts = np.full(2 * n, n), np.full((2 * n, 2), n)
        # The largest settled cluster that holds each one.
        self.holder = np.arange(2 * n)
        # All the lists lie in one array, each with its `start` and `length`.
        ends = np.append(edges.lower, edges.higher)
        self.lists = np.append(edges.higher, edges.lower)[np.argsort(ends, kind="stable")]
        self.length, self.used = np.bincount(ends, minlength=2 * n), len(ends)
        self.start = np.cumsum(self.length) - self.length
        self.degree = max(len(ends) // n, 1)

    def batch_size(self) -> int:
        return BATCH_PAIRS // self.degree

    def nearest(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The other end of each query's first open pair, or `nobody`; and its height."""
        query, other = self._neighbours(queries)
        queries_of, others = [query], [other]
        while (later := np.flatnonzero((other := self.parent[other]) != self.nobody)).size:
            queries_of.append(query := query[later])
            others.append(other := other[later])
        query, other = np.concatenate(queries_of), np.concatenate(others)
        own, level = queries[query], self.made.level
        # A pair needs no height if one of the two is gone before the other is made.
        meet = level[self.parent[other]].real >= level[own].real
        meet &= (level[self.parent[own]].real >= level[other].real) & (own != other)
        query, own, other = query[meet], own[meet], other[meet]
        when = self.turns(own, other, self._heights(own, other))
        is_open = np.ones(len(own), bool)
        for end in (own, other):
            merged = np.flatnonzero(self.parent[end] != self.nobody)
            is_open[merged] &= when.take(merged).before(self.made.take(self.parent[end[merged]]))
        at = np.flatnonzero(is_open)
        at = at[when.take(at).firsts(query[at], len(queries))]
        neighbour, height = np.full(len(queries), self.nobody), np.full(len(queries), np.inf)
        neighbour[query[at]], height[query[at]] = other[at], when.pair[at].real
        return neighbour, height

    def turns(self, a: np.ndarray, b: np.ndarray, height: np.ndarray) -> Turns:
        """When each a would merge with its b."""
        pair, ranks = height.astype(complex), (self.rank[a], self.rank[b])
        pair.imag = np.minimum(*ranks) * self.nobody + np.maximum(*ranks)
        return self.made.of_merging(a, b, pair)

    def merge(self, a: np.ndarray, b: np.ndarray, height: np.ndarray) -> None:
        """Each a, which has the lower rank, and its b get the parent n + the rank of b."""
        new, size = self.nobody + self.rank[b], self.size
        self.made.put(new, self.turns(a, b, height))
        self.parent[a] = self.parent[b] = new
        self.parts[new, 0], self.parts[new, 1] = a, b
        self.rank[new], size[new] = self.rank[a], size[a] + size[b]
        share = self.linkage.share(size[a], size[b])
        for part in self._tiles(len(new)):
            mean = self._means(a[part])
            step = means_apart(mean, self._means(b[part])) * self.place(share[part, None])
            put(self.means, self.place(new[part]), self.xp.concat(moved_mean(mean, step), axis=1))
        pair, other = self._neighbours(self.parts[new].ravel())
        pair //= 2
        outside = (other != a[pair]) & (other != b[pair])
        pair, other = np.divmod(distinct((pair * len(size) + other)[outside]), len(size))
        self._store(new, np.bincount(pair, minlength=len(new)), other)

    def undo(self, clusters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Undo the merges above these clusters. Returns those, and the clusters that are freed."""
        gone = [clusters[:0]]
        while (clusters := distinct(self.parent[clusters])).size:
            gone.append(clusters := clusters[clusters != self.nobody])
        undone = distinct(np.concatenate(gone))
        parts = self.parts[undone].ravel()
        self.parent[parts], self.length[undone] = self.nobody, 0
        return undone, np.setdiff1d(parts, undone, assume_unique=True)

    def settle(self, clusters: np.ndarray) -> None:
        """The merges that made these, and all below them, will not be undone."""
        parts = self.parts[clusters].ravel()
        self.holder[parts], self.length[parts] = self.parent[parts], 0
        self.holder = roots(self.holder, parts)[self.holder]

    def _tiles(self, count: int) -> Iterator[slice]:
        return spans(count, self.cells // self.means.shape[1])

    def _means(self, clusters: np.ndarray) -> Array:
        return self.xp.take(self.means, self.place(clusters), axis=0)

    def _heights(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        squares, size_a, size_b = np.empty(len(a)), self.size[a], self.size[b]
        for part in self._tiles(len(a)):
            diff = means_apart(self._means(a[part]), self._means(b[part]))
            squares[part] = to_host(self.xp.sum(diff * diff, axis=1))
        return squares * (2 * size_a * size_b / (size_a + size_b))

    def _neighbours(self, clusters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each entry of their lists: a position in `clusters`, and a settled neighbour."""
        length = self.length[clusters]
        at = np.repeat(np.arange(len(clusters)), length)
        shift = self.start[clusters] + length - np.cumsum(length)
        return at, self.holder[self.lists[shift[at] + np.arange(len(at))]]

    def _store(self, clusters: np.ndarray, length: np.ndarray, entries: np.ndarray) -> None:
        """Append their lists. When the array is full, the lists still in use move to a new one."""
        if self.used + len(entries) > len(self.lists):
            kept = self._neighbours(np.arange(len(self.length)))[1]
            self.start, self.used = np.cumsum(self.length) - self.length, len(kept)
            self.lists = np.resize(kept, 2 * (len(kept) + len(entries)) + len(self.length))
        self.start[clusters], self.length[clusters] = self.used + np.cumsum(length) - length, length
        self.lists[self.used : self.used + len(entries)] = entries
        self.used += len(entries)
