"""The table of metrics: every entry works everywhere, and a new one needs only a few lines."""

import re
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial import distance
from scipy.stats import spearmanr
from sklearn.metrics import silhouette_samples
from sklearn.metrics.pairwise import haversine_distances

import arrayclust as ac
from arrayclust.backend.arrays import to_host
from arrayclust.common.types import LinkageName
from arrayclust.distance.metrics import METRICS, Metric, always, from_formula
from arrayclust.hierarchy.linkages import LINKAGES, linkage_named
from arrayclust.kernels.measures import Manhattan


def root_of_largest(u, v):
    return abs(u - v).max() ** 0.5


def scipys(metric):
    if metric == "kulczynski1":
        return lambda u, v: np.sum(u * v) / np.sum(u != v)
    if metric == "abs_correlation":
        return lambda u, v: 1 - abs(np.corrcoef(u, v)[0, 1])
    if metric == "spearman":
        return lambda u, v: 1 - spearmanr(u, v).statistic
    if metric == "great_circle":
        return lambda u, v: 6371.0088 * haversine_distances(np.radians([u, v]))[0, 1]
    if metric == "haversine":
        return lambda u, v: haversine_distances([u, v])[0, 1]
    return "cityblock" if metric == "manhattan" else metric


@pytest.mark.parametrize("metric", [*METRICS, root_of_largest])
def test_every_metric_in_every_function(engine, rng, metric):
    x, labels = rng.random((30, 24)), np.arange(30) % 3
    if metric == "great_circle":
        x = (x[:, :2] - 0.5) * [180, 360]
    elif metric == "haversine":
        x = (x[:, :2] - 0.5) * [np.pi, 2 * np.pi]
    elif metric in METRICS and METRICS[metric].reads != "numbers":
        x = (x < 0.5) * 1.0
    expected, given = distance.pdist(x, scipys(metric)), engine.asarray(x)
    square, d = distance.squareform(expected), ac.dist(given, metric)
    assert_allclose(to_host(d.condensed()), expected, rtol=1e-10)
    assert_allclose(np.vstack([to_host(tile) for _, tile in d.tiles()]), square, rtol=1e-10)
    assert_allclose(to_host(d.against(given[:1, :]))[0, 1:], square[0, 1:], rtol=1e-10)
    # Single linkage has the same heights however ties fall.
    tree = ac.hclust(given, "single", metric=metric)
    assert_allclose(tree.heights, hierarchy.linkage(expected)[:, 2], rtol=1e-10)
    assert_array_equal(to_host(tree.predict(given, 5)), ac.cutree(tree, 5))
    if metric != "kulczynski1":
        nearest = to_host(tree.predict(given, 5, return_distance=True)[1])
        assert_allclose(nearest, to_host(d.against(given)).min(axis=1), atol=1e-14)
    widths = ac.silhouette(given, labels, metric=metric).widths
    assert_allclose(to_host(widths), silhouette_samples(square, labels, metric="precomputed"))


def test_the_docs_list_every_metric():
    page = (Path(__file__).parents[2] / "docs" / "distances.md").read_text("utf-8")
    listed = re.findall(r"^\| `(\w+)` \|", page.partition("## `gower")[0], re.MULTILINE)
    assert listed == [*METRICS, "gower"]


def relative(xp, x, y):
    """No box bounds this: far from 0, large differences count for little."""
    return xp.sum(xp.abs(x - y), axis=0) / xp.sum(x + y, axis=0)


class Relative(Manhattan):
    """The kernels and the bound of the measure that it extends are not its own."""

    between = staticmethod(relative)


@pytest.mark.parametrize(
    ("measure", "method", "memory_limit"),
    [(from_formula(relative), "average", None), (Relative, "single", 0)],
)
def test_a_new_metric_gets_scipys_tree(engine, rng, monkeypatch, measure, method, memory_limit):
    monkeypatch.setitem(METRICS, "relative", Metric("relative", measure, is_regular=always))
    x = rng.lognormal(size=(3000, 2))
    tree = ac.hclust(engine.asarray(x), method, metric="relative", memory_limit=memory_limit)
    assert_allclose(tree.linkage, hierarchy.linkage(x, method, "braycurtis"), rtol=1e-10)


