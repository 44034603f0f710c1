import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import arrayclust as ac
from arrayclust.backend.arrays import to_host
from arrayclust.table.logarithms import learn_logarithms

N = 300
EVEN = np.random.default_rng(1).permutation((np.arange(N) + 0.5) / N)
BELL, ROW = stats.norm.ppf(EVEN), np.arange(N)
SKEWED = {
    "money": np.exp(5 + BELL),
    "mildly": np.exp(0.3 * BELL),
    "many zeros": np.exp(5 + BELL) * (ROW % 5 < 2),
    "nearly all zeros": np.exp(BELL) * (ROW < 9),
    "counts": stats.nbinom.ppf(EVEN, 1, 0.2),
    "near zero": np.abs(BELL),
    "gaps": np.where(ROW % 7, np.exp(BELL), np.nan),
}
OTHERS = {
    "heights": 170 + 9 * BELL,
    "two groups": 4 + BELL + 30 * (ROW % 3 == 0),
    "refunds": np.exp(BELL) - 0.5,
    "tail below": 100 - np.exp(BELL),
    "rare flag": (ROW < 9) * 1.0,
    "two prices": np.where(ROW < 9, 50.0, 2.0),
    "far from zero": 1.7e9 + np.exp(BELL),
    "constant": np.where(ROW < 9, 0.1 + 0.2, 0.3),
    "zeros": np.zeros(N),
    "empty": np.full(N, np.nan),
}
COLUMNS = np.column_stack([*SKEWED.values(), *OTHERS.values()])


@pytest.mark.parametrize("unit", [1.0, 1e-200, 1e200])
def test_skewed_amounts_are_told_from_other_columns_in_any_units(engine, unit):
    found = learn_logarithms(engine.asarray(COLUMNS * unit)).taken
    assert np.array([*SKEWED, *OTHERS])[found].tolist() == [*SKEWED]


def test_weights_are_repeats_and_chunks_do_not_matter(rng):
    # The weights give the last column a tail.
    x = np.column_stack([COLUMNS, EVEN])
    weight = np.where(BELL < -0.5, 30, rng.integers(1, 3, N)) * np.where(BELL > 1, 1, 2)
    repeated = learn_logarithms(np.repeat(x, weight, axis=0))
    assert (learn_logarithms(x).taken[-1], repeated.taken[-1]) == (False, True)
    order = np.argsort(BELL)
    lazy = [da.from_array(part[order], chunks=70) for part in (x, weight * 1.0)]
    for found in (learn_logarithms(x, weight * 1.0), learn_logarithms(*lazy)):
        assert_allclose(found, repeated, rtol=1e-10)


def test_only_zeros_and_values_near_them_are_shifted():
    shifts = dict(zip(SKEWED, learn_logarithms(COLUMNS).shift, strict=False))
    assert (shifts["money"], shifts["counts"]) == (0, 1)
    assert abs(stats.skew(np.log(SKEWED["near zero"] + shifts["near zero"]))) < 0.75


def test_one_tiny_value_does_not_push_the_zeros_away():
    spend = SKEWED["many zeros"]
    shifts = learn_logarithms(np.column_stack([spend, np.where(ROW, spend, 0.01)])).shift
    assert 0.25 < shifts[1] / shifts[0] < 1


GROUP, NOISE = ROW % 3, np.random.default_rng(2).normal(size=(4, N))
CUSTOMERS = pd.DataFrame(
    {
        "age": 45 + 10 * NOISE[0],
        "spend": np.exp(2 + 2.5 * GROUP + 0.4 * NOISE[1]),
        "visits": np.round(np.exp(1.7 * GROUP + 0.3 * NOISE[2]) * (GROUP > 0)),
        "basket": np.exp(1 + 1.5 * GROUP + 0.3 * NOISE[3]),
    }
)
LOGGED = ["spend", "visits", "basket"]
SHIFT = learn_logarithms(CUSTOMERS.to_numpy()).shift[2]
BY_HAND = CUSTOMERS.assign(**np.log(CUSTOMERS[LOGGED] + [0, SHIFT, 0]))
JOINED = pd.Timestamp("2020") + pd.to_timedelta(np.exp(4 + BELL).round(), "D")


def test_scale_takes_logarithms_and_then_standard_scores(engine):
    x, by_hand = CUSTOMERS.to_numpy(), BY_HAND.to_numpy()
    expected = stats.zscore(by_hand, ddof=1)
    assert_allclose(to_host(ac.scale(engine.asarray(x * 1e-3), "log")), expected, atol=1e-12)
    new = ac.scale(engine.asarray(x[:2]), "log", like=engine.asarray(x))
    assert_allclose(to_host(new), expected[:2], atol=1e-12)


def test_new_zeros_and_refunds_keep_their_order():
    new = ac.scale([-50, -1, 0, 1e-9, 1, 10, np.nan], "log", like=CUSTOMERS["spend"].to_numpy())
    assert (np.diff(new[:-1]) > 0).all()
    assert np.isnan(new[-1])


