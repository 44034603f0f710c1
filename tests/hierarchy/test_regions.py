"""`hclust(connectivity=)`, beside scikit-learn and a replay of the merges."""

import pickle
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import AgglomerativeClustering
from sklearn.feature_extraction.image import grid_to_graph
from sklearn.neighbors import kneighbors_graph

import arrayclust as ac
from arrayclust.hierarchy.clusters.regions import Regions
from arrayclust.hierarchy.schedules import tentative

METHODS = ["ward", "complete", "average", "single"]
GRID = grid_to_graph(7, 7)
pytestmark = pytest.mark.filterwarnings("ignore:.*Completing it")


def random_graph(rng, kind, side):
    n = side * side
    hubs = (rng.random(n) ** 3 * np.arange(n)).astype(int)
    return sparse.csr_array(
        [
            grid_to_graph(side, side),
            grid_to_graph(n, 1),
            kneighbors_graph(rng.normal(size=(n, 2)), 2),
            sparse.csr_array(rng.random((n, n)) < 1.5 / n),
            sparse.coo_array((np.ones(n), (np.arange(n), hubs)), (n, n)),
        ][kind].toarray()
    )


def assert_is_scikit_learns(tree, x, graph, **options):
    theirs = AgglomerativeClustering(
        1, linkage=tree.method, connectivity=graph, compute_distances=True, **options
    ).fit(x)
    assert_array_equal(tree.linkage[:, :2], np.sort(theirs.children_, axis=1))
    assert_allclose(tree.heights, theirs.distances_, rtol=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_every_engine_gives_scikit_learns_tree(engine, rng, method):
    x, graph = rng.normal(size=(25, 3)), random_graph(rng, 2, 5)
    assert connected_components(graph)[0] > 1
    tree = ac.hclust(engine.asarray(x), method, connectivity=engine.asarray(graph.toarray()))
    assert_is_scikit_learns(tree, x, graph)


@pytest.mark.cpu
@pytest.mark.parametrize("method", METHODS)
def test_random_graphs_give_scikit_learns_trees(rng, monkeypatch, calls, method):
    undone = calls(Regions, "undo")
    for trial in range(30 if method == "ward" else 10):
        monkeypatch.setattr(tentative, "FRONT_LINKS", [4, 40, 8000][trial % 3])
        graph = random_graph(rng, trial % 5, side := rng.integers(2, 12))
        x = rng.normal(size=(side * side, rng.integers(1, 4)))
        x = x.cumsum(axis=0) if trial % 2 else x
        assert_is_scikit_learns(ac.hclust(x, method, connectivity=graph), x, graph)
    assert method != "ward" or sum(len(merges) for merges, _ in undone) > 30


@pytest.mark.cpu
def test_tied_ward_merges_are_each_the_closest_neighbours(rng):
    for _ in range(5):
        x = rng.integers(0, 4, (49, 1)).astype(float)
        members = {row: [row] for row in range(49)}
        label, tree = np.arange(49), ac.hclust(x, "ward", connectivity=GRID)

        def height(a, b, x=x, members=members):
            one, other = x[members[a]], x[members[b]]
            return abs(one.mean() - other.mean()) * (2 / (1 / len(one) + 1 / len(other))) ** 0.5

        for new, (a, b, found, _) in enumerate(tree.linkage, 49):
            pairs = {(i, j) for i, j in zip(label[GRID.row], label[GRID.col], strict=True) if i < j}
            assert (a, b) in pairs
            assert_allclose([height(a, b), min(height(*pair) for pair in pairs)], found, atol=1e-12)
            members[new] = members[a] + members[b]
            label[members[new]] = new


@pytest.mark.parametrize("method", METHODS)
def test_a_complete_graph_changes_nothing(rng, method):
    x = rng.normal(size=(20, 2))
    found = ac.hclust(x, method, connectivity=np.ones((20, 20)))
    assert_allclose(found.linkage, ac.hclust(x, method).linkage)


@pytest.mark.parametrize("method", METHODS)
def test_every_cut_is_contiguous_though_rows_repeat(rng, method):
    tree = ac.hclust(rng.integers(0, 3, (49, 1)), method, connectivity=GRID)
    assert 3 < tree.run.distinct_rows < 49
    for k, labels in enumerate(ac.cutree(tree, range(1, 50)).T, 1):
        assert connected_components(GRID.toarray() * (labels == labels[:, None]))[0] == k


@pytest.mark.parametrize("method", METHODS)
def test_weights_count_as_neighbouring_copies(rng, method):
    x, copies = rng.normal(size=(49, 2)), rng.integers(1, 4, 49)
    rows = np.repeat(np.arange(49), copies)
    repeated = ac.hclust(x[rows], method, connectivity=GRID.toarray()[np.ix_(rows, rows)])
    weighted = ac.hclust(x, method, connectivity=GRID, sample_weight=copies)
    assert_allclose(weighted.heights, repeated.heights[-48:])


def test_an_offset_or_a_unit_costs_no_digits(rng):
    x = rng.integers(0, 2**20, (49, 2)).astype(float)
    plain = ac.hclust(x, "ward", connectivity=GRID).heights
    assert_allclose(ac.hclust(x + 2**50, "ward", connectivity=GRID).heights, plain, rtol=1e-12)
    assert_allclose(ac.hclust(x * 1e-200, "ward", connectivity=GRID).heights, plain * 1e-200)


@pytest.mark.parametrize("metric", ["cosine", "gower", "braycurtis", lambda u, v: abs(u - v).max()])
def test_any_metric_gives_the_tree_of_its_distances(rng, metric):
    x, graph = rng.random((25, 3)), random_graph(rng, 2, 5)
    square = ac.dist(x, metric).square()
    for method in ("average", "single"):
        tree = ac.hclust(x, method, metric=metric, connectivity=graph)
        assert_is_scikit_learns(tree, np.asarray(square.tolist()), graph, metric="precomputed")


@pytest.mark.cpu
def test_any_form_of_a_graph_gives_the_same_tree(rng):
    x, dense = rng.normal(size=(49, 2)), GRID.toarray()
    stored_zeros = sparse.csr_array(np.ones((49, 49)))
    stored_zeros.data[:] = dense.ravel()
    forms = [
        *(GRID.asformat(name) for name in ("csr", "csc", "lil", "dok", "dia", "bsr")),
        *(np.triu(dense), np.tril(dense) > 0, dense * -0.5, dense.tolist(), stored_zeros),
        *(pd.DataFrame(dense), pd.DataFrame(dense > 0), pl.DataFrame(dense), GRID.todense()),
    ]
    expected = ac.hclust(x, "ward", connectivity=GRID).linkage
    for form in forms:
        assert_array_equal(ac.hclust(x, "ward", connectivity=form).linkage, expected)


@pytest.mark.parametrize("method", METHODS)
def test_pieces_are_joined_with_a_note(method):
    with pytest.warns(UserWarning, match="2 separate pieces"):
        assert ac.hclust([[0], [3]], method, connectivity=np.eye(2)).heights.tolist() == [3]
    with warnings.catch_warnings(action="error"):
        assert ac.hclust([[1], [1]], method, connectivity=np.ones((2, 2))).heights.tolist() == [0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"connectivity": np.ones((2, 2))}, r"each of the 3 rows, but has shape \(2, 2\)"),
        ({"connectivity": sparse.eye(3, 4)}, r"shape \(3, 4\)"),
        ({"connectivity": [[0, 1], [1, 2]]}, "each of the 3 rows"),
        ({"connectivity": sparse.diags([1, np.nan], 1)}, r"between row 1 \('b'\) and row 2"),
        ({"connectivity": np.diag([1, np.nan], 1)}, "row 1, column 2 is missing"),
        ({"connectivity": [["a", "b", "c"]] * 3}, "connectivity"),
        ({"connectivity": pd.DataFrame(np.ones((3, 3)), list("bac"))}, "another order"),
        ({"connectivity": pd.DataFrame(np.ones((3, 3)), list("abc"), list("bac"))}, "header"),
        ({"method": "centroid"}, "not 'centroid'"),
        ({"method": "ward", "metric": "cosine"}, "not 'cosine'"),
        ({"method": "single", "min_samples": 2}, "min_samples"),
    ],
)
def test_refusals(options, message):
    table = pd.DataFrame({"x": [1.0, 2, 4], "y": [3.0, 1, 2]}, list("abc"))
    with pytest.raises((ValueError, TypeError), match=message):
        ac.hclust(table, **{"connectivity": np.ones((3, 3))} | options)


