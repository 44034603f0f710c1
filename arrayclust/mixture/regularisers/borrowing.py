"""The default regulariser: a component that cannot show its own spread borrows the others'.

Without it that component would collapse and the fit would fail. A model that suits the rest of the
table less would then win. There are two such components:

- one whose rows nearly all lack some column, as where a question does not apply to one group;
- one of wild rows, which lie far from every group and have no spread, as those coded 999 do.
"""

import numpy as np

from arrayclust.mixture.model.parameters import VALUE_ROUNDING
from arrayclust.mixture.regularisers.base import Batch, Regulariser
from arrayclust.mixture.search.overfitting import OUTLIERS, shortfall
from arrayclust.numerics.linalg import factor
from arrayclust.numerics.summary import Summary

# Rows are wild if, in some column, they lie this many standard deviations from each group.
WILD = 10
# A variance under this share of the lending component's counts as 0.
NO_SPREAD = 1e-9


class Borrowing(Regulariser):
    def applied(self, data: Summary, absent: np.ndarray, batch: Batch) -> Summary:
        if not (batch.own_spreads.any() and data.centre.shape[-1]):
            return data
        if absent.size:
            data = _for_scarce_columns(data, absent, batch)
        return _for_wild_rows(data, batch)


def _for_scarce_columns(data: Summary, absent: np.ndarray, batch: Batch) -> Summary:
    """Each shortfall is made up by rows that vary as the other components' do."""
    count, full = data.count[..., None], data.scatter.ndim == 4
    short = np.where(batch.own_spreads[:, None, None], shortfall(count, absent, full), 0.0)
    if not short.any():
        return data
    # Under full covariances, the variance given the other columns is the one that collapses.
    own = (1 / np.sum(factor(data.scatter).whiten ** 2, axis=2) if full else data.scatter) / count
    lenders = np.where(short == 0, count - absent, 0.0) * batch.present[..., None]
    usual = np.sum(lenders * own, axis=1, keepdims=True) / lenders.sum(axis=1, keepdims=True)
    lent = short * np.nan_to_num(usual - own).clip(0)
    return data._replace(
        scatter=data.scatter + (lent[..., None] * np.eye(len(own.T)) if full else lent)
    )


def _for_wild_rows(data: Summary, batch: Batch) -> Summary:
    """Wild rows borrow from the largest component that has a spread, wherever they have none."""
    full, means, count = data.scatter.ndim == 4, data.centre + data.residue, data.count
    variances = (np.linalg.diagonal(data.scatter) if full else data.scatter) / count[..., None]
    varying = np.count_nonzero(variances > (VALUE_ROUNDING * means) ** 2, axis=2)
    lenders = np.argmax(np.where(varying == varying.max(axis=1, keepdims=True), count, 0), axis=1)
    lender_means, lender_variances = (
        own[np.arange(len(count)), lenders, None] for own in (means, variances)
    )
    flat = variances <= NO_SPREAD * lender_variances
    own_shapes = batch.own_shapes[:, None]
    lacking = np.where(own_shapes, flat.any(axis=2), flat.all(axis=2))
    # A few rows can also lie in a plane that follows no column.
    few = count < np.maximum(OUTLIERS * np.sum(count * batch.present, axis=1, keepdims=True), 1.5)
    candidates = (lacking | few) & batch.own_spreads[:, None]
    if not candidates.any():
        return data
    # Most are ruled out by the lender alone.
    candidates &= np.any((means - lender_means) ** 2 > WILD**2 * lender_variances, axis=2)
    if full and (shaped := candidates & own_shapes & ~lacking).any():
        lacking[shaped] = ~factor(data.scatter[shaped]).usable
    scatter = data.scatter.copy()
    for at, g in zip(*np.nonzero(candidates & lacking), strict=True):
        groups, lender = ~(few[at] | lacking[at]), lenders[at]
        far = (means[at, groups] - means[at, g]) ** 2 > WILD**2 * variances[at, groups]
        if not few[at, g]:
            # Many rows are no outliers. They borrow only where their one value is itself far.
            far &= flat[at, g]
        if groups.any() and far.any(axis=1).all():
            lent = data.scatter[at, lender] * (count[at, g] / count[at, lender])
            scatter[at, g] = _completed(scatter[at, g], lent, flat[at, g])
    return data._replace(scatter=scatter)


def _completed(own: np.ndarray, lent: np.ndarray, flat: np.ndarray) -> np.ndarray:
    """`own`, with `lent` in its `flat` columns; or throughout, if the rows still lie in a plane."""
    if own.ndim == 1:
        return np.where(flat, lent, own)
    filled = np.where(np.outer(flat, flat), lent, np.where(np.outer(~flat, ~flat), own, 0.0))
    return filled if factor(filled).usable else own + lent
