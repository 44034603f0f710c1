"""`elbow`: how K-means' inertia falls with k."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from arrayclust.backend.arrays import Array
from arrayclust.backend.memory import explains_memory
from arrayclust.common.arguments import whole_numbers
from arrayclust.common.progress import progress_bar
from arrayclust.partition.kmeans import MAX_ITER, N_INIT, TOL, USUAL_STEPS, read_problem
from arrayclust.results.base import Result
from arrayclust.results.text import aligned
from arrayclust.table.duplicates import distinct_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Elbow(Result):
    """The `inertia` at each `k`, and the `total` sum of squares."""

    k: np.ndarray
    inertia: np.ndarray
    total: float
    backend: str

    @property
    def explained(self) -> np.ndarray:
        """The share of the total that lies between the groups."""
        return 1 - self.inertia / self.total if self.total else np.zeros(len(self.k))

    @property
    def bend(self) -> int | None:
        """The k at which the log of the inertia slows most: a hint, and None with under three."""
        if len(self.k) < 3:
            return None
        slope = np.diff(np.log(np.maximum(self.inertia, 1e-30 * self.total))) / np.diff(self.k)
        return int(self.k[1 + np.argmax(np.diff(slope))])

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        from arrayclust.plots.partition import elbow_curve

        return elbow_curve(self, ax)

    def __repr__(self) -> str:
        rows = [[a, f"{b:.1%}"] for a, b in zip(self.inertia, self.explained, strict=True)]
        title = "K-means by k" + (f"; the sharpest bend is at {self.bend}" if self.bend else "")
        return f"{title}\n{aligned(['inertia', 'explained'], self.k, rows)}"


@explains_memory
def elbow(
    table: Any,
    k: Iterable[int] | None = None,
    *,
    n_init: int = N_INIT,
    sample_weight: Any = None,
    standardize: bool | str = False,
    seed: int | None = 0,
    backend: str | None = None,
    progress: bool | None = None,
) -> Elbow:
    """Run `kmeans` for each k, by default 1 to 10.

    Look for where a further group stops paying.
    """
    problem = read_problem(table, sample_weight, standardize, n_init, MAX_ITER, TOL, backend)
    sizes = whole_numbers(
        "k", range(1, _distinct_rows(problem.data.x, 10) + 1) if k is None else k, 1
    )
    steps = len(sizes) * (n_init + 1) * MAX_ITER
    seconds = sum(problem.expected_seconds(k, n_init, n_init * USUAL_STEPS) for k in sizes)
    likely = USUAL_STEPS / MAX_ITER
    with progress_bar("elbow", steps, progress, likely=likely, expected_seconds=seconds) as advance:
        # The largest first, so that one too large is refused at once.
        fits = (
            problem.solve(size, None, np.random.default_rng(seed), advance) for size in sizes[::-1]
        )
        inertia, total = np.transpose([(fit.inertia, fit.total) for fit in fits])
    return Elbow(np.array(sizes), inertia[::-1], float(total[-1]), problem.data.backend.name)


def _distinct_rows(x: Array, most: int) -> int:
    found = distinct_rows(x, None, most)
    return most if found is None else len(found[0])
