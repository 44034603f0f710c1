"""`elbow`: how K-means' inertia falls with k."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from arrayclust.backend.arrays import Array
from arrayclust.backend.memory import explains_memory
from arrayclust.common.arguments import whole_numbers
from arrayclust.common.progress import progress_bar
from arrayclust.common.types import BackendName, ColumnLike, Standardize, TableLike
from arrayclust.partition.kmeans import MAX_ITER, N_INIT, TOL, USUAL_STEPS, read_problem
from arrayclust.results.base import Result
from arrayclust.results.text import aligned
from arrayclust.table.duplicates import distinct_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Elbow(Result):
    """How K-means' inertia falls as k grows: the result of `elbow`.

    Attributes
    ----------
    k : ndarray
        The numbers of groups tried, in rising order.
    inertia : ndarray
        The sum of squares within the groups, at each k.
    total : float
        The sum of squares about the mean of all rows.
    backend : str
        The backend that computed the fits.

    Examples
    --------
    >>> curve = ac.elbow([0, 1, 10, 11, 20, 21], [2, 3, 4], n_init=2)
    >>> curve.k.tolist(), curve.explained.round(3).tolist()
    ([2, 3, 4], [0.747, 0.996, 0.998])
    """

    k: np.ndarray
    inertia: np.ndarray
    total: float
    backend: str

    @property
    def explained(self) -> np.ndarray:
        """The share of `total` that lies between the groups, at each k."""
        return 1 - self.inertia / self.total if self.total else np.zeros(len(self.k))

    @property
    def bend(self) -> int | None:
        """The k where the fall in log inertia slows most: a hint. None for under three k."""
        if len(self.k) < 3:
            return None
        slope = np.diff(np.log(np.maximum(self.inertia, 1e-30 * self.total))) / np.diff(self.k)
        return int(self.k[1 + np.argmax(np.diff(slope))])

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the inertia against k.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes drawn on.

        Examples
        --------
        >>> curve = ac.elbow([0, 1, 10, 11, 20, 21], [2, 3, 4], n_init=2)
        >>> ax = curve.plot()
        """
        from arrayclust.plots.partition import elbow_curve

        return elbow_curve(self, ax)

    def __repr__(self) -> str:
        rows = [[a, f"{b:.1%}"] for a, b in zip(self.inertia, self.explained, strict=True)]
        title = "K-means by k" + (f"; the sharpest bend is at {self.bend}" if self.bend else "")
        return f"{title}\n{aligned(['inertia', 'explained'], self.k, rows)}"


@explains_memory
def elbow(
    table: TableLike,
    k: int | Iterable[int] | None = None,
    *,
    n_init: int = N_INIT,
    sample_weight: ColumnLike | None = None,
    standardize: Standardize = False,
    seed: int | None = 0,
    backend: BackendName | None = None,
    progress: bool | None = None,
) -> Elbow:
    """Run `kmeans` for each k, to show where one more group stops lowering the inertia much.

    Parameters
    ----------
    table : array or data frame
        n rows of d numbers, with no missing values, categories or dates.
    k : int or iterable of int, optional
        The numbers of groups to try. By default 1 to 10, or to the number of distinct rows if
        that is less.
    n_init : int, default 10
        The number of starts for each k.
    sample_weight : array, optional
        A positive weight for each row. Weights count as repeated rows.
    standardize : bool or {"standard", "range", "robust"}, default False
        Cluster on columns scaled as by `scale`. The inertia is then on that scale.
    seed : int or None, default 0
        Seeds the starts. None gives new ones on each call.
    backend : {"numpy", "cupy", "auto"}, optional
        Where to compute. By default as `use_backend` or `set_backend` says, or else where the
        data is.
    progress : bool, optional
        Whether to show a progress bar. By default, only on long interactive runs.

    Returns
    -------
    Elbow
        The inertia at each k.

    Raises
    ------
    ValueError
        If a k is more than the number of distinct rows.

    Examples
    --------
    >>> curve = ac.elbow([0, 1, 10, 11, 20, 21], [2, 3, 4], n_init=2)
    >>> curve.inertia.round(1).tolist(), curve.bend
    ([101.5, 1.5, 1.0], 3)
    """
    problem = read_problem(table, k, sample_weight, standardize, n_init, MAX_ITER, TOL, backend)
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
