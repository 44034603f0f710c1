"""`dist`: the numeric metrics."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, first_true, times_power_of_two
from arrayclust.backend.errors import choose
from arrayclust.backend.selection import Backend, home
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.gower import gower_of
from arrayclust.distance.rounding import refuse_lost_squares
from arrayclust.distance.space import Space, working_exponent
from arrayclust.kernels import measures
from arrayclust.table.columns import require_exact
from arrayclust.table.new_rows import read_like
from arrayclust.table.numeric import numbers, refuse_dates
from arrayclust.table.row_names import row_label
from arrayclust.table.scaling import Scaling, is_constant, scaling_method, standardized
from arrayclust.table.table import Schema, Table, read_table
from arrayclust.table.weights import read_weights

_MEASURES: dict[str, Any] = {
    "euclidean": measures.Squares,
    "sqeuclidean": measures.Squares,
    "manhattan": measures.Manhattan,
    "chebyshev": measures.Chebyshev,
    "minkowski": measures.Minkowski,
    "cosine": measures.Squares,
    "correlation": measures.Squares,
    "canberra": measures.Canberra,
    "hamming": measures.Hamming,
    "jaccard": measures.Jaccard,
}
_SPELLINGS = {
    "l2": "euclidean",
    "cityblock": "manhattan",
    "l1": "manhattan",
    "maximum": "chebyshev",
    "matching": "hamming",
    "binary": "jaccard",
}
METRICS = (*_MEASURES, "gower", *_SPELLINGS)
# Multiplying the table by s multiplies these distances by s to this power.
_DEGREE = {"euclidean": 1, "sqeuclidean": 2, "manhattan": 1, "chebyshev": 1, "minkowski": 1}
_MINKOWSKI_AS = {1.0: "manhattan", 2.0: "euclidean", math.inf: "chebyshev"}
# How far apart rows typically are is judged from this many.
SAMPLE_ROWS = 64


def dist(
    table: Any,
    metric: str | None = None,
    *,
    p: float | None = None,
    standardize: bool | str = False,
    backend: str | None = None,
) -> Dissimilarity:
    """The lazy distances between the rows of `table`. A flat list is one column.

    `metric` is "euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski" (with `p`,
    2 by default), "cosine", "correlation", "canberra", "hamming", "jaccard" or "gower", or R's or
    SciPy's name for one. The default is Euclidean if every column holds numbers, else Gower.
    `standardize` scales the columns first, as `scale` does, and new rows alike.
    Values are SciPy's; R's Canberra differs where both rows hold a zero.
    """
    return dist_of(read_for(metric, table), metric, p, standardize, None, backend)


def metric_named(metric: str, *others: str) -> str:
    name = choose("metric", metric, (*METRICS, *others))
    return _SPELLINGS.get(name, name)


def read_for(metric: Any, table: Any) -> Table:
    """Read a table. Hamming's distance only tests for equality, so it takes numerals for codes."""
    is_hamming = isinstance(metric, str) and metric.lower() in ("hamming", "matching")
    return read_table(table, as_codes=is_hamming)


