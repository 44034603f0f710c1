"""Round groups: quick K-means for each k, and the k that its silhouettes and its BIC favour."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from arrayclust.diagnostics.choose_k.verdict import is_split
from arrayclust.diagnostics.silhouette.silhouette import widths_from
from arrayclust.distance.dist import dist
from arrayclust.hierarchy.cutree import cutree
from arrayclust.hierarchy.hclust import hclust
from arrayclust.hierarchy.tree.tree import Tree

# Lloyd's steps only tidy a good start here. `kmeans` would take far longer to converge in noise.
STEPS = 8
# The sweep goes to this k, or to twice the best k so far, but never beyond the last.
USUAL_SWEEP, LONGEST_SWEEP = 20, 80
# Silhouettes are compared on this many points.
SILHOUETTE_ROWS = 1000
# No group has fewer points than this, unless the table is tiny.
FEWEST_POINTS = 5


def means(x: np.ndarray, labels: np.ndarray) -> np.ndarray:
    members = (labels == np.arange(labels.max() + 1)[:, None]).astype(float)
    return members @ x / np.maximum(members.sum(axis=1, keepdims=True), 1)


def nearest_means(x: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.argmax(x @ centres.T - np.vecdot(centres, centres) / 2, axis=1)


def inertia(x: np.ndarray, labels: np.ndarray) -> float:
    return float(np.sum((x - means(x, labels)[labels]) ** 2))


def tidied(x: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """After Lloyd's steps, short of any that would empty a group."""
    for _ in range(STEPS):
        moved = nearest_means(x, means(x, labels))
        if (moved == labels).all() or np.count_nonzero(np.bincount(moved)) <= labels.max():
            break
        labels = moved
    return labels


def ward_tree(x: np.ndarray) -> Tree:
    return hclust(dist(x, "euclidean", backend="numpy"), "ward", backend="numpy", progress=False)


def sphered_cells(x: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The points in units in which `count` cells are round on average, and those cells.

    Cells that are round in the table's units would lie across groups that are thin slices.
    """

    def sphered(labels: np.ndarray) -> np.ndarray:
        offsets = x - means(x, labels)[labels]
        values, axes = np.linalg.eigh(offsets.T @ offsets)
        return x @ (axes / np.sqrt(np.maximum(values, 1e-12 * values[-1])))

    cells = cutree(ward_tree(x := sphered(np.zeros(len(x), np.int64))), count)
    for _ in range(STEPS):
        cells = tidied(x := sphered(cells), cells)
    return x, cells


class Sweep:
    """`labels[k]` are the groups for each k that has been tried."""

    def __init__(self, x: np.ndarray, rng: np.random.Generator) -> None:
        self.x, self.labels = x, {1: np.zeros(len(x), np.int64)}
        self.fewest = int(np.clip(len(x) // 3, 2, FEWEST_POINTS))
        self._compared = rng.permutation(len(x))[:SILHOUETTE_ROWS]

    @cached_property
    def _tree(self) -> Tree:
        return ward_tree(self.x)

    @cached_property
    def _square(self) -> np.ndarray:
        compared = dist(self.x[self._compared], "euclidean", backend="numpy")
        return compared.square(backend="numpy", progress=False)

    def add(self, sizes: Iterable[int]) -> None:
        """Each k starts from Ward's tree, and from the groups of k - 1 with the widest halved."""
        x, new = self.x, [k for k in sizes if k not in self.labels]
        for k, cut in zip(new, cutree(self._tree, new).T if new else (), strict=True):
            starts = [cut]
            if (before := self.labels.get(k - 1)) is not None:
                offsets = x - means(x, before)[before]
                is_widest = before == np.argmax(np.bincount(before, np.vecdot(offsets, offsets)))
                axis = np.linalg.eigh(offsets[is_widest].T @ offsets[is_widest]).eigenvectors[:, -1]
                halved = np.where(is_widest & (offsets @ axis > 0), k - 1, before)
                starts += [halved] if len(np.unique(halved)) == k else []
            self.labels[k] = min((tidied(x, each) for each in starts), key=lambda y: inertia(x, y))

    def favourites(self, known: int) -> tuple[int, int]:
        """The k with the widest silhouette, and that with the best BIC. `known` groups exist."""
        widths, most = {1: -1.0}, min(LONGEST_SWEEP, len(self.x) // self.fewest)
        while len(widths) < (end := min(max(USUAL_SWEEP, 2 * known), most)):
            self.add(sizes := range(len(widths) + 1, end + 1))
            widths |= {k: self._width(self.labels[k]) for k in sizes}
            known = max(widths, key=widths.__getitem__)
        return max(widths, key=widths.__getitem__), max(
            widths, key=lambda k: self.bic(self.labels[k])
        )

    def _width(self, labels: np.ndarray) -> float:
        """Taking off a few far rows gives a wide silhouette too, so it counts as none."""
        own = np.unique(labels[self._compared], return_inverse=True)[1]
        if not is_split(np.bincount(labels)) or not own.any():
            return -1.0
        members = own[:, None] == np.arange(own.max() + 1)
        sums, sizes = self._square @ members.astype(float), members.sum(axis=0)
        others = np.where(members, np.inf, sums / sizes).min(axis=1)
        return float(widths_from(sums[members], sizes[own] - 1.0, others).mean())

    def bic(self, labels: np.ndarray) -> float:
        """For round normal groups of one size, with each point wholly in its own."""
        (n, d), sizes = self.x.shape, np.bincount(labels)
        fit = -n * d * np.log(inertia(self.x, labels)) + 2 * sizes @ np.log(sizes / n)
        return float(fit - len(sizes) * (d + 1) * np.log(n))
