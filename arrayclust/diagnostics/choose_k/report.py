"""What the search found, as `choose_k` gives it: a labelling for each k, and a sentence."""

import numpy as np

from arrayclust.backend.arrays import to_host
from arrayclust.backend.selection import Backend
from arrayclust.common.progress import progress_bar
from arrayclust.common.types import BackendName
from arrayclust.diagnostics.choose_k.centres import LONGEST_SWEEP
from arrayclust.diagnostics.choose_k.result import SEARCHES, Choice
from arrayclust.diagnostics.choose_k.search import Found, find_groups
from arrayclust.diagnostics.choose_k.verdict import (
    NO_GROUPS,
    KnownGroups,
    best_k,
    is_split,
    runner_up,
)
from arrayclust.diagnostics.labelling import Scaled
from arrayclust.diagnostics.silhouette.mean_widths import Labellings
from arrayclust.diagnostics.silhouette.silhouette import widths_from
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.reader import bands
from arrayclust.distance.space import Space
from arrayclust.table.labels import by_first_appearance
from arrayclust.table.weights import weight_of_one_row

# The silhouettes of K-means' many labellings come from the distances among this many rows.
REPORTED_ROWS = 2000
# By default k goes up to this, or to so many beyond the groups that were found.
USUAL_GROUPS, FURTHER_GROUPS = 10, 3


def searched(
    distances: Dissimilarity,
    asked: list[int] | None,
    weight: np.ndarray | None,
    max_rows: int | None,
    rng: np.random.Generator,
    backend: BackendName | None,
    progress: bool | None,
) -> Choice:
    """`choose_k` with no method."""
    reader = (given := distances.reader(backend)).fully_defined(progress)
    with progress_bar("choose_k", 1, progress) as advance:
        found = find_groups(given, weight, rng)
        advance(1)
    best, distinct = found.best.k, len(np.unique(found.sample.nearest))
    k = asked or list(range(1, max(USUAL_GROUPS, best + FURTHER_GROUPS) + 1))
    if k[0] > distinct:
        raise ValueError(f"k starts at {k[0]:,}, but there are only {distinct:,} distinct rows.")
    # Beyond the sweep, only a k that is asked for is worth a labelling.
    k = [
        each for each in k if each <= distinct and (asked or each <= LONGEST_SWEEP or each == best)
    ]
    groups, method, reason = _labellings(found, k), found.best.method, _description(found)
    widths, within, measured = _judged(reader.space, groups, weight, max_rows, reader.backend, rng)
    splits = np.array([is_split(own[1:]) for own in groups.sizes(None)])
    if best not in k:
        known = KnownGroups(best, counted=True)
        method, (best, reason) = "centres", best_k(k, widths, splits, known)
    if second := runner_up(k, widths, splits, best):
        way = "coarser" if second < best else "finer"
        reason += f" The runner-up is {second}, a {way} answer by K-means."
    smallest, strays = smallest_and_strays(groups, weight)
    return Choice(
        best=best,
        runner_up=second,
        reason=reason,
        labels=groups.labels[:, k.index(best)][groups.cells],
        k=np.array(k),
        silhouette=widths,
        cost=within,
        gap=None,
        gap_error=None,
        smallest=smallest,
        strays=strays,
        silhouette_rows=measured,
        gap_rows=0,
        method=method,
        metric=distances.metric,
        backend=reader.backend.name,
        **Scaled.of(distances)._asdict(),
    )


def smallest_and_strays(found: Labellings, weight: np.ndarray | None) -> np.ndarray:
    """For each labelling: the size of its smallest group, and below that of its strays."""
    sizes = np.array([(min(own[1:], default=0), own[0]) for own in found.sizes(weight)]).T
    return sizes.astype(np.int64) if weight is None else sizes


def _labellings(found: Found, k: list[int]) -> Labellings:
    """The best groups at their own k, and those of K-means at each other."""
    labels = {1: np.zeros(len(found.sample.x), np.int64)}
    if found.sweep is not None:
        found.sweep.add(each for each in k if each != found.best.k)
        labels = found.sweep.labels
    labels = labels | {found.best.k: found.best.labels}
    cells = by_first_appearance(found.sample.nearest)
    points = np.empty(cells.max() + 1, np.int64)
    points[cells] = found.sample.nearest
    return Labellings(cells, np.column_stack([by_first_appearance(labels[j][points]) for j in k]))


def _description(found: Found) -> str:
    if found.best.k == 1:
        return NO_GROUPS
    kind = "compact groups" if found.is_compact else "stretched groups"
    if found.best.method == "density" and not found.is_compact:
        kind = "shapes with gaps between them"
    if found.overlaps:
        kind += " that overlap, with no valley between them"
    return f"These are {kind}, found by {SEARCHES[found.best.method]}."


def _judged(
    space: Space,
    found: Labellings,
    weight: np.ndarray | None,
    most: int | None,
    backend: Backend,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, int]:
    """Each labelling's mean silhouette and mean distance within groups, and the rows measured."""
    n = len(found.cells)
    rows = np.sort(rng.permutation(n)[: n if most is None else min(most, REPORTED_ROWS)])
    w = np.ones(len(rows)) if weight is None else weight[rows]
    itself, space = weight_of_one_row(w), space.rows(backend.asarray(rows))
    labels = [np.unique(each, return_inverse=True)[1] for each in found.labels[found.cells[rows]].T]
    members = [own[:, None] == np.arange(own.max() + 1) for own in labels]
    shares, totals = np.hstack(members) * w[:, None], np.zeros((2, len(labels)))
    starts = np.cumsum([each.shape[1] for each in members])[:-1]
    all_sizes, all_sums = np.split(shares.sum(axis=0), starts), np.empty_like(shares)
    for part, band in bands(space, space.points, backend):
        all_sums[part] = to_host(space.to_distances(band)) @ shares
    for j, sums in enumerate(np.split(all_sums, starts, axis=1)):
        sizes, within = all_sizes[j], sums[members[j]]
        others = np.where(members[j], np.inf, sums / sizes).min(axis=1)
        widths = (
            widths_from(within, sizes[labels[j]] - itself, others) if len(sizes) > 1 else np.nan
        )
        totals[:, j] = np.sum(w * widths), w @ (within / sizes[labels[j]])
    return totals[0] / w.sum(), totals[1] / w.sum(), len(rows)
