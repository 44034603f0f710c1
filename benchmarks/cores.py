"""How large jobs use threads: their time on 1, 2, 16 and 64, and the share that stays on one.

Counts above the machine's cores show only what idle threads cost.
"""

import argparse
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
from harness import blobs, embeddings, machine, noise, with_threads

import arrayclust as ac
from arrayclust.common.threads import Pool

REPEATS = 5


def kmeans(k: int) -> Callable[[np.ndarray], np.ndarray]:
    return lambda x: ac.kmeans(x, k).centers


def tree(method: str) -> Callable[[np.ndarray], np.ndarray]:
    return lambda x: ac.hclust(x, method).linkage


def mixture(x: np.ndarray) -> np.ndarray:
    return ac.mclust(x).means


JOBS = {
    "K-means, 150,000 x 12 blobs, 20 centres": (kmeans(20), partial(blobs, 150_000, 12)),
    "K-means, 150,000 x 12 noise, 8 centres": (kmeans(8), partial(noise, 150_000, 12)),
    "Mixture search, 30,000 x 7 blobs": (mixture, partial(blobs, 30_000, 7, 5)),
    "Ward, 700,000 x 3 blobs": (tree("ward"), partial(blobs, 700_000, 3)),
    "Single linkage, 700,000 x 3 blobs": (tree("single"), partial(blobs, 700_000, 3)),
    "Ward, 10,000 x 384 embeddings": (tree("ward"), partial(embeddings, 10_000, 384)),
    "Average linkage, 20,000 x 16 noise": (tree("average"), partial(noise, 20_000, 16)),
}


def serial_share(work: Callable[[], Any]) -> float:
    """Of the time on one thread, that outside the tasks which more threads would share."""
    share, shared, depth = Pool.share, 0.0, 0

    def timed_share(*args: Any, **keywords: Any) -> None:
        nonlocal shared, depth
        start, depth = time.perf_counter(), depth + 1
        share(*args, **keywords)
        depth -= 1
        shared += 0 if depth else time.perf_counter() - start

    with with_threads(1), patch.object(Pool, "share", timed_share):
        start = time.perf_counter()
        work()
        return 1 - shared / (time.perf_counter() - start)


def row(work: Callable[[], np.ndarray], counts: list[int]) -> list[str]:
    answer, is_same, best = work(), True, dict.fromkeys(counts, np.inf)
    # In turns, so that a slow spell of the machine falls on all the counts alike.
    for count in counts * REPEATS:
        with with_threads(count):
            start = time.perf_counter()
            is_same &= np.array_equal(work(), answer)
            best[count] = min(best[count], time.perf_counter() - start)
    return [
        *(f"{seconds:.3g} s" for seconds in best.values()),
        f"{best[counts[0]] / best[counts[1]]:.2f}",
        f"{serial_share(work):.0%}",
        "same" if is_same else "DIFFER",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the jobs whose title has one of these")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2, 16, 64])
    options = parser.parse_args()
    counts, differs = options.threads, False
    heads = ["Work", *(f"On {n}" for n in counts), f"{counts[1]} against {counts[0]}", "Serial"]
    print(f"{machine()}\n\n| {' | '.join(heads)} | Bits |\n" + "|---" * (len(heads) + 1) + "|")
    for title, (work, make) in JOBS.items():
        if not options.words or any(word.lower() in title.lower() for word in options.words):
            cells = row(partial(work, make()), counts)
            differs |= "DIFFER" in cells
            print(f"| {title} | {' | '.join(cells)} |", flush=True)
    sys.exit(differs)


if __name__ == "__main__":
    main()
