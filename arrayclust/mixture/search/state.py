"""The state that a search shares: its cells, its starts, and new boards."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from arrayclust.kernels.dispatch import host_primitives, primitives
from arrayclust.kernels.interface import Primitives
from arrayclust.kernels.work import mixture_work
from arrayclust.mixture.em.convergence import Patience
from arrayclust.mixture.em.e_step import MixtureRows
from arrayclust.mixture.em.records import Failure, Setting, Start
from arrayclust.mixture.inputs.request import Request
from arrayclust.mixture.model.names import FULL, SHARED, fitted_as
from arrayclust.mixture.model.noise import without_likely_noise
from arrayclust.mixture.rows.numeric_contents import Contents
from arrayclust.mixture.rows.samples import Sample, draw
from arrayclust.mixture.search.leaderboard import Cell, Leaderboard, ScoredFit
from arrayclust.mixture.search.overfitting import BARE_MENTION
from arrayclust.mixture.starts.as_in_r import Partition
from arrayclust.mixture.starts.kmeans import VIEWS, kmeans_partitions
from arrayclust.mixture.starts.workplace import Workplace
from arrayclust.table.labels import by_first_appearance

# On a large table R's start can degenerate through an unlucky sample, so it gets this many more.
RETRIES = 2
# The default search runs the leading cell about this many times.
LEADER_RUNS = 30
# Beyond this, a lead in score (half of BIC) is very strong evidence (Kass and Raftery 1995).
CLOSE = 5.0

# Each cell's fit on all rows, or how it failed. A cell with no start is left out.
CellFits = dict[Cell, ScoredFit | Failure]


@dataclass(kw_only=True)
class Search:
    """One call of `mclust`. Its first start is the caller's `init`, or else R's on `sample`.

    `races` is true for the default search. `advance` takes the share done of one `Leaderboard.run`.
    """

    request: Request
    models: list[str]
    setting: Setting
    sample: Sample
    by_icl: bool
    races: bool
    rng: np.random.Generator
    advance: Callable[[float], object]
    _attempts: list[dict[int, Start]] = field(default_factory=list, init=False)

    @property
    def contents(self) -> Contents:
        return self.setting.contents

    @cached_property
    def cells(self) -> list[Cell]:
        most = self.setting.rows if self.setting.regulariser.has_floor else len(self.sample.x)
        sizes = [size for size in self.request.sizes if 0 < size <= most]
        return sorted(
            {Cell(fitted_as(model, size), size) for model in self.models for size in sizes}
        )

    @cached_property
    def full(self) -> bool:
        return any(model in FULL for model in self.models)

    @property
    def _work(self) -> int:
        (n, d), sizes = self.request.x.shape, [size for _, size in self.cells]
        components = sum(sizes) + (LEADER_RUNS * max(sizes) if self.races else 0)
        return self.contents.pass_cost * mixture_work(n, components, d)

    @cached_property
    def kernels(self) -> Primitives:
        return primitives(self.request.backend, self._work)

    @cached_property
    def host_kernels(self) -> Primitives:
        return host_primitives(self.request.backend, self._work)

    @property
    def workplace(self) -> Workplace:
        return Workplace(self.request.backend, self.kernels)

    def board(self, sample: Sample | None = None) -> Leaderboard:
        """An empty board on this sample, or else on the whole table."""
        request = self.request
        if sample is None:
            rows = MixtureRows(
                request.x, request.weight, self.kernels, self.contents.summary, request.total_weight
            )
        else:
            place, x, weight = request.backend.asarray, sample.x, sample.weight
            summary = self.contents.summary_for_passes(sample, full=SHARED in self.models)
            draws = weight.sum() if sample.inflation is None else np.sum(weight / sample.inflation)
            placed = None if (weight == 1).all() else place(weight)
            rows = MixtureRows(place(x), placed, self.kernels, summary, float(draws))
        return Leaderboard(rows, sample, self.setting, self.by_icl, self.advance)

    def _without_noise(self, sample: Sample) -> Sample:
        if self.request.noise_share and self.request.not_noise is None:
            view = self.contents.filled_view(sample.x)
            return without_likely_noise(sample, view, keep=max(size for _, size in self.cells))
        return sample

    def _starts(self, sizes: list[int], cuts: Iterable[Partition | None]) -> dict[int, Start]:
        odds = self.request.noise_share / (1 - self.request.noise_share)
        pairs = zip(sizes, cuts, strict=True)
        groups = {
            size: self.contents.groups(own, size, full=self.full) for size, own in pairs if own
        }
        return {
            size: Start(own, odds * own.count.sum(), counts)
            for size, (own, counts) in groups.items()
        }

    def _another_sample(self, rng: np.random.Generator) -> Sample:
        if self.sample.whole:
            return self.sample
        request, count = self.request, int(self.sample.weight.sum())
        return draw(request.x, request.host_weight, request.not_noise, count, rng)

    @cached_property
    def _retry_rng(self) -> np.random.Generator:
        """A stream of its own, so that every kind of search retries the same samples."""
        return self.rng.spawn(1)[0]

    def first(self, cells: list[Cell], attempt: int = 0) -> list[tuple[str, Start]]:
        """For these cells, the caller's start or else R's. Each attempt has its own sample."""
        request, sizes = self.request, _sizes(self.cells)
        if not cells:
            return []
        if attempt == len(self._attempts):
            cuts: Iterable[Partition]
            if request.labels is not None:
                cuts = [Partition(request.x, request.weight, request.labels)]
            else:
                sample = self._another_sample(self._retry_rng) if attempt else self.sample
                sample = self._without_noise(sample)
                cuts = self.contents.first_partitions(sample, sizes, self.workplace)
            self._attempts.append(self._starts(sizes, cuts))
        return _for_cells(cells, self._attempts[attempt])

    def from_first(
        self, board: Leaderboard, cells: list[Cell], patience: Patience | None = None
    ) -> list[ScoredFit]:
        """Run the first start, and again from other samples where the leader's model fails."""
        found = board.run(self.first(cells), patience, wins_ties=True)
        for retry in range(0 if self.sample.whole or self.request.labels is not None else RETRIES):
            fitted = {fit.cell for fit in found}
            if failed := [cell for cell in with_leading_model(board, cells) if cell not in fitted]:
                found += board.run(self.first(failed, retry + 1), patience, wins_ties=True)
        return found

    def undivided(self, cells: list[Cell]) -> list[tuple[str, Start]]:
        """The only start for those of these cells that have one component."""
        if not (cells := [cell for cell in cells if cell.size == 1]):
            return []
        x, weight, whole, _ = self._without_noise(self.sample)
        together = Partition(x, weight, np.zeros(len(x), dtype=np.int64), whole)
        return _for_cells(cells, self._starts([1], [together]))

    def kmeans(
        self, cells: list[Cell], view: str, sample: Sample | None = None
    ) -> list[tuple[str, Start]]:
        """New starts from K-means on this sample, or on another like R's."""
        if sample is None or self.request.noise_share:
            sample = self._without_noise(self._another_sample(self.rng))
        elif not sample.whole:
            sample = Sample(sample.x, sample.weight / sample.weight.mean(), whole=False)
        sizes = [size for size in _sizes(cells) if size > 1]
        x = self.contents.kmeans_view(sample, view)
        cuts = kmeans_partitions(sample, sizes, x, self.rng, self.workplace, self.host_kernels)
        if len(self.cells) == 1:
            # It may stand in for R's start, so it numbers the groups as that would.
            cuts = (own and own._replace(labels=by_first_appearance(own.labels)) for own in cuts)
        return _for_cells(cells, self._starts(sizes, cuts))

    def from_fixed_starts(self, count: int) -> CellFits:
        """Every cell to its end on all rows, from the first start and `count` - 1 of K-means."""
        board = self.board()
        first = self.from_first(board, self.cells)
        for i in range(count - 1):
            board.run(self.kmeans(self.cells, VIEWS[i % len(VIEWS)]))
        return results_of(board, first)


