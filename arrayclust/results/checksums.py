"""Noticing that the caller's array has changed, where it is too large to copy."""

import zlib

import numpy as np
from array_api_compat import is_dask_array

from arrayclust.backend.arrays import Array, is_on_host, spans, to_host
from arrayclust.backend.chunks import by_chunk, over_chunks
from arrayclust.common.threads import job_threads

BLOCK_CELLS = 2**20


def checksum(x: Array) -> int:
    """A CRC of the bytes of `x`, in one threaded pass."""
    if isinstance(x, np.ndarray) and x.flags.f_contiguous:
        x = x.T
    row_cells = max(x.size // x.shape[0], 1)

    blocks = list(spans(x.shape[0], BLOCK_CELLS // row_cells))
    sums = np.empty(len(blocks), dtype=np.int64)

    def sum_block(numbered: tuple[int, np.ndarray], stop: np.ndarray) -> None:
        at, block = numbered
        sums[at] = zlib.crc32(np.ascontiguousarray(block).data)

    with job_threads() as pool:
        for some in spans(len(blocks), len(blocks) if is_on_host(x) else pool.size()):
            # In this thread: others have other streams, and would not wait for the caller's work.
            read = [to_host(x[block, ...]) for block in blocks[some]]
            pool.share(sum_block, enumerate(read, some.start), len(read))
    return zlib.crc32(sums.data)


def pinned(x: Array) -> Array:
    """`x` itself; or for a Dask array, one that raises if computed after its source changed."""
    if not is_dask_array(x):
        return x
    return by_chunk(_unchanged, x, over_chunks(_of_chunk, x), width=x.shape[1])


def _of_chunk(chunk: Array) -> int:
    # In one layout, since a chunk that has travelled between workers may come in another.
    return checksum(np.ascontiguousarray(to_host(chunk)).reshape(-1))


def _unchanged(chunk: Array, before: int) -> Array:
    if _of_chunk(chunk) != before:
        raise ValueError(
            "The Dask array's source has changed since this result was made, so its values for "
            "each row cannot be computed. Restore the source, or make the result again. To keep "
            "such values, compute or save them first."
        )
    return chunk
