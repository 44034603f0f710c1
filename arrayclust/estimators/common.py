"""What the estimators share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from arrayclust.table.table import Schema, Table, read_table

# float32 stays so, for whitening needs to know how the values were rounded.
FLOATS = [np.float64, np.float32]


def refuse_options(estimator: Any, **allowed: tuple[Any, ...]) -> None:
    """scikit-learn's options that we lack are accepted only at the values that ask for nothing."""
    for name, values in allowed.items():
        given = getattr(estimator, name)
        if not ((given is None or np.isscalar(given)) and given in values):
            raise ValueError(
                f"arrayclust's {type(estimator).__name__} does not support {name}={given!r}. "
                f"It takes {' or '.join(map(repr, values))}."
            )


def seed_of(estimator: Any) -> int:
    return int(check_random_state(estimator.random_state).randint(2**31 - 1))


def new_rows(estimator: Any, x: Any) -> np.ndarray:
    check_is_fitted(estimator)
    rows: np.ndarray = validate_data(estimator, x, reset=False, dtype=FLOATS)
    return rows


def named(estimator: Any, x: np.ndarray) -> Table:
    """The rows with the names that they came with, so that the wrapped result has them too."""
    table = read_table(x)
    if not hasattr(estimator, "feature_names_in_"):
        return table
    pairs = zip(table.columns, estimator.feature_names_in_, strict=True)
    return replace(table, schema=Schema(tuple(replace(c, name=name) for c, name in pairs), True))


@contextmanager
def convergence_warnings() -> Iterator[None]:
    """Our warnings about a fit, in the category that scikit-learn's users filter."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield
    for each in caught:
        category = ConvergenceWarning if each.category is UserWarning else each.category
        warnings.warn(str(each.message), category, stacklevel=4)
