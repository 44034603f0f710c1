"""Row weights."""

import numpy as np

from arrayclust.backend.arrays import first_true, to_host
from arrayclust.common.types import ColumnLike
from arrayclust.table.numeric import numbers
from arrayclust.table.row_names import RowNames, refuse_misaligned, row_label
from arrayclust.table.table import read_table

WIDEST_RATIO = 1e100
# A count that was computed, as a share times a total is, may miss a whole number by this share of
# itself, which allows for float32; but not by more than so much.
COUNT_ROUNDING, MOST_MISSED = 1e-6, 0.01


def are_copies(weights: np.ndarray) -> bool:
    """Whether the weights are whole numbers. Others, such as a survey's, weigh one row each."""
    counts = np.maximum(np.rint(weights), 1)
    return bool(
        np.all(np.abs(weights - counts) <= np.minimum(COUNT_ROUNDING * counts, MOST_MISSED))
    )


def weight_of_one_row(weights: np.ndarray) -> np.ndarray:
    """The part of each weight that is the row itself, and not its copies."""
    return np.minimum(weights, 1) if are_copies(weights) else weights


def read_weights(sample_weight: ColumnLike | None, n: int, rows: RowNames) -> np.ndarray:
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
    refuse_misaligned("sample_weight", table.rows, rows)
    weights = np.array(to_host(values)[:, 0])
    if at := first_true(weights <= 0):
        raise ValueError(
            f"sample_weight is {weights[at]:g} for {row_label(at[0], rows.names)}, but weights "
            "must be positive. Drop the rows that should not count."
        )
    if at := first_true(weights < weights.max() / WIDEST_RATIO):
        raise ValueError(
            f"sample_weight is {weights[at]:g} for {row_label(at[0], rows.names)}, under "
            f"{1 / WIDEST_RATIO:g} of the largest weight. Drop the row, or raise its weight."
        )
    return weights
