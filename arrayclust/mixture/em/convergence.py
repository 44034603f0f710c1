"""When EM stops: at convergence, or once a fit cannot catch the leader."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

# EM goes in cycles of two plain steps and a jump.
CYCLE = 3
# How many past values the rules read.
MEMORY = 3 * CYCLE + 1
# One plain step proves convergence if it gains under the first share of the tolerance, or under the
# second and far less than the step before.
NO_GAIN, FALLEN = 1e-8, 1e-5


def has_converged(values: np.ndarray, plain: np.ndarray, allowed: float) -> np.ndarray:
    """Whether each fit is within about `allowed` of its limit.

    `values` is (F, MEMORY), newest last, and `plain` says where the last step was no jump. One
    small gain does not prove convergence, because EM also crawls over plateaus. Jumps cross those
    quickly, so three whole cycles must gain little, and their gains must be shrinking.
    """
    before, gain = np.diff(values[:, -3:], axis=1).T
    # Nearly identical components also gain little at first, but their gains do not fall.
    falling = np.isfinite(before) & (gain < before / 4) & (gain < FALLEN * allowed)
    still = plain & (falling | (gain < NO_GAIN * allowed))
    oldest, middle, newest = np.diff(values[:, ::CYCLE], axis=1).T
    return still | (
        (oldest + middle + newest < allowed / 2) & (newest < np.minimum(oldest, middle))
    )


class Patience(NamedTuple):
    """How long a referee lets a run go on.

    It continues, for `most_steps` at most, while `steps` more at its present rate of gain would
    take the lead and gain at least `least_gain`.
    """

    steps: float
    least_gain: float = 0.0
    most_steps: float = math.inf


@dataclass
class Referee:
    """The rule that stops runs early if they will not reach `bar`, the leader's cautious score."""

    by_icl: bool
    patience: Patience
    bar: float

    def gives_up(self, scores: np.ndarray, steps: int) -> np.ndarray:
        """`scores` is (F, MEMORY), newest last."""
        span = CYCLE if steps > CYCLE else 1
        reach = self.patience.steps * np.abs(scores[:, -1] - scores[:, -1 - span]) / span
        needed = np.maximum(self.bar - scores[:, -1], self.patience.least_gain)
        return (reach < needed) | (steps >= self.patience.most_steps)
