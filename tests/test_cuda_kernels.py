"""The CUDA kernels without a GPU: compiled by NVRTC, and emulated on the CPU."""

import os
import subprocess
import sys
import warnings

import emulation
import numpy as np
import pytest
from emulation import lacking, on_device
from naive import METHODS, assert_each_merge_joins_a_closest_pair
from numpy.testing import assert_allclose, assert_array_equal

import arrayclust as ac
from arrayclust.backend.arrays import to_host
from arrayclust.backend.selection import backend_of, host
from arrayclust.kernels import cuda
from arrayclust.kernels.cuda import launcher, passes, search
from arrayclust.kernels.measures import Squares

every_kernel = pytest.mark.parametrize("kernel", cuda.KERNELS, ids=lambda kernel: kernel.name)


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
@pytest.mark.parametrize("file", sorted({kernel.file for kernel in cuda.KERNELS}))
@pytest.mark.cpu
def test_cuda_source_compiles(file, architecture):
    try:
        with warnings.catch_warnings(action="ignore"):
            from cupy_backends.cuda.libs import nvrtc

            program = nvrtc.createProgram(launcher.source(file), file, [], [])
    except (ImportError, RuntimeError):
        lacking("NVRTC: install the cuda-check extra")
    names = [kernel.name for kernel in cuda.KERNELS if kernel.file == file]
    for name in names:
        nvrtc.addNameExpression(program, name)
    try:
        nvrtc.compileProgram(program, [*launcher.OPTIONS, "-ftz=true", f"-arch={architecture}"])
    except nvrtc.NVRTCError:
        pytest.fail(nvrtc.getProgramLog(program))
    binary = nvrtc.getCUBIN(program)
    assert all(nvrtc.getLoweredName(program, name).encode() in binary for name in names)
    assert "atomicAdd" not in launcher.source(file)


@every_kernel
@pytest.mark.parametrize("backwards", [False, True])
def test_cuda_kernel_equals_the_portable_primitive(emulator, kernel, backwards):
    emulator.backwards = backwards
    for shape in emulation.SHAPES:
        assert cuda.disagreement(kernel, host(), *shape) is None, shape
    assert emulator.launches == [kernel.function] * 6


@every_kernel
@pytest.mark.parametrize("engine", ["cupy-kernels"], indirect=True)
def test_kernel_on_a_gpu_equals_the_portable_primitive(engine, kernel):
    for shape in [*emulation.SHAPES, (3000, 9)]:
        assert cuda.disagreement(kernel, backend_of(engine.asarray([0.0])), *shape) is None, shape


def sanitized(tmp_path, **options):
    flags = "-fsanitize=address,undefined", "-fno-sanitize-recover=all"
    library = emulation.build(tmp_path / "kernels.so", *flags, **options)
    runtime = subprocess.check_output(["g++", "-print-file-name=libasan.so"], text=True).strip()
    env = os.environ | {"LD_PRELOAD": runtime, "ASAN_OPTIONS": "detect_leaks=0:symbolize=0"}
    command = [sys.executable, emulation.__file__, library]
    return subprocess.run(command, env=env, capture_output=True, text=True)


def test_cuda_kernels_under_address_sanitizer(compiler, tmp_path):
    done = sanitized(tmp_path)
    assert done.stdout == "checked\n", done.stderr[-3000:]


@pytest.mark.parametrize(
    ("right", "wrong", "caught_as"),
    [
        ("lesser(first + row, last) * d", "(first + row) * d", "AddressSanitizer"),
        ("__syncthreads();  // these tiles have been written", "", "AssertionError"),
        ("__syncthreads();  // the labels have been written", "", "AddressSanitizer"),
        ("if (value[t] < best)", "if (value[t] <= best)", "AssertionError"),
    ],
)
def test_cuda_checks_catch_a_planted_bug(compiler, tmp_path, right, wrong, caught_as):
    assert right in launcher.source(passes.ASSIGN.file)
    done = sanitized(
        tmp_path, kernels=[passes.ASSIGN], edit=lambda text: text.replace(right, wrong)
    )
    assert caught_as in done.stderr


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("metric", "memory_limit"), [("euclidean", None), ("gower", 0), ("gower", None)]
)
def test_cuda_hclust(emulator, rng, method, metric, memory_limit):
    x, weights = rng.integers(0, 6, (150, 4)) / 10, rng.uniform(0.5, 3, 150)
    if metric == "gower":
        x[::7, 2] = np.nan
    options = {"metric": metric, "memory_limit": memory_limit, "sample_weight": weights}
    tree = ac.hclust(on_device(x), method, **options)
    assert (tree.run.kernels, len(emulator.launches)) == (
        "cuda",
        pytest.approx(tree.run.rounds, abs=3),
    )
    assert_each_merge_joins_a_closest_pair(tree, to_host(tree.dissimilarity.square()), weights)


@pytest.mark.parametrize("method", ["single", "ward"])
@pytest.mark.parametrize(("d", "used"), [(2, "nearest"), (16, "shortlist")])
def test_cuda_hclust_with_boxes_and_shortlists(emulator, rng, method, d, used):
    x = rng.normal(size=(1100, d)) + 1e6
    tree = ac.hclust(on_device(x), method)
    assert used in emulator.launches
    with ac.use_backend(kernels=False):
        assert_allclose(tree.linkage, ac.hclust(x, method).linkage, rtol=1e-12)


