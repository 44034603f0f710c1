"""The default search: it finds planted groups, and is not taken in by chance ones."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from optional import optional
from planted import short_rods, unequal_groups
from r_cases import data_file
from sklearn.datasets import load_breast_cancer, load_digits, make_blobs
from sklearn.mixture import GaussianMixture

import arrayclust as ac
from arrayclust.backend.arrays import to_host
from arrayclust.backend.selection import host
from arrayclust.mixture import driver
from arrayclust.mixture.em.e_step import MixtureRows
from arrayclust.mixture.model.distribution import Distribution
from arrayclust.mixture.model.names import parameter_count

da = optional("dask.array")
pytestmark = pytest.mark.filterwarnings("ignore:The best fit has")


def around(rng, labels, d, spread):
    centres = spread * rng.normal(size=(labels.max() + 1, d))
    return centres[labels] + rng.normal(size=(len(labels), d))


def agreement(fit, labels):
    return ac.adjusted_rand_index(to_host(fit.labels), labels)


def sizes(fit):
    return sorted(np.bincount(to_host(fit.labels)))


@pytest.mark.slow
def test_many_columns(engine):
    x, labels = make_blobs(500, 50, centers=7, center_box=(-2, 2), random_state=0)
    fit = ac.mclust(engine.asarray(x), 7, models="EEE")
    assert agreement(fit, labels) == 1
    assert fit.loglik == pytest.approx(-35_351.3, abs=0.1)


@pytest.mark.slow
def test_many_columns_with_no_options():
    x, labels = make_blobs(500, 50, centers=7, center_box=(-2, 2), random_state=0)
    assert agreement(ac.mclust(x), labels) == 1


@pytest.mark.parametrize("options", [{}, {"n_components": 4, "models": "VVV"}])
@pytest.mark.slow
def test_noise_columns(rng, options):
    labels, x = rng.integers(0, 4, 400), rng.normal(size=(400, 8))
    x[:, 0] += 10 * labels
    assert agreement(ac.mclust(x, **options), labels) == 1


@pytest.mark.parametrize("options", [{}, {"n_components": 8, "models": "VVV"}])
@pytest.mark.slow
def test_unequal_groups(rng, options):
    shares = np.geomspace(400, 1, 8)
    labels = rng.choice(8, 50_000, p=shares / shares.sum())
    x = around(rng, labels, 6, 4)
    fit = ac.mclust(x, **options)
    assert fit.bic >= ac.mclust(x, models=fit.model, init=labels).bic - 1
    assert (fit.n_components, agreement(fit, labels) > 0.99) == (8, True)


def test_rare_groups(rng):
    x = around(rng, rng.integers(0, 3, 100_000), 3, 6)
    x = np.concatenate([x, *(rng.normal(size=(60, 3)) + np.array([0, 0, at]) for at in (30, -30))])
    fit = ac.mclust(x)
    assert (fit.n_components, sizes(fit)[:2]) == (5, [60, 60])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_chance_gains_on_a_sample_do_not_hide_a_rare_group(seed):
    """Splitting a large group gains more on a sample than parting these two does."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(range(5), [70_000, 70_000, 70_000, 25, 30])
    centres = np.array([[0, 0, 0, 0], [9, 0, 0, 0], [0, 9, 0, 0], [0, 0, 12, 0], [0, 0, 12, 9]])
    fit = ac.mclust(centres[labels] + rng.normal(size=(len(labels), 4)))
    assert (fit.n_components, sizes(fit)[:2]) == (5, [25, 30])


def test_one_column(engine, rng):
    x = rng.normal(size=2000) + np.repeat([0, 10, 20], [1800, 100, 100])
    fit = ac.mclust(engine.asarray(x), range(1, 6))
    assert (fit.model, sizes(fit)) == ("E", [100, 100, 1800])
    assert fit.bic == pytest.approx(-7298.3, abs=0.1)


def test_one_wild_value(rng):
    fit = ac.mclust(np.append(rng.normal(size=300) + np.repeat([0, 8, 16], 100), 999))
    assert (sizes(fit), fit.notes) == ([1, 100, 100, 100], [])
    assert fit.bic == pytest.approx(-1579.7, abs=0.1)


@pytest.mark.parametrize("n_init", ["auto", 1])
def test_a_plateau_is_no_summit(rng, n_init):
    labels, x = rng.integers(0, 2, 50_000), rng.normal(size=(50_000, 5))
    x[:, 0] += 2 * labels
    fit = ac.mclust(x, [1, 2], models="EEE", n_init=n_init)
    assert (fit.n_components, fit.converged) == (2, True)
    assert fit.bic == pytest.approx(-744_462.3, abs=0.5)


