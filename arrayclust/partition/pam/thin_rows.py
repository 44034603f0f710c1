"""Keeping rows that are mostly missing from drawing unlike rows together.

A row with few values is near to every row that agrees in those, so the least cost may well make it
a medoid. Such a row is *thin* if many rows around it are *fuller*, with twice its values. In a
group whose rows all skipped the same questions, none is thin. A row that has only a category is 0
from all the rows of that level, which shows it to be thin in a narrow table too.
"""

from collections.abc import Callable

import numpy as np

from arrayclust.backend.arrays import spans, to_host
from arrayclust.backend.memory import tile_cells
from arrayclust.partition.pam.swaps import MedoidRows
from arrayclust.table.duplicates import distinct_rows

# A row is thin if more than this share of its group, or of its neighbours, are fuller.
FULLER_SHARE = 1 / 3
# Rows with twice its values that are 0 from it count as fuller, if there are more than so many.
MOST_COINCIDING = 12
# A distance over fewer values than this is mostly chance, so a thin medoid with fewer never stays.
FEWEST_VALUES = 5
# One with more stays, unless the groups are tighter without it by this many standard errors.
CLEARLY = 5
# Rows are compared with a sample of this many, among which so many are their neighbours.
COMPARED_ROWS, NEIGHBOURS = 1000, 10


def without_false_centres(
    rows: MedoidRows,
    medoids: np.ndarray,
    search: Callable[[MedoidRows], np.ndarray],
    rng: np.random.Generator,
) -> np.ndarray:
    """These medoids; or, if a thin one misleads, those that `search` finds without thin rows."""
    if not hasattr(rows.space.measure, "undefined"):
        return medoids
    xp, points = rows.backend.xp, rows.space.points
    counts = to_host(xp.count_nonzero(~xp.isnan(points), axis=1))
    if not (suspects := medoids[_thin_in_group(rows, counts, medoids)[medoids]]).size:
        return medoids
    # By neighbours first: while false centres hold the places, a real group may be lost in another.
    is_out = _thin_among_neighbours(rows, counts, rng)
    is_out[suspects] = True
    others = medoids
    while distinct_rows(points, rows.backend.asarray(~is_out * 1.0), len(medoids) - 1) is None:
        kept = np.flatnonzero(~is_out)
        others = kept[search(rows.sample(kept, rows.weight[kept]))]
        if not (is_thin := _thin_in_group(rows, counts, others))[others].any():
            break
        is_out |= is_thin
    if counts[suspects].min() < FEWEST_VALUES:
        return others
    some = _drawn(np.flatnonzero(~is_out), rng)
    return others if _is_tighter(rows, some, others, than=medoids) else medoids


def _doubled(counts: np.ndarray) -> np.ndarray:
    """A fuller row has more values than this. A gap or two of three makes no row thin."""
    # A row with no values is as far from all as `undefined` says, and does no harm.
    return np.where(counts > 0, np.maximum(2 * counts - 1, 3), counts.max())


def _thin_in_group(rows: MedoidRows, counts: np.ndarray, medoids: np.ndarray) -> np.ndarray:
    now = rows.assigned(medoids)
    label, weight = now.label, rows.weight * (counts > 0)
    label[medoids] = np.arange(len(medoids))
    by_count = np.zeros((len(medoids), counts.max() + 1))
    np.add.at(by_count, (label, counts), weight)
    up_to = np.cumsum(by_count, axis=1)
    total = up_to[label, -1]
    fuller = total - up_to[label, np.minimum(_doubled(counts), counts.max())]
    coincides = (now.nearest == 0) & (counts >= 2 * counts[medoids][label]) & (counts > 0)
    are_many = np.bincount(label, coincides) > MOST_COINCIDING
    fuller[medoids] = np.maximum(fuller[medoids], np.bincount(label, weight * coincides) * are_many)
    return fuller > FULLER_SHARE * total


def _thin_among_neighbours(
    rows: MedoidRows, counts: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    some, doubled = _drawn(np.flatnonzero(counts), rng), _doubled(counts)
    is_thin, last = (counts > 0) & (2 * counts <= counts.max()), min(NEIGHBOURS, len(some)) - 1
    doubtful = np.flatnonzero(is_thin)
    for part in spans(len(doubtful), tile_cells(rows.space.points) // len(some)):
        tile = to_host(rows.tile(own := doubtful[part], some))
        # With all that tie, as the rows of one category do.
        is_near = tile <= np.partition(tile, last, axis=1)[:, last, None]
        coincides = (tile == 0) & (counts[some] >= 2 * counts[own, None])
        coincides[coincides.sum(axis=1) <= MOST_COINCIDING] = False
        is_fuller = (is_near & (counts[some] > doubled[own, None])) | coincides
        is_thin[own] = is_fuller.sum(axis=1) > FULLER_SHARE * is_near.sum(axis=1)
    return is_thin


def _is_tighter(
    rows: MedoidRows, some: np.ndarray, medoids: np.ndarray, *, than: np.ndarray
) -> bool:
    """Whether these rows are clearly nearer to the rest of their group, in the mean."""
    square, weight = to_host(rows.tile(some, some)), rows.weight[some]

    def mean_distances(centres: np.ndarray) -> np.ndarray:
        label = rows.assigned(centres, some).label
        together = label[:, None] == label
        return (np.where(together, square, 0.0) @ weight) / (together @ weight)

    gains = weight * (mean_distances(than) - mean_distances(medoids))
    return bool(gains.mean() * np.sqrt(len(some)) > CLEARLY * gains.std())


def _drawn(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(rows, min(len(rows), COMPARED_ROWS), replace=False)
