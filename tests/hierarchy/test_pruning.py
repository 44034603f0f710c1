"""Boxes and float32 shortlists skip pairs. Forced on small inputs, they must change no answer."""

import numpy as np
import pytest
from naive import METHODS, assert_each_merge_joins_a_closest_pair
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import linkage
from shortlist_bound import assert_no_unlisted_point_undercuts_the_bound
from traits import set_traits

import arrayclust as ac
from arrayclust.backend.arrays import to_host
from arrayclust.hierarchy.clusters import near_copies
from arrayclust.hierarchy.engine import plan
from arrayclust.kernels import cpu, portable
from arrayclust.kernels.boxes import share_opened, spatial_order
from arrayclust.kernels.measures import Squares


@pytest.fixture(params=["boxes", "shortlists", "both"])
def boxed(request, monkeypatch, engine):
    """hclust with one of the shortcuts forced on."""

    def cluster(table, *args, **options):
        with monkeypatch.context() as patch:
            patch.setattr("arrayclust.backend.memory.CPU_TILE_CELLS", 2**13)
            if request.param != "shortlists":
                set_traits(patch, fewest_boxed_rows=2, most_opened=1)
                patch.setattr("arrayclust.hierarchy.engine.row_order.share_opened", lambda *_: 0.5)
            if request.param != "boxes":
                set_traits(
                    patch, fewest_listed_columns=1, fewest_listed_rows=2, least_listed_work=0
                )
                patch.setattr("arrayclust.hierarchy.clusters.shortlists.LENGTH", 4)
            lazy = isinstance(table, ac.Dissimilarity)
            return ac.hclust(
                engine.place(table) if lazy else engine.asarray(table), *args, **options
            )

    return cluster


def searched_in_kernels_only(test):
    """The portable body of `nearest_cluster` uses no boxes, and shortlists are for points."""
    test = pytest.mark.parametrize("engine", ["kernels", "cupy-kernels"], indirect=True)(test)
    return pytest.mark.parametrize("boxed", ["boxes"], indirect=True)(test)


@pytest.mark.parametrize(
    ("method", "metric"),
    [
        *(("single", metric) for metric in ("euclidean", "cosine", "manhattan", "gower")),
        ("ward", "euclidean"),
        ("average", "cosine"),
        ("weighted", "sqeuclidean"),
    ],
)
@pytest.mark.parametrize("shape", ["tied", "spread", "tight and far"])
def test_searches_of_points_give_a_legal_tree(boxed, rng, method, metric, shape):
    x, weights = rng.normal(size=(200, 4)), rng.choice([0.01, 1, 50], 200)
    if shape == "tied":
        x = rng.integers(1, [12, 6, 3, 3], (200, 4)) / 10
    elif shape == "tight and far":
        x += rng.integers(0, 2, (200, 4)) * 3e3
    if metric == "gower":
        x[::30, 1] = np.nan
    d = ac.dist(x, metric)
    square = d.square()
    assert_each_merge_joins_a_closest_pair(boxed(d, method, sample_weight=weights), square, weights)


@searched_in_kernels_only
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "metric", ["euclidean", "sqeuclidean", "manhattan", "chebyshev", "hamming", "gower", "gaps"]
)
@pytest.mark.parametrize("memory_limit", [0, None])
def test_tied_and_weighted_rows_give_a_legal_tree(boxed, rng, method, metric, memory_limit):
    x, weights = rng.integers(0, [30, 12, 2], (260, 3)) / 10, rng.choice([0.01, 1, 50], 260)
    if metric == "gaps":
        x[rng.random(260) < 0.03, 1] = np.nan
        d = ac.gower(x * [1, 1, 10], {2: "asymmetric"}, weights=[3, 1, 0.2])
    else:
        d = ac.dist(x, metric)
    tree = boxed(d, method, sample_weight=weights, memory_limit=memory_limit)
    assert_each_merge_joins_a_closest_pair(tree, d.square(), weights)


@pytest.mark.parametrize("engine", ["kernels", "portable"], indirect=True)
@pytest.mark.parametrize("method", METHODS)
def test_ties_fall_as_without_boxes(boxed, rng, method):
    x = rng.integers(0, 25, (500, 2))
    metric = "manhattan" if method in ("average", "weighted") else "euclidean"
    if method == "ward.D":
        metric = "sqeuclidean"
    assert_array_equal(
        boxed(x, method, metric=metric).linkage, ac.hclust(x, method, metric=metric).linkage
    )


@pytest.mark.parametrize("engine", ["kernels", "portable"], indirect=True)
@pytest.mark.parametrize("method", ["ward", "centroid"])
def test_rounded_means_hide_no_neighbour(boxed, rng, method):
    x = rng.integers(0, 60, (700, 2)) / 4
    weights = rng.uniform(1, 2, 700)
    far = boxed(x + 1.1e15, method, sample_weight=weights)
    assert_allclose(far.linkage, ac.hclust(x, method, sample_weight=weights).linkage, rtol=1e-12)


@pytest.mark.parametrize("n", [1, 33, 2500])
def test_spatial_order_is_a_permutation_that_makes_runs_compact(engine, rng, n):
    x = rng.random((n, 2))
    order = to_host(spatial_order(engine.asarray(x), Squares(2)))
    assert_array_equal(np.sort(order), np.arange(n))
    if n > 1000:
        assert share_opened(engine.asarray(x[order]), Squares(2), Squares(2)) < 0.15
        assert share_opened(engine.asarray(x), Squares(2), Squares(2)) > 0.9


