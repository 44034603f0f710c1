import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, norm

import arrayclust as ac
from arrayclust.backend.arrays import to_host
from arrayclust.kernels import cpu, portable
from arrayclust.kernels.operands import Densities
from arrayclust.mixture.model.names import DIAGONAL, FULL
from arrayclust.mixture.starts import as_in_r as mixture_starts

pytestmark = pytest.mark.filterwarnings("ignore:The best fit has")

MODELS = [*DIAGONAL, *FULL]
BELL = norm.ppf((np.arange(100) + 0.5) / 100)
BELLS = np.concatenate([BELL, BELL + 10])


def groups(seed, n=90, d=3, size=3):
    rng = np.random.default_rng(seed)
    labels = np.arange(n) % size
    shapes = rng.normal(size=(size, d, d)) + np.eye(d)
    x = (shapes[labels] @ rng.normal(size=(n, d, 1)))[..., 0] + 2 * rng.normal(size=(size, d))[
        labels
    ]
    return x, labels


def assert_obeys(model, covariances):
    d = covariances.shape[1]
    volume = np.linalg.det(covariances) ** (1 / d)
    unit = covariances / volume[:, None, None]
    if model[0] == "E":
        assert_allclose(volume, volume[0], rtol=1e-9)
    if model[1] == "I":
        assert_allclose(unit - np.eye(d), 0, atol=1e-12)
    if model[1] == "E":
        shape = np.linalg.eigvalsh(unit) if model[2] == "V" else unit
        assert_allclose(shape - shape[0], 0, atol=1e-8)
    if model[2] == "I":
        assert_array_equal(covariances * (1 - np.eye(d)), 0)
    if model[2] == "E":
        assert_allclose(unit @ unit[0], unit[0] @ unit, atol=1e-8)


@pytest.mark.parametrize("model", MODELS)
@settings(max_examples=3)
@given(seed=st.integers(0, 999), d=st.integers(2, 5), noise=st.booleans())
def test_the_likelihood_rises_within_the_model(engine, model, seed, d, noise):
    x, labels = groups(seed, d=d)
    options = {"models": model, "init": labels, "tol": 0, "noise": noise}
    fits = [ac.mclust(engine.asarray(x), max_iter=steps, **options) for steps in (1, 2, 3, 4)]
    assert [fit.n_iter for fit in fits] == [1, 2, 3, 4]
    # Once it has converged it moves by rounding, which depends on the backend's order of sums.
    assert (np.diff([fit.loglik for fit in fits]) > -1e-11 * abs(fits[0].loglik)).all()
    assert_obeys(model, fits[-1].covariances)


@pytest.mark.parametrize("model", ["EVE", "VVE"])
def test_no_turn_of_the_common_axes_is_better(rng, model):
    x, labels = groups(5, d=4)
    x *= [1e3, 1, 1e-2, 1]
    fit = ac.mclust(x, models=model, init=labels, tol=0, max_iter=1)

    def expected_loglik(turn):
        rows = [(x[labels == g] - fit.means[g]) @ turn for g in range(3)]
        return (
            sum(
                np.sum(r * np.linalg.solve(c, r.T).T)
                for r, c in zip(rows, fit.covariances, strict=True)
            )
            / -2
        )

    for step in 10.0 ** -np.arange(2, 8):
        skew = step * rng.normal(size=(4, 4))
        turn = np.linalg.solve(np.eye(4) + skew - skew.T, np.eye(4) - skew + skew.T)
        assert (
            max(expected_loglik(turn), expected_loglik(turn.T)) < expected_loglik(np.eye(4)) + 1e-8
        )


@pytest.mark.parametrize("options", [{}, {"prior": True}, {"noise": True}, {"n_init": 2}])
@pytest.mark.parametrize("d", [1, 3])
def test_whole_weights_equal_repeated_rows(engine, rng, options, d):
    x, weights = groups(1, d=d)[0], rng.integers(1, 4, 90)
    options = {"n_components": [1, 2, 3], "max_iter": 8, "tol": 0, **options}
    weighted = ac.mclust(engine.asarray(x), sample_weight=weights, **options)
    repeated = ac.mclust(np.repeat(x, weights, axis=0), **options)
    assert_allclose(weighted.bic_table.values, repeated.bic_table.values, rtol=1e-7)
    assert_allclose(weighted.icl_table.values, repeated.icl_table.values, rtol=1e-7)


