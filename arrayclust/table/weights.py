"""Row weights."""

from typing import Any

import numpy as np

from arrayclust.backend.arrays import first_true, to_host
from arrayclust.table.table import numbers, read_table, row_label

WIDEST_RATIO = 1e100


def read_weights(sample_weight: Any, n: int, row_names: np.ndarray | None) -> np.ndarray:
    """One positive weight for each of n rows, by position. None gives ones."""
    if sample_weight is None:
        return np.ones(n)
    try:
        table = read_table(sample_weight)
        values = numbers(table, "a weight", "Give each row a positive number.")
    except (TypeError, ValueError) as error:
        raise type(error)(f"In sample_weight: {error}") from None
    if tuple(values.shape) != (n, 1):
        raise ValueError(
            f"sample_weight needs one number for each of the {n} rows, but has "
            f"{values.shape[0]} rows and {values.shape[1]} columns."
        )
    refuse_shuffled("sample_weight", table.row_names, row_names)
    weights = np.array(to_host(values)[:, 0])
    if at := first_true(weights <= 0):
        raise ValueError(
            f"sample_weight is {weights[at]:g} for {row_label(at[0], row_names)}, but weights "
            "must be positive. Drop the rows that should not count."
        )
    if at := first_true(weights < weights.max() / WIDEST_RATIO):
        raise ValueError(
            f"sample_weight is {weights[at]:g} for {row_label(at[0], row_names)}, under "
            f"{1 / WIDEST_RATIO:g} of the largest weight. Drop the row, or raise its weight."
        )
    return weights


def refuse_shuffled(what: str, theirs: np.ndarray | None, ours: np.ndarray | None) -> None:
    if theirs is None or ours is None:
        return
    given, wanted = theirs.tolist(), ours.tolist()
    if set(given) == set(wanted) and list(map(str, given)) != list(map(str, wanted)):
        raise ValueError(
            f"{what} has the table's index in another order. Use its .reindex(table.index) to "
            "match by name, or its .to_numpy() to match by position."
        )
