"""Turning mixed rows into the points of Gower's distance."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, first_true, indices, row_major, spans
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.selection import Backend, backend_of
from arrayclust.common.types import TableLike
from arrayclust.distance.gower_columns import Term
from arrayclust.distance.space import Coder, Space
from arrayclust.kernels.measures import Gower, PartialGower
from arrayclust.results.records import Record
from arrayclust.table.duplicates import first_copies
from arrayclust.table.new_rows import read_like
from arrayclust.table.table import Schema, Table


@dataclass(frozen=True)
class GowerCoder(Coder):
    """`terms` is by column position, and like `weight` leaves out the columns of weight 0."""

    schema: Schema
    terms: dict[int, Term]
    weight: np.ndarray

    @property
    def types(self) -> dict[Hashable, str]:
        return {self.schema.columns[j].name: term.type for j, term in self.terms.items()}

    def points(self, table: Table) -> Array:
        xp = array_namespace(table.values)
        points = xp.stack([term.encode(table, j) for j, term in self.terms.items()], axis=1)
        # In row-major order, which the kernels read.
        return row_major(points)

    def space(self, points: Array, *, has_missing: bool) -> Space:
        xp, terms = array_namespace(points), self.terms.values()
        cap = np.array([math.inf if term.span else 1.0 for term in terms])
        floor = np.array([0.0 if term.type == "asymmetric" else -math.inf for term in terms])
        measure: Any = Gower(len(cap), self.weight, cap, float(np.cumsum(self.weight)[-1]))
        if has_missing or np.isfinite(floor).any() or xp.any(xp.isnan(points)):
            measure = PartialGower(**measure._asdict(), floor=floor)
        return Space(points, measure).on(backend_of(points))

    def new_rows(self, data: TableLike, space: Space, backend: Backend) -> tuple[Space, Backend]:
        table = read_like(data, self.schema, used=self.terms)
        new = self.space(self.points(table), has_missing=isinstance(space.measure, PartialGower))
        return new.on(backend), backend_of(table.values)

    def record(self, space: Space) -> Record:
        terms = [vars(term) | {"column": j} for j, term in self.terms.items()]
        columns = self.schema.record()
        return {"rows": space.points, "columns": columns, "terms": terms, "weights": self.weight}

    @classmethod
    def from_record(cls, record: Record) -> tuple["GowerCoder", Space]:
        terms = {term.pop("column"): Term(**term) for term in record["terms"]}
        coder = cls(Schema.from_record(record["columns"]), terms, record["weights"])
        return coder, coder.space(record["rows"], has_missing=False)

    def undefined_pair(self, space: Space) -> tuple[int, int] | None:
        if not isinstance(space.measure, PartialGower):
            return None
        xp, points = array_namespace(space.points), space.points
        known, positive = ~xp.isnan(points), points + points > space.measure.floor
        if xp.any(xp.all(positive, axis=0)):
            return None
        # Only a row's pattern of missing values and absent traits matters, and patterns are few.
        known, positive = xp.astype(known, xp.float32), xp.astype(positive, xp.float32)
        first = first_copies(known + positive)
        if pair := _disjoint_patterns(first, known, positive):
            return pair
        # Two rows of one pattern also have no distance, if each cell is missing or an absent trait.
        at = first_true(xp.all(positive == 0, axis=1) & (first != indices(first.shape[0], first)))
        return (int(first[at]), at[0]) if at else None


def _disjoint_patterns(first: Array, known: Array, positive: Array) -> tuple[int, int] | None:
    xp = array_namespace(first)
    rows = xp.nonzero(first == indices(first.shape[0], first))[0]
    known, positive = xp.take(known, rows, axis=0), xp.take(positive, rows, axis=0)
    for part in spans(rows.shape[0], max(tile_cells(rows) // rows.shape[0], 32)):
        later = slice(part.start, None)
        shared = positive[part, :] @ known[later, :].T + known[part, :] @ positive[later, :].T
        if at := first_true((shared == 0) & (rows[part][:, None] < rows[later])):
            return int(rows[part][at[0]]), int(rows[later][at[1]])
    return None
