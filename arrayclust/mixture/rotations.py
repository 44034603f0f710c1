"""Plane rotations that bring several scatter matrices nearer to common axes."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, indices
from arrayclust.backend.selection import Backend, home


class Pairing(NamedTuple):
    """Each axis's `partner` (itself if it sits out); and as masks, the diagonal and the pairs."""

    partner: Array
    own: Array
    paired: Array


def pairings(like: Array) -> list[Pairing]:
    """Rounds of disjoint pairs in which every two axes meet once."""
    return _pairings(like.shape[-1], home(like))


@lru_cache(maxsize=4)
def _pairings(d: int, backend: Backend) -> list[Pairing]:
    odd = d - 1 + d % 2
    rounds = []
    for turn in range(odd):
        partner = (2 * turn - np.arange(d)) % odd
        if d > odd:
            partner[turn], partner[-1] = d - 1, turn
        placed = backend.asarray(partner)
        axis = indices(d, placed)[:, None]
        rounds.append(Pairing(placed, axis == axis.T, axis == placed))
    return rounds


def rotation(turned: Array, precision: Array, pairing: Pairing) -> Array:
    """The (F, d, d) turn of each pair that minimises the sum of diag(turned) * precision."""
    xp, partner = array_namespace(turned), pairing.partner
    diagonal = xp.linalg.diagonal(turned)
    across = xp.sum(xp.where(pairing.paired, turned, 0.0), axis=-2)
    contrast = xp.take(precision, partner, axis=-1) - precision
    # Turning a pair by t changes the sum by -(even cos 2t + odd sin 2t).
    even = xp.sum(contrast * (diagonal - xp.take(diagonal, partner, axis=-1)), axis=1) / 2
    angle = xp.atan2(xp.sum(contrast * across, axis=1), even)[:, None, :] / 2
    return xp.where(pairing.own, xp.cos(angle), xp.where(pairing.paired, xp.sin(angle), 0.0))
