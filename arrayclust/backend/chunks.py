"""Running a pass over a table whole, or chunk by chunk where it is a Dask array.

Dask does the scheduling. A pass takes a chunk of rows, and then an entry of each of `aligned`: a
vector is cut along with the rows, a list has an entry for each chunk, and None stays None.
"""

from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np
from array_api_compat import is_dask_array

from arrayclust.backend.arrays import Array, DaskArray, spans, to_host
from arrayclust.backend.blocks import at_once
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.selection import backend_of
from arrayclust.common.threads import side_by_side

Returned = TypeVar("Returned")


def in_row_chunks(x: DaskArray) -> DaskArray:
    """A 2-D Dask array with whole rows in each chunk, sizes known, and no chunk empty."""
    import dask.array as da

    if not hasattr(x, "to_delayed"):
        raise TypeError(
            "This is one of Dask's expression arrays, which cannot be read chunk by chunk. Turn "
            "the setting 'array.query-planning' off before importing dask.array, or pass "
            "table.compute()."
        )
    if np.isnan(x.shape).any():
        x = x.copy().compute_chunk_sizes()
    if not x.size:
        return x
    x = (
        da.concatenate([x.blocks[i] for i, rows in enumerate(x.chunks[0]) if rows])
        if 0 in x.chunks[0]
        else x
    )
    # Joining columns must not make the chunks larger than the caller chose.
    return (
        x
        if x.numblocks[1] == 1
        else x.rechunk({0: max(max(x.chunks[0]) // x.numblocks[1], 1), 1: -1})
    )


def chunk_starts(x: Array) -> list[int]:
    return [0, *accumulate(x.chunks[0][:-1])] if is_dask_array(x) else [0]


def beside(x: Array, values: np.ndarray | None) -> Array | None:
    """Move a value for each row to the backend of `x`, in the same chunks."""
    if values is not None and is_dask_array(x):
        import dask.array as da

        values = da.from_array(values, chunks=x.chunks[:1])
    return None if values is None else backend_of(x).asarray(values)


def _tasks(work: Callable[..., Any], x: DaskArray, aligned: tuple[Any, ...]) -> list[Any]:
    import dask

    def cut(values: Any) -> Any:
        if values is None or isinstance(values, list):
            return values or [None] * x.numblocks[0]
        # Optimising would let go of a persisted array's chunks, which lazy results must keep.
        return values.to_delayed(optimize_graph=False).ravel()

    task = dask.delayed(partial(_quietly, work))
    return [task(*parts) for parts in zip(*map(cut, (x, *aligned)), strict=True)]


def _quietly(work: Callable[..., Returned], *parts: Any) -> Returned:
    # The caller's own errstate does not reach a worker.
    with np.errstate(all="ignore"):
        return work(*parts)


def _whole(work: Callable[..., Returned], x: Array, aligned: tuple[Any, ...]) -> Returned:
    return _quietly(work, x, *(part[0] if isinstance(part, list) else part for part in aligned))


def over_chunks(work: Callable[..., Returned], x: Array, *aligned: Any) -> list[Returned]:
    """Each chunk's result, in order. Results should be small."""
    if not is_dask_array(x):
        return [_whole(work, x, aligned)]
    import dask

    return list(dask.compute(*_tasks(work, x, aligned)))


def over_tiles(work: Callable[..., Array], x: Array, weight: Array | None = None) -> np.ndarray:
    """`work(rows, weights)` on cache-sized tiles, stacked on the host."""
    return np.concatenate(over_chunks(partial(_each_tile, work), x, weight))


def _each_tile(work: Callable[..., Array], x: Array, weight: Array | None) -> np.ndarray:
    tiles = spans(x.shape[0], max(tile_cells(x) // x.shape[1], 64))
    results = side_by_side(
        lambda rows: work(x[rows, :], None if weight is None else weight[rows]), tiles, at_once(x)
    )
    return to_host(array_namespace(x).stack(results))


def by_chunk(
    work: Callable[..., Array],
    x: Array,
    *aligned: Any,
    width: int | None = None,
    dtype: type = float,
) -> Array:
    """A result for each row, or `width` of them; lazy if `x` is."""
    if not is_dask_array(x):
        return _whole(work, x, aligned)
    import dask.array as da

    shapes = [(rows,) if width is None else (rows, width) for rows in x.chunks[0]]
    meta = backend_of(x).asarray(np.empty((0,) * len(shapes[0]), dtype))
    tasks = zip(_tasks(work, x, aligned), shapes, strict=True)
    return da.concatenate([da.from_delayed(task, shape, meta=meta) for task, shape in tasks])


def take_rows(x: Array, numbers: np.ndarray) -> Array:
    """The rows with these ascending numbers, where `x` is; lazy if it is."""
    if is_dask_array(x):
        return in_row_chunks(x[numbers, :])
    return array_namespace(x).take(x, backend_of(x).asarray(numbers), axis=0)


def rows_on_host(x: Array, numbers: np.ndarray) -> np.ndarray:
    """The rows with these ascending numbers."""
    starts = chunk_starts(x)
    own = np.split(numbers, np.searchsorted(numbers, starts[1:]))
    return np.concatenate(over_chunks(_take, x, [a - b for a, b in zip(own, starts, strict=True)]))


def _take(x: Array, numbers: np.ndarray) -> np.ndarray:
    return to_host(take_rows(x, numbers))
