"""What `sweep.py` times: each of our calls, its peers, and how their answers are compared."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import fast_hdbscan
import fastcluster
import kmedoids
import numpy as np
import pandas as pd
import quitefastmst
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn import cluster, decomposition, metrics, mixture, preprocessing

import arrayclust as ac
from arrayclust import estimators


class Table(NamedTuple):
    """`held` is as a user holds it, and `x` the same numbers as a float64 array."""

    held: Any
    x: np.ndarray
    k: int
    labels: np.ndarray
    made: Any = None


class Job(NamedTuple):
    """`load` is the peers' work on n x d as a share of some seconds'. `setup` is not timed."""

    title: str
    ours: Callable[[Table], Any]
    peers: dict[str, Callable[[Table], Any]]
    agrees: Callable[[Any, Any], bool]
    load: Callable[[Any, Any], Any]
    most_groups: int = 2
    setup: Callable[[Table], Table] = lambda table: table


def close(ours: Any, theirs: Any, share: float = 1e-9) -> bool:
    """To this share of the largest value. Peers that keep float32 as it is need a larger share."""
    ours, theirs = np.asarray(ours, dtype=float), np.asarray(theirs, dtype=float)
    return bool(np.max(np.abs(ours - theirs)) <= share * np.max(np.abs(theirs)))


roughly = partial(close, share=1e-4)


def no_worse(ours: Any, theirs: Any) -> bool:
    """For costs from different random starts."""
    return bool(np.all(np.asarray(ours) <= theirs + 0.02 * np.abs(theirs)))


def same_groups(ours: Any, theirs: Any) -> bool:
    return bool(metrics.adjusted_rand_score(np.asarray(ours), theirs) == 1)


def similar_groups(ours: Any, theirs: Any) -> bool:
    """The peer works in float32, and settles the ties of mutual reachability otherwise."""
    return bool(metrics.adjusted_rand_score(np.asarray(ours), theirs) > 0.9)


def making(make: Callable[[Table], Any]) -> Callable[[Table], Table]:
    return lambda table: table._replace(made=make(table))


def pairs(n: Any, d: Any) -> Any:
    return n * n * (d + 100) / 2e10


def cells(n: Any, d: Any) -> Any:
    return n * d / 3e7


def tree(method: str, metric: str = "euclidean") -> Job:
    def by_products(t: Table) -> np.ndarray:
        square = metrics.pairwise_distances(t.held, metric=metric)
        return fastcluster.linkage(squareform(square, checks=False), method)[:, 2]

    peers: dict[str, Callable[[Table], Any]] = {
        "fastcluster": lambda t: fastcluster.linkage(np.asarray(t.held), method, metric)[:, 2],
        "pairwise_distances, fastcluster": by_products,
    }
    if metric == "euclidean" and method in ("single", "ward", "centroid", "median"):
        peers["fastcluster"] = lambda t: fastcluster.linkage_vector(t.held, method)[:, 2]
    title = f"hclust, {method}, {metric}"
    return Job(
        title, lambda t: ac.hclust(t.held, method, metric=metric).heights, peers, roughly, pairs
    )


def mixed(t: Table) -> pd.DataFrame:
    return pd.DataFrame(t.x).rename(columns=str).assign(kind=[f"k{at}" for at in t.labels])


def gower_by_scipy(t: Table) -> np.ndarray:
    numbers, codes = t.made.iloc[:, :-1].to_numpy(), pd.factorize(t.made["kind"])[0]
    total = pdist(numbers / np.ptp(numbers, axis=0), "cityblock") + pdist(codes[:, None], "hamming")
    return total / t.made.shape[1]


def silhouette(metric: str) -> Job:
    return Job(
        f"silhouette, {metric}",
        lambda t: ac.silhouette(t.held, t.labels, metric=metric).widths + 1,
        {"scikit-learn": lambda t: metrics.silhouette_samples(t.held, t.labels, metric=metric) + 1},
        roughly,
        pairs,
        100,
    )


def their_inertia(t: Table, k: int) -> float:
    return cluster.KMeans(k, n_init=10, random_state=0).fit(t.held).inertia_


def lloyd(module: Any, t: Table) -> float:
    return module.KMeans(t.k, init=t.x[: t.k], n_init=1, max_iter=10, tol=0).fit(t.held).inertia_


def mixture_cost(module: Any, covariance: str, t: Table) -> float:
    fit = module.GaussianMixture(t.k, covariance_type=covariance, random_state=0).fit(t.held)
    return -fit.score(t.held)


def agglomerated(module: Any, t: Table) -> np.ndarray:
    return module.AgglomerativeClustering(t.k).fit_predict(t.held)


def components(module: Any, t: Table) -> float:
    """The variance that is left out, which an approximate solver can only raise."""
    fit = module.PCA(min(t.k, *t.x.shape))
    fit.fit_transform(t.held)
    return 1.001 - fit.explained_variance_ratio_.sum()


def first_loadings(t: Table) -> np.ndarray:
    solver = "covariance_eigh" if t.x.shape[1] < 500 else "arpack"
    return decomposition.PCA(2, svd_solver=solver).fit(t.held).components_[0]


def both(title: str, work: Callable[..., Any], theirs: Any, *rest: Any) -> Job:
    """An estimator beside scikit-learn's of the same name."""
    return Job(title, partial(work, estimators), {"scikit-learn": partial(work, theirs)}, *rest)


