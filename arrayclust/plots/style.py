"""What all the plots share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from arrayclust.results.views import one_line

NEUTRAL = "0.3"
# Users' text is never read as mathtext or TeX.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
LONGEST_LABEL = 40


def short_label(name: object) -> str:
    return one_line(name, LONGEST_LABEL)


def largest_in_turn(values: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` columns, in their order. The rows take turns to pick their largest."""
    ranks = np.argsort(np.argsort(-np.abs(values), axis=1, kind="stable"), axis=1).min(axis=0)
    return np.sort(np.lexsort((-np.abs(values).max(axis=0), ranks))[:count])


def new_axes(size: tuple[float, float]) -> Axes:
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=size, layout="constrained")[1]
