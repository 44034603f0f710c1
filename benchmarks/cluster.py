"""Dask on two local workers: beside the in-memory time, and on a table too large for them."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster
from harness import blobs

import arrayclust as ac

WORKER_BYTES, CHUNK_ROWS = 700 * 10**6, 625_000
WORK: dict[str, Callable[[Any], float]] = {
    "10 EM steps, VVV, 8 components": lambda x: (
        ac.mclust(x, 8, models="VVV", n_init=1, max_iter=10, tol=0).loglik
    ),
    "10 Lloyd steps, 64 centres": lambda x: (
        ac.kmeans(x, init=blobs(64, 8), max_iter=10, tol=0).inertia
    ),
}


def best_of(repeats: int, work: Callable[[Any], float], x: Any) -> tuple[float, float]:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        answer = work(x)
        times.append(time.perf_counter() - start)
    return min(times), answer


def workers(memory_limit: int | None) -> LocalCluster:
    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        memory_limit=memory_limit,
        env={
            "NUMBA_NUM_THREADS": "1",
            "MALLOC_TRIM_THRESHOLD_": "65536" if memory_limit else str(2**28),
        },
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )


def on_disk(folder: str, chunks: int) -> da.Array:
    rows, paths = blobs(CHUNK_ROWS, 8), [Path(folder) / f"{i}.npy" for i in range(chunks)]
    for i, path in enumerate(paths):
        np.save(path, rows + 1e-3 * i)
    return da.concatenate(
        [da.from_delayed(dask.delayed(np.load)(p, "r"), rows.shape, float) for p in paths]
    )


def import_seconds() -> float:
    code = "import time, numpy; t = time.time(); import arrayclust; print(time.time() - t)"
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(3))


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    row("Work", "Table", "Dask", "In memory", "Ratio", "Answer")
    row(*["---"] * 6)
    x = blobs(5 * 10**6, 8)
    in_memory = {title: best_of(3, work, x) for title, work in WORK.items()}
    with workers(None) as cluster, Client(cluster) as client:
        parts = client.scatter(np.split(x, 4))
        held = da.concatenate([da.from_delayed(part, (len(x) // 4, 8), float) for part in parts])
        for title, work in WORK.items():
            (seconds, answer), (plain, expected) = best_of(3, work, held), in_memory[title]
            same = "same" if np.isclose(answer, expected, rtol=1e-10) else "DIFFERS"
            times = f"{seconds:.2f} s", f"{plain:.2f} s", f"{seconds / plain:.1f}"
            row(title, "5,000,000 x 8", *times, same)
    with tempfile.TemporaryDirectory() as folder, workers(WORKER_BYTES) as cluster, Client(cluster):
        large = on_disk(folder, 4 * 2 * WORKER_BYTES // (64 * CHUNK_ROWS))
        size = f"{large.nbytes / 1e9:g} GB on disk; the workers have {2 * WORKER_BYTES / 1e9:g} GB"
        for title, work in WORK.items():
            seconds, answer = best_of(1, work, large)
            # No machine need hold this table, so the check is a run in other chunks, on threads.
            with dask.config.set(scheduler="threads"):
                expected = work(large.rechunk((CHUNK_ROWS // 2, -1)))
            same = "same" if np.isclose(answer, expected, rtol=1e-10) else "DIFFERS"
            row(title, f"{len(large):,} x 8, {size}", f"{seconds:.0f} s", "", "", same)
    print(f"\n`import arrayclust` takes {import_seconds():.2f} s beyond NumPy's own import.")
