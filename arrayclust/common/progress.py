"""The progress bar of long runs, and the warning that one will take hours."""

import contextlib
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from threading import Lock

from arrayclust.common.arguments import flag
from arrayclust.common.notes import warn
from arrayclust.common.threads import job_threads

QUIET_SECONDS = 2.0
LONG_SECONDS = 3600.0
# The pace is that of the quickest of several spells, so that a pause to compile does not count.
SPELLS, SPELL_SECONDS = 3, 1.0

Advance = Callable[[float], object]


class _Forecast:
    """Watches a run's pace, and warns once if the rest would take over an hour."""

    def __init__(self, title: str, total: float, advice: str, likely: float) -> None:
        self.title, self.left, self.advice, self.likely = title, total, advice, likely
        self.began, self.left_then, self.warned = time.monotonic(), total, False
        self.estimates = deque([0.0] * SPELLS, SPELLS)
        # Parts of a run may advance from several threads.
        self.lock = Lock()

    def advance(self, steps: float) -> None:
        with self.lock:
            self.left -= steps
            if steps and (spell := time.monotonic() - self.began) >= SPELL_SECONDS:
                pace = spell / (self.left_then - self.left)
                self.estimates.append(self.likely * self.left * pace)
                self.began, self.left_then = self.began + spell, self.left
                self.expect(min(self.estimates))

    def expect(self, seconds: float) -> None:
        if self.warned or seconds <= LONG_SECONDS:
            return
        self.warned, hours = True, seconds / 3600
        span = f"{hours:.2g} hours" if hours < 48 else f"{hours / 24:,.0f} days"
        warn(
            f"{self.title} will take about {span} here, by a rough estimate. {self.advice} Ctrl-C "
            "stops it.",
            RuntimeWarning,
        )


@contextlib.contextmanager
def progress_bar(
    title: str,
    total: int,
    wanted: bool | None,
    advice: str = "Try it on a sample of the rows.",
    *,
    likely: float = 1.0,
    expected_seconds: float = 0.0,
) -> Iterator[Advance]:
    """Yield a function that advances the bar.

    By default the bar appears once a run has lasted a while, and only where a person watches. A run
    of hours is announced anywhere, with `advice`: at once if that is `expected_seconds`, and
    otherwise when its pace shows it. If `total` is only a limit, `likely` is the share of it that
    a run usually needs. The run's passes share one set of threads.
    """
    forecast = _Forecast(title, total, advice, likely)
    forecast.expect(expected_seconds)
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (watched if wanted is None else flag("progress", wanted)):
        with job_threads():
            yield forecast.advance
        return
    # The text bar: tqdm's notebook widget warns unless ipywidgets is installed.
    from tqdm import tqdm

    with (
        job_threads(),
        tqdm(
            desc=title,
            total=total,
            delay=0 if wanted else QUIET_SECONDS,
            leave=bool(wanted),
            miniters=0,
            bar_format="{desc}: {percentage:3.0f}%|{bar}| {elapsed}",
        ) as bar,
    ):

        def advance(steps: float) -> None:
            forecast.advance(steps)
            # A total may be only an estimate.
            bar.update(min(steps, total - bar.n))

        yield advance
        bar.update(total - bar.n)
