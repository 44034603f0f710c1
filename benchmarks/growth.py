"""Draws docs/images/growth.png, time against rows; then times what follows a million-leaf tree."""

import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import fastcluster
import matplotlib.pyplot as plt
from harness import blobs
from spot_checks import spot_check

import arrayclust as ac

SIZES = [5000, 10_000, 20_000, 50_000, 100_000, 200_000, 500_000, 1_000_000]
# A line ends once a run has taken this long.
LONG_SECONDS = 4


def seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def line(cluster: Callable[..., Any], method: str, d: int) -> tuple[list[int], list[float]]:
    times: list[float] = []
    for n in SIZES:
        make = partial(blobs, n, d)
        x, start = make(), time.perf_counter()
        linkage = cluster(x, method)
        times.append(time.perf_counter() - start)
        if spot_check(method, make, linkage) == "DIFFERS":
            sys.exit(f"{method} linkage of {n:,} x {d} is wrong")
        if times[-1] > LONG_SECONDS:
            break
    return SIZES[: len(times)], times


if __name__ == "__main__":
    figure, axes = plt.subplots(
        1, 3, figsize=(11, 3.8), sharex=True, sharey=True, layout="constrained"
    )
    work = [("ward", 2), ("ward", 32), ("average", 16)]
    for ax, (method, d) in zip(axes, work, strict=True):
        ac.hclust(blobs(30_000, d), method)
        peer = fastcluster.linkage_vector if method == "ward" else fastcluster.linkage
        ax.loglog(*line(ac.linkage, method, d), marker="o", label="arrayclust")
        ax.loglog(*line(peer, method, d), marker="s", label="fastcluster")
        ax.set(title=f"{method}, {d} columns", xlabel="rows")
        ax.grid(alpha=0.3)
    axes[0].set_ylabel("seconds")
    axes[0].legend()
    figure.savefig(Path(__file__).parent.parent / "docs" / "images" / "growth.png", dpi=80)

    for dtype in ("float64", "float32"):
        square = blobs(3000, 3000).astype(dtype)
        best = min(seconds(partial(square.dot, square)) for _ in range(3))
        print(f"A matrix product in {dtype}: {2 * 3000**3 / best / 1e9:.0f} GFLOP/s")

    x = blobs(10**6, 2)
    tree = ac.hclust(x, "ward")
    warnings.filterwarnings("ignore", "The cophenetic")
    for name, step in {
        "leaf order": lambda: tree.order,
        "a cut": lambda: ac.cutree(tree, k=20),
        "the dendrogram": lambda: tree.plot(k=20).figure.canvas.draw(),
        "predict, 1,000,000 rows": lambda: tree.predict(x, k=20),
        "cophenetic correlation, sampled": tree.cophenetic_correlation,
    }.items():
        print(f"| {name} | {seconds(step):.2g} s |")
