"""Sharing long array operations among a CPU's threads, a block of rows at a time."""

import math
from collections.abc import Callable

import numpy as np

from arrayclust.backend.arrays import Array, is_on_host, spans
from arrayclust.backend.namespace import array_namespace
from arrayclust.common.threads import job_threads

# An operation on fewer rows is over in the time that another thread takes to wake for the GIL.
BLOCK_ROWS = 2**15
# Memory is the limit of these operations, so more threads would gain nothing.
MOST_THREADS = 8
# A block of a product has at least this side, which repays BLAS's packing, and this much work.
PRODUCT_SIDE, PRODUCT_WORK = 512, 2**24
MOST_TILE_TASKS = 32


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


def product(a: Array, b: Array) -> Array:
    """The matrix product, by blocks of its longer side, since BLAS has one thread within a job."""
    (m, inner), n = a.shape, b.shape[1]
    step = max(PRODUCT_SIDE, PRODUCT_WORK // max(min(m, n) * inner, 1))
    if max(m, n) < 2 * step or not is_on_host(a):
        return a @ b
    out = np.empty((m, n), np.result_type(a, b))

    def multiply(part: slice, stop: np.ndarray) -> None:
        if m >= n:
            np.matmul(a[part], b, out=out[part])
        else:
            np.matmul(a, b[:, part], out=out[:, part])

    with job_threads() as pool:
        pool.share(multiply, spans(max(m, n), step), pool.size())
    return out


def at_once(like: Array) -> int:
    """The `most` of `side_by_side`, for tasks that each hold a few tiles where `like` is."""
    return MOST_TILE_TASKS if is_on_host(like) else 1


def _is_long(like: Array) -> bool:
    return like.shape[0] >= 2 * BLOCK_ROWS and is_on_host(like)
