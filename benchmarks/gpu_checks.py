"""Every public function on a small table, which must give the same answer on CuPy as on NumPy."""

import pickle
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import arrayclust as ac
from arrayclust.timing.agreement import parts_of, same

LINKAGES = ["single", "complete", "average", "weighted", "ward", "ward.D", "centroid", "median"]
METRICS = [
    "manhattan",
    "chebyshev",
    "cosine",
    "correlation",
    "abs_correlation",
    "canberra",
    "braycurtis",
    "mahalanobis",
]
PAIRWISE = ["euclidean", "correlation", "abs_correlation", "spearman", "jaccard"]
ROWS, GROUPS = 150, 3
LABELS = np.arange(ROWS) % GROUPS
WEIGHTS = 1.0 + np.arange(ROWS) % 4


def table(d: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    return rng.normal(size=(ROWS, d)) + 5 * rng.normal(size=(GROUPS, d))[LABELS]


def mixed(x: Any) -> Any:
    """Two columns of categories, and some values missing."""
    x = x.copy()
    x[:, :2] //= 4
    x[::7, 3] = np.nan
    return x


def read_out(distances: Any, new: Any) -> list[Any]:
    tiles = [tile for _, tile in distances.tiles()]
    return [distances.condensed(), distances.square(), distances.against(new), tiles[0][0]]


def trees(x: Any) -> list[Any]:
    tree = ac.hclust(x, "average", optimal_ordering=True)
    exports = tree.to_r(), ac.Tree.from_linkage(ac.linkage(x, "ward")).heights
    cuts = ac.cutree(tree, 3), ac.cutree(tree, 2, min_size=5), tree.outlier_scores()
    return [*cuts, tree.predict(x + 0.1, k=3), tree.cophenetic_correlation(), *exports]


def density_trees(x: Any) -> list[Any]:
    tree = ac.hclust(x, "single", min_samples=5)
    gower = ac.hclust(ac.gower(mixed(x)), "single", min_samples=9, sample_weight=WEIGHTS)
    return [tree, gower.heights, ac.cutree(tree, min_size=10), tree.predict(x, 3, by="branch")]


def regions(x: Any) -> list[Any]:
    graph = np.eye(x.shape[0], k=1) + np.eye(x.shape[0], k=12)
    methods = "ward", "complete", "average", "single"
    return [ac.hclust(x, method, connectivity=graph) for method in methods]


def mixtures(x: Any, **options: Any) -> list[Any]:
    fit = ac.mclust(x, **options)
    return [fit, fit.predict(x), fit.predict_proba(x), fit.log_density(x), fit.sample(5, 0)]


def mixed_mixtures(x: Any, **options: Any) -> list[Any]:
    """With missing values, and a column that has two values."""
    x = x + 0
    x[:, 0] = x[:, 0] > x[0, 0]
    x[::5, 1] = x[::7, 2] = x[::11, 0] = np.nan
    return [*mixtures(x, **options), ac.mclust(x, **options).impute(x)]


def typed_mixtures(x: Any, **options: Any) -> list[Any]:
    """With an amount that is often 0, a rating and a cap."""
    x = x + 0
    x[:, 0] = 2 ** x[:, 0] * (x[:, 1] > x[0, 1])
    x[:, 2] = sum((x[:, 2] > x[row, 2]) * 1.0 for row in range(4))
    x[:, 3] = x[:, 3] - (x[:, 3] - x[0, 3]) * (x[:, 3] > x[0, 3])
    x[::7, 2] = np.nan
    types = {0: "log", 2: "ordered", 3: "inflated"}
    return [*mixtures(x, types=types, **options), ac.mclust(x, types=types, **options).impute(x)]


def partitions(x: Any, k: int) -> list[Any]:
    fit = ac.kmeans(x, k, n_init=2, sample_weight=WEIGHTS)
    return [fit, fit.predict(x + 0.1)]


def medoids(x: Any) -> list[Any]:
    fit = ac.pam(x, 3, n_init=2, sample_weight=WEIGHTS)
    return [fit, fit.predict(x + 0.1)]


def components(x: Any) -> list[Any]:
    fit = ac.pca(x, 3, standardize=True)
    return [fit, fit.inverse_transform(fit.transform(x)), ac.dominant_variables(x)]


def weighted_silhouettes(x: Any) -> list[Any]:
    fit = ac.kmeans(x, 3, n_init=1, standardize=True)
    return [ac.silhouette(x, fit, metric=m, sample_weight=WEIGHTS) for m in (None, "cosine")]


def choices(x: Any) -> list[Any]:
    tree = ac.hclust(x, "average")
    return [
        [ac.choose_k(x, metric=metric) for metric in (None, "canberra")],
        ac.choose_k(tree, [1, 3, 4], min_size=5),
        ac.choose_k(x, [2, 3], method="kmeans", gap=False),
    ]


def pictures(x: Any) -> list[Any]:
    import matplotlib.pyplot as plt

    dots = (ac.scatter(x, LABELS, metric=m).collections[0] for m in (None, "manhattan"))
    maps = ac.heatmap(x, 3), ac.heatmap(ac.dist(x), LABELS)
    drawn = [
        *(ax.collections[0].get_array() for ax in maps),
        *(each.get_offsets() for each in dots),
    ]
    plt.close("all")
    return [np.array(each) for each in drawn]


def saved(x: Any) -> list[Any]:
    with tempfile.TemporaryDirectory() as folder:
        ac.kmeans(x, 3, n_init=1).save(path := Path(folder, "fit.npz"))
        return [ac.load(path), pickle.loads(pickle.dumps(ac.hclust(x)))]


def estimators(x: Any) -> list[Any]:
    from arrayclust.estimators import (
        HDBSCAN,
        PCA,
        AgglomerativeClustering,
        GaussianMixture,
        KMeans,
        KMedoids,
    )

    means = KMeans(3, n_init=2, random_state=0).fit(x, sample_weight=(x[:, 0] > x[0, 0]) + 0.0)
    mixture, axes = GaussianMixture(3, n_init=1, random_state=0).fit(x), PCA(2).fit(x)
    return [
        [means.labels_, means.predict(x), means.transform(x), means.score(x)],
        [KMeans(3, init=x[:3]).fit_predict(x), AgglomerativeClustering(3).fit_predict(x)],
        [mixture.predict(x), mixture.predict_proba(x), mixture.score(x), mixture.bic(x)],
        [HDBSCAN(10).fit_predict(x), HDBSCAN(store_centers="both").fit(x).medoids_],
        [KMedoids(3, n_init=1, random_state=0).fit(x).predict(x)],
        [axes.inverse_transform(axes.transform(x)), axes.score_samples(x)],
    ]


def estimator_options(x: Any) -> list[Any]:
    from arrayclust.estimators import PCA, GaussianMixture, KMeans

    flat = x + 0
    flat[:, 0] = 1
    mixtures = [
        GaussianMixture(3, random_state=0).fit(flat),
        GaussianMixture(3, reg_covar=0.1, init_params="k-means++", random_state=0).fit(x),
        GaussianMixture(3, covariance_type="tied", means_init=x[:3]).fit(x),
    ]
    means = KMeans(3, init="random", n_init=2, random_state=0).fit(x)
    scores = PCA("mle", whiten=True).fit_transform(x)
    return [[fit.score_samples(x) for fit in mixtures], means.labels_, scores]


# Each takes the table, and has its number of columns.
CHECKS: dict[str, tuple[Callable[[Any], Any], int]] = {
    **{f"hclust, {name}": (partial(ac.hclust, method=name), 4) for name in LINKAGES},
    "hclust, weights": (lambda x: ac.hclust(x, "average", sample_weight=WEIGHTS), 4),
    "hclust, density": (density_trees, 4),
    "hclust, connectivity": (regions, 4),
    "hclust, little memory": (lambda x: ac.hclust(x, memory_limit=20_000), 4),
    "hclust, wide": (lambda x: [ac.hclust(x), ac.hclust(x, "average")], 40),
    "hclust, Gower": (lambda x: ac.hclust(ac.gower(mixed(x), {0: "nominal"}), "average"), 5),
    "hclust, precomputed": (lambda x: ac.hclust(ac.precomputed(ac.dist(x).square())), 4),
    "cutree, linkage, a tree's methods": (trees, 4),
    **{f"dist, {name}": (lambda x, m=name: read_out(ac.dist(x, m), x + 1), 5) for name in METRICS},
    "dist, minkowski": (lambda x: read_out(ac.dist(x, "minkowski", p=3), x + 1), 5),
    "dist, jaccard": (lambda x: read_out(ac.dist(x > 0, "jaccard"), x > 1), 9),
    "gower": (lambda x: read_out(ac.gower(mixed(x), {1: "nominal"}), mixed(x)[:9]), 5),
    "mclust, the search": (partial(mixtures, n_components=[2, 3], models=["VII", "EEE", "VVE"]), 3),
    "mclust, all models": (partial(mixtures, n_components=3, n_init=1, sample_weight=WEIGHTS), 3),
    "mclust, noise and prior": (partial(mixtures, init=LABELS, noise=True, prior=True), 3),
    "mclust, wide": (partial(mixtures, init=LABELS, models=["VVI", "EEE", "VVV"]), 45),
    "mclust, mixed": (partial(mixed_mixtures, init=LABELS, models=["VVI", "EEE", "VVV"]), 5),
    "mclust, types": (partial(typed_mixtures, init=LABELS, models="VVV"), 4),
    "kmeans": (partial(partitions, k=3), 4),
    "kmeans, many centres": (partial(partitions, k=20), 40),
    "pam": (medoids, 4),
    "dist, pairwise": (
        lambda x: [read_out(ac.dist(mixed(x), m, missing="pairwise"), x) for m in PAIRWISE],
        6,
    ),
    "dist, great_circle": (lambda x: read_out(ac.dist(x, "great_circle"), x + 1), 2),
    "gower, balanced": (lambda x: ac.hclust(mixed(x**3), metric="gower", standardize=True), 5),
    "elbow": (lambda x: ac.elbow(x, [2, 3], n_init=1), 4),
    "pca, dominant_variables": (components, 6),
    "pca, wide": (components, 200),
    "scale": (lambda x: [ac.scale(x, method) for method in ("standard", "range", "robust")], 4),
    "scale by logarithms": (lambda x: ac.scale(x**4, "log"), 4),
    "one_hot": (lambda x: ac.one_hot(mixed(x), columns=[0, 1]), 4),
    "silhouette": (lambda x: [ac.silhouette(x, LABELS, metric=m) for m in (None, "cosine")], 4),
    "stability": (
        lambda x: [ac.stability(x, 3, method=m, n_resamples=2) for m in ("ward", "kmeans")],
        4,
    ),
    "silhouette, wide": (lambda x: ac.silhouette(x, LABELS), 40),
    "silhouette, weights and fits": (weighted_silhouettes, 4),
    "choose_k": (choices, 4),
    "profile": (
        lambda x: [ac.profile(mixed(x), LABELS, sample_weight=w) for w in (None, WEIGHTS)],
        4,
    ),
    "heatmap, scatter": (pictures, 4),
    "adjusted_rand_index": (lambda x: ac.adjusted_rand_index(x[:, 0] > 0, LABELS), 4),
    "save, load": (saved, 4),
    "estimators": (estimators, 4),
    "estimators, options": (estimator_options, 4),
}


def verdict(title: str, backend: str) -> str:
    """One of "agrees", "DIFFERS" and "skipped", which is followed by the reason."""
    work, columns = CHECKS[title]
    if work in (estimators, estimator_options) and not find_spec("sklearn"):
        return "skipped: needs scikit-learn"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The best fit has|The fit was degenerate")
        # A kernel that gives way to the portable code must not pass for a sound one.
        warnings.filterwarnings("error", "The CUDA kernel")
        with ac.use_backend("numpy", kernels=False):
            expected = parts_of(work(table(columns)))
        with ac.use_backend(backend):
            found = parts_of(work(placed(table(columns), backend)))
    return "agrees" if same(expected, found) else "DIFFERS"


def placed(x: np.ndarray, backend: str) -> Any:
    if backend == "numpy":
        return x
    import cupy

    return cupy.asarray(x)
