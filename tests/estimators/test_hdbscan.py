import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster
from sklearn.utils.estimator_checks import check_estimator

import arrayclust as ac
from arrayclust.estimators import HDBSCAN


@pytest.fixture
def x(rng):
    return rng.normal(size=(300, 2)) + rng.integers(0, 3, (300, 2)) * [5, 8]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cluster_selection_method": "leaf"},
        {"max_cluster_size": 25},
        {"min_cluster_size": 200},
        {"min_cluster_size": 200, "allow_single_cluster": True},
        {"metric": "minkowski", "metric_params": {"p": 3}},
    ],
    ids=str,
)
def test_it_equals_scikit_learns_where_nothing_ties(x, options):
    options = {"min_samples": 2, "store_centers": "both", "copy": True} | options
    ours, theirs = HDBSCAN(**options).fit(x), cluster.HDBSCAN(**options).fit(x)
    assert ac.adjusted_rand_index(ours.labels_, theirs.labels_) == 1
    assert_allclose(ours.probabilities_, theirs.probabilities_)
    for name in "centroids_", "medoids_":
        assert_allclose(*(np.sort(getattr(fit, name), axis=0) for fit in (ours, theirs)))


def test_only_rows_that_tie_between_two_groups_differ(x):
    ours, theirs = HDBSCAN(15).fit(x), cluster.HDBSCAN(15, copy=True).fit(x)
    assert_allclose(ours.tree_.heights, theirs._single_linkage_tree_["value"])
    assert_array_equal(ours.labels_, ac.cutree(ours.tree_, min_size=15))
    kept = ours.labels_ >= 0
    assert ac.adjusted_rand_index(ours.labels_[kept], theirs.labels_[kept]) == 1
    assert np.sum(~kept & (theirs.labels_ >= 0)) <= ours.labels_.max()
    assert_allclose(ours.probabilities_[kept], theirs.probabilities_[kept])
    assert ac.adjusted_rand_index(ours.dbscan_clustering(1.5), theirs.dbscan_clustering(1.5)) == 1


@pytest.mark.parametrize(
    ("height", "whole", "sizes"),
    [(2, False, [3, 3, 3]), (9, False, [6, 3]), (500, False, [6, 3]), (500, True, [9])],
)
def test_groups_that_part_below_epsilon_are_one(height, whole, sizes):
    x = np.c_[[0, 1, 2, 9, 10, 11, 100, 101, 102]]
    model = HDBSCAN(3, 2, cluster_selection_epsilon=height, allow_single_cluster=whole)
    assert np.bincount(model.fit_predict(x)).tolist() == sizes


def test_rows_that_are_not_finite_are_marked(x):
    x[0, 0], x[1, 1] = np.inf, np.nan
    fit, clean = HDBSCAN().fit(x), HDBSCAN().fit(x[2:])
    assert_array_equal(fit.labels_, [-2, -3, *clean.labels_])
    assert_array_equal(fit.probabilities_, [0, np.nan, *clean.probabilities_])


def test_scikit_learns_checks_pass():
    assert check_estimator(HDBSCAN(), on_skip=None)


@pytest.mark.parametrize(
    "options",
    [{"alpha": 2}, {"min_cluster_size": 1}, {"store_centers": "all"}, {"min_samples": 301}],
)
def test_refusals(x, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        HDBSCAN(**options).fit(x)