@pytest.mark.parametrize("model", ["EII", "EEE", "VVI", "VEV", "VVV"])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_converged_is_near_the_limit(model, seed):
    rng = np.random.default_rng(seed)
    x, start = around(rng, np.arange(1500) % 3, 3, 1.5), rng.integers(0, 3, 1500)
    fit = ac.mclust(x, models=model, init=start)
    limit = ac.mclust(x, models=model, init=start, tol=1e-12, max_iter=10_000)
    assert fit.converged
    assert 0 <= limit.loglik - fit.loglik + 1e-9 < 0.5


@pytest.mark.parametrize("model", ["VVI", "VVV"])
@pytest.mark.slow
def test_wide_groups_under_a_model_that_k_means_starts_badly(rng, model):
    labels = np.repeat(range(12), np.geomspace(900, 150, 12).astype(int))
    x = around(rng, labels, 30, 1.2)
    fit = ac.mclust(x, 12, models=model)
    assert fit.loglik >= ac.mclust(x, models=model, init=labels).loglik - 1


@pytest.mark.slow
def test_digits_beside_scikit_learn():
    x = ac.pca(load_digits().data, 20).scores
    peer = GaussianMixture(10, covariance_type="tied", n_init=3, random_state=0).fit(x)
    assert ac.mclust(x, 10, models="EEE").loglik > peer.score(x) * len(x)


@pytest.mark.parametrize("seed", [401, 402, 455], ids=["swaps", "patience", "K-means runs"])
def test_short_rods_side_by_side(seed):
    x, labels, model = short_rods(np.random.default_rng(seed))
    fit = ac.mclust(x, int(labels.max()) + 1, models=model)
    assert fit.loglik > ac.mclust(x, models=model, init=labels).loglik - 1


@pytest.mark.parametrize(
    ("device", "model", "size"),
    [("search.explore.WIDEST", "VVV", 5), ("starts.split_merge.PATCHES", "EEE", 30)],
)
@pytest.mark.slow
def test_a_real_table_is_fitted_worse_without_a_device(monkeypatch, device, model, size):
    x = ac.pca(np.log1p(load_breast_cancer().data), 20).scores
    fit = ac.mclust(x, size, models=model)
    monkeypatch.setattr(f"arrayclust.mixture.{device}", 0)
    assert fit.loglik > ac.mclust(x, size, models=model).loglik + 20


def test_a_samples_second_best_fit_may_be_the_best_on_all_rows():
    x, labels, model = unequal_groups(np.random.default_rng(212))
    fit = ac.mclust(x, int(labels.max()) + 1, models=model)
    assert fit.loglik > ac.mclust(x, models=model, init=labels).loglik - 1


def test_a_cell_does_not_fail_for_one_bad_start():
    setosa = pd.read_csv(data_file("iris.csv")).iloc[:50, :4]
    for x, size in ((np.random.default_rng(20).normal(size=(100, 2)), 5), (setosa, 2)):
        with pytest.raises(ValueError, match="No mixture could be fitted"):
            ac.mclust(x, size, types="numeric", models="VVV", n_init=1)
        fit = ac.mclust(x, size, types="numeric", models="VVV")
        assert (fit.converged, fit.bic_table.overfitted) == (True, [])


@pytest.mark.parametrize("n_init", ["auto", 1])
def test_an_overfitted_fit_is_marked_and_cannot_win(tmp_path, figures, n_init):
    fit = ac.mclust(pd.read_csv(data_file("swiss.csv")), types="numeric", n_init=n_init)
    table = fit.bic_table
    assert (fit.model, fit.n_components) == table.top(1)[0][:2] == ("EEE", 3)
    assert ("EEV", 9) in table.overfitted
    assert table["EEV", 9] > fit.bic
    for text in (repr(table), table._repr_html_()):
        assert f"{table['EEV', 9]:.1f}!" in text
    assert f"of 126 fits: {len(table.reasons)} failed, {len(table.overfitted)} over" in repr(fit)
    singular = sum("singular" in reason for reason in table.reasons.values())
    assert f"{singular} failed: a covariance is singular" in repr(fit)
    assert "overfitted" in fit.plot().get_legend_handles_labels()[1]
    fit.save(tmp_path / "fit")
    assert repr(ac.load(tmp_path / "fit").bic_table) == repr(table)


@pytest.mark.parametrize("shape", [(500, 1), (15, 4), (25, 8), (30, 20), (6000, 3)])
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_one_normal_cloud_is_one_component(shape, seed):
    rng, d = np.random.default_rng(seed), shape[1]
    assert ac.mclust(rng.normal(size=shape) @ rng.normal(size=(d, d))).n_components == 1


