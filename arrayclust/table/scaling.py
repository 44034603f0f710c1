"""`scale`, and the `standardize=` of the algorithms."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, get_args

import numpy as np

from arrayclust.backend.arrays import Array, down_rows, filled, first_true, to_host
from arrayclust.backend.calls import public_call
from arrayclust.backend.chunks import over_tiles
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.selection import backend_of, select
from arrayclust.common.arguments import choose
from arrayclust.common.types import BackendName, Frame, ScalingMethod, TableLike
from arrayclust.results.checksums import pinned
from arrayclust.results.records import Record, attributes
from arrayclust.table.columns import Column
from arrayclust.table.logarithms import (
    Logarithms,
    learn_logarithms,
    logarithms_record,
    logged_names,
    recorded_logarithms,
)
from arrayclust.table.new_rows import read_like
from arrayclust.table.numeric import infinite_cell
from arrayclust.table.output import table_like
from arrayclust.table.table import Table, read_table

METHODS = get_args(ScalingMethod)


@dataclass(frozen=True)
class Scaling:
    """x becomes (x - centre - residue) / spread. A `spread` of 0 marks a constant column.

    The location is kept in two parts, so that a large offset costs no digits. Any `logarithms`
    are taken first.
    """

    centre: np.ndarray
    residue: np.ndarray
    spread: np.ndarray
    logarithms: Logarithms | None = field(default=None, kw_only=True)

    def record(self) -> Record:
        return attributes(self, "centre residue spread") | logarithms_record(self.logarithms)

    @classmethod
    def from_record(cls, record: Record) -> "Scaling":
        return cls(
            record["centre"],
            record["residue"],
            record["spread"],
            logarithms=recorded_logarithms(record),
        )

    def apply(self, x: Array) -> Array:
        place = backend_of(x).asarray
        scaled = (x if self.logarithms is None else self.logarithms.apply(x)) - place(self.centre)
        scaled -= place(self.residue)
        scaled /= place(np.where(self.spread > 0, self.spread, np.inf))
        return scaled

    def undo(self, scaled: Array) -> Array:
        place = backend_of(scaled).asarray
        x = scaled * place(self.spread) + place(self.residue) + place(self.centre)
        return x if self.logarithms is None else self.logarithms.undo(x)


def logged_by(scaling: Scaling | None, columns: Sequence[Column]) -> list[Hashable]:
    """The names of those of its columns that a scaling takes in logarithms."""
    return [] if scaling is None else logged_names(scaling.logarithms, columns)


def scaling_method(standardize: object) -> str | None:
    """The method of `scale` that `standardize=` asks for, if any."""
    if standardize is None or isinstance(standardize, bool | np.bool_):
        return "standard" if standardize else None
    return choose("standardize", standardize, METHODS)


def is_constant(low: Any, high: Any) -> Any:
    """Whether values with these extremes differ only by rounding, as 0.1 + 0.2 does from 0.3."""
    return high / 2 - low / 2 <= 2.0**-52 * abs(high)


def learn_scaling(
    x: Array, method: str, weight: Array | None = None, columns: Sequence[Column] | None = None
) -> Scaling:
    """Missing values are left out, and weights count as repeated rows.

    "log" needs the `columns` if some may be dates.
    """
    if method == "log":
        logarithms = learn_logarithms(x, weight, columns)
        logs = x if logarithms is None else logarithms.apply(x)
        return replace(learn_scaling(logs, "standard", weight), logarithms=logarithms)
    d, (low, high) = x.shape[1], np.nan_to_num(extremes(x), posinf=0, neginf=0)
    if at := first_true(high / 2 - low / 2 > 8e307):
        raise ValueError(f"The range of column {at[0]} is beyond float64. Rescale it.")
    high = np.where(is_constant(low, high), low, high)
    unit = Scaling(low, np.zeros(d), high - low)
    if method == "range":
        return unit

    # In units of the range, where squares neither overflow nor vanish.
    count, first, _ = over_tiles(partial(_powers, unit), x, weight).sum(axis=0)
    count = np.maximum(count, np.finfo(float).tiny)
    unit = replace(unit, residue=first / count * unit.spread)
    squares = over_tiles(partial(_powers, unit), x, weight)[:, 2].sum(axis=0)
    # The divisor is n - 1. For weights that sum to under 2 it is 1, and under 1 it is their sum.
    deviation = np.sqrt(squares / np.maximum(count - 1, np.minimum(count, 1))) * unit.spread
    if method == "standard":
        return replace(unit, spread=deviation)
    first, median, third = np.transpose([quartiles(x[:, j], weight) for j in range(d)])
    has_middle = ~is_constant(first, third) & (high > low)
    return Scaling(median, np.zeros(d), np.where(has_middle, third - first, deviation))


def extremes(x: Array) -> np.ndarray:
    """(2, d): each column's least and greatest value; inf and -inf if all are missing."""
    ends = over_tiles(_extremes, x)
    return np.array([ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)])


