"""Assembling the result of a search: the BIC table, and the best fit as a `Mixture`."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from arrayclust.backend.arrays import Array, to_host
from arrayclust.backend.chunks import over_chunks, rows_on_host
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.selection import host
from arrayclust.common.notes import Noted
from arrayclust.mixture.bic_table import ScoreTable
from arrayclust.mixture.em.records import Failure, Outcome, Start
from arrayclust.mixture.inputs.request import DegenerateError
from arrayclust.mixture.model.distribution import Distribution
from arrayclust.mixture.model.names import fitted_as, parameter_count
from arrayclust.mixture.model.parameters import COLLAPSED, EMPTIED, Parameters, unscaled
from arrayclust.mixture.notes import notes_on
from arrayclust.mixture.result import Mixture, Shown
from arrayclust.mixture.search.leaderboard import Cell, ScoredFit
from arrayclust.mixture.search.state import CellFits, Search
from arrayclust.numerics.summary import Summary
from arrayclust.table.columns import Column

SHOWN_ROWS = 5000


def best_mixture(search: Search, results: CellFits) -> Noted[Mixture]:
    request = search.request
    table, backend, coding, n = (
        request.table,
        request.backend,
        request.coding,
        request.values.shape[0],
    )
    bic, icl = _score(search, results)
    if not (top := (icl if search.by_icl else bic).top(1)):
        examples = "; ".join(f"{m},{g}: {why}" for (m, g), why in list(bic.reasons.items())[:3])
        raise DegenerateError(
            f"No mixture could be fitted ({examples}). Try fewer components, simpler models such "
            "as 'EEI' or 'EII', or prior=True."
        )
    model, size, _ = top[0]
    fit = _result(search, results, model, size)
    assert isinstance(fit, ScoredFit)
    best = fit.outcome
    # A shared covariance is reported for each component.
    covariance = best.parameters.covariance
    covariance = covariance.repeat(size // max(covariance.shape[1], 1), axis=1)
    parameters = unscaled(best.parameters._replace(covariance=covariance), request.scaling)

    widths = search.setting.noise_widths + request.log_units if request.noise_share else None
    distribution, rows = Distribution(parameters, widths, request.coding), request.unscaled
    evaluated = distribution.evaluate(rows, table.row_names, backend)
    labels = distribution.labels(evaluated)
    uncertainty = 1 - array_namespace(evaluated).max(evaluated[:, :-1], axis=1)
    counts = np.sum(over_chunks(partial(_count_labels, size), labels), axis=0)
    shown = rows_on_host(
        request.values, np.sort(np.random.default_rng(0).choice(n, min(n, SHOWN_ROWS), False))
    )
    at_shown = distribution.evaluate(coding.rows(shown), None, replace(host(), kernels=False))
    notes = notes_on(fit, search, bic, labels_used=int(np.count_nonzero(counts[1:])))
    back = request.as_input
    mixture = Mixture(
        model=model,
        loglik=float(best.loglik) - _gain_from_scaling(search),
        n_parameters=_parameters(search, model, size),
        criterion="icl" if search.by_icl else "bic",
        bic_table=bic,
        icl_table=icl,
        n_iter=best.steps,
        converged=best.converged,
        labels=back(labels),
        probabilities=back(distribution.probabilities(evaluated)),
        uncertainty=back(uncertainty),
        names=table.row_names,
        notes=[note.text for note in notes],
        sample_weight=request.sample_weight,
        standardized=request.scaling is not None,
        backend=backend.name,
        _scaling=request.scaling,
        _prior=request.prior,
        _noise_volume=request.noise_volume,
        _distribution=distribution,
        _shown=Shown(
            shown[:, coding.numeric],
            distribution.labels(at_shown),
            1 - at_shown[:, :-1].max(axis=1),
        ),
        _counts=counts,
        _missing=request.missing,
        _library=None if table.frame is None else str(table.frame.implementation),
    )
    return Noted(mixture, notes)


def _gain_from_scaling(search: Search) -> float:
    return float(search.contents.observed @ search.request.log_units) - search.request.log_factor


def _parameters(search: Search, model: str, size: int) -> int:
    coding, has_noise = search.request.coding, search.request.noise_share > 0
    own = parameter_count(model, size, coding.d, noise=has_noise, levels=coding.free_levels)
    return own + sum(scale.n_parameters for scale in coding.scales.values())


def _count_labels(size: int, labels: Array) -> np.ndarray:
    xp = array_namespace(labels)
    return to_host(xp.stack([xp.count_nonzero(labels == label) for label in range(-1, size)]))


def _result(search: Search, results: CellFits, model: str, size: int) -> ScoredFit | Failure | None:
    if size:
        return results.get(Cell(fitted_as(model, size), size))
    setting = search.setting
    loglik = -float(search.contents.observed @ setting.noise_widths)
    none = np.empty((1, 0, len(setting.narrowest_spread)))
    levels = np.empty((1, 0, search.request.coding.level_count))
    only_noise = Parameters(np.empty((1, 0)), np.ones(1), none, none, none, levels)
    start = Start(Summary(np.empty(0), none[0], none[0], none[0]), setting.total_weight, levels[0])
    outcome = Outcome(
        steps=0,
        converged=True,
        finished=True,
        loglik=loglik,
        classified=loglik,
        parameters=only_noise,
        resume=start,
    )
    return ScoredFit(Cell(model, 0), outcome, overfitted=False)


def _score(search: Search, results: CellFits) -> tuple[ScoreTable, ScoreTable]:
    request, models, sample = search.request, search.models, search.sample
    sizes, from_scaling = request.sizes, _gain_from_scaling(search)
    scores = np.full((2, len(sizes), len(models)), np.nan)
    reasons, overfitted, unpolished = {}, [], []
    distinct = f"{len(sample.x)} distinct rows{'' if sample.whole else ' in the starting sample'}"
    for i, size in enumerate(sizes):
        for j, model in enumerate(models):
            if (fit := _result(search, results, model, size)) is None:
                reasons[model, size] = f"{size} components, but only {distinct}"
            elif isinstance(fit, Failure):
                reasons[model, size] = _describe_flaw(fit, request.coding.columns)
            else:
                count = _parameters(search, model, size)
                penalty = count * math.log(request.total_weight)
                penalty += 2 * from_scaling
                outcome = fit.outcome
                scores[:, i, j] = 2 * outcome.loglik - penalty, 2 * outcome.classified - penalty
                if fit.overfitted:
                    overfitted.append((model, size))
                if not outcome.finished:
                    unpolished.append((model, size))
    marks = reasons, overfitted, unpolished
    return (
        ScoreTable("BIC", models, sizes, scores[0], *marks),
        ScoreTable("ICL", models, sizes, scores[1], *marks),
    )


def _describe_flaw(outcome: Failure, columns: list[Column]) -> str:
    if outcome.flaw == EMPTIED:
        cause = "a component lost all its rows"
    elif outcome.flaw >= COLLAPSED:
        cause = f"a component collapsed onto one value of {columns[outcome.flaw - COLLAPSED]}"
    else:
        cause = "a covariance is singular: its component has too few rows, or dependent columns"
    return f"degenerate at step {outcome.steps}: {cause}"
