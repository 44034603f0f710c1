"""The EM loop. Many mixtures advance together, which hides Python's overhead and fills a GPU.

The E-step is a pass over the rows, wherever they are. The M-step sees only small summaries, so it
runs on the host, and a GPU is waited for once in each step.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from arrayclust.kernels.operands import Densities, Extras, Moments
from arrayclust.mixture.em.acceleration import FIRST_LIMIT, Point, jump, next_limit
from arrayclust.mixture.em.convergence import CYCLE, MEMORY, Referee, has_converged
from arrayclust.mixture.em.e_step import MixtureRows, is_shared
from arrayclust.mixture.em.records import Failure, Job, Outcome, Setting, Start
from arrayclust.mixture.model.covariances import (
    MOST_ITERATIONS,
    Covariances,
    MStep,
    has_common_axes,
)
from arrayclust.mixture.model.names import FULL, SHARED
from arrayclust.mixture.model.parameters import (
    SOUND,
    Parameters,
    flaws,
    is_flat,
    parameters_of,
    solve,
)
from arrayclust.mixture.regularisers.base import Batch
from arrayclust.numerics.axes import axes_of
from arrayclust.numerics.linalg import finite_or_identity
from arrayclust.numerics.summary import Summary, outer_like

# Moments are taken about the previous means. If a mean's squared shift exceeds this many variances,
# cancellation has cost too many digits, and the pass is repeated about the new mean.
CANCELLATION = 1e6
# An iterative M-step's tolerance, as a share of EM's; and its floor.
INNER_TOL, TIGHTEST = 1e-3, 1e-14
# One turn of common axes takes about as long as a pass over this many rows.
ROWS_PER_TURN = 2000
# No level is less likely than this, so that no row is impossible.
RAREST = 1e-10
# Under a ridge, every component counts this much more of a row, so that its mean is defined.
LEAST_COUNT = 1e-15
# A small ridge leaves ill-conditioned covariances, so changes under this share of `tol` are 0.
RIDGE_ROUNDING = 1e-4
# For the progress bar and estimates of time.
USUAL_EM_STEPS = 30


class _Step(NamedTuple):
    """One step's parameters, their likelihoods, and the summaries for the next M-step."""

    flaw: np.ndarray
    parameters: Parameters
    solution: Covariances
    whiten: np.ndarray
    loglik: np.ndarray
    classified: np.ndarray
    objective: np.ndarray
    data: Summary
    noise: np.ndarray
    counts: np.ndarray


def run_em(
    jobs: list[Job],
    rows: MixtureRows,
    setting: Setting,
    referee: Referee | None = None,
    advance: Callable[[float], object] = lambda _: None,
) -> Iterator[list[tuple[Job, Outcome | Failure]]]:
    """The jobs that end at each step, with their outcomes. A step is an M-step, then an E-step.

    The jobs are listed model by model, and are of one kind: diagonal, shared or full. The calls
    to `advance` add up to 1 for each job.
    """
    usual = min(USUAL_EM_STEPS, setting.max_iter) if setting.tol else setting.max_iter
    batch, point, solution = _stack(jobs, setting)
    objectives, scores = np.full((2, len(jobs), MEMORY), -np.inf)
    limit, path = np.full(len(jobs), FIRST_LIMIT), [point]
    now = _step(batch, point, solution, rows, setting)
    last = now.objective
    for steps in range(1, setting.max_iter + 1):
        jumped = np.zeros(len(limit), dtype=bool)
        if setting.tol and steps > CYCLE and steps % CYCLE == 1:
            point, length = jump(path, now.whiten, batch.present, limit)
            tried, jumped = _step(batch, point, now.solution, rows, setting), length > 1
            failed = jumped & ~((tried.flaw == SOUND) & (tried.objective >= now.objective))
            now, limit = _where(failed, now, tried), next_limit(limit, length, failed)
        elif steps > 1:
            now = _step(batch, path[-1], now.solution, rows, setting)
        path = [*path[1 - CYCLE :], (now.data, now.noise, now.counts)]

        value, before, last = now.objective, last, now.objective
        if setting.regulariser.has_floor and steps > 1:
            # Under a ridge the likelihood can also fall, so all its changes count as gains.
            change = np.abs(value - before)
            is_rounding = change < RIDGE_ROUNDING * setting.tol * setting.total_weight
            value = objectives[:, -1] + np.where(is_rounding, 0, change)
        objectives = np.column_stack([objectives[:, 1:], value])
        converged = has_converged(objectives, ~jumped, setting.tol * setting.total_weight)
        converged &= setting.tol > 0
        ended = finished = (now.flaw != SOUND) | converged | (steps == setting.max_iter)
        if referee is not None:
            score = (now.classified if referee.by_icl else now.loglik) - batch.penalty
            scores = np.column_stack([scores[:, 1:], score])
            ended = finished | referee.gives_up(scores, steps)
        if steps <= usual:
            advance((len(ended) + np.count_nonzero(ended) * (usual - steps)) / usual)
        if not ended.any():
            continue
        outcomes = []
        for at in np.flatnonzero(ended).tolist():
            job = jobs[batch.job[at]]
            outcome = _outcome(
                now, at, job.size, steps, converged=bool(converged[at]), finished=bool(finished[at])
            )
            outcomes.append((job, outcome))
        yield outcomes
        if ended.all():
            return
        going = batch, now, last, path, objectives, scores, limit
        batch, now, last, path, objectives, scores, limit = _take(going, np.flatnonzero(~ended))


