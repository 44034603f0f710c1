"""What EM is given, and what it gives back."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from arrayclust.kernels.operands import Densities, Extras
from arrayclust.mixture.model.parameters import Parameters, densities_of
from arrayclust.mixture.regularisers.base import Regulariser
from arrayclust.mixture.rows.numeric_contents import Contents
from arrayclust.numerics.summary import Summary


class Start(NamedTuple):
    """Where EM begins: a summary of each group, and the noise's count.

    A mixed table's `counts` are as `mixed_pass` gives them. To resume a run, `volume` and common
    `axes` are where its iterative M-step had arrived.
    """

    groups: Summary
    noise: float
    counts: np.ndarray
    volume: np.ndarray | None = None
    axes: np.ndarray | None = None


class Job(NamedTuple):
    """One mixture to fit. The referee subtracts `penalty` from its log-likelihood."""

    model: str
    start: Start
    penalty: float = 0.0

    @property
    def size(self) -> int:
        return len(self.start.groups.count)


class Outcome(NamedTuple):
    """One mixture's `parameters`, and where EM would `resume`.

    `classified` is the log-likelihood with each row given to its likeliest component. A fit is
    `finished` if it converged or used up its steps, and not if a referee ended it.
    """

    steps: int
    converged: bool
    finished: bool
    loglik: float
    classified: float
    parameters: Parameters
    resume: Start


class Failure(NamedTuple):
    """A fit that degenerated. `flaw` is as `parameters.flaws` gives it."""

    flaw: int
    steps: int


@dataclass(frozen=True, kw_only=True)
class Setting:
    """What all the fits of a search share. `noise_widths` are as in `Extras`, or else 0."""

    contents: Contents
    total_weight: float
    rows: int
    narrowest_spread: np.ndarray
    regulariser: Regulariser
    noise_widths: np.ndarray
    tol: float
    max_iter: int

    @property
    def log_noise_density(self) -> float:
        return -float(self.noise_widths.sum())

    def densities(self, parameters: Parameters) -> tuple[Densities, np.ndarray]:
        return densities_of(parameters, self.log_noise_density, self.contents.blur)

    def extras(self, levels: np.ndarray) -> Extras | None:
        """From the (F, G, L) probabilities of the levels."""
        return self.contents.extras(levels, self.noise_widths)
