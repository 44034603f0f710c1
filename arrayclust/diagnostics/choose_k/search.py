"""The groups of a table when no method is given: three methods, and the rule between them."""

from collections.abc import Callable
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from arrayclust.diagnostics.choose_k.centres import (
    LONGEST_SWEEP,
    Sweep,
    means,
    nearest_means,
    sphered_cells,
)
from arrayclust.diagnostics.choose_k.coordinates import coordinates, neighbours
from arrayclust.diagnostics.choose_k.one_cloud import is_lumpy
from arrayclust.diagnostics.choose_k.sample import SearchedRows, sample_of
from arrayclust.diagnostics.choose_k.shapes import by_gaps, thinness
from arrayclust.diagnostics.choose_k.valleys import (
    border,
    by_valleys,
    squares_between,
    valley_depth,
)
from arrayclust.distance.reader import Reader

VOTING_NEIGHBOURS, NEXT_DOOR = 20, 10
# Valleys are sought among about this many cells for the root of the points, of at least so many.
CELLS_PER_ROOT, CELL_POINTS = 1.3, 12
# Up to this many columns, they are also sought in units in which the cells are round.
MOST_SPHERED = 12
# Groups are compact, or lie within others, if this share of the points is where it should be.
# The second is enough beside K-means, which gives strays groups of their own.
NEARLY_ALL, MOST_POINTS = 0.9, 0.75
# It takes this many times as many groups to overrule shapes.
STRUNG = 1.3
# Points whose `thinness` is above this lie on curves.
CURVED = 0.75
# K-means' further cuts are real if most run through valleys this deep, in standard errors. Or if
# all the parts are this far apart, which is a little more than the parts of an even band are.
FAIR_VALLEY, APART = 3.3, 1.85
# Within a shape, or while no groups are known, they need this more over the root of the points.
DOUBT = 3


class Proposal(NamedTuple):
    """A label for each point of the sample, and the method that gave them."""

    method: Literal["centres", "valleys", "density"]
    labels: np.ndarray

    @property
    def k(self) -> int:
        return int(self.labels.max()) + 1


class Found(NamedTuple):
    """The `best` proposal, whose groups may overlap or not be compact."""

    sample: SearchedRows
    sweep: Sweep | None
    best: Proposal
    is_compact: bool = True
    overlaps: bool = False


