"""The EM loop. Many mixtures advance together, which hides Python's overhead and fills a GPU."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, indices, put, together_on_host
from arrayclust.backend.selection import Backend
from arrayclust.kernels.operands import Densities, Moments
from arrayclust.mixture.covariances import MOST_ITERATIONS, Problem, first_guess
from arrayclust.mixture.parameters import (
    SOUND,
    Parameters,
    densities_of,
    flaws,
    parameters_of,
    solve,
)
from arrayclust.mixture.prior import Prior
from arrayclust.table.summary import Summary, outer_like

# Moments about the last means are taken again if a mean moved so far that this many times the
# variance had to cancel.
CANCELLATION = 1e6
# An M-step's own iterations run this much tighter than EM's, down to rounding.
INNER_TOL, TIGHTEST = 1e-2, 1e-14
# How many of them a GPU runs in the first step. Later steps go by the one before.
FIRST_BLIND = 8

Bundle = TypeVar("Bundle", bound=tuple[Any, ...])


class Job(NamedTuple):
    """One mixture to fit: its model, a summary of each starting group, and the noise's count."""

    model: str
    start: Summary
    noise: float


class Outcome(NamedTuple):
    """`parameters` are on the host, for one mixture; None if there is a `flaw`."""

    flaw: int
    steps: int
    converged: bool = False
    loglik: float = np.nan
    classified: float = np.nan
    parameters: Parameters | None = None


@dataclass(frozen=True)
class Setting:
    """What all the fits of a search share. `sweep` is one pass over all the rows."""

    sweep: Callable[[Densities], Moments]
    backend: Backend
    total_weight: float
    rows: int
    narrowest_spread: np.ndarray
    prior: Prior | None
    log_noise_density: float
    tol: float
    max_iter: int


class _State(NamedTuple):
    """`source` maps a padded component to the one that it copies."""

    present: Array
    source: Array
    strengths: Array
    noise: Array
    loglik: Array


def run_em(jobs: list[Job], setting: Setting, on_end: Callable[[Job], object]) -> list[Outcome]:
    """Each job's outcome. A step is an M-step and then an E-step, which is one pass over the rows.

    The jobs are all diagonal or all full. The host waits once for each pass. A fit whose M-step is
    still unsettled then has sat the pass out, and goes on with that M-step.
    """
    xp, tol, place = setting.backend.xp, setting.tol, setting.backend.asarray
    active, steps = np.arange(len(jobs)), np.zeros(len(jobs), dtype=int)
    state, data = _stack(jobs, setting)
    inner_tol, spread = max(INNER_TOL * tol, TIGHTEST), place(setting.narrowest_spread)
    solution = first_guess(data.scatter, Problem(data.count, state.present, inner_tol))
    blind, depth = {job.model: FIRST_BLIND for job in jobs}, 0
    outcomes: dict[int, Outcome] = {}
    finals: list[Parameters] = []
    while active.size:
        mode = data if setting.prior is None else setting.prior.applied(data, state.strengths)
        models = [jobs[job].model for job in active]
        problem = Problem(mode.count, state.present, inner_tol, depth=depth)
        solution = solve(models, mode, problem, solution, blind)
        parameters = parameters_of(
            data.count, state.noise, state.present, mode, solution.covariance
        )
        densities, usable = densities_of(parameters, setting.log_noise_density)
        flaw = flaws(data, densities, usable, spread, setting.total_weight / setting.rows)

        # Kernels skip components with a constant of -inf.
        constant = xp.where(solution.unsettled, -xp.inf, densities.constant)
        moments = setting.sweep(densities._replace(constant=constant))
        new, shift = _summaries(densities, moments, state)
        unsettled, spent = solution.unsettled[:, 0], solution.spent[:, 0]
        blurred = _blurred(new, shift) & (flaw == SOUND) & ~unsettled
        gain = xp.abs(moments.loglik - state.loglik)
        flaw, gain, blurred, loglik, classified, unsettled, spent = together_on_host(
            flaw, gain, blurred, moments.loglik, moments.classified, unsettled, spent
        )
        if blurred.any():
            _sharpen(new, place(np.flatnonzero(blurred)), densities, shift, state, setting)
        if unsettled.any():
            old = (*data, state.noise, state.loglik)
            _restore((*new, moments.noise, moments.loglik), old, place(np.flatnonzero(unsettled)))
        data, state = new, state._replace(noise=moments.noise, loglik=moments.loglik)

        steps[active] += unsettled == 0
        converged = gain < tol * setting.total_weight
        ended = (flaw != SOUND) | converged | (steps[active] == setting.max_iter)
        ended &= unsettled == 0
        blind = _next_blind(models, np.where(ended, 0, spent), unsettled > 0)
        depth = 2 * depth + 2 if (unsettled > spent).any() else depth
        if not ended.any():
            continue
        for at, job in zip(np.flatnonzero(ended), active[ended].tolist(), strict=True):
            found = (bool(converged[at]), loglik[at], classified[at]) if flaw[at] == SOUND else ()
            outcomes[job] = Outcome(int(flaw[at]), int(steps[job]), *found)
            on_end(jobs[job])
        finals.append(_take(parameters, place(np.flatnonzero(ended))))
        active, keep = active[~ended], place(np.flatnonzero(~ended))
        state, data, solution = _take(state, keep), _take(data, keep), _take(solution, keep)
    return _with_parameters(jobs, outcomes, finals)


