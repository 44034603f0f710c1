"""Threads that last as long as one job, so that its many short passes need not start their own.

None outlives its job, so a process can fork between jobs, and two callers never share any. They
are plain threads, because a `ThreadPoolExecutor` takes no work once the main thread has ended.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from queue import SimpleQueue
from threading import Thread
from typing import Any


class Pool:
    """Threads that wait for tasks until the pool is closed."""

    def __init__(self) -> None:
        self._waiting: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._threads: list[Thread] = []

    def start(self, tasks: Sequence[Callable[[], Any]]) -> list[Future[Any]]:
        """Run the tasks side by side, with a thread for each."""
        while len(self._threads) < len(tasks):
            thread = Thread(target=self._serve, daemon=True)
            thread.start()
            self._threads.append(thread)
        futures: list[Future[Any]] = [Future() for _ in tasks]
        for task, future in zip(tasks, futures, strict=True):
            self._waiting.put((task, future))
        return futures

    def _serve(self) -> None:
        for task, future in iter(self._waiting.get, None):
            try:
                future.set_result(task())
            except BaseException as error:
                future.set_exception(error)
            # An idle thread must not keep the task's arrays alive.
            del task, future

    def close(self) -> None:
        for _ in self._threads:
            self._waiting.put(None)
        for thread in self._threads:
            thread.join()


_pool: ContextVar[Pool | None] = ContextVar("arrayclust_threads", default=None)


@contextmanager
def job_threads() -> Iterator[Pool]:
    """The pool of the enclosing job, or a new one for this block."""
    if (pool := _pool.get()) is not None:
        yield pool
        return
    token = _pool.set(pool := Pool())
    try:
        yield pool
    finally:
        _pool.reset(token)
        pool.close()
