"""Which components have no valley between them, and so may be parts of one group."""

from itertools import combinations

import numpy as np

from arrayclust.mixture.model.distribution import Distribution
from arrayclust.numerics.normal import along_means, height, lower_peaks

# A valley falls under this share of the lower peak.
VALLEY_FLOOR = 0.4
# With more components, the pairs are too many to list.
MOST_COMPARED = 40


def without_valleys(fitted: Distribution) -> list[list[int]]:
    """The sets of components that are joined by pairs with no valley."""
    leader = np.arange(fitted.size)
    for a, b in combinations(range(fitted.size if fitted.size <= MOST_COMPARED else 0), 2):
        if leader[a] != leader[b] and _floor(fitted, [a, b]) >= VALLEY_FLOOR:
            leader[leader == leader[b]] = leader[a]
    sets = (np.flatnonzero(leader == own).tolist() for own in dict.fromkeys(leader.tolist()))
    return [own for own in sets if len(own) > 1]


def _floor(fitted: Distribution, pair: list[int]) -> float:
    """The pair's least density as a share of its lower peak, along the line that parts it best."""
    proportion, _, centre, _, covariance, levels = (part[0] for part in fitted.parameters)
    # Categories part the pair as far as their probabilities fail to overlap (Bhattacharyya).
    overlaps = fitted.coding.by_category(np.sqrt(np.prod(levels[pair], axis=0)))
    floor = float(np.prod([own.sum() for own in overlaps]))
    if not (away := centre[pair[1]] - centre[pair[0]]).any():
        return floor
    if (own := covariance[pair]).ndim == 3:
        unit = np.sqrt(np.diag(own.sum(axis=0)))
        line = np.linalg.solve(own.sum(axis=0) / unit / unit[:, None], away / unit) / unit
        spreads = np.sqrt(own @ line @ line)
    else:
        line = away / own.sum(axis=0)
        spreads = np.sqrt(own @ line**2)
    means = np.array([0, away @ line])
    z = (along_means(means) - means[:, None]) / spreads[:, None]
    density = (proportion[pair] / spreads) @ height(z)
    return floor * float(np.min(density / lower_peaks(density)))
