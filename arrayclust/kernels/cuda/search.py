"""Operands for the kernels of search.cu and shortlist.cu. Nothing here waits for the device."""

from typing import Any

from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, filled, indices
from arrayclust.kernels import measures as m
from arrayclust.kernels.boxes import SHRINK, SLACK, gap_measure
from arrayclust.kernels.cuda.launcher import Kernel, blocks_for, launch, or_empty
from arrayclust.kernels.operands import SHORTLIST_MARGIN, TINY, Gauge, Members, Reduction, Sketch
from arrayclust.kernels.portable.boxes import Boxes

# In the order of the enum in measures.cuh.
KINDS = (
    *(m.Squares, m.CentreSquares, m.Manhattan, m.Chebyshev, m.Minkowski, m.Canberra),
    *(m.Hamming, m.Jaccard, m.Gower, m.PartialGower, m.Lookup),
)
# As in search.cu.
BOX = 256
# Enough blocks to fill a large GPU several times over.
WANTED_BLOCKS = 2048
SHORTLIST = Kernel("shortlist.cu", "shortlist")


def kernel_for(function: str, kind: type) -> Kernel:
    return Kernel("search.cu", function, KINDS.index(kind))


def _grid(queries: int, targets: int) -> tuple[int, int]:
    across = blocks_for(queries)
    return across, max(min(WANTED_BLOCKS // across, targets // BOX), 1)


def _measure(measure: m.Measure, like: Array) -> dict[str, Any]:
    xp, table, number = array_namespace(like), or_empty(None, like), 0.0
    if isinstance(measure, m.Gower | m.PartialGower):
        floor = [measure.floor] if isinstance(measure, m.PartialGower) else []
        table, number = xp.concat([measure.weight, measure.cap, *floor]), measure.total
    elif isinstance(measure, m.Lookup):
        table, number = measure.values, measure.factor
    elif isinstance(measure, m.Minkowski):
        number = measure.p
    return {"width": measure.width, "table": table, "cells": table.shape[0], "number": number}


def _search(
    kernel: Kernel, grid: tuple[int, int], gauge: Gauge, queries: Array, **given: Any
) -> tuple[Array, Array]:
    xp, count, splits = array_namespace(queries), queries.shape[0], grid[1]
    index, gap = filled((splits, count), 0, queries), filled((splits, count), 0.0, queries)
    known = {name: getattr(gauge, name) for name in ("label", "rank", "offset", "size", "ward")}
    launch(
        kernel,
        grid,
        **known,
        **given,
        queries=queries,
        count=count,
        index=index,
        gap=gap,
        splits=splits,
    )
    least = xp.min(gap, axis=0)
    split = xp.argmin(xp.where(gap == least, gauge.rank[index], 2**62), axis=0, keepdims=True)
    return xp.take_along_axis(index, split, axis=0)[0, :], least


def nearest(measure: m.Measure, points: Array, gauge: Gauge, queries: Array) -> tuple[Array, Array]:
    xp, (n, stride), none = array_namespace(points), points.shape, or_empty(None, points)
    box = {
        "low": none,
        "high": none,
        "box_offset": none,
        "box_size": none,
        "box_label": queries[:0],
    }
    if gauge.boxed and gap_measure(measure):
        boxes = Boxes(measure, points.T, gauge, BOX)
        box = dict(
            zip(box, (boxes.low, boxes.high, boxes.offset, boxes.size, boxes.label), strict=True)
        )
    return _search(
        kernel_for("nearest", type(measure)),
        _grid(queries.shape[0], n),
        gauge,
        queries,
        **_measure(measure, points),
        **box,
        points=points,
        n=n,
        stride=stride,
        own=xp.take(points, queries, axis=0).T,
        boxes=box["box_size"].shape[0],
        shrink=SHRINK,
        slack=SLACK,
    )


def nearest_cluster(
    measure: m.Measure,
    reduction: Reduction,
    pending: Members,
    everyone: Members,
    stored: Array,
    slots: Array,
    gauge: Gauge,
    queries: Array,
) -> tuple[Array, Array]:
    xp, count, n = array_namespace(queries), queries.shape[0], everyone.owner.shape[0]
    (points, owner, weight), grid = everyone.by_owner(xp), _grid(count, n)
    cuts = xp.searchsorted(owner, owner[indices(grid[1], owner) * n // grid[1]])
    starts = xp.searchsorted(pending.owner, indices(count + 1, owner))
    lengths = starts[1:] - starts[:-1]
    return _search(
        kernel_for("nearest_cluster", type(measure)),
        grid,
        gauge,
        queries,
        **_measure(measure, points),
        **reduction._asdict(),
        points=points,
        owner=owner,
        weight=weight,
        n=n,
        cuts=xp.concat([cuts, xp.concat([cuts, filled(1, n, cuts)])[1:]]),
        own=pending.points.T,
        own_weight=pending.weight,
        rows=pending.owner.shape[0],
        starts=starts[:-1],
        lengths=lengths,
        order=xp.argsort(-lengths, stable=True),
        stored=stored,
        kept=stored.shape[0],
        slots=slots,
        mass=gauge.mass,
        clusters=gauge.mass.shape[0],
    )


def shortlist(
    sketch: Sketch, points: Array, gauge: Gauge, queries: Array, length: int
) -> tuple[Array, Array]:
    xp, (n, width), count = array_namespace(points), sketch.rows.shape, queries.shape[0]
    grid = _grid(count, n)
    shape = count, grid[1] * length
    candidates, values = filled(shape, 0, points), filled(shape, xp.inf, points)
    launch(
        SHORTLIST,
        grid,
        rows=sketch.rows,
        floors=sketch.floors,
        n=n,
        width=width,
        own=(-2 * xp.take(sketch.rows, queries, axis=0)).T,
        queries=queries,
        count=count,
        label=gauge.label,
        size=gauge.size,
        ward=gauge.ward,
        tiny=TINY,
        candidates=candidates,
        values=values,
        splits=grid[1],
        length=length,
    )
    if grid[1] > 1:
        best = xp.argsort(values, axis=1, stable=True)[:, :length]
        candidates, values = (xp.take_along_axis(x, best, axis=1) for x in (candidates, values))
    return candidates, values[:, -1] * (sketch.scale * SHORTLIST_MARGIN)
