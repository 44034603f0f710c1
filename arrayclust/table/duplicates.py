"""Finding identical rows."""

from functools import partial

import numpy as np

from arrayclust.backend.arrays import (
    Array,
    count_true,
    counting,
    indices,
    lexical_order,
    put,
    run_starts,
    to_host,
)
from arrayclust.backend.chunks import over_chunks, rows_on_host
from arrayclust.backend.namespace import array_namespace


def first_copies(rows: Array) -> Array:
    """For each row, the first row identical to it. NaN equals NaN.

    Groups of equal rows are split one column at a time, and groups of one drop out. So continuous
    data usually needs only one sort.
    """
    xp = array_namespace(rows)
    first = active = indices(rows.shape[0], rows)
    # Sorting values is several times quicker than finding their order. NaN fails the comparison.
    values = xp.sort(rows[:, 0], stable=False)
    if count_true(values[1:] > values[:-1]) >= rows.shape[0] - 1:
        return first
    first, group = first + 0, first * 0
    for j in range(rows.shape[1]):
        values = rows[:, j][active]
        values = xp.where(xp.isnan(values), xp.inf, values)
        if not count_true(run_starts(values) & ~run_starts(group)):
            continue
        order = lexical_order(group, values)
        starts = run_starts(group[order]) | run_starts(values[order])
        alone = starts & xp.concat([starts[1:], starts[:1]])
        active, group = active[order][~alone], counting(starts)[~alone]
        if not active.shape[0]:
            return first
    starts = run_starts(group)
    put(first, active, active[starts][counting(starts)])
    return first


def distinct_rows(
    x: Array, weight: Array | None, most: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """The distinct rows of weight above 0 and their total weights; None if over `most`."""
    parts = over_chunks(partial(_distinct, most), x, weight)
    if len(found := [part for part in parts if part is not None]) < len(parts):
        return None
    rows, weights = map(np.concatenate, zip(*found, strict=True))
    return _distinct(most, rows, weights) if len(found) > 1 else found[0]


def _distinct(most: int, x: Array, weight: Array | None) -> tuple[np.ndarray, np.ndarray] | None:
    # Try the leading rows first: in continuous data they already hold too many distinct ones.
    for n in sorted({min(4 * most + 1, x.shape[0]), x.shape[0]}):
        first = to_host(first_copies(x[:n, :]))
        totals = np.bincount(first, None if weight is None else to_host(weight[:n])).astype(float)
        if len(kept := np.flatnonzero(totals)) > most:
            return None
    return rows_on_host(x, kept), totals[kept]
