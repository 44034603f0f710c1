"""The EM loop. Many mixtures advance together, which hides Python's overhead and fills a GPU."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, indices, put, together_on_host
from arrayclust.backend.selection import Backend
from arrayclust.kernels.operands import Densities, Moments
from arrayclust.mixture.covariances import Problem, first_guess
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


def run_em(jobs: list[Job], setting: Setting) -> Iterator[tuple[int, Outcome]]:
    """Yield each job's number and outcome as it ends. A step is an M-step and then an E-step.

    The jobs are all diagonal or all full. The host waits once a step, and for an M-step's own
    iterations.
    """
    xp, tol = setting.backend.xp, setting.tol
    active = np.arange(len(jobs))
    state, data = _stack(jobs, setting)
    inner_tol, spread = (
        max(INNER_TOL * tol, TIGHTEST),
        setting.backend.asarray(setting.narrowest_spread),
    )
    solution = first_guess(data.scatter, Problem(data.count, state.present, inner_tol))
    for step in range(1, setting.max_iter + 1):
        mode = data if setting.prior is None else setting.prior.applied(data, state.strengths)
        models = [jobs[job].model for job in active]
        solution = solve(models, mode, Problem(mode.count, state.present, inner_tol), solution)
        parameters = parameters_of(
            data.count, state.noise, state.present, mode, solution.covariance
        )
        densities, usable = densities_of(parameters, setting.log_noise_density)
        flaw = flaws(data, densities, usable, spread, setting.total_weight / setting.rows)

        moments = setting.sweep(densities)
        data, shift = _summaries(densities, moments, state)
        blurred = _blurred(data, shift) & (flaw == SOUND)
        gain = xp.abs(moments.loglik - state.loglik)
        state = state._replace(noise=moments.noise, loglik=moments.loglik)
        report = together_on_host(flaw, gain, blurred, moments.loglik, moments.classified)
        flaw, gain, blurred, loglik, classified = report
        if blurred.any():
            _sharpen(
                data,
                setting.backend.asarray(np.flatnonzero(blurred)),
                densities,
                shift,
                state,
                setting,
            )
        converged = gain < tol * setting.total_weight
        ended = (flaw != SOUND) | converged | (step == setting.max_iter)
        if not ended.any():
            continue
        final = Parameters(*together_on_host(*parameters))
        for at in np.flatnonzero(ended).tolist():
            outcome = Outcome(int(flaw[at]), step)
            if flaw[at] == SOUND:
                own = _unpadded(final, at, len(jobs[active[at]].start.count))
                outcome = Outcome(SOUND, step, bool(converged[at]), loglik[at], classified[at], own)
            yield active[at], outcome
        if not (active := active[~ended]).size:
            return
        keep = setting.backend.asarray(np.flatnonzero(~ended))
        state, data, solution = _take(state, keep), _take(data, keep), _take(solution, keep)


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
