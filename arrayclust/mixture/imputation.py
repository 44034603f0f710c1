"""Filling in a table's missing cells from a mixture."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, put, row_major, spans, to_host
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.selection import backend_of
from arrayclust.common.types import TableLike
from arrayclust.kernels.operands import Densities
from arrayclust.kernels.portable.mixed import completed, conditionals, holes_of
from arrayclust.mixture.distribution import Distribution
from arrayclust.mixture.parameters import densities_of
from arrayclust.table.dicts import columns_of, is_records
from arrayclust.table.output import table_like, with_cells
from arrayclust.table.prepare import Prepared
from arrayclust.table.table import Table


def imputed(fitted: Distribution, given: TableLike, new: Prepared, x: Array) -> Any:
    """The `given` table, filled in. `new` is that table as read, and `x` its mixture's rows."""
    coding, table, xp = fitted.coding, new.table, new.backend.xp
    # The noise has no centre to offer, so a row is filled in as if it were not noise.
    fitted = replace(fitted, parameters=fitted.parameters._replace(noise=np.zeros(1)))
    values = xp.asarray(new.x, copy=True)
    missing, rows = to_host(xp.isnan(values)), xp.nonzero(xp.any(xp.isnan(values), axis=1))[0]
    if rows.shape[0]:
        z = xp.take(fitted.evaluate(x, table.row_names, new.backend), rows, axis=0)[:, :-2]
        guesses = _guesses(fitted, xp.take(x, rows, axis=0), z)
        own = xp.take(values, rows, axis=0)
        put(values, rows, xp.where(xp.isnan(own), guesses, own))
    is_dict = isinstance(given, Mapping) or is_records(given)
    if table.frame is None and not is_dict and not any(c.is_coded for c in table.columns):
        return new.as_input(values[:, 0] if table.was_flat else values)

    values, cells = to_host(values), {}
    for j in np.flatnonzero(missing.any(axis=0)).tolist():
        column, found = table.columns[j], values[missing[:, j], j]
        if column.is_coded or column.kind == "boolean":
            cells[j] = [column.levels[int(v)] if column.is_coded else bool(v) for v in found]
    if is_dict:
        return _filled_dicts(given, table, missing, values, cells)
    if table.frame is None:
        names = getattr(getattr(given, "dtype", None), "names", None) and coding.schema.named
        given = given[[column.name for column in table.columns]] if names else given  # type: ignore[index,call-overload]
        out = np.array(given.tolist() if isinstance(given, np.ndarray) else given, dtype=object)
        grid = out.reshape(missing.shape)
        for j, lacks in enumerate(missing.T):
            grid[lacks, j] = cells.get(j, values[lacks, j])
        return out
    is_by_name = coding.schema.named
    in_frame = [c.name for c in table.columns] if is_by_name else table.frame_columns
    replacements = {
        name: [
            (name, with_cells(table, name, missing[:, j], cells[j]) if j in cells else values[:, j])
        ]
        for j, name in enumerate(in_frame)
        if missing[:, j].any()
    }
    return table_like(table, replacements)


def _filled_dicts(
    given: Any, table: Table, missing: np.ndarray, values: np.ndarray, cells: dict[int, list[Any]]
) -> Any:
    """Dicts in the form that was given: of columns, of one row, or one for each row."""
    columns = {name: list(own) for name, own in columns_of(given).items()}
    names = [column.name for column in table.columns] if table.schema.named else list(columns)
    for j, name in enumerate(names):
        rows = np.flatnonzero(missing[:, j])
        for row, cell in zip(rows, cells.get(j, values[rows, j].tolist()), strict=True):
            columns[name][row] = cell
    if is_records(given):
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return {name: own if np.ndim(given[name]) else own[0] for name, own in columns.items()}


def _guesses(fitted: Distribution, x: Array, z: Array) -> Array:
    """In the table's own order and values: expected numbers, and the likeliest levels."""
    xp, place, coding = array_namespace(x), backend_of(x).asarray, fitted.coding
    out, d = xp.zeros_like(x), coding.d
    # A proportion of 0 has the log -inf.
    with np.errstate(divide="ignore"):
        densities = Densities(*map(place, densities_of(fitted.parameters, 0.0)[0]))
    given, numeric = conditionals(densities), place(np.array(coding.numeric, dtype=np.int64))
    most = int(xp.max(xp.count_nonzero(xp.isnan(x[:, :d]), axis=1)))
    step = max(tile_cells(x) // (fitted.size * max(d * most, 1)), 64)
    for rows in spans(x.shape[0] * bool(most), step):
        columns, centre = row_major(x[rows, :d].T), densities.centre[..., None]
        holes = holes_of(xp.isnan(columns), most) if densities.whiten.ndim == 4 else None
        means = centre + completed(columns - centre, xp.isnan(columns), holes, given)[0]
        put(out[rows, :], numeric, xp.sum(means[0, ...] * z[rows, :].T[:, None, :], axis=0).T, 1)
    probabilities = coding.by_category(fitted.parameters.levels[0])
    for (j, cells), own in zip(coding.cells.items(), probabilities, strict=True):
        for rows in spans(x.shape[0], max(tile_cells(x) // len(cells), 64)):
            out[rows, j] = place(cells)[xp.argmax(z[rows, :] @ place(own), axis=1)]
    return out
