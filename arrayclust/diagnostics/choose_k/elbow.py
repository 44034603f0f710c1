"""`elbow`: how K-means' inertia falls with k."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from arrayclust.backend.arrays import Array
from arrayclust.backend.calls import public_call
from arrayclust.backend.row_tiles import widened
from arrayclust.common.arguments import whole_numbers
from arrayclust.common.notes import warn
from arrayclust.common.progress import progress_bar
from arrayclust.common.types import BackendName, ColumnLike, Frame, Standardize, TableLike
from arrayclust.diagnostics.choose_k.sample import SEARCHED_ROWS
from arrayclust.diagnostics.choose_k.search import find_groups
from arrayclust.distance.dist import dist
from arrayclust.partition.kmeans.kmeans import MAX_ITER, N_INIT, TOL, USUAL_STEPS, read_problem
from arrayclust.results.base import Result
from arrayclust.results.views import Grid, View, logged_lines, scaled_note
from arrayclust.table.duplicates import distinct_rows
from arrayclust.table.output import Library, new_frame
from arrayclust.table.prepare import Prepared
from arrayclust.table.sampling import even_sample
from arrayclust.table.scaling import logged_by

if TYPE_CHECKING:
    from matplotlib.axes import Axes


# Where the slope of the log inertia changes by more than this, the bend needs no test. In noise
# the change is greatest in one column, at about 0.6.
SHARP = 1.0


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
    has_groups : bool
        False if the inertia has no sharp bend, and `choose_k` finds no groups in the table either.
    standardized : bool
        Whether the columns were scaled by `standardize`.
    logged : list
        The names of the columns that were first taken in logarithms.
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
    has_groups: bool | None
    standardized: bool | None
    backend: str
    logged: list[Any] = field(default_factory=list)

    @property
    def explained(self) -> np.ndarray:
        """The share of `total` that lies between the groups, at each k."""
        return 1 - self.inertia / self.total if self.total else np.zeros(len(self.k))

    @property
    def bend(self) -> int | None:
        """The k where the fall in log inertia slows most. None in noise, or for under three k."""
        if len(self.k) < 3 or self.has_groups is False:
            return None
        return int(self.k[1 + np.argmax(self._sharpness)])

    @property
    def _sharpness(self) -> np.ndarray:
        logs = np.log(np.maximum(self.inertia, 1e-30 * self.total))
        return np.diff(np.diff(logs) / np.diff(self.k))

    def to_frame(self, library: Library = "pandas") -> Frame:
        """Give a data frame with a row for each k.

        Parameters
        ----------
        library : {"pandas", "polars", "pyarrow"}, default "pandas"
            The kind of frame to make.

        Returns
        -------
        data frame
            "k" (the index in pandas), "inertia" and "explained".

        Examples
        --------
        >>> ac.elbow([0, 1, 10, 11], [1, 2]).to_frame()["inertia"].round(1).tolist()
        [101.0, 1.0]
        """
        columns = [("inertia", self.inertia), ("explained", self.explained)]
        return new_frame("k", self.k, columns, library)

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

    def _view(self) -> View:
        rows = [[a, f"{b:.1%}"] for a, b in zip(self.inertia, self.explained, strict=True)]
        title = "K-means by k" + scaled_note(self.standardized, self.logged)
        if self.bend:
            title += f"; the sharpest bend is at {self.bend}"
        elif self.has_groups is False:
            title += "; on a sample, no bend is sharper than in noise"
        return [
            title,
            *logged_lines(self.logged),
            Grid(["inertia", "explained"], self.k, rows, False),
        ]


@public_call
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
        n rows of d numbers or dates, with no missing values or categories.
    k : int or iterable of int, optional
        The numbers of groups to try. By default 1 to 10, or to the number of distinct rows if
        that is less.
    n_init : int, default 10
        The number of starts for each k.
    sample_weight : array, optional
        A positive weight for each row. Weights count as repeated rows.
    standardize : bool or {"standard", "range", "robust", "log"}, default False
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
    problem = read_problem(
        table,
        k,
        sample_weight=sample_weight,
        standardize=standardize,
        n_init=n_init,
        max_iter=MAX_ITER,
        tol=TOL,
        backend=backend,
    )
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
        found = [(fit.inertia, fit.total, fit.converged) for fit in fits]
    inertia, total, converged = np.transpose(found[::-1])
    if not converged.all():
        unfinished = sizes[np.argmin(converged)]
        warn(f"K-means had not converged for k={unfinished}.")
    data = problem.data
    curve = Elbow(
        k=np.array(sizes),
        inertia=inertia,
        total=float(total[0]),
        has_groups=True,
        standardized=data.scaling is not None,
        logged=logged_by(data.scaling, data.table.columns),
        backend=data.backend.name,
    )
    if curve.bend is None or curve._sharpness.max() > SHARP:
        return curve
    return replace(curve, has_groups=_has_groups(data, np.random.default_rng(seed)))


def _has_groups(data: Prepared, rng: np.random.Generator) -> bool:
    drawn = even_sample(data.x, data.weight, min(data.x.shape[0], SEARCHED_ROWS), rng)
    copies = np.rint(drawn.weight / drawn.inflation)
    reader = dist(widened(drawn.x), "euclidean", backend="numpy").reader("numpy")
    return find_groups(reader, copies, rng, needs_count=lambda: False).best.k > 1


def _distinct_rows(x: Array, most: int) -> int:
    found = distinct_rows(x, None, most)
    return most if found is None else len(found[0])
