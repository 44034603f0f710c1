"""On a GPU: a check of every function against NumPy, then the timings, then the tests.

It needs no network. It writes as it goes, to the screen and to a file that names the card, so a run
that is cut short keeps what it has. To try it without a GPU, add `--backend numpy --rows 3000`.
The peers need cuhc and flash-kmeans, and the time that the card was busy needs PyTorch.
"""

import argparse
import multiprocessing
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from functools import partial
from pathlib import Path

import psutil
from gpu_checks import CHECKS, verdict
from gpu_timings import COLUMNS, TITLES, row_of, table_row

import arrayclust as ac
from arrayclust.common.machine import usable_cores

ROOT = Path(__file__).resolve().parent.parent
# The most seconds for each part; for the timings, for each case.
SECONDS = {"checks": 120, "timings": 300, "tests": 1800}
WORKERS = 4


def run(arguments: list[str], seconds: float, say: Callable[[str], object]) -> bool:
    """Whether Python succeeds in time with these arguments. What it prints is passed on."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with psutil.Popen([sys.executable, "-u", *arguments], cwd=ROOT, **streams) as process:

        def stop() -> None:
            say("out of time")
            # A worker left running would share the GPU with what comes next.
            for member in [*process.children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()

        (timer := threading.Timer(seconds, stop)).start()
        try:
            for line in process.stdout:
                say(line.rstrip())
        finally:
            timer.cancel()
        return process.wait() == 0


def machine(backend: str) -> str:
    if backend == "numpy":
        return "No GPU: a trial of this script on the CPU"
    with ac.use_backend("cupy"):
        import cupy

    card = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
    return f"{card}, CuPy {cupy.__version__}, {usable_cores()} CPU cores"


def checked(backend: str, title: str) -> str:
    try:
        return f"- {title}: {verdict(title, backend)}"
    except Exception as error:
        return f"- {title}: FAILED with {error!r}"


def check_all(backend: str) -> bool:
    """On several workers, since with a cold cache nearly all the time goes into compiling."""
    sound = True
    with multiprocessing.get_context("spawn").Pool(WORKERS) as pool:
        for line in pool.imap_unordered(partial(checked, backend), CHECKS):
            print(line)
            sound &= "FAILED" not in line and "DIFFERS" not in line
    return sound


def time_one(title: str, backend: str, rows: int | None) -> bool:
    try:
        print(row := table_row(title, backend, rows))
    except ModuleNotFoundError as error:
        print(row := row_of({"Work": title, "Answer": f"skipped: needs {error.name}"}))
    return "DIFFERS" not in row


def report(options: argparse.Namespace, say: Callable[[str], object]) -> bool:
    own = [
        __file__,
        "--backend",
        options.backend,
        *(["--rows", str(options.rows)] * bool(options.rows)),
    ]
    outcomes = []
    if "checks" in options.parts:
        say("## Every function against NumPy\n")
        outcomes.append(run([*own, "--check"], SECONDS["checks"], say))
    if "timings" in options.parts:
        say(f"\n## Timings\n\n| {' | '.join(COLUMNS)} |\n" + "|---" * len(COLUMNS) + "|")
        outcomes += [run([*own, "--case", title], SECONDS["timings"], say) for title in TITLES]
    if "tests" in options.parts:
        say("\n## Tests\n\n```")
        tests = ["-m", "pytest", "-q", "-n", str(WORKERS), "--tb=short", "-p", "no:benchmark"]
        tests += ["--backend", "cupy"] if options.backend == "cupy" else ["-k", "comparison"]
        outcomes.append(run(tests, SECONDS["tests"], say))
        say("```")
    return all(outcomes)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("gpu-results.md"))
    parser.add_argument("--parts", nargs="+", choices=SECONDS, default=list(SECONDS))
    parser.add_argument("--check", action="store_true", help="only check, with no time limit")
    parser.add_argument("--case", choices=TITLES, help="time only this, with no time limit")
    parser.add_argument("--backend", choices=["cupy", "numpy"], default="cupy")
    parser.add_argument("--rows", type=int, help="this many rows in every case")
    options = parser.parse_args()
    if options.check:
        return not check_all(options.backend)
    if options.case:
        return not time_one(options.case, options.backend, options.rows)
    try:
        name = machine(options.backend)
    except RuntimeError as error:
        parser.exit(2, f"{error}\n")
    with options.out.open("w", encoding="utf-8") as out:

        def say(line: str) -> None:
            for stream in (out, sys.stdout):
                print(line, file=stream, flush=True)

        say(f"# {name}\n\narrayclust {ac.__version__}, {date.today()}\n")
        return not report(options, say)


if __name__ == "__main__":
    sys.exit(main())
