"""What every method does with its table first: read, check, place, weigh and scale."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from arrayclust.backend.arrays import Array
from arrayclust.backend.chunks import beside
from arrayclust.backend.gpu import Estimate
from arrayclust.backend.selection import Backend, backend_of, select
from arrayclust.common.types import ColumnLike, TableLike
from arrayclust.table.new_rows import read_like
from arrayclust.table.scaling import Scaling, learn_scaling, scaling_method
from arrayclust.table.table import Schema, Table, read_table
from arrayclust.table.weights import read_weights

# Gives a table's values, or refuses those that the method cannot take.
Check = Callable[[Table], Array]


@dataclass(frozen=True)
class Prepared:
    """`x` and `weight` are on `backend`, and `x` is scaled if there is a `scaling`."""

    table: Table
    backend: Backend
    x: Array
    scaling: Scaling | None
    weight: Array | None = None
    host_weight: np.ndarray | None = None

    def as_input(self, values: Array) -> Array:
        """Values for each row, in the array library that the table came in."""
        return backend_of(self.table.values).asarray(values)


def prepare(
    data: TableLike,
    check: Check,
    backend: str | None,
    standardize: bool | str | None = False,
    sample_weight: ColumnLike | None = None,
    estimate: Estimate | None = None,
    *,
    keeps_float32: bool = False,
) -> Prepared:
    """A table to fit. A Dask array stays lazy, unless it has been read already.

    `x` is float64, unless the caller `keeps_float32` and there is no scaling.
    """
    method = scaling_method(standardize)
    table = read_table(data, lazy=True, keeps_float32=keeps_float32 and method is None)
    chosen = select(backend, table.values, estimate)
    x = chosen.asarray(check(table))
    weights = None if sample_weight is None else read_weights(sample_weight, x.shape[0], table.rows)
    weight = beside(x, weights)
    scaling = None if method is None else learn_scaling(x, method, weight, table.columns)
    return Prepared(table, chosen, _scaled(x, scaling), scaling, weight, weights)


def prepare_new(
    data: TableLike,
    check: Check,
    backend: str | Backend | None,
    schema: Schema,
    scaling: Scaling | None = None,
    *,
    lazy: bool = True,
    keeps_float32: bool = False,
) -> Prepared:
    """New rows, in the columns and on the scale of a table that was fitted."""
    table = read_like(data, schema, lazy=lazy, keeps_float32=keeps_float32 and scaling is None)
    chosen = backend if isinstance(backend, Backend) else select(backend, table.values)
    return Prepared(table, chosen, _scaled(chosen.asarray(check(table)), scaling), scaling)


def _scaled(x: Array, scaling: Scaling | None) -> Array:
    return x if scaling is None else scaling.apply(x)
