"""Sparse matrices and columns of vectors, as ordinary columns of numbers."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from arrayclust.backend.arrays import to_host
from arrayclust.backend.memory import require_room
from arrayclust.backend.selection import backend_of, host, is_backend_array
from arrayclust.backend.tensors import as_array
from arrayclust.table.columns import Column, is_missing

FEWER_COLUMNS = "Reduce its columns first, as with scikit-learn's TruncatedSVD, or take fewer rows."


def is_sparse(data: object) -> bool:
    """Whether it is a sparse matrix of SciPy's or CuPy's."""
    return hasattr(data, "nnz") and hasattr(data, "toarray")


def densified(data: Any) -> Any:
    """A sparse matrix, or an array of vectors, as a 2-D array. Anything else is left as it is."""
    if is_sparse(data):
        values = getattr(data, "data", None)
        where = backend_of(values) if is_backend_array(values) else host()
        # Any other dtype is then copied to float64.
        copies = 1 + (data.dtype != np.float64) * data.dtype.itemsize / 8
        size = " x ".join(f"{length:,}" for length in data.shape)
        cells = int(copies * np.prod(data.shape, dtype=object))
        require_room(cells, where, f"This {size} sparse matrix, made dense,", FEWER_COLUMNS)
        return data.toarray(order="C")
    if isinstance(data, np.ndarray) and data.dtype == object and data.shape[1:] in ((), (1,)):
        return data if (block := vectors_in(data.ravel())) is None else block
    return data


def vectors_in(cells: np.ndarray) -> np.ndarray | None:
    """The cells as rows, if all are vectors of numbers of one length. A missing one is NaN."""
    if cells.ndim == 2:
        return cells if cells.dtype.kind in "biuf" else None
    if cells.dtype != object or not _is_vector(next(filter(_is_present, cells), None)):
        return None
    present = np.fromiter(map(_is_present, cells), bool, len(cells))
    given = cells[present]
    if not all(map(_is_vector, given)) or len(set(map(len, given))) > 1 or not len(given[0]):
        return None
    require_room(2 * len(cells) * len(given[0]), host(), "The vectors, as columns,", FEWER_COLUMNS)
    rows = (as_array(cell) for cell in given)
    block = np.array([to_host(row) if is_backend_array(row) else row for row in rows])
    if block.dtype == object and all(x is None or isinstance(x, int | float) for x in block.flat):
        block = block.astype(float)
    if block.ndim != 2 or block.dtype.kind not in "biuf":
        return None
    if present.all():
        return block
    whole = np.full((len(cells), block.shape[1]), np.nan, np.result_type(block, np.float32))
    whole[present] = block
    return whole


def vector_names(name: Hashable, length: int, others: Iterable[Hashable]) -> list[str]:
    """A name for each entry, which none of the table's `others` may have."""
    names = [f"{name}[{i}]" for i in range(length)]
    if taken := set(names).intersection(others):
        raise ValueError(f"The vectors of {Column(name)} need the name {min(taken)!r}.")
    return names


def _is_vector(cell: object) -> bool:
    return isinstance(cell, list | tuple) or getattr(cell, "ndim", None) == 1


def _is_present(cell: Any) -> bool:
    return _is_vector(cell) or not is_missing(cell)
