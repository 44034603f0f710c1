"""Mixture parameters: from the M-step to densities, and when they are degenerate."""

import math
from itertools import groupby
from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import two_sum
from arrayclust.kernels.operands import Densities
from arrayclust.mixture.covariances import Problem, Solution, maximise
from arrayclust.numerics.linalg import factor
from arrayclust.numerics.summary import Summary, outer_like
from arrayclust.table.scaling import Scaling

# A spread of this share of the values themselves is only their rounding.
ROUNDING = 8 * 2.0**-52
# A component with less than this share of an average row has lost them all.
EMPTY = 1e-8
# Why a fit is degenerate. A collapse in column j is coded as COLLAPSED + j.
SOUND, EMPTIED, SINGULAR, COLLAPSED = range(4)


class Parameters(NamedTuple):
    """F mixtures; the means are `centre` + `residue`.

    `covariance` may be only the diagonals, or (F, 1, d, d) where the components share it.
    """

    proportion: np.ndarray
    noise: np.ndarray
    centre: np.ndarray
    residue: np.ndarray
    covariance: np.ndarray


def diagonals(matrices: np.ndarray) -> np.ndarray:
    """(F, G, d), from matrices that are (F, G, d, d) or are only their diagonals already."""
    return np.linalg.diagonal(matrices) if matrices.ndim == 4 else matrices


def whitened(whiten: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each component's vector times its `whiten`, which is a matrix or only its diagonal."""
    return (whiten @ vectors[..., None])[..., 0] if whiten.ndim == 4 else whiten * vectors


def solve(models: list[str], data: Summary, problem: Problem, last: Solution) -> Solution:
    """The covariances of mixtures that are listed model by model."""
    parts, start = [], 0
    for model, same in groupby(models):
        rows = slice(start, start := start + len(list(same)))
        own = problem._replace(count=problem.count[rows], present=problem.present[rows])
        parts.append(maximise(model, data.scatter[rows], own, Solution(*(x[rows] for x in last))))
    return Solution(*(np.concat(field) for field in zip(*parts, strict=True)))


def parameters_of(
    count: np.ndarray, noise: np.ndarray, present: np.ndarray, data: Summary, covariance: np.ndarray
) -> Parameters:
    total = np.sum(count * present, axis=1) + noise
    if covariance.ndim == 4:
        covariance = (covariance + covariance.mT) / 2
    mean = two_sum(data.centre, data.residue)
    return Parameters(count * present / total[:, None], noise / total, *mean, covariance)


def unscaled(parameters: Parameters, scaling: Scaling | None) -> Parameters:
    """Parameters on the host, from the scaled columns back to the original ones."""
    if scaling is None:
        return parameters
    spread, covariance = scaling.spread, parameters.covariance
    offset = (parameters.centre + parameters.residue) * spread + scaling.residue
    covariance = covariance * outer_like(spread, spread, covariance.ndim == 4)
    return Parameters(*parameters[:2], *two_sum(scaling.centre, offset), covariance)


def densities_of(parameters: Parameters, log_noise_density: float) -> tuple[Densities, np.ndarray]:
    """The mixtures ready to evaluate, and an (F, G) mask of the invertible covariances."""
    proportion, noise, centre, residue, covariance = parameters
    d = centre.shape[-1]
    if covariance.ndim == 4:
        whiten, log_determinant, usable = factor(covariance)
    else:
        whiten, log_determinant = 1 / np.sqrt(covariance), np.sum(np.log(covariance), axis=-1)
        usable = np.isfinite(log_determinant)
    bias = whitened(whiten, residue)
    constant = np.log(proportion) - (log_determinant + d * math.log(2 * math.pi)) / 2
    return Densities(centre, whiten, bias, constant, np.log(noise) + log_noise_density), usable


def is_flat(data: Summary, narrowest: np.ndarray) -> np.ndarray:
    """(F, G): the components that have over d + 1 rows, and yet lie in a hyperplane.

    Common axes can align with it, so the likelihood is unbounded. They turn too slowly for the
    covariance to become singular in time, so the scatter is tested instead.
    """
    d = data.centre.shape[-1]
    on_one_value = np.any(_on_one_value(data, _floor(data.centre, narrowest)), axis=-1)
    return (on_one_value | ~factor(data.scatter).usable) & (data.count > d + 1)


def _floor(centre: np.ndarray, narrowest: np.ndarray) -> np.ndarray:
    return np.maximum(ROUNDING * np.abs(centre), narrowest)


def _on_one_value(data: Summary, floor: np.ndarray) -> np.ndarray:
    variance = diagonals(data.scatter) / data.count[..., None]
    return variance <= floor * floor


def flaws(
    data: Summary, densities: Densities, usable: np.ndarray, narrowest: np.ndarray, rows: int
) -> np.ndarray:
    """For each mixture, `SOUND` or why its likelihood is unbounded. No test depends on units.

    Collapse is judged against the rounding of the values and not against the table's spread,
    because tight groups can lie any distance apart.
    """
    floor = _floor(densities.centre, narrowest)
    too_narrow = diagonals(densities.whiten) * floor >= 1
    bad = ~usable | np.any(too_narrow, axis=-1)
    flat = np.any(_on_one_value(data, floor), axis=1)
    column = np.argmax(flat, axis=1)
    cause = np.where(np.any(flat, axis=1), COLLAPSED + column, SINGULAR)
    cause = np.where(np.any(bad, axis=1), cause, SOUND)
    least = EMPTY * np.max(data.count, axis=1, keepdims=True) / rows
    return np.where(np.all(data.count > least, axis=1), cause, EMPTIED)
