"""Fitting each cell from the starts that scikit-learn's users ask for, in place of a search."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, product

from arrayclust.common.types import BackendName
from arrayclust.mixture.em.convergence import MEMORY
from arrayclust.mixture.em.e_step import MixtureRows
from arrayclust.mixture.em.loop import run_alone, start_from
from arrayclust.mixture.em.records import Failure, Job, Outcome, Setting, Start
from arrayclust.mixture.model.from_attributes import Gaussians
from arrayclust.mixture.search.leaderboard import ScoredFit
from arrayclust.mixture.search.state import CellFits, Search
from arrayclust.mixture.starts.scikit_learn import starts_for


@dataclass(frozen=True)
class GivenStarts:
    """`count` starts of one of the `START_NAMES`. Whatever is `given` replaces their parameters."""

    name: str
    count: int | None
    given: Gaussians
    backend: BackendName | None

    def __call__(self, search: Search) -> CellFits:
        rows, sizes = search.board().rows, sorted({size for _, size in search.cells})
        results: CellFits = {}
        for size in sizes:
            starts, setting = self._starts(search, size)
            for start, cell in product(starts, [c for c in search.cells if c.size == size]):
                outcome, best = self._fitted(cell.model, start, rows, setting), results.get(cell)
                if isinstance(outcome, Failure):
                    results.setdefault(cell, outcome)
                elif not isinstance(best, ScoredFit) or outcome.loglik > best.outcome.loglik:
                    results[cell] = ScoredFit(cell, outcome, overfitted=False)
            search.advance(1 / len(sizes))
        return results

    def _starts(self, search: Search, size: int) -> tuple[Iterable[Start | None], Setting]:
        """The starts, or None alone if all parameters are given; and the setting for them."""
        setting, regulariser = search.setting, search.setting.regulariser
        is_whole = all(part is not None for part in self.given)
        if is_whole and not regulariser.needs_start:
            return [None], setting
        starts = starts_for(search, size, self.name, self.count, self.given.means, self.backend)
        setting = replace(
            setting, regulariser=regulariser.for_start((first := next(starts)).groups)
        )
        return [None] if is_whole else chain([first], starts), setting

    def _fitted(
        self, model: str, start: Start | None, rows: MixtureRows, setting: Setting
    ) -> Outcome | Failure:
        if start is None:
            parameters = self.given.distribution().parameters
        else:
            # One M-step turns the groups into parameters.
            first = run_alone(Job(model, start), rows, replace(setting, max_iter=1))
            if isinstance(first, Failure):
                return first
            parameters = self.given.over(first.parameters)
        begun = start_from(parameters, model, rows, setting)
        if not setting.max_iter:
            return begun
        outcome = run_alone(Job(model, begun.resume), rows, setting)
        # EM's own test needs some steps, which a loop of warm starts may never give it.
        if isinstance(outcome, Outcome) and outcome.steps < MEMORY:
            gain = abs(outcome.loglik - begun.loglik)
            if gain < setting.tol * setting.total_weight:
                return outcome._replace(converged=True)
        return outcome
