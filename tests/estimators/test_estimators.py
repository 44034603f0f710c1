import os
from functools import partial
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
import sklearn.decomposition
import sklearn.mixture
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import manhattan_distances
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import arrayclust as ac
from arrayclust.estimators import PCA, AgglomerativeClustering, GaussianMixture, KMeans, KMedoids

# Beside array-api-compat, scikit-learn 1.6 cannot import its checks without this.
with mock.patch.dict(os.environ, SCIPY_ARRAY_API="1"):
    from sklearn.utils.estimator_checks import parametrize_with_checks

X, TRUTH = make_blobs(150, 4, centers=3, random_state=1)


SHUFFLES = "the check shuffles the rows, which changes the drawn starts; scikit-learn's fails too"
CLASSIFIES = "the check takes whatever has predict_proba for a classifier of 2 or 4 classes"
EXPECTED_FAILURES = {
    KMeans: {f"check_sample_weight_equivalence_on_{x}_data": SHUFFLES for x in ("dense", "sparse")},
    GaussianMixture: {f"check_estimator_sparse_{x}": CLASSIFIES for x in ("array", "matrix")},
}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [AgglomerativeClustering(), GaussianMixture(), KMeans(), KMedoids(2, n_init=1), PCA()],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES.get(type(estimator), {}),
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("linkage", ["ward", "average", "complete", "single"])
def test_agglomerative(linkage):
    theirs = sklearn.cluster.AgglomerativeClustering(
        5, linkage=linkage, compute_distances=True
    ).fit(X)
    ours = AgglomerativeClustering(5, linkage=linkage).fit(X)
    assert ac.adjusted_rand_index(ours.labels_, theirs.labels_) == 1
    assert_array_equal(ours.children_, np.sort(theirs.children_))
    assert_allclose(ours.distances_, theirs.distances_)


def test_the_threshold_excludes_its_own_height():
    fit = AgglomerativeClustering(None, linkage="single", distance_threshold=2).fit(
        [[0], [1], [3], [7]]
    )
    assert_array_equal(fit.labels_, [0, 0, 1, 2])


@pytest.mark.parametrize("shape", ["full", "tied", "diag", "spherical"])
def test_gaussian_mixture(shape):
    ours = GaussianMixture(3, covariance_type=shape, tol=1e-12).fit(X)
    theirs = sklearn.mixture.GaussianMixture(
        3, covariance_type=shape, reg_covar=0, tol=1e-12, means_init=ours.means_
    ).fit(X)
    for name in (
        "weights_",
        "means_",
        "covariances_",
        "precisions_",
        "precisions_cholesky_",
        "lower_bound_",
    ):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-7, strict=True)
    for name in ("bic", "aic", "score", "predict", "predict_proba"):
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), atol=1e-6)
    assert ours.sample(7)[0].shape == (7, 4)


def test_the_search_by_bic():
    fit = GaussianMixture(range(1, 6), covariance_type="auto").fit(X)
    assert (fit.model_, fit.n_components_, fit.covariances_.shape) == ("EII", 3, (3, 4, 4))
    assert fit.bic(X) == pytest.approx(-fit.result_.bic)
    assert (
        ac.adjusted_rand_index(GaussianMixture(3, init_params="kmeans").fit_predict(X), TRUTH) == 1
    )


def test_kmeans():
    weights = np.arange(150) % 4
    ours = KMeans(3, init=X[[9, 3, 0]]).fit(X, sample_weight=weights)
    theirs = sklearn.cluster.KMeans(3, init=X[[9, 3, 0]], tol=0).fit(X, sample_weight=weights)
    for name in ("labels_", "cluster_centers_", "inertia_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name))
    for name in ("predict", "transform", "score"):
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X))


