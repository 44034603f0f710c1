"""Columns in very different units, where eigh and svd lose all but the largest variances.

The oracle is LAPACK's Jacobi SVD, which is accurate under any scaling of the columns.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg.lapack import dgejsv

import arrayclust as ac
from arrayclust.backend.arrays import to_host
from arrayclust.estimators import PCA


def jacobi(x):
    """The squared singular values and the right vectors of a tall matrix."""
    values, _, vectors, scale, _, failed = dgejsv(x, joba=2, jobu=0, jobv=0, jobp=1)
    assert not failed
    return (values * scale[0] / scale[1]) ** 2, vectors


def correlated(rng, n, d):
    return rng.normal(size=(n, d)) @ (np.eye(d) + rng.normal(size=(d, d)) / np.sqrt(4 * d))


# LAPACK changes its method above 25 columns.
@pytest.mark.parametrize(("n", "d"), [(200, 4), (300, 40), (6, 8), (40, 90)])
@pytest.mark.parametrize("units", ["one huge", "spread", "far apart"])
def test_pca(engine, rng, n, d, units):
    powers = {
        "one huge": np.where(np.arange(d) == 2, 12, rng.uniform(-3, 0, d)),
        "spread": rng.uniform(-8, 8, d),
        "far apart": rng.uniform(-60, 60, d),
    }
    x, k = correlated(rng, n, d) * 10 ** powers[units], min(n - 1, d)
    centred = x - x.mean(axis=0)
    exact = jacobi(centred if n > d else centred.T)[0][:k] / (n - 1)
    pcs = ac.pca(engine.asarray(x))
    assert_allclose(pcs.variances[:k], exact, rtol=1e-10)
    assert_allclose(pcs.loadings.T @ pcs.loadings, np.eye(min(n, d)), atol=1e-13)
    assert_allclose(
        np.cov(to_host(pcs.scores)[:, :k].T / exact[:, None] ** 0.5), np.eye(k), atol=1e-7
    )


def test_pca_of_a_repeated_and_a_constant_column_among_large_units(engine, rng):
    x = correlated(rng, 100, 3) * [1, 1e9, 1e-2]
    exact = jacobi((x - x.mean(axis=0)) * [1, np.sqrt(2), 1])[0] / 99
    pcs = ac.pca(engine.asarray(np.column_stack([x, np.full(100, 7), x[:, 1]])))
    assert_allclose(pcs.variances, [*exact, 0, 0], rtol=1e-7, atol=1e-12)
    assert_allclose(pcs.loadings.T @ pcs.loadings, np.eye(5), atol=1e-13)


@pytest.mark.parametrize(
    ("n", "d", "distinct"), [(2000, 5, 2000), (12, 30, 12), (12, 30, 4), (40, 6, 4)]
)
def test_whitening_keeps_every_real_component_and_no_other(engine, rng, n, d, distinct):
    x = (correlated(rng, distinct, d) * np.resize([1, 1e14, 1e-2, 1e6], d))[np.arange(n) % distinct]
    scores = to_host(ac.pca(engine.asarray(x), whiten=True).scores)
    real = np.arange(min(n, d)) < distinct - 1
    assert_allclose(np.cov(scores.T), np.diag(real * 1.0), atol=1e-7)


def test_the_estimators_noise_variance(rng):
    x = correlated(rng, 200, 4) * [1, 1e10, 1e-2, 3]
    exact = jacobi(x - x.mean(axis=0))[0] / 199
    assert_allclose(PCA(2).fit(x).noise_variance_, exact[2:].mean(), rtol=1e-10)


def two_groups(rng, largest):
    groups = [correlated(rng, 60, 4) * rng.uniform(0.5, 2, 4) + shift for shift in (0, 4)]
    return np.vstack(groups) * [1, 1e-3, largest, 1e-2], np.arange(120) // 60


@pytest.mark.parametrize("largest", [1e5, 1e12, 1e40])
def test_one_step_of_eev(engine, rng, largest):
    x, labels = two_groups(rng, largest)
    parts = [jacobi(x[labels == g] - x[labels == g].mean(axis=0)) for g in (0, 1)]
    shared = (parts[0][0] + parts[1][0]) / 120
    exact = np.array([axes * shared @ axes.T for _, axes in parts])
    fit = ac.mclust(engine.asarray(x), init=labels, models="EEV", max_iter=1, tol=0)
    spread = np.sqrt(np.diagonal(exact, axis1=1, axis2=2))
    units = spread[:, :, None] * spread[:, None, :]
    assert_allclose(fit.covariances / units, exact / units, atol=1e-7)


@pytest.mark.parametrize("largest", [1e5, 1e12])
@pytest.mark.parametrize("noise", [False, True])
def test_mixtures_do_not_depend_on_the_order_of_columns(engine, rng, largest, noise):
    x, labels = two_groups(rng, largest)
    options = {"models": ["EEV", "VEV", "EVE", "VVE"], "max_iter": 3, "tol": 0, "noise": noise}
    first, *others = (
        ac.mclust(engine.asarray(x[:, order]), init=labels, **options).bic_table.values
        for order in ([2, 0, 3, 1], [0, 1, 2, 3], [1, 3, 0, 2], [0, 2, 1, 3])
    )
    assert np.isfinite(first).all()
    for other in others:
        assert_allclose(other, first, rtol=1e-10)
