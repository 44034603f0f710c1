"""Numeric metrics over the columns that both rows have."""

import numpy as np
import pytest
from naive import assert_each_merge_joins_a_closest_pair
from numpy.testing import assert_allclose, assert_array_equal
from r_cases import cases, frame_of
from scipy.spatial.distance import squareform

import arrayclust as ac
from arrayclust.backend.arrays import to_host
from arrayclust.distance.metrics import METRICS

PAIRWISE = [name for name, metric in METRICS.items() if metric.pairwise]
# By what power of the share of columns a metric's value on the shared ones is scaled up.
SCALED = {"euclidean": 0.5, "minkowski": 1 / 3, "sqeuclidean": 1, "manhattan": 1, "canberra": 1}


@pytest.mark.parametrize("case", cases("pairwise"))
def test_against_r(engine, case):
    x = frame_of(case).to_numpy(float)
    x = (x > 20) * 1.0 if case["metric"] == "binary" else x
    rows, columns = np.indices(x.shape) + 1
    x = np.where((rows * 3 + columns * 5) % 11 == 0, np.nan, x)
    d = ac.dist(engine.asarray(x), case["metric"], p=case["p"], missing="pairwise")
    assert_allclose(to_host(d.condensed()), case["distances"], rtol=1e-10, atol=1e-14)


@pytest.mark.parametrize("metric", [name for name in PAIRWISE if name != "seuclidean"])
def test_each_pair_is_measured_on_its_shared_columns(engine, rng, metric):
    whole = rng.integers(0, 5, (14, 16)) * 0.1
    x, options = np.where(rng.random(whole.shape) < 0.2, np.nan, whole), {}
    options = {"p": 3} if metric == "minkowski" else {}

    def between(u, v):
        shared = ~np.isnan(u + v)
        found = ac.dist([u[shared], v[shared]], metric, backend="numpy", **options).condensed()[0]
        return found / shared.mean() ** SCALED.get(metric, 0)

    def square(new, old):
        return np.array([[between(u, v) for v in old] for u in new])

    d, complete = (
        ac.dist(engine.asarray(t), metric, missing="pairwise", **options) for t in (x, whole)
    )
    assert_allclose(to_host(d.square()), square(x, x), atol=1e-14)
    # Whole new rows against rows with gaps, and the other way round.
    assert_allclose(to_host(d.against(engine.asarray(whole[:3]))), square(whole[:3], x), atol=1e-14)
    assert_allclose(
        to_host(complete.against(engine.asarray(x[:3]))), square(x[:3], whole), atol=1e-14
    )
    assert_array_equal(
        to_host(complete.condensed()),
        to_host(ac.dist(engine.asarray(whole), metric, **options).condensed()),
    )
    tree = ac.hclust(d, "average")
    assert_each_merge_joins_a_closest_pair(tree, to_host(d.square()), np.ones(14))
    assert_array_equal(to_host(tree.predict(engine.asarray(x), k=5)), ac.cutree(tree, 5))


@pytest.mark.parametrize("metric", ["euclidean", "correlation", "cosine", "chebyshev"])
@pytest.mark.parametrize(("unit", "offset"), [(1e-200, 0), (1e200, 0), (1, 2.0**40)])
def test_units_and_offsets_cost_no_digits(engine, rng, metric, unit, offset):
    x = np.where(rng.random((9, 12)) < 0.2, np.nan, rng.integers(1, 99, (9, 12)))
    moved = x * unit + offset * (metric != "cosine")
    plain, found = (
        to_host(ac.dist(engine.asarray(t), metric, missing="pairwise").condensed())
        for t in (x, moved)
    )
    assert_allclose(found, plain * (unit if METRICS[metric].degree else 1), rtol=1e-12)


def test_standardize_and_seuclidean_leave_missing_values_out(rng):
    x = np.where(rng.random((20, 6)) < 0.15, np.nan, rng.normal(size=(20, 6)) * np.arange(1, 7))
    expected = ac.dist(x / np.nanstd(x, axis=0, ddof=1), missing="pairwise").condensed()
    assert_allclose(ac.dist(x, "seuclidean", missing="pairwise").condensed(), expected)
    assert_allclose(ac.dist(x, missing="pairwise", standardize=True).condensed(), expected)


@pytest.mark.parametrize(
    "metric", ["euclidean", "sqeuclidean", "correlation", "spearman", "canberra"]
)
def test_undefined_pairs_are_refused_or_given_a_distance(engine, metric):
    nan = np.nan
    x = engine.asarray(
        [[1, 2, nan, nan], [nan, nan, 3, 1], [1, 5, 2, 4], [2, 1, 4, 9], [nan] * 4, [nan] * 4]
    )
    plain = ac.dist(x, metric, missing="pairwise")
    with pytest.raises(ValueError, match=r"no column in common.*undefined=.*\[[01], 4, 5\]"):
        ac.hclust(plain)
    d = ac.dist(x, metric, missing="pairwise", undefined=7)
    expected = np.nan_to_num(to_host(plain.condensed()), nan=7)
    assert_allclose(to_host(d.condensed()), expected)
    assert_each_merge_joins_a_closest_pair(
        ac.hclust(d, "average"), squareform(expected), np.ones(6)
    )


def test_a_correlation_with_constant_shared_values_is_undefined(engine):
    x = engine.asarray([[0.1, 0.1, 0.1, 5], [1, 2, 4, np.nan], [3, 1, 2, 7]])
    with pytest.raises(ValueError, match=r"undefined between row 0 and row 1.*undefined="):
        ac.hclust(ac.dist(x, "correlation", missing="pairwise"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "row 1, column 0 is missing.*missing='pairwise'"),
        ({"missing": "drop"}, "missing.*'pairwise'"),
        ({"missing": "pairwise", "metric": "mahalanobis"}, "needs every value"),
        ({"undefined": 1}, "undefined applies to"),
        ({"missing": "pairwise"}, "row 2, column 1 is infinite"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        ac.dist([[1, 2], [np.nan, 3], [4, np.inf]], **options)
