"""A mixture's passes over the rows: parameters go out from the host, and small sums come back."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from arrayclust.backend.arrays import Array, filled, put, spans, together_on_host
from arrayclust.backend.chunks import over_chunks
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.transfers import placed_like
from arrayclust.kernels.interface import Primitives
from arrayclust.kernels.operands import Densities, Extras, Moments
from arrayclust.kernels.portable.mixture import linear_pass
from arrayclust.numerics.summary import Summary

# The shortcuts for a shared covariance measure from one origin, not from each component's mean. To
# bound cancellation, they need squared whitened distances from it to stay under this.
MOST_CANCELLATION = 1e4
# They beat the fused kernels from this many columns.
FEWEST_LINEAR_COLUMNS = 12


@dataclass(frozen=True)
class MixtureRows:
    """The table or a sample, on the backend, with its `summary` on the host.

    `count` is the number of draws in a sample, and the total weight of a table.
    """

    x: Array
    weight: Array | None
    kernels: Primitives
    summary: Summary
    count: float

    def sweep(
        self, densities: Densities, extras: Extras | None, *, moments: bool = True
    ) -> tuple[Moments, np.ndarray]:
        """The E-step of many mixtures, and the counts of `mixed_pass` if there are `extras`.

        Where `whiten` is shared, `second` is pooled.
        """
        if extras is None:
            return self._of_numbers(densities, moments), np.empty((*densities.constant.shape, 0))
        work = partial(_mixed_pass, self.kernels, _unshared(densities), extras, moments)
        *sums, counts = self._summed(work)
        found = Moments(*sums)
        return _with_pooled_second(found) if is_shared(densities) else found, counts

    def _of_numbers(self, densities: Densities, moments: bool) -> Moments:
        if not is_shared(densities):
            return self._general(densities, moments)
        if self.x.shape[1] < FEWEST_LINEAR_COLUMNS and self.kernels.TRAITS.is_fused:
            return self._pooled(densities, moments)
        scatter = self.summary.scatter
        cancelled = np.sum(densities.whiten[:, 0] ** 2, axis=1) @ np.diag(scatter)
        quick = cancelled < MOST_CANCELLATION * len(scatter) * self.summary.count
        # The linear pass drops the quadratic term that all components share, which noise lacks.
        quick &= densities.noise == -np.inf
        found = Moments(
            np.zeros_like(densities.constant),
            np.zeros_like(densities.centre),
            np.zeros_like(densities.whiten),
            *np.zeros((3, len(quick))),
        )
        for mask, method in ((quick, self._linear), (~quick, self._pooled)):
            if (which := np.flatnonzero(mask)).size:
                part = method(Densities(*(field[which] for field in densities)), moments)
                for field, values in zip(found, part, strict=True):
                    put(field, which, values)
        return found

    def _summed(self, work: partial[list[np.ndarray]]) -> list[np.ndarray]:
        parts = over_chunks(work, self.x, self.weight)
        return [np.sum(field, axis=0) for field in zip(*parts, strict=True)]

    def _general(self, densities: Densities, moments: bool) -> Moments:
        return Moments(*self._summed(partial(_general_pass, self.kernels, densities, moments)))

    def _pooled(self, densities: Densities, moments: bool) -> Moments:
        return _with_pooled_second(self._general(_unshared(densities), moments))

    def _linear(self, densities: Densities, moments: bool) -> Moments:
        """The E-step for a shared covariance, without whitening any row.

        The quadratic term is the same for every component, so the log odds are linear in the row.
        That term's sum, and the pooled second moments, follow from the table's scatter.
        """
        total, origin, residue, scatter = self.summary
        whiten, away = densities.whiten[:, 0], densities.centre - origin
        white = away @ whiten.mT + densities.bias
        intercepts = densities.constant - np.sum(white * white, axis=2) / 2
        count, first, loglik, classified = self._summed(
            partial(_linear_pass, origin, white @ whiten, intercepts)
        )
        squares = scatter + total * np.outer(residue, residue)
        common = np.sum(whiten @ squares * whiten, axis=(1, 2)) / 2
        about_centres = first - count[..., None] * away
        second = squares - first.mT @ away - away.mT @ about_centres
        likelihoods = loglik - common, classified - common
        return Moments(count, about_centres, second[:, None], np.zeros(len(count)), *likelihoods)


def is_shared(densities: Densities) -> bool:
    return densities.whiten.shape[1] < densities.centre.shape[1]


def _unshared(densities: Densities) -> Densities:
    if not is_shared(densities):
        return densities
    return densities._replace(whiten=densities.whiten.repeat(densities.centre.shape[1], axis=1))


def _with_pooled_second(moments: Moments) -> Moments:
    return moments._replace(second=moments.second.sum(axis=1, keepdims=True))


def _mixed_pass(
    kernels: Primitives,
    densities: Densities,
    extras: Extras,
    moments: bool,
    x: Array,
    weight: Array | None,
    out: Array | None = None,
) -> list[np.ndarray]:
    placed = placed_like(x, (densities, extras))
    sums, counts = kernels.mixed_pass(x, weight, *placed, out, moments)
    return together_on_host(*sums, counts)


def _general_pass(
    kernels: Primitives, densities: Densities, moments: bool, x: Array, weight: Array | None
) -> list[np.ndarray]:
    placed = placed_like(x, densities)
    return together_on_host(*kernels.mixture_pass(x, weight, placed, None, moments))


def _linear_pass(
    origin: np.ndarray, slopes: np.ndarray, intercepts: np.ndarray, x: Array, weight: Array | None
) -> list[np.ndarray]:
    placed = placed_like(x, (origin, slopes, intercepts))
    return together_on_host(*linear_pass(x, weight, *placed))


def evaluate(kernels: Primitives, densities: Densities, extras: Extras | None, x: Array) -> Array:
    """(n, G + 2) for one mixture: each row's probabilities, that of noise, and its log density."""
    n, d = x.shape
    out = filled((n, densities.centre.shape[1] + 2), 0.0, x)
    if extras is not None:
        _mixed_pass(kernels, _unshared(densities), extras, False, x, None, out)
        return out
    if is_shared(densities):
        origin, whiten = densities.centre[0, 0], densities.whiten[0, 0]
        white = (densities.centre - origin) @ whiten.T + densities.bias
        if (d >= FEWEST_LINEAR_COLUMNS or not kernels.TRAITS.is_fused) and np.max(
            white * white
        ) < MOST_CANCELLATION:
            # Whiten the rows once; the components are then spherical.
            spheres = (white, np.ones_like(white), np.zeros_like(white), *densities[3:])
            placed, origin, whiten = placed_like(x, (Densities(*spheres), origin, whiten))
            for rows in spans(n, 8 * tile_cells(x) // d):
                tile = (x[rows, :] - origin) @ whiten.T
                kernels.mixture_pass(tile, None, placed, out[rows, :], False)
            return out
        densities = _unshared(densities)
    kernels.mixture_pass(x, None, placed_like(x, densities), out, False)
    return out
