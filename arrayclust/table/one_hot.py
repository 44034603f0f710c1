"""`one_hot`: categories as numbers."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, first_true, indices
from arrayclust.backend.memory import require_room
from arrayclust.backend.selection import backend_of, select
from arrayclust.common.arguments import flag
from arrayclust.table.labels import as_categories
from arrayclust.table.new_rows import UNSEEN, read_like
from arrayclust.table.output import table_like
from arrayclust.table.table import Table, read_unchecked, with_text_checked


def one_hot(
    table: Any,
    like: Any = None,
    *,
    drop_first: bool = False,
    columns: Iterable[Hashable] | None = None,
    backend: str | None = None,
) -> Any:
    """Replace each column of categories by a 0/1 column for each level, in sorted order.

    Ordered categories become one column of ranks from 0, and booleans 0 and 1. `columns` names
    further columns to treat as categories, such as numeric codes. `like` is the table whose levels
    to use. A gap is a gap in all its columns. A level that `like` lacks is all zeros; with
    `drop_first` those mean the first level, so it is refused.
    """
    drop_first = flag("drop_first", drop_first)
    model = _with_categories(table if like is None else like, columns)
    data = model if like is None else read_like(table, model.schema)
    values, n = select(backend, data.values).asarray(data.values), data.values.shape[0]
    width = sum(len(c.levels) if c.kind == "nominal" else 1 for c in model.columns)
    widest = max(model.columns, key=lambda column: len(column.levels))
    way_out = (
        f"Leave out {widest}, which has {len(widest.levels):,} levels, or use Gower's distance."
    )
    require_room(
        2 * n * width, backend_of(data.values), f"{n:,} rows of {width:,} columns", way_out
    )

    blocks = {}
    for j, column in enumerate(model.columns):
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

    replacements: dict[Any, Any] = {}
    for j, column in enumerate(model.columns):
        name = column.name if model.schema.named else data.frame_columns[j]
        if column.kind == "nominal":
            stem = str(name).removesuffix("_")
            names = [f"{stem}_{level}" for level in column.levels[int(drop_first) :]]
            replacements[name] = [*zip(names, np.ascontiguousarray(blocks[j].T), strict=True)]
        elif column.kind in ("ordered", "boolean"):
            replacements[name] = [(name, blocks[j][:, 0])]
    return table_like(data, replacements)


def _with_categories(data: Any, columns: Any) -> Table:
    wanted = [] if columns is None else [columns] if np.isscalar(columns) else list(columns)
    table = read_unchecked(data, keep=wanted)
    names = [column.name for column in table.columns]
    if unknown := [name for name in wanted if name not in names]:
        raise ValueError(f"columns names {unknown}, but the table's columns are {names}.")
    for j, name in enumerate(names):
        if name in wanted:
            table = as_categories(table, j)
    return with_text_checked(table)


def _indicators(codes: Array, levels: int) -> Array:
    xp = array_namespace(codes)
    hot = xp.astype(codes == xp.astype(indices(levels, codes), xp.float64), xp.float64)
    return xp.where(xp.isnan(codes), codes, hot)
