"""`column_sums` in one sweep up and one down each column, with a source in each lane."""

from typing import Any

import numpy as np

from arrayclust.kernels.cpu.compiling import kernel, primitive
from arrayclust.kernels.cpu.lanes import LANES, item, load, multiply_add, splat, store, where
from arrayclust.kernels.cpu.runtime import in_parallel, scratch
from arrayclust.kernels.operands import SortedColumns


@primitive
def column_sums(
    columns: SortedColumns,
    weight: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    out: np.ndarray,
) -> None:
    # In each column's order, so that the sweeps read memory in sequence.
    rows = np.empty((*columns.order.shape, 3))
    fields = np.column_stack([weight, source, target])

    def gather(part: slice, stop: np.ndarray) -> None:
        np.take(fields, columns.order[part], axis=0, out=rows[part], mode="clip")

    def sweep(part: slice, stop: np.ndarray) -> None:
        sums = scratch(out.shape[1], LANES)
        for first in range(part.start, part.stop, LANES):
            sums[...] = 0.0
            _sweep(columns, rows, np.arange(first, first + LANES, dtype=float), sums, stop)
            np.divide(sums.T[: part.stop - first], columns.total, out=out[first : first + LANES])

    in_parallel(gather, len(rows), 1, 30 * rows.size)
    in_parallel(sweep, len(out), LANES, 4 * len(out) * columns.order.size)


@kernel
def _sweep(columns: Any, rows: Any, sources: Any, sums: Any, stop: Any) -> None:
    n, lanes = rows.shape[1], load(sources, 0)
    for k in range(len(rows)):
        for start, end, step in ((k * n, k * n + n, 1), (k * n + n - 1, k * n - 1, -1)):
            if stop[0]:
                return
            # Each source's weight among the rows passed, and its sum of terms to the present value.
            passed = terms = splat(0.0)
            before = item(columns.values, start)
            for at in range(start, end, step):
                value, w = item(columns.values, at), item(rows, 3 * at)
                if not columns.is_level[k]:
                    terms = multiply_add(passed, abs(value - before), terms)
                elif value != before:
                    terms = passed
                to = int(item(rows, 3 * at + 2)) * LANES
                store(sums, to, multiply_add(terms, w * columns.weight[k], load(sums, to)))
                passed, before = where(lanes != item(rows, 3 * at + 1), passed, passed + w), value
