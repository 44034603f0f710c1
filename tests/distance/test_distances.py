import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist, squareform

import arrayclust as ac
from arrayclust.backend.arrays import to_host
from arrayclust.distance.lookup import condensed_pair, condensed_start

LINE = np.array([0.0, 1, 3, 7])
SCIPY = [
    *((name, {}) for name in ("euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine")),
    *((name, {}) for name in ("correlation", "canberra", "hamming", "jaccard", "minkowski")),
    *(("minkowski", {"p": p}) for p in (0.5, 1, 2.5, 3, np.inf)),
]


@pytest.mark.parametrize(("metric", "options"), SCIPY)
def test_metrics_equal_scipys(engine, rng, metric, options):
    x, new = (rng.integers(-2, 3, (n, 9)) * rng.choice([1, 0.7], (n, 9)) for n in (101, 37))
    d = ac.dist(engine.asarray(x), metric, **options)
    expected = pdist(x, metric, **options)
    assert_allclose(to_host(d.condensed()), expected, rtol=1e-13, atol=1e-15)
    assert_allclose(to_host(d.square()), squareform(expected), rtol=1e-13, atol=1e-15)
    found = to_host(d.against(engine.asarray(new)))
    assert_allclose(found, cdist(new, x, metric, **options), rtol=1e-13, atol=1e-15)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "canberra", "cosine", "gower"])
def test_kernels_give_the_bits_of_the_portable_code(rng, metric):
    d = ac.dist(rng.normal(size=(257, 21)), metric)
    with ac.use_backend(kernels=True):
        fused = d.condensed()
    with ac.use_backend("numpy", kernels=False):
        assert_array_equal(d.condensed(), fused)


def test_many_bands(numpy_engine, rng):
    x = rng.normal(size=(1700, 2))
    assert_allclose(ac.dist(x).condensed(), pdist(x), rtol=1e-15)
    assert_allclose(ac.dist(x).square(), squareform(pdist(x)), rtol=1e-15)


@pytest.mark.parametrize(("r", "ours"), [("maximum", "chebyshev"), ("binary", "jaccard")])
def test_rs_spellings(r, ours):
    assert ac.dist([[0, 1], [1, 1]], r).metric == ours


@pytest.mark.parametrize(("offset", "dtype"), [(1e5, np.float32), (1.7e9, float), (2**52, int)])
def test_an_offset_changes_no_distance(engine, offset, dtype):
    d = ac.dist(engine.asarray((LINE + offset).astype(dtype)))
    assert_array_equal(to_host(d.square())[0], LINE)


@pytest.mark.parametrize("factor", [1e300, 1e200, 1e-200, 1e-300])
@pytest.mark.parametrize(("metric", "p"), [("euclidean", None), ("minkowski", 50)])
def test_extreme_units(engine, factor, metric, p):
    d = ac.dist(engine.asarray(LINE * factor), metric, p=p)
    assert_allclose(to_host(d.square())[0], LINE * factor, rtol=1e-14)


@pytest.mark.parametrize(("factor", "word"), [(1e200, "large"), (1e-200, "small")])
def test_distances_beyond_float64_are_refused(factor, word):
    with pytest.raises(ValueError, match=f"too {word} for float64"):
        ac.dist(LINE * factor, "sqeuclidean").condensed()


def test_angles_keep_their_digits(engine, rng):
    nearly_parallel = engine.asarray([[1e200, 0], [1e-200, 1e-210]])
    assert_allclose(to_host(ac.dist(nearly_parallel, "cosine").condensed()), 5e-21, rtol=1e-12)
    x = rng.integers(0, 50, (6, 7)).astype(float)
    found = ac.dist(engine.asarray(x + 1e15), "correlation").condensed()
    assert_allclose(to_host(found), pdist(x, "correlation"), rtol=1e-12)


@pytest.mark.parametrize(
    ("rows", "metric", "message"),
    [
        ([[0.0], [1], [np.nan], [7]], "euclidean", "row 2, column 0 is missing"),
        ([[0.0, 1], [1, np.inf]], "manhattan", "row 1, column 1 is infinite"),
        ([[0.0, 1], [1, np.inf]], "gower", "row 1, column 1 is infinite"),
        ([[1.0, 2], [0, 0]], "cosine", "row 1 is all zeros"),
        ([[1.0, 2, 3], [0.1, 0.1, 0.1]], "correlation", "row 1 is constant"),
        ([[1.0], [2]], "euclidian", "Did you mean 'euclidean'.*'jaccard'"),
    ],
)
def test_undefined_input_is_named(engine, rows, metric, message):
    with pytest.raises(ValueError, match=message):
        ac.dist(engine.asarray(rows), metric)


