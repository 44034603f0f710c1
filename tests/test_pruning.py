"""Boxes skip pairs. Forced on small inputs, they must change no answer."""

import numpy as np
import pytest
from naive import METHODS, assert_each_merge_joins_a_closest_pair
from numpy.testing import assert_allclose, assert_array_equal

import arrayclust as ac
from arrayclust.backend.arrays import to_host
from arrayclust.kernels.boxes import share_opened, spatial_order
from arrayclust.kernels.measures import Squares


@pytest.fixture
def boxed(monkeypatch):
    def cluster(*args, **options):
        with monkeypatch.context() as patch, ac.use_backend(kernels=True):
            patch.setattr("arrayclust.hierarchy.start.FEWEST_BOXED", 2)
            patch.setattr("arrayclust.hierarchy.start.share_opened", lambda *_: 0.5)
            return ac.hclust(*args, **options)

    return cluster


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


@pytest.mark.parametrize("method", METHODS)
def test_ties_fall_as_without_boxes(boxed, rng, method):
    x = rng.integers(0, 25, (500, 2))
    metric = "manhattan" if method in ("average", "weighted") else "euclidean"
    if method == "ward.D":
        metric = "sqeuclidean"
    assert_array_equal(
        boxed(x, method, metric=metric).linkage, ac.hclust(x, method, metric=metric).linkage
    )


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
