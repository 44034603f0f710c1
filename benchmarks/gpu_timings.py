"""The work that gpu.py times. Each answer is checked: against the CPU's, or by spot checks."""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gpu_checks import placed
from gpu_peers import Peer, busy_seconds, cuhc_tree, flash_lloyd

import arrayclust as ac
from arrayclust.timing.agreement import parts_of, same

MILLION = 10**6
# A job is run again while it has taken less than this, since a first run also compiles.
REPEAT_WITHIN_SECONDS, MOST_REPEATS = 2.5, 3
WARM_ROWS, GROUPS = 40_000, 8
COLUMNS = "Work", "Table", "GPU", "Card busy", "Peer", "CPU", "Answer"
# Run in a new process, with the table's file and the backend. It leaves the tree in that file.
FIRST_CALL = """
import sys, time, numpy as np, arrayclust as ac
x, began = np.load(sys.argv[1]), time.perf_counter()
tree = ac.hclust(x, "ward", backend=sys.argv[2])
print(time.perf_counter() - began)
np.save(sys.argv[1], tree.linkage)
"""


def noise(n: int, d: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((n, d), np.float32)


def blobs(n: int, d: int, groups: int) -> np.ndarray:
    return (
        noise(n, d) + 4 * np.random.default_rng(1).normal(size=(groups, d))[np.arange(n) % groups]
    )


def embeddings(n: int, d: int) -> np.ndarray:
    # Only here, since it needs pandas.
    import harness

    return harness.embeddings(n, d)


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
    peer: Peer | None = None


def tree(method: str) -> Callable[[Any], ac.Tree]:
    return partial(ac.hclust, method=method)


def beside_cuhc(method: str, rows: int, columns: int, **more: Any) -> Case:
    return Case(tree(method), rows, columns, peer=cuhc_tree(method), **more)


def lloyd(k: int) -> Callable[..., ac.KMeans]:
    return lambda x, steps=1: ac.kmeans(x, init=x[:k], max_iter=steps, tol=0)


CASES = {
    "Ward": beside_cuhc("ward", MILLION, 32, check=check_tree),
    "Ward, embeddings": Case(tree("ward"), MILLION, 384, embeddings, check_tree),
    "Average linkage": Case(tree("average"), MILLION, 8, check=check_tree),
    "Complete linkage": Case(tree("complete"), MILLION, 8, check=check_tree),
    "Gower and average linkage": Case(tree("average"), MILLION, 8, mixed, check_tree),
    "The default mixture search": Case(ac.mclust, MILLION, 8, partial(blobs, groups=6)),
    "One K-means step, 64 centres": Case(lloyd(64), 10 * MILLION, 16, steps=20),
    "One K-means step, 1,024 centres": Case(
        lloyd(1024), MILLION, 768, steps=10, peer=flash_lloyd(1024)
    ),
    "Silhouette": Case(silhouette, MILLION, 16, check=check_widths),
    "Ward, few columns": Case(tree("ward"), MILLION, 2),
    "Ward, fewer rows": beside_cuhc("ward", 100_000, 32),
    "Ward, 20,000 rows": beside_cuhc("ward", 20_000, 32),
    "Ward, fewer embeddings": beside_cuhc("ward", 120_000, 384, make=embeddings, check=check_tree),
    "Ward, few rows": Case(tree("ward"), 5000, 8),
    "Single linkage": Case(tree("single"), 200_000, 8),
    "Single linkage, fewer rows": beside_cuhc("single", 100_000, 32),
    "Single linkage, 20,000 rows": beside_cuhc("single", 20_000, 32),
    "Average linkage, fewer rows": Case(tree("average"), 100_000, 8),
    "Complete linkage, wide": Case(tree("complete"), 10_000, 384),
    "A mixture with missing values": Case(twenty_steps, MILLION, 10, with_holes),
    "The default K-means, 20 centres": Case(
        partial(ac.kmeans, k=20), MILLION, 16, partial(blobs, groups=20)
    ),
}
# The rows and columns of a first Ward call, with no kernels on disk.
COLD_CASES = {"A first Ward call, few rows": (3000, 8), "A first Ward call": (100_000, 32)}
TITLES = [*CASES, *COLD_CASES]


def timed(work: Callable[[], Any], least: int = 1) -> tuple[float, Any]:
    """Each of our calls here ends by bringing its answer to the host, so a GPU has finished."""
    times: list[float] = []
    while len(times) < MOST_REPEATS and (sum(times) < REPEAT_WITHIN_SECONDS or len(times) < least):
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    return min(times), result


def of_whole_or_step(case: Case, clock: Callable[..., float], work: Callable[..., Any]) -> float:
    """What a call takes beside its steps drops out of the difference."""
    if not case.steps:
        return clock(work)
    return (clock(partial(work, 1 + case.steps)) - clock(work)) / case.steps


def measure(case: Case, work: Callable[..., Any], x: Any, least: int) -> tuple[float, Any]:
    """The seconds, and the result of the longest call."""
    results = []

    def clock(run: Callable[[], Any]) -> float:
        seconds, result = timed(run, least)
        results.append(result)
        return seconds

    work(x[:WARM_ROWS])
    return of_whole_or_step(case, clock, partial(work, x)), results[0]


def optional_cell(seconds_of: Callable[[], float]) -> str:
    """Another library that is missing or fails must not cost the row its other figures."""
    try:
        return f"{seconds_of():.3g} s"
    except ModuleNotFoundError as error:
        return f"needs {error.name}"
    except Exception as error:
        return f"failed with {error!r:.80}"


def row_of(cells: dict[str, str]) -> str:
    return "| " + " | ".join(cells.get(column, "") for column in COLUMNS) + " |"


def cold_cells(table: np.ndarray, backend: str) -> dict[str, str]:
    from spot_checks import spot_check

    with tempfile.TemporaryDirectory() as folder:
        np.save(file := Path(folder, "table.npy"), table)
        caches = dict.fromkeys(["CUPY_CACHE_DIR", "CUDA_CACHE_PATH", "NUMBA_CACHE_DIR"], folder)
        command = [sys.executable, "-W", "error:The CUDA kernel", "-c", FIRST_CALL, file, backend]
        done = subprocess.run(command, env=os.environ | caches, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        differs = spot_check("ward", lambda: table.astype(float), np.load(file)) == "DIFFERS"
    return {
        "GPU": f"{float(done.stdout):.3g} s",
        "Answer": "DIFFERS" if differs else "spot-checked",
    }


def warm_cells(case: Case, table: Any, backend: str) -> dict[str, str]:
    with ac.use_backend(backend):
        x = placed(table, backend) if case.steps else table
        # On a GPU, a larger table can need kernels that the warm-up did not compile.
        seconds, result = measure(case, case.work, x, least=1 if backend == "numpy" else 2)
        busy = optional_cell(lambda: of_whole_or_step(case, busy_seconds, partial(case.work, x)))
    cells = {"GPU": f"{seconds:.3g} s", "Card busy": busy}
    if peer := case.peer:
        theirs = optional_cell(lambda: measure(case, peer.work, peer.place(table), least=1)[0])
        cells["Peer"] = f"{peer.name}, {theirs}"
    if case.check:
        return cells | {"Answer": "spot-checked" if case.check(result, table) else "DIFFERS"}
    with ac.use_backend("numpy"):
        seconds, expected = measure(case, case.work, table, least=1)
    verdict = "agrees" if same(parts_of(expected), parts_of(result)) else "DIFFERS"
    return cells | {"CPU": f"{seconds:.3g} s", "Answer": verdict}


def table_row(title: str, backend: str, rows: int | None) -> str:
    warnings.filterwarnings("ignore", "The best fit has")
    # A kernel that gives way to the portable code must not pass for a slow one.
    warnings.filterwarnings("error", "The CUDA kernel")
    if title in COLD_CASES:
        n, d = COLD_CASES[title]
        cells = cold_cells(table := noise(rows or n, d), backend)
    else:
        case = CASES[title]
        cells = warm_cells(case, table := case.make(rows or case.rows, case.columns), backend)
    return row_of(cells | {"Work": title, "Table": f"{len(table):,} x {table.shape[1]}"})
