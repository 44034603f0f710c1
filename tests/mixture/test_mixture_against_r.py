import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from r_cases import cases, frame_of

import arrayclust as ac
from arrayclust.backend.arrays import to_host
from arrayclust.mixture.rows.samples import draw
from arrayclust.mixture.starts.as_in_r import partitions_as_in_r

pytestmark = pytest.mark.filterwarnings("ignore:The best fit has")


def fit(case, engine, **options):
    x, init = engine.asarray(frame_of(case).to_numpy(float)), np.array(case["z"]) - 1
    return ac.mclust(
        x, types="numeric", models=case["model"], init=init, prior=bool(case["prior"]), **options
    )


def assert_parameters(found, expected, rtol):
    spread = np.sqrt(np.diagonal(expected["sigma"], axis1=1, axis2=2))
    assert_allclose(found.proportions, expected["pro"][: found.n_components], atol=rtol)
    assert_allclose((found.means - expected["mean"]) / spread, 0, atol=rtol)
    relative = (found.covariances - expected["sigma"]) / spread[:, None] / spread[..., None]
    assert_allclose(relative, 0, atol=rtol)


def has_one_answer(case):
    """A group with fewer rows than columns has no one best orientation."""
    return case["model"] != "VVE" and not (
        case["id"].startswith("iris_small") and case["model"][-1] in "EV" and case["model"] != "EEE"
    )


def is_like_rs_mstep(case):
    """Under a prior, R's own mstep and me differ for these; we follow me (docs/mixtures.md)."""
    return not (case["prior"] and case["model"] in ("EII", "EEI", "EVI", "EEV"))


@pytest.mark.parametrize(
    "case", cases("mclust_em", lambda c: c["mstep"] and has_one_answer(c) and is_like_rs_mstep(c))
)
def test_one_step_equals_rs(engine, case):
    found = fit(case, engine, tol=0, max_iter=1)
    # R's iterations for these two stop short of the maximum.
    short = case["model"] in ("EVE", "VEE")
    assert_parameters(found, case["mstep"]["parameters"], 1e-3 if short else 1e-6)
    assert found.loglik == pytest.approx(case["mstep"]["estep_loglik"], abs=2e-3 if short else 1e-5)


@pytest.mark.parametrize("case", cases("mclust_em", has_one_answer))
def test_convergence_equals_rs(engine, case):
    found, expected = fit(case, engine, tol=1e-11), case["me_tight"]
    assert found.n_parameters == case["n_params"]
    if case["prior"] and case["model"] in ("EII", "EEI"):
        # R drops the prior's scale for EII, and its pull on the means for EEI.
        assert found.loglik == pytest.approx(expected["loglik"], abs=0.07)
        return
    assert found.bic == pytest.approx(expected["bic"], abs=1e-5)
    assert_parameters(found, expected["parameters"], 1e-3)
    assert_array_equal(to_host(found.labels) + 1, expected["classification"])


@pytest.mark.parametrize(
    "case", cases("mclust_em", lambda c: c["model"] == "VVE" and c["me_tight"]["loglik"])
)
def test_vve_is_at_least_as_likely_as_rs(engine, case):
    found = fit(case, engine, tol=1e-9)
    assert found.loglik >= max(case["me_tight"]["loglik"], case["me_default"]["loglik"])
    assert found.n_parameters == case["n_params"]


@pytest.mark.parametrize(
    "case", cases("mclust_em", lambda c: c["id"][-9:] in ("group/EVV", "group/VVV"))
)
def test_a_group_too_small_for_its_covariance_fails(engine, case):
    with pytest.raises(ValueError, match=r"singular.*prior=True"):
        fit(case, engine)


@pytest.mark.parametrize("case", cases("mclust_bic", lambda case: "faithful" not in case["id"]))
def test_starts_equal_rs(case):
    x = frame_of(case).to_numpy(float)[np.array(case["subset"]) - 1 if case["subset"] else ...]
    sample = draw(x, None, None, 2000, np.random.default_rng(0))
    # For its second-last merge of the wreath, R takes a pair that its criterion ranks second.
    sizes = [int(size) for size in case["init"] if case["id"] != "wreath" or int(size) > 3]
    for size, start in zip(sizes, partitions_as_in_r(sample, sizes), strict=True):
        label_of = {tuple(row): label + 1 for row, label in zip(start.x, start.labels, strict=True)}
        assert [label_of[tuple(row)] for row in x] == case["init"][str(size)]


def search(case, asarray=np.asarray, **options):
    noise = case["noise"] and np.array(case["noise"]) - 1
    x = asarray(frame_of(case).to_numpy(float))
    return ac.mclust(x, types="numeric", prior=case["prior"], noise=noise, **options)


@pytest.mark.parametrize("case", cases("mclust_bic"))
def test_the_search_from_rs_start_is_as_good_as_rs(engine, case):
    found = search(case, engine.asarray, n_init=1)
    assert found.bic_table.models == case["models"]
    # R stops after slightly more steps on some, which is worth less than this.
    assert found.bic >= case["best"]["bic"] - 1e-4
    ours = np.array([[found.bic_table[m, g] for m in case["models"]] for g in case["G"]])
    theirs = np.array(case["bic"], dtype=float)
    compared = np.array(case["stable"]) & ~np.isnan(theirs)
    # Above 2,000 rows R's start is its own random sample.
    assert case["subset"] or np.mean((ours >= theirs - 0.5)[compared]) >= 0.9
    if not case["id"].startswith("loans"):
        assert (found.model, found.n_components) == (case["best"]["model"], case["best"]["G"])
    if case["id"] == "iris":
        assert found.icl == pytest.approx(case["best"]["icl"], abs=1e-3)
        assert_array_equal(to_host(found.labels) + 1, case["best"]["classification"])


@pytest.mark.parametrize("case", cases("mclust_bic"))
@pytest.mark.slow
def test_the_default_search_keeps_rs_winner_or_clearly_beats_it(case):
    found, alone, best = search(case), search(case, n_init=1), case["best"]
    assert found.bic >= max(best["bic"] - 1e-4, alone.bic - 1e-6)
    if not case["subset"]:
        fitted = ~np.isnan(alone.bic_table.values)
        assert (found.bic_table.values >= alone.bic_table.values - 1e-6)[fitted].all()
    if case["id"] in ("wreath", "thyroid"):
        assert found.bic > best["bic"] + 10
    elif not case["id"].startswith("loans"):
        assert (found.model, found.n_components) == (best["model"], best["G"])
