"""Distances from other tools: their rounding is allowed for, and nothing else is."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist, squareform

import arrayclust as ac
from arrayclust.estimators import AgglomerativeClustering

LARGEST = np.finfo(float).max


def one_less_similarity(x, dtype=np.float32):
    unit = np.asarray(x, dtype)
    unit /= np.linalg.norm(unit, axis=1, keepdims=True)
    return 1 - unit @ unit.T.copy()


def test_float32_cosine_distances(engine):
    d = one_less_similarity([[7, 8, 9], [7, 8, 10], [7, 9, 9], [9, 8, 7]])
    for given in (d, d.astype(float)):
        heights = ac.hclust(ac.precomputed(engine.asarray(given)), "single").heights
        assert_allclose(heights, [0.0014, 0.0016, 0.0206], atol=5e-5)
        with pytest.raises(ValueError, match="Say what it is"):
            ac.hclust(engine.asarray(given), "single")


@pytest.mark.parametrize(
    ("spread", "distinct", "dtype"),
    [(1, 200, np.float32), (0.01, 200, np.float32), (1, 2, np.float32), (1, 40, np.float16)],
)
def test_embeddings_close_together_or_repeated(rng, spread, distinct, dtype):
    x = (1 + spread * rng.normal(size=(distinct, 768)))[np.arange(200) % distinct]
    d, noise = one_less_similarity(x, dtype), 16 * np.finfo(dtype).eps
    for given in (d, squareform(d, checks=False), d.astype(float) if dtype == np.float32 else d):
        assert_allclose(ac.precomputed(given).condensed(), pdist(x, "cosine"), atol=noise)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
@pytest.mark.parametrize("dtype", [np.float32, float])
@pytest.mark.parametrize("huge", [0, 1, 600])
def test_huge_cells_do_not_switch_the_checks_off(rng, unit, dtype, huge):
    y = pdist(rng.normal(size=(40, 3)))
    y[1 : 1 + huge] += 1e9
    d = squareform(y * unit).astype(dtype)
    assert ac.precomputed(d).n == 40
    for at, value, cause in (
        ((0, 1), 1.1 * d[0, 1], "not symmetric"),
        (([0, 1], [1, 0]), -0.1 * unit, "negative"),
        ((3, 3), 0.05 * unit, "diagonal"),
        (np.tril_indices(40), 0, "triangle"),
    ):
        flawed = d.copy()
        flawed[at] = value
        with pytest.raises(ValueError, match=cause):
            ac.precomputed(flawed)
        with pytest.raises(ValueError, match="Say what it is"):
            ac.hclust(flawed)


@pytest.mark.parametrize("dtype", [np.float32, float])
def test_squared_distances_by_matrix_product_between_repeated_rows(rng, dtype):
    x = np.tile(rng.normal(size=(20, 30)), (2, 1)).astype(dtype)
    squares = np.sum(x * x, axis=1)
    d = squares[:, None] + squares - 2 * x @ x.T
    assert d.min() < 0
    assert_allclose(ac.precomputed(d).condensed(), pdist(x, "sqeuclidean"), atol=1e-4)


def test_negative_distances_beside_a_huge_one():
    with pytest.raises(ValueError, match=r"is -0\.9"):
        ac.precomputed([1e6, -0.1, -0.9, -0.8, -0.2, -0.3])
    with pytest.raises(ValueError, match=r"is -0\.5"):
        ac.precomputed([1e9, -0.5, 2e9, 3e9, 4e9, 1])


def test_what_else_looks_like_distances(rng):
    d = squareform(pdist(rng.normal(size=(9, 3))))
    one_way = d * rng.uniform(0.5, 2, d.shape)
    one_way[0, 1], twins = 0, np.triu(d[:, [0, *range(8)]][[0, *range(8)]])
    diagonals = (d + np.diag(x) for x in (np.full(9, 1e9), np.arange(9) == 4))
    for table in (one_way, twins, np.where(np.triu(d) > 0, d, np.nan), *diagonals):
        with pytest.raises(ValueError, match="Say what it is"):
            ac.hclust(table)
    for points in (rng.random((9, 9)), np.corrcoef(rng.random((9, 20))), np.eye(9)):
        assert ac.hclust(points).n == 9
    with pytest.warns(UserWarning, match="looks like a distance matrix"):
        AgglomerativeClustering(linkage="average").fit(d)


@pytest.mark.parametrize("names", [list("pqrst"), [7, 3, 9, 1, 2]])
def test_a_labelled_matrix_from_a_file(rng, names):
    y = pdist(rng.normal(size=(5, 3)))
    text = pd.DataFrame(squareform(y), names, names).iloc[:, ::-1].to_csv()
    for options in ({}, {"index_col": 0}):
        d = ac.precomputed(pd.read_csv(io.StringIO(text), **options))
        assert list(d.names) == names
        assert_allclose(d.condensed(), y)


def test_squares_that_would_vanish_are_refused(engine):
    line = np.array([[0.0], [1], [3], [7], [15]])
    y = np.r_[LARGEST, pdist(line)[1:]]
    assert_array_equal(ac.hclust(ac.precomputed(engine.asarray(y)), "single").heights, [2, 3, 4, 8])
    calls = [
        *(
            lambda method=method: ac.hclust(ac.precomputed(engine.asarray(y)), method)
            for method in ("ward", "centroid", "median")
        ),
        lambda: ac.hclust(engine.asarray(np.r_[line, [[LARGEST]]]), "ward", metric="manhattan"),
        lambda: ac.dist(engine.asarray(np.r_[line, [[-LARGEST]]])),
        lambda: ac.dist(engine.asarray(np.c_[line, np.full(5, 1e300)])),
        lambda: ac.dist(engine.asarray(np.r_[line * 1e-250, [[1]]])),
    ]
    for call in calls:
        with pytest.raises(ValueError, match="cannot hold the squares of both"):
            call()
    y[0] = 1e150
    heights = ac.hclust(ac.precomputed(engine.asarray(y)), "ward").heights
    assert_allclose(heights[:3], [2, 5.773503, 13.880442], rtol=1e-6)
    # One vanishing difference among ordinary ones is no loss.
    assert ac.dist(engine.asarray(np.r_[[[1e-300]], line])).n == 6