def find_groups(
    reader: Reader,
    weight: np.ndarray | None,
    rng: np.random.Generator,
    needs_count: Callable[[], bool] = lambda: True,
) -> Found:
    """Start from the groups that gaps part. Take finer ones if their further cuts are real.

    Unless the caller then `needs_count`, it stops at the first groups.
    """
    place = coordinates(reader, rng)
    sample = sample_of(place, reader.space.points.shape[0], weight, rng)
    x, n = sample.x, len(sample.x)
    if n == 1:
        return Found(sample, None, Proposal("centres", np.zeros(1, np.int64)))
    sweep = Sweep(x, rng)
    if sample.is_few:
        return Found(sample, sweep, Proposal("centres", np.arange(n)))
    near, apart = neighbours(x, min(VOTING_NEIGHBOURS, n - 1))
    is_curved = x.shape[1] > 1 and n > VOTING_NEIGHBOURS and thinness(apart) > CURVED
    has_lumps = cache(lambda: place.are_flat and not is_curved and is_lumpy(sample.columns, rng))
    best = shapes = Proposal("density", by_gaps(x, near, apart, has_lumps))
    if (parted := _of_rows(shapes, sample)).k > 1 and not needs_count():
        return Found(sample, sweep, parted)
    count = max(min(int(CELLS_PER_ROOT * n**0.5), n // CELL_POINTS, LONGEST_SWEEP), 1)
    sweep.add([count])
    valleys = Proposal("valleys", by_valleys(x, sweep.labels[count], near[:, :NEXT_DOOR]))
    if not is_curved and (parted := _of_rows(valleys, sample)).k > 1 and not needs_count():
        return Found(sample, sweep, parted)
    if place.are_flat and 1 < x.shape[1] <= min(MOST_SPHERED, n / CELL_POINTS):
        slices = by_valleys(*sphered_cells(x, count), near[:, :NEXT_DOOR])
        valleys = max(valleys, Proposal("valleys", slices), key=lambda each: each.k)
    widest, likeliest = (
        Proposal("centres", sweep.labels[k]) for k in sweep.favourites(max(best.k, valleys.k))
    )
    rivals = [valleys, widest, likeliest]
    are_shapes = is_curved or (best.k > 1 and not _is_compact(x, best, apart[:, -1]))
    if are_shapes:
        # Along a line, a bend looks like a valley. So shapes stand, unless they are strings of
        # clouds, which K-means finds too.
        are_clouds = valleys.k <= widest.k and _is_compact(x, valleys, apart[:, -1])
        is_confirmed = are_clouds and _lies_within(valleys, widest, MOST_POINTS)
        rivals = [valleys, widest] if is_confirmed else [widest]
        rivals = [each for each in rivals if each.k >= STRUNG * best.k and not is_curved]
    for rival in rivals:
        if rival.k < max(best.k, 2) or not _lies_within(
            rival, shapes, MOST_POINTS if rival is widest else NEARLY_ALL
        ):
            continue
        # A rival that crosses the best groups must show that all its cuts are real, but for gaps.
        coarse = best if _lies_within(rival, best) else shapes
        if rival.k == best.k and _crossings(rival, near) > _crossings(best, near):
            continue
        if (
            rival is valleys
            or rival.k == coarse.k
            or _are_apart(x, rival, coarse, sweep, are_shapes=are_shapes)
            or (rival is widest and _have_valleys(x, rival, coarse))
        ):
            best = rival
    if overlaps := best.k == 1 < widest.k and has_lumps():
        best = widest
    is_compact = _is_compact(x, best, apart[:, -1])
    return Found(sample, sweep, _of_rows(best, sample), is_compact, overlaps)


def _of_rows(groups: Proposal, sample: SearchedRows) -> Proposal:
    """Without any group that holds nothing but the spread of some ties."""
    used = np.unique(groups.labels[sample.nearest])
    return groups._replace(labels=np.searchsorted(used[:-1], groups.labels))


def _is_compact(x: np.ndarray, groups: Proposal, reach: np.ndarray) -> bool:
    """Whether points are nearest to their own mean, and that lies among them as a ring's does not.

    `reach` is the distance within which each point has its neighbours.
    """
    centres, labels = means(x, groups.labels), groups.labels
    is_near = np.linalg.norm(x - centres[labels], axis=1) <= reach
    is_filled = np.bincount(labels, is_near) > 0
    return bool(np.mean((nearest_means(x, centres) == labels) & is_filled[labels]) >= NEARLY_ALL)


def _homes(fine: Proposal, coarse: Proposal) -> np.ndarray:
    """For each fine group, the coarse one that has most of its points."""
    shared = np.bincount(fine.labels * coarse.k + coarse.labels, minlength=fine.k * coarse.k)
    return shared.reshape(fine.k, coarse.k).argmax(axis=1)


def _lies_within(fine: Proposal, coarse: Proposal, share: float = NEARLY_ALL) -> bool:
    return bool(np.mean(_homes(fine, coarse)[fine.labels] == coarse.labels) >= share)


def _crossings(groups: Proposal, near: np.ndarray) -> int:
    return int(np.count_nonzero(groups.labels[near[:, :NEXT_DOOR]] != groups.labels[:, None]))


def _cuts(x: np.ndarray, fine: Proposal, coarse: Proposal) -> list[tuple[np.ndarray, np.ndarray]]:
    """Masks of each fine group and the nearest other part of the coarse group that it came from."""
    homes = _homes(fine, coarse)
    squares = np.where(homes[:, None] == homes, squares_between(means(x, fine.labels)), np.inf)
    nearest = [(a, b) for a, b in enumerate(squares.argmin(axis=1)) if squares[a, b] < np.inf]
    pairs = sorted({(min(pair), max(pair)) for pair in nearest})
    return [(fine.labels == a, fine.labels == b) for a, b in pairs]


def _between_means(x: np.ndarray, a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's place from a's mean at 0 to b's at 1, and its square off that line."""
    offsets = x - x[a].mean(axis=0)
    line = offsets[b].mean(axis=0)
    along = offsets @ line / (line @ line)
    return along, np.vecdot(offsets, offsets) - along**2 * (line @ line)


def _are_apart(
    x: np.ndarray, fine: Proposal, coarse: Proposal, sweep: Sweep, *, are_shapes: bool
) -> bool:
    """BIC has allowed for the columns. Where it is against the cuts, `border` must."""

    def apart(a: np.ndarray, b: np.ndarray) -> float:
        if not is_likelier:
            return border(x[a], x[b]).apart
        along = _between_means(x, a, b)[0]
        return float(1 / (along[a].std() + along[b].std() + 1e-9))

    is_likelier = sweep.bic(fine.labels) > sweep.bic(coarse.labels)
    doubt = DOUBT if coarse.k == 1 or are_shapes else 0
    is_large = np.bincount(fine.labels).min() >= sweep.fewest
    return bool(is_large) and all(
        apart(a, b) > APART + doubt / np.sqrt(np.sum(a | b) if are_shapes else len(x))
        for a, b in _cuts(x, fine, coarse)
    )


def _have_valleys(x: np.ndarray, fine: Proposal, coarse: Proposal) -> bool:
    """Two cells of an even area narrow where they meet, so other cells' points count there too."""
    depths = []
    for a, b in _cuts(x, fine, coarse):
        along, aside = _between_means(x, a, b)
        is_beside = a | b | (aside <= np.quantile(aside[a | b], NEARLY_ALL))
        depths.append(min(border(x[a], x[b]).depth, valley_depth(along[is_beside])))
    return bool(np.median(depths) > FAIR_VALLEY)
