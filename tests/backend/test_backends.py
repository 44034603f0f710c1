from concurrent.futures import ThreadPoolExecutor

import array_api_strict
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import arrayclust as ac
from arrayclust.backend.arrays import Segments, put, to_host

# These choose their own backends.
pytestmark = pytest.mark.cpu
ROWS = [[0.0], [1], [3], [7]]
STRICT = array_api_strict.asarray(ROWS, device=array_api_strict.Device("device1"))


@pytest.fixture(autouse=True)
def _reset():
    yield
    ac.set_backend(None)


def test_work_follows_the_input(engine):
    x = engine.asarray(ROWS)
    tree = ac.hclust(x)
    assert tree.backend == {"stri": "array_api_strict", "cupy": "cupy"}.get(
        engine.name[:4], "numpy"
    )
    assert type(tree.linkage) is type(ac.cutree(tree, 2)) is np.ndarray


@pytest.mark.parametrize("backend", ac.available_backends())
def test_the_selector_changes_where_work_runs_but_no_type(engine, backend):
    x = engine.asarray(ROWS)
    d = ac.dist(x, backend=backend)
    assert d.backend == backend
    for result in (d.condensed(), d.square(), d.against(x)):
        assert (type(result), result.device) == (type(x), x.device)


def test_the_nearest_choice_wins():
    ac.set_backend("numpy", kernels=True)
    assert (ac.hclust(STRICT).backend, ac.hclust(STRICT).run.kernels) == ("numpy", "numba")
    with ac.use_backend("numpy", kernels=False):
        assert ac.hclust(STRICT, backend="numpy").run.kernels == "portable"
        with ThreadPoolExecutor() as pool:
            assert pool.submit(ac.hclust, STRICT).result().run.kernels == "numba"
    assert ac.hclust(STRICT).run.kernels == "numba"
    ac.set_backend(None)
    assert ac.hclust(STRICT).backend == "array_api_strict"


def test_a_block_that_fails_restores_the_choice():
    with pytest.raises(ZeroDivisionError), ac.use_backend("numpy"):
        _ = 1 / 0
    assert ac.hclust(STRICT).backend == "array_api_strict"


def test_auto_takes_a_gpu_only_if_one_works(monkeypatch):
    assert ac.hclust(ROWS, backend="auto").backend == "numpy"
    monkeypatch.setattr("arrayclust.backend.gpu.CORE_PACE", 1)
    assert ac.hclust(ROWS, backend="auto").backend == ac.available_backends()[-1]


@pytest.mark.skipif("cupy" in ac.available_backends(), reason="there is a GPU")
def test_a_missing_gpu_says_why():
    with pytest.raises(RuntimeError, match="CuPy"):
        ac.hclust(ROWS, backend="cupy")
    with pytest.raises(RuntimeError, match="CuPy"):
        ac.set_backend("cupy")
    assert ac.hclust(ROWS).backend == "numpy"


def test_an_unknown_backend_lists_the_choices():
    with pytest.raises(ValueError, match="'numpy', 'cupy', 'auto'"):
        ac.set_backend("gpu")


def test_put_and_segments(engine):
    target = engine.asarray(np.zeros((2, 4))) + 0
    put(target, engine.asarray([3, 0]), engine.asarray([[1.0, 2], [3, 4]]), axis=1)
    assert_array_equal(to_host(target), [[2, 0, 0, 1], [4, 0, 0, 3]])
    segments = Segments(engine.asarray([2, 2, 2, 5, 7, 7, 7, 7, 7]))
    sums = segments.reduce(engine.asarray(2.0 ** np.arange(9)), lambda a, b: a + b)
    assert_array_equal(to_host(segments.keys), [2, 5, 7])
    assert_array_equal(to_host(sums), [7, 8, 496])
