"""Running kernels on threads, and their scratch."""

import ctypes
import math
import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import wait

import numba
import numpy as np
from numpy.typing import DTypeLike

from arrayclust.backend.arrays import spans
from arrayclust.common.machine import usable_cores
from arrayclust.common.threads import job_threads

# Starting threads costs about as much as this many arithmetic steps.
THREAD_WORK = 4 * 10**6
LONG_WORK = 100 * THREAD_WORK
TASKS_PER_THREAD = 8
MOST_BLOCKS = 64
SHORTEST_BLOCK = 2048

# Numba's own default counts every core of the machine, whatever the quota.
THREADS = numba.config.NUMBA_NUM_THREADS if "NUMBA_NUM_THREADS" in os.environ else usable_cores()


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

    Tasks return early once `stop[0]` is set, which is how Ctrl-C gets through. These are plain
    threads, because Numba's own pool does not survive a fork or two callers.
    """
    stop = np.zeros(1, dtype=np.int64)
    if work < THREAD_WORK or (n <= grain and work < LONG_WORK):
        return task(slice(0, n), stop)
    tasks = min(THREADS * TASKS_PER_THREAD, max(THREADS, work // (8 * THREAD_WORK)))
    step = grain * math.ceil(n / (grain * tasks))
    # Each thread ends on a None.
    parts = deque([*spans(n, step), *[None] * THREADS])

    def work_through() -> None:
        while not stop[0] and (part := parts.popleft()) is not None:
            task(part, stop)

    # The calling thread works too on a short job. On a long one it only waits, to receive Ctrl-C.
    helps = work < LONG_WORK
    with job_threads() as pool:
        futures = pool.start([work_through] * (THREADS - 1 if helps else THREADS))
        try:
            if helps:
                work_through()
            for future in futures:
                future.result()
        finally:
            stop[0] = 1
            wait(futures)
