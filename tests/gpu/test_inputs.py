"""GPU data as people hold it, and the choice that "auto" makes."""

import logging
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import arrayclust as ac
from arrayclust.backend import gpu
from arrayclust.backend.selection import select
from arrayclust.estimators import PCA, AgglomerativeClustering, GaussianMixture, KMeans
from arrayclust.hierarchy.engine import plan
from arrayclust.hierarchy.linkages import LINKAGES
from arrayclust.kernels.work import all_pairs
from arrayclust.table.table import read_table

ROWS = np.array([[0, 1], [1, 0], [0.5, 0], [8, 9], [9, 8], [9, 9.5]])


class ByDLPack:
    def __init__(self, x):
        self.__dlpack__, self.__dlpack_device__ = x.__dlpack__, x.__dlpack_device__


class ByInterface:
    def __init__(self, x):
        self.x, self.__cuda_array_interface__ = x, x.__cuda_array_interface__


def tensor(x):
    torch = pytest.importorskip("torch")
    return torch.from_dlpack(x).requires_grad_() if torch.cuda.is_available() else pytest.skip()


def jax_array(x):
    jax = pytest.importorskip("jax")
    return jax.numpy.asarray(x.get()) if jax.default_backend() == "gpu" else pytest.skip()


@pytest.fixture(autouse=True)
def following_the_input(selected_backend):
    ac.set_backend(None)


@pytest.mark.parametrize("held", [ByDLPack, ByInterface, tensor])
def test_a_gpu_array_is_not_copied(cupy, held):
    x = cupy.asarray(ROWS)
    assert read_table(held(x)).values.data.ptr == x.data.ptr


@pytest.mark.parametrize("held", [ByDLPack, ByInterface, tensor, jax_array])
def test_a_gpu_array_runs_there_and_gives_cupy_arrays(cupy, held):
    x, weights = held(cupy.asarray(ROWS)), held(cupy.ones(6))
    fit = ac.kmeans(x, 2, sample_weight=weights)
    assert (fit.backend, fit.labels.tolist()) == ("cupy", [0, 0, 0, 1, 1, 1])
    widths = ac.silhouette(x, held(fit.labels * 1.0)).widths
    assert_allclose(widths.get(), ac.silhouette(ROWS, fit.labels).widths)
    assert ac.gower(x, weights=held(cupy.array([1.0, 3]))).condensed().get()[0] == pytest.approx(
        1 / 36 + 3 / 38
    )
    assert isinstance(KMeans(2).fit(x, sample_weight=weights).predict(x), cupy.ndarray)
    assert ac.compare_backends(ac.scale, x, sizes=[4], repeats=1).agrees


@pytest.mark.parametrize("held", [tensor, jax_array])
def test_bfloat16_on_a_gpu(cupy, held):
    x = held(cupy.asarray(ROWS))
    short = x.bfloat16() if held is tensor else x.astype("bfloat16")
    assert_array_equal(
        ac.dist(short).condensed().get(), ac.dist(cupy.asarray(ROWS)).condensed().get()
    )


@pytest.mark.parametrize(
    "estimator", [KMeans(2), AgglomerativeClustering(), GaussianMixture(), PCA()], ids=repr
)
def test_an_estimator_checks_a_cupy_array(cupy, estimator):
    x = cupy.asarray(np.concatenate([ROWS, 2 * ROWS + 1]), dtype=np.float32)
    assert estimator.fit(x).n_features_in_ == 2
    if hasattr(estimator, "score"):
        with pytest.raises(ValueError, match="expecting 2 features"):
            estimator.score(x[:, :1])
    with pytest.raises(ValueError, match="2 dimensions"):
        estimator.fit(x[:, 0])
    x[4, 1] = np.nan
    with pytest.raises(ValueError, match="row 4, column 1 is missing"):
        estimator.fit(x)


def test_auto_keeps_small_jobs_on_the_cpu_and_says_so(cupy):
    with ac.use_backend("auto"):
        fits = [ac.hclust(ROWS), ac.kmeans(cupy.asarray(ROWS), 2), ac.pca(ROWS), ac.mclust(ROWS, 1)]
    assert [fit.backend for fit in fits] == ["numpy"] * 4
    assert isinstance(fits[1].labels, cupy.ndarray)


def test_auto_moves_a_job_that_is_worth_it(monkeypatch):
    monkeypatch.setattr(gpu, "CORE_PACE", 1)
    with ac.use_backend("auto"):
        fits = [ac.hclust(ROWS), ac.kmeans(ROWS, 2), ac.pca(ROWS), ac.mclust(ROWS, 1)]
        assert [fit.backend for fit in fits] == ["cupy"] * 4
        tree = ac.hclust(ROWS, "centroid")
        assert (tree.backend, tree.dissimilarity.backend) == ("numpy", "numpy")
        assert ac.dist(ROWS, lambda a, b: abs(a - b).sum()).backend == "numpy"
    assert ac.hclust(ac.dist(ROWS, backend="auto")).backend == "cupy"


H100, T4 = (132, 2), (40, 32)


@pytest.mark.parametrize(
    ("known", "cores", "method", "n", "expected"),
    [
        (H100, 16, "average", 10**6, "cupy"),
        (H100, 16, "average", 3000, "numpy"),
        (H100, 1, "median", 10**6, "numpy"),
        # Float64 is slow on a T4, but Ward's searches are in float32.
        (T4, 32, "average", 10**6, "numpy"),
        (T4, 32, "ward", 10**6, "cupy"),
        (T4, 2, "average", 10**6, "cupy"),
    ],
)
def test_auto_goes_by_the_job_and_the_card(card, monkeypatch, known, cores, method, n, expected):
    card(*known)
    monkeypatch.setattr(gpu, "usable_cores", lambda: cores)
    effort = partial(plan.effort, LINKAGES[method], "euclidean")
    assert select("auto", np.broadcast_to(0.0, (n, 32)), effort).name == expected


def test_auto_counts_the_way_back(card, monkeypatch):
    card(*H100)
    monkeypatch.setattr(gpu, "usable_cores", lambda: 16)
    x = np.broadcast_to(0.0, (30_000, 8))
    places = [select("auto", x, partial(all_pairs, returned=back)).name for back in (False, True)]
    assert places == ["cupy", "numpy"]


def test_a_card_too_old_for_this_cuda_is_no_backend(cupy, monkeypatch):
    def refused(*args):
        raise cupy.cuda.compiler.CompileException("nvrtc: invalid value for -arch", "", "", [])

    monkeypatch.setattr(cupy, "ElementwiseKernel", refused)
    monkeypatch.setattr(gpu, "CORE_PACE", 1)
    gpu.require_gpu.cache_clear()
    assert ac.available_backends() == ["numpy"]
    assert ac.hclust(ROWS, backend="auto").backend == "numpy"
    with pytest.raises(RuntimeError, match=r"cannot compile for.*-arch.*cuda12 extra"):
        ac.set_backend("cupy")


def test_compiling_is_announced_once(caplog, cuda, cupy, monkeypatch, rng):
    launcher, tag = cuda.launcher, np.random.default_rng().integers(2**62)
    known = launcher.source("tiles.cu")
    gpu._announce.cache_clear()
    for file, said in ((f"// {tag}", 1), (f"// {tag} again", 1)):
        monkeypatch.setattr(launcher, "source", lambda file, kind: known + file)
        with caplog.at_level(logging.WARNING, "arrayclust"):
            launcher._compiled(0, launcher.Kernel(file, "distances"))
        assert caplog.text.count("CuPy is compiling") == said
