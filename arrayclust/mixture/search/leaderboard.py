"""The leaderboard of a search on one set of rows: the best fits of each model and size."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import to_host
from arrayclust.backend.selection import backend_of
from arrayclust.kernels.operands import Densities, Extras
from arrayclust.mixture.em.convergence import Patience, Referee
from arrayclust.mixture.em.e_step import MixtureRows, evaluate
from arrayclust.mixture.em.loop import densities_together, likelihoods_of, run_alone, run_em
from arrayclust.mixture.em.records import Failure, Job, Outcome, Setting, Start
from arrayclust.mixture.model.names import FULL, SHARED, parameter_count
from arrayclust.mixture.rows.samples import Sample
from arrayclust.mixture.search.overfitting import (
    chance_lead,
    is_overfitted,
    rests_on_few_rows,
    thin_columns,
)

# The most covariance entries in one batch of fits.
BATCH_VALUES = 2**21
# The fits kept for each cell: the best may yet degenerate, or fare worse on more rows.
FITS_PER_CELL = 3
# The winner's last run divides the tolerance by this.
TIGHTER = 10


class Cell(NamedTuple):
    """A cell of the BIC table: a three-letter model and a number of components."""

    model: str
    size: int


class ScoredFit(NamedTuple):
    """One run of EM for a cell, as a board judged it.

    `optimism` estimates by how much the log-likelihood on a sample, weighted up to the whole table,
    exceeds what the fit would reach on all rows. It is 0 on all rows. See `Leaderboard.confirm` for
    `confirmed`.
    """

    cell: Cell
    outcome: Outcome
    overfitted: bool
    optimism: float = 0.0
    confirmed: bool = False

    @property
    def cautious_loglik(self) -> float:
        """Ranks fits within a cell. Optimism counts twice, as the best of many is the luckiest."""
        return self.outcome.loglik - 2 * self.optimism


@dataclass
class Leaderboard:
    """The best few fits of each cell on one set of rows: a sample, or the whole table.

    `sample` has the same rows on the host, if they are few enough. The leader is the first fit of
    `ranking`.
    """

    rows: MixtureRows
    sample: Sample | None
    setting: Setting
    by_icl: bool
    advance: Callable[[float], object]
    fits: dict[Cell, list[ScoredFit]] = field(default_factory=dict)
    failures: dict[Cell, Failure] = field(default_factory=dict)

    @property
    def is_whole(self) -> bool:
        return self.sample is None or self.sample.whole

    @property
    def inflation(self) -> float:
        """How many rows of the table one draw of the sample stands for, on average."""
        return max(self.setting.total_weight / self.rows.count, 1.0)

    @property
    def log_draws(self) -> float:
        """ln n for these rows, which is the penalty that their own BIC gives each parameter."""
        return math.log(self.rows.count)

    @property
    def d(self) -> int:
        """The number of Gaussian columns."""
        return len(self.setting.narrowest_spread)

    @property
    def _present(self) -> float:
        return self.setting.contents.share_present

    @cached_property
    def parameters(self) -> Callable[[Cell], int]:
        """A cell's number of parameters, which every ranking asks for many times."""
        d, levels = self.d, self.setting.contents.coding.free_levels
        return cache(lambda cell: parameter_count(*cell, d, levels=levels))

    def own_parameters(self, model: str) -> int:
        """The number of parameters that each further component adds."""
        return self.parameters(Cell(model, 2)) - self.parameters(Cell(model, 1))

    def penalty(self, cell: Cell) -> float:
        return self.parameters(cell) * math.log(self.setting.total_weight) / 2

    def score(self, fit: ScoredFit) -> float:
        """Half of the BIC or ICL that the fit is expected to have on all rows."""
        value = fit.outcome.classified if self.by_icl else fit.outcome.loglik
        return value - self.penalty(fit.cell) - fit.optimism

    def cautious_score(self, fit: ScoredFit) -> float:
        """Ranks the cells: the score, with parameters penalised as by the sample's own BIC."""
        return self.score(fit) - (self.log_draws - 1) * fit.optimism

    def ranking(self) -> list[ScoredFit]:
        """Each cell's best fit, the leader first."""
        best = [fits[0] for fits in self.fits.values()]
        if alone := [fit for fit in best if fit.cell.size == 1 and not fit.overfitted]:
            best = list(
                map(partial(self._flag_chance_lead, max(alone, key=self.cautious_score)), best)
            )
        if self.setting.contents.coding.scales:
            full = [fit for fit in best if fit.cell.model in FULL and not fit.overfitted]
            best = [self._flag_imitation(full, fit) for fit in best]
        return sorted(best, key=lambda fit: (fit.overfitted, -self.cautious_score(fit)))

    def _flag_imitation(self, full: list[ScoredFit], fit: ScoredFit) -> ScoredFit:
        """Mark a fit with no correlations whose further components only imitate some.

        Many weak correlations, as among a survey's items, cost so much in BIC that a string of
        round components beats them. But by the corrected AIC, they predict new rows better.
        """
        if fit.cell.model in FULL:
            return fit
        rows = self.setting.total_weight * self._present**2
        each = rows / max(rows - self.d - 2, 1)
        for other in full:
            if other.cell.size >= fit.cell.size:
                continue
            if (gain := other.cautious_loglik - fit.cautious_loglik) <= 0:
                continue
            extra = self.parameters(other.cell) - self.parameters(fit.cell)
            if gain > each * extra and self.score(other) < self.score(fit):
                return fit._replace(overfitted=True)
        return fit

    def _flag_chance_lead(self, alone: ScoredFit, fit: ScoredFit) -> ScoredFit:
        extra = self.parameters(fit.cell) - self.parameters(alone.cell)
        # A variance is learnt from the rows that have its column, and a covariance needs two.
        total = self.setting.total_weight
        rows = total * self._present ** (2 if fit.cell.model in FULL else 1)
        chance = chance_lead(*fit.cell, total=total, rows=rows, d=self.d, extra_parameters=extra)
        is_chance = 0 < self.cautious_score(fit) - self.cautious_score(alone) < chance
        return fit._replace(overfitted=True) if is_chance else fit

    def densities(self, fit: ScoredFit) -> tuple[Densities, Extras | None]:
        parameters, setting = fit.outcome.parameters, self.setting
        return setting.densities(parameters)[0], setting.extras(parameters.levels)

    def evaluated(self, fit: ScoredFit) -> np.ndarray:
        """The fit at each row, as `e_step.evaluate` gives it."""
        return to_host(evaluate(self.rows.kernels, *self.densities(fit), self.rows.x))

    def run(
        self,
        starts: Iterable[tuple[str, Start]],
        patience: Patience | None = None,
        *,
        wins_ties: bool = False,
    ) -> list[ScoredFit]:
        """Fit each model from its start. With `patience`, a `Referee` stops hopeless runs early.

        A fit displaces an earlier one only if it is better by more than EM's tolerance, so that
        rounding never decides. With `wins_ties` it need only be better.
        """
        leader = next((fit for fit in self.ranking() if not fit.overfitted), None)
        bar = -math.inf if leader is None else self.cautious_score(leader)
        referee = None if patience is None else Referee(self.by_icl, patience, bar)
        jobs = [self._job(model, start, leader) for model, start in starts]
        margin = self.setting.total_weight * (1e-10 if wins_ties else max(self.setting.tol, 1e-10))
        found = []

        def advance(done: float) -> None:
            self.advance(done / len(jobs))

        for batch in _batches(jobs):
            for ended in run_em(batch, self.rows, self.setting, referee, advance):
                sound = []
                for job, outcome in ended:
                    if isinstance(outcome, Failure):
                        self.failures.setdefault(Cell(job.model, job.size), outcome)
                    else:
                        sound.append((Cell(job.model, job.size), outcome))
                for fit in self._judged(sound):
                    found.append(fit)
                    self._add(fit, margin)
                    if referee is not None and not fit.overfitted:
                        referee.bar = max(referee.bar, self.cautious_score(fit))
        return found

    def resume(self, fits: list[ScoredFit], patience: Patience | None = None) -> None:
        """Continue EM on these rows from fits of this board or an earlier one."""
        for fit in fits:
            self._remove(fit)
        self.run([(fit.cell.model, fit.outcome.resume) for fit in fits], patience, wins_ties=True)

    def polish(self, margin: float) -> None:
        """Run the fits within `margin` of the leader to their end. That can change who leads."""
        while ranking := self.ranking():
            bar, overfitted = self.cautious_score(ranking[0]) - margin, ranking[0].overfitted
            close = [
                f for f in ranking if self.cautious_score(f) >= bar and f.overfitted == overfitted
            ]
            if not (unfinished := [fit for fit in close if not fit.outcome.finished]):
                return
            self.resume(unfinished)

    def confirm(self, fit: ScoredFit) -> None:
        """Continue a converged fit at a tighter tolerance, in case it stopped on a plateau."""
        steps = self.setting.max_iter - fit.outcome.steps
        setting = replace(self.setting, tol=self.setting.tol / TIGHTER, max_iter=steps)
        outcome = run_alone(Job(fit.cell.model, fit.outcome.resume), self.rows, setting)
        outcome = outcome._replace(steps=fit.outcome.steps + outcome.steps)
        self._remove(fit)
        if isinstance(outcome, Failure):
            self.failures[fit.cell] = outcome
        else:
            (judged,) = self._judged([(fit.cell, outcome)])
            self._add(judged._replace(confirmed=True), 0.0)

    def score_here(self, fits: list[ScoredFit]) -> None:
        """Enter fits from an earlier board as they are, with their likelihoods on these rows."""
        jobs = [Job(fit.cell.model, fit.outcome.resume) for fit in fits]
        outcomes = {fit.cell: fit.outcome for fit in fits}
        for batch in _batches(jobs):
            cells = [Cell(job.model, job.size) for job in batch]
            found = likelihoods_of([outcomes[cell] for cell in cells], self.rows, self.setting)
            for fit in self._judged(list(zip(cells, found, strict=True))):
                self._add(fit, 0.0)

    def _remove(self, fit: ScoredFit) -> None:
        if rest := [f for f in self.fits.pop(fit.cell, []) if f.outcome is not fit.outcome]:
            self.fits[fit.cell] = rest

    def _add(self, fit: ScoredFit, margin: float) -> None:
        def is_ahead(other: ScoredFit) -> bool:
            return (not other.overfitted, other.cautious_loglik + margin) >= (
                not fit.overfitted,
                fit.cautious_loglik,
            )

        fits = self.fits.get(fit.cell, [])
        fits.insert(sum(map(is_ahead, fits)), fit)
        kept = fits[:1]
        for other in fits[1:]:
            # Fits this close are most likely on their way to the same optimum.
            gap = abs(kept[-1].cautious_loglik - other.cautious_loglik)
            is_new = gap > self.inflation and len(kept) < FITS_PER_CELL
            # Only a finished fit is known not to degenerate, so the best of those always stays.
            if is_new or (other.outcome.finished and not any(f.outcome.finished for f in kept)):
                kept.append(other)
        self.fits[fit.cell] = kept

    def _job(self, model: str, start: Start, leader: ScoredFit | None) -> Job:
        cell = Cell(model, len(start.groups.count))
        # Optimism is known only after the run. A low guess keeps the referee from stopping it
        # early.
        each = (self.inflation - 1) / 2
        if leader is not None:
            each = min(each, leader.optimism / self.parameters(leader.cell))
        return Job(model, start, self.penalty(cell) + self.log_draws * each * self.parameters(cell))

    @cached_property
    def _by_inflation(self) -> MixtureRows:
        assert self.sample is not None
        weight = self.sample.weight * self.sample.inflation
        return replace(self.rows, weight=backend_of(self.rows.x).asarray(weight))

    def _judged(self, runs: list[tuple[Cell, Outcome]]) -> list[ScoredFit]:
        """Runs of one kind, with their optimism from one pass, and marked if overfitted."""
        fits = [ScoredFit(cell, outcome, overfitted=False) for cell, outcome in runs]
        if not fits or self.sample is None or self.sample.inflation is None:
            return [self._marked(fit, fit.outcome.resume.groups.count) for fit in fits]
        together = densities_together([fit.outcome for fit in fits], self.setting)
        spreads = self._by_inflation.sweep(*together, moments=False)[0].count
        return list(map(self._with_optimism, fits, spreads))

    def _with_optimism(self, fit: ScoredFit, spread: np.ndarray) -> ScoredFit:
        """`spread` is each component's rows, weighted once more by their inflation.

        By chance a parameter gains 1/2 in log-likelihood, times the rows that a draw stands for.
        All but the 1/2 that it also gains on the whole table is optimism.
        """
        rows = fit.outcome.resume.groups.count
        inflation = np.maximum(spread[: len(rows)] / rows, 1)
        own = self.own_parameters(fit.cell.model)
        shared = self.parameters(fit.cell) - own * len(rows)
        excess = (own + shared * rows / rows.sum()) @ (inflation - 1)
        return self._marked(fit._replace(optimism=float(excess) / 2), rows / inflation)

    def _marked(self, fit: ScoredFit, draws: np.ndarray) -> ScoredFit:
        # A prior regularises small components, so they need no least number of rows.
        overfitted = not self.setting.regulariser.is_bounded and (
            is_overfitted(fit.cell.model, draws * self._present, fit.outcome.parameters)
            or self._is_thin_by_chance(fit)
        )
        return fit._replace(overfitted=overfitted)

    def _is_thin_by_chance(self, fit: ScoredFit) -> bool:
        """One component is not the best of many starts, and a large table has rows enough."""
        if self.sample is None or fit.cell.size == 1 or self._present > 1 - 1e-9:
            return False
        (x, weight, _, inflation), count = self.sample, fit.outcome.resume.groups.count
        if not (thin := thin_columns(fit.outcome.parameters.covariance[0], count)).any():
            return False
        draws = weight if inflation is None else weight / inflation
        rows = self.evaluated(fit)[:, :-2] * draws[:, None]
        return rests_on_few_rows(fit.cell.model, thin, np.isnan(x[:, : self.d]), rows)


def kind(model: str) -> int:
    """0, 1 or 2 for diagonal, shared or full covariances, quickest first. A batch has one kind."""
    return 0 if model not in FULL else 1 if model == SHARED else 2


def _batches(jobs: list[Job]) -> Iterator[list[Job]]:
    for own, same_kind in groupby(
        sorted(jobs, key=lambda job: (kind(job.model), job.model)), lambda job: kind(job.model)
    ):
        batch: list[Job] = []
        largest = 0
        for job in same_kind:
            size, d = job.start.groups.centre.shape
            largest = max(largest, d * (size, size + d, size * d)[own] + job.start.counts.size)
            if batch and (len(batch) + 1) * largest > BATCH_VALUES:
                yield batch
                batch = []
            batch.append(job)
        yield batch
