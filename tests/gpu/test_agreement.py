"""Whole functions on CuPy against NumPy, by each path that a large table would take."""

import inspect
import operator
import re
from pathlib import Path

import gpu_checks
import gpu_timings
import numpy as np
import pytest
from hard_tables import SHAPES, distances
from naive import METHODS, assert_each_merge_joins_a_closest_pair
from numpy.testing import assert_allclose, assert_array_equal
from traits import set_traits

import arrayclust as ac
from arrayclust.backend.arrays import down_rows, together_on_host
from arrayclust.backend.selection import select
from arrayclust.backend.transfers import fetched, sent
from arrayclust.kernels.operands import Members
from arrayclust.mixture.starts.agglomeration import agglomerate
from arrayclust.mixture.starts.workplace import Workplace
from arrayclust.timing.agreement import parts_of, same


def assert_agrees(work, x):
    with ac.use_backend("numpy", kernels=False):
        expected = parts_of(work(x))
    with ac.use_backend("cupy"):
        assert same(expected, parts_of(work(x)))


@pytest.mark.parametrize("title", gpu_checks.CHECKS)
def test_a_function_agrees_with_numpy(title):
    assert gpu_checks.verdict(title, "cupy") == "agrees"


def test_every_public_function_has_such_a_check():
    functions = {name for name in ac.__all__ if inspect.isfunction(getattr(ac, name))}
    unchecked = {name for name in functions if f"ac.{name}" not in inspect.getsource(gpu_checks)}
    assert unchecked == {"available_backends", "set_backend", "compare_backends"}


def test_compare_backends(rng):
    comparison = ac.compare_backends(ac.kmeans, rng.normal(size=(50, 2)), 2, repeats=1)
    assert [timing.backend for timing in comparison] == ["numpy", "cupy"]
    assert comparison.agrees


@pytest.mark.filterwarnings("ignore:The best fit has")
@pytest.mark.parametrize("title", ["Gower and average linkage", "Silhouette", "Ward, few rows"])
def test_a_timing_checks_its_answer(monkeypatch, title):
    monkeypatch.setattr(gpu_timings, "MOST_REPEATS", 1)
    assert gpu_timings.table_row(title, "cupy", 120).endswith(("checked |", "agrees |"))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("metric", "memory_limit"), [("euclidean", None), ("gower", 0), ("gower", None)]
)
def test_trees_among_ties_with_boxes(boxed, launched, rng, method, metric, memory_limit):
    x, weights = rng.integers(0, 6, (110, 4)) / 10, rng.uniform(0.5, 3, 110)
    if metric == "gower":
        x[::7, 2] = np.nan
    options = {"metric": metric, "memory_limit": memory_limit, "sample_weight": weights}
    tree = ac.hclust(x, method, backend="cupy", **options)
    assert (tree.run.kernels, "walk" in launched) == ("cuda", True)
    assert_each_merge_joins_a_closest_pair(tree, tree.dissimilarity.square(), weights)


@pytest.mark.parametrize("method", ["complete", "average", "weighted", "ward.D"])
@pytest.mark.parametrize("shape", SHAPES)
def test_cores_hide_no_neighbour(boxed, launched, rng, method, shape):
    d, weights = distances(rng, 200, shape), rng.choice([0.01, 1, 50], 200)
    tree = ac.hclust(d, method, sample_weight=weights, memory_limit=0, backend="cupy")
    assert "walk" in launched
    assert_each_merge_joins_a_closest_pair(tree, d.square(), weights)


@pytest.mark.parametrize("method", ["single", "ward", "complete", "average"])
def test_trees_with_three_levels_of_boxes(boxed, launched, rng, method):
    assert_agrees(lambda x: ac.hclust(x, method), rng.normal(size=(1100, 2)) + 1e6)
    assert "walk" in launched


@pytest.mark.parametrize(
    ("method", "d", "options"),
    [
        ("ward", 3, {}),
        ("single", 3, {}),
        ("average", 3, {}),
        ("average", 20, {"metric": "cosine"}),
        ("weighted", 3, {"metric": "gower", "memory_limit": 20_000}),
        ("ward.D", 3, {"memory_limit": 0}),
        ("complete", 40, {}),
    ],
)
def test_a_tree_has_the_same_bits_wherever_its_books_are(
    launched, leaving_at, rng, method, d, options
):
    x, weights, trees = rng.normal(size=(120, d)), rng.uniform(0.5, 3, 120), []
    # Never on the host; the schedule and then the books; both at once; always.
    for limits in ((0, 0), (70, 250), (0, 500), (120, 10**6)):
        leaving_at(*limits)
        trees.append(ac.hclust(x, method, sample_weight=weights, backend="cupy", **options))
    for tree in trees[1:]:
        assert_array_equal(tree.linkage, trees[0].linkage)
        assert tree.run == trees[0].run


def test_a_bundle_crosses_in_one_transfer(cupy, device, rng):
    there, wide = cupy.arange(3), rng.normal(size=(4, 6))
    members = Members(wide.T[::2], np.arange(0), np.array([True, False, True]))
    device.calls.clear()
    found, (same_array, number) = sent((members, (there, 2.5)))
    assert device.calls["copy"] == 1
    assert same_array is there
    assert (number, type(found), type(found.points)) == (2.5, Members, cupy.ndarray)
    for back, given in zip(fetched(found), members, strict=True):
        assert_array_equal(back, given, strict=True)


