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


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_profile(library):
    days = pd.to_datetime(["2020-01-01", "2020-01-05", "2020-01-03", "2021-01-01"]).to_numpy()
    frame = library({"n": [1, None, 3, None], "kind": ["y", "x", "y", None], "day": days})
    found = ac.profile(frame, [5, 5, 5, -1])
    assert (found.groups, list(found.sizes), found.commonest) == (
        [-1, 5],
        [1, 3],
        {"kind": [None, "y"]},
    )
    assert_array_equal(found.means["n"], [np.nan, 2])
    assert_array_equal(found.means["day"], days[[3, 2]])
    assert found.to_frame().loc[5, "kind share"] == pytest.approx(2 / 3)
    assert "y 67%" in repr(found)


def test_profile_of_an_array(engine):
    found = ac.profile(engine.asarray([[1.0], [2], [6]]), engine.asarray([1, 0, 1]))
    assert_array_equal(found.means[0], [2, 3.5])


def test_profile_by_a_column_of_the_table():
    months = np.array(["2020-01-01", "2020-04-01", "2020-01-01"], dtype="datetime64[s]")
    found = ac.profile(pd.DataFrame({"cluster": [0, 1, 0], "rows": [1, 2, 3]}), months)
    assert_array_equal(found.groups, months[:2])
    assert found.to_frame().to_dict("list") == {"rows_": [2, 1], "cluster": [0, 1], "rows": [2, 2]}
