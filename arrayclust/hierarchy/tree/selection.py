"""HDBSCAN's further ways to pick branches, and how firmly a branch holds each of its rows."""

import math
from typing import NamedTuple

import numpy as np

from arrayclust.hierarchy.tree.branch_cuts import numbered
from arrayclust.hierarchy.tree.skeleton import Skeleton


class Selection(NamedTuple):
    """Pick the `tips`, or else the most lasting branches up to `max_size`; the root if `whole`.

    Branches that part below `least_height` are taken together (Malzer and Baum 2020).
    """

    tips: bool = False
    max_size: float = math.inf
    least_height: float = 0.0
    whole: bool = False

    def groups(self, skeleton: Skeleton) -> tuple[np.ndarray, np.ndarray]:
        """Each row's label, and the height where its group ends over that where it leaves."""
        root = len(skeleton.top) - 1
        chosen = skeleton.is_tip
        chosen[root] = False
        if not self.tips:
            chosen = skeleton.most_lasting(max_size=self.max_size, whole=self.whole)
        is_apart = skeleton.start >= self.least_height
        is_apart[skeleton.above == root] |= not self.whole
        raised = np.isin(np.arange(root + 1), skeleton.holders(is_apart)[chosen])
        group = skeleton.holders(skeleton.highest(raised))[skeleton.branch]
        ends = np.full(root + 1, np.inf)
        np.minimum.at(ends, skeleton.branch, skeleton.leaves)
        np.minimum.at(ends, skeleton.above, skeleton.start)
        # The root has every row, so its group is those that stay to its end.
        group[(group == root) & (skeleton.leaves > (self.least_height or ends[root]))] = -1
        is_loose = skeleton.leaves > ends[group]
        held = np.divide(ends[group], skeleton.leaves, out=np.ones(len(group)), where=is_loose)
        return numbered(group), np.where(group < 0, 0.0, held)
