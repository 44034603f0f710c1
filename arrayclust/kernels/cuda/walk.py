"""Launching walk.cu: building the tree of boxes, and searching it."""

from itertools import accumulate
from typing import Any, NamedTuple

import cupy

from arrayclust.backend.arrays import Array
from arrayclust.backend.gpu import current_card
from arrayclust.backend.namespace import array_namespace
from arrayclust.kernels.boxes import SHRINK, SLACK
from arrayclust.kernels.cuda.arguments import (
    empty_links,
    kernel_for,
    measuring_work,
    of_measure,
    of_terms,
)
from arrayclust.kernels.cuda.launcher import (
    WARP,
    batch_work,
    batches,
    blocks_for,
    launch,
    length_of,
    splits_for,
)
from arrayclust.kernels.interface import Nearest
from arrayclust.kernels.measures import Measure
from arrayclust.kernels.operands import LinkageTerms, Members, Reduction

# As in walk.cu: the fields that are not by column.
ENDS = 4
# A pair takes a walk this many times as long as it takes `fold`; or if the walk's other warps have
# finished, this many. A query gives up before it has cost what folding would.
SLOWER, SLOWER_ALONE = 4, 8000
# It may always measure as many pairs as a launch is worth, and never more than the second number.
FEWEST_PAIRS, MOST_PAIRS = 2**15, 2**23
# A long walk costs about as much as this many pairs do in other kernels.
LONG_WALK = 10**6


class GroupedOnDevice(NamedTuple):
    """All the rows as `columns`, in the order of their owners. Cluster c's begin at `starts[c]`."""

    columns: Array
    owner: Array | None
    weight: Array | None
    starts: Array | None

    @classmethod
    def of(cls, members: Members, clusters: int) -> "GroupedOnDevice":
        points, owner, weight = members.by_owner(array_namespace(members.owner))
        starts = cupy.searchsorted(owner, cupy.arange(clusters + 1))
        return cls(cupy.ascontiguousarray(points.T), owner, weight, starts)


def nearest_point(measure: Measure, points: Array, terms: LinkageTerms, queries: Array) -> Nearest:
    rows = GroupedOnDevice(cupy.ascontiguousarray(points.T), owner=None, weight=None, starts=None)
    return nearest_by_cores(
        measure, Reduction(largest=False, power=1.0), rows, terms, queries, queried_rows=0
    )


def nearest_by_cores(
    measure: Measure,
    reduction: Reduction,
    rows: GroupedOnDevice,
    terms: LinkageTerms,
    queries: Array,
    queried_rows: int,
) -> Nearest:
    """A height is NaN where the search gave up, since folding the query's rows would be quicker."""
    (stride, n), (index, height) = rows.columns.shape, empty_links(queries.shape[0])
    clusters = {"columns": rows.columns, "stride": stride, "n": n, "starts": rows.starts}
    clusters |= {
        "edges": length_of(rows.starts),
        "weight": rows.weight,
        "weights": length_of(rows.weight),
    }
    clusters |= of_measure(measure) | of_terms(terms)
    given = clusters | _tree(measure, clusters) | reduction._asdict()
    # A warp has only one multiprocessor, so these pairs take it half a second.
    longest = int(batch_work() / measuring_work(measure, 2 * current_card().multiprocessors))
    most = min(queried_rows * n // SLOWER_ALONE, MOST_PAIRS, longest)
    given |= {"per_row": n // SLOWER, "most": most}
    given |= {"fewest": FEWEST_PAIRS, "shrink": SHRINK, "slack": SLACK}
    for part in batches(queries.shape[0], measuring_work(measure, LONG_WALK)):
        count = part.stop - part.start
        own = {"queries": queries[part], "index": index[part], "height": height[part]}
        kernel = kernel_for("walk.cu", "walk", measure)
        launch(kernel, (blocks_for(WARP * count), 1), **given, **own, count=count)
    return index, height


def _tree(measure: Measure, clusters: dict[str, Any]) -> dict[str, Any]:
    counts = [clusters["clusters"]]
    while counts[-1] > WARP:
        counts.append(-(-counts[-1] // WARP))
    fields = ENDS + (3 if clusters["edges"] else 2) * measure.width
    tree = {"nodes": cupy.empty((fields, sum(counts))), "fields": fields, "total": sum(counts)}
    # Even among many clusters the columns are split, since one cluster may hold most of the rows.
    grid = blocks_for(counts[0]), min(measure.width, WARP)
    launch(kernel_for("walk.cu", "summarise", measure), grid, **clusters, **tree)
    for first, count in zip(accumulate(counts, initial=0), counts[:-1], strict=False):
        grid = blocks_for(count), splits_for(blocks_for(count), fields)
        launch(kernel_for("walk.cu", "enclose", measure), grid, **tree, first=first, count=count)
    return tree
