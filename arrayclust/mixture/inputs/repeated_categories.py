"""Finding categories that repeat other columns: indicators, copies, parents and bands.

A mixture takes each category to be independent of the rest of its row. A repeat is far from that,
so components are spent on telling its levels apart. But real groups can make two columns agree
too, so a repeat is refused only if the groups change when it is taken out.
"""

import math
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import Array
from arrayclust.backend.chunks import by_chunk
from arrayclust.backend.namespace import array_namespace
from arrayclust.mixture.columns.coding import Coding
from arrayclust.mixture.rows.samples import Sample
from arrayclust.table.columns import Column
from arrayclust.table.table import Schema, Table

# A pattern counts if its odds by chance, among all that were looked for, are under e to minus this.
EVIDENCE = 10
# Two fits have the same groups if they agree on this share of the rows.
AGREEMENT = 0.9
# A message names so many columns of a set of indicators, and so many repeats.
MOST_NAMED = 5


class Indicators(NamedTuple):
    """Two-level `columns`, of which no row has two at the level `on`, 0 or 1."""

    columns: list[int]
    on: int
    has_every_row: bool = False


class Repeats(NamedTuple):
    """By position among the mixture's columns: sets of `indicators`, and each copy's source."""

    indicators: list[Indicators]
    sources: dict[int, int]
    descriptions: list[str]

    def error(self) -> ValueError:
        return ValueError(
            f"{' '.join(self.descriptions[:MOST_NAMED])} A mixture takes them to be independent, "
            "so its groups would follow them. To keep them as they are, pass models=."
        )


def find_repeats(coding: Coding, sample: Sample) -> Repeats | None:
    """Each is judged on the sampled rows that have its columns."""
    found, columns = Repeats([], {}, []), coding.columns
    joined: set[int] = set()
    # "Checked" sorts before "Unchecked", but "Yes" after "No".
    for own in chain(_indicator_sets(coding, sample, 1), _indicator_sets(coding, sample, 0)):
        if not joined.isdisjoint(own.columns):
            continue
        joined.update(own.columns)
        names = [repr(columns[j].name) for j in own.columns]
        listed = ", ".join(names[:MOST_NAMED]) + (" and others" if names[MOST_NAMED:] else "")
        found.indicators.append(own)
        found.descriptions.append(
            f"Each row has {'exactly' if own.has_every_row else 'at most'} one of the columns "
            f"{listed}, so they are the levels of one category: pass that as one column in their "
            "place."
        )
    for copy, source in _copies(coding, sample):
        is_known = copy in found.sources or source in found.sources or {copy, source} <= joined
        if not is_known:
            found.sources[copy] = source
            found.descriptions.append(
                f"The values of {columns[copy]} follow from those of {columns[source]}: leave one "
                "of the two out."
            )
    return found if found.descriptions else None


def _indicator_sets(coding: Coding, sample: Sample, level: int) -> Iterator[Indicators]:
    flags = np.flatnonzero(coding.sizes == 2)
    x, weight = sample.x[:, coding.d + flags] - coding.starts[flags], sample.weight
    seen, on = ~np.isnan(x), x == level
    excludes = (on.T * weight) @ on == 0
    # Of the rows that have both of two columns, those in which the first is on.
    on_beside = (on.T * weight) @ seen
    both_by_chance = on_beside * on_beside.T / np.maximum((seen.T * weight) @ seen, 1)
    # The commonest first, since rare columns exclude each other by chance.
    left = np.argsort(-(weight @ on), kind="stable")
    while left.size:
        own, open_ = [left[0]], left[1:][excludes[left[0], left[1:]]]
        while open_.size:
            own.append(open_[0])
            open_ = open_[1:][excludes[open_[0], open_[1:]]]
        evidence = np.triu(both_by_chance[np.ix_(own, own)], 1).sum()
        if evidence < EVIDENCE + math.log(math.comb(len(flags), len(own))):
            left = left[1:]
            continue
        is_whole = on[seen[:, own].all(axis=1)][:, own].any(axis=1).all()
        yield Indicators(sorted((coding.d + flags[own]).tolist()), level, bool(is_whole))
        left = left[~np.isin(left, own)]


