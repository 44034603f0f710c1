import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optional import optional
from r_cases import cases, distances_of

import arrayclust as ac
from arrayclust.backend.arrays import to_host

pl = optional("polars")


@pytest.mark.parametrize("case", cases("silhouette"))
def test_silhouette_equals_rs(engine, case):
    found = ac.silhouette(distances_of(case, engine), case["labels"])
    assert_allclose(to_host(found.widths), case["width"], atol=1e-13)
    assert_array_equal(found.neighbors, case["neighbor"])
    assert found.mean == pytest.approx(case["mean_width"])


@pytest.mark.parametrize("groups", [3, 400])
@pytest.mark.parametrize("metric", ["cosine", "manhattan", "precomputed"])
def test_silhouette_over_many_bands(numpy_engine, rng, groups, metric):
    x, labels = rng.normal(size=(1300, 3)), rng.permutation(np.arange(1300) % groups)
    square = ac.dist(x, metric.replace("precomputed", "euclidean")).square()
    own = labels[:, None] == np.arange(groups)
    sums, sizes = square @ own, own.sum(axis=0)
    a, b = sums[own] / (sizes[labels] - 1), np.where(own, np.inf, sums / sizes).min(axis=1)
    found = ac.silhouette(square if metric == "precomputed" else x, labels, metric=metric)
    assert_allclose(found.widths, (b - a) / np.maximum(a, b), atol=1e-12)


def test_silhouette_where_distances_vanish(engine):
    assert_array_equal(
        to_host(ac.silhouette(engine.asarray(np.ones((4, 1))), list("aabb")).widths), 0
    )
    traits = ac.gower(engine.asarray([[0, 0], [1, 0], [1, 1], [1, 1]]), ["asymmetric"] * 2)
    assert_allclose(to_host(ac.silhouette(traits, [0, 0, 1, 1]).widths), [0, -0.5, 1, 1])


def test_silhouette_plot_and_refusals(figures):
    x = [[0], [1], [5], [7]]
    found = ac.silhouette(x, ["$a{$", "$a{$", "b", "b"])
    ax = found.plot()
    ax.figure.savefig(io.BytesIO())
    assert ax.collections[0].get_paths()[1].vertices[:, 0].max() == found.widths[2:].max()
    assert "$a{$" in repr(found)
    for labels, message in [([0] * 4, "2 groups"), ([0, 1], "4 rows"), ([0, 1, None, 1], "row 2")]:
        with pytest.raises(ValueError, match=message):
            ac.silhouette(x, labels)


def test_adjusted_rand_index(engine, rng):
    ari = ac.adjusted_rand_index
    assert ari(engine.asarray([0, 0, 1, 1]), list("bbaa")) == 1
    assert ari([0, 0, 1, 1], [0, 0, 1, 2]) == pytest.approx(4 / 7)
    assert ari([0, 0, 1, 1], [0, 1, 0, 1]) == -0.5
    assert ari([0, 0, 0], [1, 1, 1]) == ari([0, 1, 2], [2, 1, 0]) == 1
    assert abs(ari(*rng.integers(0, 2, (2, 300_000)))) < 1e-3
    with pytest.raises(ValueError, match="each of the 2 rows"):
        ari([0, 1], [0, 1, 2])


@pytest.fixture
def table(rng):
    x = (rng.normal(size=(90, 2)) + 5 * (np.arange(90) % 3)[:, None]) * [1, 1000]
    return pd.DataFrame(x, columns=["a", "b"], index=[f"r{i}" for i in range(90)])


@pytest.mark.parametrize("standardize", [False, True, "robust"])
@pytest.mark.parametrize("method", [ac.kmeans, ac.pam, ac.mclust])
def test_a_fit_brings_its_columns_and_scaling(table, method, standardize):
    fit, wider = method(table, 3, standardize=standardize), table.assign(c=range(90)).iloc[:, ::-1]
    found = ac.silhouette(wider, fit)
    assert_allclose(found.widths, ac.silhouette(table, fit.labels, standardize=standardize).widths)
    assert found.standardized == fit.standardized == bool(standardize)
    assert ("standardized" in repr(found)) == ("standardized" in repr(fit)) == bool(standardize)
    assert (
        ac.silhouette(wider, fit, standardize=False).mean == ac.silhouette(table, fit.labels).mean
    )
    assert ac.adjusted_rand_index(fit, fit.labels) == 1
    with pytest.raises(ValueError, match="another order"):
        ac.silhouette(table.iloc[::-1], fit)


def test_fits_of_other_distances(table):
    mixed = table.assign(kind=list("xy") * 45)
    fit = ac.mclust(mixed, 3, models="VVI", standardize=True)
    assert ac.silhouette(mixed, fit).mean == ac.silhouette(mixed, fit.labels, standardize=True).mean
    fit = ac.pam(d := ac.gower(mixed, weights={"kind": 0.1}), 3)
    assert ac.silhouette(mixed, fit).mean == ac.silhouette(d, fit).mean
    with pytest.raises(TypeError, match="cutree"):
        ac.silhouette(table, ac.hclust(table))


def test_restating_part_of_a_fit_keeps_the_rest(table):
    options = {"metric": "manhattan", "standardize": "robust"}
    fit = ac.pam(table, 3, **options)
    expected = ac.silhouette(table, fit.labels, **options).mean
    for name, value in options.items():
        assert ac.silhouette(table, fit, **{name: value}).mean == pytest.approx(expected)
    other = ac.silhouette(table, fit.labels, metric="chebyshev", standardize="robust")
    assert ac.silhouette(table, fit, metric="chebyshev").mean == pytest.approx(other.mean)


def test_separate_groups_in_many_columns_are_not_little_structure(rng):
    labels, noise = np.arange(100) % 10, rng.normal(size=(100, 384))
    topics = ac.silhouette(noise + 0.4 * rng.normal(size=(10, 384))[labels], labels)
    assert (topics.mean < 0.1, "well-separated groups" in repr(topics)) == (True, True)
    # Groups that are fitted to noise: with no row near a border, and with many.
    assert "little structure" in repr(ac.silhouette(noise, ac.kmeans(noise, 10, n_init=1)))
    assert "weak structure" in repr(ac.silhouette(noise[:, :2], noise[:, 0] > 0))
