"""Gower's seven column types: inferring one, and scaling a column to a range of 1."""

import math
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from arrayclust.backend.arrays import Array, first_true, to_host
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.selection import backend_of
from arrayclust.common.arguments import choose
from arrayclust.distance.gower.balance import squashed, tails_of
from arrayclust.table.columns import Column, require_exact
from arrayclust.table.new_rows import UNSEEN
from arrayclust.table.numeric import infinite_cell, odd_cell
from arrayclust.table.scaling import is_constant
from arrayclust.table.table import Table, decode

TypeName = Literal[
    "numeric", "nominal", "ordered", "symmetric", "asymmetric", "logratio", "ordratio"
]
TYPES = get_args(TypeName)
_SPELLINGS = {"symm": "symmetric", "asymm": "asymmetric", "factor": "nominal"}
TYPE_NAMES = (*TYPES, *_SPELLINGS)
_INFERRED = {"boolean": "symmetric", "nominal": "nominal", "ordered": "ordered"}
# Types whose values are only tested for equality.
_MATCHED = ("nominal", "symmetric")


@dataclass(frozen=True)
class Term:
    """How one column enters the distance.

    `grid` holds the distinct values of a column that is matched or ranked by value.
    `low` is the least value and `span` half the range; 0 if values are only tested for equality.
    Values are first `squashed` by any `tails`. Only a result saved by 0.6.0 or earlier can be
    `clipped` instead: a value outside the range then counts as its nearer end.
    """

    type: str
    grid: np.ndarray | None = None
    low: float = 0.0
    span: float = 0.0
    clipped: bool = False
    tails: np.ndarray | None = None

    def encode(self, table: Table, j: int) -> Array:
        values = self._measured(table, j)
        if self.type in (*_MATCHED, "asymmetric"):
            return values
        xp = array_namespace(values)
        if self.tails is not None:
            values = squashed(values, self.tails)
        if self.span:
            with np.errstate(over="ignore"):
                scaled = (values / 2 - self.low / 2) / self.span
            return xp.minimum(xp.maximum(scaled, 0.0), 1.0) if self.clipped else scaled
        same = values == self.low
        if table.columns[j].resolution:
            same = is_constant(xp.minimum(values, self.low), xp.maximum(values, self.low))
        return xp.where(xp.isnan(values), values, xp.astype(~same, xp.float64))

    def _measured(self, table: Table, j: int) -> Array:
        column, values = table.columns[j], table.values[:, j]
        if column.is_coded and (self.type in _MATCHED or _has_order(column, self.type)):
            return values
        if self.type in _MATCHED:
            require_exact(column)
        if self.type == "asymmetric":
            return _presence(table, j)
        if not (column.kind == "ordered" and self.type == "ordratio"):
            values = _numbers(table, j, self.type)
        if self.type == "logratio":
            return _logarithm(table, j, values)
        if self.grid is None or not self.grid.size:
            return values
        return _position(values, backend_of(values).asarray(self.grid), self.type in _MATCHED)


def learn_term(table: Table, j: int, declared: object) -> Term:
    """The term of column j, of the declared type or else the one that its dtype implies."""
    column = table.columns[j]
    name = _INFERRED.get(column.kind, "numeric") if declared is None else declared
    name = choose(f"type for {column}", name, TYPE_NAMES)
    term = Term(_SPELLINGS.get(name, name))
    values = term._measured(table, j)
    xp = array_namespace(values)
    values = values[~xp.isnan(values)]
    if term.type in ("numeric", "logratio", "asymmetric") or _has_order(column, term.type):
        distinct = None
    else:
        distinct = np.sort(to_host(xp.unique_values(values)))
        if term.type == "symmetric" and len(distinct) > 2:
            raise ValueError(
                f"{column} has {len(distinct)} different values, but a symmetric column has two. "
                "Use the type 'nominal'."
            )
    if term.type in _MATCHED:
        return term if column.is_coded else replace(term, grid=distinct)
    if term.type == "asymmetric" or not values.shape[0]:
        return term
    low, high = (0, len(distinct) - 1) if distinct is not None else (xp.min(values), xp.max(values))
    low, high = float(low), float(high)
    if column.resolution and is_constant(low, high):
        high = low
    # Half the range, because the whole may overflow.
    return Term(term.type, distinct, low, high / 2 - low / 2)