def _copies(coding: Coding, sample: Sample) -> Iterator[tuple[int, int]]:
    """Each column that follows from another, with that one. One of the two is a category."""
    x, weight, width = sample.x, sample.weight, sample.x.shape[1]
    least = EVIDENCE + 2 * math.log(width)
    # Categories first, so that a number which only codes one is the copy.
    for source in [*range(coding.d, width), *range(coding.d)]:
        is_category = source >= coding.d
        order = np.argsort(x[:, source])[: np.count_nonzero(~np.isnan(x[:, source]))]
        others = [j for j in range(0 if is_category else coding.d, width) if j != source]
        key, values = x[order, source], x[order][:, others]
        # Rows next to each other rule most columns out at once.
        changes = np.abs(np.diff(values, axis=0)) > 0
        may_follow = ~changes[np.diff(key) == 0].any(axis=0)
        if not is_category:
            may_follow &= changes.sum(axis=0) < coding.sizes
        for at in np.flatnonzero(may_follow):
            seen = ~np.isnan(values[:, at])
            own = key[seen], values[seen, at], weight[order][seen]
            if _evidence_of_copy(*own, as_bands=not is_category) >= least:
                yield others[at], source


def _evidence_of_copy(
    key: np.ndarray, values: np.ndarray, weight: np.ndarray, *, as_bands: bool
) -> float:
    """About minus the log odds that chance made these values follow the sorted `key`; 0 if not.

    Of a number, only bands count: each value must then have one stretch of the key.
    """
    totals = np.bincount(np.unique(values, return_inverse=True)[1], weight)
    changes, is_new_key = np.diff(values) != 0, np.diff(key) != 0
    if len(totals) < 2 or (changes & ~is_new_key).any():
        return 0.0
    if as_bands and changes.sum() >= len(totals):
        return 0.0
    # The first row of each level or band could have had any value.
    free = len(totals) if as_bands else is_new_key.sum() + 1
    shares = totals / totals.sum()
    return float((totals.sum() - free) * -(shares @ np.log(shares)))


def without_repeats(repeats: Repeats, coding: Coding, rows: Array) -> Table:
    """The mixture's `rows` with no copies, and with each set of indicators as one category."""
    indicated = {j for own in repeats.indicators for j in own.columns}
    sets = [
        Indicators(kept, own.on)
        for own in repeats.indicators
        if (kept := [j for j in own.columns if j not in repeats.sources])
    ]
    others = [j for j in range(rows.shape[1]) if j not in indicated and j not in repeats.sources]
    # A number has no levels.
    levels = [len(own.columns) + 1 for own in sets]
    levels += [0 if j < coding.d else coding.sizes[j - coding.d] for j in others]
    columns = tuple(
        Column(j, "nominal" if count else "number", tuple(range(count)))
        for j, count in enumerate(levels)
    )
    starts = np.append(np.zeros(coding.d), coding.starts).tolist()
    values = by_chunk(partial(_joined, sets, others, starts), rows, width=len(columns))
    return Table(values, Schema(columns))


def _joined(sets: list[Indicators], others: list[int], starts: list[float], rows: Array) -> Array:
    """For each set, the place from 1 of the indicator that is on, or 0; and then the others."""
    xp, columns = array_namespace(rows), []
    for own in sets:
        are_on = (1 - xp.abs(rows[:, j] - (starts[j] + own.on)) for j in own.columns)
        places = [is_on * float(place) for place, is_on in enumerate(are_on, 1)]
        columns.append(xp.max(xp.stack(places), axis=0))
    return xp.stack([*columns, *(rows[:, j] - starts[j] for j in others)], axis=1)


def are_same_groups(labels: np.ndarray, others: np.ndarray) -> bool:
    """Whether each of the `others` groups lies nearly within one group of `labels`."""
    counts = np.zeros((others.max() + 2, labels.max() + 2))
    np.add.at(counts, (others, labels), 1)
    return bool(counts.max(axis=1).sum() >= AGREEMENT * len(labels))
