"""`adjusted_rand_index`."""

from typing import Any

import numpy as np

from arrayclust.table.labels import read_labels


def adjusted_rand_index(a: Any, b: Any) -> float:
    """How well two labellings agree, whatever the labels are called (Hubert and Arabie 1985).

    1 for the same groups, and about 0 for unrelated ones. Rows are matched by position.
    """
    first, _, names = read_labels(a, "the first labelling")
    second, levels, _ = read_labels(b, "the second labelling", len(first), names)
    both, in_first, in_second = map(_pairs_within, (first * len(levels) + second, first, second))
    # In Python's integers, since these products pass 2**63 at about 80,000 rows.
    pairs = len(first) * (len(first) - 1) // 2
    most = pairs * (in_first + in_second) - 2 * in_first * in_second
    return 2 * (pairs * both - in_first * in_second) / most if most else 1.0


def _pairs_within(labels: np.ndarray) -> int:
    sizes = np.unique(labels, return_counts=True)[1]
    return int(sizes @ (sizes - 1)) // 2
