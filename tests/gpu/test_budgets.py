"""What can be counted without a GPU: calls to the device, blocks in each launch, and memory.

A call takes about 15 microseconds however little it does, and a launch of few blocks leaves most of
a card idle.
"""

import warnings

import numpy as np
import pytest
from traits import set_traits

import arrayclust as ac
from arrayclust.backend import gpu, transfers
from arrayclust.hierarchy.clusters.shortlists import Shortlists
from arrayclust.kernels.measures import Squares
from arrayclust.kernels.operands import Densities, Extras, LinkageTerms, Members, Reduction, Sketch
from arrayclust.mixture.model.names import DIAGONAL, FULL

MILLION = 10**6


def calls_of(device, work):
    device.calls.clear()
    with warnings.catch_warnings(action="ignore"):
        result = work()
    return device.calls.total() - device.calls["wait"], result


@pytest.mark.parametrize(
    ("model", "d"), [*((model, 3) for model in [*DIAGONAL, *FULL]), ("VVE", 50), ("EEE", 50)]
)
def test_calls_in_a_pass_of_em(cupy, device, launched, rng, model, d):
    x, labels = cupy.asarray(rng.normal(size=(160, d))), np.arange(160) % 2
    short, long = (
        calls_of(device, lambda n=n: ac.mclust(x, init=labels, models=model, max_iter=n, tol=0))[0]
        for n in (1, 3)
    )
    # Under EEE, wide rows take the portable products.
    assert 0 < (long - short) / 2 < (50 if (model, d) == ("EEE", 50) else 10)


@pytest.mark.parametrize(("k", "most"), [(8, 20), (40, 40)])
def test_calls_in_a_step_of_kmeans(cupy, device, launched, rng, k, most):
    x = cupy.asarray(rng.normal(size=(1000, 3)))
    short, long = (
        calls_of(device, lambda n=n: ac.kmeans(x, init=x[:k], max_iter=n, tol=0))[0] for n in (2, 6)
    )
    assert 0 < (long - short) / 4 < most


@pytest.mark.parametrize("with_boxes", [False, True])
@pytest.mark.parametrize(
    ("method", "metric", "most"),
    [
        ("ward", None, 150),
        ("single", None, 400),
        ("average", None, 250),
        ("complete", None, 250),
        ("weighted", "gower", 250),
        ("centroid", None, 60),
    ],
)
def test_calls_in_a_round_of_merges(
    request, cupy, device, launched, leaving_at, rng, method, metric, most, with_boxes
):
    """Of a round that is too large for the host."""
    if with_boxes:
        request.getfixturevalue("boxed")
    leaving_at(0, 0)
    distances = ac.dist(cupy.asarray(rng.normal(size=(400, 3))), metric)
    device.cells_to_host = 0
    calls, tree = calls_of(device, lambda: ac.hclust(distances, method))
    assert calls / tree.run.rounds < most
    # The merges come to the host, and a few numbers for each search; the table never does.
    assert device.cells_to_host < 3 * 400 + 3 * tree.run.searches + 10 * tree.run.rounds


@pytest.mark.parametrize(("method", "most"), [("ward", 400), ("average", 800), ("single", 100)])
def test_calls_in_a_tree_of_3000_rows(device, launched, rng, method, most):
    x = rng.normal(size=(3000, 8))
    calls, tree = calls_of(device, lambda: ac.hclust(x, method, backend="cupy"))
    assert tree.run.kernels == "cuda"
    assert calls < most


@pytest.mark.parametrize(("method", "share"), [("ward", 0.45), ("average", 0.6)])
def test_a_large_tree_saves_calls_as_it_shrinks(
    boxed, device, launched, leaving_at, rng, method, share
):
    """Scaled down: the schedule moves when half of the clusters are left, and the books later."""
    x, counts = rng.normal(size=(500, 3)), []
    for limits in ((0, 0), (250, 0), (250, 1000)):
        leaving_at(*limits)
        counts.append(calls_of(device, lambda: ac.hclust(x, method, backend="cupy"))[0])
    assert counts[2] < counts[1] < 0.8 * counts[0]
    assert counts[2] < share * counts[0]


def test_large_books_are_not_sent_with_each_search(device, launched, leaving_at, monkeypatch, rng):
    cells, send = [], transfers.sent

    def noted(bundle):
        cells.append(sum(x.size for x in transfers.leaves(bundle) if isinstance(x, np.ndarray)))
        return send(bundle)

    monkeypatch.setattr(transfers, "sent", noted)
    leaving_at(1000, 2000)
    ac.hclust(rng.normal(size=(300, 30)), "ward", backend="cupy")
    # The queries go with them.
    assert 1000 < max(cells) < 2100


