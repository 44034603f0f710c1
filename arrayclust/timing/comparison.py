"""`compare_backends`."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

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
from arrayclust.common.arguments import whole_number, whole_numbers
from arrayclust.results.text import aligned
from arrayclust.table.output import Library, new_frame
from arrayclust.timing.agreement import Parts, parts_of, same

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Timing(NamedTuple):
    """Seconds for one backend and size. `speedup` and `agrees` are against the first backend.

    With one backend there is nothing to agree with, and `agrees` is None.
    """

    backend: str
    rows: int
    seconds: float
    compile_seconds: float
    transfer_seconds: float
    speedup: float
    agrees: bool | None


@dataclass(frozen=True, repr=False)
class Comparison:
    """A `Timing` for each backend at each size; iterate over them, or index."""

    title: str
    timings: tuple[Timing, ...]

    def __len__(self) -> int:
        return len(self.timings)

    def __getitem__(self, at: int) -> Timing:
        return self.timings[at]

    @property
    def agrees(self) -> bool | None:
        """Whether every backend gave the same answer; None if only one ran."""
        return None if self.timings[0].agrees is None else all(t.agrees for t in self.timings)

    def to_frame(self, library: Library = "pandas") -> Any:
        backends, *columns = map(list, zip(*self.timings, strict=True))
        return new_frame(
            "backend", backends, [*zip(Timing._fields[1:], columns, strict=True)], library
        )

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Bars for one size; seconds against rows for several."""
        from arrayclust.plots.timing import plot_comparison

        return plot_comparison(self, ax)

    def __repr__(self) -> str:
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
        return f"{self.title}\n{aligned(columns, [t.backend for t in self.timings], rows)}"


def compare_backends(
    function: Callable[..., Any],
    table: Any,
    *args: Any,
    backends: Iterable[str] | None = None,
    sizes: Iterable[int] | None = None,
    repeats: int = 3,
    **keywords: Any,
) -> Comparison:
    """Time `function(table, *args, **keywords)` on each backend, and compare the answers.

    `seconds` is the best of `repeats` runs after a first one, whose excess is `compile_seconds`.
    An array is moved to the backend beforehand, in `transfer_seconds`; a frame is read and moved
    within each run. `sizes` repeats it all on that many leading rows.
    """
    if "backend" in keywords:
        raise TypeError("compare_backends sets the backend. To choose which, pass backends=[...].")
    names = (
        available_backends()
        if backends is None
        else [backends]
        if isinstance(backends, str)
        else backends
    )
    chosen, repeats = [select(name, None) for name in names], whole_number("repeats", repeats, 1)
    if not chosen:
        raise ValueError(f"backends is empty. Name some of {available_backends()}.")
    n = table.shape[0] if hasattr(table, "shape") else getattr(table, "n", None) or len(table)
    counts = [n] if sizes is None else whole_numbers("sizes", sizes, 1)
    if counts[-1] > n:
        raise ValueError(f"sizes goes up to {counts[-1]:,}, but the table has {n:,} rows.")
    timings: list[Timing] = []
    for count in counts:
        part = (
            table
            if count == n
            else table[:count, ...]
            if is_backend_array(table)
            else table[:count]
        )
        runs = [_run(lambda x: function(x, *args, **keywords), part, b, repeats) for b in chosen]
        for backend, (answer, times) in zip(chosen, runs, strict=True):
            speedup = runs[0][1][0] / times[0]
            agrees = same(runs[0][0], answer) if len(chosen) > 1 else None
            timings.append(Timing(backend.name, count, *times, speedup, agrees))
    return Comparison(getattr(function, "__name__", "function"), tuple(timings))


def _timed(work: Callable[[], Any], backend: Backend) -> tuple[Any, float]:
    # A GPU returns before its work is done.
    wait = backend.device.synchronize if backend.name == "cupy" else lambda: None
    wait()
    start = time.perf_counter()
    result = work()
    wait()
    return result, time.perf_counter() - start


def _run(
    work: Callable[[Any], Any], table: Any, backend: Backend, repeats: int
) -> tuple[Parts, tuple[float, float, float]]:
    transfer = 0.0
    elsewhere = is_backend_array(table) and backend_of(table).name != backend.name
    # A GPU holds only plain numbers; any other array is read like a frame.
    if (
        elsewhere
        and not np.ma.isMaskedArray(table)
        and to_host(table[:1, ...]).dtype.kind in "biuf"
    ):
        table, transfer = _timed(partial(backend.asarray, table), backend)
    with use_backend(backend.name):
        result, first = _timed(partial(work, table), backend)
        answer = parts_of(result)
        del result
        best = min(_timed(partial(work, table), backend)[1] for _ in range(repeats))
    return answer, (best, max(first - best, 0.0), transfer)