def test_dates_and_categories_have_no_logarithms():
    table = pd.DataFrame(
        {"kind": np.array(list("abcdefg"))[np.minimum(SKEWED["counts"], 6).astype(int) // 3 * 3]}
    )
    table = table.assign(joined=JOINED, stay=JOINED - JOINED.min())
    assert (
        ac.dist(table, standardize="log").logged == ac.dominant_variables(table).skewed == ["stay"]
    )
    assert ac.kmeans(table[["joined", "stay"]], 2, standardize="log").logged == ["stay"]
    assert_array_equal(ac.scale(table, "log")["joined"], ac.scale(table)["joined"])


@pytest.mark.parametrize(
    ("run", "answer"),
    [
        (lambda x, how: ac.kmeans(x, 3, standardize=how), "within"),
        (lambda x, how: ac.pca(x, standardize=how), "scores"),
        (lambda x, how: ac.pam(x, 3, standardize=how), "distances"),
        (lambda x, how: ac.hclust(x, "ward", standardize=how), "heights"),
        (lambda x, how: ac.hclust(x, metric="mahalanobis", standardize=how), "heights"),
        (lambda x, how: ac.hclust(x.assign(flag=ROW % 2 > 0), standardize=how), "heights"),
        (lambda x, how: ac.silhouette(x, GROUP, standardize=how), "widths"),
        (lambda x, how: ac.elbow(x, [2, 3], n_init=1, standardize=how), "inertia"),
        (lambda x, how: ac.choose_k(x, [2, 3], standardize=how), "silhouette"),
        (lambda x, how: ac.stability(x, 4, n_resamples=2, standardize=how), "jaccard"),
    ],
)
def test_each_method_equals_logarithms_by_hand_and_names_them(run, answer):
    found, expected = run(CUSTOMERS, "log"), run(BY_HAND, True)
    assert_allclose(getattr(found, answer), getattr(expected, answer), atol=1e-9)
    assert (found.logged, found.standardized, expected.logged) == (LOGGED, True, [])
    assert "in logarithms: spend, visits, basket" in repr(found)
    assert "log" not in repr(expected)


def test_fits_take_and_give_the_original_units():
    fit = ac.kmeans(CUSTOMERS, 3, standardize="log")
    assert_array_equal(fit.labels, GROUP)
    assert_array_equal(fit.predict(CUSTOMERS[::-7]), GROUP[::-7])
    assert_allclose(fit.centers[:, 1], CUSTOMERS["spend"].groupby(GROUP).agg(stats.gmean))
    assert fit.centers[0, 2] == 0
    assert_array_equal(ac.kmeans(CUSTOMERS, init=fit.centers, standardize="log").labels, GROUP)
    pcs = ac.pca(CUSTOMERS, standardize="log", whiten=True)
    assert_allclose(pcs.inverse_transform(pcs.transform(CUSTOMERS)), CUSTOMERS)
    assert_allclose(pcs.transform([pcs.center]), 0, atol=1e-12)
    mixed = ac.dist(table := CUSTOMERS.assign(flag=ROW % 2 > 0), standardize="log")
    assert_allclose(mixed.against(table[:3]), mixed.square()[:3], atol=1e-12)


@pytest.mark.cpu
def test_a_dask_array_gives_the_same_fits():
    lazy = da.from_array(x := CUSTOMERS.to_numpy(), chunks=(160, 4))
    pcs = ac.pca(lazy, standardize="log")
    assert_allclose(pcs.scores.compute(), ac.pca(x, standardize="log").scores, atol=1e-10)
    assert_allclose(pcs.inverse_transform(pcs.scores).compute(), x)
    assert_allclose(ac.scale(lazy, "log").compute(), ac.scale(x, "log"), atol=1e-12)


@pytest.mark.parametrize("method", [ac.kmeans, ac.pam])
def test_diagnostics_see_the_table_as_the_fit_did(method):
    # The table has more columns than were fitted, in another order.
    fit, table = method(CUSTOMERS, 4, standardize="log"), CUSTOMERS.iloc[:, ::-1].assign(n=ROW)
    twin = method(BY_HAND, 4, standardize=True)
    for metric in (None, "manhattan", "gower"):
        found = ac.silhouette(table, fit, metric=metric)
        assert_allclose(found.widths, ac.silhouette(BY_HAND, twin, metric=metric).widths, atol=1e-9)
        assert found.logged == LOGGED
    found = ac.stability(table, fit, n_resamples=2)
    assert_allclose(found.jaccard, ac.stability(BY_HAND, twin, n_resamples=2).jaccard)
    assert_array_equal(ac.profile(table, fit).typical_rows, ac.profile(BY_HAND, twin).typical_rows)


def test_pictures_are_drawn_in_logarithms(figures):
    fit, twin = ac.kmeans(CUSTOMERS, 3, standardize="log"), ac.kmeans(BY_HAND, 3, standardize=True)
    found, expected = ac.scatter(CUSTOMERS, fit), ac.scatter(BY_HAND, twin)
    assert_allclose(*(ax.collections[0].get_offsets() for ax in (found, expected)), atol=1e-9)
    ax = ac.scatter(CUSTOMERS, fit, columns=["spend", "visits"])
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "symlog")
    pair = ac.heatmap(CUSTOMERS, standardize="log"), ac.heatmap(BY_HAND, standardize=True)
    assert_allclose(*(ax.collections[0].get_array() for ax in pair), atol=1e-9)


def test_dominant_variables_suggests_logarithms_only_where_they_apply():
    found = ac.dominant_variables(CUSTOMERS)
    assert found.skewed == LOGGED
    assert 'standardize="log"' in repr(found)
    assert '"log"' not in repr(ac.dominant_variables(BY_HAND))
