"""Rows that share no column, and so have no distance.

A column counts for two rows if both know it and it is positive in one: Gower's distance leaves out
a trait that both lack. Only a row's pattern of such cells matters, and patterns are few.
"""

from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import Array, spans, to_host
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.namespace import array_namespace
from arrayclust.table.duplicates import first_copies
from arrayclust.table.numeric import EMPTY_ROW
from arrayclust.table.row_names import row_label

# A message lists up to this many rows.
MOST_LISTED_ROWS = 1000


class Unshared(NamedTuple):
    """Without these `rows`, every pair has a distance. The first has none to row `other`."""

    rows: np.ndarray
    other: int
    are_empty: bool

    def error(self, names: np.ndarray | None, asked_by: str) -> ValueError:
        """Its `rows` attribute has all the rows, however many the message lists."""
        first, count = row_label(int(self.rows[0]), names), len(self.rows)
        listed = self.rows[:MOST_LISTED_ROWS].tolist()
        if self.are_empty:
            cause = f"{first} {EMPTY_ROW}"
        else:
            cause = (
                f"{first} and {row_label(self.other, names)} have no column in common: in each, "
                "one of them is missing (or both lack an asymmetric trait), so their distance is "
                "undefined."
            )
        error = ValueError(
            f"{cause} Either give such pairs a distance, as in {asked_by}, or drop "
            f"{'this row' if count == 1 else f'these {count:,} rows'}, by position, after which "
            f"every pair has one: {listed}"
            + (" and the others in this error's .rows" if count > MOST_LISTED_ROWS else "")
        )
        error.rows = self.rows  # type: ignore[attr-defined]
        return error


def unshared(known: Array, positive: Array) -> Unshared | None:
    """From (n, d) masks. The rows are chosen greedily, those with the most such pairs first."""
    xp = array_namespace(known)
    if xp.any(xp.all(positive, axis=0)):
        return None
    cells = xp.astype(known, xp.float32) + xp.astype(positive, xp.float32)
    first, pattern, count = np.unique(
        to_host(first_copies(cells)), return_inverse=True, return_counts=True
    )
    cells = to_host(cells)[first]
    left = np.hstack([cells == 2, cells > 0]).astype(np.float32)
    right = np.hstack([cells > 0, cells == 2]).astype(np.float32)
    # For a row of each pattern, the number of other rows that it has no distance to.
    is_blank = ~(cells == 2).any(axis=1)
    clashes = -is_blank.astype(float)
    for part in spans(len(first), max(tile_cells(left) // len(first), 32)):
        clashes[part] += (left[part] @ right.T == 0) @ count
    if not clashes.any():
        return None

    # Only the patterns that clash with some other are looked at from here on.
    at = np.flatnonzero(clashes)
    left, right, clashes, kept, dropped = left[at], right[at], clashes[at], count[at].copy(), []
    while clashes[worst := int(np.argmax(clashes))] > 0:
        clashes -= (right @ left[worst] == 0) * kept[worst]
        clashes[worst], kept[worst] = -np.inf, 0
        dropped.append(worst)
    # A later choice may have made an earlier one needless. A blank pattern can keep one row.
    for own in reversed(dropped):
        if not (right @ left[own] == 0) @ kept:
            kept[own] = 1 if is_blank[at[own]] else count[at[own]]

    gone = np.isin(pattern, at[kept < count[at]])
    gone[first[at[kept > 0]]] = False
    rows = np.flatnonzero(gone)
    partners = np.isin(pattern, at[right @ left[np.searchsorted(at, pattern[rows[0]])] == 0])
    partners[rows[0]] = False
    return Unshared(rows, int(np.argmax(partners)), not cells[pattern[rows]].any())