@pytest.mark.parametrize("whiten", [False, True])
def test_pca(whiten):
    ours, theirs = (kind(2, whiten=whiten).fit(X) for kind in (PCA, sklearn.decomposition.PCA))
    for name in (
        "components_",
        "explained_variance_ratio_",
        "singular_values_",
        "mean_",
        "noise_variance_",
    ):
        assert_allclose(getattr(ours, name), getattr(theirs, name))
    assert_allclose(scores := ours.transform(X), theirs.transform(X))
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores))
    assert whiten or ours.score(X) == pytest.approx(theirs.score(X))


def test_pipelines_and_grid_search():
    pipeline = make_pipeline(PCA(2), GaussianMixture(covariance_type="EII"))
    search = GridSearchCV(pipeline, {"gaussianmixture__n_components": [1, 3]}, cv=3).fit(X)
    assert ac.adjusted_rand_index(search.predict(X), TRUTH) == 1
    framed = make_pipeline(PCA(2), KMeans(3)).set_output(transform="pandas").fit_transform(X)
    assert list(framed) == ["kmeans0", "kmeans1", "kmeans2"]


@pytest.mark.parametrize("cut", [{"n_clusters": 4}, {"n_clusters": None, "distance_threshold": 2}])
def test_connectivity_may_be_a_function_and_in_pieces(rng, cut):
    x = rng.normal(size=(60, 2))

    def two_series(rows):
        return np.diag(np.arange(len(rows) - 1) != 20, 1).astype(float)

    kinds = AgglomerativeClustering, sklearn.cluster.AgglomerativeClustering
    with pytest.warns(UserWarning, match="Completing it"):
        ours, theirs = (kind(connectivity=two_series, **cut).fit(x) for kind in kinds)
    assert not ours.tree_.is_monotone
    assert ours.n_connected_components_ == theirs.n_connected_components_ == 2
    assert ac.adjusted_rand_index(ours.labels_, theirs.labels_) == 1


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (AgglomerativeClustering, {"memory": "no such folder", "compute_full_tree": False}),
        (KMeans, {"algorithm": "elkan"}),
        (PCA, {"svd_solver": "randomized", "iterated_power": 2, "n_oversamples": 3}),
        (PCA, {"svd_solver": "arpack", "tol": 0.1}),
    ],
)
def test_an_option_that_picks_an_algorithm_changes_nothing(kind, options):
    seed = {"random_state": 0} if kind is KMeans else {}
    ours, plain = kind(2, **options, **seed).fit(X), kind(2, **seed).fit(X)
    name = "components_" if kind is PCA else "labels_"
    assert_array_equal(getattr(ours, name), getattr(plain, name))


def test_a_metric_may_be_a_function_of_the_table_or_of_two_rows():
    expected = AgglomerativeClustering(metric="l1", linkage="average").fit(X[:30]).distances_
    for metric in (manhattan_distances, lambda u, v: abs(u - v).sum()):
        found = AgglomerativeClustering(metric=metric, linkage="average").fit(X[:30])
        assert_allclose(found.distances_, expected)


def test_other_starts_of_kmeans():
    best = KMeans(3).fit(X).inertia_
    assert KMeans(3, init="random", random_state=0).fit(X).inertia_ == pytest.approx(best)
    chosen = KMeans(3, init=lambda x, k, random_state: x[[9, 3, 0]]).fit(X)
    assert_array_equal(chosen.labels_, KMeans(3, init=X[[9, 3, 0]]).fit(X).labels_)
    assert KMeans(3).fit(X, sample_weight=2).inertia_ == pytest.approx(2 * best)
    frame = pd.DataFrame(X, columns=list("abcd"))
    by_name = KMeans(3, init=frame.iloc[[9, 3, 0], ::-1]).fit(frame)
    assert_array_equal(by_name.labels_, chosen.labels_)
    with pytest.warns(ConvergenceWarning, match="Only 2 rows"):
        few = KMeans(3, init=[[0], [1], [2]]).fit([[0], [0], [5], [5]])
    assert (few.inertia_, few.labels_.tolist()) == (0, [0, 0, 2, 2])
    unnamed = KMeans(3, init=pd.DataFrame(X[[9, 3, 0]])).fit_predict(frame, None, np.ones(150))
    assert_array_equal(unnamed, chosen.labels_)


