"""hclust and dist beside their peers, on tables of everyday size and on wide ones."""

from functools import partial
from typing import Any

import fastcluster
import numpy as np
from harness import Case, embeddings, heavy_tailed, main, measure, noise
from hierarchy import ours, same_tree, title
from scipy.spatial.distance import pdist, squareform

import arrayclust as ac

METHODS = "single", "complete", "average", "weighted", "ward", "centroid", "median"


def by_products(x: np.ndarray, method: str, metric: str) -> np.ndarray:
    from sklearn.metrics import pairwise_distances

    square = pairwise_distances(x, metric=metric)
    return fastcluster.linkage(squareform(square, checks=False), method)


def float32_heights(a: np.ndarray, b: np.ndarray) -> str:
    """The peer rounds its distances to float32, which can swap merges that nearly tie."""
    return "heights within 1e-4" if np.allclose(a[:, 2], b[:, 2], rtol=1e-4) else "DIFFERS"


def case(name: str, make: Any, work: Any, peer_name: str, peer: Any, agree: Any) -> Case:
    return Case(name, partial(measure, work, make), peer_name, partial(measure, peer, make), agree)


def rows(method: str, shape: Any, n: int, d: int) -> Case:
    has_vector = method not in ("complete", "average", "weighted")
    peer = fastcluster.linkage_vector if has_vector else fastcluster.linkage
    work, theirs = (partial(call, method=method) for call in (ours, peer))
    name = title(method, shape, n, d)
    return case(name, partial(shape, n, d), work, f"fastcluster.{peer.__name__}", theirs, same_tree)


def given_distances() -> np.ndarray:
    return pdist(noise(5000, 10))


def given(method: str) -> Case:
    work, theirs = (partial(call, method=method) for call in (ac.linkage, fastcluster.linkage))
    name = f"{method}, 5,000 rows of given distances"
    return case(name, given_distances, work, "fastcluster.linkage", theirs, same_tree)


def wide(method: str, metric: str, n: int = 8000, d: int = 384) -> Case:
    work, theirs = (partial(call, method=method, metric=metric) for call in (ours, by_products))
    name, make = title(method, embeddings, n, d, metric), partial(embeddings, n, d)
    return case(name, make, work, "pairwise_distances, fastcluster", theirs, float32_heights)


def condensed(x: np.ndarray) -> np.ndarray:
    return ac.dist(x).condensed()


def same_distances(a: np.ndarray, b: np.ndarray) -> str:
    return "same distances" if np.allclose(a, b, rtol=1e-14, atol=0) else "DIFFERS"


CASES = [
    *(rows(method, noise, 800, 5) for method in ("average", "ward")),
    *(rows(method, noise, 1500, 10) for method in ("single", "average", "ward")),
    *(rows(method, noise, 3000, 10) for method in METHODS),
    *map(given, METHODS),
    case(
        "condensed(), 5,000 x 10 noise",
        partial(noise, 5000, 10),
        condensed,
        "SciPy",
        pdist,
        same_distances,
    ),
    *(wide(m, metric) for metric in ("euclidean", "cosine") for m in ("average", "complete")),
    wide("average", "euclidean", 24_000, 300),
    *(rows(method, heavy_tailed, 10_000, 200) for method in ("average", "complete")),
]

if __name__ == "__main__":
    main(__doc__, CASES)