def test_weights_equal_repeated_rows_when_the_start_is_sampled(numpy_engine, rng):
    x, weights = groups(2, n=2600, d=2)[0], rng.integers(1, 4, 2600)
    weighted = ac.mclust(x, 3, models="VVV", sample_weight=weights)
    assert weighted.bic == pytest.approx(
        ac.mclust(np.repeat(x, weights, axis=0), 3, models="VVV").bic, 1e-11
    )


@pytest.mark.parametrize(("offset", "dtype"), [(1e5, np.float32), (1.7e9, float), (1e14, float)])
def test_an_offset_costs_no_digits(engine, offset, dtype):
    x = np.array([0, 1, 2, 10, 11, 12]) + offset
    for model in ("E", "V", "VVV"):
        fit = ac.mclust(engine.asarray(x.astype(dtype)), 2, models=model)
        assert_allclose(fit.means[:, 0] - offset, [1, 11], rtol=1e-12)
        assert_allclose(fit.variances, 2 / 3, rtol=1e-12)


@pytest.mark.parametrize(("unit", "offset"), [(1, 2.0**40), (2.0**-300, 0), (1e7, 0)])
def test_the_search_is_free_of_units_and_offset(numpy_engine, unit, offset):
    x = np.round(groups(3)[0] * 64) / 64
    moved, plain = ac.mclust(x * unit + offset, range(1, 4)), ac.mclust(x, range(1, 4))
    jacobian = 2 * x.size * np.log(unit)
    assert_allclose(moved.bic_table.values + jacobian, plain.bic_table.values, rtol=1e-7)


@pytest.mark.parametrize("unit", [1, 1e-4, 1e-8])
def test_two_bells_in_any_unit(engine, rng, unit):
    fit = ac.mclust(engine.asarray(BELLS * unit))
    assert (fit.model, fit.n_components, fit.n_parameters) == ("E", 2, 4)
    assert_allclose(fit.variances / unit**2, 0.98731, atol=1e-5)
    assert fit.loglik + 200 * np.log(unit) == pytest.approx(-421.140, abs=1e-3)
    assert fit.bic + 400 * np.log(unit) == pytest.approx(-863.473, abs=1e-3)
    beside_noise = np.column_stack([BELLS * unit, rng.permutation(np.tile(BELL, 2)) * 1000])
    fit = ac.mclust(engine.asarray(beside_noise), range(1, 4), models=list(FULL))
    assert_array_equal(to_host(fit.labels), np.repeat([0, 1], 100))


@pytest.mark.parametrize("apart", [1e7, 1e12])
@pytest.mark.parametrize("misplaced", [0, 3])
def test_tight_groups_far_apart(engine, apart, misplaced):
    x = np.concatenate([BELL, BELL + apart])
    init = np.repeat([0, 1], [100 + misplaced, 100 - misplaced])
    fit = ac.mclust(engine.asarray(x), models="V", init=init)
    assert_allclose(fit.variances[:, 0], [BELL.var(), (x[100:] - apart).var()], rtol=1e-9)
    assert ac.mclust(engine.asarray(x), range(1, 4)).n_components == 2


@pytest.mark.parametrize("unit", [1, 1e6, 1e-6])
def test_degenerate_fits_cannot_win(engine, unit):
    x = engine.asarray(np.column_stack([BELLS, 3 * BELLS]) * unit)
    fit = ac.mclust(x, range(1, 4), models=MODELS)
    assert fit.model in DIAGONAL
    assert np.isnan(fit.bic_table.values[:, 6:]).all()
    assert "singular" in fit.bic_table.reasons["VVV", 2]

    ratings = np.repeat([1, 2, 3, 4, 5], [10, 25, 30, 25, 10]) * unit
    table = ac.mclust(engine.asarray(ratings), types="numeric").bic_table
    assert np.isnan(table.values[4:]).all()
    assert np.nanmax(table.values) + 200 * np.log(unit) < -300
    assert "collapsed onto one value of column 0" in table.reasons["E", 5]
    assert "only 5 distinct rows" in table.reasons["V", 6]


def test_a_spike_is_degenerate_unless_there_is_a_prior(engine, rng):
    x = engine.asarray(np.concatenate([rng.normal(5, 1, 100), [0.1 + 0.2] * 30, [0.3] * 30]))
    with pytest.raises(ValueError, match="collapsed"):
        ac.mclust(x, 2, models="V")
    assert ac.mclust(x, 2, models="V", prior=True).variances.min() > 1e-3


