import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.cluster import HDBSCAN

import arrayclust as ac


@pytest.fixture
def unlike(rng):
    """Two tight groups close together, and a loose one far away."""
    group = np.arange(600) % 3
    spread = np.array([0.1, 0.1, 20])[group, None]
    return np.c_[np.array([0, 1, 100])[group], 0 * group] + rng.normal(
        size=(600, 2)
    ) * spread, group


def same_groups(a, b):
    return ac.adjusted_rand_index(a, b) == 1 and ((a < 0) == (b < 0)).all()


@pytest.mark.parametrize("min_size", [2, 5, 20, 200])
def test_lasting_branches_are_hdbscans_where_nothing_ties(rng, min_size):
    x = rng.normal(size=(300, 2)) + rng.integers(0, 3, (300, 2)) * 5
    theirs = HDBSCAN(min_size, min_samples=1, copy=True).fit_predict(x)
    assert same_groups(ac.cutree(ac.hclust(x, "single"), min_size=min_size), theirs)


def test_groups_of_unlike_density_are_cut_at_their_own_heights(unlike):
    tree, group = ac.hclust(unlike[0], "single"), unlike[1]
    assert ac.adjusted_rand_index(ac.cutree(tree, 3, min_size=30), group) < 0.8
    for options in [{"k": 3, "by": "branch"}, {"k": 3, "by": "branch", "min_size": 30}]:
        assert ac.adjusted_rand_index(ac.cutree(tree, **options), group) > 0.97
    assert ac.adjusted_rand_index(ac.cutree(tree, min_size=60), group) > 0.97


@pytest.mark.parametrize("method", ["single", "ward", "centroid"])
def test_there_are_always_k_branches(rng, method):
    for x in rng.normal(size=(30, 2)), rng.integers(0, 3, (30, 2)):
        cuts = ac.cutree(ac.hclust(x, method), range(1, 31), by="branch")
        assert_array_equal(cuts.max(axis=0), np.arange(30))


@pytest.mark.parametrize("step", [1, 0.1])
def test_rounded_rows_make_no_false_groups(rng, step):
    group = np.arange(2000) % 2
    x = (rng.normal(size=(2000, 2)) * 1.5 + 20 * group[:, None]).round() * step
    assert_array_equal(ac.cutree(ac.hclust(x, "single"), min_size=10), group)
    grid = rng.permutation(np.indices((20, 20)).reshape(2, -1).T * step)
    for cloud in grid, rng.integers(1, 6, (500, 2)) * step, np.ones((50, 2)):
        assert (ac.cutree(ac.hclust(cloud, "single"), min_size=5) == -1).all()


def test_copies_within_a_group_do_not_split_it(rng):
    x = rng.normal(size=(400, 2)) + 20 * (group := np.arange(400) % 2)[:, None]
    x[:60:2] = 0
    assert_array_equal(ac.cutree(ac.hclust(x, "single"), min_size=25), group)


def test_piles_that_rounding_did_not_make_are_groups(rng):
    for places in np.eye(3), rng.normal(size=(10, 2)):
        tree = ac.hclust(places.repeat(20, axis=0), "single")
        assert_array_equal(ac.cutree(tree, min_size=10), np.arange(len(places)).repeat(20))


@pytest.mark.parametrize("options", [{"min_size": 8}, {"k": 4, "by": "branch"}])
def test_weights_count_as_repeats(rng, options):
    x, weight = rng.normal(size=(100, 2)), rng.choice([1, 2, 9], 100, p=[0.6, 0.3, 0.1])
    weighted = ac.cutree(ac.hclust(x, "single", sample_weight=weight), **options)
    repeated = ac.cutree(ac.hclust(x.repeat(weight, axis=0), "single"), **options)
    assert_array_equal(weighted.repeat(weight), repeated)


def test_an_inversion_makes_no_branch():
    # The last merge is lower than the one that it builds on, so the three pairs part at once.
    pairs = [[0, 1, 1, 2], [2, 3, 1, 2], [4, 5, 1, 2]]
    tree = ac.Tree.from_linkage([*pairs, [6, 7, 10, 4], [8, 9, 0.5, 6]])
    assert ac.cutree(tree, min_size=2).tolist() == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize("options", [{"min_size": 60}, {"k": 3, "by": "branch"}])
def test_other_calls_take_these_cuts(unlike, options, figures):
    x = np.r_[unlike[0], [[900, 900]]]
    labels = ac.cutree(tree := ac.hclust(x, "single"), **options)
    assert (labels.max(), labels[-1]) == (2, -1)
    assert_array_equal(tree.predict(x, **options), labels)
    assert_array_equal(tree.to_frame(**options)["cluster"], labels)
    assert ac.profile(x, labels).groups == [-1, 0, 1, 2]
    ax = tree.plot(**options)
    assert (sorted(text.get_text() for text in ax.texts), len(ax.lines)) == (["0", "1", "2"], 0)
    assert f"of {np.sum(labels == 2)} rows" in tree.plot(group=2, **options).get_xlabel()
    panels = ac.heatmap(x, tree=tree, **options).figure.axes
    assert {"0", "1", "2"} <= {text.get_text() for panel in panels for text in panel.texts}
    found = ac.stability(x, method="single", n_resamples=3, **options)
    assert_array_equal(found.labels, labels)
    assert found.jaccard.min() > 0.9


def test_a_tree_with_no_branches_is_drawn(rng, figures):
    x = rng.normal(size=(200, 2))
    assert not (tree := ac.hclust(x, "single")).plot(min_size=150).texts
    assert ac.heatmap(x, tree=tree, min_size=150).get_ylabel() == "200 rows"
    with pytest.raises(ValueError, match="no two branches"):
        ac.stability(x, method="single", min_size=150)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "branch"}, "Give either k"),
        ({"by": "branch", "height": 1}, "own height"),
        ({"k": 2, "by": "branches"}, "by"),
        ({"k": 3, "by": "branch", "min_size": 2}, "the most is 2"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        ac.cutree(ac.hclust([[0], [1], [5], [7]]), **options)
