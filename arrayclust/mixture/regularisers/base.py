"""What keeps a component's covariance from collapsing.

A regulariser changes the summaries of the rows before each M-step, so the M-steps need not know of
it. A fit has one: `Borrowing` by default, a `Prior` if asked for, or for the estimator a `Ridge`.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from arrayclust.kernels.operands import Densities
from arrayclust.numerics.summary import Summary


class Batch(NamedTuple):
    """The constants of F mixtures that EM runs together, padded to G components.

    Padding repeats a mixture's first component, and is 0 in `present`. A mixture has `own_spreads`
    if any part of its covariances varies, and `own_shapes` if their shapes do.
    """

    job: np.ndarray
    model: np.ndarray
    has_common_axes: np.ndarray
    own_spreads: np.ndarray
    own_shapes: np.ndarray
    present: np.ndarray
    strengths: np.ndarray
    penalty: np.ndarray


class Regulariser(ABC):
    # Whether the likelihood has a maximum under it, however few rows a component has.
    is_bounded = False
    # Whether every variance has a floor. A component may then lose all its rows and stay.
    has_floor = False
    # Whether `for_start` changes it.
    needs_start = False

    @abstractmethod
    def applied(self, data: Summary, absent: np.ndarray, batch: Batch) -> Summary:
        """The summaries for the M-step. Of mixed rows, `absent` counts those that lack a column."""

    def strengths(self, models: list[str], sizes: list[int]) -> np.ndarray:
        """Any (F, 2) constants that it needs of each mixture, which the `Batch` then carries."""
        return np.zeros((len(models), 2))

    def log_density(self, densities: Densities, batch: Batch) -> np.ndarray | float:
        """For each mixture, what EM raises beside the log-likelihood."""
        return 0.0

    def for_start(self, groups: Summary) -> "Regulariser":
        """Itself, with whatever it takes from the first start's groups."""
        return self
