"""Groups of any shape with gaps between them: the branches of a density tree that beat chance."""

import math
from collections.abc import Callable

import numpy as np

from arrayclust.diagnostics.choose_k.sample import nearest_points
from arrayclust.distance.dist import dist
from arrayclust.hierarchy.hclust import hclust
from arrayclust.hierarchy.tree.skeleton import Skeleton

MIN_SAMPLES = 6
# A branch's depth is the mean log of its height over its rows' own, in units of how much the log
# radius varies between neighbours; less this much, over the root of its rows in `MIN_SAMPLES`.
SMALL_BRANCH = 2
# Chance depths stay below this on a curve, and below half of it in two or more dimensions.
CURVE_DEPTH = 2.5
# Thin shapes have deeper chance gaps, so a fork also needs this share of the deepest one's depth,
# up to a depth that chance does not reach.
DEEPEST_SHARE, SURE_DEPTH = 0.35, 2
# In what is plainly not one cloud, the deepest fork needs only this share of chance.
FAINT_SHARE = 0.4


def thinness(apart: np.ndarray) -> float:
    """1 over the number of dimensions that the points fill, by the distances to their nearest.

    Twice as many neighbours reach twice as far on a curve. They do so once at the edge of a small
    group too, so the lesser of two doublings counts.
    """
    if (count := apart.shape[1]) < 4:
        return 1.0
    reach = np.log2(apart[:, [count // 4 - 1, count // 2 - 1, count - 1]])
    return float(np.median(np.diff(reach), axis=0).min())


def by_gaps(
    x: np.ndarray, near: np.ndarray, apart: np.ndarray, has_lumps: Callable[[], bool]
) -> np.ndarray:
    """A label for every point, given its `near` ones and how far `apart` they are."""
    if len(x) < 3 * MIN_SAMPLES:
        return np.zeros(len(x), np.int64)
    options = {"min_samples": MIN_SAMPLES, "backend": "numpy", "progress": False}
    tree = hclust(dist(x, "euclidean", backend="numpy"), "single", **options)  # type: ignore[arg-type]
    skeleton, radii = (
        Skeleton.of(tree.linkage, None, MIN_SAMPLES),
        np.log(apart[:, MIN_SAMPLES - 2]),
    )
    # On an even grid the radii do not vary at all.
    noise = max(np.sqrt(np.mean((radii - radii[near[:, MIN_SAMPLES - 1]]) ** 2)), 0.05)
    depth, inner = _depths(skeleton, noise)
    chance = CURVE_DEPTH * np.clip(thinness(apart), 0.5, 1)
    least = max(chance, min(DEEPEST_SHARE * inner[-1], SURE_DEPTH))
    if FAINT_SHARE * chance < inner[-1] <= least and has_lumps():
        least = np.nextafter(inner[-1], 0)
    is_deep = depth > least
    has_rival = np.bincount(skeleton.above[:-1], is_deep[:-1], len(depth))[skeleton.above] > 1
    chosen = skeleton.highest(is_deep & has_rival & (inner <= least))
    if not chosen.any():
        return np.zeros(len(x), np.int64)
    labels = skeleton.holders(chosen)[skeleton.branch]
    if (is_stray := labels < 0).any():
        labels[is_stray] = labels[~is_stray][nearest_points(x[~is_stray], x[is_stray])[0]]
    return np.unique(labels, return_inverse=True)[1]


def _depths(skeleton: Skeleton, noise: float) -> tuple[np.ndarray, np.ndarray]:
    """Each branch's depth, and that of the deepest fork in it, which it has at least.

    A fork is as deep as its second deepest branch.
    """
    count = len(skeleton.top)
    logs = np.bincount(skeleton.branch, np.log(skeleton.leaves), count)
    depth, inner, deepest = np.full((3, count), -np.inf)
    for branch, above in enumerate(skeleton.above[:-1]):
        mass = skeleton.mass[branch]
        own = (math.log(skeleton.start[branch]) - logs[branch] / mass) / noise
        depth[branch] = max(own - SMALL_BRANCH * math.sqrt(MIN_SAMPLES / mass), inner[branch])
        inner[above] = max(inner[above], inner[branch], min(depth[branch], deepest[above]))
        deepest[above] = max(deepest[above], depth[branch])
        logs[above] += logs[branch]
    return depth, inner
