"""The mixed pass on the shapes that its trial lacks, and the calls that it takes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from arrayclust.kernels import portable
from arrayclust.kernels.operands import Densities, Extras


def operands(d, categories, *, full, missing=0.3, n=150, levels=3):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, levels, (n, categories)) + levels * np.arange(categories)
    # Far from zero, and in very different units.
    unit = np.geomspace(1e-6, 1e6, d)
    x = np.column_stack([(1e3 + rng.normal(size=(n, d))) * unit, codes])
    x[rng.random(x.shape) < missing] = np.nan
    whiten = np.tril(rng.random((2, 3, d, d))) + np.eye(d) if full else 1 + rng.random((2, 3, d))
    centre, bias = rng.normal(size=(2, 2, 3, d)) / 4
    constant, noise = np.array([[0, -1, -2], [0, -1, -np.inf]]), np.array([-9.0, -np.inf])
    densities = Densities((1e3 + centre) * unit, whiten / unit, bias, constant, noise)
    blur = rng.random(d) * unit**2
    extras = Extras(-rng.random((2, 3, levels * categories)), rng.random(x.shape[1]), blur)
    return x, rng.random(n), densities, extras


def placed(cupy, x, weight, *fields):
    return cupy.asarray(x), cupy.asarray(weight), *(type(f)(*map(cupy.asarray, f)) for f in fields)


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize(
    ("d", "categories", "options"),
    [(0, 2, {}), (1, 0, {}), (9, 0, {}), (3, 1, {"missing": 0, "levels": 400}), (3, 1, {"n": 1})],
)
def test_the_kernel_equals_the_portable_pass(cuda, cupy, launched, d, categories, options, full):
    given = operands(d, categories, full=full, **options)
    expected, expected_counts = portable.mixed_pass(*given)
    found, counts = cuda.mixed_pass(*placed(cupy, *given))
    assert launched == ["mixed_probabilities", "mixed_moments", "count_levels"]
    for ours, theirs in zip((*found, counts), (*expected, expected_counts), strict=True):
        assert_allclose(ours.get(), theirs, rtol=1e-9)
    likelihoods, _ = cuda.mixed_pass(*placed(cupy, *given), None, False)
    assert_allclose(likelihoods.loglik.get(), expected.loglik, rtol=1e-9)


@pytest.mark.parametrize(("full", "most"), [(False, 20), (True, 40)])
@pytest.mark.parametrize("d", [3, 20])
def test_calls_in_a_pass(cuda, cupy, device, launched, d, full, most):
    given = placed(cupy, *operands(d, 2, full=full))
    device.calls.clear()
    cuda.mixed_pass(*given)
    assert device.calls.total() - device.calls["wait"] < most
    assert device.calls["wait"] <= 1


def test_one_empty_row_does_not_size_the_scratch_of_all(cuda, cupy, launched, monkeypatch):
    x, *others = operands(20, 0, full=True, missing=0, n=300)
    x[150] = np.nan
    monkeypatch.setattr(cuda.mixture, "tile_cells", lambda _: 10_000)
    cuda.mixed_pass(*placed(cupy, x, *others))
    assert launched.count("mixed_moments") == 2
