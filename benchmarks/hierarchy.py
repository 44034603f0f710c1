"""hclust beside fastcluster and R."""

from functools import partial
from typing import Any

import fastcluster
import numpy as np
from harness import Case, blobs, loans, loans_path, main, measure, measure_r, noise

import arrayclust as ac

LOAN_COLUMNS = ["dti", "payment_inc_ratio", "home_", "purpose_"]
WARM_ROWS = 4000


def ours(table: Any, **options: Any) -> np.ndarray:
    return ac.hclust(table, **options).linkage


def same_tree(a: np.ndarray, b: np.ndarray) -> str:
    return "same tree" if np.allclose(a, b, rtol=1e-9, atol=0) else "DIFFERS"


def close_heights(linkage: np.ndarray, heights: np.ndarray) -> str:
    """With tied distances, two right trees can differ in a few merges."""
    ours, theirs = linkage[:, 2], np.sort(heights)
    if np.allclose(ours, theirs, rtol=1e-9, atol=1e-14):
        return "same heights"
    change = abs(ours.sum() / theirs.sum() - 1)
    return f"ties; total height within {change:.0e}" if change < 1e-3 else "DIFFERS"


def against_fastcluster(method: str, shape: Any, n: int, d: int, metric: str = "euclidean") -> Case:
    make = partial(shape, n, d)
    peer = fastcluster.linkage if method in ("average", "complete") else fastcluster.linkage_vector
    return Case(
        f"{method}{'' if metric == 'euclidean' else ', ' + metric}, {n:,} x {d} {shape.__name__}",
        partial(measure, partial(ours, method=method, metric=metric), make, WARM_ROWS),
        f"fastcluster.{peer.__name__}",
        partial(measure, partial(peer, method=method, metric=metric), make),
        same_tree,
    )


def mixed_loans(n: int | None = None) -> Any:
    return loans()[LOAN_COLUMNS][:n]


def daisy_and_fastcluster(n: int) -> Any:
    columns = ", ".join(map(repr, LOAN_COLUMNS))
    setup = f"x <- read.csv({loans_path()!r}, stringsAsFactors = TRUE)[1:{n}, c({columns})]"
    return measure_r(setup, "fastcluster::hclust(cluster::daisy(x, metric = 'gower'))$height")


CASES = [
    *(
        against_fastcluster(method, shape, 20_000, d)
        for shape in (blobs, noise)
        for method, d in [("ward", 32), ("single", 32), ("average", 16), ("complete", 16)]
    ),
    Case(
        "complete, Gower, 20,000 loans",
        partial(measure, ours, partial(mixed_loans, 20_000), WARM_ROWS),
        "R's daisy and fastcluster",
        partial(daisy_and_fastcluster, 20_000),
        close_heights,
    ),
    Case(
        "average, Gower, all 45,342 loans, limit 1 GiB",
        partial(
            measure, partial(ours, method="average", memory_limit=2**30), mixed_loans, WARM_ROWS
        ),
    ),
]

if __name__ == "__main__":
    main(__doc__, CASES)