ward_tree = making(lambda t: ac.hclust(t.x, "ward"))

JOBS = [
    *map(tree, ("single", "complete", "average", "weighted", "ward", "centroid", "median")),
    *(tree("average", "cosine"), tree("complete", "cosine"), tree("average", "cityblock")),
    Job(
        "hclust, single, few columns",
        lambda t: ac.hclust(t.held, "single").heights,
        {"quitefastmst": lambda t: quitefastmst.mst_euclid(np.asarray(t.held))[0]},
        roughly,
        lambda n, d: np.where(d <= 8, n * 2.0**d / 8e6, 2),
    ),
    Job(
        "hclust, complete, Gower",
        lambda t: ac.hclust(t.made).heights,
        {"SciPy, fastcluster": lambda t: fastcluster.linkage(gower_by_scipy(t), "complete")[:, 2]},
        close,
        pairs,
        20,
        making(mixed),
    ),
    Job(
        "linkage, average, given distances",
        lambda t: ac.linkage(t.made, "average"),
        {"fastcluster": lambda t: fastcluster.linkage(t.made, "average")},
        close,
        pairs,
        setup=making(lambda t: pdist(t.x)),
    ),
    Job(
        "precomputed, condensed",
        lambda t: ac.precomputed(t.made).condensed(),
        {"SciPy": lambda t: squareform(t.made)},
        close,
        pairs,
        setup=making(lambda t: squareform(pdist(t.x))),
    ),
    Job(
        "cutree",
        lambda t: ac.cutree(t.made, k=t.k),
        {"SciPy": lambda t: hierarchy.fcluster(t.made.linkage, t.k, "maxclust")},
        same_groups,
        lambda n, d: np.where(d <= 3, n / 1e6, pairs(n, d)),
        100,
        ward_tree,
    ),
    Job(
        "cophenetic correlation",
        lambda t: t.made.cophenetic_correlation(),
        {"SciPy": lambda t: hierarchy.cophenet(t.made.linkage, pdist(t.x))[0]},
        close,
        lambda n, d: 2 * pairs(n, d),
        setup=ward_tree,
    ),
    Job(
        "tree predict",
        lambda t: t.made.predict(t.x + 0.01, k=t.k),
        {"SciPy": lambda t: ac.cutree(t.made, k=t.k)[KDTree(t.x).query(t.x + 0.01, workers=-1)[1]]},
        same_groups,
        lambda n, d: np.where(d <= 3, n / 1e6, pairs(n, d)),
        100,
        ward_tree,
    ),
    Job(
        "dist, condensed",
        lambda t: ac.dist(t.held).condensed(),
        {"SciPy": lambda t: pdist(np.asarray(t.held))},
        close,
        pairs,
    ),
    Job(
        "dist, square, cosine",
        lambda t: ac.dist(t.held, "cosine").square(),
        {
            "SciPy": lambda t: cdist(t.held, t.held, "cosine"),
            "scikit-learn": lambda t: metrics.pairwise_distances(t.held, metric="cosine"),
        },
        roughly,
        lambda n, d: 2 * pairs(n, d),
    ),
    Job(
        "gower, condensed",
        lambda t: ac.gower(t.made).condensed(),
        {"SciPy": gower_by_scipy},
        close,
        pairs,
        20,
        making(mixed),
    ),
    *map(silhouette, ("euclidean", "cosine", "manhattan")),
    Job(
        "kmeans",
        lambda t: ac.kmeans(t.held, t.k).inertia,
        {"scikit-learn": lambda t: their_inertia(t, t.k)},
        no_worse,
        lambda n, d: n * (d + 16) / 4e6,
        100,
    ),
    Job(
        "elbow",
        lambda t: ac.elbow(t.held, range(1, 6)).inertia,
        {"scikit-learn": lambda t: [their_inertia(t, k) for k in range(1, 6)]},
        no_worse,
        lambda n, d: n * (d + 16) / 2e6,
    ),
    Job(
        "mclust, VVV",
        lambda t: -ac.mclust(t.held, t.k, types="numeric", models="VVV").loglik / len(t.x),
        {"scikit-learn": partial(mixture_cost, mixture, "full")},
        no_worse,
        lambda n, d: np.where(n > 100 * d, n * (d + 8) ** 2 / 5e7, 2),
        10,
    ),
    Job(
        "pca",
        lambda t: ac.pca(t.held).variances,
        {"scikit-learn": lambda t: decomposition.PCA().fit(t.held).explained_variance_},
        roughly,
        lambda n, d: n * d * np.minimum(n, d) / 1e10,
    ),
    Job(
        "scale",
        lambda t: ac.scale(t.held),
        {"scikit-learn": lambda t: preprocessing.scale(t.held) * (1 - 1 / len(t.x)) ** 0.5},
        roughly,
        cells,
    ),
    Job(
        "dominant_variables",
        lambda t: ac.dominant_variables(t.held).component_shares[:, 0],
        {"scikit-learn": lambda t: first_loadings(t) ** 2},
        partial(close, share=0.01),
        lambda n, d: n * d * np.minimum(n, d) / 1e10,
    ),
    Job(
        "one_hot",
        lambda t: ac.one_hot(t.made),
        {"pandas": lambda t: pd.get_dummies(t.made, dtype=float)},
        close,
        lambda n, d: cells(n, d + 20),
        20,
        making(mixed),
    ),
    Job(
        "profile",
        lambda t: np.column_stack(list(ac.profile(t.held, t.labels).means.values())),
        {"pandas": lambda t: pd.DataFrame(np.asarray(t.held)).groupby(t.labels).mean()},
        roughly,
        cells,
        100,
    ),
    Job(
        "adjusted_rand_index",
        lambda t: ac.adjusted_rand_index(t.labels, t.made),
        {"scikit-learn": lambda t: metrics.adjusted_rand_score(t.labels, t.made)},
        close,
        cells,
        100,
        making(lambda t: t.labels * (t.x[:, 0] > 0)),
    ),
    both("AgglomerativeClustering", agglomerated, cluster, same_groups, pairs, 100),
    Job(
        "HDBSCAN",
        lambda t: estimators.HDBSCAN(min_cluster_size=15).fit_predict(t.held),
        {
            "fast_hdbscan": lambda t: fast_hdbscan.HDBSCAN(
                min_cluster_size=15, min_samples=14
            ).fit_predict(t.x)
        },
        similar_groups,
        # Above 30 columns the peer only approximates.
        lambda n, d: np.where(d <= 3, n / 3e5, np.where(d <= 30, 30 * pairs(n, d), 2)),
    ),
    Job(
        "hclust, ward, along a series",
        lambda t: ac.cutree(ac.hclust(t.held, "ward", connectivity=t.made), k=t.k),
        {
            "scikit-learn": lambda t: cluster.AgglomerativeClustering(
                t.k, connectivity=t.made
            ).fit_predict(t.x)
        },
        same_groups,
        lambda n, d: n * (d + 100) / 1e7,
        100,
        making(lambda t: sparse.eye_array(len(t.x), k=1).tocsr()),
    ),
    Job(
        "pam",
        lambda t: ac.pam(t.held, t.k).cost,
        {
            "FasterPAM": lambda t: (
                kmedoids.fasterpam(metrics.pairwise_distances(t.x), t.k, random_state=0).loss
            )
        },
        no_worse,
        lambda n, d: 2 * pairs(n, d),
        50,
    ),
    both("KMeans, 10 steps", lloyd, cluster, no_worse, cells, 300),
    both("PCA, scores", components, decomposition, no_worse, cells, 100),
    both(
        "GaussianMixture, diag",
        lambda module, t: mixture_cost(module, "diag", t),
        mixture,
        no_worse,
        lambda n, d: n * (d + 16) / 2e6,
        10,
    ),
]
