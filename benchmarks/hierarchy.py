"""hclust beside fastcluster, quitefastmst and R."""

import math
from functools import partial
from typing import Any

import fastcluster
import numpy as np
from harness import (
    Case,
    blobs,
    embeddings,
    loans,
    loans_path,
    main,
    many_loans,
    measure,
    measure_r,
    noise,
)
from spot_checks import spot_check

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


def same_edges(linkage: np.ndarray, lengths: np.ndarray) -> str:
    return "same heights" if np.allclose(linkage[:, 2], lengths, rtol=1e-9) else "DIFFERS"


def title(method: str, shape: Any, n: int, d: int, metric: str = "euclidean") -> str:
    return f"{method}{'' if metric == 'euclidean' else ', ' + metric}, {n:,} x {d} {shape.__name__}"


def timed(method: str, shape: Any, n: int, d: int, **options: Any) -> Any:
    warm = partial(ours, method=method, **options)
    return partial(measure, warm, partial(shape, n, d), min(n, WARM_ROWS if d > 8 else 30_000))


def against_fastcluster(method: str, shape: Any, n: int, d: int, metric: str = "euclidean") -> Case:
    peer = fastcluster.linkage if method in ("average", "complete") else fastcluster.linkage_vector
    return Case(
        title(method, shape, n, d, metric),
        timed(method, shape, n, d, metric=metric),
        f"fastcluster.{peer.__name__}",
        partial(measure, partial(peer, method=method, metric=metric), partial(shape, n, d)),
        same_tree,
    )


def spanning_tree(x: np.ndarray) -> np.ndarray:
    import quitefastmst

    return quitefastmst.mst_euclid(x)[0]


def against_quitefastmst(shape: Any, n: int, d: int) -> Case:
    peer = partial(measure, spanning_tree, partial(shape, n, d))
    return Case(
        title("single", shape, n, d), timed("single", shape, n, d), "quitefastmst", peer, same_edges
    )


def alone(method: str, shape: Any, n: int, d: int, **options: Any) -> Case:
    limit = f", limit {options['memory_limit'] >> 30} GiB" if options else ""
    check = partial(spot_check, method, partial(shape, n, d))
    return Case(
        title(method, shape, n, d) + limit, timed(method, shape, n, d, **options), check=check
    )


def near_copies(n: int, d: int) -> np.ndarray:
    """Embeddings in clumps of 20, in no order."""
    rng = np.random.default_rng(0)
    x = rng.permutation(np.repeat(embeddings(n // 20, d), 20, axis=0))
    return x + rng.normal(0, 1e-4, x.shape).astype(np.float32)


def smooth_image(side: int) -> np.ndarray:
    """The pixels of a square colour image, row by row."""
    from scipy.ndimage import gaussian_filter

    return gaussian_filter(noise(side * side, 3).reshape(side, side, 3), (8, 8, 0)).reshape(-1, 3)


def regions(pixels: np.ndarray, method: str, by_peer: bool = False) -> np.ndarray:
    from sklearn.cluster import AgglomerativeClustering
    from sklearn.feature_extraction.image import grid_to_graph

    graph = grid_to_graph(side := math.isqrt(len(pixels)), side)
    if not by_peer:
        return ours(pixels, method=method, connectivity=graph)[:, :3]
    fit = AgglomerativeClustering(linkage=method, connectivity=graph, compute_distances=True)
    return np.c_[np.sort(fit.fit(pixels).children_, axis=1), fit.distances_]


def on_an_image(method: str, side: int) -> Case:
    work, make = partial(regions, method=method), partial(smooth_image, side)
    return Case(
        f"{method}, regions of a smooth {side} x {side} image",
        partial(measure, work, make, 170**2),
        "scikit-learn",
        partial(measure, partial(work, by_peer=True), make, 10**2),
        same_tree,
    )


def on_loans(method: str, name: str, make: Any) -> Case:
    run = partial(measure, partial(ours, method=method), make, 20_000)
    return Case(f"{method}, Gower, {name}", run, check=partial(spot_check, method, make))


def mixed_loans(n: int | None = None) -> Any:
    return loans()[LOAN_COLUMNS][:n]


def daisy_and_fastcluster(n: int) -> Any:
    columns = ", ".join(map(repr, LOAN_COLUMNS))
    setup = f"x <- read.csv({loans_path()!r}, stringsAsFactors = TRUE)[1:{n}, c({columns})]"
    return measure_r(setup, "fastcluster::hclust(cluster::daisy(x, metric = 'gower'))$height")


CASES = [
    *(
        case
        for shape in (blobs, noise)
        for case in [
            against_fastcluster("ward", shape, 100_000, 2),
            alone("ward", shape, 10**6, 2),
            alone("complete", shape, 100_000, 2),
            alone("complete", shape, 10**6, 2),
            against_fastcluster("ward", shape, 20_000, 32),
            against_fastcluster("single", shape, 20_000, 32),
            against_quitefastmst(shape, 20_000, 32),
            against_quitefastmst(shape, 10**6, 2),
            against_fastcluster("average", shape, 20_000, 16),
            against_fastcluster("complete", shape, 20_000, 16),
            against_fastcluster("average", shape, 10_000, 384, "cosine"),
            against_fastcluster("centroid", shape, 20_000, 16),
            alone("average", shape, 200_000, 8, memory_limit=2**31),
            alone("complete", shape, 200_000, 8, memory_limit=2**31),
        ]
    ),
    against_fastcluster("complete", embeddings, 4000, 1536),
    *(on_an_image(*case) for case in (("ward", 400), ("complete", 200), ("single", 400))),
    *(
        alone(method, shape, 20_000, 384)
        for method in ("ward", "single")
        for shape in (embeddings, near_copies)
    ),
    Case(
        "complete, Gower, 20,000 loans",
        partial(measure, ours, partial(mixed_loans, 20_000), WARM_ROWS),
        "R's daisy and fastcluster",
        partial(daisy_and_fastcluster, 20_000),
        close_heights,
    ),
    on_loans("average", "all 45,342 loans", mixed_loans),
    *(
        on_loans(method, f"{n:,} loans{note}", partial(many_loans, n, gaps))
        for n, gaps, note in ((100_000, 0, ""), (100_000, 0.1, ", 10% missing"), (10**6, 0, ""))
        for method in ("average", "complete")
    ),
]

if __name__ == "__main__":
    main(__doc__, CASES)
