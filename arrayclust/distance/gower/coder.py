"""Turning mixed rows into the points of Gower's distance."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from arrayclust.backend.arrays import Array, row_major
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.selection import Backend, backend_of
from arrayclust.common.types import TableLike
from arrayclust.distance.gower.balance import Spread, spread_of, with_marks
from arrayclust.distance.gower.terms import Term
from arrayclust.distance.space import Coder, Space
from arrayclust.distance.unshared import Unshared, unshared
from arrayclust.kernels.measures import Gower, PartialGower
from arrayclust.results.records import Record, attributes
from arrayclust.table.logarithms import (
    Logarithms,
    in_logarithms,
    logarithms_record,
    recorded_logarithms,
)
from arrayclust.table.new_rows import read_like
from arrayclust.table.table import Schema, Table


@dataclass(frozen=True)
class GowerCoder(Coder):
    """`terms` is by column position, and like `weight` leaves out the columns of weight 0.

    The terms are those of the table after any `logarithms`.
    """

    schema: Schema
    terms: dict[int, Term]
    weight: np.ndarray
    undefined: float | None
    standardized: bool | None
    logarithms: Logarithms | None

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
            undefined = math.nan if self.undefined is None else self.undefined
            measure = PartialGower(**measure._asdict(), floor=floor, undefined=undefined)
        return Space(points, measure).on(backend_of(points))

    def new_rows(self, data: TableLike, space: Space, backend: Backend) -> tuple[Space, Backend]:
        table = in_logarithms(read_like(data, self.schema, used=self.terms), self.logarithms)
        new = self.space(self.points(table), has_missing=isinstance(space.measure, PartialGower))
        return new.on(backend), backend_of(table.values)

    def record(self, space: Space) -> Record:
        terms = [vars(term) | {"column": j} for j, term in self.terms.items()]
        rest = {"weights": self.weight, **attributes(self, "undefined standardized")}
        rest |= logarithms_record(self.logarithms)
        return {"rows": space.points, "columns": self.schema.record(), "terms": terms, **rest}

    @classmethod
    def from_record(cls, record: Record) -> tuple["GowerCoder", Space]:
        terms = {term.pop("column"): Term(**term) for term in record["terms"]}
        coder = cls(
            Schema.from_record(record["columns"]),
            terms,
            record["weights"],
            record["undefined"],
            record["standardized"],
            recorded_logarithms(record),
        )
        return coder, coder.space(record["rows"], has_missing=False)

    def unshared(self, space: Space) -> Unshared | None:
        if not isinstance(space.measure, PartialGower) or self.undefined is not None:
            return None
        xp, points = array_namespace(space.points), space.points
        return unshared(~xp.isnan(points), points + points > space.measure.floor)

    def spreads(self, points: Array, weight: np.ndarray | None = None) -> list[Spread]:
        """How much each column varies, among rows of these weights."""
        kinds = (
            {"is_level": not term.span, "is_trait": term.type == "asymmetric"}
            for term in self.terms.values()
        )
        spreads = [spread_of(points[:, j], weight, **kind) for j, kind in enumerate(kinds)]
        return with_marks(spreads, points, weight)
