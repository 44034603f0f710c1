"""Every public function and drop-in beside its quickest peer, on shapes drawn from a seed.

The rows are printed worst first. A new seed gives new shapes and data, so none can be tuned to.
"""

import argparse
import math
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from harness import blobs, embeddings, heavy_tailed, machine, noise
from sweep_jobs import JOBS, Job, Table

ROWS, COLUMNS = (100, 10**6), (2, 3000)
MOST_CELLS = 4 * 10**7
KINDS = blobs, noise, embeddings, heavy_tailed
HOLDERS: dict[str, Callable[[np.ndarray], Any]] = {
    "array": np.asarray,
    "pandas": pd.DataFrame,
    "polars": partial(pl.DataFrame, orient="row"),
}


class Row(NamedTuple):
    ratio: float
    cells: list[str]


def shape(job: Job, band: tuple[float, float], rng: np.random.Generator) -> tuple[int, int]:
    """Log-uniform shapes that the peers can finish, in order of work; and one from this band."""
    rows, columns = (np.exp(rng.uniform(*np.log(ends), 2000)).round() for ends in (ROWS, COLUMNS))
    load = np.maximum(job.load(rows, columns), rows * columns / MOST_CELLS)
    order = np.argsort(load)[: np.count_nonzero(load <= 1)]
    at = order[int(rng.uniform(*band) * len(order))]
    return int(rows[at]), int(columns[at])


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """The best of a few runs. There are at least two, as the first may compile."""
    times: list[float] = []
    while len(times) < 2 or (len(times) < 7 and sum(times[1:]) < 0.5):
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
    return min(times), answer


def race(job: Job, band: tuple[float, float], rng: np.random.Generator) -> Row:
    (n, d), kind, holder = shape(job, band, rng), rng.choice(KINDS), rng.choice(list(HOLDERS))
    x = kind(n, d, seed=rng.integers(2**32))
    k = min(round(math.exp(rng.uniform(math.log(2), math.log(job.most_groups)))), n // 20)
    table = Table(HOLDERS[holder](x), x.astype(float), k, rng.permutation(n) % k)
    given = job.setup(table)
    seconds, answer = timed(partial(job.ours, given))
    peers = {name: timed(partial(peer, given)) for name, peer in job.peers.items()}
    best = min(peers, key=lambda name: peers[name][0])
    ratio, verdict = peers[best][0] / seconds, job.agrees(answer, peers[best][1])
    what = f"{n:,} x {d:,} {kind.__name__}, {holder}" + f", k = {k}" * (job.most_groups > 2)
    times = [f"{seconds:.2g} s", best, f"{peers[best][0]:.2g} s", f"{ratio:.2f}"]
    return Row(ratio, [job.title, what, *times, "agrees" if verdict else "DIFFERS"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the jobs whose title has one of these")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--shapes", type=int, default=3, help="for each job, from small to large")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = []
    for number, job in enumerate(JOBS):
        if not options.words or any(word.lower() in job.title.lower() for word in options.words):
            for at in range(options.shapes):
                band = at / options.shapes, (at + 1) / options.shapes
                rows.append(race(job, band, np.random.default_rng([options.seed, number, at])))
                print(*rows[-1].cells, sep=" | ", file=sys.stderr, flush=True)
    print(f"{machine()}, seed {options.seed}\n")
    print("| Work | Table | Time | Quickest peer | Its time | Times faster | Answer |")
    print("|---" * 7 + "|")
    for row in sorted(rows):
        print(f"| {' | '.join(row.cells)} |")
    sys.exit(any("DIFFERS" in row.cells for row in rows))


if __name__ == "__main__":
    main()
