"""Threads that last as long as one job, so that its many short passes need not start their own.

None outlives its job, so a process can fork between jobs, and two callers never share any.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

# A pool starts a thread only when it has no idle one, so this is no more than a ceiling.
MOST_THREADS = 1024
_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("arrayclust_threads", default=None)


@contextmanager
def job_threads() -> Iterator[ThreadPoolExecutor]:
    """The pool of the enclosing job, or a new one for this block."""
    if (pool := _pool.get()) is not None:
        yield pool
        return
    with ThreadPoolExecutor(MOST_THREADS) as pool:
        token = _pool.set(pool)
        try:
            yield pool
        finally:
            _pool.reset(token)
