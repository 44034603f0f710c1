"""What all the plots share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from arrayclust.results.views import one_line
from arrayclust.table.columns import Column
from arrayclust.table.logarithms import learn_logarithms

NEUTRAL = "0.3"
# Users' text is never read as mathtext or TeX.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
LONGEST_LABEL = 40
# A logarithmic axis spans more than this factor. Ratings and small counts read better without.
LEAST_LOG_SPAN = 10


def short_label(name: object) -> str:
    return one_line(name, LONGEST_LABEL)


def largest_in_turn(values: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` columns, in their order. The rows take turns to pick their largest."""
    ranks = np.argsort(np.argsort(-np.abs(values), axis=1, kind="stable"), axis=1).min(axis=0)
    return np.sort(np.lexsort((-np.abs(values).max(axis=0), ranks))[:count])


def is_skewed(values: np.ndarray, column: Column) -> bool:
    """Whether these known values are amounts that need a logarithmic axis."""
    if column.kind != "number" or not (values > 0).any():
        return False
    is_wide = values.max() / LEAST_LOG_SPAN > low_value(values)
    return bool(is_wide) and learn_logarithms(values[:, None]) is not None


def low_value(values: np.ndarray) -> float:
    """Not the least positive one, which may be a tiny stray."""
    return float(np.quantile(values[values > 0], 0.01, method="lower"))


def new_axes(size: tuple[float, float]) -> Axes:
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=size, layout="constrained")[1]