def with_robust_range(term: Term, table: Table, j: int, weight: np.ndarray | None) -> Term:
    """The term with its tails squashed, if it measures and does not rank or match."""
    if term.type not in ("numeric", "logratio") or not term.span:
        return term
    values = to_host(term._measured(table, j))
    if (tails := tails_of(values, weight)) is None:
        return term
    low, high = squashed(np.array([np.nanmin(values), np.nanmax(values)]), tails).tolist()
    return Term(term.type, low=low, span=high / 2 - low / 2, tails=tails)


def _has_order(column: Column, type_name: str) -> bool:
    return column.kind == "ordered" and type_name == "ordered"


def _numbers(table: Table, j: int, type_name: str) -> Array:
    column, values = table.columns[j], table.values[:, j]
    xp = array_namespace(values)
    if column.is_coded:
        if cause := odd_cell(table, j):
            way_out = "Convert the column, or use the type 'nominal'."
            if type_name == "ordered":
                way_out = f"List the levels from low to high: types={{{column.name!r}: [...]}}."
            raise TypeError(f"{cause}, but the type {type_name!r} needs numbers. {way_out}")
        if at := first_true(values == UNSEEN):
            raise ValueError(
                f"In the new rows, {table.cell(at[0], j)} is not among the first table's "
                "categories. Store the column as numbers in both tables."
            )
        as_numbers = [
            x if hasattr(x, "__float__") and not isinstance(x, str) else math.nan
            for x in column.levels
        ]
        values = decode(values, as_numbers)
    if type_name not in _MATCHED and (at := first_true(xp.isinf(values))):
        raise infinite_cell(table, at[0], j)
    return values


def _presence(table: Table, j: int) -> Array:
    column, values = table.columns[j], table.values[:, j]
    if column.kind == "ordered" and len(column.levels) == 2 and odd_cell(table, j):
        return values
    way_out = "Make it True or 1 where the trait is present, and False or 0 where it is absent."
    if column.is_coded and (cause := odd_cell(table, j)):
        raise TypeError(f"{cause}, but the column is asymmetric. {way_out}")
    values = _numbers(table, j, "asymmetric")
    if at := first_true((values != 0) & (values != 1) & (values == values)):
        raise ValueError(
            f"{table.cell(at[0], j)} holds {float(values[at]):g}, but the column is asymmetric. "
            f"{way_out}"
        )
    return values


def _logarithm(table: Table, j: int, values: Array) -> Array:
    if table.columns[j].kind == "date":
        raise TypeError(f"{table.columns[j]} holds dates, which have no logarithm.")
    if at := first_true(values <= 0):
        raise ValueError(
            f"{table.cell(at[0], j)} holds {float(values[at]):g}, but the type 'logratio' needs "
            "positive numbers. Use 'ordratio' or 'numeric'."
        )
    return array_namespace(values).log(values)


def _position(values: Array, grid: Array, matched: bool) -> Array:
    """Each value's index in `grid`. One not in it is `UNSEEN` if `matched`, else interpolated."""
    xp = array_namespace(values)
    above = xp.minimum(xp.searchsorted(grid, values), grid.shape[0] - 1)
    place = xp.astype(above, xp.float64)
    if matched:
        place = xp.where(grid[above] == values, place, UNSEEN)
    else:
        step = grid[above] / 2 - grid[xp.maximum(above - 1, 0)] / 2
        short = xp.maximum(grid[above] / 2 - values / 2, 0.0)
        place = place - short / xp.where(step > 0, step, xp.inf)
    return xp.where(xp.isnan(values), values, place)
