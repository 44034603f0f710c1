"""Rotations that bring several scatter matrices nearer to common axes."""

from arrayclust.backend.arrays import Array
from arrayclust.backend.namespace import array_namespace
from arrayclust.numerics.linalg import identity


def best_angles(turned: Array, precision: Array) -> Array:
    """For each pair of axes alone, the angle that minimises the sum of diag(turned) * precision.

    `turned` is (F, G, d, d) and `precision` (F, G, d). The result is (F, d, d) and antisymmetric.
    """
    xp = array_namespace(turned)
    diagonal = xp.linalg.diagonal(turned)
    contrast = precision[..., None] - precision[..., None, :]
    # Turning a pair by t changes the sum by -(even cos 2t + odd sin 2t).
    even = xp.sum(contrast * (diagonal[..., None, :] - diagonal[..., None]), axis=1) / 2
    angles = xp.triu(xp.atan2(xp.sum(contrast * turned, axis=1), even) / 2, k=1)
    return angles - angles.mT


def rotation(angles: Array) -> Array:
    """Cayley's orthogonal matrix: it turns a pair of axes by its angle if no other pair turns."""
    xp = array_namespace(angles)
    half, one = xp.tan(angles / 2), identity(angles)
    return xp.linalg.solve(one - half, one + half)
