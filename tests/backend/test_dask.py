import gc
import os
import time
import warnings

import numpy as np
import pandas as pd
import psutil
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import arrayclust as ac
from arrayclust.mixture.em import loop

distributed = pytest.importorskip("distributed")
dask, da = pytest.importorskip("dask"), pytest.importorskip("dask.array")
pytestmark = [pytest.mark.cpu, pytest.mark.filterwarnings("ignore:The best fit has")]


def table(n=600, d=3):
    rng = np.random.default_rng(0)
    return (
        rng.normal(size=(n, d)) * np.arange(1, d + 1)
        + 4 * rng.normal(size=(3, d))[np.arange(n) * 3 // n]
        + 1e6
    )


X = table()
CHUNKINGS = {
    "one": lambda x: da.from_array(x, chunks=-1),
    "ragged and empty": lambda x: da.from_array(x, chunks=((0, 1, 250, 0, len(x) - 251, 0), -1)),
    "by column": lambda x: da.from_array(x, chunks=(len(x) // 2, 2)),
    "unknown sizes": lambda x: (lambda y: y[y[:, 0] > 0])(
        da.from_array(np.vstack([-x, x]), chunks=(len(x) // 2, -1))
    ),
}


@pytest.fixture(params=CHUNKINGS)
def chunked(request):
    with dask.config.set(scheduler="synchronous"):
        yield CHUNKINGS[request.param]


def computed(result):
    assert isinstance(result, da.Array)
    return result.compute()


@pytest.mark.parametrize(
    "options",
    [
        {"models": ["VVV", "EII", "EVE"], "n_components": [2, 3]},
        {"models": "VVI", "init": np.arange(600) // 200, "sample_weight": 1 + np.arange(600) % 3},
        {"models": "EEE", "n_components": 3, "noise": [5, 9], "prior": True, "standardize": True},
    ],
)
def test_mclust(chunked, options):
    found, expected = (ac.mclust(x, max_iter=6, tol=0, **options) for x in (chunked(X), X))
    assert_allclose(found.bic_table.values, expected.bic_table.values, rtol=1e-9)
    assert_array_equal(computed(found.labels), expected.labels)
    assert_allclose(computed(found.uncertainty), expected.uncertainty, atol=1e-8)
    assert_allclose(computed(found.log_density(chunked(X))), expected.log_density(X), rtol=1e-8)
    assert repr(found).splitlines()[-3:] == repr(expected).splitlines()[-3:]


@pytest.mark.parametrize(
    "options",
    [
        {"k": 5, "n_init": 2},
        {"k": 3, "n_init": 1, "standardize": "robust", "sample_weight": 1 + np.arange(600) % 3},
        {"init": [X[0], X[0] + 1e3, X[0] + 2e3]},
    ],
)
def test_kmeans(chunked, options):
    found, expected = (ac.kmeans(x, **options) for x in (chunked(X), X))
    assert_array_equal(computed(found.labels), expected.labels)
    assert_allclose([found.inertia, found.total], [expected.inertia, expected.total], rtol=1e-10)
    assert_array_equal(computed(found.predict(chunked(X))), expected.labels)


@pytest.mark.parametrize("engine", ["kernels", "cupy-kernels"], indirect=True)
@pytest.mark.parametrize(
    "work",
    [
        lambda x: ac.mclust(x, 3, models=["VVV", "EVE"], max_iter=6, tol=0).loglik,
        lambda x: ac.kmeans(x, 3, n_init=1).inertia,
        lambda x: ac.pca(x).variances,
    ],
)
def test_chunks_may_be_of_either_library(engine, work):
    x = da.from_array(engine.asarray(X), chunks=(250, -1), asarray=False)
    with dask.config.set(scheduler="synchronous"):
        assert_allclose(work(x), work(X), rtol=1e-9)


def test_sampled_starts_do_not_depend_on_the_chunks(chunked):
    x = table(31_000, 2)
    found, expected = (ac.kmeans(rows, 6, n_init=1, max_iter=2, tol=0) for rows in (chunked(x), x))
    assert_allclose(found.centers, expected.centers, rtol=1e-13)
    found, expected = (
        ac.mclust(rows, 4, models="VVV", max_iter=2, tol=0) for rows in (chunked(x), x)
    )
    assert found.loglik == pytest.approx(expected.loglik, 1e-12)


@pytest.mark.parametrize("standardize", [False, True])
def test_pca(chunked, standardize):
    found, expected = (ac.pca(x, 2, standardize=standardize) for x in (chunked(X), X))
    assert_allclose(found.variances, expected.variances, rtol=1e-12)
    assert_allclose(computed(found.scores), expected.scores, atol=1e-9)
    assert_allclose(
        computed(found.inverse_transform(found.scores)), expected.inverse_transform(expected.scores)
    )
    assert_allclose(
        ac.pca(da.from_array(X.T, chunks=(2, 100))).variances[:2], ac.pca(X.T).variances[:2]
    )


@pytest.mark.parametrize("method", ["standard", "range", "robust"])
def test_scale(chunked, method):
    x = X.copy()
    x[::7, 1] = np.nan
    assert_allclose(computed(ac.scale(chunked(x), method)), ac.scale(x, method), atol=1e-12)
    assert_allclose(ac.scale(X[:3], method, like=chunked(x)), ac.scale(X[:3], method, like=x))


def test_bad_cells_are_named_by_their_row_in_the_whole(chunked):
    x = X.copy()
    x[555, 2] = np.nan
    for function in (ac.pca, lambda rows: ac.kmeans(rows, 2)):
        with pytest.raises(ValueError, match="row 555, column 2 is missing"):
            function(chunked(x))
    x[556, 1] = np.inf
    with pytest.raises(ValueError, match="row 556, column 1 is infinite"):
        ac.mclust(chunked(x))


def test_other_forms():
    with pytest.raises(TypeError, match=r"astype\(float\)"):
        ac.kmeans(da.from_array(X.astype(object), (100, 3)), 2)
    whole = da.from_array(np.arange(40) % 4 * 10, chunks=7)
    assert_array_equal(computed(ac.kmeans(whole, 4).labels), np.arange(40) % 4)
    assert_array_equal(ac.hclust(da.from_array(X, 100)).linkage, ac.hclust(X).linkage)
    fit = ac.kmeans(pd.DataFrame(X, columns=list("abc")), 3)
    assert_array_equal(computed(fit.predict(da.from_array(X, 100))), fit.labels)
    with pytest.raises(ValueError, match="row 0, column 0 is missing"):
        ac.pca(da.ma.masked_equal(whole, 0))


def test_the_rows_never_gather(monkeypatch):
    x, sizes, concatenate = (
        da.from_array(table(40_000), chunks=(5000, -1)),
        [],
        da.core.concatenate3,
    )
    monkeypatch.setattr(
        da.core, "concatenate3", lambda parts: sizes.append((out := concatenate(parts)).size) or out
    )
    ac.kmeans(x, 3, n_init=1, max_iter=2, tol=0)
    ac.mclust(x, 2, models="VVV", max_iter=2, tol=0)
    ac.pca(ac.scale(x))
    assert max(sizes, default=0) < 5000
    x.compute()
    assert max(sizes) == x.size


@pytest.fixture(scope="module")
def client():
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    # Even without a dashboard the scheduler serves HTTP, so that too stays on loopback.
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        warnings.catch_warnings(action="ignore"),
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, processes=True, **local
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.parametrize(
    ("method", "d", "metric"),
    [
        ("ward", 3, None),
        ("single", 16, None),
        pytest.param("average", 3, "gower", marks=pytest.mark.slow),
    ],
)
def test_workers_share_the_search_of_a_tree(client, method, d, metric):
    x = table(2600, d)
    with distributed.get_task_stream(client) as stream:
        tree = ac.hclust(x, method, metric=metric, client=client)
    assert len({task["worker"] for task in stream.data}) == 2
    assert_allclose(tree.linkage, ac.hclust(x, method, metric=metric).linkage, rtol=1e-12)


@pytest.mark.slow
def test_lazy_results_keep_a_persisted_table_alive(client):
    with client.as_current():
        fit = ac.kmeans(da.from_array(X, chunks=(200, -1)).persist(), init=X[:3])
        gc.collect()
        # Long enough for the scheduler to drop whatever the client has let go.
        time.sleep(1)
        assert_array_equal(computed(fit.labels), ac.kmeans(X, init=X[:3]).labels)


@pytest.mark.slow
def test_a_worker_may_die_in_mid_fit(client, monkeypatch):
    x, options = table(4000), {"models": "VVV", "max_iter": 6, "tol": 0}
    expected, before = ac.mclust(x, 3, **options), set(client.run(os.getpid).values())
    solve, steps = loop.solve, []

    def solve_and_kill(*args):
        steps.append(None)
        if len(steps) == 3:
            psutil.Process(min(before)).kill()
        return solve(*args)

    monkeypatch.setattr(loop, "solve", solve_and_kill)
    with client.as_current(), distributed.get_task_stream(client) as stream:
        found = ac.mclust(da.from_array(x, chunks=(500, -1)).persist(), 3, **options)
        assert_array_equal(computed(found.labels), expected.labels)
        assert_allclose(
            ac.kmeans(da.from_array(x, 1000), 3, n_init=1).centers,
            ac.kmeans(x, 3, n_init=1).centers,
        )
    assert found.loglik == pytest.approx(expected.loglik, 1e-12)
    assert len(stream.data) > 8 * 6
    client.wait_for_workers(2, timeout=60)
    assert set(client.run(os.getpid).values()) != before
