"""Assigning new rows to the groups of a cut, by the tree's own linkage."""

from dataclasses import replace

import numpy as np

from arrayclust.backend.arrays import Array, filled, first_true, raised, two_sum
from arrayclust.backend.progress import progress_bar
from arrayclust.backend.selection import Backend
from arrayclust.distance.groups import Groups
from arrayclust.distance.space import Space
from arrayclust.hierarchy.layout import children, parents, sizes, sums_to_the_top
from arrayclust.hierarchy.linkages import Linkage
from arrayclust.kernels.measures import CentreSquares, Squares
from arrayclust.kernels.operands import ward_factor


def nearest_groups(
    matrix: np.ndarray,
    starts: np.ndarray,
    linkage: Linkage,
    weights: np.ndarray,
    labels: np.ndarray,
    old: Space,
    new: Space,
    backend: Backend,
    progress: bool | None,
) -> Array:
    """For each new row, of weight 1, the group that it would merge with first."""
    xp, place = backend.xp, backend.asarray
    groups, size = Groups(old, labels, backend), np.bincount(labels, weights)
    share, spread = _shares_and_spreads(matrix, starts, linkage, weights, labels, old)
    weight, offset = place(share[groups.order]), -spread
    if (
        linkage.reduction == "sum"
        and isinstance(new.measure, Squares)
        and old.power * linkage.power == 1
    ):
        groups, new, spread = _as_centres(groups, weight, old, new)
        weight, offset = 1.0, 0 * spread if linkage.centred else spread
    factor = place(ward_factor(1.0, size) if linkage.ward else np.ones(len(size)))
    found, offset = filled(new.points.shape[0], 0, factor), place(offset)
    with progress_bar("predict", found.shape[0], progress) as advance:
        for rows, band in groups.bands(new):
            if linkage.reduction == "sum":
                band = raised(band, old.power * linkage.power) * weight
            apart = (groups.reduce(band, linkage.reduction) + offset) * factor
            if at := first_true(~xp.isfinite(apart)):
                raise ValueError(
                    f"New row {rows.start + at[0]} has no distance to a row of group {at[1]}: they "
                    "share no column, or it is far too large. Fill its gaps, or check its units."
                )
            found[rows] = xp.argmin(apart, axis=1)
            advance(rows.stop - rows.start)
    return found


def _shares_and_spreads(
    matrix: np.ndarray,
    starts: np.ndarray,
    linkage: Linkage,
    weights: np.ndarray,
    labels: np.ndarray,
    space: Space,
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's share of its group, and each group's v of `linkages`, in the measure's units.

    v follows from the heights of the merges within the group, so it takes no distances. It is
    0 for the linkages that do not subtract it.
    """
    n, steps = len(labels), len(labels) - labels.max() - 1
    left, right = children(matrix[:steps])
    order = np.argsort(starts[:n])
    group = labels[order][starts[: n + steps]]
    if linkage.halves:
        above = parents(matrix, steps)
        depth = sums_to_the_top((above != np.arange(n + steps)).astype(np.int64), above)
        share = np.ldexp(1.0, -depth)
    else:
        ends = np.append(0, np.cumsum(weights[order]))
        nodes = slice(0, n + steps)
        weight = ends[starts[nodes] + sizes(matrix)[nodes]] - ends[starts[nodes]]
        weight[:n] = weights
        share = weight / np.bincount(labels, weights)[group]
    if not linkage.centred:
        return share[:n], np.zeros(labels.max() + 1)
    apart = np.ldexp(matrix[:steps, 2], -space.exponent) ** linkage.power
    if linkage.ward:
        rise = apart / (2 * np.bincount(labels, weights)[group[n:]])
    else:
        rise = apart * share[left] * share[right] / np.maximum(share[n:], np.finfo(float).tiny)
    return share[:n], np.bincount(group[n:], rise, labels.max() + 1).astype(float)


def _as_centres(
    groups: Groups, share: Array, old: Space, new: Space
) -> tuple[Groups, Space, Array]:
    """One point for each group, so that a new row costs k distances and not n; and each v."""
    xp, backend = groups.backend.xp, groups.backend
    first = xp.take(groups.points, backend.asarray(np.cumsum(groups.sizes) - groups.sizes), axis=0)
    owner = backend.asarray(np.repeat(np.arange(len(groups.sizes)), groups.sizes))
    gaps = groups.points - xp.take(first, owner, axis=0)
    shift = groups.reduce(gaps.T * share, "sum").T
    gaps -= xp.take(shift, owner, axis=0)
    spread = groups.reduce((xp.sum(gaps * gaps, axis=1) * share)[None, :], "sum")[0, :]
    centres = xp.concat(two_sum(first, shift), axis=1)
    measure = CentreSquares(old.measure.width)
    rows = xp.concat([new.points, xp.zeros_like(new.points)], axis=1)
    return (
        Groups(Space(centres, measure), np.arange(len(groups.sizes)), backend),
        replace(new, points=rows, measure=measure),
        spread,
    )
