"""Measures and linkage terms as kernels take them, and the launches that end in links."""

from typing import Any, NamedTuple

import cupy

from arrayclust.backend.arrays import Array
from arrayclust.backend.row_tiles import is_float32
from arrayclust.kernels import measures as m
from arrayclust.kernels.cuda.launcher import WARP, Kernel, blocks_for, launch, length_of
from arrayclust.kernels.interface import Nearest
from arrayclust.kernels.operands import LinkageTerms
from arrayclust.kernels.work import pair_work


class Cost(NamedTuple):
    """A measure's float64 instructions: for each column, and once for a pair."""

    column: int
    pair: int = 0


# A division or a root takes about 10, and a power over 100.
COSTS: dict[type, Cost] = {
    m.Squares: Cost(3),
    m.CentreSquares: Cost(5),
    m.Manhattan: Cost(2),
    m.Chebyshev: Cost(2),
    m.Minkowski: Cost(130, 120),
    m.Canberra: Cost(14),
    m.Hamming: Cost(3, 10),
    m.Jaccard: Cost(4, 11),
    m.Gower: Cost(5, 10),
    m.PartialGower: Cost(7, 11),
    m.Lookup: Cost(1),
    m.PartialNorm: Cost(6, 12),
    m.PartialAngle: Cost(15, 62),
    m.Arc: Cost(3, 66),
    m.UnsignedSquares: Cost(6, 1),
}


def measuring_work(measure: m.Measure, pairs: int) -> int:
    """The arithmetic steps of a kernel that measures so many pairs, by which launches are sized."""
    cost = COSTS[type(measure)]
    return pair_work(pairs, cost.column * measure.width + cost.pair)


def kernel_for(file: str, function: str, measure: m.Measure) -> Kernel:
    return Kernel(file, function, m.FUSED_MEASURES.index(type(measure)))


def of_measure(measure: m.Measure) -> dict[str, Any]:
    """MEASURE in measures.cuh."""
    table, number = None, 0.0
    if isinstance(measure, m.Gower | m.PartialGower):
        floor = [measure.floor] if isinstance(measure, m.PartialGower) else []
        table, number = cupy.concatenate([measure.weight, measure.cap, *floor]), measure.total
    elif isinstance(measure, m.Lookup):
        table, number = measure.values, measure.factor
    elif isinstance(measure, m.Minkowski | m.PartialNorm | m.PartialAngle | m.Arc):
        number = measure[1]
    numbers = {"number": number, "undefined": getattr(measure, "undefined", 0.0)}
    return {"width": measure.width, "table": table, "cells": length_of(table), **numbers}


def of_table(x: Array) -> dict[str, Any]:
    """TABLE in measures.cuh."""
    (n, d), (wide, narrow) = x.shape, (None, x) if is_float32(x) else (x, None)
    lengths = {"wide_rows": length_of(wide), "narrow_rows": length_of(narrow)}
    return {"wide": wide, "narrow": narrow, "n": n, "d": d, **lengths}


def of_terms(terms: LinkageTerms) -> dict[str, Any]:
    """TERMS in links.cuh."""
    names = "label", "rank", "offset", "mass", "size", "ward", "floored"
    return {name: getattr(terms, name) for name in names} | {"clusters": terms.label.shape[0]}


def empty_links(*shape: int) -> Nearest:
    return cupy.empty(shape, cupy.int64), cupy.empty(shape)


def links(
    kernel: Kernel, grid: tuple[int, int], terms: LinkageTerms, queries: Array, **given: Any
) -> Nearest:
    """Launch a kernel that finds a link for each query and split, and keep each query's best."""
    count, splits = queries.shape[0], grid[1]
    indices, heights = empty_links(count, splits)
    sizes = {"count": count, "splits": splits}
    given |= of_terms(terms) | sizes
    launch(kernel, grid, **given, queries=queries, index=indices, height=heights)
    if splits == 1:
        return indices[:, 0], heights[:, 0]
    index, height = empty_links(count)
    found = {"indices": indices, "heights": heights, "index": index, "height": height}
    ranks = {"rank": terms.rank, "clusters": terms.rank.shape[0]}
    launch(
        Kernel("stored.cu", "best_links"), (blocks_for(WARP * count), 1), **ranks, **found, **sizes
    )
    return index, height
