"""When EM stops: at a summit, or once a fit cannot catch the leader."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

# EM goes in cycles of two plain steps and a jump.
CYCLE = 3
# How many past values the rules read.
MEMORY = 3 * CYCLE + 1
# One plain step shows a summit if it gains under the first share of the tolerance, or under the
# second and far less than the step before.
NOTHING, FALLEN = 1e-8, 1e-5


def at_summit(values: np.ndarray, plain: np.ndarray, allowed: float) -> np.ndarray:
    """Whether each fit is within about `allowed` of its limit.

    `values` is (F, MEMORY), newest last, and `plain` says where the last step was no jump. One
    small gain does not show a summit, for EM also crawls over plateaus. Jumps cross those quickly,
    so three whole cycles must gain little, and their gains must be dying away.
    """
    before, gain = np.diff(values[:, -3:], axis=1).T
    # Components that all start alike gain next to nothing too, but their gains do not fall.
    falling = np.isfinite(before) & (gain < before / 4) & (gain < FALLEN * allowed)
    still = plain & (falling | (gain < NOTHING * allowed))
    oldest, middle, newest = np.diff(values[:, ::CYCLE], axis=1).T
    return still | (
        (oldest + middle + newest < allowed / 2) & (newest < np.minimum(oldest, middle))
    )


class Patience(NamedTuple):
    """A fit goes on while `steps` more at its present pace would take the lead, and would gain
    `least_gain`; but for `most_steps` at most.
    """

    steps: float
    least_gain: float = 0.0
    most_steps: float = math.inf


@dataclass
class Referee:
    """Ends the fits that cannot reach the `bar`: a log-likelihood, less a penalty."""

    by_icl: bool
    patience: Patience
    bar: float

    def gives_up(self, scores: np.ndarray, steps: int) -> np.ndarray:
        """`scores` is (F, MEMORY), newest last."""
        span = CYCLE if steps > CYCLE else 1
        reach = self.patience.steps * np.abs(scores[:, -1] - scores[:, -1 - span]) / span
        needed = np.maximum(self.bar - scores[:, -1], self.patience.least_gain)
        return (reach < needed) | (steps >= self.patience.most_steps)
