import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from naive import METHODS, assert_each_merge_joins_a_closest_pair, by_the_tie_rule
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import cophenet, is_valid_linkage, leaves_list, linkage
from scipy.spatial.distance import pdist, squareform
from scipy.stats import norm

import arrayclust as ac
from arrayclust.backend.arrays import to_host

LINE = np.array([[0.0], [1], [3], [7]])
METRICS = [
    "euclidean",
    "sqeuclidean",
    "cityblock",
    "chebyshev",
    "cosine",
    "correlation",
    "canberra",
]


def scipy_linkage(y, method):
    if method != "ward.D":
        return linkage(y, method)
    return linkage(np.sqrt(y), "ward") ** [1, 1, 2, 1]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("method", METHODS)
def test_tree_equals_scipys(engine, rng, method, metric):
    x = rng.uniform(1, 5, size=(70, 5))
    tree, y = ac.hclust(engine.asarray(x), method, metric=metric), pdist(x, metric)
    expected = scipy_linkage(y, method)
    assert is_valid_linkage(tree.linkage)
    assert_allclose(tree.linkage, expected, rtol=1e-10)
    assert_array_equal(tree.order, leaves_list(expected))
    assert tree.cophenetic_correlation() == pytest.approx(cophenet(expected, y)[0], abs=1e-11)


@pytest.mark.parametrize("memory_limit", [0, 10**6, None])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
def test_larger_tree_equals_scipys(rng, method, metric, memory_limit):
    x = rng.normal(size=(1500, 6)) + rng.integers(0, 2, (1500, 6)) * 4
    with ac.use_backend(kernels=True):
        tree = ac.hclust(x, method, metric=metric, memory_limit=memory_limit)
    assert_allclose(tree.linkage, scipy_linkage(pdist(x, metric), method), rtol=1e-10)


