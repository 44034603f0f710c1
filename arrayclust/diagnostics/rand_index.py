"""`adjusted_rand_index`."""

import numpy as np

from arrayclust.diagnostics.labelling import Labels, read_groups


def adjusted_rand_index(a: Labels, b: Labels) -> float:
    """Measure how well two labellings agree, whatever the labels are called.

    This is the index of Hubert and Arabie (1985). Noise, label -1, counts as a group.

    Parameters
    ----------
    a, b : array, series or fit
        A label for each row, as numbers or text; or the result of `kmeans`, `pam` or `mclust`.
        Rows are matched by position.

    Returns
    -------
    float
        1 for the same groups, about 0 for unrelated ones, and below 0 for worse than chance.

    Raises
    ------
    ValueError
        If the lengths differ, a label is missing, or two series have one index in two orders.

    Examples
    --------
    >>> ac.adjusted_rand_index([0, 0, 1, 1], ["b", "b", "a", "a"])
    1.0
    >>> round(ac.adjusted_rand_index([0, 0, 1, 1], [0, 0, 1, 2]), 2)
    0.57
    """
    first, _, names = read_groups(a, "the first labelling")
    second, levels, _ = read_groups(b, "the second labelling", len(first), names)
    both, in_first, in_second = map(_pairs_within, (first * len(levels) + second, first, second))
    # In Python's integers, since these products pass 2**63 at about 80,000 rows.
    pairs = len(first) * (len(first) - 1) // 2
    most = pairs * (in_first + in_second) - 2 * in_first * in_second
    return 2 * (pairs * both - in_first * in_second) / most if most else 1.0


def _pairs_within(labels: np.ndarray) -> int:
    sizes = np.unique(labels, return_counts=True)[1]
    return int(sizes @ (sizes - 1)) // 2