def _extremes(tile: Array, weight: None) -> Array:
    xp = array_namespace(tile)
    low, high = (xp.where(xp.isnan(tile), fill, tile) for fill in (xp.inf, -xp.inf))
    return xp.stack([down_rows(xp.min, low), down_rows(xp.max, high)])


def _powers(scaling: Scaling, tile: Array, weight: Array | None) -> Array:
    """The sums of the scaled values to the powers 0, 1 and 2."""
    xp, w = array_namespace(tile), filled(tile.shape[0], 1.0, tile) if weight is None else weight
    present = ~xp.isnan(tile)
    scaled = xp.where(present, scaling.apply(tile), 0.0)
    return xp.stack([w @ xp.astype(present, xp.float64), w @ scaled, w @ (scaled * scaled)])


def quartiles(values: Array, weight: Array | None) -> np.ndarray:
    """R's default quantiles, which interpolate between the rows on either side."""
    column = to_host(values)
    present = ~np.isnan(column)
    if not (given := column[present]).size:
        return np.zeros(3)
    if weight is None:
        return np.quantile(given, [0.25, 0.5, 0.75])
    order, counts = np.argsort(given), to_host(weight)[present]
    # Weights that are shares count as if their mean were 1.
    ends = np.append(0, np.cumsum(counts[order])) / min(counts.mean(), 1)
    # With the rows laid end to end, each as long as its weight, R's quantile is the mean over a
    # window of length 1. This form is continuous in the weights.
    length = max(1, ends[-1] * 1e-12)
    begins = (ends[-1] - length) * np.array([[0.25], [0.5], [0.75]])
    covered = np.diff(np.clip(ends - begins, 0, length), axis=1) / length
    leading = given[order][covered.argmax(axis=1)]
    return leading + np.sum(covered * (given[order] - leading[:, None]), axis=1)


@public_call
def scale(
    table: TableLike,
    method: ScalingMethod = "standard",
    *,
    like: TableLike | None = None,
    backend: BackendName | None = None,
) -> Frame | Array:
    """Put the columns on one scale.

    Missing values stay missing and are left out of the statistics. A constant column becomes
    zeros, and a frame's categories are left as they are.

    Parameters
    ----------
    table : array or data frame
        The rows to scale.
    method : {"standard", "range", "robust", "log"}, default "standard"
        "standard" subtracts the mean and divides by the standard deviation (divisor n - 1).
        "range" maps to 0..1. "robust" subtracts the median and divides by the interquartile
        range, or by the standard deviation where that is 0. "log" first takes logarithms of the
        columns that are skewed and have no negative value, zeros included, and is then "standard".
    like : array or data frame, optional
        The table to learn these statistics from, when `table` holds new rows.
    backend : {"numpy", "cupy", "auto"}, optional
        Where the work runs. By default as `use_backend` or `set_backend` says, else where the
        table lives.

    Returns
    -------
    array or data frame
        A frame for a frame, with its names and index; otherwise an array of the same shape.

    Raises
    ------
    TypeError
        If no column holds numbers, or an array holds categories.
    ValueError
        If a value is infinite.

    Examples
    --------
    >>> ac.scale([[1, 10], [2, 30], [3, 50]]).round(2).tolist()
    [[-1.0, -1.0], [0.0, 0.0], [1.0, 1.0]]
    >>> ac.scale([5, 20], "range", like=[0, 10]).tolist()
    [0.5, 2.0]
    >>> ac.scale([1, 10, 100, 1000], "log").round(2).tolist()
    [-1.16, -0.39, 0.39, 1.16]
    """
    checked = choose("method", method, METHODS)
    reference = read_table(table if like is None else like, lazy=True)
    if not (numeric := [j for j, column in enumerate(reference.columns) if not column.is_coded]):
        raise TypeError("No column holds numbers to scale. For categories, use one_hot.")
    data = (
        reference if like is None else read_like(table, reference.schema, used=numeric, lazy=True)
    )
    chosen = select(backend, data.values)
    columns = [reference.columns[j] for j in numeric]
    learnt = learn_scaling(chosen.asarray(_finite(reference, numeric)), checked, columns=columns)
    with np.errstate(over="ignore"):
        scaled = backend_of(data.values).asarray(
            learnt.apply(chosen.asarray(pinned(_finite(data, numeric))))
        )
    if data.frame is None:
        if len(numeric) < len(reference.columns):
            raise TypeError("An array cannot keep categories beside scaled numbers. Pass a frame.")
        return scaled[:, 0] if data.was_flat else scaled
    names = (
        data.frame_columns if not reference.schema.named else [c.name for c in reference.columns]
    )
    return table_like(data, {names[j]: [(names[j], scaled[:, i])] for i, j in enumerate(numeric)})


def _finite(table: Table, numeric: list[int]) -> Array:
    xp, values = array_namespace(table.values), table.values
    if len(numeric) < values.shape[1]:
        values = xp.take(values, backend_of(values).asarray(np.array(numeric)), axis=1)
    if at := first_true(xp.isinf(values)):
        raise infinite_cell(table, at[0], numeric[at[1]])
    return values
