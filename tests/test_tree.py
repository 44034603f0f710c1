import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import cophenet
from scipy.spatial.distance import pdist

import arrayclust as ac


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
