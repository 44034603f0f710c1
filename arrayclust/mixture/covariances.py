"""The M-step for the covariances of every model (Celeux and Govaert 1995).

It sees only each component's count and scatter, for F mixtures of G components at once. Scatter is
(F, G, d) along fixed axes or (F, G, d, d); volume and shape are composed in the same way for both.
A covariance that does not exist comes out as NaN or singular, for the caller to find.
"""

from typing import Any, NamedTuple

from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, filled, is_on_host
from arrayclust.backend.axes import axes_of
from arrayclust.backend.linalg import factor, finite_or_identity
from arrayclust.backend.waits import surely
from arrayclust.mixture.rotations import pairings, rotation

MOST_ITERATIONS = 1000


class Problem(NamedTuple):
    """`present` is (F, G): 1, or 0 where a smaller mixture is padded with copies of a component.

    Iterations stop once they gain less than `tol` in log-likelihood for each row. On a GPU, which
    cannot be asked that without a wait, exactly `blind` iterations run, and settled fits sit out.
    Likewise, principal axes are found there to a set `depth`.
    """

    count: Array
    present: Array
    tol: float
    blind: int = MOST_ITERATIONS
    depth: int = 0

    def iterations(self) -> range:
        return range(MOST_ITERATIONS if is_on_host(self.count) else self.blind)

    def pooled(self, values: Array) -> Array:
        """The sum over components, keeping that axis."""
        xp = array_namespace(values)
        return xp.sum(values * _spread_over(self.present, values), axis=1, keepdims=True)


class Solution(NamedTuple):
    """`volume` (F, G) and common `axes` (F, d, d) are where the next M-step's iterations begin.

    A fit is `unsettled` (F, 1) if it needs more than the iterations it has `spent` (F, 1). Given
    the same scatter again, it goes on as if it had never stopped. If it has spent none, it needs
    more depth.
    """

    covariance: Array
    volume: Array
    axes: Array
    unsettled: Array
    spent: Array


def first_guess(scatter: Array, problem: Problem) -> Solution:
    xp = array_namespace(scatter)
    axes = scatter[:, 0, ...]
    if scatter.ndim == 4:
        axes = axes_of(finite_or_identity(problem.pooled(scatter)[:, 0, ...])[0]).axes
    unsettled, spent = (filled((scatter.shape[0], 1), value, scatter) for value in (False, 0))
    return Solution(scatter, xp.ones_like(problem.count), axes, unsettled, spent)


def maximise(model: str, scatter: Array, problem: Problem, last: Solution) -> Solution:
    """The covariances of this model that maximise the expected log-likelihood."""
    if model[1:] == "VE":
        return _common_axes(model, scatter, problem, last)
    if model[1:] != "EV":
        return _volume_and_shape(model, scatter, problem, last)
    return _own_axes(model, scatter, problem, last)


def _own_axes(model: str, scatter: Array, problem: Problem, last: Solution) -> Solution:
    """Each component keeps its own axes, matched in order of size."""
    xp, (matrices, finite) = array_namespace(scatter), finite_or_identity(scatter)
    along, axes, rough = axes_of(matrices, None if is_on_host(scatter) else problem.depth)
    last = last._replace(unsettled=last.unsettled & (last.spent > 0))
    found = _volume_and_shape(model, xp.where(finite[..., None], along, xp.nan), problem, last)
    rough = xp.any(rough, axis=1, keepdims=True)
    return Solution(
        (axes * found.covariance[..., None, :]) @ axes.mT,
        xp.where(rough, last.volume, found.volume),
        last.axes,
        found.unsettled | rough,
        xp.where(rough, 0, found.spent),
    )


def _spread_over(numbers: Array, like: Array) -> Array:
    return numbers[(..., *[None] * (like.ndim - numbers.ndim))]


def _size(xp: Any, scatter: Array) -> Array:
    """The d-th root of the determinant, by logarithms, which stay in range."""
    if scatter.ndim == 3:
        return xp.exp(xp.mean(xp.log(scatter), axis=-1))
    _, log_determinant, usable = factor(scatter)
    return xp.where(usable, xp.exp(log_determinant / scatter.shape[-1]), xp.nan)


