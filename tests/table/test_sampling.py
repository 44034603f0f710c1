import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from arrayclust.kernels import portable
from arrayclust.partition.kmeans.passes import KMeansRows
from arrayclust.partition.kmeans.seeding import sample_by_centres


def sample(x, weight=None, seed=0):
    rows = KMeansRows(x, weight, portable, lambda steps: None)
    return sample_by_centres(rows, 3, 1000, np.random.default_rng(seed), portable)


@pytest.mark.parametrize("seed", range(3))
def test_a_small_group_is_in_the_sample_beside_a_wild_outlier(rng, seed):
    x = rng.normal(size=(100_000, 4)) + 1000 * (np.arange(100_000) % 3)[:, None]
    x[:15:3, 0] += 12
    x[1] = 1e12
    drawn = sample(x, seed=seed)
    assert {tuple(row) for row in x[:15:3]} <= {tuple(row) for row in drawn.x}
    assert len(drawn.x) <= 1001
    # The weights undo the preference, even though the groups take turns down the table.
    groups = np.minimum(np.round(drawn.x[:, 1] / 1000), 2).astype(int)
    assert_allclose(np.bincount(groups, drawn.weight), 100_000 / 3, rtol=0.15)


def test_weights_give_the_sample_of_repeated_rows(rng):
    x, weight = rng.normal(size=(5000, 2)), rng.integers(1, 5, 5000)
    weighted, repeated = sample(x, weight * 1.0), sample(np.repeat(x, weight, axis=0))
    assert_array_equal(weighted.x, repeated.x)
    assert_allclose(weighted.weight, repeated.weight, rtol=1e-12)


def test_the_scale_of_small_weights_does_not_shrink_the_sample(rng):
    assert len(sample(rng.normal(size=(50_000, 2)), np.full(50_000, 1e-9)).x) > 800
