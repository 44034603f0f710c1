import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from r_cases import cases, frame_of

import arrayclust as ac
from arrayclust.backend.arrays import to_host


@pytest.mark.parametrize("case", cases("pca"))
def test_equals_prcomp(engine, case):
    pcs = ac.pca(engine.asarray(frame_of(case).to_numpy(float)), standardize=case["standardize"])
    expected = {key: np.array(value) for key, value in case["prcomp"].items()}
    signs = np.sign(np.sum(pcs.loadings * expected["loadings"], axis=0))
    assert_allclose(pcs.variances, expected["sdev"] ** 2, rtol=1e-11)
    assert_allclose(pcs.center, expected["center"])
    assert_allclose(pcs.loadings * signs, expected["loadings"], atol=1e-11)
    assert_allclose(to_host(pcs.scores)[:10] * signs, expected["scores_head"], rtol=1e-8)
    assert (pcs.loadings.max(axis=0) > -pcs.loadings.min(axis=0)).all()


RECTANGLE = np.tile([[2, 1], [2, -1], [-2, 1], [-2, -1]], (10, 1)) @ [[0.6, 0.8], [-0.8, 0.6]]


@pytest.mark.parametrize(("offset", "dtype"), [(1e4, np.float32), (1e10, float)])
def test_an_offset_and_a_null_direction(engine, offset, dtype):
    x = (RECTANGLE + offset).astype(dtype)
    pcs = ac.pca(engine.asarray(x))
    assert_allclose(pcs.variances, [160 / 39, 40 / 39], rtol=1e-3)
    assert_allclose(pcs.loadings[:, 0], [0.6, 0.8], atol=1e-3)
    with_sum = np.column_stack([x, (RECTANGLE.sum(axis=1) * 1.1 + 2 * offset).astype(dtype)])
    white = to_host(ac.pca(engine.asarray(with_sum), whiten=True).scores)
    assert_allclose(np.cov(white.T), np.diag([1, 1, 0]), atol=1e-9)


def test_small_components_survive_beside_large_units(engine, rng):
    x = rng.normal(size=(200, 4)) @ rng.normal(size=(4, 4)) * [1e-3, 1e8, 1, 1e-2]
    exact = np.linalg.svd((x - x.mean(axis=0))[:, [1, 2, 3, 0]], compute_uv=False) ** 2 / 199
    assert_allclose(ac.pca(engine.asarray(x)).variances, exact, rtol=1e-5)


@pytest.mark.parametrize("shape", [(8, 300), (8, 8), (40_000, 8)])
def test_tall_and_wide_tables(engine, rng, shape):
    x = rng.normal(size=shape) * rng.uniform(1, 3, shape[1])
    pcs, centred = ac.pca(engine.asarray(x + 1e6)), x - x.mean(axis=0)
    exact = np.linalg.svd(centred, compute_uv=False) ** 2 / (len(x) - 1)
    assert_allclose(pcs.variances, exact, rtol=1e-8, atol=1e-15)
    assert pcs.shares.sum() == pytest.approx(1)
    assert_allclose(to_host(pcs.inverse_transform(pcs.scores)), x + 1e6, rtol=1e-14)


def test_choosing_how_many(rng):
    x = rng.normal(size=(500, 4)) * [10, 3, 1, 0.1]
    assert ac.pca(x, 0.95).loadings.shape == ac.pca(x, 2).loadings.shape == (4, 2)
    assert_allclose(ac.pca(x, 2).shares, ac.pca(x).shares[:2])
    with pytest.raises(ValueError, match="only 4 components"):
        ac.pca(x, 5)


def beside_a_sentinel(rng, shape, sentinel):
    x = rng.normal(size=shape) * np.linspace(3, 1, shape[1])
    x[0] = sentinel
    return x


