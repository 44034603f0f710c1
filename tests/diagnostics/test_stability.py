"""`stability`."""

from functools import partial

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
    assert (alone.jaccard[3], alone.readings[3]) == (1, "one row")


def test_heavy_rows_are_in_every_resample():
    found = ac.stability(NOISE, 4, sample_weight=np.full(150, 10**6), n_resamples=3)
    assert found.sizes.sum() == 150e6
    assert found.jaccard.min() > 0.9


def test_arguments_that_do_not_suit_the_method_are_refused():
    for options, cause in (
        ({"method": "kmeans", "metric": "cosine"}, "takes no metric"),
        ({"method": "pam", "min_size": 5}, "min_size is for a tree"),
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


def test_a_row_with_many_copies_is_a_group():
    found = ac.stability([[0], [9]], 2, sample_weight=[50, 50], n_resamples=2)
    assert found.readings == ["very stable"] * 2


def test_survey_weights_do_not_make_noise_stable(rng):
    weights = rng.uniform(1000, 4000, 150)
    found, scaled = (ac.stability(NOISE, 4, sample_weight=w) for w in (weights, weights / 2500))
    assert_allclose(found.jaccard, scaled.jaccard)
    assert found.jaccard.max() < 0.6


def test_columns_are_read_as_the_mixture_read_them(rng):
    group = np.arange(150) % 3 == 0
    table = np.c_[rng.normal(size=150), 10.0 * group]
    fit = ac.mclust(table, 2, models="EII", two_valued="number")
    assert ac.stability(table, fit, n_resamples=3).jaccard.tolist() == [1, 1]
    # A number with a rare third value, and a category with a rare second one.
    table = np.c_[table, np.arange(150) == 1]
    table[0, 1] = 10.5
    found = ac.stability(table, ac.mclust(table, 2, types="numeric", models="EII"), n_resamples=6)
    assert (found.recoveries == 1).all()


@pytest.mark.parametrize("given", [{}, {"scale": 1e-6, "mean": [0, 1e3]}])
def test_a_mixtures_prior_is_kept_in_its_own_units(rng, tmp_path, given):
    # One group is a single repeated row, which has no fit without a prior.
    x = np.r_[rng.normal(size=(40, 2)), np.full((20, 2), 30.0)] * 1e-3 + [0, 1e3]
    ac.mclust(x, 2, models="VVV", prior=given, standardize=True).save(tmp_path / "fit")
    assert (ac.stability(x, ac.load(tmp_path / "fit"), n_resamples=3).recoveries == 1).all()


def test_a_mixtures_noise_volume_is_kept(rng):
    x = np.r_[rng.uniform(0, 1, 60), rng.uniform(1.5, 2.5, 60)]
    fit = ac.mclust(x, 2, models="E", noise=True, noise_volume=1e9)
    assert (ac.stability(x, fit, n_resamples=3).recoveries == 1).all()


def test_a_resample_of_an_accepted_table_is_not_refused():
    table = pd.DataFrame(GROUPS[:120]).assign(shop=[f"s{i % 30}" for i in range(120)])
    fit = ac.mclust(table, 2, models="EII")
    assert ac.stability(table, fit, n_resamples=2).jaccard.tolist() == [1, 1]
    assert ac.stability(table, 2, method="mclust", n_resamples=2).jaccard.tolist() == [1, 1]
    # Too few rows would be left to tell these weights from counts.
    x = np.r_[GROUPS, GROUPS[:90] + 0.1]
    fit = ac.mclust(x, 3, models="EII", sample_weight=np.full(240, 2500.5))
    assert ac.stability(x, fit, n_resamples=2).jaccard.tolist() == [1, 1, 1]


@pytest.mark.parametrize("method", [ac.kmeans, ac.pam, ac.mclust])
def test_a_fit_brings_its_weights(rng, tmp_path, method):
    weights = rng.integers(1, 5, 150)
    method(NOISE[:, :2], 3, sample_weight=weights, standardize=True).save(tmp_path / "fit")
    fit = ac.load(tmp_path / "fit")
    for judge in (partial(ac.stability, n_resamples=1), ac.silhouette, ac.profile):
        own, given, others = (
            judge(NOISE[:, :2], fit, sample_weight=w) for w in (None, weights, 2 * weights)
        )
        assert repr(own) == repr(given) != repr(others)
        assert own.sizes.sum() == weights.sum()
