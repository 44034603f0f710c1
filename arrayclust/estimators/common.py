"""What the estimators share."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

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
