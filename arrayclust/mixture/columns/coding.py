"""How a mixture reads a table: which columns are Gaussian, and which are categories.

Its rows have the scores of the d Gaussian columns first. A category then holds its level's number,
counted on through all the categories' L levels. Last, each number with spikes has a category that
says which of them a row is at, or with its first level none. A missing cell is NaN.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from arrayclust.backend.arrays import Array, filled, first_true
from arrayclust.backend.chunks import by_chunk
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.selection import backend_of
from arrayclust.common.notes import warn
from arrayclust.mixture.columns.scales import Curve, Scale, scale_from_record
from arrayclust.results.records import Record
from arrayclust.table.columns import Column
from arrayclust.table.new_rows import UNSEEN
from arrayclust.table.output import frame_of
from arrayclust.table.table import Schema, Table

# A new number is a level if it is within this share of the gap between levels, as a float32 is.
SAME_LEVEL = 1e-4


@dataclass(frozen=True)
class Coding:
    """`cells` has, for each category's position in the table, the values that occur there.

    `scales` has, by position too, those of the numbers that are not read as they stand.
    """

    schema: Schema
    cells: dict[int, np.ndarray]
    scales: dict[int, Scale] = field(default_factory=dict)

    @cached_property
    def numeric(self) -> list[int]:
        return [j for j in range(len(self.schema.columns)) if j not in self.cells]

    @cached_property
    def columns(self) -> list[Column]:
        """In the order of the mixture's rows."""
        return [self.schema.columns[j] for j in (*self.numeric, *self.cells, *self.spikes)]

    @cached_property
    def spikes(self) -> dict[int, tuple[float, ...]]:
        return {j: scale.spikes for j, scale in self.scales.items() if scale.spikes}

    @cached_property
    def blur(self) -> np.ndarray:
        return np.array([self.scales[j].blur if j in self.scales else 0.0 for j in self.numeric])

    def type_of(self, j: int) -> str:
        if j in self.scales:
            return self.scales[j].type
        if j in self.cells:
            return "nominal"
        return "date" if self.schema.columns[j].kind == "date" else "numeric"

    @property
    def d(self) -> int:
        return len(self.numeric)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of levels of each category."""
        sizes = [*map(len, self.cells.values()), *(len(own) + 1 for own in self.spikes.values())]
        return np.array(sizes, dtype=np.int64)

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
        return self.level_count - len(self.sizes)

    def by_category(self, values: np.ndarray) -> list[np.ndarray]:
        """(..., L) values, cut into each category's."""
        return np.split(values, self.starts, axis=-1)[1:]

    def shares(self, counts: np.ndarray) -> np.ndarray:
        """(..., L) counts, as shares of their own category's."""
        if not self.level_count:
            return counts
        return counts / np.add.reduceat(counts, self.starts, axis=-1).repeat(self.sizes, axis=-1)

    def meanings(self, j: int, values: np.ndarray) -> list[Any]:
        """These values of the table's column j, as its user knows them."""
        column = self.schema.columns[j]
        if column.is_coded:
            return [column.levels[int(value)] for value in values]
        if column.kind == "boolean" and j in self.cells:
            return values.astype(bool).tolist()
        return column.as_cells(values)

    def rows(self, values: Array) -> Array:
        """A table's values as the mixture's rows. A level that it has not seen is missing."""
        if not (self.cells or self.scales):
            return values
        return by_chunk(self._rows, values, width=len(self.columns))

    def _known(self, values: Array, j: int) -> Array:
        """Column j of a table, less any ordered levels that the fitted one did not have."""
        xp, own = array_namespace(values), values[:, j]
        return xp.where(own == UNSEEN, xp.nan, own) if self.schema.columns[j].is_coded else own

    def _rows(self, values: Array) -> Array:
        xp, place = array_namespace(values), backend_of(values).asarray
        x = filled((values.shape[0], len(self.columns)), 0.0, values)
        x[:, : self.d] = xp.take(values, place(np.array(self.numeric, dtype=np.int64)), axis=1)
        for i, j in enumerate(self.numeric):
            if j in self.scales:
                x[:, i] = self.scales[j].scores(self._known(values, j))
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
        for i, (j, spikes) in enumerate(self.spikes.items(), len(self.cells)):
            scale = self.scales[j]
            assert isinstance(scale, Curve)
            level = values[:, j] * 0 + float(self.starts[i])
            for number, spike in enumerate(spikes, int(self.starts[i]) + 1):
                level = xp.where(scale.is_at(values[:, j], spike), float(number), level)
            x[:, self.d + i] = level
        return x

    def scored(self, table: Table) -> Table:
        """The table with scores in place of values, for measuring distances. Spikes get one too."""
        if not self.scales:
            return table
        values, columns = table.values + 0, list(table.columns)
        for j, scale in self.scales.items():
            values[:, j] = scale.smooth(self._known(table.values, j))
            columns[j] = Column(columns[j].name)
        schema = replace(table.schema, columns=tuple(columns))
        return replace(table, values=values, schema=schema, borrowed=False)

    def log_factors(self, values: Array) -> Array:
        """For each row of a table, what turns the log density of its scores into its own."""
        return by_chunk(self._log_factors, values)

    def _log_factors(self, values: Array) -> Array:
        xp, total = array_namespace(values), filled(values.shape[0], 0.0, values)
        for j, scale in self.scales.items():
            own = self._known(values, j)
            total += xp.where(xp.isnan(own), 0.0, scale.log_factor(own))
        return total

    def values(self, scores: np.ndarray, levels: list[np.ndarray]) -> np.ndarray:
        """The inverse of `rows`, from (m, d) scores and each category's levels, counted from 0."""
        found = np.empty((len(scores), len(self.schema.columns)))
        for j, own in zip(self.numeric, scores.T, strict=True):
            found[:, j] = self.scales[j].values(own) if j in self.scales else own
        for (j, cells), level in zip(self.cells.items(), levels, strict=False):
            found[:, j] = cells[level]
        for (j, spikes), level in zip(self.spikes.items(), levels[len(self.cells) :], strict=True):
            found[:, j] = np.where(level > 0, np.array(spikes)[level - 1], found[:, j])
        return found

    def table(self, values: np.ndarray, library: str | None) -> Any:
        """A table's values with levels and dates in place of codes; as a frame of this library."""
        columns = self.schema.columns
        if not any(column.is_coded or column.kind == "date" for column in columns):
            return values
        named = [(column.name, self.meanings(j, values[:, j])) for j, column in enumerate(columns)]
        if library is None:
            return np.array([cells for _, cells in named], dtype=object).T
        return frame_of(named, library)

    def warn_of_unseen(self, table: Table, x: Array) -> None:
        """`x` is the table as `rows` gives it."""
        xp, values = array_namespace(x), backend_of(x).asarray(table.values)
        for i, j in enumerate((*self.numeric, *self.cells)):
            if not (j in self.cells or self.schema.columns[j].is_coded):
                continue
            unseen = xp.isnan(x[:, i]) & ~xp.isnan(values[:, j])
            if at := first_true(unseen):
                warn(
                    f"{table.cell(at[0], j)} holds a level that the mixture was not fitted to. "
                    f"Such cells count as missing ({int(xp.count_nonzero(unseen)):,} there).",
                )

    def record(self) -> Record:
        return {
            "columns": self.schema.record(),
            "categories": [{"column": j, "cells": cells} for j, cells in self.cells.items()],
            "scales": [{"column": j, **scale.record()} for j, scale in self.scales.items()],
        }

    @classmethod
    def taken_from(cls, record: Record) -> Self:
        """The inverse of `record`, whose keys it takes out."""
        cells = {each["column"]: each["cells"] for each in record.pop("categories")}
        scales = {each.pop("column"): each for each in record.pop("scales")}
        schema = Schema.from_record(record.pop("columns"))
        return cls(schema, cells, {j: scale_from_record(each) for j, each in scales.items()})
