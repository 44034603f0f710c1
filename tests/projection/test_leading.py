"""A few components of many columns equal those of a whole SVD."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import arrayclust as ac
from arrayclust.backend.arrays import to_host
from arrayclust.projection import leading


@pytest.mark.parametrize("shape", ["tall", "wide", "few factors", "repeated", "units"])
def test_leading_components_equal_the_svds(engine, monkeypatch, calls, rng, shape):
    monkeypatch.setattr(leading, "LANCZOS_BLOCK", 2)
    monkeypatch.setattr(leading, "LARGEST_BASIS", 0.9)
    x = rng.normal(size=(210, 420) if shape == "wide" else (420, 210)) + 1e3
    if shape == "few factors":
        x = x[:, :3] @ rng.normal(size=(3, 210))
    elif shape == "repeated":
        # More copies of the largest eigenvalue than Lanczos can see, at first.
        x = np.linalg.qr(x - x.mean(axis=0))[0] * [*[9] * 5, *np.geomspace(8, 1e-3, 205)]
    elif shape == "units":
        x[:, 0] *= 1e9
    found, fit = calls(leading, "_by_lanczos"), ac.pca(engine.asarray(x), 6)
    x = x - x.mean(axis=0)
    x -= x.mean(axis=0)
    sizes = np.linalg.svd(x, compute_uv=False) ** 2
    assert len(found) == 1
    assert found[0] is not None or shape in ("few factors", "units")
    assert_allclose(fit.variances * (len(x) - 1), sizes[:6], rtol=1e-10, atol=1e-28 * sizes[0])
    assert_allclose(fit.shares, sizes[:6] / sizes.sum(), rtol=1e-10, atol=1e-28)
    assert_allclose(fit.loadings.T @ fit.loadings, np.eye(6), atol=1e-13)
    assert_allclose(to_host(fit.scores).var(axis=0, ddof=1), fit.variances, rtol=1e-9, atol=1e-20)


def test_a_huge_constant_column_whitens_nothing_away(rng):
    x = rng.normal(size=(500, 200))
    x[:, 5] = 9.97e36
    assert_allclose(to_host(ac.pca(x, 3, whiten=True).scores).std(axis=0, ddof=1), 1)


def test_a_missed_eigenvalue_is_noticed(engine):
    scatter = engine.asarray(np.diag([9.0, 9, 9, 5, 1]))
    for columns, is_whole in ([0, 1, 2, 3], True), ([0, 1], True), ([0, 1, 3], False):
        values = engine.asarray(np.array([9.0, 9, 9, 5])[columns])
        found = values, engine.asarray(np.eye(5)[:, columns])
        assert leading._misses_none(scatter, found) == is_whole
