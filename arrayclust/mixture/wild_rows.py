"""Lending a spread to a component of wild rows: a few outliers far from every group.

One row has no spread, and nor have rows that share a code such as 999. Where each component has its
own spread, theirs would collapse and the fit would fail. An equal-volume model would then win, by
cutting the widest group into pieces.
"""

import numpy as np

from arrayclust.mixture.search.overfitting import OUTLIERS
from arrayclust.numerics.linalg import factor
from arrayclust.numerics.summary import Summary

# Rows are wild if, in some column, they lie this many standard deviations from each group.
WILD = 10
# A variance under this share of the largest component's counts as 0.
NO_SPREAD = 1e-9


def with_borrowed_spread(
    data: Summary, own_spreads: np.ndarray, own_shapes: np.ndarray, total: float
) -> Summary:
    """The summaries, with the largest component's spread lent to wild rows that lack their own.

    Mixtures with `own_spreads` need some spread in each component, and those with `own_shapes` need
    it in every direction. `total` is the weight of all rows.
    """
    few = data.count < max(1.5, OUTLIERS * total)
    if not (candidates := few & own_spreads[:, None]).any():
        return data
    full, means = data.scatter.ndim == 4, data.centre + data.residue
    variances = (np.linalg.diagonal(data.scatter) if full else data.scatter) / data.count[..., None]
    largest = np.arange(len(few)), np.argmax(data.count, axis=1)
    # Most small components are ruled out by the largest one alone.
    apart = (means - means[largest][:, None]) ** 2 > WILD**2 * variances[largest][:, None]
    if not (candidates := candidates & apart.any(axis=2)).any():
        return data
    flat = variances <= NO_SPREAD * variances[largest][:, None]
    lacking = np.where(own_shapes[:, None], flat.any(axis=2), flat.all(axis=2))
    if full and (shaped := candidates & own_shapes[:, None]).any():
        lacking[shaped] |= ~factor(data.scatter[shaped]).usable
    scatter = data.scatter.copy()
    for at, g in zip(*np.nonzero(candidates & lacking), strict=True):
        groups, lender = ~few[at], largest[1][at]
        far = (means[at, groups] - means[at, g]) ** 2 > WILD**2 * variances[at, groups]
        if groups.any() and far.any(axis=1).all():
            lent = data.scatter[at, lender] * (data.count[at, g] / data.count[at, lender])
            scatter[at, g] = _completed(scatter[at, g], lent, flat[at, g])
    return data._replace(scatter=scatter)


def _completed(own: np.ndarray, lent: np.ndarray, flat: np.ndarray) -> np.ndarray:
    """`own`, with `lent` in its `flat` columns; or throughout, if the rows still lie in a plane."""
    if own.ndim == 1:
        return np.where(flat, lent, own)
    filled = own * np.outer(~flat, ~flat) + lent * np.outer(flat, flat)
    return filled if factor(filled).usable else own + lent
