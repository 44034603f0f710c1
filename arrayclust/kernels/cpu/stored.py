"""The linkage update of a stored matrix, in one pass over each row that is still in use."""

from typing import Any

import numpy as np

from arrayclust.kernels import operands
from arrayclust.kernels.cpu.compiling import inline, kernel, primitive
from arrayclust.kernels.cpu.runtime import in_parallel
from arrayclust.kernels.operands import Joins

# In place of a second row: this cluster is not one that the merges made.
UNMERGED = -2
# What a scattered read and write of the matrix costs, in arithmetic steps.
CELL_WORK = 100

merged_raw = inline(operands.merged_raw)


@primitive
def join_stored(stored: np.ndarray, slots: np.ndarray, joins: Joins) -> None:
    other = np.full(len(slots), UNMERGED)
    other[joins.a] = joins.other

    def task(part: slice, stop: np.ndarray) -> None:
        _join(stored, slots[part], other[part], joins.a, joins.b, joins.largest, joins.halves)

    in_parallel(task, len(slots), 1, CELL_WORK * len(stored) * len(joins.a))


@kernel
def _join(stored: Any, slots: Any, other: Any, a: Any, b: Any, largest: bool, halves: bool) -> None:
    for i in range(len(slots)):
        if slots[i] < 0:
            continue
        row = stored[slots[i]]
        if other[i] >= 0:
            second = stored[other[i]]
            for j in range(len(row)):
                row[j] = merged_raw(np, largest, halves, row[j], second[j])
        elif other[i] != UNMERGED:
            for j in range(len(row)):
                row[j] = merged_raw(np, largest, halves, row[j], 0.0)
        for pair in range(len(a)):
            at, gone = np.uint64(a[pair]), np.uint64(b[pair])
            row[at] = merged_raw(np, largest, halves, row[at], row[gone])
