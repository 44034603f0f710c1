"""`cutree`: a tree's groups."""

import numpy as np
from numpy.typing import ArrayLike

from arrayclust.common.types import CutBy
from arrayclust.hierarchy.tree.cuts import cut
from arrayclust.hierarchy.tree.tree import Tree


def cutree(
    tree: Tree,
    k: int | ArrayLike | None = None,
    *,
    height: float | ArrayLike | None = None,
    min_size: int = 1,
    by: CutBy = "height",
) -> np.ndarray:
    """Cut a tree into groups, by their number, at a height, or where its branches last longest.

    Parameters
    ----------
    tree : Tree
        From `hclust` or `Tree.from_linkage`.
    k : int or list of int, optional
        The number of groups. The first n - k merges are applied, so there are always k groups, even
        with ties or inversions.
    height : float or list of float, optional
        In place of `k`: apply the merges at or below this height.
    min_size : int, default 1
        Groups with fewer rows are strays, labelled -1; weights count as repeated rows. With `k`,
        the cut is the highest that has k groups of this size. Given alone, it picks the branches
        of this size that have the most excess of mass, as HDBSCAN does. If the tree never forks
        into two of them, every row is a stray.
    by : {"height", "branch"}, default "height"
        How `k` cuts. "branch" undoes the k - 1 merges whose two sides, of `min_size` rows each,
        stay apart longest. Each group ends at its own height, and rows that join above are strays.
        With no `min_size` it takes n / 4k, halved until there are enough such merges.

    Returns
    -------
    (n,) or (n, c) ndarray
        A label for each row; a list of c values gives a column for each. Labels start at 0 and are
        numbered by first appearance, as R numbers them from 1.

    Raises
    ------
    ValueError
        If both `k` and `height` are given, or neither and no `min_size`; if
        `height` is given for a tree with inversions (see `Tree.is_monotone`); or if no cut has k
        groups of `min_size`.

    Examples
    --------
    >>> tree = ac.hclust([[0], [1], [5], [7]], "average")
    >>> ac.cutree(tree, height=1.5).tolist()
    [0, 0, 1, 2]
    >>> ac.cutree(tree, k=[2, 3]).tolist()
    [[0, 0], [0, 0], [1, 1], [1, 2]]
    >>> ac.cutree(ac.hclust(ac.dist([0, 1, 5, 7, 99]), "average"), k=2, min_size=2).tolist()
    [0, 0, 1, 1, -1]
    >>> tree = ac.hclust(ac.dist([0, 1, 2, 9, 10, 11, 50, 60, 70, 200]), "single")
    >>> ac.cutree(tree, min_size=3).tolist()
    [0, 0, 0, 1, 1, 1, 2, 2, 2, -1]
    """
    if not isinstance(tree, Tree):
        raise TypeError(f"cutree takes the Tree from hclust, not a {type(tree).__name__}.")
    return cut(tree.linkage, k, height, min_size, tree.sample_weight, by)
