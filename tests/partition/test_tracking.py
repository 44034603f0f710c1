"""Bounds let K-means skip rows, and change no answer."""

import numpy as np
import pytest
from hard_tables import WIDE, wide
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import arrayclust as ac
from arrayclust.kernels import cpu, portable
from arrayclust.partition.kmeans.passes import KMeansRows
from arrayclust.partition.kmeans.tracking import TrackedRows


@pytest.mark.parametrize("kernels", [cpu, portable], ids=lambda kernels: kernels.TRAITS.name)
@pytest.mark.parametrize("shape", WIDE)
@pytest.mark.cpu
def test_tracked_rows_tally_as_a_full_pass_does(rng, kernels, shape):
    x, weight = wide(rng, shape, 600), rng.choice([1e-9, 1, 50], 600)
    full, tracked = KMeansRows(x, weight, cpu, int), TrackedRows(x, weight, kernels, int)
    centres = x[:7]
    for step in range(14):
        found, expected = tracked.tally(centres), full.tally(centres)
        assert_array_equal(tracked.labels, cdist(x, centres, "sqeuclidean").argmin(axis=1))
        assert_allclose(found.count, expected.count, rtol=1e-11)
        assert_allclose(found.second.sum(axis=1), expected.second.sum(axis=1), rtol=1e-10)
        centres = centres + expected.first / np.maximum(expected.count, 1e-300)[:, None]
        if step == 8:
            centres[1:3] = x[0], x[1] * 1e6


@pytest.mark.parametrize("numpy_engine", ["kernels"], indirect=True)
def test_updated_sums_leave_no_rounding_in_the_centres(numpy_engine, rng):
    x = np.hstack([np.eye(size)[rng.integers(0, size, 5000)] for size in (7, 5)])
    centres = ac.kmeans(x, 8).centers
    assert (centres.min(), centres.max()) == (0, 1)