def test_a_function_meets_each_pair_once_and_must_give_a_distance():
    x, met = np.arange(1.0, 6)[:, None], []
    ac.hclust(x, metric=lambda u, v: met.append((*u, *v)) or 1, backend="numpy")
    assert met == [(i, j) for i in range(1, 6) for j in range(i + 1, 6)]
    twins = ac.linkage(
        [[1, 1, 1], [1, 1, 1], [1, 2, 3]], metric=lambda u, v: abs(u - v).sum() - 2e-16
    )
    assert twins[0, 2] == 0
    with pytest.raises(ValueError, match="negative between row 0 and row 1"):
        ac.hclust(x, metric=lambda u, v: (u - v).sum())
    with pytest.raises(ValueError, match="'braycurtis' is undefined between row 0 and row 2"):
        ac.silhouette([[0, 0], [1, 2], [0, 0]], [0, 1, 1], metric="braycurtis")


@pytest.mark.parametrize("metric", ["mahalanobis", "seuclidean", "braycurtis"])
def test_weights_act_as_repeated_rows(rng, metric):
    x, weights = rng.random((20, 3)), rng.integers(1, 4, 20)
    repeated = ac.hclust(np.repeat(x, weights, axis=0), "average", metric=metric)
    weighted = ac.hclust(x, "average", metric=metric, sample_weight=weights)
    assert_allclose(weighted.heights, repeated.heights[-19:])


def test_the_types_of_choices_list_them_all():
    assert {linkage_named(name).name for name in get_args(LinkageName)} == set(LINKAGES)


def test_jensen_shannon_keeps_the_digits_of_near_rows():
    found = ac.dist([[0.3, 0.7], [0.3 + 1e-9, 0.7 - 1e-9]], "js").condensed()
    assert_allclose(found, 1e-9 / np.sqrt(8 * 0.3 * 0.7), rtol=1e-5)


def test_hclust_takes_optimal_ordering():
    x = [[4, 4], [7, 8], [0, 9], [5, 3]]
    tree, plain = ac.hclust(x, "average", optimal_ordering=True), ac.hclust(x, "average")
    assert list(tree.order) in ([2, 0, 3, 1], [1, 3, 0, 2])
    assert_array_equal(ac.cutree(tree, [2, 3]), ac.cutree(plain, [2, 3]))
    assert tree.cophenetic_correlation() == pytest.approx(plain.cophenetic_correlation())


def test_spearman_gives_ties_their_mean_rank(engine, rng):
    x = rng.integers(0, 4, (20, 9)) * 1.0
    found = to_host(ac.dist(engine.asarray(x), "spearman").square())
    assert_allclose(found, 1 - spearmanr(x, axis=1).statistic, atol=1e-15)


def test_great_circle_across_the_date_line_and_at_any_scale():
    degree = 6371.0088 * np.pi / 180
    for places, degrees in [([[0, 179.5], [0, -179.5]], 1), ([[90, 0], [-90, 7]], 180)]:
        assert_allclose(ac.dist(places, "great_circle").condensed(), degrees * degree, rtol=1e-8)
    assert_allclose(ac.dist([[0, 0], [1e-7, 0]], "great_circle").condensed(), 1e-7 * degree)


@pytest.mark.parametrize(
    ("places", "message"),
    [
        ([[0, 0], [120, 40]], "row 1 has a latitude of 120"),
        ([[0, 0, 0]], "two columns"),
        (pd.DataFrame({"lat1": [2.0], "lat2": [48.0]}), "a latitude and a longitude"),
        (pd.DataFrame({"Longitude": [2.0], "Latitude": [120.0]}), "latitude of 120"),
    ],
)
def test_great_circle_refuses_what_is_not_latitude_and_longitude(places, message):
    with pytest.raises(ValueError, match=message):
        ac.dist(places, "great_circle")


def test_abs_correlation_with_gaps_and_between_near_reverses(engine, rng):
    x = rng.normal(size=(8, 30))
    x[1] = 5 - 2 * x[0] + 1e-9 * x[1]
    found = to_host(ac.dist(engine.asarray(x), "abs_correlation").condensed())[0]
    assert_allclose(found, ac.dist([x[0], -x[1]], "correlation").condensed(), rtol=1e-9)
    x[rng.random(x.shape) < 0.2] = np.nan
    found = to_host(ac.dist(engine.asarray(x), "abs_correlation", missing="pairwise").square())
    assert_allclose(found, 1 - pd.DataFrame(x.T).corr().abs(), atol=1e-14)
