"""Noticing that the top of a tree only sorts the rows by their categories."""

import numpy as np

from arrayclust.hierarchy.tree.matrix import children
from arrayclust.table.duplicates import first_copies

# With fewer rows for each combination of categories, the combinations would fit any groups.
ROWS_PER_COMBINATION = 5


def groups_by_categories(linkage: np.ndarray, starts: np.ndarray, codes: np.ndarray) -> int:
    """The most groups into which the tree can be cut without parting rows of equal `codes`.

    `starts` is from `leaf_starts`. Rows with a missing code are not counted.
    """
    n, whole = len(codes), np.flatnonzero(~np.isnan(codes).any(axis=1))
    if not whole.size:
        return 1
    _, combination = np.unique(first_copies(codes[whole]), return_inverse=True)
    if not 1 < (count := combination.max() + 1) <= len(whole) / ROWS_PER_COMBINATION:
        return 1
    first, last = np.full(count, n), np.zeros(count, np.int64)
    np.minimum.at(first, combination, starts[whole])
    np.maximum.at(last, combination, starts[whole])
    # Whether some combination has rows on both sides of the gap after each leaf.
    spanned = np.cumsum(np.bincount(first, minlength=n) - np.bincount(last, minlength=n)) > 0
    parts_some = spanned[starts[children(linkage)[1]] - 1]
    return min(int(np.argmax(parts_some[::-1])) + 1, int(count))
