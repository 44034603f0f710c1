"""Rows in float16 bound their true distances from both sides."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from arrayclust.kernels.rounding import SMALLEST_HALF, Rounding


@pytest.mark.parametrize("width", [1, 2, 40])
def test_distances_lie_between_their_bounds(rng, width):
    # From rows that vanish in float16 to rows that overflow it, each with a near copy.
    x = rng.normal(size=(150, width)) * np.geomspace(1e-7, 1e6, 150)[:, None]
    x = np.vstack([x, x * (1 + rng.normal(size=x.shape) * rng.choice([1e-5, 1e-3, 0.1], (150, 1)))])
    sketch, slack, rounding = Rounding(np.zeros(width), 1.0, width, in_half=True).rounded(x)
    rows, floors = sketch.rows.astype(float), sketch.floors.astype(float)
    value, exact = floors + floors[:, None] - 2 * rows @ rows.T, cdist(x, x, "sqeuclidean")
    assert (value * rounding.low <= exact).all()
    assert ((value + 2 * (slack + slack[:, None])) * rounding.high >= exact).all()
    assert np.abs(rows[rows != 0]).min() >= SMALLEST_HALF


def test_the_bound_is_close_for_ordinary_rows(rng):
    x = 1e9 + rng.normal(size=(100, 384))
    sketch = Rounding.of(x, 384, in_half=True).rounded(x).sketch
    rows = sketch.rows.astype(float)
    low = (sketch.floors + sketch.floors[:, None] - 2 * rows @ rows.T) * sketch.scale
    apart = ~np.eye(100, dtype=bool)
    assert (low[apart] > 0.998 * cdist(x, x, "sqeuclidean")[apart]).all()