@pytest.mark.parametrize("method", ["single", "ward"])
@pytest.mark.parametrize("apart", [0, 1e5])
def test_trees_with_shortlists(launched, monkeypatch, rng, method, apart):
    set_traits(monkeypatch, least_listed_work=0)
    x = rng.normal(size=(600, 16)) + apart * (np.arange(600)[:, None] % 2)
    assert_agrees(lambda x: ac.hclust(x, method), x)
    assert "fill_buckets" in launched
    # In tight groups far apart, float32 decides nothing.
    assert ("nearest" in launched) == bool(apart)


def test_a_tree_labels_new_rows_by_boxes(boxed, launched, monkeypatch, rng):
    monkeypatch.setattr("arrayclust.hierarchy.tree.predict.FEWEST_SEARCHED", 50)
    tree, new = ac.hclust(rng.normal(size=(200, 2)), backend="numpy"), rng.normal(size=(90, 2))
    assert_agrees(lambda x: tree.predict(x, k=30), new)
    assert "walk" in launched


@pytest.mark.parametrize("d", [3, 40])
def test_kmeans_seeded_on_the_device(launched, monkeypatch, rng, d):
    set_traits(monkeypatch, least_seeding_work=0)
    monkeypatch.setattr("arrayclust.partition.kmeans.seeding.SEEDING_ROWS", 200)
    assert_agrees(lambda x: ac.kmeans(x, 5, n_init=3), rng.normal(size=(400, d)) + 1e6)
    assert "distances" in launched


@pytest.mark.parametrize(("least_work", "on_card"), [(10**7, False), (5000, True)])
def test_a_mixture_starts_on_the_card_if_its_sample_repays_that(
    launched, monkeypatch, rng, least_work, on_card
):
    set_traits(monkeypatch, least_seeding_work=least_work)
    x = rng.normal(size=(150, 4)) + np.arange(150)[:, None] % 3 * 4
    with ac.use_backend("cupy"):
        found = ac.mclust(x, 3, models="VVV", n_init=2, max_iter=3, tol=0)
    assert ("tally" in launched) == on_card
    # One launch for each merge of R's start.
    assert (launched.count("distances") > len(x)) == on_card
    expected = ac.mclust(x, 3, models="VVV", n_init=2, max_iter=3, tol=0, backend="numpy")
    assert same(parts_of(expected), parts_of(found))


@pytest.mark.parametrize("spherical", [False, True])
def test_the_agglomeration_settles_ties_alike_on_the_card(
    cuda, launched, monkeypatch, rng, spherical
):
    set_traits(monkeypatch, least_seeding_work=0)
    x, weight = rng.integers(-2, 3, (140, 9)) / 10, rng.integers(1, 3, 140) * 1.0
    found = agglomerate(x, weight, spherical, Workplace(select("cupy", None), cuda))
    assert "distances" in launched
    assert_array_equal(found, agglomerate(x, weight, spherical))


def test_views_of_one_array_come_to_the_host_as_one(cupy, device, rng):
    def views(x):
        return x[:, 0], x[::-1, 1:].T, x[:0], x[2, 2:3], x.reshape(2, 2, 5)[1]

    x, other = rng.normal(size=(4, 5)), cupy.arange(3)
    given = views(cupy.asarray(x))
    device.calls.clear()
    found = together_on_host(*given, other)
    assert device.calls["copy"] + device.calls["launch"] == 2
    for back, expected in zip(found, [*views(x), np.arange(3.0)], strict=True):
        assert_array_equal(back, expected, strict=True)
    # A few cells do not bring a large array with them.
    large, device.cells_to_host = cupy.zeros((100, 5)), 0
    together_on_host(large[0], large[1])
    assert device.cells_to_host == 10


def test_mclust_races_on_a_sample(rng):
    x = rng.normal(size=(5200, 2)) + np.arange(5200)[:, None] % 2 * 9
    fits = [
        ac.mclust(x, [1, 2, 3], models=["EII", "VVV"], backend=name) for name in ("numpy", "cupy")
    ]
    assert_allclose(fits[1].bic_table.values, fits[0].bic_table.values, rtol=1e-9)


@pytest.mark.parametrize("shape", [(1003, 3), (1000, 1), (7, 3), (500, 40)])
def test_reductions_down_narrow_tables(cupy, monkeypatch, rng, shape):
    monkeypatch.setattr("arrayclust.backend.arrays.BUSY_COLUMNS", 32)
    x = rng.integers(-1000, 1000, shape) * 1.0
    for name in ("sum", "min", "max"):
        found = down_rows(getattr(cupy, name), cupy.asarray(x))
        assert_array_equal(found.get(), getattr(x, name)(axis=0))


def test_cupy_has_every_function_that_the_package_calls():
    import array_api_compat.cupy as xp

    sources = "".join(path.read_text("utf-8") for path in Path(ac.__file__).parent.rglob("*.py"))
    names = set(re.findall(r"\bxp\.((?:linalg\.)?\w+)", sources))
    assert len(names) > 50
    assert all(operator.attrgetter(name)(xp) is not None for name in names)
