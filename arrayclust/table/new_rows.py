"""Reading new rows with the columns and levels of a table seen earlier."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from array_api_compat import is_dask_array

from arrayclust.backend.arrays import Array, filled, first_true, to_host
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.selection import backend_of
from arrayclust.common.types import TableLike
from arrayclust.table.columns import NANOSECONDS_PER_DAY, Column, code_levels, kind_of, with_missing
from arrayclust.table.misreading.text_columns import folded, refuse_false_categories
from arrayclust.table.numeric import odd_cell
from arrayclust.table.table import Schema, Table, decode, read_unchecked

UNSEEN = -1.0


def read_like(
    data: TableLike,
    schema: Schema,
    used: Collection[int] | None = None,
    *,
    lazy: bool = False,
    keeps_float32: bool = False,
) -> Table:
    """Read `data` with the columns, levels and date origins of `schema`.

    Columns match by name where both tables have names, and otherwise by position. Those not
    `used` may be absent, and read as missing. A nominal level that the schema lacks is `UNSEEN`.
    """
    needed = {j: c for j, c in enumerate(schema.columns) if used is None or j in used}
    table = read_unchecked(
        data,
        {column.name: column for column in needed.values()} if schema.named else None,
        lazy=lazy,
        keeps_float32=keeps_float32,
    )
    if table.schema == schema:
        return table
    table = read_unchecked(table)
    source = _positions(table, schema, needed)
    if is_dask_array(table.values):
        if all(column.kind in ("number", "boolean") for column in schema.columns):
            return replace(table, schema=schema)
        table = replace(table, values=table.values.compute())
    values = filled((table.values.shape[0], len(schema.columns)), np.nan, table.values)
    for j, column in needed.items():
        values[:, j] = _align(table, source[j], column)
    return replace(table, values=values, schema=schema)


def with_orders(table: Table, orders: Mapping[int, tuple[Any, ...]]) -> Table:
    """The table with some columns read as ordered categories, their levels from low to high."""
    new = {j: Column(table.columns[j].name, "ordered", levels) for j, levels in orders.items()}
    for j, levels in orders.items():
        if len(set(levels)) != len(levels):
            raise ValueError(f"The levels given for {new[j]} repeat: {list(levels)}.")
    return recoded(table, new) if new else table


def recoded(table: Table, new: Mapping[int, Column]) -> Table:
    """A copy of the table with some columns recoded to the kinds and levels of `new` ones."""
    values = array_namespace(table.values).asarray(table.values, copy=True)
    for j, column in new.items():
        values[:, j] = _align(table, j, column)
    columns = tuple(new.get(j, column) for j, column in enumerate(table.columns))
    return replace(table, values=values, schema=replace(table.schema, columns=columns))


def _positions(table: Table, schema: Schema, needed: dict[int, Column]) -> dict[int, int]:
    if schema.named and table.schema.named:
        position = {column.name: j for j, column in enumerate(table.columns)}
        if absent := [column.name for column in needed.values() if column.name not in position]:
            hint = " Give None for a missing value."
            if len(absent) == len(needed):
                hint = " Pass one row as a frame or a dict, not a series."
            raise ValueError(f"The new rows lack these columns of the first table: {absent}.{hint}")
        return {j: position[column.name] for j, column in needed.items()}
    if len(table.columns) != len(schema.columns):
        hint = " A flat list is one column; write one row as [[...]]." if table.was_flat else ""
        raise ValueError(
            f"The new rows have {len(table.columns)} columns, but the first table had "
            f"{len(schema.columns)}.{hint}"
        )
    return {j: j for j in needed}


def _align(table: Table, j: int, old: Column) -> Array:
    new, values = table.columns[j], table.values[:, j]
    xp = array_namespace(values)
    plain = ("number", "boolean")
    if xp.all(xp.isnan(values)) or (old.kind in plain and new.kind in plain):
        return values
    if old.kind == new.kind and old.kind in ("date", "duration"):
        return values + (new.origin - old.origin) / NANOSECONDS_PER_DAY
    if new.is_plain_text and not old.is_coded:
        refuse_false_categories(new, to_host(values), partial(table.cell, column=j))
    if old.kind in plain and new.is_coded:
        if cause := odd_cell(table, j):
            raise TypeError(f"In the new rows, {cause}, but the first table held numbers there.")
        return decode(values, new.levels)
    if old.is_coded and new.is_coded and _comparable(old.levels, new.levels):
        return _recode(table, j, values, new.levels, old)
    if old.is_coded and new.kind in plain and _comparable(old.levels, (0,)):
        cells = to_host(values)
        present = ~np.isnan(cells)
        levels, codes = np.unique(cells[present], return_inverse=True)
        values = backend_of(values).asarray(with_missing(codes, present))
        return _recode(table, j, values, tuple(levels.tolist()), old)
    raise TypeError(
        f"{old} holds {_examples(new)}, where {_examples(old)} are expected. Store "
        "the column as it was in the first table."
    )


def _examples(column: Column) -> str:
    return f"categories such as {column.levels[0]!r}" if column.levels else f"{column.kind}s"


def _comparable(old: tuple[Any, ...], new: tuple[Any, ...]) -> bool:
    """False where no level could match because of how it is stored, as with 1 and "1"."""
    kinds = [{kind_of(type(x)) for x in levels} for levels in (old, new)]
    numeric = all(kind & {"number", "boolean"} for kind in kinds)
    return not old or numeric or bool(kinds[0] & kinds[1])


def _recode(table: Table, j: int, codes: Array, levels: tuple[Any, ...], old: Column) -> Array:
    found = decode(codes, np.nan_to_num(code_levels(levels, old.levels), nan=UNSEEN))
    if old.kind == "ordered" and (at := first_true(found == UNSEEN)):
        raise ValueError(
            f"{table.cell(at[0], j)} holds {levels[int(codes[at])]!r}, which has no place among "
            f"the ordered levels {list(old.levels)}."
        )
    # A column declared by an argument stays declared in new rows; one declared by a dtype does not.
    is_checked = old.declared != "argument" and table.columns[j].is_plain_text
    if is_checked and (new := {*levels} - {*old.levels}):
        known = {folded(level): level for level in old.levels}
        if respelt := [level for level in levels if level in new and folded(level) in known]:
            raise ValueError(
                f"In the new rows, {old} holds {respelt[0]!a}, which the first table spells "
                f"{known[folded(respelt[0])]!a}. Spell it so; or if it is another level, give the "
                "column a categorical dtype."
            )
    return found
