"""Whether the rows thin out between groups. This finds the small groups that the gap misses."""

import numpy as np

from arrayclust.diagnostics.choose_k.gap import without_steps

# Callers pass about this many cells of the table, or of each group.
VALLEY_CELLS = 200_000
# Where one group has this share of the rows, it is compared with so many others. Among more even
# groups the gap does well, and the cuts would have been drawn to chance valleys.
DOMINANT, MOST_VALLEYS = 0.6, 10
# Rows are counted in windows this wide, as a share of the distance between two means.
VALLEY_WINDOW = 0.25
# A valley has under this share of the rows at the lower peak, and is so many standard errors below
# it. Five rows against none are just enough.
VALLEY_DEPTH, VALLEY_ERRORS = 0.5, 2.2
# In many columns any two sets of rows look apart along the line between their means. So the means
# must be this many times as far apart as those of random sets of the same sizes.
BEYOND_CHANCE = 3


def has_valley(
    x: np.ndarray, labels: np.ndarray, weight: np.ndarray, rng: np.random.Generator
) -> bool:
    """Along the line from the largest group's mean to that of another. Weights count as rows."""
    x, sizes = without_steps(x - x[0], rng), np.bincount(labels + 1, weight)[1:]
    x /= np.abs(x).max() or 1
    first, *others = np.argsort(-sizes, kind="stable")[
        : min(np.count_nonzero(sizes), MOST_VALLEYS + 1)
    ]
    if sizes[first] < DOMINANT * sizes.sum():
        return False
    x -= np.average(x, 0, weight * (labels == first))
    scatter = np.average(np.vecdot(x, x), weights=weight * (labels == first))
    for other in others:
        line = np.average(x, 0, weight * (labels == other))
        if line @ line <= BEYOND_CHANCE**2 * scatter * (1 / sizes[first] + 1 / sizes[other]):
            continue
        along = x @ line / (line @ line)
        start, middle, end = (
            weight @ (np.abs(along - at) < VALLEY_WINDOW / 2) for at in (0, 0.5, 1)
        )
        peak = min(start, end)
        if middle < VALLEY_DEPTH * peak and peak - middle > VALLEY_ERRORS * np.sqrt(peak + middle):
            return True
    return False
