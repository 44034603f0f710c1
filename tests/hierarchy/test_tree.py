import pickle

import numpy as np
import pandas as pd
import pytest
from naive import METHODS
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import cophenet
from scipy.spatial.distance import pdist, squareform

import arrayclust as ac
from arrayclust.backend.arrays import to_host
from arrayclust.hierarchy.tree.cophenetic import sampled_leaves


def single(values):
    return ac.hclust(ac.dist(values), "single")


def test_k_gives_k_groups_even_with_ties():
    tree = single([0, 1, 2, 3])
    together = ac.cutree(tree, k=[1, 2, 3, 4])
    assert_array_equal(together.T, [[0, 0, 0, 0], [0, 0, 0, 1], [0, 0, 1, 2], [0, 1, 2, 3]])
    assert_array_equal(ac.cutree(tree, np.int64(3)), together[:, 2])


def test_inversions_cut_by_k_but_not_by_height():
    tree = ac.hclust([[0, 0], [10, 0], [5, 9]], "centroid")
    assert_allclose(tree.heights, [10, 9])
    assert_array_equal(ac.cutree(tree, k=2), [0, 0, 1])
    assert "inversions" in repr(tree)
    with pytest.raises(ValueError, match="inversion"):
        ac.cutree(tree, height=9.5)


def test_height_includes_merges_at_that_height():
    cuts = ac.cutree(single([7, 0, 1, 3]), height=[2, 1.99, -1, np.inf])
    assert_array_equal(cuts.T, [[0, 1, 1, 1], [0, 1, 1, 2], [0, 1, 2, 3], [0, 0, 0, 0]])


@pytest.mark.parametrize(
    ("options", "error"),
    [
        *(({"k": k}, ValueError) for k in (0, 5, [], [[2]], None)),
        *(({"k": k}, TypeError) for k in (0.5, "2", True)),
        ({"k": 2, "height": 1}, ValueError),
        ({"height": np.nan}, ValueError),
    ],
)
def test_bad_cuts_are_refused(options, error):
    with pytest.raises(error, match=r"k\b|height"):
        ac.cutree(single([0, 1, 3, 7]), **options)


def test_a_deep_chain(figures):
    tree = pickle.loads(pickle.dumps(single(np.arange(3000) ** 2)))
    assert_array_equal(tree.heights, np.arange(1, 5998, 2))
    assert_array_equal(tree.order, [*range(2999, 1, -1), 0, 1])
    assert_array_equal(np.bincount(ac.cutree(tree, k=3)), [2998, 1, 1])
    assert len(tree.plot(max_leaves=3000).collections[0].get_segments()) == 2 * 2999


def test_cophenetic_correlation_over_many_bands(numpy_engine, rng):
    x = rng.normal(size=(1500, 3))
    tree = ac.hclust(x, "average")
    assert tree.cophenetic_correlation() == pytest.approx(
        cophenet(tree.linkage, pdist(x))[0], 1e-12
    )


def test_cophenetic_correlation_of_nearly_equal_distances(rng):
    y = rng.random(45)
    expected = ac.hclust(ac.precomputed(y)).cophenetic_correlation()
    assert ac.hclust(ac.precomputed(y + 1e8)).cophenetic_correlation() == pytest.approx(expected)
    assert np.isnan(single([0, 1]).cophenetic_correlation())


def test_repr_says_what_was_done():
    assert repr(ac.hclust([[1, "a"], [2, "b"], [5, "a"]], "mcquitty")).splitlines()[:2] == [
        "Tree of 3 rows: weighted linkage, gower distance",
        "  last merges at 0.75, 0.5",
    ]


def test_cophenetic_correlation_says_when_it_samples(engine, rng):
    x = rng.normal(size=(300, 3))
    tree = ac.hclust(engine.asarray(x), "average")
    with pytest.warns(UserWarning, match="sample of 100 of the 300 rows"):
        found = tree.cophenetic_correlation(max_rows=100, seed=5)
    places, weight = sampled_leaves(tree.linkage, tree.order, 100, np.random.default_rng(5))
    rows, both = tree.order[places], np.outer(weight, weight)[np.triu_indices(len(places), 1)]
    joined = squareform(squareform(cophenet(tree.linkage))[np.ix_(rows, rows)])
    (a, product), (_, b) = np.cov(joined, pdist(x[rows]), aweights=both)
    assert found == pytest.approx(product / np.sqrt(a * b), 1e-12)


