"""K-means, PCA and the silhouette beside scikit-learn."""

from functools import partial
from typing import Any

import numpy as np
from harness import Case, blobs, embeddings, loans, main, measure, noise
from spot_checks import distances_from

import arrayclust as ac


def our_steps(steps: int, k: int, x: np.ndarray) -> float:
    return ac.kmeans(x, init=x[:k], max_iter=steps, tol=0).inertia


def their_steps(steps: int, k: int, x: np.ndarray) -> float:
    from sklearn.cluster import KMeans

    return KMeans(k, init=x[:k], n_init=1, max_iter=steps, tol=0).fit(x).inertia_


def our_kmeans(x: np.ndarray) -> float:
    return ac.kmeans(x, 20).inertia


def their_kmeans(x: np.ndarray) -> float:
    from sklearn.cluster import KMeans

    return KMeans(20, n_init=10, random_state=0).fit(x).inertia_


def our_scores(x: np.ndarray) -> np.ndarray:
    return ac.pca(x, 50).scores.var(axis=0, ddof=1)


def their_scores(x: np.ndarray) -> np.ndarray:
    from sklearn.decomposition import PCA

    return PCA(50, random_state=0).fit_transform(x).var(axis=0, ddof=1)


def exact_variances(make: Any, ours: np.ndarray, theirs: np.ndarray) -> str:
    exact = np.linalg.eigvalsh(np.cov(make(), rowvar=False))[::-1][: len(ours)]
    if not np.allclose(ours, exact, rtol=1e-11, atol=0):
        return "DIFFERS"
    return f"exact; the peer's variances are up to {np.max(1 - theirs / exact):.0%} too small"


def our_silhouette(metric: str | None, x: Any) -> np.ndarray:
    return ac.silhouette(x, np.arange(len(x)) % 20, metric=metric).widths


def their_silhouette(metric: str, x: np.ndarray) -> np.ndarray:
    from sklearn.metrics import silhouette_samples

    return silhouette_samples(x, np.arange(len(x)) % 20, metric=metric)


def same_widths(ours: np.ndarray, theirs: np.ndarray) -> str:
    return "same widths" if np.allclose(ours, theirs, rtol=0, atol=1e-6) else "DIFFERS"


def some_widths(widths: np.ndarray) -> str:
    from_row, labels = distances_from(loans()), np.arange(len(widths)) % 20
    rows, expected = np.arange(0, len(widths), 997), []
    for row in rows:
        means = np.bincount(labels, from_row(row)) / (
            np.bincount(labels) - (np.arange(20) == row % 20)
        )
        a, b = means[row % 20], np.delete(means, row % 20).min()
        expected.append((b - a) / max(a, b))
    return "widths spot-checked" if np.allclose(widths[rows], expected, atol=1e-12) else "DIFFERS"


def our_pca(x: np.ndarray) -> np.ndarray:
    return ac.pca(x).variances


def their_pca(x: np.ndarray) -> np.ndarray:
    from sklearn.decomposition import PCA

    return PCA().fit(x).explained_variance_


def same_variances(ours: np.ndarray, theirs: np.ndarray) -> str:
    return "same variances" if np.allclose(ours, theirs, rtol=1e-8, atol=0) else "DIFFERS"


def same_inertia(ours: float, theirs: float) -> str:
    """The peer adds up float32 rows in float32. Different starts or refills end differently."""
    if abs(ours / theirs - 1) < 1e-5:
        return "same inertia"
    return f"{1 - ours / theirs:.2%} less inertia" if ours < theirs else "DIFFERS"


def case(title: str, ours: Any, theirs: Any, make: Any, agree: Any) -> Case:
    runs = (partial(measure, work, make, 5000) for work in (ours, theirs))
    return Case(title, next(runs), "scikit-learn", next(runs), agree)


def steps(count: int, k: int, shape: Any, n: int, d: int) -> Case:
    title = f"{count} Lloyd steps, {n:,} x {d} {shape.__name__}, {k} centres"
    ours, theirs = partial(our_steps, count, k), partial(their_steps, count, k)
    return case(title, ours, theirs, partial(shape, n, d), same_inertia)


def starts(shape: Any, n: int, d: int) -> Case:
    title = f"K-means, 10 starts, {n:,} x {d} {shape.__name__}, 20 centres"
    return case(title, our_kmeans, their_kmeans, partial(shape, n, d), same_inertia)


def scores(shape: Any) -> Case:
    title, make = (
        f"50 components and scores, 10,000 x 3,000 {shape.__name__}",
        partial(shape, 10_000, 3000),
    )
    return case(title, our_scores, their_scores, make, partial(exact_variances, make))


def silhouette(metric: str) -> Case:
    title, make = f"silhouette, {metric}, 20,000 x 384 embeddings", partial(embeddings, 20_000, 384)
    ours, theirs = partial(our_silhouette, metric), partial(their_silhouette, metric)
    return case(title, ours, theirs, make, same_widths)


CASES = [
    *(steps(20, 64, shape, 10**6, 16) for shape in (blobs, noise)),
    steps(10, 256, embeddings, 100_000, 384),
    *(starts(blobs, 10**6, 16), starts(embeddings, 8000, 384)),
    case(
        "PCA fit, 1,000,000 x 64 noise",
        our_pca,
        their_pca,
        partial(noise, 10**6, 64),
        same_variances,
    ),
    *map(scores, (noise, embeddings)),
    *map(silhouette, ("cosine", "euclidean")),
    Case(
        "silhouette, Gower, all 45,342 loans",
        partial(measure, partial(our_silhouette, None), loans),
        check=some_widths,
    ),
]

if __name__ == "__main__":
    main(__doc__, CASES)
