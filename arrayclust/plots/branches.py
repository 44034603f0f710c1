"""Which branches of a tree a picture shows, and their lines."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb

from arrayclust.common.types import CutBy
from arrayclust.hierarchy.tree.cuts import cut, cut_sizes
from arrayclust.hierarchy.tree.matrix import children, sizes
from arrayclust.hierarchy.tree.tree import Tree
from arrayclust.plots.colours import colours_of, number_at
from arrayclust.plots.style import NEUTRAL

# With more groups than this, their numbers would cover the picture.
MOST_NUMBERED = 30
# In a summary, strays may take this share of the branches, and join at most this many times as high
# as the groups do.
STRAY_SHARE, STRAY_HEIGHT = 0.25, 1.5
THINNEST, THICKEST = 0.7, 7.0


@dataclass(frozen=True)
class Cut:
    """Each row's label. `count` is the clusters below a cut at one height, and otherwise None."""

    labels: np.ndarray
    count: int | None

    @classmethod
    def of(
        cls, tree: Tree, k: int | None, height: float | None, min_size: int, by: CutBy = "height"
    ) -> "Cut | None":
        if (is_open := k is None and height is None) and min_size == 1 and by == "height":
            return None
        if np.ndim(k) or np.ndim(height):  # type: ignore[arg-type]
            raise ValueError("A picture takes one k or one height, not a list.")
        arguments = tree.linkage, k, height, min_size, tree.sample_weight
        labels = cut(*arguments, by)
        return cls(labels, None if is_open or by == "branch" else cut_sizes(*arguments)[0][0])

    def is_within(self, tree: Tree) -> np.ndarray:
        """Which of the 2n - 1 clusters lie within one group, or hold only strays."""
        changes = np.append(0, np.cumsum(np.diff(self.labels[tree.order]) != 0))
        return changes[tree._starts] == changes[tree._starts + sizes(tree.linkage) - 1]

    def tops(self, tree: Tree) -> np.ndarray:
        """The cluster that is each group."""
        clusters, tops = np.flatnonzero(self.is_within(tree)), np.zeros(self.labels.max() + 2, int)
        np.maximum.at(tops, self.labels[tree.order][tree._starts[clusters]] + 1, clusters)
        return tops[1:]


class _Drawn(NamedTuple):
    """A cluster that covers the tips from `first` to `last`, and where its stem begins."""

    first: int
    last: int
    node: int
    place: float
    height: float


class Branches:
    """At most so many `tips` from the top of the cluster `root`, from left to right.

    Where strays would crowd out the groups, only some of them are among the tips.
    """

    def __init__(self, tree: Tree, root: int, most: int, cut: Cut | None) -> None:
        n, starts, (left, right) = tree.n, tree._starts, children(tree.linkage)
        self.tree, self.cut, self.sizes = tree, cut, sizes(tree.linkage)
        # By cluster: the label of its first row, and whether it lies within one group.
        self.label = np.zeros(2 * n - 1, int) if cut is None else cut.labels[tree.order][starts]
        self.is_within = np.zeros(2 * n - 1, bool) if cut is None else cut.is_within(tree)
        merges = np.arange(n, root + 1)
        place = starts[merges] - starts[root]
        merges = merges[(place >= 0) & (place < self.sizes[root])][::-1]
        begin = np.array([root])
        if cut and root == 2 * n - 2 and most < n and cut.labels.min() < 0 <= cut.labels.max():
            begin = self._groups_and_strays(cut, int(STRAY_SHARE * most))
            merges = merges[self.is_within[merges] & (self.label[merges] >= 0)]
        undone = merges[: max(most - len(begin), 0)]
        tips = np.setdiff1d(np.concatenate([begin, left[undone - n], right[undone - n]]), undone)
        self.tips = tips[np.argsort(starts[tips])]
        self.meetings = self._meetings(self.tips)

    def _meetings(self, tips: np.ndarray) -> np.ndarray:
        """Two neighbouring tips meet in the latest merge whose two sides part between them."""
        n, starts = self.tree.n, self.tree._starts
        merge_at, firsts = np.zeros(n, dtype=np.int64), np.sort(starts[tips])
        merge_at[starts[children(self.tree.linkage)[1]]] = np.arange(n, 2 * n - 1)
        return np.maximum.reduceat(merge_at[: firsts[-1] + 1], firsts[:-1] + 1)

    def _groups_and_strays(self, cut: Cut, most_strays: int) -> np.ndarray:
        """The groups, and the highest clumps of strays that would not flatten the picture."""
        linkage, n, groups = self.tree.linkage, self.tree.n, cut.tops(self.tree)
        highest = linkage[np.append(self._meetings(groups), groups).max(initial=n) - n, 2]
        merges = linkage[~self.is_within[n:]][::-1]
        parts = merges[merges[:, 2] <= STRAY_HEIGHT * highest, :2].astype(np.int64).ravel()
        return np.append(
            groups, parts[self.is_within[parts] & (self.label[parts] < 0)][:most_strays]
        )

    @property
    def rows(self) -> int:
        return int(self.sizes[self.tips].sum())

    @property
    def top(self) -> float:
        return float(self.tree.linkage[self.meetings - self.tree.n, 2].max(initial=0))

    def colours(self, nodes: np.ndarray) -> np.ndarray:
        """A cluster within one group has that group's colour."""
        labels, which = np.unique(self.label[nodes], return_inverse=True)
        own = colours_of(labels.tolist())[which] if len(nodes) else np.empty((0, 3))
        return np.where(self.is_within[nodes, None], own, to_rgb(NEUTRAL))

    def draw(
        self,
        ax: Axes,
        places: np.ndarray,
        *,
        upright: bool,
        numbered: bool = True,
        thickest: float = THICKEST,
    ) -> None:
        """With the tips at these `places`. Each cluster has a line up its stem and across."""
        heights, n = self.tree.heights, self.tree.n
        # The drawn cluster that each run of tips has become, kept at both ends of the run.
        tips = zip(self.tips.tolist(), places.tolist(), strict=True)
        runs = [_Drawn(i, i, tip, place, height=0.0) for i, (tip, place) in enumerate(tips)]
        lines, owners = [], []
        for at in np.argsort(self.meetings).tolist():
            left, right, node = runs[at], runs[at + 1], int(self.meetings[at])
            middle, height = (left.place + right.place) / 2, float(heights[node - n])
            for side in (left, right):
                lines.append([(side.place, side.height), (side.place, height), (middle, height)])
                owners.append(side.node)
            runs[left.first] = runs[right.last] = _Drawn(
                left.first, right.last, node, middle, height
            )
        nodes, corners = np.array(owners, dtype=np.int64), np.reshape(lines, (-1, 3, 2))
        corners = corners if upright else corners[..., ::-1]
        colours, widths = (
            self.colours(nodes),
            np.full(len(nodes), 1.2 if len(places) <= 150 else 0.6),
        )
        if self.rows > len(places):
            widths = np.maximum(thickest * np.sqrt(self.sizes[nodes] / self.rows), THINNEST)
        ax.add_collection(
            LineCollection(list(corners), colors=colours, linewidths=widths, joinstyle="miter")
        )
        if numbered and self.cut is not None and self.cut.labels.max() < MOST_NUMBERED:
            is_top = np.isin(nodes, self.cut.tops(self.tree))
            for line, node, colour in zip(
                corners[is_top], nodes[is_top], colours[is_top], strict=True
            ):
                number_at(ax, (line[0] + line[1]) / 2, self.label[node], colour)