def test_kmeans_reads_its_centres():
    x = np.c_[[10, 11, 12, 0, 1, 2]]
    fit, unfitted = KMeans(2).fit(x), KMeans(2)
    fit.cluster_centers_.sort(axis=0)
    unfitted.cluster_centers_ = [[1], [11]]
    for model in (fit, unfitted):
        assert (model.predict(x).tolist(), model.score(x)) == ([1, 1, 1, 0, 0, 0], -4)
        assert model.transform([[0]]).tolist() == [[1, 11]]
    with pytest.raises(ValueError, match="cluster_centers_ must have the shape"):
        unfitted.predict([[1, 2]])


def test_kmedoids_reads_its_centres():
    frame = pd.DataFrame({"a": [10, 11, 12, 0, 1, 2], "b": list("xxxyyy")})
    fit = KMedoids(2).fit(frame)
    fit.cluster_centers_ = fit.cluster_centers_.sort_values("a")
    assert fit.predict(frame).tolist() == [1, 1, 1, 0, 0, 0]


@pytest.mark.parametrize("kind", [KMeans, partial(KMeans, init="random"), KMedoids])
def test_labels_are_the_predictions_even_at_ties(kind, rng):
    x = rng.integers(0, 4, (200, 2))
    assert_array_equal((fit := kind(5, random_state=0).fit(x)).labels_, fit.predict(x))


@pytest.mark.parametrize("whiten", [False, True])
def test_pca_reads_its_components(whiten):
    models = [kind(3, whiten=whiten).fit(X) for kind in (PCA, sklearn.decomposition.PCA)]
    for model in models:
        model.components_[0] *= -1
        model.components_, model.mean_ = model.components_[:2], model.mean_ + 1
        model.explained_variance_ = model.explained_variance_[:2] * 2
    ours, theirs = models
    assert_allclose(scores := ours.transform(X), theirs.transform(X))
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores))
    assert list(ours.get_feature_names_out()) == ["pca0", "pca1"]


def test_whitening_zeroes_a_component_of_rounding():
    scores = PCA(whiten=True).fit_transform(np.c_[X, X.sum(axis=1)])
    assert_allclose(scores.std(axis=0, ddof=1), [1, 1, 1, 1, 0])


def test_no_components_and_the_likeliest_number(rng):
    ours, theirs = (kind(0).fit(X) for kind in (PCA, sklearn.decomposition.PCA))
    assert ours.transform(X).shape == (150, 0)
    assert ours.score(X) == pytest.approx(theirs.score(X))
    for noise in (0.05, 0.5, 1, 2, 4):
        x = rng.normal(size=(60, 7)) * 0.6 ** np.arange(7) @ rng.normal(size=(7, 20))
        x += noise * rng.normal(size=x.shape)
        expected = sklearn.decomposition.PCA("mle").fit(x).n_components_
        assert PCA("mle").fit(x).n_components_ == len(ac.pca(x * 1e-20, "mle").shares) == expected


def test_the_wrapped_results_answer_as_the_estimators_do():
    frame = pd.DataFrame(X, columns=list("abcd"))
    shuffled = frame[list("dcba")]
    for fit in (KMeans(3, init=X[[9, 3, 0]]).fit(frame), GaussianMixture(3).fit(frame)):
        assert_array_equal(fit.result_.predict(shuffled), fit.predict(frame))
    assert_allclose((pcs := PCA(2).fit(frame)).result_.transform(shuffled), pcs.transform(frame))
    tree = AgglomerativeClustering(3).fit(frame)
    assert_array_equal(tree.tree_.predict(shuffled, 3), tree.labels_)
    with pytest.warns(ConvergenceWarning):
        GaussianMixture(5, max_iter=1).fit(X)
