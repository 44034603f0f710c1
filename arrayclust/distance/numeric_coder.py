"""Turning rows of numbers into the points of a metric."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from arrayclust.backend.arrays import Array, first_true, row_major, times_power_of_two
from arrayclust.backend.blocks import product
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.row_tiles import is_float32
from arrayclust.backend.selection import Backend, backend_of
from arrayclust.common.types import TableLike
from arrayclust.distance.borrowed import BorrowedPoints
from arrayclust.distance.metrics import Metric, numeric_metric
from arrayclust.distance.places import latitude_first
from arrayclust.distance.rounding import refuse_lost_squares, sampled_rows
from arrayclust.distance.space import Coder, Space, working_exponent
from arrayclust.distance.unshared import Unshared, unshared
from arrayclust.kernels.measures import Minkowski, Squares
from arrayclust.numerics.linalg import factor
from arrayclust.numerics.summary import summarise
from arrayclust.results.records import Record, attributes
from arrayclust.table.columns import require_exact
from arrayclust.table.numeric import numbers, refuse_dates
from arrayclust.table.prepare import Prepared, prepare_new
from arrayclust.table.scaling import Scaling
from arrayclust.table.table import Schema, Table


def values_for(metric: Metric, missing: str | None, table: Table) -> Array:
    """The table's values, if the metric can take them."""
    if not metric.ignores_offsets:
        refuse_dates(table, f"metric {metric.name!r}")
    if metric.reads == "equality":
        for column in table.columns:
            require_exact(column)
        # Categories are equal exactly where their codes are, so the codes can pass as numbers.
        plain = tuple(replace(column, kind="number") for column in table.columns)
        table = replace(table, schema=Schema(plain))
    way_out = "Use metric='gower', which takes categories and missing values, or clean the column."
    if metric.pairwise and not any(column.is_coded for column in table.columns):
        way_out = (
            f"Pass dist(table, {metric.name!r}, missing='pairwise'), or metric='gower', or fill it."
        )
    if metric.reads == "places":
        way_out = "Fill the cell, or drop its row."
    values = numbers(table, f"metric {metric.name!r}", way_out, may_miss=missing is not None)
    return latitude_first(table, values, metric.name) if metric.reads == "places" else values


