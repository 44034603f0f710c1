"""Where a start is made: on the host, unless its sample is large enough to repay a GPU's calls."""

from typing import NamedTuple

from arrayclust.backend.selection import Backend
from arrayclust.kernels.interface import Primitives


class Workplace(NamedTuple):
    """Where the table is, and the kernels that run there."""

    backend: Backend
    kernels: Primitives

    def repays(self, work: float) -> bool:
        """Whether a step of this much arithmetic is quicker here than on the host."""
        return work >= self.kernels.TRAITS.least_seeding_work
