"""Density trees with their cuts, and `choose_k` with no options."""

from functools import partial

import numpy as np
from harness import Case, Unavailable, blobs, embeddings, main, measure, noise

import arrayclust as ac

MIN_SAMPLES, MIN_SIZE = 10, 25


def ours(x: np.ndarray) -> np.ndarray:
    return ac.cutree(ac.hclust(x, "single", min_samples=MIN_SAMPLES), min_size=MIN_SIZE)


def theirs(x: np.ndarray) -> np.ndarray:
    try:
        from fast_hdbscan import HDBSCAN
    except ModuleNotFoundError:
        raise Unavailable("no fast_hdbscan") from None
    # It does not count the row itself.
    return HDBSCAN(min_cluster_size=MIN_SIZE, min_samples=MIN_SAMPLES - 1).fit_predict(x)


def single(x: np.ndarray) -> np.ndarray:
    return ac.cutree(ac.hclust(x, "single"), min_size=MIN_SIZE)


def agreement(a: np.ndarray, b: np.ndarray) -> str:
    index = ac.adjusted_rand_index(a, b)
    return f"ARI {index:.3f}" + (", DIFFERS" if index < 0.98 else "")


def group_counts(a: np.ndarray, b: np.ndarray) -> str:
    return f"{a.max() + 1} groups, against {b.max() + 1}"


def best_k(x: np.ndarray) -> int:
    return ac.choose_k(x).best


def verdict(planted: int, found: int) -> str:
    return f"k = {found}, of {planted} planted"


wide = partial(embeddings, 50_000, 384)
CASES = [
    *(
        Case(
            f"Density tree and cut, {n:,} x {d} blobs",
            partial(measure, ours, partial(blobs, n, d), 20_000),
            "fast_hdbscan",
            partial(measure, theirs, partial(blobs, n, d), 5000),
            agreement,
        )
        for n, d in ((200_000, 2), (100_000, 8))
    ),
    Case(
        "Density tree and cut, 50,000 x 384 embeddings",
        partial(measure, ours, wide, 3000),
        "our single linkage",
        partial(measure, single, wide, 3000),
        group_counts,
    ),
    *(
        Case(
            f"choose_k, {n:,} x {d} {make.__name__}",
            partial(measure, best_k, partial(make, n, d), min(n, 20_000)),
            check=partial(verdict, 20 if make is blobs else 1),
        )
        for make, n, d in (
            (blobs, 2000, 4),
            (noise, 2000, 4),
            (noise, 2000, 384),
            (blobs, 10**6, 4),
        )
    ),
]

if __name__ == "__main__":
    main(__doc__, CASES)
