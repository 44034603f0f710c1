"""The merge loop, for every linkage and backend."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import spans, to_host
from arrayclust.hierarchy.schedules import Schedule
from arrayclust.kernels import portable

# Searches go out in batches of about this much arithmetic, so that the progress bar moves.
BATCH_WORK = {True: 10**9, False: 4 * 10**10}
STEPS_PER_ROW = 3


class Merges(NamedTuple):
    """Merges in the order made: a row from each side, and the value at which they joined."""

    first: np.ndarray
    second: np.ndarray
    gap: np.ndarray
    rounds: int
    searches: int


def merge_all(schedule: Schedule, advance: Callable[[int], object]) -> Merges:
    """Search and merge until one cluster is left, advancing by `STEPS_PER_ROW` for each row."""
    clusters, xp, n = schedule.clusters, schedule.xp, schedule.remaining
    first, second = (xp.empty_like(schedule.neighbour[1:]) for _ in range(2))
    gap = xp.empty_like(schedule.gap[1:])
    rounds = searches = 0
    while schedule.remaining > 1:
        queries = schedule.to_search()
        batch = max(int(BATCH_WORK[clusters.run is portable] / clusters.search_work()), 256)
        for part in spans(queries.shape[0], batch):
            schedule.record(queries[part], *clusters.nearest(queries[part]))
            advance(0 if rounds else part.stop - part.start)
        done = n - schedule.remaining
        a, b, apart = schedule.merge_certain()
        made = slice(done, n - schedule.remaining)
        first[made], second[made], gap[made] = a, b, apart
        rounds, searches = rounds + 1, searches + queries.shape[0]
        advance((STEPS_PER_ROW - 1) * a.shape[0])
    return Merges(to_host(first), to_host(second), to_host(gap), rounds, searches)
