import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from r_cases import data_file

import arrayclust as ac
from arrayclust.diagnostics.silhouette import group_sums


def groups(rng, n, d, k, apart):
    labels = np.arange(n) % k
    return rng.normal(size=(n, d)) + apart * np.eye(d)[labels], labels


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "canberra"])
def test_a_trees_cuts_have_the_silhouettes_of_cutree(engine, rng, metric):
    d = ac.dist(engine.asarray(groups(rng, 90, 4, 3, 5)[0]), metric)
    found = ac.choose_k(tree := ac.hclust(d, "average"), range(1, 7), gap=False)
    expected = [ac.silhouette(d, ac.cutree(tree, k)).mean for k in range(2, 7)]
    assert_allclose(found.silhouette, [np.nan, *expected], atol=1e-13)
    assert_array_equal(found.cost, tree.heights[::-1][:6])
    assert found.best == 2 + np.argmax(expected)
    assert_array_equal(found.labels, ac.cutree(tree, found.best))


def test_ten_cuts_share_one_pass(rng, monkeypatch):
    passes, by_pairs = [], group_sums._by_pairs
    monkeypatch.setattr(group_sums, "_by_pairs", lambda *x: passes.append(1) or by_pairs(*x))
    ac.choose_k(ac.hclust(rng.normal(size=(200, 3))))
    assert len(passes) == 1


@pytest.mark.parametrize(("metric", "most"), [("manhattan", 36), ("euclidean", 5)])
@pytest.mark.slow
def test_larger_tables_and_many_groups(rng, metric, most, monkeypatch):
    # So that the sums by columns come in several blocks of groups.
    monkeypatch.setattr(group_sums, "MOST_KEPT_SUMS", 2**19)
    tree = ac.hclust(d := ac.dist(rng.normal(size=(3700, 2)), metric), "complete")
    found = ac.choose_k(tree, [2, most], gap=False)
    expected = [ac.silhouette(d, ac.cutree(tree, k)).mean for k in (2, most)]
    assert_allclose(found.silhouette, expected, atol=1e-12)


@pytest.mark.parametrize("method", ["kmeans", "pam"])
@pytest.mark.parametrize("n", [150, 1200])
def test_partitions_are_those_of_the_method(rng, method, n):
    x, planted = groups(rng, n, 4, 4, 6)
    x *= [1, 10, 100, 1000]
    found = ac.choose_k(x, [2, 3, 4, 6], method=method, standardize=True, gap=False)
    fits = [getattr(ac, method)(x, k, standardize=True) for k in found.k]
    assert_allclose(found.cost, [fit.within.sum() for fit in fits])
    widths = [ac.silhouette(x, fit.labels, standardize=True).mean for fit in fits]
    assert_allclose(found.silhouette, widths, atol=1e-12)
    assert (found.best, found.standardized) == (4, True)
    assert ac.adjusted_rand_index(found.labels, planted) > 0.98


@pytest.mark.parametrize("method", ["ward", "average", "single", "kmeans"])
@pytest.mark.parametrize("kind", ["uniform", "long cloud", "wide"])
def test_noise_has_no_groups(rng, method, kind):
    x = {
        "uniform": rng.random((900, 2)),
        "long cloud": rng.normal(size=(200, 3)) * [9, 1, 0.3] + 1e9,
        "wide": rng.normal(size=(40, 100)),
    }[kind]
    found = ac.choose_k(x, range(1, 6), method=method)
    assert found.best == 1
    assert not found.labels.any()
    if method == "kmeans":
        assert ac.elbow(x, range(1, 7), n_init=2).bend is None


def test_groups_that_are_easy_to_miss(rng):
    wide = rng.normal(size=(80, 500)) + 0.4 * rng.normal(size=(4, 500))[np.arange(80) % 4]
    assert ac.choose_k(wide).best == ac.elbow(wide, range(1, 7), n_init=3).bend == 4
    rare = np.vstack([rng.normal(size=(20_000, 2)), 40 + rng.normal(size=(5, 2))])
    found = ac.choose_k(rare, max_rows=1000)
    assert (found.best, found.smallest[1]) == (2, 5)
    angle = rng.uniform(0, 2 * np.pi, 600)
    rings = np.c_[np.cos(angle), np.sin(angle)] * (1 + np.arange(600) % 3)[:, None]
    assert_array_equal(ac.choose_k(rings, method="single").labels, np.arange(600) % 3)


def test_a_sample_is_close_and_says_so(rng):
    tree = ac.hclust(groups(rng, 6000, 3, 3, 4)[0], "ward")
    exact, sampled = (ac.choose_k(tree, gap=False, max_rows=m) for m in (None, 1500))
    assert_allclose(sampled.silhouette, exact.silhouette, atol=0.02)
    assert 1200 < sampled.silhouette_rows < 1800
    assert f"silhouettes from {sampled.silhouette_rows:,} of the 6,000" in repr(sampled)
    assert "Sampled" not in repr(exact)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_weights_count_as_repeats(rng, metric):
    n = 3000 if metric == "manhattan" else 60
    x, weight = groups(rng, n, 3, 3, 5)[0], rng.integers(1, 4, n)
    options = {"k": [2, 3, 5], "method": "average", "metric": metric, "gap": False}
    found = ac.choose_k(x, sample_weight=weight, **options)
    repeated = ac.choose_k(np.repeat(x, weight, axis=0), **options)
    pd.testing.assert_frame_equal(found.to_frame(), repeated.to_frame(), check_dtype=False)
    widths = ac.silhouette(x, found.labels, metric=metric, sample_weight=weight)
    assert widths.mean == pytest.approx(np.nanmax(found.silhouette))


