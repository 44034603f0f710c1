"""The work that gpu.py times. Each answer is checked: against the CPU's, or by spot checks."""

import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from gpu_checks import placed

import arrayclust as ac
from arrayclust.timing.agreement import parts_of, same

MILLION = 10**6
# A job is run again while it has taken less than this, since a first run also compiles.
REPEAT_WITHIN_SECONDS, MOST_REPEATS = 2.5, 3
WARM_ROWS, GROUPS = 40_000, 8


def noise(n: int, d: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((n, d), np.float32)


def blobs(n: int, d: int, groups: int) -> np.ndarray:
    return (
        noise(n, d) + 4 * np.random.default_rng(1).normal(size=(groups, d))[np.arange(n) % groups]
    )


def mixed(n: int, d: int) -> Any:
    """Half of the columns are categories."""
    import pandas as pd

    table = pd.DataFrame(noise(n, d).astype(float))
    for j in range(d // 2, d):
        table[j] = np.floor(table[j]).astype(int).astype("category")
    return table


def with_holes(n: int, d: int) -> np.ndarray:
    return np.where(np.random.default_rng(2).random((n, d)) < 0.1, np.nan, blobs(n, d, GROUPS))


def twenty_steps(x: Any) -> ac.Mixture:
    return ac.mclust(x, init=np.arange(len(x)) % GROUPS, models="VVV", max_iter=20, tol=0)


def silhouette(x: Any) -> Any:
    return ac.silhouette(x, np.arange(len(x)) % GROUPS)


def check_tree(tree: ac.Tree, table: Any) -> bool:
    from spot_checks import spot_check

    table = table.astype(float) if isinstance(table, np.ndarray) else table
    return spot_check(tree.method, lambda: table, tree.linkage) != "DIFFERS"


def check_widths(found: ac.Silhouette, x: np.ndarray) -> bool:
    x, some, widths = x.astype(float), slice(0, None, len(x) // 5), []
    for row, own in zip(x[some], found.codes[some], strict=True):
        sums = np.bincount(found.codes, np.linalg.norm(x - row, axis=1))
        a, b = sums[own] / (found.sizes[own] - 1), np.delete(sums / found.sizes, own).min()
        widths.append((b - a) / max(a, b))
    return np.allclose(found.widths[some], widths, rtol=0, atol=1e-12)


class Case(NamedTuple):
    """Without a `check` the CPU runs it too. With `steps`, the time is of one K-means step."""

    work: Callable[..., Any]
    rows: int
    columns: int
    make: Callable[[int, int], Any] = noise
    check: Callable[[Any, Any], bool] | None = None
    steps: int = 0


def tree(method: str) -> Callable[[Any], ac.Tree]:
    return partial(ac.hclust, method=method)


def lloyd(k: int) -> Callable[..., ac.KMeans]:
    return lambda x, steps=1: ac.kmeans(x, init=x[:k], max_iter=steps, tol=0)


CASES = {
    "Ward": Case(tree("ward"), MILLION, 32, check=check_tree),
    "Average linkage": Case(tree("average"), MILLION, 8, check=check_tree),
    "Complete linkage": Case(tree("complete"), MILLION, 8, check=check_tree),
    "Gower and average linkage": Case(tree("average"), MILLION, 8, mixed, check_tree),
    "The default mixture search": Case(ac.mclust, MILLION, 8, partial(blobs, groups=6)),
    "One K-means step, 64 centres": Case(lloyd(64), 10 * MILLION, 16, steps=20),
    "One K-means step, 1,024 centres": Case(lloyd(1024), MILLION, 768, steps=3),
    "Silhouette": Case(silhouette, MILLION, 16, check=check_widths),
    "Ward, few columns": Case(tree("ward"), MILLION, 2),
    "Ward, fewer rows": Case(tree("ward"), 100_000, 32),
    "Ward, few rows": Case(tree("ward"), 5000, 8),
    "Single linkage": Case(tree("single"), 200_000, 8),
    "Average linkage, fewer rows": Case(tree("average"), 100_000, 8),
    "Complete linkage, wide": Case(tree("complete"), 10_000, 384),
    "A mixture with missing values": Case(twenty_steps, MILLION, 10, with_holes),
    "The default K-means, 20 centres": Case(
        partial(ac.kmeans, k=20), MILLION, 16, partial(blobs, groups=20)
    ),
}


def timed(work: Callable[[], Any], least: int = 1) -> tuple[float, Any]:
    """Each of our calls here ends by bringing its answer to the host, so a GPU has finished."""
    times: list[float] = []
    while len(times) < MOST_REPEATS and (sum(times) < REPEAT_WITHIN_SECONDS or len(times) < least):
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    return min(times), result


def measure(case: Case, table: Any, backend: str) -> tuple[float, Any]:
    with ac.use_backend(backend):
        case.work(table[:WARM_ROWS])
        if not case.steps:
            # On a GPU, a larger table can need kernels that the warm-up did not compile.
            return timed(partial(case.work, table), 1 if backend == "numpy" else 2)
        # What a call takes beside its steps drops out of the difference.
        x = placed(table, backend).astype(float)
        short, (long, result) = (
            timed(partial(case.work, x))[0],
            timed(partial(case.work, x, 1 + case.steps)),
        )
        return (long - short) / case.steps, result


def table_row(title: str, backend: str, rows: int | None) -> str:
    warnings.filterwarnings("ignore", "The best fit has")
    # A kernel that gives way to the portable code must not pass for a slow one.
    warnings.filterwarnings("error", "The CUDA kernel")
    case = CASES[title]
    table = case.make(rows or case.rows, case.columns)
    seconds, result = measure(case, table, backend)
    if case.check:
        on_cpu, verdict = "", "spot-checked" if case.check(result, table) else "DIFFERS"
    else:
        cpu_seconds, expected = measure(case, table, "numpy")
        on_cpu = f"{cpu_seconds:.3g} s"
        verdict = "agrees" if same(parts_of(expected), parts_of(result)) else "DIFFERS"
    return f"| {title} | {len(table):,} x {case.columns} | {seconds:.3g} s | {on_cpu} | {verdict} |"
