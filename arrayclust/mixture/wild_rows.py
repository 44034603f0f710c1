"""A wild row's component, under the models in which each component has a spread of its own.

One row has no spread, so its component would collapse and the whole fit would fail. An
equal-volume model would then win, by cutting the widest group into pieces.
"""

import numpy as np

from arrayclust.table.summary import Summary

# A row is wild if, in some column, it lies this many standard deviations from each group.
WILD = 10
# A variance this far below the largest component's is none.
NO_SPREAD = 1e-9


def with_borrowed_spread(data: Summary, own_spreads: np.ndarray) -> Summary:
    """The summaries, with the largest component's covariance lent to each lone wild row.

    `own_spreads` says which of the mixtures need that.
    """
    single = data.count < 1.5
    if not (needy := np.flatnonzero(own_spreads & single.any(axis=1))).size:
        return data
    scatter = data.scatter.copy()
    for at in needy:
        count, means, groups = data.count[at], data.centre[at] + data.residue[at], ~single[at]
        squares = np.linalg.diagonal(scatter[at]) if scatter.ndim == 4 else scatter[at]
        variances, largest = squares / count[:, None], np.argmax(count)
        for g in np.flatnonzero(single[at] & (variances <= NO_SPREAD * variances[largest]).all(1)):
            far = (means[groups] - means[g]) ** 2 > WILD**2 * variances[groups]
            if far.any(axis=1).all():
                scatter[at, g] = scatter[at, largest] * (count[g] / count[largest])
    return data._replace(scatter=scatter)