@pytest.mark.parametrize("model", MODELS)
def test_a_prior_keeps_the_model_and_rescues_small_groups(model):
    fit = ac.mclust(groups(4, n=9)[0], 3, models=model, prior=True)
    assert_obeys(model, fit.covariances)


def test_given_prior_values():
    x = groups(6, d=2)[0]
    prior = {"shrinkage": 5, "mean": [3, -3], "dof": 7, "scale": [[2, 1], [1, 4]]}
    fit, away = ac.mclust(x, 1, models="VVV", prior=prior), x.mean(axis=0) - prior["mean"]
    assert_allclose(fit.means[0], x.mean(axis=0) - away * 5 / 95)
    scatter = prior["scale"] + 89 * np.cov(x.T) + np.outer(away, away) * 5 * 90 / 95
    assert_allclose(fit.covariances[0], scatter / (90 + 7 + 2 + 2))


@pytest.mark.slow
def test_a_seed_gives_the_same_bits_and_starts_only_improve(numpy_engine):
    x = groups(7, n=2500, d=2)[0]
    first, again, other = (ac.mclust(x, 5, models="VVV", seed=seed) for seed in (0, 0, 1))
    assert_array_equal(first.probabilities, again.probabilities)
    assert first.loglik == again.loglik != other.loglik
    few, many = (ac.mclust(x[:200], range(4, 8), models="EEE", n_init=n).bic_table for n in (1, 5))
    assert (many.values >= few.values).all()
    assert (many.values > few.values + 1).any()


@pytest.mark.cpu
def test_the_number_of_threads_changes_no_bit(monkeypatch):
    x, labels = groups(8, n=60_000)
    with ac.use_backend(kernels=True):
        fits = []
        for threads in (1, 3):
            monkeypatch.setattr("arrayclust.common.threads.THREADS", threads)
            fits.append(ac.mclust(x, models="VVV", init=labels, tol=0, max_iter=3))
    assert_array_equal(fits[0].covariances, fits[1].covariances)