def run_alone(job: Job, rows: MixtureRows, setting: Setting) -> Outcome | Failure:
    (((_, outcome),),) = run_em([job], rows, setting)
    return outcome


def start_from(parameters: Parameters, model: str, rows: MixtureRows, setting: Setting) -> Outcome:
    """One mixture of numbers as a fit of no steps, from which EM can resume under this model."""
    covariance, d = parameters.covariance, parameters.centre.shape[-1]
    if model in FULL and covariance.ndim == 3:
        covariance = covariance[..., None] * np.eye(d)
    elif model not in FULL and covariance.ndim == 4:
        covariance = np.linalg.diagonal(covariance)
    parameters = parameters._replace(covariance=covariance)
    densities, present = setting.densities(parameters)[0], np.ones_like(parameters.proportion)
    moments, counts = _sweep(densities, parameters.levels, rows, setting)
    groups = _summaries(densities, moments, present)
    if _needs_recentring(groups).any():
        densities = _recentred(densities, groups.residue)
        repeated, _ = _sweep(densities, parameters.levels, rows, setting)
        groups = _summaries(densities, repeated, present)
    resume = Start(_take(groups, 0), 0.0, counts[0])
    return Outcome(
        steps=0,
        converged=False,
        finished=True,
        loglik=float(moments.loglik[0]),
        classified=float(moments.classified[0]),
        parameters=parameters,
        resume=resume,
    )


def densities_together(fits: list[Outcome], setting: Setting) -> tuple[Densities, Extras | None]:
    """Fits of one kind, padded to one size for a single pass."""
    sizes = [fit.parameters.proportion.shape[1] for fit in fits]
    present = np.arange(max(sizes)) < np.array(sizes)[:, None]
    source = (np.cumsum(sizes) - sizes)[:, None] + np.arange(max(sizes)) * present

    def padded(field: tuple[np.ndarray, ...]) -> np.ndarray:
        joined = np.concatenate([own[0] for own in field])
        # A shared covariance stands once for each fit.
        return joined[source] if len(joined) == sum(sizes) else joined[:, None]

    proportion, noise, *rest = zip(*(fit.parameters for fit in fits), strict=True)
    together = Parameters(padded(proportion) * present, np.concatenate(noise), *map(padded, rest))
    return setting.densities(together)[0], setting.extras(together.levels)


def likelihoods_of(fits: list[Outcome], rows: MixtureRows, setting: Setting) -> list[Outcome]:
    """Fits of one kind from other rows, unchanged but for their likelihoods on these."""
    found, _ = rows.sweep(*densities_together(fits, setting), moments=False)
    return [
        fit._replace(converged=False, finished=False, loglik=loglik, classified=classified)
        for fit, loglik, classified in zip(fits, found.loglik, found.classified, strict=True)
    ]