def test_strays_count_with_no_width(rng):
    x = np.vstack([groups(rng, 90, 3, 3, 8)[0], [[90, 0, 0], [0, -70, 0]]])
    tree = ac.hclust(x, "average")
    plain = ac.choose_k(tree)
    assert (plain.best, "min_size" in plain.reason) == (5, True)
    found = ac.choose_k(tree, min_size=10)
    assert (found.best, found.strays[2]) == (3, 2)
    assert found.silhouette[2] == pytest.approx(
        ac.silhouette(x[:90], found.labels[:90]).mean * 90 / 92
    )


def test_a_k_that_no_cut_has_is_left_out(rng):
    found = ac.choose_k(groups(rng, 90, 3, 3, 8)[0], range(1, 50), min_size=20)
    assert (found.best, found.k.tolist(), found.method) == (3, [1, 2, 3], "ward")


def test_a_given_method_goes_beyond_ten_small_groups(rng):
    x = np.repeat(np.eye(30), 20, 0) + rng.normal(0, 0.05, (600, 30))
    assert ac.choose_k(x, method="ward").best == 30


def test_mixed_tables_and_mixtures(rng, figures):
    x, planted = groups(rng, 120, 3, 3, 8)
    table = pd.DataFrame(x).assign(kind=np.array(list("abc"))[planted])
    for method, cost in [("average", "height"), ("pam", "cost"), ("mclust", "BIC")]:
        found = ac.choose_k(table, range(1, 5), method=method)
        assert (found.best, found.metric, found.gap) == (3, "gower", None)
        assert list(found.to_frame()) == ["silhouette", cost, "smallest"]
    assert "The groups follow 'kind'" in found.reason
    assert found.cost[2] == ac.mclust(table, range(1, 5)).bic
    assert_array_equal(found.plot().lines[0].get_ydata(), found.silhouette)


@pytest.mark.parametrize("method", ["ward", "kmeans", "pam"])
def test_few_distinct_rows(method):
    assert ac.choose_k([[1.0, 2]] * 5, method=method).k.tolist() == [1]
    found = ac.choose_k([[0.0], [0], [5], [5], [9], [9]] * 3, method=method)
    assert (found.k.tolist(), found.best) == ([1, 2, 3], 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 3}, "range"),
        ({"k": [9]}, "only 4 rows"),
        ({"standardize": True}, "own standardize"),
        ({"method": "kmeans"}, "own method"),
        ({"min_size": 9}, "No cut"),
    ],
)
def test_refusals(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ac.choose_k(ac.hclust([[0], [1], [5], [7]]), **options)


@pytest.mark.parametrize("method", ["ward", "kmeans"])
def test_one_far_row_is_not_the_answer(rng, method):
    x = np.vstack([groups(rng, 300, 3, 3, 7)[0], [[90, 90, 90]]])
    found = ac.choose_k(x, range(1, 6), method=method)
    assert (found.best, "only takes off a few rows" in found.reason) == (4, True)
    x[:300] = rng.normal(size=(300, 3))
    assert ac.choose_k(x, range(1, 6), method=method).best == 1


def test_a_minority_is_a_group(rng):
    x = rng.normal(size=(5000, 5))
    x[:200, 0] += 8
    assert ac.choose_k(x).best == ac.elbow(x, range(1, 5), n_init=2).bend == 2


def test_counts_ratings_and_a_long_tail_are_not_groups(rng):
    for x in rng.poisson(3, (500, 1)), rng.integers(1, 6, (500, 2)), rng.lognormal(size=(900, 1)):
        assert ac.choose_k(x).best == 1


def test_weights_that_are_shares_change_nothing(rng):
    x = groups(rng, 300, 3, 3, 5)[0]
    found = ac.choose_k(x, sample_weight=np.full(300, 1 / 300))
    assert found.best == 3
    assert_allclose(found.silhouette, ac.choose_k(x).silhouette)


@pytest.mark.slow
def test_a_size_that_fails_alone_is_left_out():
    flowers = pd.read_csv(data_file("flower.csv"), index_col=0)
    assert (
        ac.choose_k(flowers, method="mclust").best == ac.mclust(flowers, range(1, 11)).n_components
    )


@pytest.mark.parametrize(("d", "seed"), [(2, 0), (2, 1), (2, 2), (100, 0)])
def test_a_rare_group_beside_one_cloud_makes_two(d, seed):
    x = np.random.default_rng(seed).normal(size=(3000, d))
    x[:20, 0] += 30
    found = ac.choose_k(x)
    assert (found.best, found.smallest[1]) == (2, 20)


def test_survey_weights_do_not_make_a_far_row_a_group(rng):
    x, weights = np.r_[groups(rng, 150, 3, 3, 8)[0], [[300, 0, 0]]], rng.uniform(1000, 4000, 151)
    found, scaled = (
        ac.choose_k(x, method="ward", sample_weight=w) for w in (weights, weights / weights.mean())
    )
    assert found.best == scaled.best == 4
    assert_allclose(found.silhouette, scaled.silhouette)
    assert ac.silhouette(x, found.labels, sample_weight=weights).widths[-1] == 0


@pytest.mark.parametrize(
    "call",
    [ac.choose_k, ac.elbow, ac.mclust, lambda x, k: ac.cutree(ac.hclust(x), k)],
)
def test_a_huge_range_is_refused_before_it_is_spelt_out(rng, call):
    with pytest.raises(ValueError, match=r"over 100,000 numbers|999999999999"):
        call(rng.normal(size=(20, 2)), range(1, 10**12))
