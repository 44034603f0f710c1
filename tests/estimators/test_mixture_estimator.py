"""`GaussianMixture` with scikit-learn's options, and on tables that `mclust` refuses."""

import warnings

import numpy as np
import pytest
import sklearn.mixture
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, load_iris, make_blobs
from sklearn.exceptions import ConvergenceWarning

import arrayclust as ac
from arrayclust.estimators import GaussianMixture

X, SPECIES = load_iris(return_X_y=True)
SHAPES = ["full", "tied", "diag", "spherical"]
BOTH = GaussianMixture, sklearn.mixture.GaussianMixture
ATTRIBUTES = "weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_"


def start(shape):
    precisions = {"full": [np.eye(4)] * 3, "tied": np.eye(4), "diag": np.ones((3, 4))}
    return {
        "covariance_type": shape,
        "weights_init": [0.2, 0.3, 0.5],
        "means_init": X[[120, 0, 70]],
        "precisions_init": 2 * np.array(precisions.get(shape, np.ones(3))),
    }


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("ridge", [0, 0.3])
@pytest.mark.parametrize("steps", [0, 1, 7])
def test_the_steps_from_a_given_start_are_scikit_learns(shape, ridge, steps):
    options = start(shape) | {"reg_covar": ridge, "max_iter": steps, "tol": 0}
    ours, theirs = (kind(3, **options) for kind in BOTH)
    if not steps:
        assert_allclose(ours.fit(X).precisions_, options["precisions_init"])
        assert_array_equal(ours.means_, options["means_init"])
        return
    ours, theirs = ours.fit(X), theirs.fit(X)
    for name in ATTRIBUTES:
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9, strict=True)
    assert ours.lower_bound_ == pytest.approx(theirs.score(X))


@pytest.mark.parametrize("shape", SHAPES)
def test_a_ridge_ends_where_scikit_learn_stays(shape):
    ours = GaussianMixture(3, covariance_type=shape, reg_covar=0.2, tol=1e-12).fit(X)
    given = {
        "weights_init": ours.weights_,
        "means_init": ours.means_,
        "precisions_init": ours.precisions_,
    }
    theirs = BOTH[1](3, covariance_type=shape, reg_covar=0.2, tol=1e-12, max_iter=999, **given).fit(
        X
    )
    assert_allclose(ours.covariances_, theirs.covariances_, atol=1e-5)


@pytest.mark.parametrize("how", ["kmeans", "k-means++", "random", "random_from_data"])
def test_every_start_finds_plain_groups(rng, how):
    x = rng.normal(size=(300, 2)) * [[1, 1], [2, 0.5]][1] + 12 * (np.arange(300) % 3)[:, None]
    fit = GaussianMixture(3, init_params=how, n_init=8, random_state=0).fit(x)
    assert ac.adjusted_rand_index(fit.predict(x), np.arange(300) % 3) == 1


def test_given_means_alone_keep_their_order():
    fit = GaussianMixture(3, means_init=X[[120, 0, 70]]).fit(X)
    assert fit.predict(X[[120, 0, 55]]).tolist() == [0, 1, 2]


def test_more_starts_are_never_worse_than_the_default(rng):
    x = rng.normal(size=(50, 5))
    default, more = (GaussianMixture(2, n_init=n, random_state=0).fit(x) for n in ("auto", 3))
    assert more.score(x) >= default.score(x)


def test_warm_starts_go_on_and_converge():
    warm, scores = GaussianMixture(3, warm_start=True, max_iter=1, n_init=1), []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        while not scores or not warm.converged_:
            scores.append(warm.fit(X).score(X))
    assert len(scores) > 3
    assert np.diff(scores).min() >= 0
    assert scores[-1] == pytest.approx(GaussianMixture(3, n_init=1).fit(X).score(X), abs=1e-3)
    with pytest.raises(ValueError, match="warm_start begins at"):
        warm.set_params(n_components=2).fit(X)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_attributes_are_the_model(shape):
    fit, theirs = (kind(3, covariance_type=shape, random_state=0).fit(X) for kind in BOTH)
    unfitted = GaussianMixture(3, covariance_type=shape)
    for name in ATTRIBUTES:
        is_shared = shape == "tied" and name not in ("weights_", "means_")
        setattr(theirs, name, value := getattr(theirs, name)[:: 1 if is_shared else -1])
        setattr(fit, name, value)
        if "precisions" not in name:
            setattr(unfitted, name, value)
    for model in (fit, unfitted):
        for name in ("predict", "predict_proba", "score_samples", "bic", "aic"):
            assert_allclose(getattr(model, name)(X), getattr(theirs, name)(X), atol=1e-8)
        rows, labels = model.set_params(random_state=0).sample(6000)
        assert_allclose(rows[labels == 2].mean(axis=0), theirs.means_[2], atol=0.06)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("weights_", [1, -1], "negative"),
        ("means_", np.zeros((2, 3)), "shape"),
        ("precisions_cholesky_", np.zeros((2, 4, 4)), "positive definite"),
    ],
)
def test_attributes_that_are_no_model_are_refused(name, value, message):
    setattr(fit := GaussianMixture(2).fit(X), name, value)
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        fit.predict(X)


