import pickle

import numpy as np
import pandas as pd
import pytest
from naive import METHODS, SQUARED, lance_williams
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import cophenet
from scipy.spatial.distance import pdist, squareform

import arrayclust as ac
from arrayclust.backend.arrays import to_host
from arrayclust.hierarchy.cophenetic import sampled_leaves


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


def nearest_by_the_recurrence(tree, k, across, weights):
    """Carry each new row's distances through the merges below the cut."""
    n, method, squared = tree.n, tree.method, 2 if tree.method in SQUARED else 1
    size, to_new = list(weights), list(across.T**squared)
    if method.startswith("ward"):
        to_new = [d * 2 * w / (1 + w) for d, w in zip(to_new, weights, strict=True)]
    member, live = list(range(n)), set(range(n))
    for left, right, height, _ in tree.linkage[: n - k]:
        a, b = int(left), int(right)
        to_new.append(
            lance_williams(method, to_new[a], to_new[b], height**squared, size[a], size[b], 1)
        )
        size.append(size[a] + size[b])
        member.append(member[a])
        live ^= {a, b, len(size) - 1}
    groups = sorted(live, key=lambda node: ac.cutree(tree, k)[member[node]])
    return np.argmin([to_new[node] for node in groups], axis=0)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "gower"])
@pytest.mark.parametrize("k", [1, 6, 50])
def test_new_rows_join_by_the_trees_own_linkage(engine, rng, method, metric, k):
    x, new, weights = rng.normal(size=(50, 3)), rng.normal(size=(300, 3)), rng.uniform(0.2, 9, 50)
    if k < 50:
        x[40:] = x[:10]
    d = ac.dist(x, metric)
    tree = ac.hclust(engine.asarray(x), method, metric=metric, sample_weight=weights)
    found = tree.predict(engine.asarray(new), k=k)
    assert type(found) is type(engine.asarray(new))
    assert_array_equal(to_host(found), nearest_by_the_recurrence(tree, k, d.against(new), weights))


def test_predict_with_many_groups_an_offset_and_a_frame(rng):
    x = rng.integers(0, 4000, (500, 2)) / 4
    for method in ("complete", "ward"):
        near, far = (
            ac.hclust(x + offset, method).predict(x[::-1] + 7 + offset, 250) for offset in (0, 1e15)
        )
        assert_array_equal(near, far)
    frame = pd.DataFrame({"a": [0, 1, 9, 10], "b": ["x", "x", "y", None]})
    tree = ac.hclust(frame, "average")
    assert_array_equal(
        tree.predict(pd.DataFrame({"b": ["y", "z"], "a": [6, 2]}), height=0.5), [1, 0]
    )
    with pytest.raises(ValueError, match="New row 0 has no distance"):
        tree.predict(pd.DataFrame({"a": [np.nan], "b": ["x"]}), 2)
    with pytest.raises(TypeError, match="Precomputed"):
        ac.hclust(ac.precomputed([1, 2, 3])).predict([[0]], 2)
