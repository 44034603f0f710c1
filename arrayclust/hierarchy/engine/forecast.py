"""Estimating how long a large tree will take, before it is begun.

The first rounds are no guide: box pruning makes them quick, and under complete or average linkage
most of the work comes once clusters are large. So whole trees are timed on samples of the rows.
"""

import math
import time
from collections.abc import Callable

from arrayclust.common.progress import LONG_SECONDS
from arrayclust.kernels.work import pair_work

# A smaller tree is left to the progress bar's own estimate.
FEWEST_FORECAST_ROWS = 200_000
FIRST_SAMPLE, SAMPLE_SECONDS = 3000, 0.5
# Arithmetic steps a second when each merge scans all the clusters, which one core does.
SCAN_PACE = 7e9


def by_samples(n: int, tree_of: Callable[[int], bool]) -> float:
    """Seconds for n rows, where `tree_of(m)` builds the tree of m of them; 0 if n is small.

    `tree_of` says whether it visited every pair. If so, time is quadratic, and otherwise it grows
    as it does between the samples.
    """

    def timed(rows: int) -> tuple[float, bool]:
        began = time.perf_counter()
        every_pair = tree_of(rows)
        return time.perf_counter() - began, every_pair

    estimate, rows, times = 0.0, FIRST_SAMPLE, []
    while n >= max(FEWEST_FORECAST_ROWS, 8 * rows):
        seconds, every_pair = timed(rows)
        # A slow sample may have had to compile, so it is run again.
        times.append(timed(rows)[0] if seconds > SAMPLE_SECONDS else seconds)
        power = 2.0
        if not every_pair and len(times) > 2:
            power = min(max(math.log(times[-1] / times[-3], 4), 1), 2)
        estimate = times[-1] * (n / rows) ** power
        # Quadratic growth is the worst case, so a short estimate by it can be trusted at once.
        if times[-1] * (n / rows) ** 2 < LONG_SECONDS or times[-1] > SAMPLE_SECONDS:
            break
        rows *= 2
    return estimate


def one_merge_at_a_time(n: int, width: int) -> float:
    """Seconds for centroid or median linkage on a CPU. Samples would time Python's loop instead."""
    return pair_work(n * n, width) / SCAN_PACE