@pytest.mark.parametrize("method", METHODS[1:])
@pytest.mark.parametrize(
    ("memory_limit", "path"),
    [(0, "matrix-free"), (4000, "partly stored matrix"), (None, "stored matrix")],
)
def test_each_memory_path_gives_the_same_tree(engine, rng, monkeypatch, method, memory_limit, path):
    monkeypatch.setattr("arrayclust.hierarchy.engine.plan.worth_storing", lambda *_: 1)
    y = rng.uniform(1, 2, 60 * 59 // 2)
    tree = ac.hclust(ac.precomputed(engine.asarray(y)), method, memory_limit=memory_limit)
    assert tree.run.path == path
    assert tree.run.kernels == {"kernels": "numba", "cupy-kernels": "cuda"}.get(
        engine.name, "portable"
    )
    assert_allclose(tree.linkage, scipy_linkage(y, method), rtol=1e-10)


@pytest.mark.parametrize("method", METHODS)
def test_small_tiles_give_the_same_tree(rng, monkeypatch, method):
    monkeypatch.setattr("arrayclust.backend.memory.CPU_TILE_CELLS", 200)
    x = rng.normal(size=(90, 3))
    tree = ac.hclust(x, method, metric="cityblock", memory_limit=5000)
    assert_allclose(tree.linkage, scipy_linkage(pdist(x, "cityblock"), method), rtol=1e-10)


small_grids = arrays(
    float,
    st.tuples(st.integers(2, 24), st.integers(1, 3)),
    elements=st.integers(0, 3),
    fill=st.nothing(),
)


@pytest.mark.parametrize("method", METHODS)
@given(
    x=small_grids,
    unit=st.sampled_from([1, 0.1]),
    metric=st.sampled_from(
        ["euclidean", "sqeuclidean", "manhattan", "jaccard", "hamming", "gower"]
    ),
    memory_limit=st.sampled_from([0, 600, None]),
    weights=st.none() | st.lists(st.sampled_from([0.25, 1, 3, 7.7]), min_size=24, max_size=24),
)
def test_each_merge_joins_a_closest_pair(engine, method, x, unit, metric, memory_limit, weights):
    d, weights = ac.dist(engine.asarray(x * unit), metric), weights and weights[: len(x)]
    tree = ac.hclust(d, method, sample_weight=weights, memory_limit=memory_limit)
    assert_each_merge_joins_a_closest_pair(tree, to_host(d.square()), weights)
    assert tree.is_monotone or method in ("centroid", "median")


@pytest.mark.parametrize("method", METHODS)
def test_gaps_break_the_triangle_inequality_but_not_the_tree(engine, rng, method):
    x = rng.integers(0, 2, (50, 5)).astype(float)
    x[:, 1:][rng.random((50, 4)) < 0.4] = np.nan
    d = ac.gower(engine.asarray(x), {4: "asymmetric"})
    assert_each_merge_joins_a_closest_pair(ac.hclust(d, method), to_host(d.square()))


@pytest.mark.parametrize("method", ["single", "complete", "average", "weighted"])
@pytest.mark.parametrize("memory_limit", [0, None])
def test_the_tie_rule(engine, rng, method, memory_limit):
    x = rng.permutation(np.indices((4, 4, 3)).reshape(3, -1).T)[:40]
    tree = ac.hclust(engine.asarray(x), method, metric="manhattan", memory_limit=memory_limit)
    assert_array_equal(tree.linkage, by_the_tie_rule(squareform(pdist(x, "cityblock")), method))


@pytest.mark.parametrize("method", ["single", "complete", "ward", "centroid", "median"])
@pytest.mark.cpu
def test_kernels_break_near_ties_as_the_portable_code_does(rng, method):
    x = rng.integers(0, 8, (400, 4)) / 10
    with ac.use_backend(kernels=True):
        fused = ac.hclust(x, method)
    assert_array_equal(ac.hclust(x, method).linkage, fused.linkage)


def test_duplicates_collapse(engine):
    tree = ac.hclust(engine.asarray([[5.0], [9], [5], [5]]), "single")
    assert_array_equal(tree.linkage, [[0, 2, 0, 2], [3, 4, 0, 3], [1, 5, 4, 4]])
    assert tree.run.distinct_rows == 2


@pytest.mark.parametrize("method", METHODS)
def test_all_rows_identical(engine, method):
    assert_array_equal(ac.hclust(engine.asarray(np.ones((5, 2))), method).heights, np.zeros(4))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_a_whole_weight_means_repeated_rows(engine, rng, method, metric):
    x, weights = rng.normal(size=(20, 2)), rng.integers(1, 5, 20)
    tree = ac.hclust(
        engine.asarray(x), method, metric=metric, sample_weight=engine.asarray(weights)
    )
    repeated = pdist(np.repeat(x, weights, axis=0), metric.replace("manhattan", "cityblock"))
    assert_allclose(tree.heights, scipy_linkage(repeated, method)[-19:, 2], rtol=1e-10)


def test_known_heights(engine):
    def heights(x, method, **options):
        return ac.hclust(engine.asarray(x), method, **options).heights

    ward = [1, 2.886751, 6.940221]
    assert_allclose(heights(LINE, "ward"), ward, atol=1e-6)
    assert_allclose(heights(pdist(LINE), "ward.D2", metric="precomputed"), ward, atol=1e-6)
    assert_allclose(heights(LINE, "ward.D"), [1, 3, 7.5])
    three = [[0.0], [4], [10]]
    assert_allclose(heights(three, "ward", sample_weight=[3, 1, 1]), [4.898979, 11.3842], atol=1e-6)
    assert_allclose(heights(three, "average", sample_weight=[3, 1, 1]), [4, 9])
    assert_allclose(heights(LINE, "ward", sample_weight=[1e-300] * 4) * 1e150, ward, atol=1e-6)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("factor", [1e200, 1e-200])
def test_units_only_scale_the_heights(engine, method, factor):
    expected = ac.hclust(LINE, method).heights * factor
    for d in (ac.dist(engine.asarray(LINE * factor)), ac.precomputed(pdist(LINE) * factor)):
        assert_allclose(ac.hclust(d, method).heights, expected, rtol=1e-13)


@pytest.mark.parametrize("method", METHODS)
def test_an_offset_changes_nothing(engine, rng, method):
    x = rng.integers(0, 2**12, (60, 3)) / 4
    moved = ac.hclust(engine.asarray(x + 1e15), method)
    assert_allclose(moved.linkage, ac.hclust(x, method).linkage, rtol=1e-13)


def test_tight_groups_far_apart(engine, rng):
    bell = norm.ppf(rng.random(100))
    far = bell + 1e7
    alone = [linkage(x[:, None], "ward")[:, 2] for x in (bell, far - 1e7)]
    tree = ac.hclust(ac.dist(engine.asarray(np.concatenate([bell, far]))), "ward")
    assert_allclose(tree.heights[:-1], np.sort(np.concatenate(alone)), rtol=1e-12)


def hard_inputs(n):
    rng = np.random.default_rng(1)
    return {
        "identical": np.ones((n, 2)),
        "hub": rng.normal(size=(n, 256)) * rng.uniform(0.5, 2, (n, 1)),
        "growing gaps": np.arange(n)[:, None] ** 2.0,
        "grid": np.indices((n // 20, 20)).reshape(2, -1).T,
        "equidistant": np.eye(n),
    }


@pytest.mark.parametrize("shape", hard_inputs(20))
@pytest.mark.parametrize("method", ["single", "complete", "average", "ward", "centroid", "median"])
def test_no_input_needs_more_than_linearly_many_searches(shape, method):
    x = hard_inputs(400)[shape]
    with ac.use_backend(kernels=True):
        tree = ac.hclust(x, method)
    assert tree.run.searches < 45 * len(x)
    assert_each_merge_joins_a_closest_pair(tree, squareform(pdist(x)))


@pytest.mark.parametrize("method", METHODS)
def test_zero_distances_between_different_rows_need_few_searches(rng, method):
    y = pdist(rng.integers(0, 2, (400, 1)))
    tree = ac.hclust(ac.precomputed(y), method)
    assert tree.run.searches < 45 * 400
    assert_each_merge_joins_a_closest_pair(tree, squareform(y))


@pytest.mark.parametrize("method", ["centroid", "median"])
@pytest.mark.parametrize("copies", [1, 2])
def test_ties_to_the_earliest_cluster_need_few_rounds(rng, method, copies):
    """With copies, the ties are between clusters that have merged already."""
    n = 1200 // copies
    square = np.kron(squareform(rng.integers(1, 5, n * (n - 1) // 2)), np.ones((copies, copies)))
    square = np.maximum(square, 0.1) * (1 - np.eye(1200))
    assert ac.hclust(ac.precomputed(square), method).run.rounds < 3 * 1200


@pytest.mark.parametrize("method", ["centroid", "median"])
# These seeds go wrong if a recent cluster's bound is raised too.
@pytest.mark.parametrize(("copies", "seed"), [(1, 0), (2, 86), (2, 95)])
def test_raised_bounds_skip_no_tied_pair(engine, monkeypatch, method, copies, seed):
    monkeypatch.setattr("arrayclust.hierarchy.schedules.closest_first.MOST_MERGES", 8)
    n, rng = 24 // copies, np.random.default_rng(seed)
    square = np.kron(squareform(rng.integers(1, 4, n * (n - 1) // 2)), np.ones((copies, copies)))
    square = np.maximum(square, 0.5) * (1 - np.eye(24))
    d = ac.precomputed(engine.asarray(square))
    tree = ac.hclust(d, method)
    assert_each_merge_joins_a_closest_pair(tree, square)
    if method == "median":
        # Halving is exact, so even the order of tied pairs is known.
        assert_allclose(tree.linkage ** [1, 1, 2, 1], by_the_tie_rule(square**2, method).clip(0))


@pytest.mark.parametrize("method", ["single", "complete"])
@pytest.mark.cpu
def test_distances_that_differ_by_direction_close_no_ring(monkeypatch, method):
    def skewed(self, xp, x, y):
        return 1.0 - 2.0**-52 * ((y[0] - x[0]) % 3 == 1)

    monkeypatch.setattr("arrayclust.kernels.measures.Hamming.between", skewed)
    assert_allclose(ac.hclust([[0], [1], [2], [3], [4], [5]], method, metric="hamming").heights, 1)


@pytest.mark.parametrize("method", ["single", "complete", "average", "ward"])
@pytest.mark.cpu
def test_memory_stays_under_the_limit(rng, method):
    x = rng.normal(size=(8000, 2))
    ac.hclust(x, method)
    tracemalloc.start()
    ac.hclust(x, method, memory_limit=2**22)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # The condensed matrix would be 256 MB.
    assert peak < 2**22 + 8 * 2**20


def test_the_same_call_gives_the_same_bits(rng):
    x = rng.normal(size=(4000, 3))
    first, kernels = ac.hclust(x, "average"), {"numpy": "numba", "cupy": "cuda"}
    assert first.run.kernels == kernels.get(first.backend, "portable")
    assert_array_equal(ac.hclust(x, "average").linkage, first.linkage)


def test_points_or_distances_are_never_guessed(engine):
    square = squareform(pdist(LINE))
    for ambiguous in (square, [2.0, 4, 9]):
        with pytest.raises(ValueError, match=r"(?=.*precomputed\(x\))(?=.*dist\(x\))"):
            ac.hclust(engine.asarray(ambiguous), "single")
    square = engine.asarray(square)
    assert_array_equal(ac.hclust(ac.precomputed(square), "single").heights, [1, 2, 4])
    assert_array_equal(ac.hclust(square, "single", metric="euclidean").heights, [2, 4, 8])


def test_a_labelled_distance_matrix_is_not_taken_for_points():
    frame = pd.DataFrame(squareform(pdist(LINE)), list("abcd"), list("abcd"))
    labelled = frame.reset_index(), frame.assign(row=range(4))
    for table in (frame, *labelled, frame[list("dabc")], np.tril(frame)):
        with pytest.raises(ValueError, match="looks like a distance matrix"):
            ac.hclust(table)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"method": "wards"}, ValueError, "Did you mean 'ward'.*'single'.*'median'"),
        ({"metric": "gowr"}, ValueError, "Did you mean 'gower'"),
        ({"sample_weight": [1, 2]}, ValueError, "each of the 4 rows"),
        ({"sample_weight": [1, 0, 1, 1]}, ValueError, "is 0 for row 1"),
        ({"sample_weight": [1, 1, np.nan, 1]}, ValueError, "sample_weight: row 2"),
        ({"memory_limit": -1}, ValueError, "memory_limit"),
        ({"memory_limit": "1GB"}, TypeError, "memory_limit"),
    ],
)
def test_bad_arguments_are_named(options, error, message):
    with pytest.raises(error, match=message):
        ac.hclust(LINE, **options)


def test_other_refusals():
    with pytest.raises(ValueError, match="at least 2 rows"):
        ac.hclust([[1, 2]])
    with pytest.raises(ValueError, match="euclidean distances already"):
        ac.hclust(ac.dist(LINE), metric="cosine")
    frame = pd.DataFrame({"a": [1, 2, 4]})
    with pytest.raises(ValueError, match="another order"):
        ac.hclust(frame, sample_weight=frame["a"][::-1])


@pytest.mark.parametrize("method", METHODS)
def test_a_wide_table_keeps_its_matrix(numpy_engine, rng, method):
    x = rng.normal(size=(90, 300)) + 1e6
    tree = ac.hclust(x, method)
    assert tree.run.path == ("spanning tree" if method == "single" else "stored matrix")
    assert_allclose(tree.linkage, scipy_linkage(pdist(x), method), rtol=1e-10)
