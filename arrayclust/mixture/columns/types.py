"""`mclust`'s argument `types`: checking it, and giving each column its reading."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from arrayclust.backend.arrays import Array, to_host
from arrayclust.backend.chunks import over_chunks
from arrayclust.backend.namespace import array_namespace
from arrayclust.common.arguments import choose
from arrayclust.common.types import TableLike
from arrayclust.mixture.columns.batteries import with_steps
from arrayclust.mixture.columns.choosing import (
    EXPONENTS,
    SAME_VALUE,
    Tallied,
    amount_scale,
    chosen_scale,
    count_scale,
    ranks,
)
from arrayclust.mixture.columns.coding import Coding
from arrayclust.mixture.columns.scales import Scale
from arrayclust.table.columns import Column
from arrayclust.table.duplicates import distinct_rows
from arrayclust.table.logarithms import learn_logarithms
from arrayclust.table.new_rows import with_orders
from arrayclust.table.sampling import even_sample
from arrayclust.table.table import Schema, Table, read_table, read_unchecked, with_text_checked

COLUMN_TYPES = ("auto", "numeric", "log", "root", "count", "ordered", "inflated", "date", "nominal")
MOST_LEVELS = 1000
# Most columns of numbers show a third value within this many rows.
LEADING_ROWS = 200
# A column's type is judged on up to this many rows.
TYPING_ROWS = 5000


def read_typed(data: TableLike, types: object) -> tuple[Table, list[str]]:
    """The table, with any orders of levels that `types` gives, and each column's asked type."""
    if not isinstance(types, Mapping):
        table = read_table(data, lazy=True)
        return table, [choose("types", types, ("auto", "numeric"))] * len(table.columns)
    table = data if isinstance(data, Table) else read_unchecked(data, keep=[*types], lazy=True)
    names = [column.name for column in table.columns]
    if unknown := [name for name in types if name not in names]:
        raise ValueError(f"types names {unknown}, but the table's columns are {names}.")
    asked, orders = [], {}
    for j, column in enumerate(table.columns):
        given = types.get(column.name, "auto")
        if isinstance(given, Iterable) and not isinstance(given, str | set | frozenset):
            orders[j], given = tuple(given), "ordered"
        asked.append(choose(f"type for {column},", given, COLUMN_TYPES))
        if j not in orders:
            _check_kind(column, asked[-1])
    declared = [j for j, type_ in enumerate(asked) if type_ in ("ordered", "nominal")]
    return with_orders(with_text_checked(table, declared), orders), asked


def _check_kind(column: Column, type_: str) -> None:
    if type_ == "ordered" and column.kind in ("nominal", "mixed"):
        raise TypeError(
            f"{column} has levels in no order. List them from low to high, as in "
            f"types={{{column.name!r}: {list(column.levels[:3])}}}."
        )
    if column.is_coded and type_ not in ("auto", "ordered", "nominal"):
        raise TypeError(f"{column} holds categories, but the type {type_!r} needs numbers.")
    if type_ != "auto" and type_ != "numeric" and (type_ == "date") != (column.kind == "date"):
        raise TypeError(f"{column} holds {column.kind}s, so it cannot have the type {type_!r}.")


def categories_of(
    schema: Schema, x: Array, ends: np.ndarray, asked: list[str], *, two_valued: list[bool]
) -> Coding:
    """A coding with no scales yet. `ends` are the columns' extremes.

    Where a column is `two_valued`, it is a category if it holds yes-or-no numbers.
    """
    head, cells = to_host(x[: min(LEADING_ROWS, x.shape[0]), :]), {}
    may_have_two = ~((head > ends[0]) & (head < ends[1])).any(axis=0) & two_valued
    for j, column in enumerate(schema.columns):
        has_levels = column.is_coded or asked[j] == "nominal"
        if not (has_levels or may_have_two[j]):
            continue
        values, counts = zip(*over_chunks(partial(_distinct, j), x), strict=True)
        found = np.unique(np.concatenate(values))
        if column.kind == "ordered" and asked[j] in ("auto", "ordered") and len(found) > 2:
            continue
        if len(found) > MOST_LEVELS and has_levels:
            raise ValueError(
                f"{column} has over {MOST_LEVELS:,} levels, which is the limit for a mixture. "
                "Group the rare ones, or leave it out."
            )
        # Any two rows have two values, so one of them must repeat.
        if has_levels or column.kind == "boolean" or len(found) == 2 < sum(counts):
            cells[j] = found
    # In new rows an unseen level counts as missing, so it needs no place among the others.
    columns = (replace(c, kind="nominal") if c.kind == "ordered" else c for c in schema.columns)
    return Coding(replace(schema, columns=tuple(columns)), cells)


