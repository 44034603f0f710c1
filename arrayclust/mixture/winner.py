"""Scoring the fits of a search, and reporting the best."""

import math
import warnings
from dataclasses import replace
from functools import partial

import numpy as np
from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, to_host
from arrayclust.backend.chunks import over_chunks, rows_on_host
from arrayclust.backend.selection import home, host
from arrayclust.mixture.distribution import Distribution
from arrayclust.mixture.em import Outcome
from arrayclust.mixture.inputs import Request
from arrayclust.mixture.models import parameter_count
from arrayclust.mixture.parameters import COLLAPSED, EMPTIED, SOUND, unscaled
from arrayclust.mixture.result import Mixture, Shown
from arrayclust.mixture.scores import ScoreTable
from arrayclust.mixture.search import Search
from arrayclust.mixture.starts import Sample
from arrayclust.table.table import Schema

SHOWN_ROWS = 5000


def winner(search: Search, request: Request, criterion: str, sample: Sample) -> Mixture:
    table, backend, (n, d) = request.table, request.backend, request.x.shape
    bic, icl = _score(search, request, sample)
    if not (top := (bic if criterion == "bic" else icl).top(1)):
        examples = "; ".join(f"{m},{g}: {why}" for (m, g), why in list(bic.reasons.items())[:3])
        raise ValueError(
            f"No mixture could be fitted ({examples}). Try fewer components, simpler models such "
            "as 'EEI' or 'EII', prior=True, or more starts with n_init."
        )
    model, size, _ = top[0]
    best = search.outcome(model, size)
    assert best is not None
    assert best.parameters is not None

    density = search.setting.log_noise_density - request.log_unit if request.noise_share else None
    distribution = Distribution(unscaled(best.parameters, request.scaling), density, table.schema)
    rows = request.x if request.scaling is None else backend.asarray(table.values)
    evaluated = distribution.evaluate(rows, table.row_names, backend)
    labels = distribution.labels(evaluated)
    uncertainty = 1 - array_namespace(evaluated).max(evaluated[:, :-1], axis=1)
    counts = np.sum(over_chunks(partial(_count_labels, size), labels), axis=0)
    shown = rows_on_host(
        rows, np.sort(np.random.default_rng(0).choice(n, min(n, SHOWN_ROWS), False))
    )
    at_shown = distribution.evaluate(shown, None, replace(host(), kernels=False))
    notes = _notes(best, search, int(np.count_nonzero(counts[1:])))
    for note in notes:
        warnings.warn(note, stacklevel=4)
    back = home(table.values).asarray
    return Mixture(
        model=model,
        loglik=float(best.loglik) - request.total_weight * request.log_unit,
        n_parameters=parameter_count(model, size, d, request.noise_share > 0),
        criterion=criterion,
        bic_table=bic,
        icl_table=icl,
        n_iter=best.steps,
        converged=best.converged,
        labels=back(labels),
        probabilities=back(distribution.probabilities(evaluated)),
        uncertainty=back(uncertainty),
        names=table.row_names,
        notes=notes,
        backend=backend.name,
        _distribution=distribution,
        _shown=Shown(shown, distribution.labels(at_shown), 1 - at_shown[:, :-1].max(axis=1)),
        _counts=counts,
    )


def _count_labels(size: int, labels: Array) -> np.ndarray:
    xp = array_namespace(labels)
    return to_host(xp.stack([xp.count_nonzero(labels == label) for label in range(-1, size)]))


def _notes(best: Outcome, search: Search, labels_used: int) -> list[str]:
    assert best.parameters is not None
    rows, notes = best.parameters.proportion[0] * search.setting.total_weight, []
    if not best.converged and search.setting.tol:
        notes.append(f"The best fit had not converged after {best.steps} steps. Raise max_iter.")
    if len(search.sizes) > 1 and len(rows) == search.sizes[-1]:
        notes.append(f"The best fit has {len(rows)} components, the largest size tried. Try more.")
    if labels_used < len(rows):
        notes.append(
            f"The best fit has {len(rows)} components but labels rows with only {labels_used}, "
            "as often follows a poor start. Try n_init=5."
        )
    elif (single := np.count_nonzero(rows < 1.5)) > 1:
        notes.append(
            f"The best fit has {single} components of one row each. Unless those are outliers, "
            "there are too few rows for it: try prior=True or noise=True."
        )
    return notes


def _score(search: Search, request: Request, sample: Sample) -> tuple[ScoreTable, ScoreTable]:
    models, sizes, d = search.models, search.sizes, request.x.shape[1]
    scores, reasons = np.full((2, len(sizes), len(models)), np.nan), {}
    distinct = f"{len(sample.x)} distinct rows{'' if sample.whole else ' in the starting sample'}"
    for i, size in enumerate(sizes):
        for j, model in enumerate(models):
            if (outcome := search.outcome(model, size)) is None:
                reasons[model, size] = f"{size} components, but only {distinct}"
            elif outcome.flaw != SOUND:
                reasons[model, size] = _describe_flaw(outcome, request.table.schema)
            else:
                count = parameter_count(model, size, d, request.noise_share > 0)
                penalty = count * math.log(request.total_weight)
                penalty += 2 * request.total_weight * request.log_unit
                scores[:, i, j] = 2 * outcome.loglik - penalty, 2 * outcome.classified - penalty
    return (
        ScoreTable("BIC", models, sizes, scores[0], reasons),
        ScoreTable("ICL", models, sizes, scores[1], reasons),
    )


def _describe_flaw(outcome: Outcome, schema: Schema) -> str:
    if outcome.flaw == EMPTIED:
        cause = "a component lost all its rows"
    elif outcome.flaw >= COLLAPSED:
        cause = (
            f"a component collapsed onto one value of {schema.columns[outcome.flaw - COLLAPSED]}"
        )
    else:
        cause = "a covariance is singular: its component has too few rows, or dependent columns"
    return f"degenerate at step {outcome.steps}: {cause}"