def test_shortlists_stop_when_they_no_longer_repay_their_calls(
    calls, card, launched, monkeypatch, rng
):
    x, trees, merged = rng.normal(size=(400, 16)), [], calls(Shortlists, "merged")
    rounds = []
    set_traits(monkeypatch, least_listed_work=4 * 10**6)
    # The second card is so slow that they always do.
    for known in ((132, 2), (132, 10**9)):
        card(*known)
        monkeypatch.setattr("arrayclust.kernels.cuda.launcher.batch_work", lambda: 1e12)
        merged.clear()
        trees.append(ac.hclust(x, "ward", backend="cupy").linkage.tolist())
        rounds.append(len(merged))
    assert 0 < 3 * rounds[0] < rounds[1]
    assert trees[0] == trees[1]


def test_kernels_that_a_first_ward_call_compiles(cuda, device, monkeypatch, rng):
    """With the check of the card and the kernels' trials. Each takes some tenths of a second."""
    monkeypatch.setattr(cuda, "faults", {})
    gpu.require_gpu.cache_clear()
    ac.hclust(rng.normal(size=(3000, 8)), "ward", backend="cupy")
    assert 5 < len({launch.module for launch in device.launches}) <= 30


@pytest.mark.parametrize(("method", "d"), [("ward", 3), ("single", 3), ("complete", 40)])
def test_a_large_tree_compiles_no_reduction_of_cub(
    device, launched, leaving_at, monkeypatch, rng, method, d
):
    """NVRTC takes as long over one of those as over twenty other kernels."""
    leaving_at(0, 0)
    set_traits(monkeypatch, fewest_boxed_rows=0, least_listed_work=0)
    x = rng.normal(size=(300, d))
    ac.hclust(np.vstack([x, x[:5]]), method, backend="cupy")
    names = {launch.name for launch in device.launches}
    assert "cupy_take" in names
    assert not [name for name in names if name.startswith("cupy_cub_")]


@pytest.mark.parametrize("method", ["average", "complete"])
def test_each_row_is_folded_about_once(boxed, cuda, launched, monkeypatch, rng, method):
    """Without boxes and stored rows, each is folded against all the others a dozen times."""
    folded, launch = [], cuda.members.launch

    def noted(kernel, grid, **given):
        if kernel.file == "fold.cu":
            folded.append(given["end_row"] - given["first_row"])
        launch(kernel, grid, **given)

    monkeypatch.setattr(cuda.members, "launch", noted)
    ac.hclust(rng.normal(size=(1000, 4)), method, backend="cupy")
    assert 900 < sum(folded) < 1500


def terms_of(cupy, n):
    return LinkageTerms(cupy.arange(n), *cupy.ones((3, n)), cupy.arange(n), True, False)


def wide_kmeans(cuda, cupy):
    cuda.assign(cupy.empty((100_000, 768)), None, cupy.zeros((1024, 768)), cupy.zeros(100_000, int))


def narrow_kmeans(cuda, cupy):
    cuda.assign(cupy.empty((MILLION, 2)), None, cupy.zeros((2, 2)))


def one_query(cuda, cupy):
    cuda.nearest(Squares(8), cupy.empty((MILLION, 8)), terms_of(cupy, MILLION), cupy.zeros(1, int))


def few_lists(cuda, cupy):
    sketch = Sketch(cupy.empty((MILLION, 8), "f"), cupy.empty(MILLION, "f"), 1.0)
    cuda.shortlist(sketch, None, terms_of(cupy, MILLION), cupy.zeros(3, int), 10)