HARD_FOR_COVARIANCES = {
    "a sentinel": lambda rng: beside_a_sentinel(rng, (200, 3), 999999999),
    "a small one": lambda rng: beside_a_sentinel(rng, (200, 3), 99999),
    "many rows": lambda rng: beside_a_sentinel(rng, (50_000, 6), -1e12),
    "many columns": lambda rng: beside_a_sentinel(rng, (10, 30), 999999999),
    "a constant too": lambda rng: np.c_[np.ones(200), beside_a_sentinel(rng, (200, 3), 1e9)],
    "far groups": lambda rng: rng.normal(size=(200, 4)) + np.arange(200)[:, None] % 2 * 1e9,
    "nearly dependent": lambda rng: (
        rng.normal(size=(300, 6))
        * np.logspace(0, -10, 6)
        @ np.linalg.qr(rng.normal(size=(6, 6)))[0]
    ),
}


@pytest.mark.parametrize("make", HARD_FOR_COVARIANCES.values(), ids=HARD_FOR_COVARIANCES)
@pytest.mark.parametrize("standardize", [False, True])
def test_equals_an_svd_where_a_covariance_loses_components(engine, rng, make, standardize):
    x = make(rng)
    centred = x - x.mean(axis=0)
    if standardize:
        centred /= np.where(x.std(axis=0) > 0, x.std(axis=0, ddof=1), 1)
    _, singular, axes = np.linalg.svd(centred, full_matrices=False)
    k = int(np.sum(singular > 1e-14 * singular[0]))
    pcs = ac.pca(engine.asarray(x), standardize=standardize)
    assert_allclose(pcs.variances[:k], singular[:k] ** 2 / (len(x) - 1), rtol=1e-5)
    assert_allclose(abs(np.sum(pcs.loadings * axes.T, axis=0))[:k], 1, atol=1e-7)
    assert_allclose(to_host(pcs.scores).var(axis=0, ddof=1)[:k], pcs.variances[:k], rtol=1e-5)
    two = ac.pca(engine.asarray(x), 2, standardize=standardize)
    assert_allclose(two.variances, pcs.variances[:2], rtol=1e-8)


def test_an_ordinary_table_is_read_once(rng, monkeypatch):
    monkeypatch.setattr("arrayclust.projection.roots.over_chunks", None)
    x = np.c_[rng.normal(size=(99, 3)) @ rng.normal(size=(3, 3)) * [1e9, 1, 1e-9], np.ones(99)]
    assert np.count_nonzero(ac.pca(x).variances) == 3
    shares = rng.dirichlet(np.ones(6), 99)
    assert_allclose(ac.pca(shares, 3).variances, np.linalg.eigvalsh(np.cov(shares.T))[:2:-1])


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([[1, 2], [3, np.nan], [0, 1]], "row 1, column 1 is missing"),
        (np.ones((3, 2)), "constant"),
        ([[1, 2]], "2 rows"),
    ],
)
def test_bad_input_is_named(engine, x, message):
    with pytest.raises(ValueError, match=message):
        ac.pca(engine.asarray(x))


def test_names_and_plots(figures):
    pcs = ac.pca(pd.DataFrame(RECTANGLE, columns=["$a{$", "b"]))
    assert pcs.to_frame().loc["b", "PC1"] == pytest.approx(0.8)
    assert "80.0%" in repr(pcs)
    assert_allclose([bar.get_height() for bar in pcs.plot("scree").patches], [0.8, 0.2])
    axes = pcs.plot("loadings")
    axes[0].figure.savefig(io.BytesIO())
    assert_allclose([[bar.get_height() for bar in ax.patches] for ax in axes], pcs.loadings.T)


@pytest.mark.parametrize("case", cases("pca", lambda case: case["id"] == "loans_default"))
def test_income_dominates_the_loans(case):
    found = ac.dominant_variables(frame_of(case))
    assert found.dominant[0] == "annual_inc"
    assert "standardize=True" in repr(found)
    assert ac.dominant_variables(ac.scale(frame_of(case))).dominant == []


@pytest.mark.parametrize("d", [3, 20, 400])
def test_two_volatile_columns_are_named(engine, rng, d):
    x = rng.normal(size=(600, d)) * [1, 8, 10, *[1] * (d - 3)]
    found = ac.dominant_variables(engine.asarray(x))
    assert found.dominant == [2, 1]
    assert_allclose(found.to_frame()["variance"], x.var(axis=0) / x.var(axis=0).sum())
    assert_allclose(found.component_shares.sum(axis=0), 1)
