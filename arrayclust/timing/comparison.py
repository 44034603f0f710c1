"""`compare_backends`."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from arrayclust.backend.arrays import to_host
from arrayclust.backend.selection import (
    Backend,
    available_backends,
    backend_of,
    is_backend_array,
    select,
    use_backend,
)
from arrayclust.backend.tensors import as_array
from arrayclust.common.arguments import whole_number, whole_numbers
from arrayclust.common.types import BackendName, Frame, TableLike
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.results.views import Grid, View, Viewed
from arrayclust.table.output import Library, new_frame
from arrayclust.timing.agreement import Parts, parts_of, same

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Timing(NamedTuple):
    """The times of one backend on one size of table: a row of a `Comparison`.

    Attributes
    ----------
    backend : str
        The backend's name.
    rows : int
        The number of rows.
    seconds : float
        The best of the repeats, after a first run.
    compile_seconds : float
        How much longer the first run took.
    transfer_seconds : float
        The time to move an array to the backend. 0 for a frame, which moves within each run.
    speedup : float
        The first backend's `seconds` over this one's.
    agrees : bool or None
        Whether the answer equals the first backend's. None if only one backend ran.

    Examples
    --------
    >>> x = np.array([[0.0], [1.0], [3.0], [7.0]])
    >>> timing = ac.compare_backends(ac.hclust, x, backends="numpy")[0]
    >>> timing.backend, timing.rows, timing.speedup, timing.agrees
    ('numpy', 4, 1.0, None)
    """

    backend: str
    rows: int
    seconds: float
    compile_seconds: float
    transfer_seconds: float
    speedup: float
    agrees: bool | None


@dataclass(frozen=True, repr=False)
class Comparison(Viewed):
    """The result of `compare_backends`. Print it, index it, or iterate over its timings.

    Attributes
    ----------
    title : str
        The name of the function that was timed.
    timings : tuple of Timing
        One for each backend at each size, by ascending size.

    Examples
    --------
    >>> x = np.array([[0.0], [1.0], [3.0], [7.0]])
    >>> comparison = ac.compare_backends(ac.hclust, x, backends="numpy", sizes=[2, 4])
    >>> comparison.title, [timing.rows for timing in comparison]
    ('hclust', [2, 4])
    """

    title: str
    timings: tuple[Timing, ...]

    def __len__(self) -> int:
        return len(self.timings)

    def __iter__(self) -> Iterator[Timing]:
        return iter(self.timings)

    def __getitem__(self, at: int) -> Timing:
        return self.timings[at]

    @property
    def agrees(self) -> bool | None:
        """Whether every backend gave the same answer; None if only one ran."""
        return None if self.timings[0].agrees is None else all(t.agrees for t in self.timings)

    def to_frame(self, library: Library = "pandas") -> Frame:
        """Give the timings as a frame.

        Parameters
        ----------
        library : {"pandas", "polars", "pyarrow"}, default "pandas"
            The kind of frame to make.

        Returns
        -------
        data frame
            A row for each `Timing` and a column for each field. In pandas, "backend" is the index.

        Examples
        --------
        >>> x = np.array([[0.0], [1.0], [3.0], [7.0]])
        >>> list(ac.compare_backends(ac.hclust, x).to_frame().columns)
        ['rows', 'seconds', 'compile_seconds', 'transfer_seconds', 'speedup', 'agrees']
        """
        backends, *columns = map(list, zip(*self.timings, strict=True))
        return new_frame(
            "backend", backends, [*zip(Timing._fields[1:], columns, strict=True)], library
        )

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the times: bars for one size, or seconds against rows for several.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> x = np.array([[0.0], [1.0], [3.0], [7.0]])
        >>> ac.compare_backends(ac.hclust, x).plot().get_xlabel()
        'seconds for 4 rows'
        """
        from arrayclust.plots.timing import plot_comparison

        return plot_comparison(self, ax)

    def _view(self) -> View:
        columns = ["rows", "seconds", "compile", "transfer", "speed-up", "agrees"]
        rows = [
            [
                f"{t.rows:,}",
                *(f"{s:.3f}" for s in t[2:5]),
                f"{t.speedup:.1f}x",
                {True: "yes", False: "NO", None: "-"}[t.agrees],
            ]
            for t in self.timings
        ]
        return [self.title, Grid(columns, [t.backend for t in self.timings], rows, False)]