def dist_of(
    table: Table,
    metric: str | None,
    p: float | None,
    standardize: Any,
    sample_weight: Any,
    backend: str | None,
) -> Dissimilarity:
    if metric is None:
        metric = "euclidean" if all(c.kind == "number" for c in table.columns) else "gower"
    metric, standardize = metric_named(metric), scaling_method(standardize)
    if p is not None and metric != "minkowski":
        raise ValueError(f"p belongs to metric='minkowski', and means nothing for {metric!r}.")
    if metric == "gower":
        # Its ranges are a scaling already, and no other changes it.
        return gower_of(table, None, None, backend)
    formula = metric
    arguments: list[float] = []
    if metric == "minkowski":
        p = 2.0 if p is None else p
        if not isinstance(p, Real) or not float(p) > 0:
            raise ValueError(f"Minkowski's p must be a positive number, not {p!r}.")
        formula = _MINKOWSKI_AS.get(p, metric)
        arguments = [float(p)] if formula == metric else []
    values = _values(table, formula)
    xp, shift, weight = array_namespace(values), 0, None
    if standardize and formula in ("hamming", "jaccard"):
        raise ValueError(f"Metric {metric!r} compares values as they are. Leave standardize out.")
    if standardize and sample_weight is not None:
        weight = home(values).asarray(read_weights(sample_weight, values.shape[0], table.rows))
    scaling = standardized(values, standardize, weight)
    values = values if scaling is None else scaling.apply(values)
    if formula in _DEGREE or formula == "canberra":
        largest = max(float(xp.max(values)), -float(xp.min(values)))
        shift = working_exponent(largest)
        if _MEASURES[formula] is measures.Squares:
            some = values[:: values.shape[0] // SAMPLE_ROWS + 1, :] / 2
            apart = xp.max(xp.abs(some - xp.roll(some, 1, axis=0)), axis=1)
            refuse_lost_squares(apart, largest, "If it stands for a missing value, take it out.")
    coder = NumericCoder(table.schema, formula, shift, scaling)
    space = Space(
        coder.points(table, values),
        _MEASURES[formula](values.shape[1], *arguments),
        power=0.5 if formula == "euclidean" else 1.0,
        # For unit vectors, 1 - u.v is half the squared distance, which does not cancel.
        exponent=-1 if formula in ("cosine", "correlation") else -shift * _DEGREE.get(formula, 0),
    )
    return Dissimilarity(metric, space, coder, table.rows, backend)


def _values(table: Table, metric: str) -> Array:
    if metric not in (*_DEGREE, "hamming"):
        refuse_dates(table, f"metric {metric!r}")
    if metric == "hamming":
        for column in table.columns:
            require_exact(column)
        # Codes differ exactly where the categories do.
        plain = tuple(replace(column, kind="number") for column in table.columns)
        table = replace(table, schema=Schema(plain))
    way_out = "Use metric='gower', which takes categories and gaps, or clean the column."
    return numbers(table, f"metric {metric!r}", way_out)


@dataclass(frozen=True)
class NumericCoder:
    schema: Schema
    metric: str
    shift: int
    scaling: Scaling | None

    def points(self, table: Table, values: Array) -> Array:
        """A row-major copy of the values, ready for the measure."""
        xp = array_namespace(values)
        values = xp.reshape(xp.reshape(values, (-1,)), values.shape)
        if self.metric == "jaccard":
            return xp.astype(values != 0, xp.float64)
        if self.metric in ("cosine", "correlation"):
            return _unit_rows(table, values, self.metric)
        with np.errstate(over="ignore"):
            points = times_power_of_two(values, self.shift)
        if self.shift and (at := first_true(xp.abs(points) > 2.0**500)):
            raise ValueError(
                f"In the new rows, {table.cell(*at)} is over 1e90 times the first table's "
                "largest value. Check its units."
            )
        return points

    def new_rows(self, data: Any, space: Space, backend: Backend) -> tuple[Space, Backend]:
        table = read_like(data, self.schema)
        values = _values(table, self.metric)
        points = self.points(table, values if self.scaling is None else self.scaling.apply(values))
        return replace(space, points=backend.asarray(points)), home(points)

    def undefined_pair(self, space: Space) -> None:
        return None


def _unit_rows(table: Table, values: Array, metric: str) -> Array:
    xp = array_namespace(values)
    if metric == "correlation":
        level = is_constant(xp.min(values, axis=1), xp.max(values, axis=1))
        values = xp.where(level[:, None], 0.0, values)
        # Halved so as not to overflow. The first subtraction removes any offset exactly.
        values = values / 2 - values[:, :1] / 2
        values = values - xp.sum(values / float(values.shape[1]), axis=1, keepdims=True)
    largest = xp.max(xp.abs(values), axis=1, keepdims=True)
    if at := first_true(largest == 0):
        raise ValueError(
            f"{row_label(at[0], table.row_names)} is "
            f"{'all zeros' if metric == 'cosine' else 'constant'}, so its {metric} distance is "
            "undefined. Drop the row, or use another metric."
        )
    values = values / largest
    return values / xp.sqrt(xp.sum(values * values, axis=1, keepdims=True))