@pytest.mark.slow
def test_a_dozen_normal_values_seldom_split():
    """The manual says 2 to 6 in a hundred, and a dozen rows are the worst."""
    fits = (ac.mclust(np.random.default_rng(seed).normal(size=12)) for seed in range(100))
    assert sum(fit.n_components > 1 for fit in fits) <= 6


def test_a_few_rows_in_clear_groups_are_not_one_cloud():
    assert sizes(ac.mclust([0, 1, 2, 10, 11, 12])) == [3, 3]


def test_common_axes_cannot_hide_a_component_on_one_value(rng):
    x = rng.normal(size=(600, 3)) @ rng.normal(size=(3, 3)) * [1, 1e3, 1]
    x[:40, 1] = 0
    x[:40, 0] += 30
    for model in ("EVE", "VVE"):
        with pytest.raises(ValueError, match="collapsed onto one value of column 1"):
            ac.mclust(x, types="numeric", models=model, init=np.arange(600) < 40, max_iter=3)


@pytest.mark.parametrize("digits", [15, 6, 2])
@pytest.mark.parametrize("unit", [1, 1e-7])
def test_a_dependent_column_is_named(rng, digits, unit):
    x = rng.normal(size=(500, 3)) + np.arange(500)[:, None] % 2 * 8
    frame = pd.DataFrame(x, columns=[*"abc"]).eval("total = a + c").round(digits) * unit
    with pytest.raises(ValueError, match="'total' depends exactly on column 'a', column 'c'"):
        ac.mclust(frame)
    assert ac.mclust(frame, 2, models="VVI").n_components == 2
    assert ac.mclust(frame, 2, prior=True).n_components == 2


def test_nearly_singular_tables_have_no_dependent_column(rng):
    x = rng.normal(size=(200, 2))
    far_apart, wild = x + 1e9 * (np.arange(200)[:, None] % 2), np.vstack([x, [1e12, 1e12]])
    correlated = (x[:, :1] + 0.05 * x).round(2)
    assert [ac.mclust(t, [1, 2]).n_components for t in (far_apart, wild, correlated)] == [2, 2, 1]


@pytest.mark.parametrize("far", [1e7, 1e9])
def test_far_rows_in_some_columns_are_no_dependence(rng, far):
    x = rng.normal(size=(400, 4))
    apart, wild = x.copy(), x.copy()
    apart[200:, :2] += far
    wild[0, :2] = far
    assert [sizes(ac.mclust(t, [1, 2])) for t in (apart, wild)] == [[200, 200], [1, 399]]
    wild[:, 3] = wild[:, 0] + wild[:, 2]
    with pytest.raises(ValueError, match="column 3 depends exactly on column 0, column 2,"):
        ac.mclust(wild)


def test_a_rare_difference_of_several_steps_is_not_rounding(rng):
    whole = rng.integers(0, 100, 1000)
    assert ac.mclust(np.column_stack([whole, whole + 4 * (rng.random(1000) < 0.01)]), 1).converged


