"""Naming a row in a message, and refusing values whose index is in another order."""

import datetime as dt
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import first_true


class RowNames(NamedTuple):
    """The rows' `names`, if any. Where a column gave them, `frame_index` is pandas' own index."""

    names: np.ndarray | None = None
    frame_index: np.ndarray | None = None


UNNAMED = RowNames()


def row_label(row: int, names: np.ndarray | None) -> str:
    """A row by its position, and by its name where that says more."""
    name = row if names is None else names[row : row + 1].tolist()[0]
    return f"row {row}" if str(name) == str(row) else f"row {row} ({name!r})"


def name_key(name: object) -> Hashable:
    """A key that is equal however a name is stored: 7, 7.0 and "7"; a date and its ISO text."""
    if isinstance(name, tuple):
        return tuple(map(name_key, name))
    if isinstance(name, dt.datetime) and name.tzinfo is not None:
        name = name.astimezone(dt.UTC)
    text = str(name).strip().removesuffix(".0").removesuffix(" 00:00:00")
    return text.lstrip("0") if text.isdigit() else text


def refuse_misaligned(
    what: str, theirs: RowNames, ours: RowNames, order: str = "table.index"
) -> None:
    """Values are matched to rows by position, so a shared name must be at the same position.

    `order` is the code that gives the user `ours`.
    """
    if theirs.names is None or ours.names is None:
        return
    given, expected = _comparable(theirs.names, ours.names)
    if not (differs := given != expected).any():
        return
    # A series cut from the same frame carries pandas' index, not the names in a saved index column.
    # Accept it, unless its index is a permutation of those names and so could mean either.
    for one, other in ((theirs, ours), (ours, theirs)):
        if one.frame_index is None and other.frame_index is not None:
            assert one.names is not None
            same_index = np.array_equal(*_comparable(one.names, other.frame_index))
            if same_index and not np.array_equal(np.sort(given), np.sort(expected)):
                return
    if at := first_true(differs & (np.isin(given, expected) | np.isin(expected, given))):
        first, second = theirs.names.item(at[0]), ours.names.item(at[0])
        by_name = f"Use its .reindex({order})"
        if not _can_reindex(theirs, ours):
            by_name = "Give it the same names in the same order"
        raise ValueError(
            f"{what} has the table's names in another order: at position {at[0]} it has {first!r}, "
            f"and the table {second!r}. {by_name} to match by name, or pass its .to_numpy() to "
            "match by position."
        )


def _can_reindex(theirs: RowNames, ours: RowNames) -> bool:
    """Whether pandas would find each of our names once among theirs, as they are stored."""
    assert theirs.names is not None
    assert ours.names is not None
    names = set(theirs.names.tolist())
    in_index = theirs.frame_index is None and ours.frame_index is None
    return in_index and len(names) == len(theirs.names) and names.issuperset(ours.names.tolist())


def _comparable(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Integers that are equal where the names are."""
    if a.dtype.kind in "iu" and b.dtype.kind in "iu":
        return a, b
    codes: dict[Hashable, int] = {}

    def coded(names: np.ndarray) -> np.ndarray:
        return np.array([codes.setdefault(name_key(name), len(codes)) for name in names.tolist()])

    return coded(a), coded(b)
