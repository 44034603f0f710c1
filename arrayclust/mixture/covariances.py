"""The M-step for the covariances of every model (Celeux and Govaert 1995).

It sees only each component's count and scatter, for F mixtures of G components at once. Scatter is
(F, G, d) along fixed axes or (F, G, d, d); volume and shape are composed in the same way for both.
A covariance that does not exist comes out as NaN or singular, for the caller to find.
"""

from typing import Any, NamedTuple

from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array
from arrayclust.backend.linalg import factor, finite_or_identity
from arrayclust.mixture.rotations import pairings, rotation

MOST_ITERATIONS = 1000


class Problem(NamedTuple):
    """`present` is (F, G): 1, or 0 where a smaller mixture is padded with copies of a component.

    Iterations stop once they gain less than `tol` in log-likelihood for each row.
    """

    count: Array
    present: Array
    tol: float

    def pooled(self, values: Array) -> Array:
        """The sum over components, keeping that axis."""
        xp = array_namespace(values)
        return xp.sum(values * _spread_over(self.present, values), axis=1, keepdims=True)


class Solution(NamedTuple):
    """`volume` (F, G) and common `axes` (F, d, d) are where the next M-step's iterations begin."""

    covariance: Array
    volume: Array
    axes: Array


def first_guess(scatter: Array, problem: Problem) -> Solution:
    xp = array_namespace(scatter)
    axes = scatter[:, 0, ...]
    if scatter.ndim == 4:
        axes = xp.linalg.eigh(finite_or_identity(problem.pooled(scatter)[:, 0, ...])[0])[1]
    return Solution(scatter, xp.ones_like(problem.count), axes)


def maximise(model: str, scatter: Array, problem: Problem, last: Solution) -> Solution:
    """The covariances of this model that maximise the expected log-likelihood."""
    xp = array_namespace(scatter)
    if model[1:] == "VE":
        return _common_axes(model, scatter, problem, last)
    if model[1:] != "EV":
        return Solution(*_volume_and_shape(model, scatter, problem, last.volume), last.axes)
    # Each component keeps its own axes, matched in order of size.
    matrices, finite = finite_or_identity(scatter)
    axes = xp.linalg.eigh(matrices)[1]
    # Unlike the eigenvalues, these are accurate when the columns' units differ widely.
    along = xp.where(finite[..., None], xp.sum(axes * (matrices @ axes), axis=-2), xp.nan)
    variances, volume = _volume_and_shape(model, along, problem, last.volume)
    return Solution((axes * variances[..., None, :]) @ axes.mT, volume, last.axes)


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


def _volume_and_shape(
    model: str, scatter: Array, problem: Problem, volume: Array
) -> tuple[Array, Array]:
    xp, count = array_namespace(scatter), problem.count
    if model[1] == "I":
        scatter = xp.broadcast_to(xp.mean(scatter, axis=-1, keepdims=True), scatter.shape)
    if model[:2] in ("EI", "EE"):
        shared = problem.pooled(scatter) / _spread_over(problem.pooled(count), scatter)
        return xp.broadcast_to(shared, scatter.shape), volume
    if model[:2] in ("VI", "VV"):
        return scatter / _spread_over(count, scatter), volume
    if model[:2] == "EV":
        size = _size(xp, scatter)
        shared = problem.pooled(size) / problem.pooled(count)
        return scatter * _spread_over(shared / size, scatter), volume
    return _equal_shape(scatter, problem, volume)


def _equal_shape(scatter: Array, problem: Problem, volume: Array) -> tuple[Array, Array]:
    """The best shape for the volumes, then the best volumes for the shape, and so on."""
    xp, count, d = array_namespace(scatter), problem.count, scatter.shape[-1]
    share = count / problem.pooled(count)
    moving = xp.ones_like(count[:, :1], dtype=xp.bool)
    source, loss = volume, xp.full_like(count[:, :1], xp.inf)
    for _ in range(MOST_ITERATIONS):
        source = xp.where(moving, volume, source)
        shape = problem.pooled(scatter / _spread_over(source, scatter))
        relative, size = _size_in_shape(xp, scatter, shape)
        volume, before = relative * size / count, loss
        loss = d / 2 * problem.pooled(share * xp.log(volume))
        moving = before - loss > problem.tol
        if not xp.any(moving):
            break
    return shape * _spread_over(volume / size, scatter), volume


def _common_axes(model: str, scatter: Array, problem: Problem, last: Solution) -> Solution:
    """Alternate the best variances along the axes with the best turn of pairs of axes.

    Neither step can lose likelihood. This is the idea of Flury and Gautschi (1986); it takes far
    fewer steps than the majorisation of Browne and McNicholas (2014) when the units differ.
    """
    xp, axes = array_namespace(scatter), last.axes
    share = (problem.count / problem.pooled(problem.count))[..., None]
    moving = xp.ones_like(problem.count[:, :1], dtype=xp.bool)[..., None]
    loss = xp.full_like(share[:, :1, :], xp.inf)

    def along(axes: Array) -> tuple[Array, Array]:
        turned = axes.mT[:, None, ...] @ scatter @ axes[:, None, ...]
        return turned, _volume_and_shape(model, xp.linalg.diagonal(turned), problem, last.volume)[0]

    turned, variances = along(axes)
    for _ in range(MOST_ITERATIONS):
        before = loss
        loss = xp.sum(problem.pooled(share * xp.log(variances)), axis=-1, keepdims=True) / 2
        moving &= before - loss > problem.tol
        if not xp.any(moving):
            break
        for pairing in pairings(scatter):
            turn = rotation(turned, problem.present[..., None] / variances, pairing)
            axes = xp.where(moving, axes @ turn, axes)
            turned, variances = along(axes)
    covariance = (axes[:, None, ...] * variances[..., None, :]) @ axes.mT[:, None, ...]
    return Solution(covariance, last.volume, axes)
