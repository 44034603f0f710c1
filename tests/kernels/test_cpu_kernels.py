"""The Numba kernels, on the trials that the CUDA kernels must pass."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from arrayclust.backend.selection import host
from arrayclust.kernels import cpu, portable, trials
from arrayclust.kernels.interface import Primitives
from arrayclust.kernels.operands import Densities

pytestmark = pytest.mark.cpu


def case_of(trial):
    name = f"{trial.function}-{trial.measure.__name__}"
    # These take longest to compile.
    is_slow = name in ("nearest_cluster-Minkowski", "nearest_cluster-Arc")
    return pytest.param(trial, id=name, marks=[pytest.mark.slow] if is_slow else [])


@pytest.mark.parametrize("trial", [case_of(trial) for trial in trials.TRIALS])
def test_numba_kernel_equals_the_portable_primitive(trial):
    for shape in [(7, 2), (300, 5), (270, 35)]:
        assert trials.disagreement(trial, getattr(cpu, trial.function), host(), *shape) is None


def test_every_primitive_has_a_trial():
    primitives = {name for name in dir(Primitives) if name[0] != "_"} - {
        "batch_work",
        "screens_in_half",
    }
    assert {trial.function for trial in trials.TRIALS} == primitives


def without_weights(x, weight, densities, extras, out):
    return cpu.mixed_pass(x, None, densities, extras, out)


def without_noise(x, weight, densities, extras, out):
    silent = densities._replace(noise=densities.noise - np.inf)
    return cpu.mixed_pass(x, weight, silent, extras, out)


def without_widths(x, weight, densities, extras, out):
    return cpu.mixed_pass(x, weight, densities, extras._replace(widths=0 * extras.widths), out)


def without_levels(x, weight, densities, extras, out):
    return cpu.mixed_pass(x, weight, densities, extras._replace(levels=0 * extras.levels), out)


def without_holes(x, weight, densities, extras, out):
    d = densities.centre.shape[2]
    x[:, :d] = np.nan_to_num(x[:, :d])
    return cpu.mixed_pass(x, weight, densities, extras, out)


def without_out(x, weight, densities, extras, out):
    return cpu.mixed_pass(x, weight, densities, extras)


@pytest.mark.parametrize(
    "flawed",
    [without_weights, without_noise, without_widths, without_levels, without_holes, without_out],
)
def test_the_trial_of_the_mixed_pass_notices_what_is_left_out(flawed):
    assert trials.disagreement(trials.Trial("mixed_pass"), flawed, host())


@pytest.mark.parametrize("apart", [0.3, 3, 30])
def test_wide_moments_skip_only_rows_of_no_probability(rng, apart):
    centres = apart * rng.normal(size=(5, 27))
    x = centres[rng.choice(5, 700, p=[0.6, 0.3, 0.1, 0, 0])] + rng.normal(size=(700, 27))
    whiten = np.eye(27) + 0.1 * np.tril(rng.normal(size=(1, 5, 27, 27)))
    bias, noise = rng.normal(size=(1, 5, 27)), np.array([-np.inf])
    given = x, rng.random(700), Densities(centres[None], whiten, bias, np.zeros((1, 5)), noise)
    for found, expected in zip(
        cpu.mixture_pass(*given), portable.mixture_pass(*given), strict=True
    ):
        assert_allclose(found, expected, rtol=1e-9, atol=1e-12 * np.abs(expected).max())
