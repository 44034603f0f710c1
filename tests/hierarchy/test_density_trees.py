import numpy as np
import pandas as pd
import pytest
from naive import assert_each_merge_joins_a_closest_pair
from numpy.testing import assert_allclose, assert_array_equal
from traits import set_traits

import arrayclust as ac
from arrayclust.backend.arrays import to_host
from arrayclust.hierarchy.clusters.density import DensityForest


def reachability(distances, min_samples, weight=None):
    square = to_host(distances.square())
    order, weight = np.argsort(square), np.ones(len(square)) if weight is None else weight
    place = np.argmax(weight[order].cumsum(axis=1) >= min_samples - 1e-9, axis=1)
    radii = np.sort(square)[np.arange(len(square)), place]
    return np.maximum(square, np.maximum.outer(radii, radii))


@pytest.mark.parametrize("kind", ["euclidean", "braycurtis", "gower", "precomputed"])
@pytest.mark.parametrize("min_samples", [2, 7, 60])
def test_the_tree_is_that_of_mutual_reachability(engine, rng, kind, min_samples):
    # Whole numbers, with ties and copies.
    x = rng.integers(1, 5, (60, 3)) * 1.0
    if kind == "gower":
        d = ac.gower(pd.DataFrame(x).mask(x > [9, 9, 3]).assign(kind=rng.choice(list("ab"), 60)))
    else:
        d = ac.precomputed(ac.dist(x).square()) if kind == "precomputed" else ac.dist(x, kind)
    tree = ac.hclust(engine.place(d), "single", min_samples=min_samples)
    assert_each_merge_joins_a_closest_pair(tree, reachability(d, min_samples))
    assert tree.is_monotone


def test_weights_count_as_rows(engine, rng):
    d = ac.dist(x := rng.normal(size=(50, 2)))
    # The light rows lie together, and so need far more neighbours than the usual row.
    for weight in rng.integers(1, 9, 50), np.where(x[:, 0] > 0.3, 0.05, 2.5):
        tree = ac.hclust(engine.place(d), "single", min_samples=6, sample_weight=weight)
        assert_each_merge_joins_a_closest_pair(tree, reachability(d, 6, weight))


@pytest.mark.parametrize("shortcut", ["boxes", "shortlists"])
@pytest.mark.parametrize("step", [0, 1])
def test_no_shortcut_changes_the_tree(engine, rng, monkeypatch, calls, shortcut, step):
    x = rng.normal(size=(250, 5)) + 4 * rng.integers(0, 2, (250, 1))
    x = engine.asarray(x.round() if step else x)
    plain = ac.hclust(x, "single", min_samples=6)
    monkeypatch.setattr("arrayclust.backend.memory.CPU_TILE_CELLS", 2**13)
    if shortcut == "boxes":
        set_traits(monkeypatch, fewest_boxed_rows=2, most_opened=1)
        monkeypatch.setattr("arrayclust.hierarchy.engine.row_order.share_opened", lambda *_: 0.5)
    else:
        set_traits(monkeypatch, fewest_listed_columns=1, fewest_listed_rows=2, least_listed_work=0)
    undecided = calls(DensityForest, "_by_lists")
    assert_array_equal(ac.hclust(x, "single", min_samples=6).linkage, plain.linkage)
    assert len(undecided) == (shortcut == "shortlists")


def test_one_sample_is_single_linkage_and_copies_have_no_radius(rng):
    x = rng.normal(size=(30, 2))
    assert_array_equal(ac.hclust(x, "single", min_samples=1), ac.hclust(x, "single").linkage)
    assert not ac.hclust(np.ones((9, 2)), "single", min_samples=5).heights.any()
    tree = ac.hclust([[0], [0], [3], [3], [3]], "single", min_samples=3)
    assert_allclose(tree.heights, [0, 0, 3, 3])
    assert "single linkage with min_samples=3" in repr(tree)


def test_noise_does_not_chain_groups_together(rng):
    group = np.arange(400) % 2
    x = np.r_[rng.normal(size=(400, 2)) + 9 * group[:, None], np.linspace([2, 2], [7, 7], 20)]
    labels = ac.cutree(ac.hclust(x, "single", min_samples=10), min_size=30)
    assert (labels.max(), np.mean(labels[:400] == group) > 0.98) == (1, True)
    found = ac.stability(x, method="single", min_samples=10, min_size=30, n_resamples=2)
    assert_array_equal(found.labels, labels)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "ward"}, "for method='single'"),
        ({"min_samples": 5}, "only 4 rows"),
        ({"min_samples": 0}, "min_samples"),
        ({"sample_weight": [0.25] * 4}, "only 1 rows by weight"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        ac.hclust([[0], [1], [5], [7]], **{"method": "single", "min_samples": 2} | options)


def test_wide_copies_with_no_radius_merge_at_0_without_a_warning(rng):
    tree = ac.hclust(np.repeat(rng.normal(size=(150, 20)), 5, axis=0), "single", min_samples=3)
    assert np.count_nonzero(tree.linkage[:, 2] == 0) == 600