def test_p_is_checked():
    with pytest.raises(ValueError, match="positive"):
        ac.dist(LINE, "minkowski", p=0)
    with pytest.raises(ValueError, match="p belongs"):
        ac.dist(LINE, "euclidean", p=3)


def test_hamming_compares_categories():
    d = ac.dist([["a", "x"], ["a", "y"], ["b", "z"]], "hamming")
    assert_array_equal(d.condensed(), [0.5, 1, 1])
    assert_array_equal(d.against([["b", "new"]]), [[1, 1, 0.5]])


def test_rows_are_copied_so_later_edits_do_not_show():
    x = np.array([[0.0], [1.0]])
    lazy = [ac.dist(x, metric) for metric in ("euclidean", "hamming", "gower")]
    x[1] = 0
    assert [d.condensed()[0] for d in lazy] == [1, 1, 1]


def test_a_result_too_large_is_refused_with_its_size():
    d = ac.dist(np.arange(2_000_000.0))
    with pytest.raises(ValueError, match=r"14,901\.2 GiB"):
        d.condensed()
    with pytest.raises(MemoryError, match=r"29,802\.3 GiB"):
        d.square()
    with pytest.raises(ValueError, match="GiB"):
        d.against(np.arange(1_000_000.0))


def test_condensed_positions_pass_int32():
    assert condensed_start(70_000, 69_998) + 69_999 == 2_449_964_999
    assert condensed_pair(70_000, 2_449_964_999) == (69_998, 69_999)
    pairs = [condensed_pair(6, at) for at in range(15)]
    assert_array_equal(np.transpose(pairs), np.triu_indices(6, 1))


@pytest.mark.parametrize(
    "form", [lambda y: y, squareform, lambda y: np.asfortranarray(squareform(y))]
)
def test_precomputed_gives_back_its_distances(engine, rng, form):
    y = pdist(rng.normal(size=(41, 3)))
    d = ac.precomputed(engine.asarray(form(y)))
    assert_array_equal(to_host(d.condensed()), y)
    assert_array_equal(to_host(d.square()), squareform(y))


def test_precomputed_takes_a_strided_list(numpy_engine):
    assert_array_equal(ac.precomputed(np.arange(12.0)[::2]).condensed(), np.arange(12.0)[::2])


def test_precomputed_forgives_rounding(rng):
    x = rng.normal(size=(8, 5))
    x[1] = x[0]
    d = ac.precomputed(1 - np.corrcoef(x)).condensed()
    assert_allclose(d, pdist(x, "correlation"), atol=1e-15)
    assert d.min() >= 0


def test_a_labelled_matrix_is_matched_by_label():
    frame = pd.DataFrame(squareform([1.0, 2, 3]), list("abc"), list("abc"))
    d = ac.precomputed(frame[["c", "a", "b"]])
    assert_array_equal(d.condensed(), [1, 2, 3])
    assert list(d.names) == list("abc")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([[0.0, 1], [2, 0]], r"not symmetric: cell \(0, 1\) is 1"),
        ([[0.0, -1], [-1, 0]], r"cell \(0, 1\) is negative"),
        ([[1.0, 0.5], [0.5, 1]], "diagonal"),
        ([[0.0, np.nan], [np.nan, 0]], "row 0, column 1 is missing"),
        ([[0.0, 1, 2], [1, 0, 2]], "square"),
        ([1.0, 2], "2 cannot be right"),
        ([1.0, -2, 3], "row 0 and row 2"),
        ([1.0, 2, np.nan], "row 1 and row 2"),
        ([np.inf, 2, 1], "row 0 and row 1"),
    ],
)
def test_bad_precomputed_distances_are_named(engine, given, message):
    with pytest.raises(ValueError, match=message):
        ac.precomputed(engine.asarray(given))


def test_pickles_hold_no_device_arrays(engine):
    d = pickle.loads(pickle.dumps(ac.gower(engine.asarray([[0.0, 1], [4, np.nan], [1, 3]]))))
    assert d.backend == "numpy"
    assert_array_equal(d.condensed(), [1, 0.625, 0.75])


def test_a_p_too_small_for_float64_is_refused(rng):
    with pytest.raises(ValueError, match=r"p=0\.001 and 3 columns"):
        ac.dist(rng.normal(size=(9, 3)), "minkowski", p=1e-3)
