"""The job's threads: how many wake, and what an error in one does to the others."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import ThreadpoolController

import arrayclust as ac
from arrayclust.common import machine, threads
from arrayclust.common.threads import job_threads, side_by_side
from arrayclust.kernels.cpu.runtime import LONG_WORK, THREAD_WORK, in_parallel


@pytest.mark.parametrize(
    ("numba", "openmp", "expected"),
    [("", "", 8), ("", "1", 1), ("", "4,2", 4), ("", "99", 8), ("", "all", 8), ("16", "1", 16)],
)
def test_the_environment_limits_the_threads(monkeypatch, numba, openmp, expected):
    monkeypatch.setattr(machine, "usable_cores", lambda: 8)
    monkeypatch.setenv("NUMBA_NUM_THREADS", numba)
    monkeypatch.setenv("OMP_NUM_THREADS", openmp)
    assert machine.usable_threads() == expected


@pytest.mark.parametrize(("work", "woken"), [(THREAD_WORK, 1), (10**6 * THREAD_WORK, 64)])
def test_a_short_pass_wakes_few_threads(monkeypatch, work, woken):
    monkeypatch.setattr(threads, "THREADS", 64)
    before, done = threading.active_count(), np.zeros(1000)
    with job_threads():
        in_parallel(lambda part, stop: np.add.at(done, part, 1), 1000, 1, work)
        assert threading.active_count() - before == woken
    assert threading.active_count() == before
    assert (done == 1).all()


def test_items_divide_the_threads_and_blas_has_one(monkeypatch):
    monkeypatch.setattr(threads, "THREADS", 8)
    blas, together = ThreadpoolController().select(user_api="blas"), threading.Barrier(4)

    def counts(item):
        together.wait(10)
        with job_threads() as pool:
            found = item, pool.size(), min(each["num_threads"] for each in blas.info())
        together.wait(10)
        return found

    with blas.limit(limits=2):
        assert side_by_side(counts, "abcd") == [(item, 2, 1) for item in "abcd"]
        assert {each["num_threads"] for each in blas.info()} == {2}


def test_blas_gets_its_threads_back_from_whichever_job_ends_last():
    blas, begun, may_end = (
        ThreadpoolController().select(user_api="blas"),
        *(threading.Event() for _ in "12"),
    )

    def later_job():
        with job_threads():
            begun.set()
            may_end.wait(10)

    before = blas.info()
    with ThreadPoolExecutor(1) as other:
        with job_threads():
            other.submit(later_job)
            begun.wait(10)
        assert min(each["num_threads"] for each in blas.info()) == 1
        may_end.set()
    assert blas.info() == before


@pytest.mark.timeout(20)
def test_ctrl_c_while_a_thread_starts_ends_the_job(monkeypatch):
    start, started = threading.Thread.start, []

    def interrupted(thread):
        start(thread)
        started.append(thread)
        if len(started) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(threads, "THREADS", 8)
    monkeypatch.setattr(threading.Thread, "start", interrupted)
    with pytest.raises(KeyboardInterrupt):
        side_by_side(abs, range(8))
    for thread in started:
        thread.join()


def test_a_thread_that_inherits_a_job_has_a_pool_of_its_own():
    def pool_in_use():
        with job_threads() as pool:
            return pool

    with job_threads() as outer, ThreadPoolExecutor(1) as other:
        assert pool_in_use() is outer
        assert other.submit(copy_context().run, pool_in_use).result() is not outer


@pytest.mark.parametrize("failing", [0, 1])
def test_an_error_stops_the_other_items_but_not_the_later_passes(monkeypatch, failing):
    monkeypatch.setattr(threads, "THREADS", 2)
    begun, finished, stops = threading.Event(), [], []

    def until_stopped(part, stop):
        begun.set()
        while not stop[0]:
            time.sleep(0.001)

    def item(number):
        if number == failing:
            begun.wait(10)
            raise ValueError("the cause")
        in_parallel(until_stopped, 2, 1, LONG_WORK)
        finished.append(number)

    with job_threads():
        with pytest.raises(ValueError, match="the cause"):
            side_by_side(item, range(5))
        in_parallel(lambda part, stop: stops.append(stop[0]), 2, 1, LONG_WORK)
    assert (finished, stops) == ([], [0, 0])


@pytest.mark.cpu
@pytest.mark.parametrize("method", ["ward", "single", "kmeans"])
def test_work_in_blocks_has_the_same_bits_on_any_number_of_threads(monkeypatch, rng, method):
    x = rng.normal(size=(3000, 3))

    def answer():
        with ac.use_backend("numpy", kernels=True):
            return ac.kmeans(x, 5).centers if method == "kmeans" else ac.hclust(x, method).linkage

    whole = answer()
    monkeypatch.setattr("arrayclust.backend.blocks.BLOCK_ROWS", 100)
    monkeypatch.setattr("arrayclust.kernels.boxes.CACHED_ROWS", 256)
    monkeypatch.setattr("arrayclust.kernels.cpu.runtime.THREAD_WORK", 1000)
    for module in ("tracking", "seeding"):
        monkeypatch.setattr(f"arrayclust.partition.kmeans.{module}.FEWEST_THREADED_CELLS", 0)
    found = []
    for count in (1, 5):
        monkeypatch.setattr(threads, "THREADS", count)
        found.append(answer())
    assert_array_equal(*found)
    assert_allclose(found[0], whole, rtol=1e-9)
