"""How a mixture reads a table: which columns are Gaussian, and which are categories.

Its rows have the d Gaussian columns first. A category then holds its level's number, counted on
through all the categories' L levels. A missing cell is NaN.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, filled, first_true, to_host
from arrayclust.backend.chunks import by_chunk, over_chunks
from arrayclust.backend.selection import backend_of
from arrayclust.common.notes import warn
from arrayclust.results.records import Record
from arrayclust.table.columns import Column
from arrayclust.table.output import frame_of
from arrayclust.table.table import Schema, Table

MOST_LEVELS = 1000
# Most columns of numbers show a third value within this many rows.
LEADING_ROWS = 200
# A new number is a level if it is within this share of the gap between levels, as a float32 is.
SAME_LEVEL = 1e-4


@dataclass(frozen=True)
class Coding:
    """`cells` has, for each category's position in the table, the values that occur there."""

    schema: Schema
    cells: dict[int, np.ndarray]

    @cached_property
    def numeric(self) -> list[int]:
        return [j for j in range(len(self.schema.columns)) if j not in self.cells]

    @cached_property
    def columns(self) -> list[Column]:
        """In the order of the mixture's rows."""
        return [self.schema.columns[j] for j in (*self.numeric, *self.cells)]

    @property
    def d(self) -> int:
        return len(self.numeric)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of levels of each category."""
        return np.array([len(cells) for cells in self.cells.values()], dtype=np.int64)

    @cached_property
    def starts(self) -> np.ndarray:
        """The number of each category's first level."""
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def level_count(self) -> int:
        return int(self.sizes.sum())

    @property
    def free_levels(self) -> int:
        """The free probabilities of levels in one component."""
        return self.level_count - len(self.cells)

    def by_category(self, values: np.ndarray) -> list[np.ndarray]:
        """(..., L) values, cut into each category's."""
        return np.split(values, self.starts, axis=-1)[1:]

    def shares(self, counts: np.ndarray) -> np.ndarray:
        """(..., L) counts, as shares of their own category's."""
        if not self.cells:
            return counts
        return counts / np.add.reduceat(counts, self.starts, axis=-1).repeat(self.sizes, axis=-1)

    def levels(self, j: int) -> list[Any]:
        """The levels of the table's column j, as its user knows them."""
        column, cells = self.schema.columns[j], self.cells[j].tolist()
        if column.is_coded:
            return [column.levels[int(cell)] for cell in cells]
        return [*map(bool, cells)] if column.kind == "boolean" else cells

    def rows(self, values: Array) -> Array:
        """A table's values as the mixture's rows. A level that it has not seen is missing."""
        return by_chunk(self._rows, values, width=values.shape[1]) if self.cells else values

    def _rows(self, values: Array) -> Array:
        xp, place, x = (
            array_namespace(values),
            backend_of(values).asarray,
            filled(values.shape, 0.0, values),
        )
        x[:, : self.d] = xp.take(values, place(np.array(self.numeric, dtype=np.int64)), axis=1)
        for i, (j, cells) in enumerate(self.cells.items()):
            level = xp.searchsorted(
                place(np.append(cells[1:] / 2 + cells[:-1] / 2, np.inf)), values[:, j]
            )
            level = xp.minimum(level, len(cells) - 1)
            near = SAME_LEVEL * (np.diff(cells).min() if len(cells) > 1 else 1.0)
            is_seen = xp.abs(values[:, j] - place(cells)[level]) <= float(near)
            x[:, self.d + i] = xp.where(
                is_seen, xp.astype(level, xp.float64) + float(self.starts[i]), xp.nan
            )
        return x

    def table(self, values: np.ndarray, library: str | None) -> Any:
        """A table's values with the levels in place of their codes; as a frame of this library."""
        if not any(column.is_coded for column in self.schema.columns):
            return values
        columns = [(column.name, values[:, j]) for j, column in enumerate(self.schema.columns)]
        for j, cells in self.cells.items():
            levels = np.array(self.levels(j), dtype=object)
            columns[j] = columns[j][0], levels[np.searchsorted(cells, values[:, j])].tolist()
        if library is None:
            return np.array([cells for _, cells in columns], dtype=object).T
        return frame_of(columns, library)

    def warn_of_unseen(self, table: Table, x: Array) -> None:
        """`x` is the table as `rows` gives it."""
        xp, values = array_namespace(x), backend_of(x).asarray(table.values)
        for i, j in enumerate(self.cells):
            unseen = xp.isnan(x[:, self.d + i]) & ~xp.isnan(values[:, j])
            if at := first_true(unseen):
                warn(
                    f"{table.cell(at[0], j)} holds a level that the mixture was not fitted to. "
                    f"Such cells count as missing ({int(xp.count_nonzero(unseen)):,} there).",
                )

    def record(self) -> list[Record]:
        return [{"column": j, "cells": cells} for j, cells in self.cells.items()]

    @classmethod
    def from_record(cls, schema: Schema, record: list[Record]) -> Self:
        return cls(schema, {each["column"]: each["cells"] for each in record})


def learn_coding(schema: Schema, x: Array, ends: np.ndarray, two_valued: bool) -> Coding:
    """`ends` are the columns' extremes. With `two_valued`, yes-or-no numbers are categories too."""
    head, cells = to_host(x[: min(LEADING_ROWS, x.shape[0]), :]), {}
    may_have_two = ~((head > ends[0]) & (head < ends[1])).any(axis=0) & two_valued
    for j, column in enumerate(schema.columns):
        if not (column.is_coded or may_have_two[j]):
            continue
        values, counts = zip(*over_chunks(partial(_distinct, j), x), strict=True)
        found = np.unique(np.concatenate(values))
        if len(found) > MOST_LEVELS and column.is_coded:
            raise ValueError(
                f"{column} has over {MOST_LEVELS:,} levels, which is the limit for a mixture. "
                "Group the rare ones, or leave it out."
            )
        # Any two rows have two values, so one of them must repeat.
        if column.is_coded or column.kind == "boolean" or len(found) == 2 < sum(counts):
            cells[j] = found
    # A mixture ignores the order of levels, so a new one needs no place among them.
    columns = (replace(c, kind="nominal") if c.kind == "ordered" else c for c in schema.columns)
    return Coding(replace(schema, columns=tuple(columns)), cells)


def _distinct(j: int, x: Array) -> tuple[np.ndarray, int]:
    xp = array_namespace(x)
    observed = x[:, j][~xp.isnan(x[:, j])]
    values = xp.unique_values(observed)
    return to_host(values[: min(values.shape[0], MOST_LEVELS + 1)]), observed.shape[0]
