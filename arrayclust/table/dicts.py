"""Tables written as dicts: of columns, of one row's cells, or one for each row."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from arrayclust.table.columns import plain_cells


def is_records(data: object) -> bool:
    return isinstance(data, list | tuple) and bool(data) and isinstance(data[0], Mapping)


def columns_of(data: Mapping[Any, Any] | Sequence[Any]) -> dict[Hashable, np.ndarray]:
    """Each column's cells, by name. A row that lacks a key is missing there."""
    if not isinstance(data, Mapping):
        for i, row in enumerate(data):
            if not isinstance(row, Mapping):
                raise TypeError(f"row 0 is a dict, but row {i} is a {type(row).__name__}.")
        names = dict.fromkeys(name for row in data for name in row)
        return {name: _cells([row.get(name) for row in data]) for name in names}
    for name, value in data.items():
        # These have an index or a dtype of their own, which only their library can line up.
        if isinstance(value, Mapping) or any(hasattr(value, own) for own in _TYPED):
            raise TypeError(
                f"column {name!r} of this dict is a {type(value).__name__}. Give lists, or make a "
                "frame of it, as in pandas.DataFrame(table)."
            )
    given = {name: plain_cells(value) for name, value in data.items()}
    lengths = {name: len(x) for name, x in given.items() if isinstance(x, _SEQUENCES)}
    if not lengths:
        return {name: _cells([cell]) for name, cell in given.items()}
    first, n = next(iter(lengths.items()))
    for name in given:
        if lengths.get(name) != n:
            size = f"{lengths[name]} values" if name in lengths else "a single value"
            raise ValueError(f"column {name!r} has {size}, but column {first!r} has a list of {n}.")
    return {name: _cells(cells) for name, cells in given.items()}


def _cells(cells: Any) -> np.ndarray:
    if isinstance(cells, np.ndarray) and cells.ndim == 1:
        return cells
    # As objects, or one text cell would turn every number into text.
    return np.fromiter(cells, object, len(cells))


_TYPED = ("to_frame", "categories", "to_pylist")
_SEQUENCES = (list, tuple, range, np.ndarray)
