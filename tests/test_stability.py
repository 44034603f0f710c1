"""`stability`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy

import arrayclust as ac
from arrayclust.diagnostics.stability import KEPT

RNG = np.random.default_rng(0)
NOISE = RNG.random((150, 6))
GROUPS = RNG.normal(size=(150, 3)) + 12 * np.eye(3)[np.repeat([0, 1, 2], [80, 50, 20])]


@pytest.mark.parametrize("method", ["average", "complete", "ward"])
def test_recoveries_equal_those_of_sets_from_scipy(engine, method):
    def groups(rows):
        labels = hierarchy.cut_tree(hierarchy.linkage(NOISE[rows], method), 4)[:, 0]
        return [set(rows[labels == label]) for label in range(4)]

    found = ac.stability(engine.asarray(NOISE), 4, method=method, n_resamples=3)
    rng, whole = np.random.default_rng(0), groups(np.arange(150))
    for recoveries in found.recoveries:
        rows, _ = np.flatnonzero(rng.binomial(np.ones(150, int), KEPT)), rng.random(150)
        drawn = [group & set(rows) for group in whole]
        assert_allclose(
            recoveries, [max(len(a & b) / len(a | b) for b in groups(rows)) for a in drawn]
        )
    assert_allclose(found.jaccard, found.recoveries.mean(axis=0))


@pytest.mark.parametrize("method", ["ward", "kmeans", "pam", "mclust"])
def test_real_groups_come_back_and_those_of_noise_do_not(method):
    real, false = (ac.stability(x, 3, method=method, n_resamples=6) for x in (GROUPS, NOISE))
    assert real.readings == ["very stable"] * 3
    assert sorted(real.sizes) == [20, 50, 80]
    assert false.jaccard.mean() < 0.75


@pytest.mark.parametrize("method", ["single", "average", "ward", "centroid", "pam"])
@pytest.mark.parametrize("n", [60, 1500])
def test_given_distances_change_nothing(method, n):
    x = np.random.default_rng(n).random((n, 3))
    expected = ac.stability(x, 4, method=method, n_resamples=2).recoveries
    for given in (ac.dist(x).condensed(), ac.dist(x).square()):
        found = ac.stability(ac.precomputed(given), 4, method=method, n_resamples=2)
        assert_array_equal(found.recoveries, expected)


def test_strays_and_mixed_tables():
    table = pd.DataFrame(np.r_[GROUPS, [[99, 0, 0]]]).assign(kind="a")
    found = ac.stability(table, 3, method="average", min_size=10, metric="gower")
    assert (found.labels[-1], found.readings) == (-1, ["very stable"] * 3)
    alone = ac.stability(table.drop(columns="kind"), 4, method="average")
    assert np.isnan(alone.recoveries[:, 3]).any()
    assert alone.jaccard[3] == 1


def test_heavy_rows_are_in_every_resample():
    found = ac.stability(NOISE, 4, sample_weight=np.full(150, 10**6), n_resamples=3)
    assert found.sizes.sum() == 150e6
    assert found.jaccard.min() > 0.9


def test_arguments_that_do_not_suit_the_method_are_refused():
    for options, cause in (
        ({"method": "kmeans", "metric": "cosine"}, "takes no metric"),
        ({"method": "pam", "min_size": 5}, "for cutting a tree"),
        ({"method": "kmean"}, "kmeans"),
    ):
        with pytest.raises(ValueError, match=cause):
            ac.stability(GROUPS, 3, **options)
    with pytest.raises(ValueError, match=r"Resample \d+, of [01] rows"):
        ac.stability([[0], [1]], 2)


def test_a_resample_may_lack_a_rare_row(rng):
    x = np.r_[np.zeros((50, 1)), np.ones((50, 1)), [[9]]]
    assert ac.stability(x, 3, method="kmeans").jaccard.tolist() == [1, 1, 1]
    table = np.c_[rng.normal(size=60) + 9 * (np.arange(60) % 2), np.arange(60) < 1]
    found = ac.stability(table, 2, method="mclust", n_resamples=6)
    assert found.jaccard.tolist() == [1, 1]
    assert " of 6 resamples" in repr(found)


@pytest.mark.parametrize("method", [ac.kmeans, ac.pam, ac.mclust])
def test_a_fits_own_groups_are_judged(rng, method):
    x = np.c_[rng.normal(size=90) + 30 * (np.arange(90) % 3), 1e4 * rng.normal(size=90)]
    x[:, 1] += 3e5 * (np.arange(90) % 3 == 1)
    fit = method(x, 3, standardize=True)
    found = ac.stability(x, fit, n_resamples=3)
    assert found.labels.tolist() == fit.labels.tolist()
    assert (found.jaccard.tolist(), found.standardized) == ([1, 1, 1], True)
    with pytest.raises(ValueError, match="own method"):
        ac.stability(x, fit, method="ward")
    with pytest.raises(ValueError, match="each of the 50 rows"):
        ac.stability(x[:50], fit)
