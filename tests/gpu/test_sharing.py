"""Sharing the card: with other libraries' memory, a display's watchdog, streams and forks."""

import gc
import os
import threading

import numpy as np
import pytest

import arrayclust as ac
from arrayclust.backend import gpu, memory
from arrayclust.backend.selection import select
from arrayclust.kernels import measures as m
from arrayclust.kernels.operands import LinkageTerms, Members, Reduction
from arrayclust.results import checksums

MIB, T4 = 2**20, (40, 32)


@pytest.fixture
def pool(cupy, launched):
    """A new pool, so that it holds only what the test asks for. No cycle is collected for it."""
    own = cupy.cuda.MemoryPool()
    gc.disable()
    with cupy.cuda.using_allocator(own.malloc):
        yield own
    gc.enable()


@pytest.mark.parametrize(
    "work",
    [
        lambda x: ac.hclust(x, "average"),
        lambda x: ac.hclust(x, "ward"),
        lambda x: ac.hclust(abs(x), metric="braycurtis"),
        lambda x: ac.kmeans(x, init=x[:20], max_iter=1, tol=0),
        lambda x: ac.silhouette(x, np.arange(len(x)) % 3),
        lambda x: sum(float(tile[0, 1]) for _, tile in ac.dist(x).tiles()),
    ],
    ids=["average", "ward", "precomputing", "kmeans", "silhouette", "tiles"],
)
def test_a_call_gives_its_memory_back(pool, rng, work):
    x = rng.normal(size=(400, 3))
    with ac.use_backend("cupy"):
        result = work(x)
    # All the distances would be 133 tables.
    assert pool.total_bytes() <= 3 * x.nbytes
    if not hasattr(result, "dissimilarity"):
        assert pool.used_bytes() <= x.nbytes


def test_a_call_that_runs_out_of_memory_gives_it_back(monkeypatch, pool, rng):
    def exhausted(*args):
        assert pool.used_bytes() > MIB
        raise MemoryError

    monkeypatch.setattr("arrayclust.hierarchy.engine.build.merge_all", exhausted)
    with pytest.raises(ac.TooLargeError):
        ac.hclust(rng.normal(size=(400, 3)), backend="cupy")
    assert pool.total_bytes() == 0


def test_memory_goes_back_only_after_the_outermost_call_on_the_gpu(calls, cupy, pool, rng):
    x, given = rng.normal(size=(60, 2)), calls(memory, "give_back")
    cupy.empty(MIB)
    ac.kmeans(x, 2, backend="numpy")
    assert (pool.free_bytes(), given) == (8 * MIB, [])
    ac.stability(x, 2, method="kmeans", n_resamples=2, backend="cupy")
    assert len(given) == 1


def test_free_blocks_of_the_pool_in_use_are_counted(cupy, device, pool):
    card = select("cupy", None)
    before = memory.free_and_total(card)
    cupy.empty(8 * MIB)
    assert pool.free_bytes() == 64 * MIB
    assert memory.free_and_total(card) == before


@pytest.mark.parametrize("refusal", [MemoryError, RuntimeError])
@pytest.mark.parametrize("spare", [0, 900 * MIB])
def test_memory_that_another_allocator_holds_free_is_counted(
    cupy, device, monkeypatch, refusal, spare
):
    """As under RMM or PyTorch's allocator, which have taken all of the card but 100 MiB."""
    from simulated.runtime import allocations

    card, asked = select("cupy", None), []
    monkeypatch.setitem(allocations, "theirs", card.device.mem_info[0] - 100 * MIB)

    def allocate(size):
        asked.append(size)
        if size > spare:
            raise refusal("out of memory")
        return cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(1, size, None, 0), 0)

    with cupy.cuda.using_allocator(allocate):
        free = memory.free_and_total(card)[0]
    assert max(0.75 * spare, 100 * MIB) <= free <= max(spare, 100 * MIB)
    assert min(asked) > 100 * MIB


# With the float64 instructions for each column.
MEASURES = [(m.Squares(384), 3), (m.Canberra(64), 14), (m.Minkowski(32, 3.0), 130)]


