"""The M-step for the covariances of every model (Celeux and Govaert 1995).

It sees only each component's count and scatter, for F mixtures of G components at once. Scatter is
(F, G, d) along fixed axes or (F, G, d, d); volume and shape are composed in the same way for both.
Under EEE it is pooled already, as (F, 1, d, d), and so is the covariance. A covariance that does
not exist comes out as NaN or singular, for the caller to find.
"""

from types import ModuleType
from typing import NamedTuple

from arrayclust.backend.arrays import Array
from arrayclust.backend.namespace import array_namespace
from arrayclust.mixture.model.rotations import best_angles, rotation
from arrayclust.numerics.axes import axes_of
from arrayclust.numerics.linalg import factor, finite_or_identity

MOST_ITERATIONS = 1000
# The search for common axes stops once a turn has been halved to this share of its angles.
SHORTEST_TURN = 2.0**-10


class MStep(NamedTuple):
    """What an M-step needs besides the scatter.

    `present` is (F, G): 1, or 0 where a smaller mixture is padded with copies of a component. VEI,
    VEE, VEV, EVE and VVE iterate, until they gain less than `tol` in log-likelihood for each row,
    or have made `turns` rotations of their common axes.
    """

    count: Array  # type: ignore[assignment]
    present: Array
    tol: float
    turns: int = MOST_ITERATIONS

    def pooled(self, values: Array) -> Array:
        """The sum over components, keeping that axis."""
        if values.shape[1] == 1:
            return values
        xp = array_namespace(values)
        return xp.sum(values * _expanded(self.present, values), axis=1, keepdims=True)


class Covariances(NamedTuple):
    """`volume` (F, G) and common `axes` (F, d, d) are where the next M-step's iterations begin."""

    covariance: Array
    volume: Array
    axes: Array


def has_common_axes(model: str) -> bool:
    """Whether the components have their own shapes along shared axes: EVE and VVE."""
    return model[1:] == "VE"


def maximise(model: str, scatter: Array, m_step: MStep, last: Covariances) -> Covariances:
    """The covariances of this model that maximise the expected log-likelihood."""
    if has_common_axes(model):
        return _common_axes(model, scatter, m_step, last)
    if model[1:] != "EV":
        return _volume_and_shape(model, scatter, m_step, last)
    return _own_axes(model, scatter, m_step, last)


def _own_axes(model: str, scatter: Array, m_step: MStep, last: Covariances) -> Covariances:
    """EEV and VEV: each component keeps its eigenvectors, paired by order of eigenvalue."""
    xp, (matrices, finite) = array_namespace(scatter), finite_or_identity(scatter)
    along, axes = axes_of(matrices)
    found = _volume_and_shape(model, xp.where(finite[..., None], along, xp.nan), m_step, last)
    return found._replace(covariance=(axes * found.covariance[..., None, :]) @ axes.mT)


def _expanded(numbers: Array, like: Array) -> Array:
    return numbers[(..., *[None] * (like.ndim - numbers.ndim))]


def _size(xp: ModuleType, scatter: Array) -> Array:
    """The d-th root of the determinant, by logarithms, which stay in range."""
    if scatter.ndim == 3:
        return xp.exp(xp.mean(xp.log(scatter), axis=-1))
    _, log_determinant, usable = factor(scatter)
    return xp.where(usable, xp.exp(log_determinant / scatter.shape[-1]), xp.nan)


def _size_in_shape(xp: ModuleType, scatter: Array, shape: Array) -> tuple[Array, Array]:
    """trace(inv(shape) @ scatter) / d, and the `_size` of `shape`."""
    if scatter.ndim == 3:
        return xp.mean(scatter / shape, axis=-1), _size(xp, shape)
    d = scatter.shape[-1]
    whiten, log_determinant, usable = factor(shape)
    size = xp.where(usable, xp.exp(log_determinant / d), xp.nan)
    return xp.sum(scatter * (whiten.mT @ whiten), axis=(-2, -1)) / d, size


