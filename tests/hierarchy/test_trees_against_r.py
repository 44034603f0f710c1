import numpy as np
import pytest
from naive import assert_each_merge_joins_a_closest_pair
from numpy.testing import assert_allclose, assert_array_equal
from r_cases import cases, distances_of

import arrayclust as ac
from arrayclust.backend.arrays import to_host


@pytest.mark.parametrize("case", cases("daisy"))
def test_gower_equals_daisy(engine, case):
    found = distances_of(case, engine).condensed()
    assert_allclose(found, np.array(case["d"], dtype=float), rtol=0, atol=1e-14)


def tree_and_heights(case, engine):
    """Our tree for one of R's, and its heights on R's scale."""
    method, d = case["method"], distances_of(case, engine)
    if method == "ward.D" and case["squared"]:
        d = distances_of(case, engine, "sqeuclidean")
    if method not in ("centroid", "median"):
        tree = ac.hclust(d, method)
        return tree, tree.heights
    # R applies the update to the distances as given, and we to their squares.
    if not case["squared"]:
        d = ac.precomputed(engine.asarray(np.sqrt(to_host(d.condensed()))))
    tree = ac.hclust(d, method)
    return tree, tree.heights**2


@pytest.mark.parametrize("case", cases("hclust", lambda case: case["tie_free"]))
def test_tree_equals_rs(engine, case):
    tree, heights = tree_and_heights(case, engine)
    merge = np.array(case["merge"])
    assert_array_equal(tree.linkage[:, :2], np.where(merge < 0, -merge - 1, merge + tree.n - 1))
    assert_allclose(heights, case["height"], rtol=1e-11)
    assert_array_equal(tree.order + 1, case["order"])
    assert_array_equal(ac.cutree(tree, k=range(2, 7)).T + 1, list(case["cutree"].values()))
    assert tree.is_monotone == case["monotone"]
    if tree.method not in ("centroid", "median"):
        assert tree.cophenetic_correlation() == pytest.approx(case["cophenetic_correlation"], 1e-11)


@pytest.mark.parametrize("case", cases("hclust", lambda case: not case["tie_free"]))
def test_tied_cases_give_a_legal_tree(engine, case):
    tree, heights = tree_and_heights(case, engine)
    assert_each_merge_joins_a_closest_pair(tree, to_host(tree.dissimilarity.square()))
    if tree.method == "single":
        assert_allclose(heights, case["height"], rtol=1e-11)


@pytest.mark.parametrize("case", cases("dendrogram"))
def test_cut_by_height_equals_rs(engine, case):
    tree = ac.hclust(distances_of(case, engine), case["method"])
    # R's height is that of its own merge, which ours equals only to rounding.
    same = tree.heights[np.isclose(tree.heights, case["h"], rtol=1e-14, atol=0)]
    labels = ac.cutree(tree, height=same[0] if same.size else case["h"])
    assert_array_equal(labels + 1, case["cutree_h"])
    branches = np.split(tree.order + 1, np.flatnonzero(np.diff(labels[tree.order])) + 1)
    assert [branch.tolist() for branch in branches] == case["lower"]