@pytest.mark.cpu
@pytest.mark.parametrize("method", ["ward", "single"])
def test_without_kernels_boxes_still_spare_most_pairs(monkeypatch, calls, rng, method):
    # Smaller tiles give a small table as many boxes for each tile as a large one has.
    monkeypatch.setattr("arrayclust.backend.memory.CPU_TILE_CELLS", 2**14)
    # Each search ends by picking the closest of the pairs that it has measured.
    pairs, closest = [], portable.search._closest
    monkeypatch.setattr(
        portable.search,
        "_closest",
        lambda xp, raw, *rest: pairs.append(raw.size) or closest(xp, raw, *rest),
    )
    screens, n = calls(portable.search, "screened"), 5000
    with ac.use_backend(kernels=False):
        ac.hclust(rng.random((n, 2)), method)
    # Without boxes, the first round alone would screen or measure all n * n pairs.
    assert not screens
    assert 0 < sum(pairs) < n * n


@pytest.mark.parametrize("run", [cpu, portable], ids=lambda run: run.TRAITS.name)
@pytest.mark.parametrize("width", [1, 17, 1500])
@pytest.mark.parametrize("ward", [False, True])
@pytest.mark.cpu
def test_no_unlisted_point_undercuts_the_bound(rng, run, width, ward):
    assert_no_unlisted_point_undercuts_the_bound(rng, run, width, ward, np.asarray)


@pytest.mark.parametrize("clumped", [False, True])
@pytest.mark.parametrize(
    ("method", "metric"), [("average", "cosine"), ("ward", "euclidean"), ("single", "cosine")]
)
@pytest.mark.cpu
def test_embeddings_by_default(rng, monkeypatch, clumped, method, metric):
    x = (
        rng.normal(size=(1300, 96))
        + clumped * 5 * rng.normal(size=(12, 96))[rng.integers(0, 12, 1300)]
    )
    drawn, shortlist = [], cpu.shortlist
    monkeypatch.setattr(cpu, "shortlist", lambda *a: drawn.append(len(a[3])) or shortlist(*a))
    tree = ac.hclust(x.astype(np.float32), method, metric=metric)
    assert_allclose(tree.linkage, linkage(x.astype(np.float32), method, metric), rtol=1e-10)
    # Lists that outlive merges answer many of the searches.
    assert 1000 < sum(drawn) < 0.8 * tree.run.searches


@pytest.mark.parametrize("method", ["ward", "single"])
@pytest.mark.parametrize("copies", [1, 20, 100])
@pytest.mark.cpu
def test_longer_lists_decide_among_near_copies(rng, calls, copies, method):
    x = np.repeat(rng.normal(size=(1400 // copies, 64)), copies, axis=0)
    x = rng.permutation(x + 1e-4 * rng.normal(size=x.shape))
    searched, listed = calls(cpu, "nearest"), calls(cpu, "shortlist")
    tree = ac.hclust(x, method)
    assert_allclose(tree.linkage, linkage(x, method), rtol=1e-10)
    assert sum(len(index) for index, _ in searched) < 0.05 * tree.run.searches
    assert max(lists.shape[1] for lists, _ in listed) == {1: 10, 20: 32, 100: 128}[copies]


@pytest.mark.parametrize("min_samples", [None, 3])
@pytest.mark.cpu
def test_near_copies_borrow_one_list_in_single_linkage(rng, calls, monkeypatch, min_samples):
    x = np.repeat(rng.normal(size=(80, 64)), 20, axis=0)
    x = rng.permutation(x + 1e-3 * rng.normal(size=x.shape))
    listed = calls(cpu, "shortlist")
    tree = ac.hclust(x, "single", min_samples=min_samples)
    drawn = sum(len(lists) for lists, _ in listed)
    monkeypatch.setattr(near_copies, "LEAST_COPIES", 2)
    assert_array_equal(tree.linkage, ac.hclust(x, "single", min_samples=min_samples).linkage)
    assert drawn < (0.4 if min_samples else 0.2) * sum(len(lists) for lists, _ in listed)


def test_a_borrowed_list_bounds_all_the_rows_that_it_leaves_out(engine, rng, monkeypatch):
    """Even where the copies are as far from each other as from other rows."""
    monkeypatch.setattr(near_copies, "PLANES", 4)
    monkeypatch.setattr(near_copies, "COPY_DISTANCE", 1.0)
    monkeypatch.setattr(plan, "worth_listing", lambda *_: True)
    x = np.repeat(rng.normal(size=(15, 3)), 8, axis=0) + 0.3 * rng.normal(size=(120, 3))
    assert near_copies.NearCopies.among(engine.asarray(x)) is not None
    tree = ac.hclust(engine.asarray(x), "single")
    assert_allclose(to_host(tree.linkage), linkage(x, "single"), rtol=1e-12)
    new = x[::2] + 0.01
    nearest = np.argmin(((new[:, None] - x) ** 2).sum(axis=2), axis=1)
    monkeypatch.setattr(plan, "FEWEST_SEARCHED", 1)
    found = tree.predict(engine.asarray(new), k=120)
    assert_array_equal(to_host(found), to_host(ac.cutree(tree, k=120))[nearest])


@pytest.mark.cpu
def test_a_sample_shows_that_no_list_decides(rng, calls):
    x = rng.normal(size=(2400, 40)) + 1e6 * rng.normal(size=(6, 40))[np.arange(2400) % 6]
    listed = calls(cpu, "shortlist")
    ac.hclust(x, "ward")
    assert [lists.shape for lists, _ in listed] == [(600, 10), (600, 32), (600, 128)]


@pytest.mark.parametrize("method", ["single", "complete", "average", "ward"])
def test_few_columns_by_default(rng, method):
    x = rng.normal(size=(4000, 2))
    assert_allclose(ac.hclust(x, method).linkage, linkage(x, method), rtol=1e-10)