@pytest.mark.filterwarnings("ignore:The cophenetic")
@pytest.mark.parametrize("outlier", [0, 30, 1e3])
def test_a_sample_does_not_miss_an_outlier(rng, outlier):
    x = rng.normal(size=(3000, 4))
    x[0] += outlier
    tree = ac.hclust(x, "average")
    estimates = [tree.cophenetic_correlation(max_rows=1000, seed=seed) for seed in range(5)]
    assert_allclose(estimates, tree.cophenetic_correlation(), atol=0.03)


@pytest.mark.parametrize("method", METHODS)
def test_the_tables_own_rows_get_their_cut(engine, rng, method):
    for x, k in (([[0], [3], [5], [9]], 2), (rng.lognormal(size=(80, 3)), 7)):
        tree = ac.hclust(given := engine.asarray(x), method)
        labels, distances = tree.predict(given, k, max_distance=0, return_distance=True)
        assert type(labels) is type(distances) is type(given)
        assert_array_equal(to_host(labels), ac.cutree(tree, k))
        assert not to_host(distances).any()


def test_rows_that_differ_only_in_what_is_missing_get_their_own_cut(engine, rng):
    x = np.c_[np.arange(90) % 2, rng.integers(0, 3, (90, 3))].astype(float)
    x[:, 1:][rng.random((90, 3)) < 0.4] = np.nan
    tree = ac.hclust(engine.asarray(x), "average", metric="gower")
    assert_array_equal(to_host(tree.predict(engine.asarray(x), 12)), ac.cutree(tree, 12))


@pytest.mark.parametrize(
    ("metric", "d", "missing"),
    [
        *[(metric, 2, 0) for metric in ("euclidean", "manhattan", "canberra", "gower")],
        *[("euclidean", 14, 0), ("cosine", 14, 0), ("gower", 3, 2), ("gower", 3, 3)],
    ],
)
def test_new_rows_take_the_label_of_the_nearest_row(numpy_engine, rng, metric, d, missing):
    # On a grid many rows are equally near. There are enough for boxes and shortlists.
    x, new = (rng.integers(1, 60, (n, d)) + 0.0 for n in (1010, 1300))
    new[:5] *= 1e6
    if missing:
        new[np.arange(1300), rng.integers(0, missing, 1300)] = np.nan
        new[7, 1:], new[7, 0], x[::9, 0] = (np.nan if missing == 3 else 5), 5, np.nan
    tree = ac.hclust(x, "single", metric=metric)
    across = np.nan_to_num(tree.dissimilarity.against(new), nan=np.inf)
    same = (np.nan_to_num(new)[:, None] == np.nan_to_num(x)).all(axis=2)
    nearest = np.where(same.any(axis=1), same.argmax(axis=1), across.argmin(axis=1))
    reach = np.median(across.min(axis=1))
    labels, distances = tree.predict(new, 1010, max_distance=reach, return_distance=True)
    assert_array_equal(distances, across.min(axis=1))
    assert_array_equal(labels, np.where(distances > reach, -1, nearest))


@pytest.mark.parametrize("d", [2, 14])
def test_large_searches_on_every_engine(engine, rng, d):
    x, new = rng.normal(size=(2, 1000, d))
    with ac.use_backend("numpy", kernels=True):
        tree = ac.hclust(x, "single")
    nearest = tree.dissimilarity.against(new, backend="numpy").argmin(axis=1)
    engine.place(tree.dissimilarity)
    assert_array_equal(to_host(tree.predict(engine.asarray(new), 1000)), nearest)


def test_predict_on_a_frame_and_its_refusals():
    frame = pd.DataFrame({"a": [0, 1, 9, 10], "b": ["x", "x", "y", None]})
    tree, new = ac.hclust(frame, "average"), pd.DataFrame({"b": ["y", "z", "x"], "a": [6, 2, None]})
    assert_array_equal(tree.predict(new, height=0.5), [1, 0, 0])
    with pytest.raises(ValueError, match="New row 1 has no distance"):
        tree.predict(pd.DataFrame({"a": [1, np.nan], "b": ["x", None]}), 2)
    with pytest.raises(ValueError, match="max_distance"):
        tree.predict(new, 2, max_distance=np.nan)
    with pytest.raises(TypeError, match="Precomputed"):
        ac.hclust(ac.precomputed([1, 2, 3])).predict([[0]], 2)
