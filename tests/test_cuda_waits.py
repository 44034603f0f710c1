"""How often the host would wait for a GPU, counted on strict arrays over the emulated kernels."""

import sys
import warnings

import array_api_strict
import numpy as np
import pytest
from emulation import on_device
from numpy.testing import assert_allclose

import arrayclust as ac
from arrayclust.kernels import cuda

pytestmark = pytest.mark.cpu

# Reading and checking the table, finding duplicates, choosing a path, and fetching the results.
FIXED = 25


@pytest.fixture
def waits(monkeypatch):
    """A list that grows whenever CuPy would wait for the device: by the cells sent to the host."""
    log, array = [], type(on_device([0]))

    def count(owner, name, when=lambda *args: True):
        plain = getattr(owner, name)

        def counted(*args, **keywords):
            # The strict namespace does some of these itself, to check its arguments.
            if when(*args) and "array_api_strict" not in sys._getframe(1).f_code.co_filename:
                log.append(args[0].size if name == "__dlpack__" else 0)
            return plain(*args, **keywords)

        monkeypatch.setattr(owner, name, counted)

    for name in ("__bool__", "__int__", "__float__", "__index__", "__dlpack__"):
        count(array, name)
    for name in ("__getitem__", "__setitem__"):
        count(
            array, name, lambda _, key, *value: getattr(key, "dtype", None) == array_api_strict.bool
        )
    for name in ("nonzero", "unique_values", "unique_counts", "repeat", "clip"):
        count(array_api_strict, name)
    return log


@pytest.mark.parametrize(
    ("method", "d", "options"),
    [
        ("ward", 3, {}),
        ("ward", 16, {}),
        ("single", 3, {}),
        ("single", 16, {}),
        ("average", 3, {}),
        ("complete", 3, {"memory_limit": 10**5}),
        ("weighted", 3, {"metric": "gower"}),
    ],
)
def test_cuda_hclust_waits_once_a_round(emulator, waits, rng, method, d, options):
    x = rng.normal(size=(1200, d))
    tree = ac.hclust(on_device(x), method, **options)
    assert tree.run.rounds < 60
    assert tree.run.rounds < len(waits) <= FIXED + tree.run.rounds
    # The duplicates and the merges come to the host; the table never does.
    assert sum(waits) <= 3 * 1200 + 3 * tree.run.rounds
    with ac.use_backend(kernels=False):
        assert_allclose(tree.linkage, ac.hclust(x, method, **options).linkage, rtol=1e-12)


def test_cuda_gower_waits_by_the_column_only_to_read_the_table(emulator, waits, rng):
    d = ac.gower(on_device(rng.normal(size=(300, 8))))
    assert len(waits) <= 6 * 8 + 2
    waits.clear()
    assert ac.hclust(d, "average").run.rounds >= len(waits) - FIXED


@pytest.mark.parametrize("method", ["single", "complete", "ward"])
def test_cuda_hclust_waits_once_a_round_among_ties(emulator, waits, method):
    tree = ac.hclust(on_device(np.ones(60 * 59 // 2)), method, metric="precomputed")
    assert len(waits) <= FIXED + tree.run.rounds
    assert_allclose(tree.heights, 1)


@pytest.mark.parametrize(("method", "metric"), [("centroid", None), ("median", "manhattan")])
def test_cuda_closest_first_waits_once_a_search(emulator, waits, rng, method, metric):
    x = rng.normal(size=(200, 3))
    tree = ac.hclust(on_device(x), method, metric=metric)
    assert 200 <= tree.run.rounds < len(waits) <= FIXED + tree.run.rounds < 400
    with ac.use_backend(kernels=False):
        assert_allclose(tree.linkage, ac.hclust(x, method, metric=metric).linkage, rtol=1e-12)


def test_cuda_long_round_waits_between_batches(emulator, waits, monkeypatch, rng):
    """Otherwise Ctrl-C and the progress bar would stand still until the round was over."""
    x, counts = on_device(rng.normal(size=(600, 2))), []
    for work in (cuda.BATCH_WORK, 1):
        monkeypatch.setattr(cuda, "BATCH_WORK", work)
        waits.clear()
        ac.hclust(x, "single")
        counts.append(len(waits))
    assert counts[1] >= counts[0] + 600 // 256


@pytest.mark.parametrize(("method", "metric"), [("ward", None), ("average", "gower")])
def test_portable_hclust_waits_by_the_round(waits, rng, method, metric):
    tree = ac.hclust(on_device(rng.normal(size=(300, 3))), method, metric=metric)
    assert len(waits) <= FIXED + (1 if method == "ward" else 4) * tree.run.rounds


@pytest.mark.parametrize("models", ["VVV", "VEI", ["VEE", "VEV", "EVE", "VVE"], None])
@pytest.mark.parametrize("sizes", [3, range(2, 6)])
def test_cuda_mclust_waits_once_a_pass(emulator, waits, rng, models, sizes):
    x = on_device(rng.normal(size=(200, 3)) * ([1, 1e6, 1] if sizes == 3 else 1))
    counts = []
    for steps in (3, 12):
        waits.clear()
        with warnings.catch_warnings(action="ignore"):
            ac.mclust(x, sizes, models=models, n_init=1, max_iter=steps, tol=1e-7)
        counts.append(len(waits))
    # Diagonal, shared and full covariances pass apart.
    kinds = 3 if models is None else 1
    assert counts[0] <= FIXED + 3 * kinds
    assert counts[1] - counts[0] == 9 * kinds


def test_cuda_default_search_waits_only_for_its_passes(emulator, waits, rng):
    x = rng.normal(size=(200, 3)) + 6 * (np.arange(200)[:, None] % 3)
    fit = ac.mclust(on_device(x), range(1, 5), models=["VII", "VVE", "VVV"])
    assert 0 <= len(waits) - len(emulator.launches) <= FIXED
    with ac.use_backend(kernels=False):
        assert fit.bic == pytest.approx(ac.mclust(x, range(1, 5), models=fit.bic_table.models).bic)


def test_cuda_kmeans_waits_once_a_step(emulator, waits, rng):
    x, counts = rng.normal(size=(1000, 3)), []
    for steps in (2, 8):
        waits.clear()
        assert ac.kmeans(on_device(x), init=x[:9], max_iter=steps, tol=0).n_iter == steps
        counts.append(len(waits))
    assert counts[1] - counts[0] == 6
    assert sum(waits) < 1000


def test_cuda_default_kmeans_waits_by_the_pass(emulator, waits, rng):
    ac.kmeans(on_device(rng.normal(size=(300, 3))), 8, n_init=3)
    # A pass that looks for single rows to move waits twice.
    assert len(emulator.launches) < len(waits) <= FIXED + 1.25 * len(emulator.launches)