def _volume_and_shape(model: str, scatter: Array, m_step: MStep, last: Covariances) -> Covariances:
    if model[:2] == "VE":
        return _equal_shape(scatter, m_step, last)
    return last._replace(covariance=_closed_form(model, scatter, m_step))


def _closed_form(model: str, scatter: Array, m_step: MStep) -> Array:
    xp, count = array_namespace(scatter), m_step.count
    if model[1] == "I":
        scatter = xp.broadcast_to(xp.mean(scatter, axis=-1, keepdims=True), scatter.shape)
    if model[0] == "V":
        return scatter / _expanded(count, scatter)
    if model[1] == "V":
        size = _size(xp, scatter)
        shared = m_step.pooled(size) / m_step.pooled(count)
        return scatter * _expanded(shared / size, scatter)
    shared = m_step.pooled(scatter) / _expanded(m_step.pooled(count), scatter)
    return xp.broadcast_to(shared, scatter.shape)


def _equal_shape(scatter: Array, m_step: MStep, last: Covariances) -> Covariances:
    """The best shape for the volumes, then the best volumes for the shape, and so on."""
    xp, count, d = array_namespace(scatter), m_step.count, scatter.shape[-1]
    share = m_step.present * count / m_step.pooled(count)
    source = volume = last.volume
    loss, moving = xp.inf, xp.ones_like(count[:, :1], dtype=xp.bool)
    for _ in range(MOST_ITERATIONS):
        source = xp.where(moving, volume, source)
        shape = m_step.pooled(scatter / _expanded(source, scatter))
        relative, size = _size_in_shape(xp, scatter, shape)
        volume = relative * size / count
        before, loss = loss, d / 2 * xp.sum(share * xp.log(volume), axis=1, keepdims=True)
        moving &= before - loss > m_step.tol
        if not xp.any(moving):
            break
    return Covariances(shape * _expanded(volume / size, scatter), volume, last.axes)


def _common_axes(model: str, scatter: Array, m_step: MStep, last: Covariances) -> Covariances:
    """Alternate the best variances along the axes with a turn of every pair of axes.

    Each pair's best angle is that of Flury and Gautschi (1986). Turning all the pairs at once is d
    times cheaper than one by one but can overshoot, so a turn that does not gain is halved.
    """
    xp, axes = array_namespace(scatter), last.axes
    share = (m_step.present * m_step.count / m_step.pooled(m_step.count))[..., None]

    def along(axes: Array) -> tuple[Array, Array, Array]:
        turned = axes.mT[:, None, ...] @ scatter @ axes[:, None, ...]
        variances = _closed_form(model, xp.linalg.diagonal(turned), m_step)
        return turned, variances, xp.sum(share * xp.log(variances), axis=(1, 2)) / 2

    def where(mask: Array, new: Array, old: Array | float) -> Array:
        return xp.where(_expanded(mask, new), new, old)

    turned, variances, loss = along(axes)
    moving, length, turns = xp.isfinite(loss), xp.ones_like(loss), xp.zeros_like(loss)
    while xp.any(moving):
        angles = best_angles(turned, m_step.present[..., None] / variances)
        tried = axes @ rotation(where(moving, angles * length[:, None, None], 0.0))
        new = along(tried)
        gain = loss - new[2]
        better = moving & (gain > 0)
        axes, turned, variances, loss = (
            where(better, *pair)
            for pair in zip((tried, *new), (axes, turned, variances, loss), strict=True)
        )
        turns += xp.astype(better, xp.float64)
        moving &= (xp.abs(gain) > m_step.tol) & (turns < m_step.turns)
        moving &= length > SHORTEST_TURN
        length = xp.where(better, xp.minimum(1.25 * length, 1.0), length / 2)
    covariance = (axes[:, None, ...] * variances[..., None, :]) @ axes.mT[:, None, ...]
    return Covariances(covariance, last.volume, axes)
