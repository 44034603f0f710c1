"""K-means and PCA beside scikit-learn."""

from functools import partial
from typing import Any

import numpy as np
from harness import Case, blobs, main, measure, noise

import arrayclust as ac

STEPS, CENTRES = 20, 64


def our_steps(x: np.ndarray) -> float:
    return ac.kmeans(x, init=x[:CENTRES], max_iter=STEPS, tol=0).inertia


def their_steps(x: np.ndarray) -> float:
    from sklearn.cluster import KMeans

    return KMeans(CENTRES, init=x[:CENTRES], n_init=1, max_iter=STEPS, tol=0).fit(x).inertia_


def our_kmeans(x: np.ndarray) -> float:
    return ac.kmeans(x, 20).inertia


def their_kmeans(x: np.ndarray) -> float:
    from sklearn.cluster import KMeans

    return KMeans(20, n_init=10, random_state=0).fit(x).inertia_


def our_pca(x: np.ndarray) -> np.ndarray:
    return ac.pca(x).variances


def their_pca(x: np.ndarray) -> np.ndarray:
    from sklearn.decomposition import PCA

    return PCA().fit(x).explained_variance_


def same(what: str, ours: np.ndarray, theirs: np.ndarray) -> str:
    if np.allclose(ours, theirs, rtol=1e-8, atol=0):
        return f"same {what}"
    # The two refill an empty group differently, and go their own ways from there.
    return (
        f"{1 - ours / theirs:.2%} less inertia"
        if what == "inertia" and ours < theirs
        else "DIFFERS"
    )


def case(title: str, ours: Any, theirs: Any, make: Any, what: str) -> Case:
    runs = (partial(measure, work, make, 200_000) for work in (ours, theirs))
    return Case(title, next(runs), "scikit-learn", next(runs), partial(same, what))


CASES = [
    *(
        case(
            f"{STEPS} Lloyd steps, 1,000,000 x 16 {shape.__name__}, {CENTRES} centres",
            our_steps,
            their_steps,
            partial(shape, 10**6, 16),
            "inertia",
        )
        for shape in (blobs, noise)
    ),
    case(
        "K-means, 10 starts, 1,000,000 x 16 blobs, 20 centres",
        our_kmeans,
        their_kmeans,
        partial(blobs, 10**6, 16),
        "inertia",
    ),
    case(
        "PCA fit, 1,000,000 x 64 noise", our_pca, their_pca, partial(noise, 10**6, 64), "variances"
    ),
]

if __name__ == "__main__":
    main(__doc__, CASES)