@pytest.mark.parametrize(
    ("n", "d", "far"), [(60, 2, 4), (300, 2, 5), (20_000, 4, 3), (300, 2, 1), (20_000, 4, 1)]
)
@pytest.mark.slow
def test_a_few_far_rows_do_not_disqualify_unequal_volumes(rng, n, d, far):
    x = rng.normal(size=(n, d))
    x[: n // 2] = 3 * x[: n // 2] + 20
    x[:far] += 200
    fit = ac.mclust(x)
    assert (fit.model[0], sizes(fit)) == ("V", [far, n // 2 - far, n // 2])


@pytest.mark.parametrize(
    ("d", "columns", "jitter"),
    [(1, slice(None), 0), (3, slice(None), 0), (3, 0, 0), (8, slice(None), 1)],
)
def test_rows_that_share_a_code_do_not_sink_unequal_covariances(rng, d, columns, jitter):
    x = rng.normal(size=(600, d))
    x[300:] = x[300:] @ (rng.normal(size=(d, d)) + 4 * np.eye(d)) + 40
    x[:6, columns] = 999 + jitter * x[:6, columns]
    fit = ac.mclust(x, range(2, 6), models=["EEE", "VVV"])
    assert (fit.model[0], sizes(fit)) == ("V", [6, 294, 300])


@pytest.mark.parametrize("coded", [49, 80, 600])
def test_no_fit_fails_however_many_rows_share_a_code(rng, coded):
    x = rng.normal(size=(1000, 2))
    x[::2] = x[::2] @ [[3, 2], [0, 3]] + 30
    x[:coded] = 999
    fit = ac.mclust(x, 3, models=["VII", "VVI", "VVE", "VVV"])
    assert fit.bic_table.reasons == {}
    assert agreement(fit, np.where(np.arange(1000) < coded, 2, np.arange(1000) % 2)) == 1


def test_huge_weights(rng):
    x = rng.normal(size=(6000, 2)) + np.arange(6000)[:, None] % 2 * 9
    fit = ac.mclust(x, 2, models="VVV", sample_weight=np.full(6000, 1e12))
    assert sizes(fit) == [3000, 3000]


def three_groups(n):
    rng = np.random.default_rng(1)
    return around(rng, rng.choice(3, n, p=[0.7, 0.29, 0.01]), 3, 5)


SOME = {"n_components": range(1, 5), "models": ["EII", "VVI", "EEE", "VVV"]}


def test_every_cell_is_the_likelihood_of_its_parameters_on_all_rows(monkeypatch):
    x, seen, winner = three_groups(60_000), {}, driver.best_mixture
    monkeypatch.setattr(driver, "best_mixture", lambda *a: seen.update(a[1]) or winner(*a))
    fit = ac.mclust(x, **SOME)
    table, coding = fit.bic_table, fit._distribution.coding
    assert len(table.unpolished) > 5
    assert (fit.model, fit.n_components) not in table.unpolished
    for (model, size), found in seen.items():
        own = found.outcome.parameters
        own = own._replace(covariance=own.covariance.repeat(size // own.covariance.shape[1], 1))
        loglik = Distribution(own, None, coding).evaluate(x, None, host())
        count = parameter_count(model, size, 3)
        if model in table.models:
            assert table[model, size] == pytest.approx(
                2 * loglik[:, -1].sum() - count * np.log(60_000), rel=1e-11
            )
    assert f"{table['VVV', 2]:.0f}~" in repr(table)
    alone = ac.mclust(x, 2, models="VVV")
    assert (alone.converged, alone.bic_table.unpolished) == (True, [])
    assert alone.bic >= table["VVV", 2]


@pytest.mark.slow
def test_only_contenders_pass_over_all_rows_again(monkeypatch):
    x, passes, sweep = three_groups(200_000), [], MixtureRows.sweep

    def counted(rows, densities, extras, **options):
        passes.append(len(densities.centre) * (rows.x.shape[0] == len(x)))
        return sweep(rows, densities, extras, **options)

    monkeypatch.setattr(MixtureRows, "sweep", counted)
    fit = ac.mclust(x)
    assert fit.n_components == 3
    assert 100 < sum(passes) < 3 * fit.bic_table.values.size


@pytest.mark.slow
def test_the_race_is_the_same_on_every_engine(engine):
    x = three_groups(12_000)
    fit = ac.mclust(engine.asarray(x), **SOME)
    with ac.use_backend(kernels=False):
        assert_allclose(fit.bic_table.values, ac.mclust(x, **SOME).bic_table.values, rtol=1e-6)


@pytest.mark.cpu
@pytest.mark.slow
def test_the_race_ignores_chunks_units_and_how_repeats_are_given(rng):
    x, counts = three_groups(20_000), rng.integers(1, 4, 20_000)
    repeated = np.repeat(x, counts, axis=0)
    expected = ac.mclust(repeated, **SOME).bic_table.values
    weighted = ac.mclust(x, sample_weight=counts, **SOME).bic_table.values
    chunked = ac.mclust(da.from_array(repeated, (9001, 3)), **SOME).bic_table.values
    moved = ac.mclust(repeated * 1e-5 + 7, **SOME).bic_table.values
    for found in (weighted, chunked, moved + 2 * repeated.size * np.log(1e-5)):
        assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize("d", [3, 20])
@pytest.mark.parametrize("apart", [3, 1e7])
def test_a_shared_covariance_is_exact_however_far_apart_the_groups(engine, rng, d, apart):
    labels = np.arange(300) % 3
    x = around(rng, labels, d, apart) @ (np.eye(d) + 0.1)
    options = {"models": "EEE", "init": labels, "tol": 0}
    last, fit = (ac.mclust(engine.asarray(x), max_iter=steps, **options) for steps in (3, 4))
    z, away = to_host(last.probabilities), x[:, None] - fit.means
    assert fit.loglik == pytest.approx(to_host(fit.log_density(x)).sum(), rel=1e-9)
    assert_allclose(fit.covariances[0], np.einsum("ng,nga,ngb->ab", z, away, away) / 300, atol=1e-7)
