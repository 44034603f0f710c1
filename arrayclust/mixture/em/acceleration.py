"""SQUAREM (Varadhan and Roland 2008): a jump that extrapolates from EM's last two steps.

The sufficient statistics are extrapolated, not the parameters, so the next M-step still gives
parameters that obey the model. EM keeps a jump only if the likelihood did not fall.
"""

from collections.abc import Sequence

import numpy as np

from arrayclust.numerics.summary import Summary

# The first limit on a jump's length, and the factor by which a limit grows once it is reached.
FIRST_LIMIT = 4.0
# No component may change by more than about this share of its size or spread. A longer jump could
# land in another optimum's basin, or a collapse, that plain EM would never reach.
FARTHEST = 0.5

# The summaries of a batch of mixtures' components, their noise counts, and any further counts.
Point = tuple[Summary, np.ndarray, np.ndarray]


def jump(
    path: Sequence[Point], whiten: np.ndarray, present: np.ndarray, limit: np.ndarray
) -> tuple[Point, np.ndarray]:
    """The point extrapolated from three successive ones, and each jump's length.

    A length of 1 gives the last point. Changes are measured after `whiten`, so units do not matter.
    """
    last, noise, further = path[-1]

    def from_last(
        data: Summary, own_noise: np.ndarray, own_further: np.ndarray
    ) -> list[np.ndarray]:
        means = (data.centre - last.centre) + (data.residue - last.residue)
        others = data.scatter - last.scatter, own_noise - noise, own_further - further
        return [data.count - last.count, means, *others]

    def squares(counts: np.ndarray, means: np.ndarray, of_further: np.ndarray) -> np.ndarray:
        white = (whiten @ means[..., None])[..., 0] if whiten.ndim == 4 else whiten * means
        found = (counts / last.count) ** 2 + np.sum(white * white, axis=2)
        if further.size:
            # A count's variance is about the count itself.
            found += np.sum(of_further**2 / (further + 1), axis=2) / last.count
        return found

    first, second = from_last(*path[0]), from_last(*path[1])
    step = squares(*(second[i] - first[i] for i in (0, 1, 4)))
    bend = squares(*(first[i] - 2 * second[i] for i in (0, 1, 4)))
    rows = last.count * present
    length = np.sqrt(np.sum(rows * step, axis=1) / np.sum(rows * bend, axis=1))
    # A jump of length s goes about as far as 2 s steps.
    fastest = np.maximum(np.sqrt(step.max(axis=1)), _widening(path[1][0], last, whiten, present))
    length = np.nan_to_num(np.minimum(length, FARTHEST / (2 * fastest)), nan=1.0)
    # Lengths are rounded down to powers of sqrt(2), so that all backends make the same jumps.
    length = np.clip(2 ** (np.floor(2 * np.log2(length)) / 2), 1, limit)
    count, means, scatter, more_noise, more_further = (
        ((1 - length) ** 2 * a.T + 2 * length * (1 - length) * b.T).T
        for a, b in zip(first, second, strict=True)
    )
    moved = Summary(last.count + count, last.centre, last.residue + means, last.scatter + scatter)
    # The floors keep shrinking counts positive; a negative one would void the jump.
    noise = np.maximum(noise + more_noise, noise / length**2)
    further = np.maximum(further + more_further, further / length[:, None, None] ** 2)
    return (moved, noise, further), length


def _widening(
    before: Summary, after: Summary, whiten: np.ndarray, present: np.ndarray
) -> np.ndarray:
    """For each mixture, the largest change in a variance along a whitened column."""

    def variances(data: Summary) -> np.ndarray:
        shared = data.scatter.shape[1] < present.shape[1]
        count = np.sum(data.count * present, axis=1, keepdims=True) if shared else data.count
        return (data.scatter.T / count.T).T

    change = variances(after) - variances(before)
    white = np.sum(whiten @ change * whiten, axis=3) if whiten.ndim == 4 else change * whiten**2
    return np.abs(white).max(axis=(1, 2), initial=0)


def next_limit(limit: np.ndarray, length: np.ndarray, failed: np.ndarray) -> np.ndarray:
    grown = np.where(length >= limit, limit * FIRST_LIMIT, limit)
    return np.where(failed, np.maximum(length / 2, 1), grown)
