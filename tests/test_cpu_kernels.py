"""The Numba kernels, on the trials that the CUDA kernels must pass."""

import pytest

from arrayclust.backend.selection import host
from arrayclust.kernels import cpu, trials

pytestmark = pytest.mark.cpu


@pytest.mark.parametrize("trial", trials.TRIALS, ids=lambda t: f"{t.function}-{t.measure.__name__}")
def test_numba_kernel_equals_the_portable_primitive(trial):
    for shape in [(7, 2), (300, 5), (270, 35)]:
        assert trials.disagreement(trial, getattr(cpu, trial.function), host(), *shape) is None