def _step(
    batch: Batch, point: Point, last: Covariances, rows: MixtureRows, setting: Setting
) -> _Step:
    (data, noise, counts), present, regulariser = point, batch.present, setting.regulariser
    coding = setting.contents.coding
    levels, absent = counts[..., : coding.level_count], counts[..., coding.level_count :]
    if coding.level_count:
        levels = coding.shares(np.maximum(coding.shares(levels + np.finfo(float).tiny), RAREST))
    mode = regulariser.applied(data, absent, batch)
    # EM converges if the M-step merely improves the common axes, so that gets about the time of one
    # E-step. With tol=0 it is solved fully.
    turns = 2 + int(rows.count / ROWS_PER_TURN) if setting.tol else MOST_ITERATIONS
    inner_tol = max(INNER_TOL * setting.tol, TIGHTEST)
    m_step = MStep(mode.count, present, tol=inner_tol, turns=min(turns, MOST_ITERATIONS))
    solution = solve(batch.model.tolist(), mode, m_step, last)
    parameters = parameters_of(data.count, noise, present, mode, solution.covariance, levels)
    densities, usable = setting.densities(parameters)
    if not regulariser.is_bounded and (turning := np.flatnonzero(batch.has_common_axes)).size:
        usable[turning] &= ~is_flat(_take(mode, turning), setting.narrowest_spread)
    least = np.inf if regulariser.has_floor else setting.rows
    flaw = flaws(data, densities, usable, setting.narrowest_spread, least)

    moments, counts = _sweep(densities, levels, rows, setting)
    new = _summaries(densities, moments, present)
    if (again := np.flatnonzero(_needs_recentring(new) & (flaw == SOUND))).size:
        moved = _recentred(_take(densities, again), new.residue[again])
        repeated, _ = _sweep(moved, levels[again], rows, setting)
        exact = _summaries(moved, repeated, present[again])
        for field, values in zip(new, exact, strict=True):
            field[again] = values
    if counts.size:
        counts = np.where(present[..., None], counts, counts[:, :1])
    return _Step(
        flaw=flaw,
        parameters=parameters,
        solution=solution,
        whiten=densities.whiten,
        loglik=moments.loglik,
        classified=moments.classified,
        objective=moments.loglik + regulariser.log_density(densities, batch),
        data=new,
        noise=moments.noise,
        counts=counts,
    )


def _sweep(
    densities: Densities, levels: np.ndarray, rows: MixtureRows, setting: Setting
) -> tuple[Moments, np.ndarray]:
    moments, counts = rows.sweep(densities, setting.extras(levels))
    if setting.contents.blur.any():
        moments = moments._replace(
            second=setting.contents.blurred(moments.second, moments.count, counts)
        )
    if setting.regulariser.has_floor:
        moments = moments._replace(count=moments.count + LEAST_COUNT)
    return moments, counts


def _summaries(densities: Densities, moments: Moments, present: np.ndarray) -> Summary:
    """From moments about the components' centres, to means and scatter; padded again."""
    source = np.arange(len(present))[:, None], np.arange(present.shape[1]) * (present > 0)
    first, second = moments.first, moments.second
    count, centre = moments.count[source], densities.centre[source]
    shift = first[source] / count[..., None]
    if is_shared(densities):
        return Summary(count, centre, shift, second - (first.mT @ shift)[:, None])
    scatter = second[source] - outer_like(first[source], shift, second.ndim == 4)
    return Summary(count, centre, shift, scatter)


def _needs_recentring(data: Summary) -> np.ndarray:
    squares = np.linalg.diagonal(data.scatter) if data.scatter.ndim == 4 else data.scatter
    return np.any(data.count[..., None] * data.residue**2 > CANCELLATION * squares, axis=(1, 2))


