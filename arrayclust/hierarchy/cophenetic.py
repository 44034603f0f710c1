"""The cophenetic correlation, one band of pairs at a time."""

import math

import numpy as np

from arrayclust.backend.arrays import Array, indices
from arrayclust.backend.progress import progress_bar
from arrayclust.backend.selection import Backend
from arrayclust.distance.dissimilarity import upper_bands
from arrayclust.distance.space import Space
from arrayclust.hierarchy.layout import children, sizes


def cophenetic_correlation(
    linkage: np.ndarray,
    starts: np.ndarray,
    places: np.ndarray,
    space: Space,
    backend: Backend,
    progress: bool | None,
) -> float:
    """`space` holds the rows at these ascending `places` in the leaf order.

    There, two leaves join at the latest of the merges that lie between them.
    """
    xp, total, (left, right) = backend.xp, len(places) * (len(places) - 1) // 2, children(linkage)
    # The merge between each leaf and the one before it; then the latest since the last row used.
    before = np.zeros(len(linkage) + 1, dtype=np.int64)
    before[starts[right]] = np.arange(len(linkage))
    before = np.append(0, np.maximum.reduceat(before[: places[-1] + 1], places[:-1] + 1))
    used = np.searchsorted(places, starts + sizes(linkage)) - np.searchsorted(places, starts)
    pairs = (used[left] * used[right]).astype(float)
    if np.ptp(linkage[pairs > 0, 2]) == 0:
        return math.nan
    heights = linkage[:, 2] / linkage[:, 2].max()
    heights -= heights @ pairs / total
    placed = backend.asarray(heights)

    # Sums are taken about the first band's mean, so that they do not cancel.
    centre, sums = None, []
    with progress_bar("cophenetic correlation", total, progress) as advance:
        for rows, band in upper_bands(space, backend):
            band = xp.sqrt(band) if space.power == 0.5 else band
            if centre is None:
                centre = float(xp.mean(band[0, 1:]))
            for block, step in _blocks(band - centre, before[rows.start :], backend):
                joined = xp.take(placed, xp.reshape(step, (-1,)))
                block = xp.reshape(block, (-1,))
                sums.append([float(x) for x in (xp.sum(block), block @ block, block @ joined)])
                advance(block.shape[0])
    plain, squares, products = np.sum(sums, axis=0)
    variation = squares - plain * plain / total
    if not variation > 0:
        return math.nan
    return float(np.clip(products / math.sqrt(variation) / math.sqrt(heights**2 @ pairs), -1, 1))


def _blocks(band: Array, before: np.ndarray, backend: Backend) -> list[tuple[Array, Array]]:
    """The band's own triangle and the rectangle after it, with the step that joins each pair."""
    xp, m = backend.xp, band.shape[0]
    inside = np.maximum.accumulate(np.triu(np.broadcast_to(before[:m], (m, m)), 1), axis=1)
    later = indices(m, band) > indices(m, band)[:, None]
    to_edge, from_edge = inside[:, -1:], np.maximum.accumulate(before[m:])
    return [
        (band[:, :m][later], backend.asarray(inside)[later]),
        (band[:, m:], xp.maximum(backend.asarray(to_edge), backend.asarray(from_edge))),
    ]
