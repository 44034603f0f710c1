"""Threads that last as long as one job, so that its many short passes need not start their own.

None outlives its job, so a process can fork between jobs, and two callers never share any. They
are plain threads, because a `ThreadPoolExecutor` takes no work once the main thread has ended, and
Numba's pool survives neither a fork nor two callers.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from queue import SimpleQueue
from threading import Thread, get_ident
from typing import Any, TypeVar

import numpy as np

from arrayclust.common.blas import one_blas_thread
from arrayclust.common.machine import usable_threads

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

THREADS = usable_threads()


class _AbandonedError(BaseException):
    """Unwinds an item of `side_by_side` after another has failed."""


class Pool:
    """Threads that wait for work until the pool is closed.

    Each item that runs side by side on an `outer` pool has a pool of its own, among its `inner`.
    """

    def __init__(self, outer: "Pool | None" = None) -> None:
        self.outer, self.owner = outer, get_ident()
        self.inner: list[Pool] = []
        self._is_abandoned, self._stop = False, np.zeros(1, dtype=np.int64)
        self._waiting: SimpleQueue[tuple[Callable[[], None], Future[None]] | None] = SimpleQueue()
        self._threads: list[Thread] = []

    def size(self, most: int | None = None) -> int:
        """Its part of the job's threads, or of `most` if those are fewer."""
        if self.outer is None:
            return min(THREADS, most or THREADS)
        return max(self.outer.size(most) // len(self.outer.inner), 1)

    def share(
        self,
        task: Callable[[Item, np.ndarray], object],
        items: Iterable[Item],
        threads: int,
        *,
        caller_helps: bool = True,
    ) -> None:
        """Call `task(item, stop)` for each item, on up to this many threads.

        Tasks may return early once `stop[0]` is set, which is how an error or Ctrl-C reaches them.
        A caller that does not help is free to receive Ctrl-C.
        """
        left, self._stop = deque(items), np.zeros(1, dtype=np.int64)
        stop, threads = self._stop, min(threads, self.size(), len(left))

        def work_through() -> None:
            while not (stop[0] or self._is_abandoned):
                try:
                    item = left.popleft()
                except IndexError:
                    return
                task(item, stop)

        futures: list[Future[None]] = []
        try:
            for nth in range(threads - int(caller_helps)):
                futures.append(self._start(work_through, nth))
            if caller_helps:
                work_through()
                # Nothing is left for a thread that has not yet woken, so do not wait for it.
                futures = [future for future in futures if not future.cancel()]
            for future in futures:
                future.result()
        except BaseException:
            self._halt()
            wait([future for future in futures if not future.cancel()])
            raise
        if self._is_abandoned:
            raise _AbandonedError

    def _start(self, work: Callable[[], None], nth: int) -> Future[None]:
        if nth == len(self._threads):
            thread = Thread(target=self._serve, daemon=True)
            thread.start()
            self._threads.append(thread)
        self._waiting.put((work, future := Future[None]()))
        return future

    def _serve(self) -> None:
        for work, future in iter(self._waiting.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    work()
                    future.set_result(None)
                except BaseException as error:
                    self._halt()
                    future.set_exception(error)
            # An idle thread must not keep the work's arrays alive.
            del work, future
        # Passed on, so that it also ends a thread whose start Ctrl-C kept us from noting.
        self._waiting.put(None)

    def _halt(self) -> None:
        self._stop[0] = 1
        for pool in self.inner.copy():
            pool._is_abandoned = True
            pool._halt()

    def close(self) -> None:
        self._waiting.put(None)
        for thread in self._threads:
            thread.join()


_pool: ContextVar[Pool | None] = ContextVar("arrayclust_threads", default=None)


@contextmanager
def _new_pool(outer: Pool | None = None) -> Iterator[Pool]:
    token = _pool.set(pool := Pool(outer))
    try:
        yield pool
    finally:
        _pool.reset(token)
        pool.close()


@contextmanager
def job_threads() -> Iterator[Pool]:
    """The pool of the enclosing job, or a new one for this block.

    BLAS has one thread meanwhile. Its own would compete with ours, and its rounding depends on
    their number.
    """
    # Dask hands its caller's context to all its threads, but a pool serves only one.
    if (pool := _pool.get()) is not None and pool.owner == get_ident():
        yield pool
        return
    with one_blas_thread(), _new_pool() as pool:
        yield pool


def side_by_side(
    function: Callable[[Item], Outcome], items: Iterable[Item], most: int | None = None
) -> list[Outcome]:
    """`function` of each item, for at most `most` items at once. The calls must share no state.

    The items that are running divide the job's threads among their own passes. This gains only
    where the items spend most of their time in kernels or in NumPy's long loops. On a GPU `most`
    must be 1, since other threads do not share the caller's stream.
    """
    numbered, context = list(enumerate(items)), copy_context()
    if most == 1 or len(numbered) < 2:
        return [function(item) for _, item in numbered]
    outcomes: list[Any] = [None] * len(numbered)

    def run(at: int, item: Item, stop: np.ndarray) -> None:
        with _new_pool(pool) as own:
            pool.inner.append(own)
            try:
                with suppress(_AbandonedError):
                    outcomes[at] = None if stop[0] else function(item)
            finally:
                pool.inner.remove(own)

    with job_threads() as pool:
        pool.share(
            lambda pair, stop: context.copy().run(run, *pair, stop), numbered, most or len(numbered)
        )
    return outcomes