def _distinct(j: int, x: Array) -> tuple[np.ndarray, int]:
    xp = array_namespace(x)
    observed = x[:, j][~xp.isnan(x[:, j])]
    values = xp.unique_values(observed)
    return to_host(values[: min(values.shape[0], MOST_LEVELS + 1)]), observed.shape[0]


def scales_of(
    coding: Coding,
    x: Array,
    weight: Array | None,
    ends: np.ndarray,
    asked: list[str],
    *,
    takes_logs: bool,
) -> dict[int, Scale]:
    """The scale of each number that is not read as it stands.

    If it `takes_logs`, any skewed column has them, unless it is read as a count or by its ranks.
    """
    columns, logged = coding.schema.columns, np.zeros(x.shape[1], dtype=bool)
    if takes_logs and (logarithms := learn_logarithms(x, weight, columns)):
        logged = logarithms.taken
    if not (open_ := [j for j in coding.numeric if asked[j] != "numeric" or logged[j]]):
        return {}
    rows, counts = _judged_rows(x, weight)
    found = {}
    for j in open_:
        seen = ~np.isnan(rows[:, j])
        # A sample may lack the extremes, which say whether a logarithm can be taken.
        values, which = np.unique(np.append(rows[seen, j], ends[:, j]), return_inverse=True)
        tallies = np.bincount(which[:-2], counts[seen], len(values))
        is_shared = np.bincount(which[:-2], minlength=len(values)) > 1
        # With no other column to differ in, only a floor or a cap is plainly no heavy row.
        is_shared[[0, -1]] |= x.shape[1] == 1
        column = Tallied(values, np.where(tallies > 0, tallies, 0.5), is_shared).without_twins()
        scale = _scale(columns[j], column, asked[j])
        if logged[j] and (scale is None or scale.type not in ("count", "ordered")):
            scale = _scale(columns[j], column, "log")
        if scale is not None:
            found[j] = scale
    return with_steps(found, rows, counts)


def _judged_rows(x: Array, weight: Array | None) -> tuple[np.ndarray, np.ndarray]:
    """Rows on the host, and what each counts as. The seed has no say, so that types are stable."""
    if found := distinct_rows(x, weight, TYPING_ROWS):
        rows, counts = found
    else:
        rows, counts, _ = even_sample(x, weight, TYPING_ROWS, np.random.default_rng(0))
    return rows, counts * min(TYPING_ROWS / counts.sum(), 1)


def _scale(column: Column, tallied: Tallied, type_: str) -> Scale | None:
    if type_ == "numeric":
        return None
    if type_ == "ordered" or column.is_coded:
        return ranks(tallied, "ordered")
    if type_ in ("auto", "date"):
        return chosen_scale(tallied, is_date=column.kind == "date")
    least = tallied.values[0]
    if type_ != "inflated" and least < 0:
        raise ValueError(f"{column} holds {least:g}, but the type {type_!r} takes no negatives.")
    if type_ in ("log", "root") and least > (1 - SAME_VALUE) * tallied.values[-1]:
        raise ValueError(f"{column} is too narrow for its size to have the type {type_!r}.")
    if type_ != "count":
        return amount_scale(tallied, EXPONENTS[type_])
    if not tallied.is_whole:
        fraction = tallied.values[tallied.values % 1 != 0][0]
        raise ValueError(f"{column} holds {fraction:g}, but the type 'count' takes whole numbers.")
    return count_scale(tallied, may_be_plain=False)