def _with_parameters(
    jobs: list[Job], outcomes: dict[int, Outcome], finals: list[Parameters]
) -> list[Outcome]:
    """Fetch the parameters, which are in the order in which the fits ended, with one wait."""
    xp = array_namespace(finals[0].centre)
    final = Parameters(*together_on_host(*map(xp.concat, zip(*finals, strict=True))))
    for at, (job, outcome) in enumerate(outcomes.items()):
        if outcome.flaw == SOUND:
            own = _unpadded(final, at, len(jobs[job].start.count))
            outcomes[job] = outcome._replace(parameters=own)
    return [outcomes[job] for job in range(len(jobs))]


def _restore(new: tuple[Array, ...], old: tuple[Array, ...], which: Array) -> None:
    for target, values in zip(new, old, strict=True):
        put(target, which, array_namespace(which).take(values, which, axis=0))


def _next_blind(models: list[str], spent: np.ndarray, unsettled: np.ndarray) -> dict[str, int]:
    """For each model, as many iterations as its slowest fit has had, or twice that if it is not
    done. Each M-step starts from the last, so the number seldom grows."""
    blind = dict.fromkeys(models, 1)
    for model, wanted in zip(models, (spent * (1 + unsettled)).tolist(), strict=True):
        blind[model] = min(max(blind[model], int(wanted)), MOST_ITERATIONS)
    return blind


def _stack(jobs: list[Job], setting: Setting) -> tuple[_State, Summary]:
    sizes = [len(job.start.count) for job in jobs]
    present = np.arange(max(sizes)) < np.array(sizes)[:, None]
    source = np.arange(max(sizes)) * present
    starts = [_take(job.start, own) for job, own in zip(jobs, source, strict=True)]
    strengths = np.zeros((len(jobs), 2))
    if setting.prior is not None:
        strengths = setting.prior.strengths([job.model for job in jobs], sizes)
    noise, loglik = np.array([job.noise for job in jobs]), np.full(len(jobs), -np.inf)
    place = setting.backend.asarray
    state = _State(*map(place, (present.astype(float), source, strengths, noise, loglik)))
    return state, Summary(*(place(np.stack(field)) for field in zip(*starts, strict=True)))


def _take(bundle: Bundle, which: Array) -> Bundle:
    xp = array_namespace(which)
    return type(bundle)(*(xp.take(field, which, axis=0) for field in bundle))


def _unpadded(parameters: Parameters, at: int, size: int) -> Parameters:
    fields = (x[at : at + 1, :size] if x.ndim > 1 else x[at : at + 1] for x in parameters)
    return Parameters(*(field.copy() for field in fields))


def _blurred(data: Summary, shift: Array) -> Array:
    xp, scatter = array_namespace(shift), data.scatter
    variance = (xp.linalg.diagonal(scatter) if scatter.ndim == 4 else scatter) / data.count[
        ..., None
    ]
    return xp.any(shift * shift > CANCELLATION * variance, axis=(1, 2))


def _sharpen(
    data: Summary, which: Array, densities: Densities, shift: Array, state: _State, setting: Setting
) -> None:
    """Take some mixtures' moments again, in place, about their new means."""
    old = _take(densities, which)
    centre = old.centre + setting.backend.xp.take(shift, which, axis=0)
    moved = centre - old.centre
    lost = (old.whiten @ moved[..., None])[..., 0] if old.whiten.ndim == 4 else old.whiten * moved
    again = old._replace(centre=centre, bias=old.bias - lost)
    for field, values in zip(
        data, _summaries(again, setting.sweep(again), _take(state, which))[0], strict=True
    ):
        put(field, which, values)


def _summaries(densities: Densities, moments: Moments, state: _State) -> tuple[Summary, Array]:
    xp = array_namespace(state.source)
    fits, size = state.source.shape
    flat = xp.reshape(state.source + size * indices(fits, state.source)[:, None], (-1,))

    def padded(x: Array) -> Array:
        return xp.reshape(xp.take(xp.reshape(x, (fits * size, -1)), flat, axis=0), x.shape)

    count, first, second, centre = map(padded, (*moments[:3], densities.centre))
    shift = first / count[..., None]
    return Summary(count, centre, shift, second - outer_like(first, shift, second.ndim == 4)), shift
