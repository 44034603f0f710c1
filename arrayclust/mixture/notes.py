"""What a user should be told about the winning mixture."""

import math
from collections.abc import Iterator

import numpy as np

from arrayclust.common.notes import Note, Topic
from arrayclust.mixture.bic_table import ScoreTable
from arrayclust.mixture.inputs.request import Request
from arrayclust.mixture.model.names import CLASSES, fitted_as, parameter_count
from arrayclust.mixture.search.leaderboard import ScoredFit
from arrayclust.mixture.search.state import Search


def notes_on(fit: ScoredFit, search: Search, scores: ScoreTable, *, labels_used: int) -> list[Note]:
    notes = []
    if not fit.outcome.converged and search.setting.tol:
        text = f"The best fit had not converged after {fit.outcome.steps} steps. Raise max_iter."
        notes.append(Note(Topic.CONVERGENCE, text))
    notes += [Note(Topic.SIZE, text) for text in _on_size(fit.cell.size, search.request, scores)]
    if flaw := _on_components(fit, search.request, labels_used):
        notes.append(Note(Topic.COMPONENTS, flaw))
    return notes


def _on_size(size: int, request: Request, scores: ScoreTable) -> Iterator[str]:
    opening = f"The best fit has {size} component{'' if size == 1 else 's'}"
    larger = [other for other in request.sizes if other > size]
    if not larger and len(request.sizes) > 1:
        advice = (
            "a group that is not normal takes several, so see which have no valley between them"
        )
        if request.total_weight > 2 * request.x.shape[0]:
            advice = "weights count as rows, so if they weigh a sample, divide them by their mean"
        elif request.is_unjudged:
            advice = "a count or a skewed column alone takes many, so first try types='auto'"
        yield f"{opening}, the largest size tried. Try more. But {advice}."
    elif larger and all((model, larger[0]) in scores.reasons for model in scores.models):
        yield (
            f"{opening}, but every fit with {larger[0]} failed "
            f"({scores.reasons[scores.models[0], larger[0]]}), so BIC could not judge more."
        )
    coding = request.coding
    if not coding.d:
        parameters = parameter_count(fitted_as(CLASSES, size), size, 0, levels=coding.free_levels)
        if parameters > (free := math.prod(coding.sizes.tolist()) - 1):
            yield (
                f"{opening} and {parameters} parameters, but the table has only {free} free "
                "cells, so other classes would fit it as well. Ask for fewer, or add columns."
            )


def _on_components(fit: ScoredFit, request: Request, labels_used: int) -> str | None:
    rows = fit.outcome.parameters.proportion[0] * request.total_weight
    if labels_used < len(rows):
        return (
            f"The best fit has {len(rows)} components but labels rows with only {labels_used}. "
            "The others describe the shape of a group, or are left from a poor start."
        )
    if (single := np.count_nonzero(rows < 1.5)) > 1:
        return (
            f"The best fit has {single} components of one row each. Unless those are outliers, "
            "there are too few rows for it: try prior=True or noise=True."
        )
    if fit.overfitted:
        return (
            "The best fit has components with too few rows to fix their parameters, and so has "
            "every other. Try fewer components, simpler models or prior=True."
        )
    return None
