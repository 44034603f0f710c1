"""Searching points: launching search.cu."""

from functools import partial

import cupy

from arrayclust.backend.arrays import Array
from arrayclust.backend.row_tiles import row_tiles
from arrayclust.kernels.cuda.arguments import kernel_for, links, measuring_work, of_measure
from arrayclust.kernels.cuda.launcher import (
    BLOCK,
    WARP,
    batch_work,
    batches,
    blocks_for,
    launch,
    splits_for,
)
from arrayclust.kernels.cuda.walk import nearest_point
from arrayclust.kernels.interface import Nearest
from arrayclust.kernels.measures import Measure, box_bound
from arrayclust.kernels.operands import LinkageTerms

# Up to this many queries each get warps of their own, and repay no boxes.
MOST_WARP_QUERIES = 16
# A split has at least this many points.
FEWEST_SPLIT = 128
# The copy of the queries' rows may be this many tiles.
COPIED_TILES = 2


def nearest(measure: Measure, points: Array, terms: LinkageTerms, queries: Array) -> Nearest:
    count, work = queries.shape[0], measuring_work(measure, points.shape[0])
    if count > MOST_WARP_QUERIES and terms.boxed and box_bound(measure):
        return nearest_point(measure, points, terms, queries)
    # A block is as long over one query as over all that it can take, which may be too long.
    by_warps = count <= MOST_WARP_QUERIES or BLOCK * work > batch_work()
    search = partial(nearest_listed, candidates=None) if by_warps else _by_threads
    found = []
    # The queries' rows are copied, so there are only so many at a time.
    for tile in row_tiles(points, count, -(-points.shape[1] // COPIED_TILES)):
        parts = batches(tile.stop, work, tile.start, together=1 if by_warps else BLOCK)
        found += [search(measure, points, terms, queries[part]) for part in parts]
    return found[0] if len(found) == 1 else tuple(map(cupy.concatenate, zip(*found, strict=True)))


def _by_threads(measure: Measure, points: Array, terms: LinkageTerms, queries: Array) -> Nearest:
    (n, stride), count = points.shape, queries.shape[0]
    grid = blocks_for(count), splits_for(blocks_for(count), n // FEWEST_SPLIT)
    tables = {"points": points, "stride": stride, "own": points[queries].T}
    kernel = kernel_for("search.cu", "nearest", measure)
    return links(kernel, grid, terms, queries, **of_measure(measure), **tables)


def nearest_several(
    measure: Measure, points: Array, terms: LinkageTerms, queries: Array, count: int
) -> Nearest:
    (n, stride), shape = points.shape, (queries.shape[0], count)
    index, value = cupy.zeros(shape, cupy.int64), cupy.full(shape, cupy.inf)
    kernel = kernel_for("search.cu", "nearest_several", measure)
    given = of_measure(measure) | {"points": points, "n": n, "stride": stride, "length": count}
    for part in batches(shape[0], measuring_work(measure, n), together=BLOCK):
        some = queries[part]
        own = {"own": points[some].T, "queries": some, "index": index[part], "found": value[part]}
        launch(kernel, (blocks_for(some.shape[0]), 1), **given, **own, count=some.shape[0])
    return index, value


def nearest_listed(
    measure: Measure, points: Array, terms: LinkageTerms, queries: Array, candidates: Array | None
) -> Nearest:
    """With no `candidates`, among all the points."""
    (n, stride), blocks = points.shape, blocks_for(WARP * queries.shape[0])
    length = 0 if candidates is None else candidates.shape[1]
    grid = blocks, splits_for(blocks, (length or n) // FEWEST_SPLIT)
    tables = {"points": points, "stride": stride, "candidates": candidates, "length": length}
    kernel = kernel_for("search.cu", "nearest_listed", measure)
    return links(kernel, grid, terms, queries, **of_measure(measure), **tables)
