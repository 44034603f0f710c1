"""Mixture parameters: from the M-step to densities, and when they are degenerate."""

import math
from itertools import groupby
from typing import NamedTuple

import numpy as np
from array_api_compat import device

from arrayclust.backend.arrays import Array, two_sum
from arrayclust.backend.namespace import array_namespace
from arrayclust.kernels.operands import Densities
from arrayclust.mixture.model.covariances import Covariances, MStep, maximise
from arrayclust.numerics.linalg import factor
from arrayclust.numerics.summary import Summary, outer_like
from arrayclust.table.scaling import Scaling

# A spread of this share of the values themselves is only their rounding.
VALUE_ROUNDING = 8 * 2.0**-52
# A component with less than this share of an average row has lost them all.
EMPTY = 1e-8
# Why a fit is degenerate. A collapse in column j is coded as COLLAPSED + j.
SOUND, EMPTIED, SINGULAR, COLLAPSED = range(4)


class Parameters(NamedTuple):
    """F mixtures; the means are `centre` + `residue`.

    `covariance` may be only the diagonals, or (F, 1, d, d) where the components share it.
    `levels` (F, G, L) are the probabilities of the categories' levels.
    """

    proportion: Array
    noise: Array
    centre: Array
    residue: Array
    covariance: Array
    levels: Array


def solve(models: list[str], data: Summary, m_step: MStep, last: Covariances) -> Covariances:
    """The covariances of mixtures that are listed model by model."""
    xp, parts, start = array_namespace(data.count), [], 0
    for model, same in groupby(models):
        rows = slice(start, start := start + len(list(same)))
        own = m_step._replace(count=m_step.count[rows, :], present=m_step.present[rows, :])
        parts.append(
            maximise(
                model, data.scatter[rows, ...], own, Covariances(*(x[rows, ...] for x in last))
            )
        )
    return Covariances(*(xp.concat(field) for field in zip(*parts, strict=True)))


def parameters_of(
    count: Array, noise: Array, present: Array, data: Summary, covariance: Array, levels: Array
) -> Parameters:
    xp = array_namespace(count)
    total = xp.sum(count * present, axis=1) + noise
    if covariance.ndim == 4:
        covariance = (covariance + covariance.mT) / 2
    mean = two_sum(data.centre, data.residue)
    return Parameters(count * present / total[:, None], noise / total, *mean, covariance, levels)


def unscaled(parameters: Parameters, scaling: Scaling | None) -> Parameters:
    """Parameters on the host, from the scaled columns back to the original ones."""
    if scaling is None:
        return parameters
    spread, covariance = scaling.spread, parameters.covariance
    offset = (parameters.centre + parameters.residue) * spread + scaling.residue
    covariance = covariance * outer_like(spread, spread, covariance.ndim == 4)
    return Parameters(
        *parameters[:2], *two_sum(scaling.centre, offset), covariance, parameters.levels
    )


def densities_of(
    parameters: Parameters, log_noise_density: float, blur: np.ndarray
) -> tuple[Densities, Array]:
    """The mixtures ready to evaluate, and an (F, G) mask of the invertible covariances.

    The log densities are averaged over the `blur` of each number.
    """
    proportion, noise, centre, residue, covariance, _ = parameters
    xp, d = array_namespace(centre), centre.shape[-1]
    if covariance.ndim == 4:
        whiten, log_determinant, usable = factor(covariance)
        bias = (whiten @ residue[..., None])[..., 0]
    else:
        whiten, log_determinant = 1 / xp.sqrt(covariance), xp.sum(xp.log(covariance), axis=-1)
        bias, usable = whiten * residue, xp.isfinite(log_determinant)
    constant = xp.log(proportion) - (log_determinant + d * math.log(2 * math.pi)) / 2
    if blur.any():
        squares = whiten * whiten * xp.asarray(blur, device=device(whiten))
        constant -= xp.sum(squares, axis=(2, 3) if covariance.ndim == 4 else 2) / 2
    return Densities(centre, whiten, bias, constant, xp.log(noise) + log_noise_density), usable


def usual_log_densities(parameters: Parameters, starts: np.ndarray) -> np.ndarray:
    """For one mixture on the host, about what each column adds to a usual row's log density.

    `starts` are the numbers of the categories' first levels.
    """
    covariance, levels = parameters.covariance[0], parameters.levels[0]
    variances = np.linalg.diagonal(covariance) if covariance.ndim == 3 else covariance
    numbers = np.broadcast_to(-np.log(2 * np.pi * np.e * variances) / 2, parameters.centre[0].shape)
    categories = np.add.reduceat(levels * np.log(levels), starts, axis=1)
    return np.average(np.hstack([numbers, categories]), 0, parameters.proportion[0])


def is_flat(data: Summary, narrowest: Array) -> Array:
    """(F, G): the components that have over d + 1 rows, and yet lie in a hyperplane.

    Common axes can align with it, so the likelihood is unbounded. They turn too slowly for the
    covariance to become singular in time, so the scatter is tested instead.
    """
    xp, d = array_namespace(data.count), data.centre.shape[-1]
    on_one_value = xp.any(_on_one_value(data, _floor(data.centre, narrowest)), axis=-1)
    return (on_one_value | ~factor(data.scatter).usable) & (data.count > d + 1)


def _floor(centre: Array, narrowest: Array) -> Array:
    xp = array_namespace(centre)
    return xp.maximum(VALUE_ROUNDING * xp.abs(centre), narrowest)


def _on_one_value(data: Summary, floor: Array) -> Array:
    xp, full = array_namespace(floor), data.scatter.ndim == 4
    variance = (xp.linalg.diagonal(data.scatter) if full else data.scatter) / data.count[..., None]
    return variance <= floor * floor


def flaws(
    data: Summary, densities: Densities, usable: Array, narrowest: Array, rows: float
) -> Array:
    """For each mixture, `SOUND` or why its likelihood is unbounded. No test depends on units.

    Collapse is judged against the rounding of the values and not against the table's spread,
    because tight groups can lie any distance apart.
    """
    xp, whiten, full = array_namespace(usable), densities.whiten, densities.whiten.ndim == 4
    least = EMPTY * xp.max(data.count, axis=1, keepdims=True) / rows
    has_rows, floor = xp.all(data.count > least, axis=1), _floor(densities.centre, narrowest)
    if not floor.shape[-1]:
        return xp.where(has_rows, xp.zeros_like(has_rows, dtype=xp.int64) + SOUND, EMPTIED)
    too_narrow = (xp.linalg.diagonal(whiten) if full else whiten) * floor >= 1
    bad = ~usable | xp.any(too_narrow, axis=-1)
    flat = xp.any(_on_one_value(data, floor), axis=1)
    column = xp.argmax(xp.astype(flat, xp.int8), axis=1)
    cause = xp.where(xp.any(flat, axis=1), COLLAPSED + column, SINGULAR)
    cause = xp.where(xp.any(bad, axis=1), cause, SOUND)
    return xp.where(has_rows, cause, EMPTIED)
