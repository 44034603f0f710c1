"""Launching screening.cu: shortlists in float32, or in float16 on tensor cores."""

from typing import NamedTuple

import cupy

from arrayclust.backend.arrays import Array, spans
from arrayclust.kernels.cuda.launcher import WARP, Kernel, blocks_for, launch, splits_for
from arrayclust.kernels.operands import TINY, LinkageTerms, Sketch
from arrayclust.kernels.rounding import is_half


class Screen(NamedTuple):
    """A block's `own` rows, and its `buckets` for each."""

    kind: int
    own: int
    buckets: int


# As in products.cuh.
SINGLES, HALVES = Screen(kind=0, own=64, buckets=16), Screen(kind=1, own=128, buckets=8)
# A split has at least this many points, unless there would be too few buckets.
FEWEST_SCREENED = 512
# A list is good until two of the nearest share a bucket, which takes about 10 with 64 buckets.
# For longer lists a bucket keeps several.
FEWEST_BUCKETS, LONGEST_SHALLOW = 64, 10
# Buckets are large, so a launch has this share of the points as queries; or enough to fill a card.
QUERIED_SHARE, FILLING_QUERIES = 1 / 8, 2**15


def shortlist(
    sketch: Sketch, points: Array, terms: LinkageTerms, queries: Array, length: int
) -> tuple[Array, Array]:
    rows, screen = sketch.rows.view(cupy.float32), HALVES if is_half(sketch) else SINGLES
    (n, words), total = rows.shape, queries.shape[0]
    # Twice a bucket's even share of the list, and some to spare.
    depth = 1 if length <= LONGEST_SHALLOW else 4 + 2 * length // FEWEST_BUCKETS
    halves = (0.5 / terms.size if terms.ward else cupy.full(n, 0.5)).astype(cupy.float32)
    table = {"rows": rows, "floors": sketch.floors, "halves": halves, "label": terms.label}
    table |= {"n": n, "words": words, "tiny": TINY}
    candidates, bound = cupy.empty((total, length), cupy.int64), cupy.empty(total)
    for part in spans(total, max(int(n * QUERIED_SHARE), FILLING_QUERIES) // depth):
        count = part.stop - part.start
        blocks = -(-count // screen.own)
        splits = splits_for(blocks, n // (FEWEST_SCREENED * depth))
        splits = max(splits, FEWEST_BUCKETS // screen.buckets)
        shape = count, splits * screen.buckets
        buckets = {
            "winners": cupy.empty((*shape, depth), cupy.int32),
            "bests": cupy.empty((*shape, depth), cupy.float32),
            "limits": cupy.empty(shape, cupy.float32),
            "count": count,
            "buckets": shape[1],
            "depth": depth,
        }
        fill = Kernel("screening.cu", "fill_buckets", screen.kind)
        launch(fill, (blocks, splits), **table, **buckets, queries=queries[part])
        launch(
            Kernel("screening.cu", "list_buckets", screen.kind),
            (blocks_for(WARP * count), 1),
            **buckets,
            candidates=candidates[part],
            length=length,
            bound=bound[part],
            scale=sketch.scale,
        )
        del buckets
    return candidates, bound
