"""Groups with valleys between them, however stretched (after Magland and Barnett 2015).

Two groups are seen along the line that parts them best. Small cells are joined in pairs until the
points thin out between every two neighbours.
"""

from typing import NamedTuple

import numpy as np

from arrayclust.diagnostics.choose_k.centres import means

# Along the line, two groups' middles are at 0 and 1. Points are counted in windows of these half
# widths, at these places.
HALF_WIDTHS, PLACES = np.array([[1 / 12], [1 / 6], [1 / 4]]), np.linspace(-0.25, 1.25, 31)
# A valley between two groups has this share of each on its own side.
OWN_SIDE = 0.85
# Valleys this many standard errors deep are real. Those under the second are no guide at all.
CLEAR_VALLEY, FAINT_VALLEY = 3.4, 1.5
# A group is compared with the one whose mean is nearest, and so many that its points lie next to.
TOUCHING = 3


class Border(NamedTuple):
    """Its valley's `depth` in standard errors; and the groups' distance over their two spreads.

    The halves of an even band are the root of 3 `apart`.
    """

    depth: float
    apart: float


def border(first: np.ndarray, second: np.ndarray) -> Border:
    """Along Fisher's line. Each point is placed as if left out, since many columns part any two."""
    x, (a, b) = np.r_[first, second], (len(first), len(second))
    x, n = x - x.mean(axis=0), a + b
    target, scatter = np.repeat([-b / n, a / n], [a, b]), x.T @ x
    pull = x.T @ target
    # A ridge of one row's scatter within the groups steadies the line.
    ridge = (np.trace(scatter) - pull @ pull * n / (a * b)) / n + 1e-12 * np.trace(scatter)
    solved = x @ np.linalg.inv(scatter + ridge * np.eye(len(scatter)))
    leverage = np.vecdot(solved, x)
    along = (solved @ pull - leverage * target) / np.maximum(1 - leverage, 1e-9)
    start, end = np.median(along[:a]), np.median(along[a:])
    if end <= start:
        return Border(0.0, 0.0)
    along = (along - start) / (end - start)
    # Cells that were fitted to few points in many columns still have a chance valley between them.
    chance = (len(scatter) / n) ** 0.5
    edges = np.sort(along[:a])[int(a * OWN_SIDE)], np.sort(along[a:])[b - 1 - int(b * OWN_SIDE)]
    return Border(
        valley_depth(along, *edges) - chance, 1 / (along[:a].std() + along[a:].std() + 1e-9)
    )


def valley_depth(along: np.ndarray, start: float = 0.1, end: float = 0.9) -> float:
    """That of the deepest valley from `start` to `end`."""
    along = np.sort(along)
    counts = along.searchsorted(PLACES + HALF_WIDTHS) - along.searchsorted(PLACES - HALF_WIDTHS)
    left, right = (np.maximum.accumulate(each, axis=1) for each in (counts, counts[:, ::-1]))
    peaks = np.minimum(left, right[:, ::-1])
    # The root of a count has a variance of a quarter.
    depths = np.sqrt(2 * peaks) - np.sqrt(2 * counts + 0.2)
    return float(depths[:, (start <= PLACES) & (end >= PLACES)].max(initial=0))


def by_valleys(x: np.ndarray, cells: np.ndarray, near: np.ndarray) -> np.ndarray:
    """Labels for unions of these `cells`. Each point has its `near` ones."""
    labels, count = cells.copy(), cells.max() + 1
    centres, links = means(x, labels), np.zeros((count, count))
    np.add.at(links, (labels[:, None], labels[near]), 1)
    links += links.T
    # A border goes stale when one of its groups grows. It is measured again when it comes first.
    borders: dict[tuple[int, int], Border] = {}
    fresh: set[tuple[int, int]] = set()

    def weakness(pair: tuple[int, int]) -> tuple[float, float]:
        depth, apart = borders.get(pair, (0.0, 0.0))
        return max(depth, FAINT_VALLEY), apart

    while len(left := np.unique(labels)) > 1:
        pairs = sorted(_neighbouring(left, centres[left], links[np.ix_(left, left)]))
        while pairs:
            a, b = pair = min(pairs, key=weakness)
            if pair not in fresh:
                borders[pair] = border(x[labels == a], x[labels == b])
                fresh.add(pair)
            elif borders[pair].depth < CLEAR_VALLEY:
                break
            else:
                pairs.remove(pair)
        if not pairs:
            break
        labels[labels == b] = a
        centres[a] = x[labels == a].mean(axis=0)
        links[a] = links[:, a] = links[a] + links[b]
        fresh = {pair for pair in fresh if a not in pair}
    return np.unique(labels, return_inverse=True)[1]


def squares_between(centres: np.ndarray) -> np.ndarray:
    """With inf on the diagonal."""
    return np.sum((centres[:, None] - centres) ** 2, axis=2) + np.diag([np.inf] * len(centres))


def _neighbouring(
    groups: np.ndarray, centres: np.ndarray, links: np.ndarray
) -> set[tuple[int, int]]:
    np.fill_diagonal(links, 0)
    is_pair, lines = np.zeros(links.shape, bool), np.arange(len(groups))
    is_pair[lines[:, None], np.argsort(-links, axis=1, kind="stable")[:, :TOUCHING]] = True
    is_pair &= links > 0
    is_pair[lines, squares_between(centres).argmin(axis=1)] = True
    return {(a, b) for a, b in groups[np.argwhere(np.triu(is_pair | is_pair.T))].tolist()}
