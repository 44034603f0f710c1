"""The progress bar of long runs."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

QUIET_SECONDS = 2.0


@contextmanager
def progress_bar(
    title: str, total: int, wanted: bool | None
) -> Iterator[Callable[[float], object]]:
    """Yield a function that advances the bar.

    By default the bar appears once a run has lasted a while, and only where a person watches.
    """
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (watched if wanted is None else wanted):
        yield lambda steps: None
        return
    # The text bar: tqdm's notebook widget warns unless ipywidgets is installed.
    from tqdm import tqdm

    with tqdm(
        desc=title,
        total=total,
        delay=0 if wanted else QUIET_SECONDS,
        leave=bool(wanted),
        miniters=0,
        bar_format="{desc}: {percentage:3.0f}%|{bar}| {elapsed}",
    ) as bar:
        # A total may be only an estimate.
        yield lambda steps: bar.update(min(steps, total - bar.n))
        bar.update(total - bar.n)