def giant_clusters(cuda, cupy):
    owner = cupy.asarray(np.arange(MILLION) * 2 // MILLION)
    rows, own = (
        Members(cupy.empty((n, 2)), owner[:n], cupy.empty(n)) for n in (MILLION, MILLION // 2)
    )
    first, terms = cupy.zeros(1, int), terms_of(cupy, 2)
    cuda.nearest_cluster(
        Squares(2), Reduction(False, 0.5), own, rows, cupy.empty((1, 2)), first, terms, first
    )


def one_mixture(cuda, cupy, d=2):
    shapes = (1, 1, d), (1, 1, d, d), (1, 1, d), (1, 1), 1
    cuda.mixture_pass(cupy.empty((200_000, d)), None, Densities(*map(cupy.zeros, shapes)))


def wide_mixture(cuda, cupy):
    one_mixture(cuda, cupy, 100)


def one_mixed_mixture(cuda, cupy):
    shapes = (1, 1, 2), (1, 1, 2), (1, 1, 2), (1, 1), 1
    extras = Extras(*map(cupy.zeros, ((1, 1, 4), 3, 2)))
    cuda.mixed_pass(cupy.empty((MILLION, 3)), None, Densities(*map(cupy.ones, shapes)), extras)


def few_distances(cuda, cupy):
    cuda.distances(Squares(8), cupy.empty((MILLION, 8)), cupy.empty((3, 8)))


@pytest.fixture
def grids(cuda, device, launched, monkeypatch):
    """The blocks of each launch of our kernels, none of which is run."""
    found = []
    monkeypatch.setattr(
        cuda.launcher,
        "_compiled",
        lambda _, kernel: lambda grid, *_: found.append((kernel.function, grid[0] * grid[1])),
    )
    return found


@pytest.mark.parametrize(
    "job",
    [
        wide_kmeans,
        narrow_kmeans,
        one_query,
        few_lists,
        giant_clusters,
        one_mixture,
        wide_mixture,
        one_mixed_mixture,
        few_distances,
    ],
)
def test_a_large_job_fills_the_card(cuda, cupy, device, grids, job):
    job(cuda, cupy)
    # These only pick among a few values for each query.
    names = {name for name, _ in grids} - {"best_links", "list_buckets", "scan"}
    assert (
        min(max(count for own, count in grids if own == name) for name in names)
        >= 4 * device.multiprocessors
    )


def test_a_slow_card_gets_shorter_launches_with_a_wait_after_each(card, cuda, cupy, device, grids):
    counts = []
    for known in ((132, 2), (40, 32)):
        card(*known)
        grids.clear()
        device.calls.clear()
        giant_clusters(cuda, cupy)
        counts.append(sum(name == "fold" for name, _ in grids))
        assert device.calls["wait"] >= counts[-1] - 1
    # 500,000 rows against a million take an H100 about a second, and a T4 a minute.
    assert counts[0] <= 2
    assert counts[1] > 30


@pytest.fixture
def small_card(cupy, launched):
    """Only 96 MiB may be taken. Gives that, in cells."""
    (pool := cupy.get_default_memory_pool()).free_all_blocks()
    pool.set_limit(pool.used_bytes() + 96 * 2**20)
    yield 96 * 2**17
    pool.set_limit(0)


@pytest.mark.parametrize("share", [0.3, 0.5, 0.8])
def test_a_result_that_fits_leaves_room_for_its_scratch(cupy, small_card, share):
    n = int((share * small_card) ** 0.5)
    square = ac.dist(cupy.arange(n, dtype=float)).square()
    assert square[n - 1, :3].tolist() == [n - 1, n - 2, n - 3]


def test_a_result_that_leaves_no_room_is_refused_at_once(cupy, launched, small_card):
    with pytest.raises(ac.TooLargeError, match="would take"):
        ac.dist(cupy.arange(int((0.97 * small_card) ** 0.5), dtype=float)).square()
    assert not launched


FEW = np.random.default_rng(0).normal(size=(50, 20))
HUNGRY = {
    **{
        name: getattr(ac, name)
        for name in ["dist", "gower", "hclust", "linkage", "mclust", "pca", "scale"]
    },
    "dominant_variables": ac.dominant_variables,
    "kmeans": lambda x: ac.kmeans(x, 2),
    "profile": lambda x: ac.profile(x, np.arange(len(x)) % 2),
    "precomputed": lambda x: ac.precomputed(x.ravel()[: 5090 * 5089 // 2] ** 2),
    "tiles": lambda x: next(ac.dist(x, backend="numpy").tiles()),
    "KMeans.predict": lambda x: ac.kmeans(FEW, 2, backend="numpy").predict(x),
    "Tree.predict": lambda x: ac.hclust(FEW, backend="numpy").predict(x, k=2),
    "log_density": lambda x: ac.mclust(FEW, 1, models="EII", backend="numpy").log_density(x),
    "inverse_transform": lambda x: ac.pca(FEW, backend="numpy").inverse_transform(x),
}


@pytest.fixture(scope="module")
def too_large():
    return np.random.default_rng(0).random((650_000, 20))


@pytest.mark.parametrize("name", HUNGRY)
def test_running_out_of_memory_says_what_to_do(small_card, too_large, name):
    with ac.use_backend("cupy"), pytest.raises(ac.TooLargeError, match="backend='numpy'"):
        HUNGRY[name](too_large)


def test_auto_leaves_a_table_that_does_not_fit_on_the_cpu(small_card, too_large):
    assert ac.dist(too_large[:50_000], backend="auto").backend == "cupy"
    assert ac.dist(too_large, backend="auto").backend == "numpy"


@pytest.mark.parametrize(
    ("work", "tables"),
    [
        (lambda x: ac.kmeans(x, init=x[:20], max_iter=1, tol=0), 1),
        (lambda x: ac.mclust(x, init=np.arange(len(x)) % 2, models="VVV", max_iter=1, tol=0), 5),
        (lambda x: ac.hclust(x[:1000], "average", memory_limit=10**5), 16),
    ],
    ids=["kmeans", "mclust", "hclust"],
)
def test_peak_memory(cupy, device, launched, rng, work, tables):
    """Beyond the table itself, in multiples of its size."""
    x, pool, used = cupy.asarray(rng.normal(size=(10_000, 8))), cupy.get_default_memory_pool(), []

    class Watch(cupy.cuda.MemoryHook):
        def malloc_postprocess(self, **_):
            used.append(pool.used_bytes())

    before = pool.used_bytes()
    with Watch(), warnings.catch_warnings(action="ignore"):
        work(x)
    assert max(used) - before < tables * x.nbytes


def test_an_outlier_leaves_the_float32_screen_working(cuda, cupy, launched, rng):
    x = rng.normal(size=(200, 16))
    x[0, 0] = 999_999
    cuda.assign(cupy.asarray(x[1:]), None, cupy.asarray(x[:30]))
    assert launched == ["screen_labels", "tally"]
