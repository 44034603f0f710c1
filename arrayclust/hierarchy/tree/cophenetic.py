"""The cophenetic correlation, one band of pairs at a time."""

import math

import numpy as np

from arrayclust.backend.arrays import Array, indices, raised, together_on_host
from arrayclust.backend.selection import Backend
from arrayclust.common.progress import progress_bar
from arrayclust.distance.reader import upper_bands
from arrayclust.distance.space import Space
from arrayclust.hierarchy.tree.matrix import children, parents, sizes, sums_to_root


def sampled_leaves(
    linkage: np.ndarray, order: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` positions in the leaf order, and how many leaves each stands for.

    A few outliers can decide the correlation. So half of the sample is uniform, and half is drawn
    in proportion to each leaf's sum of squared cophenetic distances.
    """
    (left, right), size = children(linkage), sizes(linkage)
    squares, own = (linkage[:, 2] / (linkage[:, 2].max() or 1)) ** 2, np.zeros(len(size))
    own[left], own[right] = squares * size[right], squares * size[left]
    reach = sums_to_root(own, parents(linkage, len(linkage)))[order]
    odds = 1 + reach / (reach.mean() or 1)
    chance = np.minimum(odds * (count / odds.sum()), 1)
    places = np.flatnonzero(np.diff(np.floor(np.cumsum(chance) + rng.random()), prepend=0))
    return places, 1 / chance[places]


def cophenetic_correlation(
    linkage: np.ndarray,
    starts: np.ndarray,
    sample: tuple[np.ndarray, np.ndarray],
    space: Space,
    backend: Backend,
    progress: bool | None,
) -> float:
    """The correlation over the pairs of `sample`: ascending positions in leaf order, and weights.

    `space` holds those rows in that order. In leaf order, two leaves join at the latest of the
    merges that lie between them.
    """
    (places, weight), (left, right) = sample, children(linkage)
    # The merge that joins each leaf to the one before it; then the same for the sampled leaves.
    before = np.zeros(len(linkage) + 1, dtype=np.int64)
    before[starts[right]] = np.arange(len(linkage))
    before = np.append(0, np.maximum.reduceat(before[: places[-1] + 1], places[:-1] + 1))
    ends = np.append(0, np.cumsum(weight))[
        np.searchsorted(places, [starts, starts + sizes(linkage)])
    ]
    pairs = (ends[1] - ends[0])[left] * (ends[1] - ends[0])[right]
    if not pairs.any() or np.ptp(linkage[pairs > 0, 2]) == 0:
        return math.nan
    heights = linkage[:, 2] / linkage[:, 2].max()
    heights -= heights @ pairs / pairs.sum()
    merge_heights, w = backend.asarray(heights), backend.asarray(weight)

    # One of the distances is subtracted from all, so that the variance does not cancel digits.
    centre, sums = None, []
    with progress_bar("cophenetic correlation", len(places) ** 2 // 2, progress) as advance:
        for rows, band in upper_bands(space, backend):
            band, m = raised(band, space.power), rows.stop - rows.start
            centre = float(band[0, 1]) if centre is None else centre
            band -= centre
            later = indices(m, band) > indices(m, band)[:, None]
            band[:, :m] = backend.xp.where(later, band[:, :m], 0.0)
            joined = merge_heights[_joining_merges(before[rows.start :], m, backend)]
            joined *= band
            terms = (w[rows] @ (x @ w[rows.start :]) for x in (band, band * band, joined))
            sums.append(together_on_host(*terms))
            advance(m * band.shape[1])
    plain, squares, products = np.sum(sums, axis=0)
    variation = squares - plain * plain / pairs.sum()
    if not variation > 0:
        return math.nan
    return float(np.clip(products / math.sqrt(variation) / math.sqrt(heights**2 @ pairs), -1, 1))


def _joining_merges(before: np.ndarray, m: int, backend: Backend) -> Array:
    """The merge that joins each of m leaves to each later one."""
    inside = np.maximum.accumulate(np.triu(np.broadcast_to(before[:m], (m, m)), 1), axis=1)
    from_edge = np.maximum.accumulate(np.where(np.arange(len(before)) < m, 0, before))
    steps = backend.xp.maximum(backend.asarray(inside[:, -1:]), backend.asarray(from_edge))
    steps[:, :m] = backend.asarray(inside)
    return steps
