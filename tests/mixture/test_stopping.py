"""A search stops once its leader is clear, and only then."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from planted import misfit

import arrayclust as ac
from arrayclust.backend.arrays import to_host
from arrayclust.mixture.em.e_step import MixtureRows
from arrayclust.mixture.search import explore
from arrayclust.mixture.starts import as_in_r

pytestmark = [pytest.mark.cpu, pytest.mark.filterwarnings("ignore:The best fit has")]


def clear_groups(n):
    rng = np.random.default_rng(0)
    return 12 * np.eye(4)[rng.integers(0, 4, n)] + rng.normal(size=(n, 4))


def calls_to(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(a) or function(*a, **k))
    return calls


@pytest.mark.parametrize("model", ["VII", "EEE", "VVV"])
def test_clear_groups_take_one_run_and_give_the_whole_searchs_fit(monkeypatch, model):
    x, passes = clear_groups(300), calls_to(monkeypatch, MixtureRows, "sweep")
    trees = calls_to(monkeypatch, as_in_r, "agglomerate")
    fit = ac.mclust(x, 4, models=model)
    assert (len(passes) <= 5, trees, fit.converged) == (True, [], True)
    monkeypatch.setattr(explore, "is_clear", lambda *_: False)
    whole = ac.mclust(x, 4, models=model)
    assert len(passes) > 20
    assert fit.loglik == pytest.approx(whole.loglik, abs=1e-6)
    assert_array_equal(to_host(fit.labels), to_host(whole.labels))


def test_a_large_table_with_a_clear_leader_has_every_cell_without_rs_start(monkeypatch):
    x, trees = clear_groups(40_000), calls_to(monkeypatch, as_in_r, "agglomerate")
    fit = ac.mclust(x, range(1, 6), types="numeric")
    assert (fit.model, fit.n_components, trees) == ("EII", 4, [])
    assert np.isfinite(fit.bic_table.values).all()


def test_the_cells_of_a_small_table_keep_rs_start_beside_a_clear_leader():
    x, options = clear_groups(100), {"n_components": [2, 3, 4], "models": ["EII", "VVI"]}
    ours, from_r = (ac.mclust(x, n_init=n, **options).bic_table.values for n in ("auto", 1))
    assert (ours >= from_r - 1e-6).all()


@pytest.mark.parametrize(
    ("seed", "margin", "off"),
    [(225, "CHANCE_BIRTH", np.inf), (1235, "UNDERRATED", 1.0), (3132, "HIDDEN_GAIN", 0.0)],
    ids=["two groups in a component", "a tight group in a wide one", "heavy tails"],
)
def test_components_far_apart_need_not_be_the_best_fit(monkeypatch, seed, margin, off):
    x, size, model = misfit(seed)
    fit = ac.mclust(x, size, models=model, types="numeric")
    monkeypatch.setattr(explore, margin, off)
    assert fit.loglik > ac.mclust(x, size, models=model, types="numeric").loglik + 5


def test_a_sample_judges_its_fits_in_few_passes(monkeypatch):
    x, passes = clear_groups(40_000), calls_to(monkeypatch, MixtureRows, "sweep")
    ac.mclust(x, [3, 4], types="numeric")
    fits = [len(densities.centre) for _, densities, _ in passes]
    assert fits.count(1) < len(fits) / 2