def test_too_many_pieces_are_refused(rng):
    with pytest.raises(ValueError, match="1,001 separate pieces"):
        ac.hclust(rng.random((1001, 1)), connectivity=sparse.eye(1001))


def test_a_saved_tree_still_knows_that_it_must_not_be_clustered_again(rng, tmp_path):
    # Three stretches of a series, whose values alone show no groups.
    x = rng.normal(size=(90, 1)) + np.repeat([0, 2, 0], 30)[:, None]
    (tree := ac.hclust(x, "ward", connectivity=np.eye(90, k=1))).save(tmp_path / "tree.npz")
    assert not ac.hclust(x, "ward").in_graph
    for opened in (ac.load(tmp_path / "tree.npz"), pickle.loads(pickle.dumps(tree))):
        assert "ward linkage of neighbours" in repr(opened)
        assert_array_equal(opened.predict(x, k=3).tolist(), ac.cutree(tree, 3))
        choice = ac.choose_k(opened)
        assert choice.gap is None
        assert choice.best > 1


@pytest.mark.cpu
def test_an_image_takes_few_rounds_and_memory_for_its_edges(rng):
    image, graph = rng.normal(size=(70, 70, 3)).cumsum(0).cumsum(1), grid_to_graph(70, 70)
    tracemalloc.start()
    tree = ac.hclust(image.reshape(-1, 3), "ward", connectivity=graph)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert tree.run.rounds < tree.n / 30
    assert peak < 2500 * tree.n


@pytest.mark.cpu
def test_merges_do_not_run_far_ahead_of_the_first_link(rng, monkeypatch, calls):
    # A chain whose gaps grow holds the first link back, while a hub could take row after row.
    x = np.r_[np.arange(120) ** 2 * 1e-9, 5 + rng.random(60)][:, None]
    graph = np.eye(180, k=1) * (np.arange(180) <= 120)
    graph[120, 121:] = 1

    def pairs_measured():
        heights = calls(Regions, "_heights")
        ac.hclust(x, "ward", connectivity=graph)
        return sum(map(len, heights))

    usual = pairs_measured()
    monkeypatch.setattr(tentative, "FRONT_LINKS", 8)
    narrow = pairs_measured()
    monkeypatch.undo()
    monkeypatch.setattr(tentative, "MOST_UNSETTLED", 60)
    assert narrow < usual < pairs_measured() / 2
