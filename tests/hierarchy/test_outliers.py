"""Cuts with a least size, and outlier scores."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

import arrayclust as ac

X = np.random.default_rng(0).standard_t(2, (120, 2))


@pytest.mark.parametrize("method", ["single", "average", "ward", "centroid"])
def test_the_cut_is_the_highest_with_k_large_groups(method):
    tree = ac.hclust(X, method)
    plain = ac.cutree(tree, range(1, 121)).T
    large = [np.bincount(labels) >= 5 for labels in plain]
    counts = [own.sum() for own in large]
    for k, labels in enumerate(ac.cutree(tree, range(1, max(counts) + 1), min_size=5).T, 1):
        at = counts.index(k)
        assert_array_equal(labels, np.where(large[at], large[at].cumsum() - 1, -1)[plain[at]])
    with pytest.raises(ValueError, match=f"at least 5 rows; the most is {max(counts)}"):
        ac.cutree(tree, max(counts) + 1, min_size=5)


def test_strays_are_the_rows_that_score_above_the_cut():
    tree = ac.hclust(X, "average")
    for height in [-1, *tree.heights[::9]]:
        strays = ac.cutree(tree, height=height, min_size=11) < 0
        assert_array_equal(strays, tree.outlier_scores() > height)


def test_weights_count_as_repeated_rows():
    weight = 1 + np.arange(120) % 7
    weighted = ac.hclust(X, "average", sample_weight=weight)
    repeated = ac.hclust(X.repeat(weight, axis=0), "average")
    assert_allclose(weighted.outlier_scores().repeat(weight), repeated.outlier_scores())
    assert_array_equal(
        ac.cutree(weighted, 4, min_size=6).repeat(weight), ac.cutree(repeated, 4, min_size=6)
    )
    shares = ac.hclust(X, "average", sample_weight=np.full(120, 0.001))
    assert_allclose(shares.outlier_scores(), ac.hclust(X, "average").outlier_scores())
    assert ac.cutree(shares, 120).min() == 0


@pytest.mark.parametrize("method", ["single", "average", "complete"])
def test_planted_outliers_rank_first_and_hide_no_group(method):
    rng, groups = np.random.default_rng(1), np.repeat([0, 1, 2], [300, 150, 50])
    clump, lone = 60 + rng.normal(size=(4, 3)) / 10, [[-50, 0, 0], [0, -70, 0]]
    tree = ac.hclust(np.r_[rng.normal(size=(500, 3)) + 12 * np.eye(3)[groups], clump, lone], method)
    assert set(np.argsort(tree.outlier_scores())[-6:]) == set(range(500, 506))
    assert adjusted_rand_score(ac.cutree(tree, 3, min_size=20), np.r_[groups, [-1] * 6]) == 1


def test_bad_sizes_are_refused():
    tree = ac.hclust(X)
    with pytest.raises(ValueError, match="min_size"):
        ac.cutree(tree, 2, min_size=0)
    with pytest.raises(ValueError, match="more rows than the tree has"):
        tree.outlier_scores(min_size=121)
