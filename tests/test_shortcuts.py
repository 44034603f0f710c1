"""Cores, sorted columns, matrix products and bounds save work. Forced on, they change no answer."""

import numpy as np
import pandas as pd
import pytest
from naive import METHODS, assert_each_merge_joins_a_closest_pair
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist, pdist, squareform

import arrayclust as ac
from arrayclust.backend.arrays import to_host
from arrayclust.diagnostics import group_sums
from arrayclust.distance import tiles
from arrayclust.hierarchy import members, plan
from arrayclust.kernels import cpu, portable
from arrayclust.kernels.cpu import members as cpu_members
from arrayclust.kernels.operands import Densities
from arrayclust.partition.passes import Rows
from arrayclust.partition.tracking import TrackedRows
from arrayclust.projection import leading

with_numba = pytest.mark.parametrize("numpy_engine", ["kernels"], indirect=True)


@pytest.fixture
def calls(monkeypatch):
    """`calls(owner, name)` is a list that grows by what that function returns."""

    def watch(owner, name):
        log, plain = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args: log.append(plain(*args)) or log[-1])
        return log

    return watch


@pytest.fixture
def forced_boxes(monkeypatch):
    monkeypatch.setattr(plan, "FEWEST_BOXED", 2)
    monkeypatch.setattr("arrayclust.hierarchy.start.share_opened", lambda *_: 0.01)


def mixed(rng, n, missing=0.0):
    table = pd.DataFrame(
        {
            "a": rng.normal(size=n),
            "b": rng.integers(0, 9, n),
            "c": rng.choice(list("uvwxyz"), n, p=[0.5, 0.2, 0.1, 0.1, 0.05, 0.05]),
            "d": rng.random(n) < 0.3,
        }
    )
    return table.mask((rng.random((n, 4)) < missing) & [False, True, True, False])


def distances(rng, n, shape):
    x = rng.normal(size=(n, 2)) * [1, 0.3]
    if shape == "holes":
        return ac.gower(mixed(rng, n).mask(rng.random((n, 4)) < 0.4), undefined=0.1)
    if shape in ("gower", "gaps"):
        return ac.gower(mixed(rng, n, 0.15 * (shape == "gaps")), weights=[3, 1, 0.5, 0.05])
    return {
        "tight and far": lambda: ac.dist(x + 1e13 * (x[:, :1] > 1), "manhattan"),
        "offset": lambda: ac.dist(np.round(x * 30) + 2.0**51),
        "globe": lambda: ac.dist(np.sin(x * 3) * [90, 180], "great_circle"),
        "ring": lambda: ac.dist(x, "cosine"),
        "hamming": lambda: ac.dist(rng.integers(0, 9, (n, 3)) / 10, "hamming"),
        "concave": lambda: ac.dist(x, "minkowski", p=0.5),
    }.get(shape, lambda: ac.dist(x, shape))()


SHAPES = [
    "euclidean",
    "tight and far",
    "offset",
    "ring",
    "hamming",
    "concave",
    "gower",
    "gaps",
    "holes",
    "globe",
]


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
    monkeypatch.setattr("arrayclust.hierarchy.folding.MOST_CELLS", 0)
    monkeypatch.setattr("arrayclust.hierarchy.folding.FEWEST_ROWS", 7)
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


def wide(rng, shape, n=130, d=40):
    x = rng.normal(size=(n, d))
    return {
        "noise": x,
        "offset": x + 1e12,
        "tight and far": x + 1e9 * (np.arange(n)[:, None] % 3),
        "near copies": np.concatenate([x[:-9], x[:9] * (1 + 1e-9)]),
        "outlier": np.concatenate([x[:1] * 1e30, x[1:]]),
        "whole": np.round(x),
        "tenths": (x > 1) / 10,
    }[shape]


WIDE = ["noise", "offset", "tight and far", "near copies", "outlier", "whole", "tenths"]


@pytest.mark.parametrize("shape", WIDE)
def test_products_keep_every_distance_to_its_digits(engine, rng, shape):
    x = wide(rng, shape)
    space = ac.dist(engine.asarray(x)).reader().space
    found = space.to_distances(tiles.tiles_of(space, portable, 1)(slice(0, 70), slice(9, 130)))
    assert_allclose(to_host(found), cdist(x[:70], x[9:]), rtol=1e-13 * (shape != "whole"))