def with_leading_model(board: Leaderboard, cells: list[Cell]) -> list[Cell]:
    """The cells that have the leader's model; all of them if none leads."""
    models = [fit.cell.model for fit in board.ranking()[:1]]
    return [cell for cell in cells if cell.model in models or not models]


def _for_cells(cells: list[Cell], by_size: dict[int, Start]) -> list[tuple[str, Start]]:
    return [(model, by_size[size]) for model, size in cells if size in by_size]


def results_of(board: Leaderboard, first: list[ScoredFit]) -> CellFits:
    """Each cell's best fit, given the fits from the `first` start."""
    while ranking := _without_lucky_leaders(board, first):
        leader = ranking[0]
        if not leader.outcome.finished:
            board.resume([leader])
        elif leader.confirmed or leader.outcome.steps == board.setting.max_iter:
            break
        else:
            board.confirm(leader)
    best = {fit.cell: fit for fit in ranking}
    # Except for the winner, a cell reports at least the first start's score, even if overfitted.
    for fit in first:
        is_higher = fit.cell in best and fit.cautious_loglik > best[fit.cell].cautious_loglik
        if fit.overfitted and is_higher and fit.cell != ranking[0].cell:
            best[fit.cell] = fit
    return {**board.failures, **best}


def _without_lucky_leaders(board: Leaderboard, first: list[ScoredFit]) -> list[ScoredFit]:
    """The ranking, with fits marked as overfitted if they only just beat one of R's size.

    Larger fits have more optima, so the best of many starts overrates them: each further component
    must gain more than a bare mention. A mixed table has no start of R's to compare with.
    """
    ranking = board.ranking()
    chosen = max((fit for fit in first if not fit.overfitted), key=board.score, default=None)
    if chosen is None or not board.setting.contents.is_plain:
        return ranking
    smaller = next((fit for fit in ranking if fit.cell.size <= chosen.cell.size), None)
    if smaller is None or smaller.overfitted:
        return ranking
    extra = ranking[0].cell.size - smaller.cell.size
    if board.score(ranking[0]) - board.score(smaller) > min(extra * BARE_MENTION, CLOSE):
        return ranking
    at = [fit.cell for fit in ranking].index(smaller.cell)
    return ranking[at:] + [fit._replace(overfitted=True) for fit in ranking[:at]]


def _sizes(cells: list[Cell]) -> list[int]:
    return sorted({size for _, size in cells})
