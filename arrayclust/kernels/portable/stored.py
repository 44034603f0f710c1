"""The linkage update of a stored matrix."""

from arrayclust.backend.arrays import Array, positions, put, spans
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.namespace import array_namespace
from arrayclust.kernels.operands import Joins, merged_raw


def join_stored(stored: Array, slots: Array, joins: Joins) -> None:
    """Update the raw values for some merges: first the rows, then the columns.

    `slots` gives each cluster's row after the merges, or -1. Other rows may be left with any value.
    """
    xp, a, b = array_namespace(stored), joins.a, joins.b
    _join_rows(stored, slots[a], joins)
    for rows in spans(stored.shape[0], tile_cells(a) // min(8 * a.shape[0], stored.shape[1])):
        band = stored[rows, :]
        parts = xp.take(band, a, axis=1), xp.take(band, b, axis=1)
        put(band, a, merged_raw(xp, joins.largest, joins.halves, *parts), axis=1)


def _join_rows(stored: Array, kept: Array, joins: Joins) -> None:
    xp, other, largest, halves = array_namespace(stored), joins.other, joins.largest, joins.halves
    at = positions(kept >= 0 if halves else other >= 0)
    kept, other = kept[at], other[at]
    for part in spans(kept.shape[0], tile_cells(kept) // stored.shape[1]):
        second = xp.take(stored, xp.maximum(other[part], 0), axis=0)
        if halves:
            second *= xp.astype(other[part] >= 0, xp.float64)[:, None]
        merged = merged_raw(xp, largest, halves, xp.take(stored, kept[part], axis=0), second)
        put(stored, kept[part], merged)