@pytest.mark.parametrize("memory_limit", [20_000, None])
@pytest.mark.parametrize("shape", WIDE)
def test_products_give_the_tree_of_differences(numpy_engine, monkeypatch, rng, shape, memory_limit):
    """Complete linkage only compares distances, so even its ties must fall alike."""
    monkeypatch.setattr(plan, "FEWEST_MULTIPLIED", 1)
    monkeypatch.setattr("arrayclust.hierarchy.folding.MOST_CELLS", 0)
    monkeypatch.setattr("arrayclust.hierarchy.folding.FEWEST_ROWS", 20)
    x, weights = wide(rng, shape), rng.choice([0.01, 1, 50], 130)
    average = ac.hclust(x, "average", sample_weight=weights, memory_limit=memory_limit)
    assert_each_merge_joins_a_closest_pair(average, squareform(pdist(x)), weights)
    complete = ac.hclust(x, memory_limit=memory_limit)
    monkeypatch.setattr(tiles, "FEWEST_COLUMNS", 99)
    assert_allclose(complete.linkage, ac.hclust(x).linkage, rtol=1e-13)


@pytest.mark.parametrize("seed", range(6))
def test_a_rare_tie_is_not_left_to_a_products_rounding(engine, seed):
    x = np.concatenate([np.random.default_rng(seed).normal(size=(130, 40)), np.zeros((5, 40))])
    # Two pairs that share a row are equally far apart, and so is a third pair elsewhere.
    x[-5:, :3] = [[2, 0, 0], [3, 3, 0], [4, 6, 0], [0, 0, 9], [1, 3, 9]]
    for rows in (x[:-2], np.delete(x, -3, axis=0)):
        first = ac.hclust(engine.asarray(rows)).linkage[0]
        assert_array_equal(first, [130, 131, 10**0.5, 2])


@pytest.mark.parametrize("method", [method for method in METHODS if method != "ward.D"])
@pytest.mark.parametrize("shape", ["offset", "tight and far", "near copies", "outlier"])
def test_screens_hide_no_nearer_centre(numpy_engine, rng, method, shape):
    x = wide(rng, shape)
    assert_allclose(ac.hclust(x, method).linkage, linkage(x, method), rtol=1e-10)


