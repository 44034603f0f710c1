"""A float32 table is widened as it is read: the same bits, in a fraction of the memory."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from traits import set_traits

import arrayclust as ac
from arrayclust.backend.arrays import to_host


@pytest.fixture
def small_tiles(monkeypatch):
    """Small tables are worked through in many tiles, as large ones are."""
    monkeypatch.setattr("arrayclust.backend.memory.CPU_TILE_CELLS", 2**13)


def embeddings(rng, n, d):
    """With an offset at which float32 arithmetic would show, and two identical rows."""
    x = rng.normal(size=(n, 8)) @ rng.normal(size=(8, d)) + rng.normal(size=(n, d)) + 30
    x[5] = x[9]
    return x.astype(np.float32)


@pytest.mark.parametrize(
    ("method", "metric"),
    [
        ("ward", "euclidean"),
        ("single", "correlation"),
        ("average", "cosine"),
        ("median", "euclidean"),
        ("complete", "sqeuclidean"),
        ("average", "manhattan"),
    ],
)
def test_a_tree_keeps_its_bits(numpy_engine, small_tiles, monkeypatch, rng, method, metric):
    set_traits(monkeypatch, fewest_boxed_rows=0, most_opened=2, fewest_listed_rows=0)
    x = np.asfortranarray(embeddings(rng, 250, 40))
    found, expected = (ac.hclust(rows, method, metric=metric) for rows in (x, x.astype(float)))
    assert_array_equal(found.linkage, expected.linkage)
    x[...] = 0
    assert_array_equal(found.dissimilarity.condensed(), expected.dissimilarity.condensed())


def test_every_backend_widens_before_it_computes(engine, rng):
    x = embeddings(rng, 30, 16)
    narrow, wide = engine.asarray(x), engine.asarray(x.astype(float))
    for work in (
        lambda x: ac.hclust(x, "ward", optimal_ordering=True).linkage,
        lambda x: ac.linkage(x, "average", "cosine"),
        lambda x: ac.hclust(x, "single", standardize=True).linkage,
        lambda x: ac.dist(x, "gower").condensed(),
        lambda x: ac.kmeans(x, 3, n_init=1).centers,
        lambda x: ac.kmeans(wide, 3, n_init=1).predict(x),
    ):
        assert_array_equal(to_host(work(narrow)), to_host(work(wide)))


@pytest.mark.parametrize(("d", "seeding_rows"), [(4, 30_000), (40, 30_000), (40, 200)])
def test_kmeans_keeps_its_bits(numpy_engine, small_tiles, monkeypatch, rng, d, seeding_rows):
    monkeypatch.setattr("arrayclust.partition.kmeans.seeding.SEEDING_ROWS", seeding_rows)
    x = embeddings(rng, 500, d)
    found, expected = (ac.kmeans(rows, 6, n_init=2) for rows in (x, x.astype(float)))
    for name in ("labels", "centers", "within", "total", "n_iter"):
        assert_array_equal(getattr(found, name), getattr(expected, name))


def test_a_refused_row_is_named_by_its_place_in_the_table(small_tiles, rng):
    x = embeddings(rng, 500, 40)
    x[444] = 0
    with pytest.raises(ValueError, match="row 444 is all zeros"):
        ac.hclust(x, "average", metric="cosine")


def peak_of(work, x):
    with ac.use_backend(kernels=True):
        # Loading the kernels takes memory too.
        work(x[:1100])
        tracemalloc.start()
        work(x)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return peak


def test_rows_too_large_to_widen_are_refused(monkeypatch):
    x = np.broadcast_to(np.float32(1), (2**21, 16))
    monkeypatch.setattr("arrayclust.backend.memory.free_and_total", lambda _: (2**27, 2**27))
    with pytest.raises(ac.TooLargeError, match="The rows as float64 would take"):
        ac.hclust(x, "ward", backend="numpy")


@pytest.mark.cpu
def test_a_seeding_sample_is_held_at_most_twice(small_tiles, monkeypatch, rng):
    # Each thread has a tile of scratch.
    monkeypatch.setattr("arrayclust.common.threads.THREADS", 1)
    monkeypatch.setattr("arrayclust.partition.kmeans.seeding.SEEDING_ROWS", 3000)
    monkeypatch.setattr("arrayclust.partition.kmeans.seeding.ROUGH_ROWS", 200)
    x = embeddings(rng, 3100, 256)
    assert peak_of(lambda x: ac.kmeans(x, 3, n_init=1, max_iter=1, tol=0), x) < 2 * x.nbytes


@pytest.mark.cpu
@pytest.mark.parametrize(
    ("work", "tables"),
    [
        (lambda x: ac.hclust(x, "ward"), 5.5),
        (lambda x: ac.hclust(x, "average", metric="cosine"), 5.5),
        (lambda x: ac.hclust(x, "single"), 3.5),
        (lambda x: ac.kmeans(x, 10, n_init=3, max_iter=10, tol=0), 1),
    ],
    ids=["ward", "cosine", "single", "kmeans"],
)
def test_peak_memory_in_tables(small_tiles, monkeypatch, rng, work, tables):
    monkeypatch.setattr("arrayclust.common.threads.THREADS", 1)
    x = embeddings(rng, 4096, 384)
    assert peak_of(work, x) < tables * x.nbytes
