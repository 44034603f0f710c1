"""Timing each contender in a process of its own, so that its peak memory is its own too."""

import argparse
import multiprocessing
import os
import platform
import shutil
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

# Quick runs are repeated and the best kept, since other work on a machine only ever adds time.
REPEAT_WITHIN_SECONDS = 8
MOST_REPEATS = 3
# Very quick runs go on for this long.
LEAST_SECONDS = 1
# Our runs of this many seconds are timed on one core too.
ONE_CORE_SECONDS = 0.05, 12
_is_ours = ContextVar("is_ours", default=False)


class Measured(NamedTuple):
    seconds: float
    peak_bytes: float
    answer: Any
    on_one_core: float | None = None


class Unavailable(Exception):
    """A data set or a peer is not installed."""


def blobs(n: int, d: int, groups: int = 20, seed: int = 0) -> np.ndarray:
    """Gaussian groups of unit spread, around centres of spread 5."""
    rng = np.random.default_rng(seed)
    centres = 5 * rng.normal(size=(groups, d))
    return centres[rng.integers(0, groups, n)] + rng.normal(size=(n, d))


def noise(n: int, d: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).normal(size=(n, d))


def heavy_tailed(n: int, d: int, seed: int = 0) -> np.ndarray:
    """Normal rows, each times a lognormal. The shortest are every other row's nearest."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, d)) * rng.lognormal(0, 0.5, (n, 1))


def embeddings(n: int, d: int, seed: int = 0) -> np.ndarray:
    """Unit rows in float32: 300 overlapping topics in 40 dimensions, and noise in all."""
    rng, rank = np.random.default_rng(seed), min(d, 40)
    topics, basis = rng.normal(size=(300, rank)), np.linalg.qr(rng.normal(size=(d, rank)))[0].T
    x = (topics[rng.integers(0, 300, n)] + 0.7 * rng.normal(size=(n, rank))) @ basis
    x += 0.2 * rng.normal(size=(n, d))
    return (x / np.linalg.norm(x, axis=1, keepdims=True)).astype(np.float32)


def loans_path() -> str:
    if not (path := os.environ.get("ARRAYCLUST_LOANS")):
        raise Unavailable("set ARRAYCLUST_LOANS")
    return path


def loans() -> pd.DataFrame:
    return pd.read_csv(loans_path())


def many_loans(n: int, missing: float = 0.0) -> pd.DataFrame:
    """Rows drawn again, with noise of a tenth of a standard deviation; and two categories."""
    rng, numbers = np.random.default_rng(0), ["loan_amnt", "revol_util", "dti", "payment_inc_ratio"]
    table = loans()[[*numbers, "home_", "purpose_"]]
    drawn = table.iloc[rng.integers(0, len(table), n)].reset_index(drop=True)
    drawn[numbers] += 0.1 * table[numbers].std().to_numpy() * rng.normal(size=(n, len(numbers)))
    # The first column stays whole, so that every two rows have a distance.
    return drawn.mask((rng.random(drawn.shape) < missing) & (np.arange(drawn.shape[1]) > 0))


@contextmanager
def with_threads(count: int) -> Iterator[None]:
    """As if `NUMBA_NUM_THREADS` had been set, and BLAS had that many threads or all the cores."""
    with (
        patch("arrayclust.common.threads.THREADS", count),
        threadpool_limits(min(count, os.cpu_count() or 1)),
    ):
        yield


def _timed(
    work: Callable[[Any], Any], make: Callable[[], Any], warm_rows: int, is_ours: bool
) -> Measured:
    # Only here, since Windows lacks it and the tests use this file's tables.
    import resource

    data = make()
    if warm_rows:
        work(data[:warm_rows])
    times: list[float] = []
    while sum(times) < (REPEAT_WITHIN_SECONDS if len(times) < MOST_REPEATS else LEAST_SECONDS):
        start = time.perf_counter()
        answer = work(data)
        times.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    measured = Measured(min(times), peak * (1 if sys.platform == "darwin" else 1024), answer)
    if not (is_ours and ONE_CORE_SECONDS[0] < min(times) < ONE_CORE_SECONDS[1]):
        return measured
    with with_threads(1):
        repeats = MOST_REPEATS if min(times) < LEAST_SECONDS else 1
        return measured._replace(
            on_one_core=min(timeit.repeat(lambda: work(data), number=1, repeat=repeats))
        )


def measure(work: Callable[[Any], Any], make: Callable[[], Any], warm_rows: int = 0) -> Measured:
    """Time `work(make())`. A run on the first `warm_rows` compiles the kernels beforehand."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_timed, work, make, warm_rows, _is_ours.get()).result()


def measure_r(setup: str, work: str) -> Measured:
    """Time an R expression that gives a numeric vector. Peak memory is R's own count."""
    if not shutil.which("Rscript"):
        raise Unavailable("no Rscript")
    script = (
        f"{setup}; seconds <- system.time(answer <- {work})[['elapsed']]; memory <- gc();"
        "cat(format(c(seconds, sum(memory[, ncol(memory)]) * 2^20, answer), digits = 17))"
    )
    done = subprocess.run(["Rscript", "-e", script], capture_output=True, text=True)
    if done.returncode:
        raise Unavailable(f"R failed: {done.stderr.strip().splitlines()[0]}")
    seconds, peak, *answer = map(float, done.stdout.split())
    return Measured(seconds, peak, np.array(answer))


class Case(NamedTuple):
    """`agree` compares our answer with the peer's, and says how it came out.

    Where no peer can do the work, `check` judges our answer alone.
    """

    title: str
    ours: Callable[[], Measured]
    peer_name: str = ""
    peer: Callable[[], Measured] | None = None
    agree: Callable[[Any, Any], str] | None = None
    check: Callable[[Any], str] | None = None


def _cells(measured: Measured) -> list[str]:
    return [f"{measured.seconds:.3g} s", f"{measured.peak_bytes / 1e9:.2f} GB"]


def _row(case: Case) -> list[str]:
    cells = [case.title]
    try:
        (context := copy_context()).run(_is_ours.set, True)
        ours = context.run(case.ours)
        seconds, peak = _cells(ours)
        cells += [
            seconds,
            f"{ours.on_one_core:.3g} s" if ours.on_one_core else "",
            peak,
            case.peer_name,
        ]
        if case.peer and case.agree:
            peer = case.peer()
            ratio = f"{peer.seconds / ours.seconds:.{2 if peer.seconds < 2 * ours.seconds else 1}f}"
            cells += [*_cells(peer), ratio, case.agree(ours.answer, peer.answer)]
        elif case.check:
            cells += ["", "", "", case.check(ours.answer)]
    except Unavailable as reason:
        cells.append(f"skipped: {reason}")
    return cells + [""] * (9 - len(cells))


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    model = next(
        (line.split(": ")[1] for line in lines if "model name" in line), platform.machine()
    )
    return f"{model}, {os.cpu_count()} cores, Python {platform.python_version()}"


def main(description: str | None, cases: Iterable[Case]) -> None:
    """Print a Markdown table of the cases that the command line asks for."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("words", nargs="*", help="run only the cases whose title has one of these")
    words = parser.parse_args().words
    print(f"{machine()}\n")
    print("| Work | Time | One core | Peak | Peer | Its time | Its peak | Times faster | Answer |")
    print("|---" * 9 + "|")
    differs = False
    for case in cases:
        if not words or any(word.lower() in case.title.lower() for word in words):
            row = _row(case)
            differs |= "DIFFERS" in row[-1]
            print(f"| {' | '.join(row)} |", flush=True)
    sys.exit(differs)
