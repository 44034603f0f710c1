import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from arrayclust.table.logarithms import learn_logarithms, skewed_columns

N = 300
EVEN = np.random.default_rng(1).permutation((np.arange(N) + 0.5) / N)
BELL, ROW = stats.norm.ppf(EVEN), np.arange(N)
SKEWED = {
    "money": np.exp(5 + BELL),
    "mildly": np.exp(0.3 * BELL),
    "many zeros": np.exp(5 + BELL) * (ROW % 5 < 2),
    "nearly all zeros": np.exp(BELL) * (ROW < 9),
    "counts": stats.nbinom.ppf(EVEN, 1, 0.2),
    "near zero": np.abs(BELL),
    "gaps": np.where(ROW % 7, np.exp(BELL), np.nan),
}
OTHERS = {
    "heights": 170 + 9 * BELL,
    "two groups": 4 + BELL + 30 * (ROW % 3 == 0),
    "refunds": np.exp(BELL) - 0.5,
    "tail below": 100 - np.exp(BELL),
    "rare flag": (ROW < 9) * 1.0,
    "two prices": np.where(ROW < 9, 50.0, 2.0),
    "far from zero": 1.7e9 + np.exp(BELL),
    "constant": np.where(ROW < 9, 0.1 + 0.2, 0.3),
    "zeros": np.zeros(N),
    "empty": np.full(N, np.nan),
}
COLUMNS = np.column_stack([*SKEWED.values(), *OTHERS.values()])


@pytest.mark.parametrize("unit", [1.0, 1e-200, 1e200])
def test_skewed_amounts_are_told_from_other_columns_in_any_units(engine, unit):
    found = skewed_columns(engine.asarray(COLUMNS * unit))
    assert np.array([*SKEWED, *OTHERS])[found].tolist() == [*SKEWED]


def test_weights_are_repeats_and_chunks_do_not_matter(rng):
    # The weights give the last column a tail.
    x = np.column_stack([COLUMNS, EVEN])
    weight = np.where(BELL < -0.5, 30, rng.integers(1, 3, N)) * np.where(BELL > 1, 1, 2)
    repeated = learn_logarithms(np.repeat(x, weight, axis=0))
    assert (skewed_columns(x)[-1], repeated.taken[-1]) == (False, True)
    order = np.argsort(BELL)
    lazy = [da.from_array(part[order], chunks=70) for part in (x, weight * 1.0)]
    for found in (learn_logarithms(x, weight * 1.0), learn_logarithms(*lazy)):
        assert_allclose(found, repeated, rtol=1e-10)


def test_only_zeros_and_values_near_them_are_shifted():
    shifts = dict(zip(SKEWED, learn_logarithms(COLUMNS).shift, strict=False))
    assert (shifts["money"], shifts["counts"]) == (0, 1)
    assert abs(stats.skew(np.log(SKEWED["near zero"] + shifts["near zero"]))) < 0.75


def test_one_tiny_value_does_not_push_the_zeros_away():
    spend = SKEWED["many zeros"]
    shifts = learn_logarithms(np.column_stack([spend, np.where(ROW, spend, 0.01)])).shift
    assert 0.25 < shifts[1] / shifts[0] < 1
