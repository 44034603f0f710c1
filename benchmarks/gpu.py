"""On a GPU: the tests on CuPy, then the timings. Writes a results file that names the card.

It needs no network, and stops each part in time to end within ten minutes. To try the script itself
without a GPU, add `--backend numpy --rows 3000`.
"""

import argparse
import shlex
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

import arrayclust as ac
from arrayclust.timing.agreement import parts_of, same

ROOT = Path(__file__).resolve().parent.parent
TEST_SECONDS, ALL_SECONDS = 230, 585
CHECKED_ROWS = 3000
MILLION = 10**6


def normal(n: int, d: int, dtype: type = np.float64) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((n, d), dtype)


def groups(n: int, d: int) -> np.ndarray:
    return normal(n, d) + 4 * normal(6, d)[np.arange(n) % 6]


def mixed(n: int, d: int) -> np.ndarray:
    x = normal(n, d)
    x[:, d // 2 :] = np.floor(x[:, d // 2 :])
    return x


def gower_average(x: Any) -> Any:
    return ac.hclust(ac.gower(x, dict.fromkeys(range(4, 8), "nominal")), "average")


def lloyd(x: Any) -> Any:
    return ac.kmeans(x, init=x[:64, :], max_iter=99, tol=0)


class Case(NamedTuple):
    """`target` is in seconds on an H100."""

    work: Callable[[Any], Any]
    make: Callable[[int], np.ndarray]
    target: float
    rows: int = MILLION


# The quick ones first.
CASES = {
    "One K-means step, 16 columns, 64 centres": Case(
        lloyd, partial(normal, d=16), 0.01, 10 * MILLION
    ),
    "Ward, 32 columns of float32 noise": Case(
        partial(ac.hclust, method="ward"), partial(normal, d=32, dtype=np.float32), 10
    ),
    "The default mixture search, 8 columns": Case(ac.mclust, partial(groups, d=8), 20),
    "Complete, 8 columns": Case(ac.hclust, partial(normal, d=8), 120),
    "Average, 8 columns": Case(partial(ac.hclust, method="average"), partial(normal, d=8), 120),
    "Gower and average, 8 columns": Case(gower_average, partial(mixed, d=8), 120),
}


def time_case(case: Case, backend: str, rows: int) -> str:
    """Compile and check against NumPy's portable code on a few rows, then time the whole."""
    x = case.make(rows)
    warnings.filterwarnings("ignore", "The best fit has")
    # A kernel that gives way to the portable code must not pass for a slow one.
    warnings.filterwarnings("error", "The CUDA kernel")
    answers = []
    for name, kernels in (("numpy", False), (backend, True)):
        with ac.use_backend(name, kernels=kernels):
            answers.append(parts_of(case.work(x[:CHECKED_ROWS])))
    with ac.use_backend(backend):
        start = time.perf_counter()
        result = case.work(x)
        seconds = time.perf_counter() - start
    # The first assignment counts as a step.
    seconds /= result.n_iter + 1 if case.work is lloyd else 1
    return f"{seconds:.3g} s | {'yes' if same(*answers) else 'NO'}"


def run(command: list[str], seconds: float) -> tuple[bool, str]:
    """Whether Python succeeded in time with these arguments, and all that it printed."""
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen([sys.executable, "-u", *command], cwd=ROOT, stdout=log, stderr=log)
        try:
            passed, ending = process.wait(max(seconds, 0)) == 0, ""
        except psutil.TimeoutExpired:
            # A test worker left running would share the GPU with the timings.
            for member in [*process.children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            process.wait()
            passed, ending = False, "\nout of time"
        log.seek(0)
        return passed, (log.read() + ending).strip()


def device_name(backend: str) -> str:
    if backend == "numpy":
        return "No GPU: a trial of this script on the CPU"
    ac.set_backend("cupy")
    import cupy

    card = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
    return f"{card}, CuPy {cupy.__version__}"


def report(backend: str, rows: int | None, say: Callable[[str], object]) -> bool:
    """Run everything. Whether the tests passed and every timing ended with the right answer."""
    end = time.monotonic() + ALL_SECONDS
    tests = ["-m", "pytest", "-q", "-n", "auto", "--tb=line"]
    tests += ["--backend", "cupy"] if backend == "cupy" else ["-k", "comparison"]
    sound, text = run(tests, TEST_SECONDS)
    say(f"`python {shlex.join(tests)}`\n\n```\n{text[-6000:]}\n```\n")
    say(f"| Work, with the transfer | Rows | H100 target | Time | Right on {CHECKED_ROWS:,} rows |")
    say("|---" * 5 + "|")
    for title, case in CASES.items():
        count = rows or case.rows
        command = [__file__, "--case", title, "--backend", backend, "--rows", str(count)]
        passed, text = run(command, end - time.monotonic())
        last = text.rpartition("\n")[2] or "ended without a word"
        sound &= passed and last.endswith("yes")
        say(f"| {title} | {count:,} | {case.target} s | {last} |")
    return sound


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("gpu-results.md"))
    parser.add_argument("--case", choices=CASES, help="time only this, with no time limit")
    parser.add_argument("--backend", choices=["cupy", "numpy"], default="cupy")
    parser.add_argument("--rows", type=int, help="this many rows in every case")
    options = parser.parse_args()
    try:
        name = device_name(options.backend)
    except RuntimeError as error:
        parser.exit(2, f"{error}\n")
    if options.case:
        case = CASES[options.case]
        print(time_case(case, options.backend, options.rows or case.rows))
        return 0
    with options.out.open("w", encoding="utf-8") as out:

        def say(line: str) -> None:
            for stream in (out, sys.stdout):
                print(line, file=stream, flush=True)

        say(f"# {name}\n\narrayclust {ac.__version__}, {date.today()}\n")
        return not report(options.backend, options.rows, say)


if __name__ == "__main__":
    sys.exit(main())
