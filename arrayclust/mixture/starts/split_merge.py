"""New starts from a fitted mixture: merge two components, add one (a birth), or both (a swap).

EM moves components only locally. It cannot repair a fit with two components on one group and one
across two groups (Ueda et al. 2000), or reach a small group far from all (Verbeek et al. 2003). The
estimated gains only order the moves; EM then shows which are better.
"""

from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from arrayclust.mixture.em.records import Outcome, Start
from arrayclust.mixture.model.parameters import usual_log_densities
from arrayclust.mixture.rows.numeric_contents import Contents, Group, stacked
from arrayclust.mixture.rows.samples import Sample
from arrayclust.numerics.linalg import factor

# New components are sought among this many of the worst-explained rows.
WORST_ROWS = 300
# A patch is a set of such rows. It begins as a row's neighbours, and is refined by mean shifts.
PATCHES, PATCH_NEIGHBOURS, SHIFTS = 4, 5, 3
POWER_STEPS = 8
# Cutting one normal group in half changes the classified log-likelihood by this for each row.
NORMAL_CUT = -np.log(1 - 2 / np.pi) / 2 - np.log(2)
NEGLIGIBLE_SHARE = 1e-6
# On a sample, chance alone gives the best cut of a large group, or the best patch, a gain that
# would hide a rare group's. Estimates are lowered by this many times their rough standard error.
MOVE_ERRORS = 2.0


class Change(NamedTuple):
    """The components `old` give way to `new` ones, for about this `gain` in log-likelihood.

    Most changes are never tried, so `new` makes its groups only when called.
    """

    gain: float
    old: tuple[int, ...]
    new: Callable[[], list[Group]]


