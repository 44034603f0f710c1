"""The number of components that probabilistic PCA has most evidence for (Minka 2000)."""

import math

import numpy as np

# Variances and their differences count as at least this share of the largest: less is rounding.
LEAST = 1e-15


def likeliest_dimension(variances: np.ndarray, n: int) -> int:
    """From all d variances, largest first, of n rows. It is from 1 to d - 1.

    The evidence is Laplace's approximation, formula 30 of the paper.
    """
    d, values = len(variances), np.maximum(variances / variances[0], LEAST)
    evidence, volume, among_kept = [], 0.0, 0.0
    for k in range(1, d):
        kept, newest, noise = values[:k], values[k - 1], max(values[k:].mean(), LEAST)
        if newest <= LEAST:
            break
        # The uniform density over k orthonormal axes.
        volume += math.lgamma((d - k + 1) / 2) - (d - k + 1) / 2 * math.log(math.pi) - math.log(2)
        # The Hessian's determinant has two factors for each pair of a kept axis and a later one.
        among_kept += _log_sum(newest - values[k:]) + _log_sum(1 / newest - 1 / kept[:-1])
        pairs = d * k - k * (k + 1) / 2
        hessian = among_kept + (d - k) * _log_sum(1 / noise - 1 / kept) + pairs * math.log(n)
        fit = -n / 2 * (np.log(kept).sum() + (d - k) * math.log(noise))
        width = (pairs + k) * math.log(2 * math.pi) - hessian - k * math.log(n)
        evidence.append(volume + fit + width / 2)
    return 1 + int(np.argmax(evidence)) if evidence else 1


def _log_sum(differences: np.ndarray) -> float:
    return float(np.log(np.maximum(differences, LEAST**2)).sum())
