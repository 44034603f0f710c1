"""Distances from matrix products keep their digits."""

import pytest
from hard_tables import WIDE, wide
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import arrayclust as ac
from arrayclust.backend.arrays import to_host
from arrayclust.distance import tiles
from arrayclust.kernels import portable


@pytest.mark.parametrize("shape", WIDE)
def test_products_keep_every_distance_to_its_digits(engine, rng, shape):
    x = wide(rng, shape)
    space = ac.dist(engine.asarray(x)).reader().space
    found = space.to_distances(tiles.tiles_of(space, portable, 1)(slice(0, 70), slice(9, 130)))
    assert_allclose(to_host(found), cdist(x[:70], x[9:]), rtol=1e-13 * (shape != "whole"))
