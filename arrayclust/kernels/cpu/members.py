"""The kernel that reduces distances by cluster, and finds each cluster's nearest."""

from typing import Any

import numpy as np

from arrayclust.kernels import pair_work
from arrayclust.kernels.cpu.lanes import LANES, any_in_both, item, larger, load, splat, sqrt, store
from arrayclust.kernels.cpu.measures import between, fill_lane, new_panel
from arrayclust.kernels.cpu.points import CHUNK, by_lane, gauged, new_chunk
from arrayclust.kernels.cpu.runtime import in_parallel, inline, kernel, scratch
from arrayclust.kernels.measures import Measure
from arrayclust.kernels.operands import Gauge, Members, Reduction


def nearest_cluster(
    measure: Measure,
    reduction: Reduction,
    pending: Members,
    everyone: Members,
    stored: np.ndarray,
    slots: np.ndarray,
    gauge: Gauge,
    queries: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    index, gap = np.zeros(len(queries), dtype=np.int64), np.full(len(queries), np.inf)
    search, clusters = (gauge, queries, index, gap), len(gauge.label)
    starts = np.searchsorted(pending.owner, np.arange(len(queries) + 1))

    def task(part: slice, stop: np.ndarray) -> None:
        _scan_stored(stored, slots, starts, search, part.start, part.stop)
        rows = Members(*(field[starts[part.start] : starts[part.stop]] for field in pending))
        if len(rows.owner):
            buffers = new_panel(rows.points), *new_chunk(), scratch(clusters)
            _fold(measure, reduction, rows, everyone, stored, slots, search, *buffers, stop)

    pairs = len(pending.owner) * len(everyone.owner)
    work = pair_work(pairs, measure.width) + pair_work(len(queries) * clusters, 0)
    # Enough queries in a task to fill the lanes with their rows.
    grain = max(1, LANES * len(queries) // max(len(pending.owner), len(queries)))
    in_parallel(task, len(queries), grain, work)
    return index, gap


@inline
def _scan(raw: Any, left: int, search: Any, i: int) -> None:
    """Improve query i's nearest with the `raw` values of the clusters from `left` on."""
    gauge, queries, index, gap = search
    query, ward = queries[i], gauge.ward
    mass, offset, size = gauge.mass[query], gauge.offset[query], gauge.size[query]
    for begin in range(0, len(raw), LANES):
        at, width = left + begin, min(LANES, len(raw) - begin)
        if width == LANES:
            masses, offsets = mass * load(gauge.mass, at), offset + load(gauge.offset, at)
            values = gauged(load(raw, begin), masses, offsets, size, load(gauge.size, at), ward)
            nearer = values < gap[i]
            if not any_in_both(nearer, nearer):
                continue
        for j in range(at, at + width):
            both_mass, both_offset = mass * item(gauge.mass, j), offset + item(gauge.offset, j)
            size_j = item(gauge.size, j)
            value = gauged(item(raw, j - left), both_mass, both_offset, size, size_j, ward)
            if value < gap[i] and gauge.label[j] != gauge.label[query]:
                gap[i], index[i] = value, j


@kernel
def _scan_stored(stored: Any, slots: Any, starts: Any, search: Any, first: int, last: int) -> None:
    for i in range(first, last):
        if starts[i] == starts[i + 1]:
            _scan(stored[slots[i]], 0, search, i)


@inline
def _reduce_chunk(
    measure: Any, reduction: Any, panel: Any, everyone: Any, j: int, left: int, chunk: Any
) -> int:
    """Reduce the rows from j on, as far as they belong to this chunk; return the next row."""
    for at in range(CHUNK):
        store(chunk, at * LANES, splat(0.0))
    points = everyone.points
    while j < len(points) and everyone.owner[j] < left + CHUNK:
        value = between(measure, panel, points, j * points.shape[1])
        if reduction.power != 1:
            value = value * value if reduction.power == 2 else sqrt(value)
        at = (everyone.owner[j] - left) * LANES
        if reduction.largest:
            store(chunk, at, larger(load(chunk, at), value))
        else:
            store(chunk, at, load(chunk, at) + value * item(everyone.weight, j))
        j += 1
    return j


@inline
def _fold_line(reduction: Any, line: Any, weight: float, raw: Any, fresh: bool) -> None:
    """Fold one row's values into `raw`, or start `raw` with them if `fresh`."""
    whole = len(raw) - len(raw) % LANES
    for at in range(0, whole, LANES):
        lanes, before = load(line, at), splat(0.0) if fresh else load(raw, at)
        store(raw, at, larger(before, lanes) if reduction.largest else before + lanes * weight)
    for at in range(whole, len(raw)):
        value, so_far = line[at], 0.0 if fresh else raw[at]
        raw[at] = max(so_far, value) if reduction.largest else so_far + value * weight


@kernel
def _fold(
    measure: Any,
    reduction: Any,
    rows: Any,
    everyone: Any,
    stored: Any,
    slots: Any,
    search: Any,
    panel: Any,
    chunk: Any,
    lines: Any,
    carry: Any,
    stop: Any,
) -> None:
    """`carry` holds the raw values of an unstored query until its last row is in."""
    clusters, owner, total = len(carry), rows.owner, len(rows.owner)
    for first in range(0, total, LANES):
        if stop[0]:
            return
        for lane in range(LANES):
            fill_lane(panel, lane, rows.points, min(first + lane, total - 1))
        last, j = min(first + LANES, total), 0
        for left in range(0, clusters, CHUNK):
            j = _reduce_chunk(measure, reduction, panel, everyone, j, left, chunk)
            by_lane(chunk, lines)
            right = min(left + CHUNK, clusters)
            for row in range(first, last):
                i = owner[row]
                raw = carry[left:right] if slots[i] < 0 else stored[slots[i], left:right]
                fresh = slots[i] < 0 and (row == 0 or owner[row - 1] != i)
                _fold_line(reduction, lines[row - first], rows.weight[row], raw, fresh)
                if row == total - 1 or owner[row + 1] != i:
                    _scan(raw, left, search, i)
