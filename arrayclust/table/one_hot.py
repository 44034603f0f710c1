"""`one_hot`: categories as numbers."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from arrayclust.backend.arrays import Array, first_true, indices
from arrayclust.backend.calls import public_call
from arrayclust.backend.memory import require_room
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.selection import backend_of, select
from arrayclust.common.arguments import flag
from arrayclust.common.types import BackendName, Frame, TableLike
from arrayclust.table.labels import as_categories
from arrayclust.table.new_rows import UNSEEN, read_like
from arrayclust.table.output import table_like
from arrayclust.table.table import Table, read_unchecked, with_text_checked


@public_call
def one_hot(
    table: TableLike,
    like: TableLike | None = None,
    *,
    drop_first: bool = False,
    columns: Hashable | Iterable[Hashable] | None = None,
    backend: BackendName | None = None,
) -> Frame | Array:
    """Replace each column of categories by a 0/1 column for each level, in sorted order.

    Ordered categories become one column of ranks from 0, and booleans 0 and 1. A missing value is
    missing in all of its new columns.

    Parameters
    ----------
    table : array or data frame
        The rows to encode.
    like : array or data frame, optional
        The table whose levels to use, so that new rows get the same columns. A level that it
        lacks becomes all zeros.
    drop_first : bool, default False
        Leave out the column of each first level.
    columns : name or iterable of names, optional
        Further columns to treat as categories, such as numeric codes. An array's columns are
        named by position.
    backend : {"numpy", "cupy", "auto"}, optional
        Where the work runs. By default as `use_backend` or `set_backend` says, else where the
        table lives.

    Returns
    -------
    array or data frame
        A frame for a frame, with new columns named ``column_level``; otherwise an array.

    Raises
    ------
    ValueError
        With `drop_first`, for a level that `like` lacks: all zeros would mean the first level.
    TooLargeError
        If the result would not fit in memory.

    Examples
    --------
    >>> ac.one_hot([["red", 5], ["blue", 7]]).tolist()
    [[0.0, 1.0, 5.0], [1.0, 0.0, 7.0]]
    >>> ac.one_hot([["green", 6]], like=[["red", 5], ["blue", 7]]).tolist()
    [[0.0, 0.0, 6.0]]
    """
    drop_first = flag("drop_first", drop_first)
    reference = _with_categories(table if like is None else like, columns)
    data = reference if like is None else read_like(table, reference.schema)
    values, n = select(backend, data.values).asarray(data.values), data.values.shape[0]
    width = sum(len(c.levels) if c.kind == "nominal" else 1 for c in reference.columns)
    widest = max(reference.columns, key=lambda column: len(column.levels))
    way_out = (
        f"Leave out {widest}, which has {len(widest.levels):,} levels, or use Gower's distance."
    )
    require_room(
        2 * n * width, backend_of(data.values), f"{n:,} rows of {width:,} columns", way_out
    )

    blocks = {}
    for j, column in enumerate(reference.columns):
        block = values[:, j : j + 1]
        if column.kind == "nominal":
            if drop_first and (at := first_true(block == UNSEEN)):
                raise ValueError(
                    f"{data.cell(at[0], j)} holds a level that the first table lacks, and with "
                    "drop_first it would read as the first level. Keep all levels, or recode it."
                )
            block = _indicators(block, len(column.levels))[:, int(drop_first) :]
        blocks[j] = backend_of(data.values).asarray(block)
    if data.frame is None:
        return array_namespace(data.values).concat(list(blocks.values()), axis=1)

    replacements: dict[Hashable, list[tuple[Hashable, np.ndarray]]] = {}
    for j, column in enumerate(reference.columns):
        name = column.name if reference.schema.named else data.frame_columns[j]
        if column.kind == "nominal":
            stem = str(name).removesuffix("_")
            names = [f"{stem}_{level}" for level in column.levels[int(drop_first) :]]
            replacements[name] = [*zip(names, np.ascontiguousarray(blocks[j].T), strict=True)]
        elif column.kind in ("ordered", "boolean"):
            replacements[name] = [(name, blocks[j][:, 0])]
    return table_like(data, replacements)


def _with_categories(data: TableLike, columns: Any) -> Table:
    listed = [] if columns is None else [columns] if np.isscalar(columns) else list(columns)
    table = read_unchecked(data, keep=listed)
    names = [column.name for column in table.columns]
    if unknown := [name for name in listed if name not in names]:
        raise ValueError(f"columns names {unknown}, but the table's columns are {names}.")
    for j, name in enumerate(names):
        if name in listed:
            table = as_categories(table, j)
    return with_text_checked(table)


def _indicators(codes: Array, levels: int) -> Array:
    xp = array_namespace(codes)
    hot = xp.astype(codes == xp.astype(indices(levels, codes), xp.float64), xp.float64)
    return xp.where(xp.isnan(codes), codes, hot)
