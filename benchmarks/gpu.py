"""On a GPU: the tests on CuPy, then the timings. Writes a results file that names the card.

It needs no network, and stops each part in time to end within ten minutes.
"""

import argparse
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import arrayclust as ac

ROOT = Path(__file__).resolve().parent.parent
TEST_SECONDS, ALL_SECONDS = 200, 570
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


def lloyd(x: Any) -> int:
    """The first assignment counts as a step."""
    return ac.kmeans(x, init=x[:64], max_iter=99, tol=0).n_iter + 1


# The quick ones first. Each is the work, its table, and its target in seconds on an H100.
CASES: dict[str, tuple[Callable[[Any], Any], Callable[[], np.ndarray], float]] = {
    "One K-means step, 10,000,000 x 16, 64 centres": (
        lloyd,
        lambda: normal(10 * MILLION, 16),
        0.01,
    ),
    "Ward, 1,000,000 x 32 noise, float32 input": (
        lambda x: ac.hclust(x, "ward"),
        lambda: normal(MILLION, 32, np.float32),
        10,
    ),
    "The default mixture search, 1,000,000 x 8": (ac.mclust, lambda: groups(MILLION, 8), 20),
    "Complete, 1,000,000 x 8": (ac.hclust, lambda: normal(MILLION, 8), 120),
    "Average, 1,000,000 x 8": (lambda x: ac.hclust(x, "average"), lambda: normal(MILLION, 8), 120),
    "Gower and average, 1,000,000 x 8": (gower_average, lambda: mixed(MILLION, 8), 120),
}


def time_case(title: str, backend: str, rows: int | None) -> str:
    """Compile and check against NumPy on a few rows, then time the whole."""
    work, make, _ = CASES[title]
    x = make()[:rows]
    warnings.filterwarnings("ignore", "The best fit has")
    with ac.use_backend(kernels=True):
        agrees = ac.compare_backends(work, x[:3000], backends=["numpy", backend], repeats=1).agrees
    with ac.use_backend(backend):
        start = time.perf_counter()
        result = work(x)
        seconds = (time.perf_counter() - start) / (result if work is lloyd else 1)
    return f"{seconds:.3g} s | {'yes' if agrees else 'NO'}"


def run(command: list[str], seconds: float) -> tuple[bool, str]:
    try:
        done = subprocess.run(
            [sys.executable, *command],
            cwd=ROOT,
            capture_output=True,
            text=True,
            timeout=max(seconds, 0),
        )
    except subprocess.TimeoutExpired:
        return False, "out of time"
    return not done.returncode, (done.stdout.strip() or done.stderr.strip())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("gpu-results.md"))
    parser.add_argument("--case", choices=CASES, help="time only this, in this process")
    parser.add_argument(
        "--backend", default="cupy", help="with --case: numpy tries the case itself"
    )
    parser.add_argument("--rows", type=int, help="with --case: only this many rows")
    options = parser.parse_args()
    if options.case:
        print(time_case(options.case, options.backend, options.rows))
        return 0
    ac.set_backend("cupy")
    end, sound = time.monotonic() + ALL_SECONDS, True
    with options.out.open("w", buffering=1) as out:
        tests = ["-m", "pytest", "-q", "-n", "8", "--tb=line", "-k", "cupy or comparison"]
        for command, seconds in ((["-m", "arrayclust"], 90), (tests, TEST_SECONDS)):
            passed, text = run(command, seconds)
            sound &= passed
            print(f"`python {' '.join(command)}`\n\n```\n{text[-6000:]}\n```\n", file=out)
        print("| Work, with the transfer | Target | Time | Equals NumPy on 3,000 rows |", file=out)
        print("|---" * 4 + "|", file=out)
        for title, (*_, target) in CASES.items():
            passed, text = run([__file__, "--case", title], end - time.monotonic())
            sound &= passed and "NO" not in text
            print(f"| {title} | {target} s | {text.splitlines()[-1]} |", file=out)
    print(options.out.read_text())
    return not sound


if __name__ == "__main__":
    sys.exit(main())