@pytest.mark.parametrize("n", [1, 255, 257, 9000])
@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("moments", [False, True])
def test_the_kernel_equals_the_portable_pass(rng, n, full, weighted, moments):
    x, weight = rng.normal(size=(n, 3)) * 10, rng.random(n) if weighted else None
    whiten = np.tril(rng.normal(size=(2, 4, 3, 3))) if full else rng.random((2, 4, 3))
    constant = np.array([[0, -1, -2, -3], [0, -1, -np.inf, -np.inf]])
    densities = Densities(
        rng.normal(size=(2, 4, 3)), whiten, rng.random((2, 4, 3)), constant, np.array([-np.inf, -9])
    )
    for fused, plain in zip(
        *(run.mixture_pass(x, weight, densities, None, moments) for run in (cpu, portable)),
        strict=True,
    ):
        assert_allclose(fused, plain, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("model", ["VVI", "VEV"])
def test_the_result_is_the_distribution_that_it_reports(engine, model):
    x, new = groups(9)[0], groups(10, n=20)[0]
    fit = ac.mclust(engine.asarray(x), 3, models=model)
    parts = zip(fit.proportions, fit.means, fit.covariances, strict=True)
    log = np.column_stack(
        [np.log(p) + multivariate_normal(m, c).logpdf([*x, *new]) for p, m, c in parts]
    )
    density = logsumexp(log, axis=1)
    z = np.exp(log - density[:, None])
    assert fit.loglik == pytest.approx(density[:90].sum(), 1e-12)
    assert fit.icl == pytest.approx(fit.bic + 2 * np.log(z[:90].max(axis=1)).sum(), 1e-12)
    assert_allclose(to_host(fit.probabilities), z[:90], atol=1e-12)
    assert_allclose(to_host(fit.uncertainty), 1 - z[:90].max(axis=1), atol=1e-12)
    assert_array_equal(to_host(fit.labels), z[:90].argmax(axis=1))
    new = engine.asarray(new)
    assert_allclose(to_host(fit.log_density(new)), density[90:], rtol=1e-12)
    assert_allclose(to_host(fit.predict_proba(new)), z[90:], atol=1e-12)
    assert_array_equal(to_host(fit.predict(new)), z[90:].argmax(axis=1))
    assert type(fit.labels) is type(fit.predict(new)) is type(new)
    assert type(pickle.loads(pickle.dumps(fit)).labels) is type(fit.means) is np.ndarray


@pytest.mark.parametrize("model", ["VVI", "VVV"])
def test_samples_follow_the_fit(model):
    fit = ac.mclust(groups(11)[0], 2, models=model)
    rows, labels = fit.sample(200_000, return_labels=True)
    assert_allclose(np.bincount(labels) / 200_000, fit.proportions, atol=0.005)
    assert_allclose(rows[labels == 1].mean(axis=0), fit.means[1], atol=0.05)
    assert_allclose(
        np.cov(rows[labels == 1].T), fit.covariances[1], atol=0.02 * fit.variances.max()
    )
    assert_array_equal(fit.sample(5, seed=3), fit.sample(5, seed=3))


def test_one_component_is_the_fitted_normal(engine):
    x = groups(12)[0]
    fit = ac.mclust(engine.asarray(x), 1, models="EEV")
    assert_allclose(fit.means[0], x.mean(axis=0))
    assert_allclose(fit.covariances[0], np.cov(x.T, bias=True))


def test_noise(engine, rng):
    x = np.concatenate([rng.normal(size=(150, 2)), rng.uniform(-30, 30, (30, 2))])
    for noise in (True, np.arange(180) >= 150, range(150, 180)):
        fit = ac.mclust(engine.asarray(x), range(3), models="VII", noise=noise, noise_volume=3600)
        assert (fit.n_components, fit.probabilities.shape) == (1, (180, 2))
        assert np.mean((to_host(fit.labels) == -1) == (np.arange(180) >= 150)) > 0.97
        assert fit.proportions.sum() + fit.noise_proportion == pytest.approx(1)
    assert fit.log_density([[1e3, 1e3]])[0] == pytest.approx(np.log(fit.noise_proportion / 3600))
    flat = ac.mclust(engine.asarray(rng.random((300, 2))), range(2), noise=True)
    assert flat.n_components == 0
    assert (to_host(flat.labels) == -1).all()
    assert "noise" in repr(flat)


def test_icl_prefers_fewer_overlapping_groups(rng):
    x = np.concatenate([rng.normal(0, 1, 1000), rng.normal(2.5, 1, 1000)])
    assert [ac.mclust(x, range(1, 4), criterion=c).n_components for c in ("bic", "ICL")] == [2, 1]


@pytest.mark.slow
def test_many_more_columns_than_rows(numpy_engine, rng):
    x = rng.normal(size=(12, 20_000)) + np.arange(12)[:, None] % 2 * 5
    fit = ac.mclust(x, range(1, 4))
    assert fit.bic_table.models == list(DIAGONAL)
    assert_array_equal(fit.labels, np.arange(12) % 2)


@pytest.mark.cpu
def test_memory_beyond_the_answer_does_not_grow():
    x = groups(13, n=400_000, d=8)[0]
    ac.mclust(x[:100_000], 2, models="VVV", tol=0, max_iter=1)
    tracemalloc.start()
    ac.mclust(x, 3, models="VVV", tol=0, max_iter=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # The start's 2,000 x 2,000 costs, or the answer; one n x G x d array would be 77 MB.
    assert peak < 36e6


def test_says_when_to_look_further():
    with pytest.warns(UserWarning, match="largest size tried"):
        assert "largest size" in repr(ac.mclust(BELLS, [1, 2]))
    with pytest.warns(UserWarning, match="not converged after 2 steps"):
        assert not ac.mclust(groups(14)[0], 3, max_iter=2).converged


FRAME = pd.DataFrame(groups(15, d=2)[0], columns=["<a>", "b"])


def test_frames_match_by_name_and_labels_may_be_text():
    fit = ac.mclust(FRAME, init=pd.Series(["x", "y", "z"] * 30))
    assert_array_equal(fit.predict(FRAME[["b", "<a>"]].assign(c="text")), fit.labels)
    assert "<a>" in fit.summary(parameters=True)


def test_the_table_prints_and_converts():
    collapsing = FRAME.assign(**{"<a>": np.arange(90) % 2})
    table = ac.mclust(collapsing, range(1, 4), n_init=1, two_valued="number").bic_table
    assert_array_equal(table.to_frame().loc[[1, 2, 3], table.models], table.values)
    assert table.to_frame("polars").shape == (3, 15)
    assert repr(table).count("*") == 2
    assert "&lt;a&gt;" in table._repr_html_()
    assert "<a>" not in table._repr_html_()
    with pytest.raises(KeyError, match="not tried"):
        table["VVV", 4]


@pytest.mark.parametrize(
    ("table", "options", "error", "message"),
    [
        (FRAME.mask(FRAME["b"][7] == FRAME, np.inf), {}, ValueError, "row 7, column 'b' is inf"),
        (FRAME.assign(c=0.1), {}, ValueError, "column 'c' is constant"),
        (FRAME.assign(c=pd.Timestamp("2020")), {}, ValueError, "column 'c' is constant"),
        (FRAME * 1e200, {}, ValueError, "Rescale"),
        (
            [1, 1, 2, 2, 3],
            {"n_components": 4},
            ValueError,
            "4 components, but only 3 distinct rows",
        ),
        (FRAME, {"n_components": 0}, ValueError, "at least 1"),
        (FRAME, {"n_components": 2.5}, TypeError, "whole number"),
        (FRAME, {"models": "VVX"}, ValueError, "The choices are 'EII'"),
        (FRAME, {"models": "E"}, ValueError, "for one column"),
        (FRAME, {"init": [0, 1]}, ValueError, "each of the 90 rows"),
        (FRAME, {"init": [0, 1] * 45, "n_components": 3}, ValueError, "2 different labels"),
        (FRAME, {"prior": {"dofs": 3}}, ValueError, "Did you mean 'dof'"),
        (FRAME, {"prior": {"scale": [[1, 2], [2, 1]]}}, ValueError, "positive definite"),
        (FRAME, {"noise": [90]}, ValueError, "row 90"),
        (FRAME, {"noise": [0, 1] * 45}, ValueError, "make it boolean"),
        (FRAME, {"noise_volume": 2}, ValueError, "noise=True"),
        (FRAME, {"sample_weight": [1 / 90] * 90}, ValueError, "count as rows"),
        (FRAME, {"tol": -1}, ValueError, "tol"),
    ],
)
def test_bad_input_is_named(table, options, error, message):
    with pytest.raises(error, match=message):
        ac.mclust(table, **options)


def test_ties_that_differ_by_rounding_still_collapse(engine):
    tenths, base = np.repeat([0.1, 0.2, 0.3, 0.4, 0.5], 40), np.arange(200) * 3.7
    narrowed = np.where(np.arange(200) % 2, tenths, tenths.astype(np.float32))
    for values in ((base + tenths) - base, narrowed):
        assert ac.mclust(engine.asarray(values), types="numeric").variances.min() > 1e-4
    tied_and_far = np.repeat([0, 1, 2, 1e8, 1e8 + 1, 1e8 + 2], 30)
    assert_allclose(ac.mclust(engine.asarray(tied_and_far), 2, types="numeric").variances, 2 / 3)


def test_says_when_the_winner_is_odd(rng):
    with pytest.warns(UserWarning, match="labels rows with only"):
        ac.mclust(BELLS, models="E", init=np.arange(200) % 20 == 10, tol=0, max_iter=1)
    assert sorted(np.bincount(ac.mclust(np.append(BELLS, 9999), n_init=5).labels)) == [1, 100, 100]
    with pytest.warns(UserWarning, match="one row each"):
        ac.mclust(rng.normal(size=(5, 3)), 4)


def test_a_leading_model_that_degenerates_gets_other_samples(monkeypatch):
    x, starts, usual = groups(16, n=2600, d=2)[0], [], mixture_starts.partitions_as_in_r
    x[:20] = x[0]

    def first_is_unlucky(sample, sizes, workplace):
        starts.append(sizes)
        spike = (sample.x[:, 0] == x[0, 0]).astype(int)
        return (
            [mixture_starts.Partition(sample.x, sample.weight, spike)]
            if len(starts) == 1
            else usual(sample, sizes, workplace)
        )

    monkeypatch.setattr(
        "arrayclust.mixture.rows.numeric_contents.partitions_as_in_r", first_is_unlucky
    )
    assert np.isfinite(ac.mclust(x, 2, models="VVV", max_iter=1, tol=0).bic)
    assert len(starts) > 1
