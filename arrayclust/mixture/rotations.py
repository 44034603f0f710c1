"""Rotations that bring several scatter matrices nearer to common axes."""

import numpy as np


def best_angles(turned: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """For each pair of axes alone, the angle that minimises the sum of diag(turned) * precision.

    `turned` is (F, G, d, d) and `precision` (F, G, d). The result is (F, d, d) and antisymmetric.
    """
    diagonal = np.linalg.diagonal(turned)
    contrast = precision[..., None] - precision[..., None, :]
    # Turning a pair by t changes the sum by -(even cos 2t + odd sin 2t).
    even = np.sum(contrast * (diagonal[..., None, :] - diagonal[..., None]), axis=1) / 2
    angles = np.triu(np.atan2(np.sum(contrast * turned, axis=1), even) / 2, k=1)
    return angles - angles.mT


def rotation(angles: np.ndarray) -> np.ndarray:
    """Cayley's orthogonal matrix: it turns a pair of axes by its angle if no other pair turns."""
    half, one = np.tan(angles / 2), np.eye(angles.shape[-1])
    return np.linalg.solve(one - half, one + half)
