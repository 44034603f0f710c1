"""Filling in a table's missing cells from a mixture."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from arrayclust.backend.arrays import Array, put, row_major, spans, to_host
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.selection import backend_of
from arrayclust.backend.tensors import as_array
from arrayclust.common.types import TableLike
from arrayclust.kernels.operands import Densities
from arrayclust.kernels.portable.mixed import completed, conditionals, holes_of
from arrayclust.mixture.model.distribution import Distribution
from arrayclust.mixture.model.parameters import densities_of
from arrayclust.table.columns import Column
from arrayclust.table.dense import vector_names, vectors_in
from arrayclust.table.dicts import columns_of, is_records
from arrayclust.table.output import table_like
from arrayclust.table.prepare import Prepared
from arrayclust.table.table import Table


def imputed(fitted: Distribution, given: TableLike, new: Prepared, x: Array) -> Any:
    """The `given` table, filled in. `new` is that table as read, and `x` its mixture's rows."""
    from arrayclust.table.filling import in_dtype, with_cells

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
    is_plain = all(column.kind in ("number", "boolean") for column in table.columns)
    dtype = None if table.frame is not None else getattr(as_array(given), "dtype", None)
    fields = getattr(dtype, "names", None)
    if table.frame is None and is_plain and not is_dict and not fields:
        out = new.as_input(values[:, 0] if table.was_flat else values)
        return out if dtype is None else in_dtype(out, dtype)

    values = to_host(values)
    cells = {
        j: _as_cells(table.columns[j], values[missing[:, j], j])
        for j in np.flatnonzero(missing.any(axis=0)).tolist()
    }
    if is_dict:
        return _filled_dicts(given, table, missing, cells)
    if fields:
        return _filled_fields(given, table, missing, cells)
    if table.frame is None:
        out = np.array(given.tolist() if isinstance(given, np.ndarray) else given, dtype=object)
        for j, own in cells.items():
            out.reshape(missing.shape)[missing[:, j], j] = own
        return out
    names = [c.name for c in table.columns] if coding.schema.named else table.frame_columns
    replacements = {}
    for j, own in cells.items():
        old = table.frame.get_column(name := names[j])
        replacements[name] = [(name, with_cells(old, missing[:, j], own, table.columns[j].levels))]
    return table_like(table, replacements)


def _as_cells(column: Column, found: np.ndarray) -> list[Any]:
    if column.is_coded:
        return [column.levels[int(code)] for code in found]
    return (found.astype(bool) if column.kind == "boolean" else column.in_own_terms(found)).tolist()


def _filled_fields(
    given: Any, table: Table, missing: np.ndarray, cells: dict[int, list[Any]]
) -> np.ndarray:
    """A structured array, in which a field is widened only if it must be."""
    from arrayclust.table.filling import in_dtype

    fields = {name: np.asarray(given[name]) for name in given.dtype.names}
    names: list[Any] = [c.name for c in table.columns] if table.schema.named else list(fields)
    for j, own in cells.items():
        old, new = fields[names[j]], np.array(own)
        new = in_dtype(new, old.dtype) if new.dtype.kind == "f" else new
        fields[names[j]] = old.astype(np.result_type(old, new))
        fields[names[j]][missing[:, j]] = new
    layout = [(name, field.dtype) for name, field in fields.items()]
    return np.asarray(np.rec.fromarrays(list(fields.values()), layout))


def _filled_dicts(
    given: Any, table: Table, missing: np.ndarray, cells: dict[int, list[Any]]
) -> Any:
    """Dicts in the form that was given: of columns, of one row, or one for each row."""
    columns: dict[Any, list[Any]] = {}
    # Where each column of the table lies: under which key, and at which entry if that is a vector.
    places: dict[Any, tuple[Any, int | None]] = {}
    for key, own in columns_of(given).items():
        if (block := vectors_in(own)) is None:
            columns[key], places[key] = list(own), (key, None)
        else:
            columns[key] = block.tolist()
            entries = vector_names(key, block.shape[1], ())
            places |= {name: (key, entry) for entry, name in enumerate(entries)}
    names = [column.name for column in table.columns] if table.schema.named else list(places)
    for j, new in cells.items():
        key, entry = places[names[j]]
        for row, cell in zip(np.flatnonzero(missing[:, j]), new, strict=True):
            if entry is None:
                columns[key][row] = cell
            else:
                columns[key][row][entry] = cell
    if is_records(given):
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    is_one_row = not any(isinstance(own, list | tuple) or np.ndim(own) for own in given.values())
    return {key: own[0] if is_one_row else own for key, own in columns.items()}


def _guesses(fitted: Distribution, x: Array, z: Array) -> Array:
    """In the table's own order and values: those at the expected scores, and likeliest levels."""
    xp, place, coding = array_namespace(x), backend_of(x).asarray, fitted.coding
    scores, d = np.zeros((x.shape[0], coding.d)), coding.d
    # A proportion of 0 has the log -inf.
    with np.errstate(divide="ignore"):
        densities = Densities(*map(place, densities_of(fitted.parameters, 0.0, coding.blur)[0]))
    given = conditionals(densities)
    most = int(xp.max(xp.count_nonzero(xp.isnan(x[:, :d]), axis=1)))
    step = max(tile_cells(x) // (fitted.size * max(d * most, 1)), 64)
    for rows in spans(x.shape[0] if most else 0, step):
        columns, centre = row_major(x[rows, :d].T), densities.centre[..., None]
        holes = holes_of(xp.isnan(columns), most) if densities.whiten.ndim == 4 else None
        means = centre + completed(columns - centre, xp.isnan(columns), holes, given)[0]
        scores[rows] = to_host(xp.sum(means[0, ...] * z[rows, :].T[:, None, :], axis=0)).T
    levels = []
    for own in coding.by_category(fitted.parameters.levels[0]):
        tiles = spans(x.shape[0], max(tile_cells(x) // own.shape[1], 64))
        likeliest = [xp.argmax(z[rows, :] @ place(own), axis=1) for rows in tiles]
        levels.append(to_host(xp.concat(likeliest)))
    return place(coding.values(scores, levels))