@pytest.mark.parametrize("kernel", [search.SHORTLIST, search.kernel_for("nearest", Squares)])
def test_cuda_bands_of_wanted_queries(emulator, monkeypatch, kernel):
    monkeypatch.setattr(search, "FIRST_BAND", 3)
    assert cuda.disagreement(kernel, host(), 530, 5) is None
    # All the queries at once; then bands that end at 3, 24, 192 and the last.
    assert len(emulator.launches) == 1 + 4


@pytest.mark.parametrize("noise", [False, True])
def test_cuda_mclust(emulator, rng, noise):
    x, weights = (
        rng.normal(size=(150, 2)) + np.arange(150)[:, None] % 2 * 5,
        rng.integers(1, 3, 150),
    )
    options = {"max_iter": 5, "tol": 0, "n_init": 1, "noise": noise, "sample_weight": weights}
    fit = ac.mclust(on_device(x), range(1, 4), **options)
    # Thirty fits advance in three launches a step: diagonal, shared and full covariances.
    assert emulator.launches == ["mixture_pass"] * 16
    with ac.use_backend(kernels=False):
        expected = ac.mclust(x, range(1, 4), **options)
    assert_allclose(fit.bic_table.values, expected.bic_table.values, rtol=1e-9)
    assert_allclose(to_host(fit.probabilities), expected.probabilities, atol=1e-9)
    assert_allclose(to_host(fit.log_density(on_device(x))), expected.log_density(x), rtol=1e-9)


def test_cuda_mclust_races_on_a_sample(emulator, rng):
    x = rng.normal(size=(5200, 2)) + np.arange(5200)[:, None] % 2 * 9
    options = {"n_components": [1, 2, 3], "models": ["EII", "VVV"]}
    table = ac.mclust(on_device(x), **options).bic_table
    with ac.use_backend(kernels=False):
        assert_allclose(table.values, ac.mclust(x, **options).bic_table.values, rtol=1e-9)


def test_cuda_leaves_wide_mixtures_to_matrix_products(emulator, rng):
    x = rng.normal(size=(60, 45))
    assert_allclose(ac.mclust(on_device(x), 1, models="VVI").variances[0], x.var(axis=0))
    assert not emulator.launches


def test_cuda_kmeans(emulator, rng):
    x = rng.normal(size=(300, 3)) + 1e9
    fit = ac.kmeans(on_device(x), 5, n_init=2)
    assert set(emulator.launches) == {"assign"}
    with ac.use_backend(kernels=False):
        assert_array_equal(to_host(fit.labels), ac.kmeans(x, 5, n_init=2).labels)


@pytest.mark.parametrize("flaw", ["does not compile", "disagrees"])
def test_cuda_kernel_that_fails_its_check_is_replaced_with_one_warning(
    emulator, monkeypatch, rng, flaw
):
    def broken(kernel):
        if flaw == "does not compile":
            raise RuntimeError("nvrtc: error")
        return lambda *launch: None

    monkeypatch.setattr(cuda, "faults", {})
    monkeypatch.setattr(emulator, "compile", broken)
    x = rng.normal(size=(40, 2))
    with pytest.warns(RuntimeWarning, match="portable code runs") as caught:
        trees = [ac.hclust(on_device(x), method) for method in ("ward", "average", "ward")]
    assert len(caught) == 1
    assert_allclose(trees[1].linkage, ac.hclust(x, "average").linkage)


def test_cuda_kernel_is_checked_once(emulator, monkeypatch, rng):
    monkeypatch.setattr(cuda, "faults", {})
    x = on_device(rng.normal(size=(40, 2)))
    for extra in (2, 0):
        emulator.launches.clear()
        ac.kmeans(x, init=x[:2, :], max_iter=1, tol=0)
        assert len(emulator.launches) == 3 + extra


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"x": np.zeros((4, 2), np.float32)}, TypeError, "x must be float64"),
        ({"centres": np.zeros((2, 2))}, ValueError, r"centres must have k \* d = 6"),
        ({"labels": np.zeros(8, np.int64)[::2]}, ValueError, "contiguous"),
        ({"n": 4.0}, TypeError, "n must be"),
        ({"m": 4}, TypeError, r"\['m'\]"),
    ],
)
def test_cuda_launcher_checks_its_arguments(emulator, change, error, message):
    none, sums = np.empty(0), np.zeros((1, 3, 5))
    good = {
        "x": np.ones((2, 4)).T,
        "n": 4,
        "d": 2,
        "weight": none,
        "weights": 0,
        "k": 3,
        "out": none,
    }
    good |= {"centres": np.zeros((3, 2)), "labels": np.zeros(4, np.int64), "outs": 0, "sums": sums}
    good |= {"cells": 5, "labelled": 4, "blocks": 1}
    with pytest.raises(error, match=message):
        launcher.launch(passes.ASSIGN, (1, 1), **good | change)
    with pytest.raises(ValueError, match="grid"):
        launcher.launch(passes.ASSIGN, (0, 1), **good)
    launcher.launch(passes.ASSIGN, (1, 1), **good)
    assert_array_equal(sums[0, 0], [4, 4, 4, 4, 4])
