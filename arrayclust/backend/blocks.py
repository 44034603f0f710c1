"""Sharing long array operations among a CPU's threads, a block of rows at a time."""

import math
from collections.abc import Callable

import numpy as np
from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, is_on_host, spans
from arrayclust.common.threads import job_threads

# An operation on fewer rows is over in the time that another thread takes to wake for the GIL.
BLOCK_ROWS = 2**15
# Memory is the limit of these operations, so more threads would gain nothing.
MOST_THREADS = 8


def in_blocks(work: Callable[[slice], object], like: Array) -> None:
    """Call `work` on slices that cover the rows of `like`. Each call must keep to its own.

    A GPU takes all the rows at once.
    """
    if not _is_long(like):
        work(slice(0, like.shape[0]))
        return
    n = like.shape[0]
    blocks = spans(n, math.ceil(n / min(n // BLOCK_ROWS, MOST_THREADS)))
    with job_threads() as pool:
        pool.share(lambda block, _: work(block), blocks, MOST_THREADS)


def rowwise(work: Callable[..., Array], *columns: Array) -> Array:
    """`work(*columns)`, where each row of the outcome comes from the same row of the columns."""
    if not _is_long(columns[0]):
        return work(*columns)
    empty = work(*(column[:0] for column in columns))
    out = np.empty((len(columns[0]), *empty.shape[1:]), empty.dtype)
    in_blocks(lambda rows: np.copyto(out[rows], work(*(x[rows] for x in columns))), out)
    return out


def taken(x: Array, which: Array) -> Array:
    """The rows of x with these numbers."""
    xp = array_namespace(x)
    return rowwise(lambda some: xp.take(x, some, axis=0), which)


def _is_long(like: Array) -> bool:
    return like.shape[0] >= 2 * BLOCK_ROWS and is_on_host(like)
