"""Each point's several nearest."""

import math

from arrayclust.backend.arrays import Array, filled, indices, least_places, row_major, spans
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.namespace import array_namespace
from arrayclust.kernels.boxes import LEAF
from arrayclust.kernels.measures import Measure
from arrayclust.kernels.operands import LinkageTerms
from arrayclust.kernels.portable.boxes import LeafBoxes
from arrayclust.kernels.portable.search import FIRST_BOXES, distances


def nearest_several(
    measure: Measure, points: Array, terms: LinkageTerms, queries: Array, count: int
) -> tuple[Array, Array]:
    """For each query: the `count` nearest other points in any order, and the measure to each.

    Of equally near points any may be listed. `terms` are those of points that have not merged.
    """
    xp, shape = array_namespace(points), (queries.shape[0], count)
    index, value = filled(shape, 0, points), filled(shape, 0.0, points)

    def search(part: slice, targets: Array) -> None:
        others = xp.take(points, targets, axis=0)
        for rows in spans(part.stop, 8 * tile_cells(points) // targets.shape[0], part.start):
            tile = distances(measure, xp.take(points, queries[rows], axis=0), others)
            tile = xp.where(queries[rows][:, None] == targets, xp.inf, tile)
            places = least_places(tile, count)
            index[rows, :], value[rows, :] = (
                targets[places],
                xp.take_along_axis(tile, places, axis=1),
            )

    if not terms.boxed:
        search(slice(0, shape[0]), indices(points.shape[0], points))
        return index, value
    boxes, group = (
        LeafBoxes(measure, row_major(points.T), terms),
        math.isqrt(tile_cells(points) // 8),
    )
    for part in spans(shape[0], group):
        bounds = boxes.bounds(queries[part])
        first = xp.sort(bounds)[min((group + count) // LEAF + FIRST_BOXES, bounds.shape[0]) - 1]
        # The last box repeats its last point.
        search(part, xp.unique_values(boxes.points_in(bounds <= first)))
        if (reach := xp.max(value[part, :])) > first:
            search(part, xp.unique_values(boxes.points_in(bounds <= reach)))
    return index, value