def _size_in_shape(xp: Any, scatter: Array, shape: Array) -> tuple[Array, Array]:
    """The trace of scatter / shape over d, and the size of `shape`."""
    if scatter.ndim == 3:
        return xp.mean(scatter / shape, axis=-1), _size(xp, shape)
    d = scatter.shape[-1]
    whiten, log_determinant, usable = factor(shape)
    size = xp.where(usable, xp.exp(log_determinant / d), xp.nan)
    return xp.sum(scatter * (whiten.mT @ whiten), axis=(-2, -1)) / d, size


def _volume_and_shape(model: str, scatter: Array, problem: Problem, last: Solution) -> Solution:
    if model[:2] == "VE":
        return _equal_shape(scatter, problem, last)
    return last._replace(covariance=_closed_form(model, scatter, problem))


def _closed_form(model: str, scatter: Array, problem: Problem) -> Array:
    xp, count = array_namespace(scatter), problem.count
    if model[1] == "I":
        scatter = xp.broadcast_to(xp.mean(scatter, axis=-1, keepdims=True), scatter.shape)
    if model[0] == "V":
        return scatter / _spread_over(count, scatter)
    if model[1] == "V":
        size = _size(xp, scatter)
        shared = problem.pooled(size) / problem.pooled(count)
        return scatter * _spread_over(shared / size, scatter)
    shared = problem.pooled(scatter) / _spread_over(problem.pooled(count), scatter)
    return xp.broadcast_to(shared, scatter.shape)


class _Descent:
    """Which fits are still `moving` down their loss, and the iterations that each has `spent`."""

    def __init__(self, problem: Problem, last: Solution, loss: Array) -> None:
        self.xp, self.tol, self.loss = array_namespace(loss), problem.tol, loss
        self.spent = self.xp.where(last.unsettled, last.spent, 0)
        self.moving = self.xp.ones_like(last.unsettled)

    def has_ended(self, loss: Array) -> bool:
        """Take an iteration's loss. Whether all the fits are known to have settled."""
        self.spent = self.spent + self.xp.astype(self.moving, self.spent.dtype)
        self.moving &= (self.loss - loss > self.tol) & (self.spent < MOST_ITERATIONS)
        self.loss = loss
        return surely(~self.xp.any(self.moving))


def _equal_shape(scatter: Array, problem: Problem, last: Solution) -> Solution:
    """The best shape for the volumes, then the best volumes for the shape, and so on."""
    xp, count, d = array_namespace(scatter), problem.count, scatter.shape[-1]
    share = count / problem.pooled(count)

    def loss(volume: Array) -> Array:
        return d / 2 * problem.pooled(share * xp.log(volume))

    source = volume = last.volume
    descent = _Descent(problem, last, xp.where(last.unsettled, loss(volume), xp.inf))
    for _ in problem.iterations():
        source = xp.where(descent.moving, volume, source)
        shape = problem.pooled(scatter / _spread_over(source, scatter))
        relative, size = _size_in_shape(xp, scatter, shape)
        volume = relative * size / count
        if descent.has_ended(loss(volume)):
            break
    covariance = shape * _spread_over(volume / size, scatter)
    return Solution(covariance, volume, last.axes, descent.moving, descent.spent)


def _common_axes(model: str, scatter: Array, problem: Problem, last: Solution) -> Solution:
    """Alternate the best variances along the axes with the best turn of pairs of axes.

    Neither step can lose likelihood. This is the idea of Flury and Gautschi (1986); it takes far
    fewer steps than the majorisation of Browne and McNicholas (2014) when the units differ.
    """
    xp, axes = array_namespace(scatter), last.axes
    share = (problem.count / problem.pooled(problem.count))[..., None]

    def along(axes: Array) -> tuple[Array, Array]:
        turned = axes.mT[:, None, ...] @ scatter @ axes[:, None, ...]
        return turned, _closed_form(model, xp.linalg.diagonal(turned), problem)

    def loss(variances: Array) -> Array:
        return xp.sum(problem.pooled(share * xp.log(variances)), axis=-1) / 2

    turned, variances = along(axes)
    descent = _Descent(problem, last, loss(variances))
    descent.moving = descent.loss < xp.inf
    for _ in problem.iterations():
        for pairing in pairings(scatter):
            turn = rotation(turned, problem.present[..., None] / variances, pairing)
            axes = xp.where(descent.moving[..., None], axes @ turn, axes)
            turned, variances = along(axes)
        if descent.has_ended(loss(variances)):
            break
    covariance = (axes[:, None, ...] * variances[..., None, :]) @ axes.mT[:, None, ...]
    return Solution(covariance, last.volume, axes, descent.moving, descent.spent)
