import os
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
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import arrayclust as ac
from arrayclust.estimators import PCA, AgglomerativeClustering, GaussianMixture, KMeans, KMedoids

# Beside array-api-compat, scikit-learn 1.6 cannot import its checks without this.
with mock.patch.dict(os.environ, SCIPY_ARRAY_API="1"):
    from sklearn.utils.estimator_checks import parametrize_with_checks

X, TRUTH = make_blobs(150, 4, centers=3, random_state=1)


def expected_failures(estimator):
    reason = "the check shuffles the rows, which changes the drawn starts; scikit-learn's fails too"
    return (
        {"check_sample_weight_equivalence_on_dense_data": reason}
        if isinstance(estimator, KMeans)
        else {}
    )


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [AgglomerativeClustering(), GaussianMixture(), KMeans(), KMedoids(2, n_init=1), PCA()],
    expected_failed_checks=expected_failures,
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


@pytest.mark.parametrize(
    ("kind", "option"),
    [
        (AgglomerativeClustering, {"connectivity": np.eye(150)}),
        (GaussianMixture, {"reg_covar": 1e-6}),
        (GaussianMixture, {"means_init": X[:1]}),
        (GaussianMixture, {"warm_start": True}),
        (KMeans, {"init": "random"}),
        (PCA, {"svd_solver": "randomized"}),
        (PCA, {"n_components": "mle"}),
    ],
)
def test_an_option_that_we_lack_is_refused_by_name(kind, option):
    with pytest.raises((ValueError, TypeError), match=next(iter(option))):
        kind(**option).fit(X)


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
