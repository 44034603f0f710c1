"""Lending a spread to a component whose rows nearly all lack some column.

That is how a question looks which does not apply to one group. The component would fit its few
values exactly and collapse, and a model that suits the other columns less would win.
"""

import numpy as np

from arrayclust.mixture.search.overfitting import shortfall
from arrayclust.numerics.linalg import factor
from arrayclust.numerics.summary import Summary


def with_borrowed_columns(
    data: Summary, absent: np.ndarray, own_spreads: np.ndarray, present: np.ndarray
) -> Summary:
    """The summaries, with each shortfall made up by rows that vary as the other components' do.

    `absent` (F, G, d) counts the rows that lack each column.
    """
    count, full = data.count[..., None], data.scatter.ndim == 4
    short = shortfall(count, absent, full) * own_spreads[:, None, None]
    if not short.any():
        return data
    # Under full covariances, the variance given the other columns is the one that collapses.
    own = (1 / np.sum(factor(data.scatter).whiten ** 2, axis=2) if full else data.scatter) / count
    lenders = (count - absent) * (short == 0) * present[..., None]
    usual = np.sum(lenders * own, axis=1, keepdims=True) / lenders.sum(axis=1, keepdims=True)
    lent = short * np.nan_to_num(usual - own).clip(0)
    return data._replace(
        scatter=data.scatter + (lent[..., None] * np.eye(len(own.T)) if full else lent)
    )