@pytest.mark.parametrize(("measure", "cost"), MEASURES, ids=["squares", "canberra", "minkowski"])
@pytest.mark.parametrize("job", ["tile", "turned tile", "upper", "nearest", "fold"])
def test_no_launch_takes_a_t4_two_seconds(
    card, cuda, cupy, device, launched, monkeypatch, measure, cost, job
):
    """On a card that is a thousand times slower, so that a thousandth of the pairs will do."""
    n, pairs = 2000, []
    card(*T4)
    monkeypatch.setattr(gpu, "MULTIPROCESSOR_PACE", gpu.MULTIPROCESSOR_PACE / 1000)

    def noted(kernel, grid, **given):
        if kernel.function == "distances":
            pairs.append(given["rows"] * given["n"])
        elif kernel.function == "fold":
            pairs.append((given["end_row"] - given["first_row"]) * n)
        elif kernel.function.startswith("nearest"):
            each = cuda.launcher.BLOCK if kernel.function == "nearest" else 1
            pairs.append(-(-given["count"] // each) * each * n)

    for module in (cuda.tiles, cuda.members, cuda.arguments):
        monkeypatch.setattr(module, "launch", noted)
    x, ones, numbers = cupy.empty((n, measure.width)), cupy.ones(n), cupy.arange(n)
    terms = LinkageTerms(numbers, ones, ones, ones, numbers, ward=False, boxed=False)
    rows, stored = Members(x, numbers, ones), cupy.empty((0, n))
    folding = Reduction(largest=False, power=1.0), rows, rows, stored, numbers - n, terms, numbers
    {
        "tile": lambda: cuda.distances(measure, x, x),
        "turned tile": lambda: cuda.distances(measure, cupy.empty((10 * n, measure.width)), x[:50]),
        "upper": lambda: cuda.upper_distances(measure, x, n - 1, 1.0, cupy.empty(n * (n - 1) // 2)),
        "nearest": lambda: cuda.nearest(measure, x, terms, numbers),
        "fold": lambda: cuda.nearest_cluster(measure, *folding),
    }[job]()
    # A T4 has 80 float64 lanes, at 1.59 GHz.
    seconds = np.array(pairs) * measure.width * cost / (80 * 1.59e6)
    assert seconds.sum() > 2
    assert 0.25 < seconds.max() < 1.5


def test_a_checksum_reads_the_card_on_the_callers_stream(cupy, monkeypatch, rng):
    x, readers, to_host = rng.normal(size=(50, 3)), set(), checksums.to_host

    def noted(block):
        readers.add((threading.get_ident(), cupy.cuda.get_current_stream().ptr))
        return to_host(block)

    monkeypatch.setattr(checksums, "BLOCK_CELLS", 21)
    expected = checksums.checksum(x)
    monkeypatch.setattr(checksums, "to_host", noted)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        there = cupy.asarray(x)
        assert checksums.checksum(there) == expected
        there[-1, -1] += 1
        assert checksums.checksum(there) != expected
    assert readers == {(threading.get_ident(), stream.ptr)}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_after_a_fork_auto_takes_the_cpu(monkeypatch, rng, tmp_path):
    x = rng.normal(size=(20, 2))
    monkeypatch.setattr(gpu, "CORE_PACE", 1)
    assert ac.hclust(x, backend="auto").backend == "cupy"
    if not (child := os.fork()):
        try:
            said = [ac.hclust(x, backend="auto").backend, *ac.available_backends()]
            with pytest.raises(RuntimeError, match=r"forked.*spawn"):
                ac.hclust(x, backend="cupy")
            (tmp_path / "said").write_text(" ".join(said))
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    assert (tmp_path / "said").read_text() == "numpy numpy"
    assert ac.hclust(x, backend="auto").backend == "cupy"


def test_a_full_card_says_so_and_is_tried_again(cupy, monkeypatch, pool, rng):
    x = rng.normal(size=(20, 2))
    monkeypatch.setattr(gpu, "CORE_PACE", 1)
    gpu.require_gpu.cache_clear()
    pool.set_limit(1)
    assert ac.hclust(x, backend="auto").backend == "numpy"
    with pytest.raises(RuntimeError, match="memory is full"):
        ac.hclust(x, backend="cupy")
    pool.set_limit(0)
    assert ac.hclust(x, backend="auto").backend == "cupy"


def test_a_kernel_with_no_room_to_load_has_not_failed_its_check(cuda, cupy, monkeypatch, rng):
    def full(device, kernel):
        raise cupy.cuda.runtime.CUDARuntimeError(2)

    monkeypatch.setattr(cuda, "faults", {})
    monkeypatch.setattr(cuda.launcher, "_compiled", full)
    with pytest.raises(ac.TooLargeError, match="out of memory"):
        ac.hclust(rng.normal(size=(20, 2)), backend="cupy")
    assert not cuda.faults