@dataclass(frozen=True)
class NumericCoder(Coder):
    """Rows are scaled, multiplied by `whitening`, prepared, and last multiplied by 2 ** `shift`.

    `p`, `missing` and `undefined` are the arguments of `dist`.
    """

    metric: Metric
    p: float | None
    missing: str | None
    undefined: float | None
    schema: Schema
    scaling: Scaling | None
    whitening: np.ndarray | None
    shift: int = 0

    @classmethod
    def learn(
        cls,
        metric: Metric,
        p: float | None,
        missing: str | None,
        undefined: float | None,
        data: Prepared,
    ) -> tuple["NumericCoder", Space]:
        whitening = _whitening(data) if metric.divides_by == "covariance" else None
        coder = cls(metric, p, missing, undefined, data.table.schema, data.scaling, whitening)
        if is_float32(data.x):
            return coder._borrowing(data.x)
        is_partial = coder._is_partial(data.x)
        return coder._with_space(coder._rows(data, is_partial), is_partial, check=True)

    def _borrowing(self, table: Array) -> tuple["NumericCoder", Space]:
        """For a metric that `borrows_float32`. The squares of such values are never lost."""
        xp, metric, shift = array_namespace(table), self.metric, 0
        if metric.degree is not None:
            shift = working_exponent(max(float(xp.max(table)), -float(xp.min(table))))
        points: Any = BorrowedPoints(table, partial(_points_of, metric, shift))
        exponent = metric.exponent - shift * (metric.degree or 0)
        space = Space(points, metric.measure(table.shape[1]), metric.power, exponent)
        return replace(self, shift=shift), space

    def _is_partial(self, rows: Array) -> bool:
        """Whether these rows need the pairwise measure. Whole ones keep the quicker one."""
        xp = array_namespace(rows)
        return self.undefined is not None or bool(self.missing and xp.any(xp.isnan(rows)))

    def _rows(self, data: Prepared, is_partial: bool) -> Array:
        x = data.x
        if self.whitening is not None:
            x = product(x, data.backend.asarray(self.whitening))
        prepare_rows = self.metric.prepare_partial if is_partial else self.metric.prepare_rows
        # In row-major order, which the kernels read.
        x = row_major(x)
        return prepare_rows(x, data.table.row_names) if prepare_rows else x

    def _with_space(
        self, rows: Array, is_partial: bool, *, check: bool
    ) -> tuple["NumericCoder", Space]:
        xp, metric, shift = array_namespace(rows), self.metric, 0
        measure = metric.measure(rows.shape[1])
        if isinstance(measure, Minkowski) and math.log2(measure.width) / measure.p > 800:
            raise ValueError(
                f"With p={measure.p:g} and {measure.width} columns, Minkowski distances are beyond "
                "float64. Raise p."
            )
        if metric.degree is not None:
            known = xp.where(xp.isnan(rows), 0.0, rows) if is_partial else rows
            largest = max(float(xp.max(known)), -float(xp.min(known)))
            shift = working_exponent(largest)
            if check and isinstance(measure, Squares):
                some = sampled_rows(known) / 2
                medians = xp.sort(some, axis=0)[some.shape[0] // 2, :]
                diffs = xp.max(xp.abs(some - medians), axis=1)
                refuse_lost_squares(
                    diffs, largest, "If it stands for a missing value, take it out."
                )
        exponent = metric.exponent - shift * (metric.degree or 0)
        # Always a new array, so that the result owns its rows.
        space = Space(times_power_of_two(rows, shift), measure, metric.power, exponent)
        return replace(self, shift=shift), self._pairwise(space) if is_partial else space

    def _pairwise(self, space: Space) -> Space:
        assert self.metric.pairwise
        undefined = math.nan
        if self.undefined is not None:
            if self.undefined and math.log2(self.undefined) - space.exponent > 450:
                raise ValueError(f"undefined={self.undefined:g} is far beyond the table's values.")
            undefined = math.ldexp(self.undefined, -space.exponent) ** (1 / space.power)
        whole = self.metric.measure(space.measure.width)
        return replace(space, measure=self.metric.pairwise(whole, undefined))

    def new_rows(self, data: TableLike, space: Space, backend: Backend) -> tuple[Space, Backend]:
        check = partial(values_for, self.metric, self.missing)
        new = prepare_new(data, check, backend, self.schema, self.scaling, lazy=False)
        is_partial = hasattr(space.measure, "undefined") or self._is_partial(new.x)
        with np.errstate(over="ignore"):
            points = times_power_of_two(self._rows(new, is_partial), self.shift)
        if self.shift and (at := first_true(backend.xp.abs(points) > 2.0**500)):
            raise ValueError(
                f"In the new rows, {new.table.cell(*at)} is over 1e90 times the first table's "
                "largest value. Check its units."
            )
        space = replace(space, points=points)
        return self._pairwise(space) if is_partial else space, backend_of(new.table.values)

    def is_regular(self, space: Space) -> bool:
        if hasattr(space.measure, "undefined"):
            return self.undefined is not None or self.metric.is_regular_pairwise
        return self.metric.is_regular(space.points)

    def unshared(self, space: Space) -> Unshared | None:
        if self.undefined is not None or not hasattr(space.measure, "undefined"):
            return None
        known = ~array_namespace(space.points).isnan(space.points)
        return unshared(known, known)

    def record(self, space: Space) -> Record:
        return {
            "rows": times_power_of_two(space.points, -self.shift),
            **attributes(self, "p missing undefined whitening"),
            "pairwise": hasattr(space.measure, "undefined"),
            "columns": self.schema.record(),
            "scaling": self.scaling and self.scaling.record(),
        }

    @classmethod
    def from_record(cls, record: Record) -> tuple["NumericCoder", Space]:
        metric, schema = numeric_metric(record["metric"], record["p"]), record["columns"]
        scaling = record["scaling"] and Scaling.from_record(record["scaling"])
        options = record["p"], record["missing"], record["undefined"]
        coder = cls(metric, *options, Schema.from_record(schema), scaling, record["whitening"])
        return coder._with_space(record["rows"], record["pairwise"], check=False)


def borrows_float32(metric: Metric, missing: str | None) -> bool:
    """Whether points can be made from a float32 table as they are needed, each row by itself."""
    return metric.measure is Squares and not metric.divides_by and missing is None


def _points_of(metric: Metric, shift: int, rows: Array) -> Array:
    if metric.prepare_rows:
        return metric.prepare_rows(row_major(rows), None)
    return times_power_of_two(rows, shift)


def _whitening(data: Prepared) -> np.ndarray:
    summary = summarise(data.x, data.weight, full=True).on_host()
    with np.errstate(all="ignore"):
        whiten, _, usable = factor(summary.scatter / max(summary.count - 1, min(summary.count, 1)))
    if not usable:
        raise ValueError(
            "Mahalanobis distance needs a covariance with an inverse, but "
            + _why_singular(summary.scatter, data.table)
        )
    return np.ascontiguousarray(whiten.T)


def _why_singular(scatter: np.ndarray, table: Table) -> str:
    n, d = table.shape
    if n <= d:
        return f"{n} rows are too few for {d} columns. Use fewer columns, or 'seuclidean'."
    if not np.isfinite(scatter).all():
        return "float64 cannot hold these values' squares. Rescale the columns."

    def is_singular(width: int) -> bool:
        with np.errstate(all="ignore"):
            return not factor(scatter[:width, :width]).usable

    j = bisect_left(range(1, d), True, key=is_singular)
    flaw = "depends on the columns before it" if scatter[j, j] else "is constant"
    return f"{table.columns[j]} {flaw}. Drop it."
