"""Fitting Gaussians as scikit-learn's users expect: from their starts, and on degenerate tables.

`mclust` refuses a table on which the likelihood is unbounded. Here a ridge or a prior bounds it.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from arrayclust.common.notes import Note, Noted, Topic
from arrayclust.common.progress import progress_bar
from arrayclust.common.types import BackendName
from arrayclust.mixture.em.convergence import MEMORY
from arrayclust.mixture.em.jobs import Job, Outcome, Setting, Start
from arrayclust.mixture.em.loop import run_em, start_from
from arrayclust.mixture.em.prior import least_variances, pooled_prior, read_prior
from arrayclust.mixture.inputs.limits import check_limits
from arrayclust.mixture.inputs.options import MixtureOptions
from arrayclust.mixture.inputs.request import DegenerateError, read_request
from arrayclust.mixture.mclust import fit_mixture
from arrayclust.mixture.model.given_parameters import Gaussians
from arrayclust.mixture.model.names import FULL, fitted_as, model_names
from arrayclust.mixture.result import Mixture
from arrayclust.mixture.search.leaderboard import Leaderboard, ScoredFit
from arrayclust.mixture.search.state import Search
from arrayclust.mixture.starts import partitions
from arrayclust.mixture.starts.scikit_learn import starts_for
from arrayclust.mixture.winner import winner
from arrayclust.numerics.summary import summarise
from arrayclust.table.scaling import learn_scaling
from arrayclust.table.table import Table


@dataclass(frozen=True)
class Lenient:
    """The arguments of one fit. `ridge` is added to every variance; None allows the prior instead.

    `start` is one of `STARTS`, and whatever is `given` replaces its parameters.
    """

    table: Table
    sizes: list[int]
    models: list[str] | None
    ridge: float | None
    prior: Any
    start: str
    given: Gaussians
    n_init: int | None
    tol: float
    max_iter: int
    seed: int
    backend: BackendName | None
    progress: bool

    def fit(self) -> Noted[Mixture]:
        try:
            return self._as_asked()
        except DegenerateError as error:
            if self.ridge == 0:
                raise ValueError(f"{error} Or raise reg_covar, or leave it out.") from None
        try:
            fit = self._from_starts("robust").fit
        except DegenerateError:
            # A component of far rows is too wide for so small a ridge.
            fit = self._from_starts("standard").fit
        note = (
            "The fit was degenerate, as with constant or dependent columns, repeated values or too "
            "few rows, so it was made again under a weak prior. Set reg_covar for a ridge instead."
            if self.ridge is None
            else f"reg_covar={self.ridge:g} is too small in these units, so a prior was added."
        )
        fit.notes = [" ".join([note, *fit.notes])]
        return Noted(fit, [Note(Topic.DEGENERACY, fit.notes[0])])

    def _as_asked(self) -> Noted[Mixture]:
        is_open = all(part is None for part in self.given)
        if self.start != "mclust" or not is_open or not self.max_iter:
            return self._from_starts()
        if not self.ridge:
            return self._searched()
        with suppress(DegenerateError):
            found = self._searched().fit
            covariances = found.covariances if found.model in FULL else found.variances
            given = Gaussians(found.proportions, found.means, covariances)
            cell = {"sizes": [found.n_components], "models": [found.model]}
            return replace(self, given=given, **cell)._from_starts()  # type: ignore[arg-type]
        return self._from_starts()

    @property
    def _options(self) -> MixtureOptions:
        return MixtureOptions(
            n_components=self.sizes,
            models=self.models,
            prior=self.prior,
            tol=self.tol,
            max_iter=self.max_iter,
            two_valued="number",
            seed=self.seed,
            backend=self.backend,
            progress=self.progress,
        )

    def _searched(self) -> Noted[Mixture]:
        """More starts must not give a worse fit than the default, so they are added to it."""
        fits: list[Noted[Mixture]] = []
        counts: list[Any] = [1] if self.n_init == 1 else ["auto", *filter(None, [self.n_init])]
        for count in counts:
            try:
                fit = fit_mixture(self.table, replace(self._options, n_init=count))
            except DegenerateError:
                if not fits:
                    raise
            else:
                fits.append(fit)
        return max(fits, key=lambda noted: _rank(noted.fit))

    def _from_starts(self, spread: str | None = None) -> Noted[Mixture]:
        """With a kind of `spread`, under a prior, and with least variances in those units."""
        is_bounded = spread is not None
        is_regular = is_bounded or bool(self.ridge)
        request = read_request(self.table, self._options, may_be_constant=is_regular)
        (n, d), rng = request.x.shape, np.random.default_rng(self.seed)
        models = model_names(self.models, n, d, is_bounded or bool(self.prior))
        check_limits(request, models)
        with (
            progress_bar("mixture", len(self.sizes), self.progress) as advance,
            np.errstate(all="ignore"),
        ):
            summary = summarise(request.x, None, full=any(m in FULL for m in models)).on_host()
            sample = partitions.draw(
                request.x, None, None, max(partitions.START_ROWS, 2 * max(self.sizes)), rng
            )
            ridge = np.full(d, self.ridge or 0.0)
            if spread is not None:
                ridge = np.maximum(ridge, least_variances(learn_scaling(request.x, spread)))
            setting = Setting(
                total_weight=n,
                rows=n,
                narrowest_spread=partitions.narrowest_spread(sample) * (not is_regular),
                prior=read_prior(request.prior, summary, None),
                noise_widths=np.zeros(d),
                tol=self.tol,
                max_iter=self.max_iter,
                margins=None,
                ridge=ridge if is_regular else None,
            )
            search = Search(
                request, models, setting, summary, sample, False, False, rng, lambda _: None
            )
            board = search.board()
            for size in sorted({size for _, size in search.cells}):
                found = starts_for(
                    search, size, self.start, self.n_init, self.given.means, self.backend
                )
                if is_bounded and setting.prior is None:
                    found = chain([first := next(found)], found)
                    board.setting = replace(setting, prior=pooled_prior(first.groups))
                self._run(board, models, size, found)
                advance(1)
            fit, notes = winner(
                search, board.failures | {cell: own[0] for cell, own in board.fits.items()}
            )
        # Whoever sets a start or a ridge has chosen such fits, so only this note is news.
        notes = [note for note in notes if note.topic is Topic.CONVERGENCE and self.max_iter]
        fit.notes = [note.text for note in notes]
        return Noted(fit, notes)

    def _run(self, board: Leaderboard, names: list[str], size: int, found: Iterator[Start]) -> None:
        """Enter each model's fit from each start."""
        models = sorted({fitted_as(model, size) for model in names})
        is_whole = all(part is not None for part in self.given)
        for groups in [None] if is_whole else found:
            for model in models:
                if groups is None:
                    parameters = self.given.distribution().parameters
                else:
                    # One M-step turns the groups into parameters.
                    once = replace(board.setting, max_iter=1)
                    ((_, first),) = run_em([Job(model, groups)], board.rows, once)
                    if not isinstance(first, Outcome):
                        board.failures.setdefault((model, size), first)
                        continue
                    parameters = self.given.over(first.parameters)
                begun = start_from(parameters, model, board.rows, board.setting)
                self._climb(board, model, size, begun)

    def _climb(self, board: Leaderboard, model: str, size: int, begun: Outcome) -> None:
        outcome: Any = begun
        if self.max_iter:
            ((_, outcome),) = run_em([Job(model, begun.resume)], board.rows, board.setting)
        if not isinstance(outcome, Outcome):
            board.failures.setdefault((model, size), outcome)
            return
        # EM's own test needs some steps, which a loop of warm starts may never give it.
        gain = abs(outcome.loglik - begun.loglik)
        if 0 < outcome.steps < MEMORY and gain < self.tol * board.setting.total_weight:
            outcome = outcome._replace(converged=True)
        fits = [*board.fits.get((model, size), []), ScoredFit((model, size), outcome, False)]
        board.fits[model, size] = [max(fits, key=lambda fit: fit.merit)]


def _rank(fit: Mixture) -> tuple[bool, float]:
    return (fit.model, fit.n_components) not in fit.bic_table.overfitted, fit.bic