def _recentred(densities: Densities, shift: np.ndarray) -> Densities:
    """The same densities, about centres that have moved by `shift`."""
    centre, whiten = densities.centre + shift, densities.whiten
    moved = centre - densities.centre
    lost = (whiten @ moved[..., None])[..., 0] if whiten.ndim == 4 else whiten * moved
    return densities._replace(centre=centre, bias=densities.bias - lost)


def _stack(jobs: list[Job], setting: Setting) -> tuple[Batch, Point, Covariances]:
    models, sizes = [job.model for job in jobs], [job.size for job in jobs]
    present = np.arange(max(sizes)) < np.array(sizes)[:, None]
    padded = map(_padded, jobs, np.arange(max(sizes)) * present)
    groups, counts, volume, axes = zip(*padded, strict=True)
    data = Summary(*map(np.stack, zip(*groups, strict=True)))
    noise = np.array([job.start.noise for job in jobs], dtype=float)
    batch = Batch(
        job=np.arange(len(jobs)),
        model=np.array(models),
        has_common_axes=np.array([has_common_axes(model) for model in models]),
        own_spreads=np.array(["V" in model for model in models]),
        own_shapes=np.array([model[1] == "V" for model in models]),
        present=present.astype(float),
        strengths=setting.regulariser.strengths(models, sizes),
        penalty=np.array([job.penalty for job in jobs], dtype=float),
    )
    point = data, noise, np.stack(counts)
    return batch, point, Covariances(data.scatter, np.stack(volume), np.stack(axes))


def _padded(job: Job, source: np.ndarray) -> tuple[Summary, np.ndarray, np.ndarray, np.ndarray]:
    """The job's groups with the scatter that its model reads, their counts, and a first guess."""
    (count, centre, residue, scatter), _, counts, volume, axes = job.start
    if job.model == SHARED:
        own = scatter.sum(axis=0, keepdims=True)
    elif job.model not in FULL and scatter.ndim == 3:
        own = np.linalg.diagonal(scatter)[source]
    else:
        own = scatter[source]
    if not has_common_axes(job.model):
        axes = np.zeros_like(own[0])
    elif axes is None:
        axes = axes_of(finite_or_identity(scatter.sum(axis=0))[0]).axes
    groups = Summary(count[source], centre[source], residue[source], own)
    return groups, counts[source], np.ones(len(source)) if volume is None else volume[source], axes


def _outcome(
    now: _Step, at: int, size: int, steps: int, *, converged: bool, finished: bool
) -> Outcome | Failure:
    if now.flaw[at] != SOUND:
        return Failure(int(now.flaw[at]), steps)
    fields = (x[at : at + 1, :size] if x.ndim > 1 else x[at : at + 1] for x in now.parameters)
    parameters = Parameters(*(field.copy() for field in fields))
    groups = Summary(*(field[at, :size].copy() for field in now.data))
    resume = Start(
        groups=groups,
        noise=float(now.noise[at]),
        counts=now.counts[at, :size].copy(),
        volume=now.solution.volume[at, :size].copy(),
        axes=now.solution.axes[at].copy(),
    )
    return Outcome(
        steps=steps,
        converged=converged,
        finished=finished,
        loglik=float(now.loglik[at]),
        classified=float(now.classified[at]),
        parameters=parameters,
        resume=resume,
    )


def _rebuilt(like: Any, fields: Iterator[Any]) -> Any:
    return type(like)(*fields) if hasattr(like, "_fields") else type(like)(fields)


def _take(bundle: Any, which: np.ndarray | int) -> Any:
    """Some of the mixtures, from arrays or nested tuples and lists of them."""
    if isinstance(bundle, np.ndarray):
        return bundle[which]
    return _rebuilt(bundle, (_take(field, which) for field in bundle))


def _where(mask: np.ndarray, a: Any, b: Any) -> Any:
    """Each mixture from `a` where `mask` is true, and otherwise from `b`."""
    if not mask.any():
        return b
    if isinstance(a, np.ndarray):
        return np.where(mask.reshape(-1, *[1] * (a.ndim - 1)), a, b)
    return _rebuilt(a, (_where(mask, *pair) for pair in zip(a, b, strict=True)))