def degenerate(kind, rng):
    group = np.arange(150) % 3
    x = rng.normal(size=(150, 3)) + 8 * np.eye(3)[group]
    return {
        "constant": np.c_[x, np.full(150, 0.1), np.zeros(150)],
        "one-hot": np.c_[x, np.eye(3)[group]],
        "blank": x * (group > 0)[:, None],
        "three rows": 5 * np.eye(3)[group],
        "wide": np.c_[np.repeat(x, 20, axis=1) + rng.normal(size=(150, 60))],
    }[kind], group


@pytest.mark.parametrize("kind", ["constant", "one-hot", "blank", "three rows", "wide"])
def test_a_degenerate_fit_is_made_again_with_one_warning(rng, kind):
    x, group = degenerate(kind, rng)
    with pytest.raises(ValueError, match="reg_covar"):
        GaussianMixture(3, reg_covar=0, init_params="kmeans", random_state=0).fit(x)
    fits = []
    for unit in (1, 1e-9):
        with pytest.warns(ConvergenceWarning, match="weak prior") as caught:
            fits.append(GaussianMixture(3, init_params="kmeans", random_state=0).fit(x * unit))
        assert len(caught) == 1
        assert ac.adjusted_rand_index(fits[-1].predict(x * unit), group) == 1
    assert_allclose(fits[1].covariances_ * 1e18, fits[0].covariances_, atol=1e-6)
    ridged = GaussianMixture(3, reg_covar=1e-6, init_params="kmeans", random_state=0).fit(x)
    assert ac.adjusted_rand_index(ridged.predict(x), group) == 1


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kind", ["constant", "three rows", "one value"])
def test_a_loop_over_sizes_ends(rng, shape, kind):
    x = np.full((20, 2), 7.0) if kind == "one value" else degenerate(kind, rng)[0]
    scores = [
        GaussianMixture(k, covariance_type=shape, random_state=0).fit(x).bic(x) for k in range(1, 6)
    ]
    assert np.isfinite(scores).all()
    # Spheres cannot follow groups that are flat in the constant columns.
    if (kind, shape) != ("constant", "spherical"):
        assert np.argmin(scores) == (0 if kind == "one value" else 2)


def test_mclust_keeps_its_stricter_rules(rng):
    with pytest.raises(ValueError, match="constant"):
        ac.mclust(degenerate("constant", rng)[0])


@pytest.mark.filterwarnings("ignore:The fit was degenerate")
def test_what_makes_a_table_degenerate_does_not_decide_the_groups(rng):
    x, group = make_blobs(600, centers=3, random_state=1)
    tables = {
        "a far code": (np.r_[x, [[-999, -999]] * 60], 4),
        "one far row": (np.c_[np.r_[x, [[1e6, 1e6]]], np.ones(601)], 4),
        "unrelated levels": (np.c_[x, np.eye(3)[rng.integers(0, 3, 600)]], 3),
        "a noisy unit": (np.c_[x, np.zeros(600), 1e3 * rng.normal(size=600)], 3),
    }
    for name, (table, k) in tables.items():
        labels = GaussianMixture(k, random_state=0).fit_predict(table)[:600]
        assert ac.adjusted_rand_index(labels, group) == 1, name
    summed = np.c_[x, x.sum(axis=1)]
    scores = [GaussianMixture(k, random_state=0).fit(summed).bic(summed) for k in range(1, 6)]
    assert np.argmin(scores) == 2


@pytest.mark.filterwarnings("ignore:The fit was degenerate")
def test_a_new_value_in_a_constant_column_is_an_anomaly(rng):
    fit = GaussianMixture().fit(x := rng.normal(size=(500, 3)) * [2e4, 1, 0])
    assert fit.score_samples([[0, 0, 1]])[0] < fit.score_samples(x).min() - 1000


@pytest.mark.filterwarnings("ignore:The fit was degenerate")
def test_digits_with_their_constant_pixels():
    x, digit = load_digits(return_X_y=True)
    labels = GaussianMixture(10, covariance_type="diag", random_state=0).fit_predict(x)
    assert ac.adjusted_rand_index(labels, digit) > 0.4
