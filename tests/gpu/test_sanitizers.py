"""Our kernels under the address and undefined-behaviour sanitizers, on the simulated device."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

PRELUDE = """
import simulated
simulated.install(sanitized=True)
import numpy as np, arrayclust as ac
from dataclasses import replace
from arrayclust.kernels import cuda, measures as m, trials
"""
EVERYTHING = """
for trial in cuda.FUSED_TRIALS:
    if trial.measure in (m.Squares, m.CentreSquares, m.PartialGower, m.Lookup):
        assert not (cuda.disagreement(trial, 7, 2) or cuda.disagreement(trial, 140, 35)), trial
        cuda.faults[trial] = None
# Whole trees too, whose merged-away clusters and compactions no trial has.
x = np.random.default_rng(0).normal(size=(130, 33))
with ac.use_backend("cupy"):
    for method in ("average", "complete"):
        ac.hclust(x, method), ac.hclust(x[:, :2], method, memory_limit=20_000)
    cuda.TRAITS = replace(cuda.TRAITS, fewest_boxed_rows=0, most_opened=2, fewest_stored_rows=8)
    for method in ("average", "ward", "single"):
        assert ac.hclust(x[:, :2] + np.arange(130)[:, None], method).run.kernels == "cuda"
"""
PLANTED = """
source = cuda.launcher.source
assert {0!r} in source("assignment.cu")
cuda.launcher.source = lambda *file: source(*file).replace({0!r}, {1!r})
assert not cuda.disagreement(trials.Trial("assign"), 140, 35)
"""


def sanitized(code):
    names = ["libasan.so", "libstdc++.so"]
    found = [
        subprocess.check_output(["g++", f"-print-file-name={name}"], text=True) for name in names
    ]
    env = os.environ | {
        "LD_PRELOAD": " ".join(map(str.strip, found)),
        "ASAN_OPTIONS": "detect_leaks=0:symbolize=0",
    }
    env["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    command = [sys.executable, "-c", f"{PRELUDE}{code}print('checked')"]
    return subprocess.run(command, env=env, capture_output=True, text=True)


def test_kernels_keep_within_their_arrays(device):
    done = sanitized(EVERYTHING)
    assert done.stdout == "checked\n", done.stderr[-3000:]


@pytest.mark.parametrize(
    ("right", "wrong", "caught_as"),
    [
        ("lesser(first + place, last)", "(first + place)", "AddressSanitizer"),
        ("__syncthreads();  // this one has been written", "", "AssertionError"),
        ("__syncthreads();  // the sums", "if (team) __syncthreads();  //", "different barriers"),
        ("if (value[t] < best)", "if (value[t] <= best)", "AssertionError"),
    ],
)
def test_the_checks_catch_a_planted_bug(device, right, wrong, caught_as):
    assert caught_as in sanitized(PLANTED.format(right, wrong)).stderr
