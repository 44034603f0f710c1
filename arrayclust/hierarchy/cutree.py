"""`cutree`: a tree's groups."""

import numpy as np
from numpy.typing import ArrayLike

from arrayclust.hierarchy.tree.cuts import cut
from arrayclust.hierarchy.tree.tree import Tree


def cutree(
    tree: Tree,
    k: int | ArrayLike | None = None,
    *,
    height: float | ArrayLike | None = None,
    min_size: int = 1,
) -> np.ndarray:
    """Cut a tree into groups, by their number or at a height.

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
        the cut is the highest that has k groups of this size.

    Returns
    -------
    (n,) or (n, c) ndarray
        A label for each row; a list of c values gives a column for each. Labels start at 0 and are
        numbered by first appearance, as R numbers them from 1.

    Raises
    ------
    ValueError
        Unless exactly one of `k` and `height` is given, or if `height` is given for a tree with
        inversions (see `Tree.is_monotone`), or if no cut has k groups of `min_size`.

    Examples
    --------
    >>> tree = ac.hclust([[0], [1], [5], [7]], "average")
    >>> ac.cutree(tree, height=1.5).tolist()
    [0, 0, 1, 2]
    >>> ac.cutree(tree, k=[2, 3]).tolist()
    [[0, 0], [0, 0], [1, 1], [1, 2]]
    >>> ac.cutree(ac.hclust(ac.dist([0, 1, 5, 7, 99]), "average"), k=2, min_size=2).tolist()
    [0, 0, 1, 1, -1]
    """
    if not isinstance(tree, Tree):
        raise TypeError(f"cutree takes the Tree from hclust, not a {type(tree).__name__}.")
    return cut(tree.linkage, k, height, min_size, tree.sample_weight)
