"""Running kernels on threads, and their scratch."""

import ctypes
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from arrayclust.backend.arrays import spans
from arrayclust.common.threads import job_threads

# Waking a thread costs about as much as this many arithmetic steps.
THREAD_WORK = 4 * 10**6
LONG_WORK = 100 * THREAD_WORK
TASKS_PER_THREAD = 8
MOST_BLOCKS = 64
SHORTEST_BLOCK = 2048


def scratch(*shape: int, dtype: DTypeLike = np.float64) -> np.ndarray:
    """An uninitialised array that starts on a cache line."""
    block = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + 64, dtype=np.uint8)
    # Several times quicker than block.ctypes.data, which matters when a round has only one merge.
    skip = -ctypes.addressof(ctypes.c_char.from_buffer(block)) % 64  # type: ignore[arg-type]
    return np.ndarray(shape, dtype, block, skip)


def read_only(x: np.ndarray) -> np.ndarray:
    """A view, so that writable and read-only tables share one compiled kernel."""
    view = x.view()
    view.flags.writeable = False
    return view


def row_blocks(n: int, jobs: int, tile: int, shortest: int = 0) -> list[slice]:
    """Blocks of whole tiles, enough for threads to share when each block makes `jobs` tasks.

    The blocks do not depend on the number of threads, so neither do sums that are added by block.
    """
    blocks = max(min(MOST_BLOCKS // jobs, round(n / max(SHORTEST_BLOCK, shortest))), 1)
    return list(spans(n, tile * math.ceil(n / (blocks * tile))))


def in_parallel(task: Callable[[slice, np.ndarray], None], n: int, grain: int, work: int) -> None:
    """Call `task(part, stop)` on parts of range(n) that are multiples of `grain`.

    Tasks return early once `stop[0]` is set, which is how Ctrl-C gets through.
    """
    if work < THREAD_WORK or (n <= grain and work < LONG_WORK):
        return task(slice(0, n), np.zeros(1, dtype=np.int64))
    with job_threads() as pool:
        # Threads take the GIL one after another, so the best number grows as the root of the work.
        threads = pool.size(1 + math.isqrt(work // THREAD_WORK))
        tasks = min(threads * TASKS_PER_THREAD, max(threads, work // (8 * THREAD_WORK)))
        parts = spans(n, grain * math.ceil(n / (grain * tasks)))
        pool.share(task, parts, threads, caller_helps=work < LONG_WORK)
