"""Fitting Gaussians as scikit-learn's users expect: from their starts, and on degenerate tables.

`mclust` refuses a table on which the likelihood is unbounded. Here a ridge or a prior bounds it.
"""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from arrayclust.backend.arrays import Array, to_host
from arrayclust.common.progress import progress_bar
from arrayclust.common.types import BackendName
from arrayclust.mixture import starts
from arrayclust.mixture.board import Board, Fit
from arrayclust.mixture.em import Job, Outcome, Setting, Start, run_em, start_from
from arrayclust.mixture.gaussians import Gaussians
from arrayclust.mixture.inputs import DegenerateError, read_request
from arrayclust.mixture.limits import check_limits
from arrayclust.mixture.mclust import mclust
from arrayclust.mixture.models import FULL, fitted_as, model_names
from arrayclust.mixture.prior import read_prior, unit_free_prior
from arrayclust.mixture.result import Mixture
from arrayclust.mixture.search import Search
from arrayclust.mixture.stopping import MEMORY
from arrayclust.mixture.winner import winner
from arrayclust.numerics.summary import Summary, summarise
from arrayclust.partition.kmeans import kmeans
from arrayclust.partition.result import nearest_centres
from arrayclust.partition.seeding import plus_plus
from arrayclust.table.duplicates import distinct_rows
from arrayclust.table.scaling import extremes, is_constant
from arrayclust.table.table import Table

