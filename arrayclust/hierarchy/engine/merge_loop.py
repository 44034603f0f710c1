"""The merge loop, for every linkage and backend."""

from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import spans, to_host
from arrayclust.common.progress import Advance
from arrayclust.hierarchy.schedules.base import RANKS, Schedule

# Steps of the progress bar: one for a row's first search, and the rest for its merge.
STEPS_PER_ROW = 3


class Merges(NamedTuple):
    """Merges in the order made: a row from each side, and the height in the measure's units."""

    first: np.ndarray
    second: np.ndarray
    height: np.ndarray


def merge_all(schedule: Schedule, advance: Advance) -> Merges:
    """Search and merge until one cluster is left, advancing by `STEPS_PER_ROW` for each row."""
    clusters, n = schedule.clusters, schedule.remaining
    ties, heights = np.empty(n - 1, dtype=np.int64), np.empty(n - 1)
    clusters.prepare(advance)
    while schedule.remaining > 1:
        queries, searches = schedule.to_search(), schedule.searches
        for part in spans(queries.shape[0], clusters.batch_size()):
            neighbour, height = schedule.call(clusters.nearest, queries[part])
            schedule.set_links(queries[part], neighbour, height)
            if part.stop < queries.shape[0]:
                # Wait for the GPU, so that Ctrl-C and the progress bar work between batches.
                to_host(height[:1])
            advance(0 if searches else part.stop - part.start)
        done = n - schedule.remaining
        tie, height = map(to_host, schedule.merge_certain())
        if searches == schedule.searches and not tie.shape[0]:
            raise RuntimeError(
                "No merge can be made. This is a fault in arrayclust: please report it."
            )
        ties[done : done + tie.shape[0]], heights[done : done + tie.shape[0]] = tie, height
        advance((STEPS_PER_ROW - 1) * tie.shape[0])
    first, second = np.divmod(ties, RANKS)
    return Merges(first, second, heights)