class Moves:
    """`evaluated` is the mixture at the sample's rows. With `full`, starts suit every model."""

    def __init__(
        self,
        fit: Outcome,
        sample: Sample,
        evaluated: np.ndarray,
        contents: Contents,
        *,
        full: bool,
    ) -> None:
        self.rows, self.weight, self.full, self.resume = sample.x, sample.weight, full, fit.resume
        self.variance = sample.weight * (0 if sample.inflation is None else sample.inflation - 1)
        self.z, self.log_density = evaluated[:, :-2], evaluated[:, -1]
        self.labels = np.argmax(evaluated[:, :-1], axis=1)
        self.centres, self.covariances = fit.parameters.centre[0], fit.parameters.covariance[0]
        self.size, self.d = self.centres.shape
        # The numbers alone, with each gap at its component's mean.
        self.x, self.contents = sample.x[:, : self.d], contents
        self.x = np.where(np.isnan(self.x), self.centres[self.z.argmax(axis=1)], self.x)
        # As if every row had all the numbers, and a new component's levels were usual ones.
        self.log_density = self.log_density + contents.missing_log_density(sample.x, fit.parameters)
        if contents.coding.level_count:
            usual = usual_log_densities(fit.parameters, contents.coding.starts)
            self.log_density -= usual[self.d :].sum()
        self.typical = _typical(self.covariances, fit.resume.groups.count)
        self.whiten = factor(self.typical).whiten if self.typical.ndim == 2 else self.typical**-0.5

    @cached_property
    def groups(self) -> list[Group]:
        each = (np.flatnonzero(z >= NEGLIGIBLE_SHARE * z.max()) for z in self.z.T)
        return [self._group(own, self.z[own, g] * self.weight[own]) for g, own in enumerate(each)]

    @cached_property
    def unchanged(self) -> Start:
        return self._start()

    @property
    def least_merge_loss(self) -> float:
        return -self._merges[0].gain

    @property
    def most_birth_gain(self) -> float:
        return self._births[0].gain if self._births else 0.0

    def smaller(self) -> Iterator[Start]:
        return map(self._start, self._merges)

    def larger(self) -> Iterator[Start]:
        return map(self._start, self._births)

    def swapped(self) -> Iterator[Start]:
        """Starts of the same size, the most promising first."""
        merges, births = self._merges, self._births
        for i, j in sorted(product(range(len(merges)), range(-1, len(births))), key=_rank):
            if j < 0:
                # The merged pair, cut another way.
                rows = np.isin(self.labels, merges[i].old)
                yield from map(self._start, self._splits(rows, merges[i].old))
            elif not set(merges[i].old) & set(births[j].old):
                yield self._start(merges[i], births[j])

    def _start(self, *changes: Change) -> Start:
        gone = {g for change in changes for g in change.old}
        groups = [group for g, group in enumerate(self.groups) if g not in gone]
        groups += [group for change in changes for group in change.new()]
        summary, counts = stacked(groups)
        return Start(summary, self.resume.noise, counts)

    def _group(self, rows: np.ndarray, weight: np.ndarray) -> Group:
        return self.contents.group(self.rows[rows], weight, full=self.full)

    def _whitened(self, x: np.ndarray) -> np.ndarray:
        """In units in which the typical component is a standard normal."""
        return x @ self.whiten.T if self.whiten.ndim == 2 else x * self.whiten

    @cached_property
    def _merges(self) -> list[Change]:
        """Merges by falling gain: the entropy of the labels saved, less the cost of widening."""
        a, b = np.triu_indices(self.size, 1)
        count = self.weight @ self.z
        both, share = count[a] + count[b], (count[a] / (count[a] + count[b]))[:, None]
        variances = self.covariances * self.whiten**2 if self.whiten.ndim == 1 else None
        if variances is None:
            variances = np.sum(self.whiten @ self.covariances * self.whiten, axis=2)
        variances = np.broadcast_to(variances, self.centres.shape)
        logs, white = np.log(variances).sum(axis=1), self._whitened(self.centres - self.centres[0])
        mixed = share * variances[a] + (1 - share) * variances[b]
        apart = np.sum(share * (1 - share) * (white[a] - white[b]) ** 2 / mixed, axis=1)
        widened = both * (np.log(mixed).sum(axis=1) + np.log1p(apart))
        gain = (
            both * _entropy(share[:, 0]) - (widened - count[a] * logs[a] - count[b] * logs[b]) / 2
        )
        if (coding := self.contents.coding).level_count:
            levels = np.array([group.counts[: coding.level_count] for group in self.groups])
            own, merged = levels * np.log(coding.shares(levels)), levels[a] + levels[b]
            gain += np.sum(merged * np.log(coding.shares(merged)) - own[a] - own[b], axis=1)
        # Subtract the entropy of the rows that the two share, which the likelihood already counts.
        # The entropy of a share p is approximated by 2 ln 2 sqrt(p (1 - p)).
        roots = np.sqrt(self.z)
        overlap = ((roots.T * self.weight) @ roots)[a, b]
        gain -= 2 * np.log(2) * overlap
        order = np.argsort(-gain, kind="stable")[: self.size].tolist()
        # The pair that overlaps most is always tried: the estimate underrates halves of a large
        # group.
        closest = np.argsort(-overlap / np.sqrt(count[a] * count[b]), kind="stable")[:1].tolist()
        return [
            Change(gain[at], (a[at], b[at]), partial(self._merged, a[at], b[at]))
            for at in dict.fromkeys(order[:1] + closest + order)
        ]

    def _merged(self, a: int, b: int) -> list[Group]:
        return [self.groups[a].joined(self.groups[b])]

    @cached_property
    def _births(self) -> list[Change]:
        splits = [each for g in range(self.size) for each in self._splits(self.labels == g, (g,))]
        return sorted([*splits, *self._patches()], key=lambda change: -change.gain)

    def _splits(self, mask: np.ndarray, old: tuple[int, ...]) -> list[Change]:
        """These rows cut in two, in a few ways."""
        if len(rows := np.flatnonzero(mask)) < 2:
            return []
        cuts = self._cuts_of_numbers(rows) if self.d else []
        if self.contents.coding.level_count:
            cuts.append(self._cut_with_levels(rows))
        margin = MOVE_ERRORS * np.sqrt(self.variance[rows].sum().clip(0))
        changes: list[Change] = []
        last = np.zeros(len(rows), dtype=bool)
        for gain, side in cuts:
            side ^= side[0]
            if side.any() and (side != last).any():
                halves = cache(partial(self._halves, rows, side))
                changes.append(Change(gain - margin, old, halves))
            last = side
        return changes

    def _halves(self, rows: np.ndarray, side: np.ndarray) -> list[Group]:
        return [self._group(half, self.weight[half]) for half in (rows[~side], rows[side])]

    def _cut_with_levels(self, rows: np.ndarray) -> tuple[float, np.ndarray]:
        """Across the axis along which the categories depend most on the other columns."""
        x, weight, d = self.contents.view(self.rows[rows]), self.weight[rows], self.d
        x[:, :d] = self.x[rows] - self.x[rows[0]]
        x -= weight @ x / weight.sum()
        products = (x.T * weight) @ x / weight.sum()
        scale = 1 / np.sqrt(
            np.where(np.diag(products) > NEGLIGIBLE_SHARE**2, np.diag(products), np.inf)
        )
        # Dependence among the numbers, or among one category's levels, is fitted already.
        part = self.contents.view_parts
        values, axes = np.linalg.eigh(products * np.outer(scale, scale) * (part[:, None] != part))
        gain = weight.sum() * (values[-1] - np.log1p(values[-1])) / 2
        return gain, np.round(x @ (scale * axes[:, -1]), 9) > 0

    def _cuts_of_numbers(self, rows: np.ndarray) -> list[tuple[float, np.ndarray]]:
        """Across their longest axis, and across their clearest column: each gain and side."""
        x, weight = self.x[rows] - self.x[rows[0]], self.weight[rows]
        x -= weight @ x / weight.sum()
        variances = np.diag(self.typical) if self.typical.ndim == 2 else self.typical
        scaled = x / np.sqrt(variances)
        views = [scaled, self._whitened(x)] if self.whiten.ndim == 2 else [scaled]
        along = np.column_stack([*(_longest_axis(view, weight) for view in views), scaled])
        gains, thresholds = _best_cuts(along, weight)
        # Rounded, so that the order of the columns settles ties.
        rank, axes = np.round(gains / weight.sum(), 9), len(views)
        best = np.argmax(rank[:axes]), axes + np.argmax(rank[axes:])
        return [(gains[j], along[:, j] > thresholds[j]) for j in best]

    def _patches(self) -> Iterator[Change]:
        """Sets of badly explained rows that a new component of typical spread would serve best."""
        rows = np.sort(
            np.argsort(self.log_density, kind="stable")[: min(WORST_ROWS, len(self.x) // 3)]
        )
        if not (len(rows) and self.d):
            return
        y, weight = self._whitened(self.x[rows] - self.centres[0]), self.weight[rows]
        diagonal = np.diag(self.whiten) if self.whiten.ndim == 2 else self.whiten
        peak = np.log(diagonal).sum() - self.d / 2 * np.log(2 * np.pi) - np.log(self.weight.sum())

        halves, ones = np.sum(y * y, axis=1) / 2, np.ones(len(rows))

        def closeness(
            centres: np.ndarray, of_centres: np.ndarray | float, of_rows: np.ndarray | float
        ) -> np.ndarray:
            """Minus half the squared distances, plus a term of each side: all in one product."""
            own = of_centres - np.sum(centres * centres, axis=1) / 2
            return np.column_stack([centres, own, ones]) @ np.vstack([y.T, ones, of_rows - halves])

        # Each row begins a patch with its neighbours, which shifts to the rows that it serves best.
        near, last = closeness(y, 0.0, 0.0), max(len(rows) - 1 - PATCH_NEIGHBOURS, 0)
        reach = np.partition(near, last, axis=1)[:, last, None]
        members = near >= reach - 1e-9 * np.abs(reach)
        for _ in range(SHIFTS):
            sums = members @ (np.column_stack([y, ones]) * weight[:, None])
            count = sums[:, -1]
            centres = sums[:, :-1] / count[:, None]
            log = closeness(centres, peak + np.log(count), -self.log_density[rows])
            members = log > 0
            alone = np.flatnonzero(~members.any(axis=1))
            members[alone, alone] = True
        # This is logaddexp(log, 0), but several times quicker.
        each = log.clip(-40, 40)
        np.maximum(np.log1p(np.exp(each, out=each), out=each), log, out=each)
        margin = MOVE_ERRORS * np.sqrt((np.square(each, out=log) @ self.variance[rows]).clip(0))
        # The new proportion is taken from the other components, which costs about `count`.
        gains = np.round(each @ weight - count - margin, 6)
        for _ in range(PATCHES):
            best = np.argmax(gains)
            if not np.isfinite(gains[best]):
                return
            own = members[best]
            yield Change(gains[best], (), partial(self._patch, rows[own]))
            gains[members[:, own].any(axis=1)] = -np.inf

    def _patch(self, rows: np.ndarray) -> list[Group]:
        """A few rows cannot give a covariance, so theirs is blended with the typical one."""
        (found, counts), typical = self._group(rows, self.weight[rows]), self.typical
        typical = np.diag(typical) if typical.ndim < found.scatter.ndim else typical
        own = len(rows) / (len(rows) + self.d + 2)
        scatter = own * found.scatter + (1 - own) * found.count * typical
        return [Group(found._replace(scatter=scatter), counts)]


def _rank(pair: tuple[int, int]) -> float:
    """Early in both lists comes first. Cutting a merged pair again ranks as the third birth."""
    merge, birth = pair
    return (merge + 1) * (birth + 1 if birth >= 0 else 2.5)


def _typical(covariances: np.ndarray, count: np.ndarray) -> np.ndarray:
    """The mean shape at the geometric mean size, which one wide component cannot dominate."""
    if len(covariances) == 1 or not covariances.size:
        return covariances[0]
    variances = np.linalg.diagonal(covariances) if covariances.ndim == 3 else covariances
    share, log_size = count / count.sum(), np.log(variances).mean(axis=1)
    return np.tensordot(share * np.exp(share @ log_size - log_size), covariances, 1)


def _entropy(share: np.ndarray) -> np.ndarray:
    return -share * np.log(share) - (1 - share) * np.log1p(-share)


def _longest_axis(x: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The scores of centred rows on roughly their first principal axis, by the power method."""
    axis = (weight * np.sum(x * x, axis=1)) @ x + x[0]
    for _ in range(POWER_STEPS):
        axis = (weight * (x @ (axis / np.linalg.norm(axis)))) @ x
    return x @ (axis / np.linalg.norm(axis))


def _best_cuts(x: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each centred column, what its best cut gains beyond a normal group's, and where it is."""
    order, total, columns = np.argsort(x, axis=0), weight.sum(), np.arange(x.shape[1])
    values, weights = x[order, columns], weight[order]
    below, sums = np.cumsum(weights, axis=0)[:-1], np.cumsum(weights * values, axis=0)[:-1]
    between = sums * sums * total / (below * (total - below))
    explained = np.round(np.nan_to_num(between / (weight @ (x * x))), 12)
    at = np.argmax(explained, axis=0)
    gain = -np.log1p(-explained[at, columns].clip(max=0.999)) / 2 - _entropy(
        below[at, columns] / total
    )
    threshold = (values[at, columns] + values[at + 1, columns]) / 2
    return np.nan_to_num(total * (gain - NORMAL_CUT), nan=-np.inf), threshold
