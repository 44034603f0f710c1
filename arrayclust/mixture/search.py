"""Fitting every model at every size from every start, and keeping the best of each."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from arrayclust.mixture.em import Job, Outcome, Setting, run_em
from arrayclust.mixture.models import FULL, fitted_as, parameter_count
from arrayclust.mixture.parameters import SOUND, Parameters
from arrayclust.mixture.starts import Partition

# The most covariance cells in one batch of fits.
BATCH_CELLS = 2**21

Cell = tuple[str, int]


@dataclass
class Search:
    """`noise_share` is the noise's part of every start."""

    models: list[str]
    sizes: list[int]
    setting: Setting
    noise_share: float
    best: dict[Cell, Outcome] = field(default_factory=dict)

    def outcome(self, model: str, size: int) -> Outcome | None:
        """The best fit so far; None if there was no start."""
        if size:
            return self.best.get((fitted_as(model, size), size))
        loglik = self.setting.total_weight * self.setting.log_noise_density
        none = np.empty((1, 0, len(self.setting.narrowest_spread)))
        only_noise = Parameters(none[..., 0], np.ones(1), none, none, none)
        return Outcome(SOUND, 0, True, loglik, loglik, only_noise)

    def promising_failures(self) -> list[Cell]:
        """The failed fits of models that led at the last size where they did not fail."""
        d, log_n = len(self.setting.narrowest_spread), math.log(self.setting.total_weight)
        bic = {
            cell: 2 * fit.loglik - parameter_count(*cell, d, False) * log_n
            for cell, fit in self.best.items()
            if fit.flaw == SOUND and cell[1] > 1
        }

        def led(model: str, size: int) -> bool:
            last = max((g for m, g in bic if m == model and g < size), default=0)
            return not last or bic[model, last] == max(v for (_, g), v in bic.items() if g == last)

        return sorted(cell for cell in self.best if cell[1] > 1 and cell not in bic and led(*cell))

    def run(
        self,
        starts: dict[int, Partition],
        advance: Callable[[int], object],
        only: list[Cell] | None = None,
    ) -> None:
        """Fit from one start for each size. Advances by the size for each model."""
        cells = sorted({(fitted_as(model, size), size) for model in self.models for size in starts})
        cells = [cell for cell in cells if only is None or cell in only]

        def on_end(job: Job) -> None:
            size = len(job.start.count)
            advance(size * [fitted_as(name, size) for name in self.models].count(job.model))

        for full in (False, True):
            wanted = [cell for cell in cells if (cell[0] in FULL) == full]
            for batch in _batches(self._jobs(wanted, starts, full)):
                for job, outcome in zip(batch, run_em(batch, self.setting, on_end), strict=True):
                    cell = job.model, len(job.start.count)
                    old = self.best.setdefault(cell, outcome)
                    if outcome.flaw == SOUND and not outcome.loglik <= old.loglik:
                        self.best[cell] = outcome

    def _jobs(self, wanted: list[Cell], starts: dict[int, Partition], full: bool) -> list[Job]:
        summaries = {g: starts[g].summaries(g, full=full) for g in {size for _, size in wanted}}
        odds = self.noise_share / (1 - self.noise_share)
        return [Job(model, summaries[g], odds * summaries[g].count.sum()) for model, g in wanted]


def _batches(jobs: Iterable[Job]) -> Iterator[list[Job]]:
    batch: list[Job] = []
    for job in jobs:
        largest = max(other.start.scatter.size for other in [*batch, job])
        if batch and (len(batch) + 1) * largest > BATCH_CELLS:
            yield batch
            batch = []
        batch.append(job)
    if batch:
        yield batch
