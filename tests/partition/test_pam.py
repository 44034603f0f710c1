"""k-medoids."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from r_cases import cases, distances_of
from scipy.spatial.distance import cdist

import arrayclust as ac
from arrayclust.backend.arrays import to_host
from arrayclust.estimators import KMedoids
from arrayclust.partition.pam import search
from arrayclust.partition.pam.swaps import MedoidRows


def assert_is_what_it_says(fit, square, weights):
    to_medoids, labels = square[:, fit.medoids], to_host(fit.labels)
    assert_allclose(fit.distances, to_medoids.min(axis=1), atol=1e-15)
    assert_allclose(fit.distances, to_medoids[np.arange(len(square)), labels], atol=1e-15)
    assert fit.cost == pytest.approx(weights @ to_medoids.min(axis=1))
    assert_allclose(fit.sizes, np.bincount(labels, weights))
    assert_array_equal(labels[fit.medoids], np.arange(fit.k))
    assert_array_equal(labels[np.sort(np.unique(labels, return_index=True)[1])], np.arange(fit.k))


def best_swap(fit, square, weights):
    others = (
        np.delete(square[:, fit.medoids], m, axis=1).min(axis=1, initial=np.inf)
        for m in range(fit.k)
    )
    return min((weights @ np.minimum(square, rest[:, None])).min() for rest in others)


@pytest.mark.parametrize("case", cases("pam"))
def test_as_good_as_r(engine, case):
    fit = ac.pam(distances_of(case, engine), case["k"], n_init=2)
    assert fit.cost <= case["cost"] * (1 + 1e-12)


def test_as_good_as_r_where_the_starts_on_a_sample_are_not():
    rng = np.random.default_rng(6)
    x = (5 * rng.normal(size=(20, 8)))[rng.integers(0, 20, 1380)] + rng.normal(size=(1380, 8))
    # The cost that R's cluster::pam gives. The starts alone end 1.7% higher.
    assert ac.pam(x, 8).cost <= 10606.65515


@given(
    seed=st.integers(0, 999),
    k=st.integers(1, 5),
    metric=st.sampled_from(["euclidean", "gower", "cosine", "braycurtis"]),
)
def test_no_swap_lowers_the_cost(engine, seed, k, metric):
    rng = np.random.default_rng(seed)
    x, weights = rng.integers(1, 5, (25, 3)) * 1.0, rng.choice([0.01, 1, 30], 25)
    if metric == "gower":
        d = ac.gower(engine.asarray(np.where(rng.random(x.shape) < 0.3, np.nan, x)), undefined=0.7)
    else:
        d = ac.dist(engine.asarray(x), metric)
    fit, square = ac.pam(d, k, sample_weight=weights, n_init=1), to_host(d.square())
    assert_is_what_it_says(fit, square, weights)
    assert best_swap(fit, square, weights) >= fit.cost * (1 - 1e-11)


@pytest.mark.parametrize(("d", "k"), [(2, 1), (2, 7), (20, 4), (3, 60)])
@pytest.mark.slow
def test_the_race_ends_near_where_no_swap_gains(engine, monkeypatch, rng, d, k):
    monkeypatch.setattr(search, "MOST_STORED", 0)
    for name, value in {
        "MEDOID_SAMPLE_ROWS": 150,
        "FIRST_PAIRS": 2**14,
        "FIRST_ROWS": 64,
    }.items():
        monkeypatch.setattr(search, name, value)
    x, weights = rng.normal(size=(900, d)), rng.uniform(0.5, 2, 900)
    fit = ac.pam(engine.asarray(x), k, sample_weight=weights, n_init=2)
    assert_is_what_it_says(fit, square := cdist(x, x), weights)
    assert best_swap(fit, square, weights) > fit.cost * 0.997


@pytest.mark.cpu
def test_small_far_groups_get_medoids_in_little_memory(rng):
    x = rng.normal(size=(30_000, 3))
    x[[5, 9000, 20_000]] += 1e4
    x[100:400, 0] += 60
    ac.pam(x[:3000], 3)
    tracemalloc.start()
    fit = ac.pam(x, 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sorted(fit.sizes) == [3, 300, 29_697]
    assert peak < 50 * 2**20


def test_a_mixed_table_with_missing_values(rng, tmp_path, figures):
    group = np.arange(90) % 3
    table = pd.DataFrame(
        {
            "x": group + rng.normal(0, 0.05, 90),
            "$c^$": np.array(list("abc"))[group],
            "y": group * 2.0,
        }
    )
    table = table.mask((rng.random((90, 3)) < 0.2) & [False, True, True]).set_axis(
        [f"$r^{i}^$" for i in range(90)]
    )
    fit = ac.pam(table, 3)
    assert_array_equal(fit.labels, group)
    fit.save(tmp_path / "fit")
    for twin in (fit, ac.load(tmp_path / "fit")):
        assert_array_equal(twin.predict(table.iloc[:, ::-1]), group)
        assert table.index[fit.medoids[0]] in repr(twin)
    fit.plot().figure.canvas.draw()
    with pytest.raises(ValueError, match="New row 1 has no distance"):
        fit.predict(table[:2].mask(np.array([[False] * 3, [True] * 3])))
    estimator = KMedoids(3, random_state=0).fit(table)
    assert_array_equal(estimator.predict(table), group)
    pd.testing.assert_frame_equal(estimator.cluster_centers_, table.iloc[estimator.medoid_indices_])


def test_whole_medoids_of_a_table_with_gaps_keep_its_metric(rng, tmp_path):
    x = rng.normal(size=(2, 8))[np.arange(20) % 2] * rng.uniform(1, 9, (20, 1)) + rng.uniform(
        -50, 50, (20, 1)
    )
    x[2:] += rng.normal(0, 0.1, (18, 8))
    x[2:, :][np.arange(18), np.arange(18) % 8] = np.nan
    weights = np.where(np.arange(20) < 2, 100, 1)
    fit = ac.pam(ac.dist(x, "correlation", missing="pairwise"), 2, sample_weight=weights)
    fit.save(tmp_path / "fit")
    assert fit.medoids.tolist() == [0, 1]
    assert_array_equal(ac.load(tmp_path / "fit").predict(np.nan_to_num(x[:2])), [0, 1])
    assert ac.load(tmp_path / "fit")._examples.condensed() == pytest.approx(
        fit._examples.condensed()
    )


def test_weights_act_as_repeated_rows(rng):
    x, weights = rng.normal(size=(30, 2)), rng.integers(1, 5, 30)
    repeated = ac.pam(np.repeat(x, weights, axis=0), 3, standardize=True)
    assert ac.pam(x, 3, sample_weight=weights, standardize=True).cost == pytest.approx(
        repeated.cost
    )


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_do_not_matter(engine, rng, unit):
    x = rng.normal(size=(40, 2))
    plain, scaled = ac.pam(x, 3), ac.pam(engine.asarray(x * unit), 3)
    assert_array_equal(plain.medoids, scaled.medoids)
    assert scaled.cost / unit == pytest.approx(plain.cost)


def test_given_distances(rng):
    x = rng.normal(size=(40, 2))
    fit = ac.pam(ac.precomputed(square := cdist(x, x)), 4)
    assert_array_equal(fit.medoids, ac.pam(x, 4).medoids)
    with pytest.raises(TypeError, match="Precomputed"):
        fit.predict(x)
    estimator = KMedoids(4, metric="precomputed", random_state=0).fit(square)
    assert_array_equal(estimator.predict(square[:9]), estimator.labels_[:9])


@pytest.mark.parametrize("most_stored", [0, 2000])
def test_given_medoids_are_the_only_start(engine, monkeypatch, most_stored):
    monkeypatch.setattr(search, "MOST_STORED", most_stored)
    # No single swap leads from rows 0 and 5 to a better pair.
    x = engine.asarray(np.array([[0.0, 7], [5, 0], [8, 7], [6, 7], [3, 4], [7, 4]]))
    best, kept = ac.pam(x, 2), ac.pam(x, 2, init=engine.asarray([5, 0]))
    assert sorted(kept.medoids) == [0, 5]
    assert best.cost < kept.cost


@pytest.mark.cpu
@pytest.mark.parametrize(("n", "draws"), [(1200, 400), (3500, 700)])
def test_starts_run_on_a_sample_that_grows_with_the_table(rng, calls, n, draws):
    samples = calls(MedoidRows, "sample")
    ac.pam(rng.normal(size=(n, 2)), 2, n_init=1)
    assert [len(rows.weight) for rows in samples] == [pytest.approx(draws, rel=0.15)]


def test_a_poor_start_is_improved_though_its_rows_coincide():
    x = np.c_[[0, 0, 0, 10, 11, 12, 30, 31, 32]]
    assert ac.pam(x, 3, init=[0, 1, 2]).cost == KMedoids(3, init=range(3)).fit(x).inertia_ == 4
    with pytest.raises(ValueError, match="only 2 rows are distinct"):
        ac.pam(x[:4], 3, init=[0, 1, 3])


@pytest.mark.parametrize(
    ("init", "message"),
    [
        ([0], r"k=2 rows, .* but is of shape \(1,\)"),
        ([[0.0], [1.0]], "positions"),
        ("build", "but is 'build'"),
        ([0, 3], "from 0 to 2"),
        ([0, -1], "position in init"),
        ([0, 1.5], "position in init"),
        ([True, False], "position in init"),
        ([1, 1], "row 1 more than once"),
    ],
)
def test_a_bad_init_is_refused(init, message):
    with pytest.raises((ValueError, TypeError), match=message):
        KMedoids(2, init=init).fit([[0], [1], [5]])


def test_every_row_can_be_a_medoid():
    assert ac.pam([[5], [0], [9]], 3).medoids.tolist() == [0, 1, 2]
    assert ac.pam([[5.0]], 1).cost == 0


@pytest.mark.parametrize(
    ("k", "message"), [(0, "k must"), (3, "only 2 rows are distinct"), (5, "only 4 rows")]
)
def test_too_many_groups(k, message):
    with pytest.raises(ValueError, match=message):
        ac.pam([[0], [0], [1], [1]], k)


def test_a_nearly_empty_row_is_no_medoid(rng):
    x = rng.normal(size=(90, 4)) + 6 * (np.arange(90) % 3)[:, None]
    table = pd.DataFrame(x).assign(island=["a"] * 45 + ["b"] * 45)
    table.iloc[[0, 89], :4] = np.nan
    fit = ac.pam(ac.gower(table, weights={"island": 0.01}), 3)
    assert ac.adjusted_rand_index(fit.labels[1:-1], np.arange(1, 89) % 3) == 1
