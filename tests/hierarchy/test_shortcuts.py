"""Cores, sorted columns and matrix products save work. Forced on, they change no answer."""

import numpy as np
import pytest
from hard_tables import SHAPES, WIDE, distances, wide
from naive import METHODS, assert_each_merge_joins_a_closest_pair
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist, squareform
from traits import set_traits

import arrayclust as ac
from arrayclust.distance import tiles
from arrayclust.hierarchy.clusters import members
from arrayclust.hierarchy.engine import build, plan
from arrayclust.kernels.cpu import members as cpu_members

with_numba = pytest.mark.parametrize("numpy_engine", ["kernels"], indirect=True)


@pytest.fixture
def forced_boxes(monkeypatch):
    set_traits(monkeypatch, fewest_boxed_rows=2)
    monkeypatch.setattr("arrayclust.hierarchy.engine.row_order.share_opened", lambda *_: 0.01)


@with_numba
@pytest.mark.parametrize("method", ["complete", "average", "weighted", "ward.D"])
@pytest.mark.parametrize("shape", SHAPES)
def test_cores_hide_no_neighbour(numpy_engine, forced_boxes, calls, rng, method, shape):
    d, weights = distances(rng, 330, shape), rng.choice([0.01, 1, 50], 330)
    searches = calls(cpu_members, "search_near")
    tree = ac.hclust(d, method, sample_weight=weights, memory_limit=0)
    assert searches or tree.run.path == "centres" or shape in ("hamming", "concave")
    assert_each_merge_joins_a_closest_pair(tree, d.square(), weights)


@pytest.mark.cpu
@pytest.mark.parametrize("shape", ["euclidean", "manhattan", "gower"])
def test_farthest_pairs_of_clusters_with_many_runs(rng, shape):
    d = distances(rng, 5000, shape)
    tree = ac.hclust(d)
    assert tree.run.path == "matrix-free"
    assert_array_equal(tree.heights, linkage(d.condensed(), "complete")[:, 2])


@pytest.mark.parametrize("method", ["average", "weighted", "ward.D"])
@pytest.mark.parametrize("shape", ["tight and far", "hamming", "gower"])
def test_sorted_columns_give_a_legal_tree(numpy_engine, monkeypatch, calls, rng, method, shape):
    monkeypatch.setattr(plan, "folds_by_columns", lambda rows, _: rows > 3)
    monkeypatch.setattr("arrayclust.hierarchy.clusters.folding.MOST_CELLS", 0)
    monkeypatch.setattr("arrayclust.hierarchy.clusters.folding.FEWEST_STEP_ROWS", 7)
    d, weights = distances(rng, 150, shape), rng.choice([0.01, 1, 50], 150)
    folds = calls(members, "fold_by_columns")
    tree = ac.hclust(d, method, sample_weight=weights, memory_limit=50_000)
    assert folds
    assert_each_merge_joins_a_closest_pair(tree, d.square(), weights)


@with_numba
def test_a_cluster_that_is_searched_too_often_is_stored(
    numpy_engine, forced_boxes, monkeypatch, rng
):
    x = rng.normal(size=(400, 2))
    assert ac.hclust(x).run.path == "matrix-free"
    monkeypatch.setattr(plan, "MOST_RECOMPUTED", 0.05)
    tree = ac.hclust(x)
    assert tree.run.path == "partly stored matrix"
    assert_allclose(tree.linkage, linkage(x, "complete"), rtol=1e-12)


@with_numba
def test_a_hub_has_all_clusters_stored(numpy_engine, calls, rng):
    x = rng.normal(size=(300, 30)) * rng.lognormal(0, 1, (300, 1))
    stores = calls(members.MemberClusters, "_store_all")
    assert_allclose(ac.hclust(x, "average").linkage, linkage(x, "average"), rtol=1e-12)
    assert len(stores) == 1


@pytest.mark.parametrize("memory_limit", [20_000, None])
@pytest.mark.parametrize("shape", WIDE)
def test_products_give_the_tree_of_differences(numpy_engine, monkeypatch, rng, shape, memory_limit):
    """Complete linkage only compares distances, so even its ties must fall alike."""
    monkeypatch.setattr(plan, "FEWEST_MULTIPLIED", 1)
    set_traits(monkeypatch, fewest_columns_for_maxima=0)
    monkeypatch.setattr("arrayclust.hierarchy.clusters.folding.MOST_CELLS", 0)
    monkeypatch.setattr("arrayclust.hierarchy.clusters.folding.FEWEST_STEP_ROWS", 20)
    x, weights = wide(rng, shape), rng.choice([0.01, 1, 50], 130)
    average = ac.hclust(x, "average", sample_weight=weights, memory_limit=memory_limit)
    assert_each_merge_joins_a_closest_pair(average, squareform(pdist(x)), weights)
    complete = ac.hclust(x, memory_limit=memory_limit)
    monkeypatch.setattr(tiles, "FEWEST_COLUMNS", 99)
    assert_allclose(complete.linkage, ac.hclust(x).linkage, rtol=1e-13)


@pytest.mark.parametrize("seed", range(6))
def test_a_rare_tie_is_not_left_to_a_products_rounding(engine, monkeypatch, calls, seed):
    set_traits(monkeypatch, fewest_columns_for_maxima=0)
    schedules = calls(build.Builder, "_schedule")
    x = np.concatenate([np.random.default_rng(seed).normal(size=(130, 40)), np.zeros((5, 40))])
    # Two pairs that share a row are equally far apart, and so is a third pair elsewhere.
    x[-5:, :3] = [[2, 0, 0], [3, 3, 0], [4, 6, 0], [0, 0, 9], [1, 3, 9]]
    for rows in (x[:-2], np.delete(x, -3, axis=0)):
        first = ac.hclust(engine.asarray(rows)).linkage[0]
        assert_array_equal(first, [130, 131, 10**0.5, 2])
    # Each tree began with products, and began again without.
    assert [schedule.clusters.doubt > 0 for schedule in schedules] == [True, False] * 2


@with_numba
@pytest.mark.parametrize(("d", "by_products"), [(499, False), (500, True)])
def test_complete_linkage_takes_products_of_very_wide_rows_only(
    numpy_engine, calls, rng, d, by_products
):
    x, schedules = rng.normal(size=(120, d)), calls(build.Builder, "_schedule")
    assert_allclose(ac.hclust(x).linkage, linkage(x, "complete"), rtol=1e-12)
    assert [schedule.clusters.doubt > 0 for schedule in schedules] == [by_products]


@pytest.mark.parametrize("method", [method for method in METHODS if method != "ward.D"])
@pytest.mark.parametrize("shape", ["offset", "tight and far", "near copies", "outlier"])
def test_screens_hide_no_nearer_centre(numpy_engine, rng, method, shape):
    x = wide(rng, shape)
    assert_allclose(ac.hclust(x, method).linkage, linkage(x, method), rtol=1e-10)
