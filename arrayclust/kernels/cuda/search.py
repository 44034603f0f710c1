"""Operands for the kernels of search.cu and shortlist.cu. Nothing here waits for the device."""

from collections.abc import Callable
from functools import partial
from typing import Any

from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, counting, filled, indices
from arrayclust.kernels import measures as m
from arrayclust.kernels.boxes import SHRINK, SLACK
from arrayclust.kernels.cuda.launcher import Kernel, blocks_for, launch, or_empty
from arrayclust.kernels.measures import box_bound
from arrayclust.kernels.operands import (
    SHORTLIST_MARGIN,
    TINY,
    LinkageTerms,
    Members,
    Reduction,
    Sketch,
)
from arrayclust.kernels.portable.boxes import Boxes

# As in search.cu and shortlist.cu.
BOX, OWN = 256, 2
# Enough blocks to fill a large GPU several times over.
TARGET_BLOCKS = 2048
# For no more queries than this, building boxes takes longer than opening them all.
FEW_QUERIES = 64
FIRST_BAND, BAND_GROWTH = 1024, 8
SHORTLIST = Kernel("shortlist.cu", "shortlist")


def kernel_for(function: str, kind: type) -> Kernel:
    return Kernel("search.cu", function, m.FUSED_MEASURES.index(kind))


def _grid(threads: int, targets: int) -> tuple[int, int]:
    across = blocks_for(threads)
    return across, max(min(TARGET_BLOCKS // across, targets // BOX), 1)


def _in_bands(search: Callable[..., Any], queries: Array, valid: Array) -> Any:
    """`search(queries, live)`, whose blocks end at once if they lie beyond the first `live`.

    Counting the `valid` queries would mean a wait. So they are sorted first and launched in growing
    bands, each with a grid that suits its size. However few are valid, they fill the GPU.
    """
    xp, count = array_namespace(queries), queries.shape[0]
    if valid is None:
        return search(queries, filled(1, count, queries))
    packed = queries[xp.argsort(xp.astype(~valid, xp.int8), stable=True)]
    place, found, start = counting(valid), [], 0
    while start < count:
        stop = min(max(BAND_GROWTH * start, FIRST_BAND), count)
        found.append(search(packed[start:stop], place[-1:] + (1 - start)))
        start = stop
    place = xp.maximum(place, 0)
    return tuple(xp.take(xp.concat(field), place, axis=0) for field in zip(*found, strict=True))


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
    kernel: Kernel, grid: tuple[int, int], terms: LinkageTerms, queries: Array, **given: Any
) -> tuple[Array, Array]:
    xp, count, splits = array_namespace(queries), queries.shape[0], grid[1]
    index, height = filled((splits, count), 0, queries), filled((splits, count), 0.0, queries)
    known = {name: getattr(terms, name) for name in ("label", "rank", "offset", "size", "ward")}
    launch(
        kernel,
        grid,
        **known,
        **given,
        queries=queries,
        count=count,
        index=index,
        height=height,
        splits=splits,
    )
    least = xp.min(height, axis=0)
    split = xp.argmin(xp.where(height == least, terms.rank[index], 2**62), axis=0, keepdims=True)
    return xp.take_along_axis(index, split, axis=0)[0, :], least


def nearest(
    measure: m.Measure, points: Array, terms: LinkageTerms, queries: Array, valid: Array = None
) -> tuple[Array, Array]:
    xp, (n, stride), none = array_namespace(points), points.shape, or_empty(None, points)
    box = {
        "low": none,
        "high": none,
        "box_offset": none,
        "box_size": none,
        "box_label": queries[:0],
    }
    if terms.boxed and box_bound(measure) and queries.shape[0] > FEW_QUERIES:
        boxes = Boxes(measure, points.T, terms, BOX)
        box = dict(
            zip(box, (boxes.low, boxes.high, boxes.offset, boxes.size, boxes.label), strict=True)
        )
    known = _measure(measure, points) | box

    def search(some: Array, live: Array) -> tuple[Array, Array]:
        return _search(
            kernel_for("nearest", type(measure)),
            _grid(some.shape[0], n),
            terms,
            some,
            **known,
            points=points,
            n=n,
            stride=stride,
            own=xp.take(points, some, axis=0).T,
            live=live,
            boxes=box["box_size"].shape[0],
            shrink=SHRINK,
            slack=SLACK,
        )

    return _in_bands(search, queries, valid)


def nearest_cluster(
    measure: m.Measure,
    reduction: Reduction,
    pending: Members,
    everyone: Members,
    stored: Array,
    slots: Array,
    terms: LinkageTerms,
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
        terms,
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
        mass=terms.mass,
        clusters=terms.mass.shape[0],
    )


def shortlist(
    sketch: Sketch,
    points: Array,
    terms: LinkageTerms,
    queries: Array,
    length: int,
    valid: Array = None,
) -> tuple[Array, Array]:
    return _in_bands(partial(_shortlist, sketch, terms, length), queries, valid)


def _shortlist(
    sketch: Sketch, terms: LinkageTerms, length: int, queries: Array, live: Array
) -> tuple[Array, Array]:
    xp, (n, width), count = array_namespace(queries), sketch.rows.shape, queries.shape[0]
    grid = _grid(-(-count // OWN), n)
    shape = count, grid[1] * length
    candidates, values = filled(shape, 0, queries), filled(shape, xp.inf, queries)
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
        live=live,
        label=terms.label,
        size=terms.size,
        ward=terms.ward,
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
