import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from r_cases import cases, frame_of
from scipy.cluster import hierarchy
from scipy.spatial import distance

import arrayclust as ac

BOOLEAN = ["dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule", "hamming"]
# Before SciPy 1.17.
BOOLEAN += ["kulczynski1", "sokalmichener"]


@pytest.mark.parametrize(
    "metric", [*sorted(distance._METRIC_ALIAS), lambda u, v: abs(u - v).max() ** 0.5]
)
@pytest.mark.filterwarnings("ignore:The \\w+ metric is deprecated")
def test_every_metric_of_pdist(engine, rng, metric):
    x = rng.random((25, 12))
    if getattr(distance._METRIC_ALIAS.get(metric), "canonical_name", None) in BOOLEAN:
        x = x < 0.5
    # Single linkage has the same heights however ties fall.
    found = ac.linkage(engine.asarray(x), metric=metric)
    assert_allclose(found[:, 2], hierarchy.linkage(x, metric=metric)[:, 2], rtol=1e-10)


@pytest.mark.parametrize("method", ["single", "complete", "average", "weighted", "ward", "median"])
def test_condensed_input(rng, method):
    y = distance.pdist(rng.normal(size=(30, 2)))
    assert_allclose(ac.linkage(y, method), hierarchy.linkage(y, method), rtol=1e-10)


def test_scipys_conventions(rng):
    x = rng.normal(size=(6, 2))
    with pytest.warns(UserWarning, match="looks like a distance matrix"):
        ac.linkage(distance.squareform(distance.pdist(x)))
    with pytest.raises(ValueError, match="needs the Euclidean"):
        ac.linkage(x, "ward", "cosine")
    with pytest.raises(ValueError, match="undefined between row 0 and row 2"):
        ac.linkage([[0, 0], [1, 0], [0, 0]], metric="braycurtis")
    with pytest.raises(ValueError, match="5,000 rows"):
        ac.linkage(rng.normal(size=(5001, 2)), optimal_ordering=True)


def path_length(x, order):
    return np.linalg.norm(np.diff(x[order], axis=0), axis=1).sum()


def test_the_order_that_scipy_misses():
    x = np.array([[4, 4], [7, 8], [0, 9], [5, 3]])
    order = hierarchy.leaves_list(ac.linkage(x, "average", optimal_ordering=True))
    assert path_length(x, order) == pytest.approx(13.2025, abs=1e-4)


@pytest.mark.parametrize("method", ["single", "average", "centroid"])
@pytest.mark.parametrize("seed", range(8))
def test_optimal_ordering_equals_brute_force(method, seed):
    x = np.random.default_rng(seed).integers(0, 9, (2 + seed, 2))
    plain, best = ac.linkage(x, method), ac.linkage(x, method, optimal_ordering=True)
    assert_array_equal(np.column_stack([np.sort(best[:, :2]), best[:, 2:]]), plain)
    lengths = []
    for flips in itertools.product([False, True], repeat=len(plain)):
        flipped = np.where(np.array(flips)[:, None], plain[:, [1, 0, 2, 3]], plain)
        lengths.append(path_length(x, hierarchy.leaves_list(flipped)))
    assert path_length(x, ac.Tree.from_linkage(best).order) == pytest.approx(min(lengths))


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::PendingDeprecationWarning")
def test_scipy_and_seaborn_take_our_trees(rng, figures):
    seaborn = pytest.importorskip("seaborn")

    x = rng.normal(size=(20, 4))
    tree = ac.hclust(x, "average")
    assert ac.adjusted_rand_index(hierarchy.fcluster(tree, 3, "maxclust"), ac.cutree(tree, 3)) == 1
    assert hierarchy.dendrogram(tree.linkage, no_plot=True)["leaves"] == list(tree.order)
    assert hierarchy.cophenet(tree, distance.pdist(x))[0] == pytest.approx(
        tree.cophenetic_correlation()
    )
    grid = seaborn.clustermap(x, row_linkage=tree.linkage, col_linkage=ac.linkage(x.T))
    assert grid.dendrogram_row.reordered_ind == list(tree.order)


def test_a_tree_from_scipys_matrix(rng, figures):
    matrix = hierarchy.linkage(rng.normal(size=(9, 2)), "ward", optimal_ordering=True)
    tree = ac.Tree.from_linkage(matrix, list("abcdefghi"))
    assert_array_equal(ac.cutree(tree, 3), hierarchy.cut_tree(matrix, 3)[:, 0])
    assert [text.get_text() for text in tree.plot(3).get_xticklabels()] == list(
        tree.names[hierarchy.leaves_list(matrix)]
    )
    assert "given linkage" in repr(tree)
    with pytest.raises(ValueError, match="no distances"):
        tree.cophenetic_correlation()


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ([2, 4, 2, 3], "does not exist"),
        ([1, 3, 2, 3], "twice"),
        ([2, 3, -1, 3], "negative"),
        ([2, 3, 2, 4], "size"),
    ],
)
def test_a_matrix_that_is_no_tree(second, message):
    with pytest.raises(ValueError, match=message):
        ac.Tree.from_linkage([[0, 1, 1, 2], second])


def test_newick():
    tree = ac.hclust(
        pd.DataFrame({"x": [0, 1, 3]}, index=["plain", "it's (a:b);", "x_y\n"]), "single"
    )
    assert tree.to_newick() == "('x_y ':2.0,(plain:1.0,'it''s (a:b);':1.0):1.0);"
    assert ac.hclust(ac.dist(np.arange(3000) ** 2), "single").to_newick().count("(") == 2999


@pytest.mark.parametrize(
    "case", cases("hclust", lambda case: case["id"] == "USArrests_scaled/average")
)
def test_export_to_r(case):
    found = ac.hclust(frame_of(case), "average").to_r()
    for field in ("merge", "height", "order"):
        assert_allclose(found[field], case[field])


def test_the_warning_is_scipys_own():
    from scipy.cluster.hierarchy import ClusterWarning

    with pytest.warns(ClusterWarning, match="looks like a distance matrix"):
        ac.linkage(ac.dist([0, 1, 3, 7]).square())