def compare_backends(
    function: Callable[..., Any],
    table: TableLike | Dissimilarity,
    *args: Any,
    backends: BackendName | Iterable[BackendName] | None = None,
    sizes: int | Iterable[int] | None = None,
    repeats: int = 3,
    **keywords: Any,
) -> Comparison:
    """Time ``function(table, *args, **keywords)`` on each backend, and compare the answers.

    Labels, merges and text must be equal, and numbers equal to 1e-7 of themselves or of a typical
    value in their column. On tied distances two backends can disagree and both be right.

    Parameters
    ----------
    function : callable
        Takes a table first. It may return a result, a fitted estimator, an array, a frame, or a
        list or dict of them.
    table : array, data frame or Dissimilarity
        An array is moved to each backend beforehand, and that is timed apart. A frame is read and
        moved within each run.
    *args
        Passed to `function` after the table.
    backends : str or iterable of str, optional
        By default all of `available_backends`. The others are compared with the first.
    sizes : int or iterable of int, optional
        Repeat it all on that many leading rows of an array or frame. By default the whole table.
    repeats : int, default 3
        The number of timed runs after a first one, which may compile kernels. The best counts.
    **keywords
        Passed to `function`. `backend` is not allowed among them.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> x = np.array([[0.0], [1.0], [3.0], [7.0]])
    >>> comparison = ac.compare_backends(ac.hclust, x, "ward", backends=["numpy"])
    >>> len(comparison), comparison[0].seconds > 0
    (1, True)
    """
    if "backend" in keywords:
        raise TypeError("compare_backends sets the backend. To choose which, pass backends=[...].")
    backends = available_backends() if backends is None else backends
    names = [backends] if isinstance(backends, str) else backends
    chosen, repeats = [select(name, None) for name in names], whole_number("repeats", repeats, 1)
    if not chosen:
        raise ValueError(f"backends is empty. Name some of {available_backends()}.")
    table = as_array(table)
    n = _row_count(table)
    counts = [n] if sizes is None else whole_numbers("sizes", sizes, 1)
    if counts[-1] > n:
        raise ValueError(f"sizes goes up to {counts[-1]:,}, but the table has {n:,} rows.")
    if sizes is not None and isinstance(table, Dissimilarity):
        raise TypeError("sizes takes leading rows, so it needs the table and not its distances.")
    timings: list[Timing] = []
    for count in counts:
        part = table if count == n else _leading_rows(table, count)
        runs = [_run(lambda x: function(x, *args, **keywords), part, b, repeats) for b in chosen]
        for backend, run in zip(chosen, runs, strict=True):
            timing = Timing(
                backend.name,
                count,
                seconds=run.seconds,
                compile_seconds=run.compile_seconds,
                transfer_seconds=run.transfer_seconds,
                speedup=runs[0].seconds / run.seconds,
                agrees=same(runs[0].answer, run.answer) if len(chosen) > 1 else None,
            )
            timings.append(timing)
    return Comparison(getattr(function, "__name__", "function"), tuple(timings))


def _row_count(table: Any) -> int:
    return table.shape[0] if hasattr(table, "shape") else getattr(table, "n", None) or len(table)


def _leading_rows(table: Any, count: int) -> TableLike:
    return table[:count, ...] if is_backend_array(table) else table[:count]


def _timed(work: Callable[[], Any], backend: Backend) -> tuple[Any, float]:
    # A GPU returns before its work is done.
    wait = backend.device.synchronize if backend.name == "cupy" else lambda: None
    wait()
    start = time.perf_counter()
    result = work()
    wait()
    return result, time.perf_counter() - start


class _TimedRun(NamedTuple):
    answer: Parts
    seconds: float
    compile_seconds: float
    transfer_seconds: float


def _run(work: Callable[[Any], Any], table: Any, backend: Backend, repeats: int) -> _TimedRun:
    transfer = 0.0
    elsewhere = is_backend_array(table) and backend_of(table).name != backend.name
    # A GPU holds only plain numbers; any other array is read like a frame.
    if (
        elsewhere
        and not np.ma.isMaskedArray(table)
        and to_host(table[:1, ...]).dtype.kind in "biuf"
    ):
        table, transfer = _timed(partial(backend.asarray, table), backend)
    with use_backend(cast(BackendName, backend.name)):
        result, first = _timed(partial(work, table), backend)
        answer = parts_of(result)
        del result
        best = min(_timed(partial(work, table), backend)[1] for _ in range(repeats))
    return _TimedRun(
        answer, best, compile_seconds=max(first - best, 0.0), transfer_seconds=transfer
    )