@pytest.mark.parametrize("shape", [*SHAPES, "sqeuclidean", "far squares", "wide"])
@pytest.mark.parametrize(("groups", "room"), [(3, 2**25), (40, 2**25), (140, 200)])
def test_each_way_of_summing_gives_the_silhouette(engine, monkeypatch, rng, shape, groups, room):
    monkeypatch.setattr(group_sums, "FEWEST_BY_COLUMNS", 3)
    monkeypatch.setattr(group_sums, "FEWEST_SORTED", 3)
    monkeypatch.setattr(group_sums, "MOST_KEPT_SUMS", room * 20)
    monkeypatch.setattr("arrayclust.backend.memory.CPU_TILE_CELLS", 2**12)
    if shape in ("far squares", "wide"):
        x = wide(rng, "tight and far", 150)
        d = ac.dist(x % 1e9 % 50 + 1e14, "sqeuclidean") if shape != "wide" else ac.dist(x)
    else:
        d = distances(rng, 150, shape)
    square, labels = to_host(d.square()), np.arange(150) % 3 + 3 * (np.arange(150) * groups // 450)
    own = labels[:, None] == np.unique(labels)
    sums, rest = square @ own, own @ own.sum(axis=0) - 1
    a, b = (
        sums[own] / np.maximum(rest, 1),
        np.where(own, np.inf, sums / own.sum(axis=0)).min(axis=1),
    )
    expected = np.divide(b - a, np.maximum(a, b), out=np.zeros(150), where=rest * (a + b) > 0)
    assert_allclose(to_host(ac.silhouette(engine.place(d), labels).widths), expected, atol=1e-11)


@pytest.mark.parametrize("kernels", [cpu, portable], ids=lambda kernels: kernels.NAME)
@pytest.mark.parametrize("shape", WIDE)
@pytest.mark.cpu
def test_tracked_rows_tally_as_a_full_pass_does(rng, kernels, shape):
    x, weight = wide(rng, shape, 600), rng.choice([1e-9, 1, 50], 600)
    full, tracked = Rows(x, weight, cpu, int), TrackedRows(x, weight, kernels, int)
    centres = x[:7]
    for step in range(14):
        found, expected = tracked.tally(centres), full.tally(centres)
        assert_array_equal(tracked.labels, cdist(x, centres, "sqeuclidean").argmin(axis=1))
        assert_allclose(found.count, expected.count, rtol=1e-11)
        assert_allclose(found.second.sum(axis=1), expected.second.sum(axis=1), rtol=1e-10)
        centres = centres + expected.first / np.maximum(expected.count, 1e-300)[:, None]
        if step == 8:
            centres[1:3] = x[0], x[1] * 1e6


@pytest.mark.parametrize("shape", ["tall", "wide", "few factors", "repeated", "units"])
def test_leading_components_equal_the_svds(engine, monkeypatch, calls, rng, shape):
    monkeypatch.setattr(leading, "BLOCK", 2)
    monkeypatch.setattr(leading, "LARGEST_BASIS", 0.9)
    x = rng.normal(size=(210, 420) if shape == "wide" else (420, 210)) + 1e3
    if shape == "few factors":
        x = x[:, :3] @ rng.normal(size=(3, 210))
    elif shape == "repeated":
        # More copies of the largest eigenvalue than Lanczos can see, at first.
        x = np.linalg.qr(x - x.mean(axis=0))[0] * [*[9] * 5, *np.geomspace(8, 1e-3, 205)]
    elif shape == "units":
        x[:, 0] *= 1e9
    found, fit = calls(leading, "_by_lanczos"), ac.pca(engine.asarray(x), 6)
    x = x - x.mean(axis=0)
    x -= x.mean(axis=0)
    sizes = np.linalg.svd(x, compute_uv=False) ** 2
    assert len(found) == 1
    assert found[0] is not None or shape in ("few factors", "units")
    assert_allclose(fit.variances * (len(x) - 1), sizes[:6], rtol=1e-10, atol=1e-28 * sizes[0])
    assert_allclose(fit.shares, sizes[:6] / sizes.sum(), rtol=1e-10, atol=1e-28)
    assert_allclose(fit.loadings.T @ fit.loadings, np.eye(6), atol=1e-13)
    assert_allclose(to_host(fit.scores).var(axis=0, ddof=1), fit.variances, rtol=1e-9, atol=1e-20)


def test_a_huge_constant_column_whitens_nothing_away(rng):
    x = rng.normal(size=(500, 200))
    x[:, 5] = 9.97e36
    assert_allclose(to_host(ac.pca(x, 3, whiten=True).scores).std(axis=0, ddof=1), 1)


@with_numba
def test_updated_sums_leave_no_rounding_in_the_centres(numpy_engine, rng):
    x = np.hstack([np.eye(size)[rng.integers(0, size, 5000)] for size in (7, 5)])
    centres = ac.kmeans(x, 8).centers
    assert (centres.min(), centres.max()) == (0, 1)


def test_the_first_of_tied_groups_is_the_neighbour(engine):
    x, labels = np.eye(3)[np.arange(900) % 3], np.arange(900) // 3 % 4
    for metric in ("euclidean", "sqeuclidean"):
        found = ac.silhouette(engine.asarray(x), labels, metric=metric)
        assert_array_equal(found.neighbors, labels == 0)


def test_a_missed_eigenvalue_is_noticed(engine):
    scatter = engine.asarray(np.diag([9.0, 9, 9, 5, 1]))
    for columns, is_whole in ([0, 1, 2, 3], True), ([0, 1], True), ([0, 1, 3], False):
        values = engine.asarray(np.array([9.0, 9, 9, 5])[columns])
        found = values, engine.asarray(np.eye(5)[:, columns])
        assert leading._misses_none(scatter, found) == is_whole


@pytest.mark.cpu
@pytest.mark.parametrize("apart", [0.3, 3, 30])
def test_wide_moments_skip_only_rows_of_no_probability(rng, apart):
    centres = apart * rng.normal(size=(5, 27))
    x = centres[rng.choice(5, 700, p=[0.6, 0.3, 0.1, 0, 0])] + rng.normal(size=(700, 27))
    whiten = np.eye(27) + 0.1 * np.tril(rng.normal(size=(1, 5, 27, 27)))
    bias, noise = rng.normal(size=(1, 5, 27)), np.array([-np.inf])
    given = x, rng.random(700), Densities(centres[None], whiten, bias, np.zeros((1, 5)), noise)
    for found, expected in zip(
        cpu.mixture_pass(*given), portable.mixture_pass(*given), strict=True
    ):
        assert_allclose(found, expected, rtol=1e-9, atol=1e-12 * np.abs(expected).max())