STARTS = ("mclust", "kmeans", "k-means++", "random", "random_from_data")
# Without a ridge, a constant column's variance is this share of the others' mean variance. It is
# the same in every component, so it decides no label.
CONSTANT_SHARE = 1e-6
# The runs of K-means behind one start: for "kmeans", and for each of the two that replace a search.
KMEANS_RUNS, ROUGH_RUNS = 10, 3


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

    def fit(self) -> Mixture:
        """It does not warn: the result's `notes` say what the caller should."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The best fit |K-means had not converged")
            try:
                return self._as_asked()
            except DegenerateError as error:
                if self.ridge == 0:
                    raise ValueError(f"{error} Or raise reg_covar, or leave it out.") from None
            fit = self._from_starts(is_bounded=True)
        note = (
            "The fit was degenerate, as with constant or dependent columns, repeated values or too "
            "few rows, so it was made again under a weak prior. Set reg_covar for a ridge instead."
            if self.ridge is None
            else f"reg_covar={self.ridge:g} is too small in these units, so a prior was added."
        )
        fit.notes = [" ".join([note, *fit.notes])]
        return fit

    def _as_asked(self) -> Mixture:
        is_open = all(part is None for part in self.given)
        if self.start != "mclust" or not is_open or not self.max_iter:
            return self._from_starts()
        if not self.ridge:
            return self._searched()
        with suppress(DegenerateError):
            found = self._searched()
            covariances = found.covariances if found.model in FULL else found.variances
            given = Gaussians(found.proportions, found.means, covariances)
            cell = {"sizes": [found.n_components], "models": [found.model]}
            return replace(self, given=given, **cell)._from_starts()  # type: ignore[arg-type]
        return self._from_starts()

    def _searched(self) -> Mixture:
        """More starts must not give a worse fit than the default, so they are added to it."""
        fits: list[Mixture] = []
        counts: list[Any] = [1] if self.n_init == 1 else ["auto", *filter(None, [self.n_init])]
        for count in counts:
            try:
                fit = mclust(
                    self.table,
                    self.sizes,
                    models=self.models,
                    prior=self.prior,
                    n_init=count,
                    tol=self.tol,
                    max_iter=self.max_iter,
                    two_valued="number",
                    seed=self.seed,
                    backend=self.backend,
                    progress=self.progress,
                )
            except DegenerateError:
                if not fits:
                    raise
            else:
                fits.append(fit)
        return max(
            fits, key=lambda f: ((f.model, f.n_components) not in f.bic_table.overfitted, f.bic)
        )

    def _from_starts(self, is_bounded: bool = False) -> Mixture:
        """With `is_bounded`, under the caller's prior or else the unit-free one."""
        is_regular = is_bounded or bool(self.ridge)
        request = read_request(
            self.table, self.sizes, None, None, None, False, False, self.backend, is_regular
        )
        (n, d), rng = request.x.shape, np.random.default_rng(self.seed)
        models = model_names(self.models, n, d, is_bounded or bool(self.prior))
        check_limits(request, models)
        with (
            progress_bar("mixture", len(self.sizes), self.progress) as advance,
            np.errstate(all="ignore"),
        ):
            summary = summarise(request.x, None, full=any(m in FULL for m in models)).on_host()
            sample = starts.draw(
                request.x, None, None, max(starts.SAMPLE_ROWS, 2 * max(self.sizes)), rng
            )
            variances = np.diag(s) if (s := summary.scatter).ndim == 2 else s
            variances = np.where(is_constant(*extremes(request.x)), 0, variances / (n - 1))
            ridge = np.full(d, self.ridge or 0.0)
            prior = read_prior(self.prior, summary, None)
            if is_bounded:
                prior = prior or unit_free_prior(summary.centre, variances)
                least = CONSTANT_SHARE * (variances.mean() or 1)
                rounding = (1e-13 * summary.centre) ** 2
                ridge = np.where(variances > 0, ridge, np.maximum(self.ridge or least, rounding))
            setting = Setting(
                total_weight=n,
                rows=n,
                narrowest_spread=starts.narrowest_spread(sample) * (not is_regular),
                prior=prior,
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
                self._run(search, board, size)
                advance(1)
            fit = winner(
                search, board.failures | {cell: own[0] for cell, own in board.fits.items()}
            )
        # Whoever sets a start or a ridge has chosen such fits, so only this note is news.
        fit.notes = [note for note in fit.notes if "converged" in note and self.max_iter]
        return fit

    def _run(self, search: Search, board: Board, size: int) -> None:
        """Enter each model's fit from each start."""
        models = sorted({fitted_as(model, size) for model in search.models})
        is_whole = all(part is not None for part in self.given)
        for groups in [None] if is_whole else self._partitions(search, size):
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

    def _climb(self, board: Board, model: str, size: int, begun: Outcome) -> None:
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
        fits = [*board.fits.get((model, size), []), Fit((model, size), outcome, False)]
        board.fits[model, size] = [max(fits, key=lambda fit: fit.merit)]

    def _partitions(self, search: Search, size: int) -> Iterator[Start]:
        """With too few distinct rows, some components begin as copies and so stay."""
        request = search.request
        few = distinct_rows(request.x, None, size)
        for labels in self._labels(search, size if few is None else len(few[0])):
            present = np.unique(to_host(labels)).tolist()
            each = [starts.group_of(request.x, None, search.full, None, labels, g) for g in present]
            source = np.arange(size) % len(each)
            count, centre, residue, scatter = (
                np.array(field)[source]
                for field in zip(*(own.summary for own in each), strict=True)
            )
            copies = np.bincount(source)[source]
            groups = Summary(count / copies, centre, residue, (scatter.T / copies).T)
            yield Start(groups, 0.0, np.empty((size, 0)))

    def _labels(self, search: Search, k: int) -> Iterator[Array]:
        request, rng = search.request, search.rng
        x, n, backend = request.x, request.x.shape[0], self.backend

        def by_kmeans(runs: int, standardize: bool = False) -> Array:
            seed = int(rng.integers(2**31))
            return kmeans(
                x,
                k,
                n_init=runs,
                standardize=standardize,
                seed=seed,
                backend=backend,
                progress=False,
            ).labels

        if self.given.means is not None and k == len(self.given.means):
            # Each given mean takes the proportion and spread of its own rows, if all have enough.
            labels = nearest_centres(x, self.given.means, backend)
            if np.bincount(to_host(labels), minlength=k).min() > x.shape[1]:
                yield labels
            else:
                yield request.backend.asarray(rng.permutation(n) % k)
            return
        for i in range(1 if k == 1 else self.n_init or 1 + (self.start == "mclust")):
            if self.start == "mclust":
                yield by_kmeans(ROUGH_RUNS, standardize=i % 2 == 1)
            elif self.start == "kmeans":
                yield by_kmeans(1 if self.n_init else KMEANS_RUNS)
            elif self.start == "random":
                yield request.backend.asarray(rng.permutation(n) % k)
            else:
                rows, weight = search.sample[:2]
                if self.start == "k-means++":
                    centres = plus_plus(rows, weight, k, rng, search.host_kernels)
                else:
                    centres = rows[rng.choice(len(rows), k, replace=False, p=weight / weight.sum())]
                yield nearest_centres(x, centres, backend)
