"""Each way of summing distances by group gives the same silhouette."""

import numpy as np
import pytest
from hard_tables import SHAPES, distances, wide
from numpy.testing import assert_allclose, assert_array_equal

import arrayclust as ac
from arrayclust.backend.arrays import to_host
from arrayclust.diagnostics.silhouette import group_sums


@pytest.mark.parametrize("shape", [*SHAPES, "sqeuclidean", "far squares", "wide"])
@pytest.mark.parametrize(("groups", "room"), [(3, 2**25), (40, 2**25), (140, 200)])
def test_each_way_of_summing_gives_the_silhouette(engine, monkeypatch, rng, shape, groups, room):
    monkeypatch.setattr(group_sums, "FEWEST_BY_COLUMNS", 3)
    monkeypatch.setattr(group_sums, "FEWEST_SORTED", 3)
    monkeypatch.setattr(group_sums, "MOST_KEPT_SUMS", room * 20)
    monkeypatch.setattr("arrayclust.backend.memory.CPU_TILE_CELLS", 2**12)
    if shape in ("far squares", "wide"):
        x = wide(rng, "tight and far", 150)
        d = ac.dist(x % 1e9 % 50 + 1e14, "sqeuclidean") if shape != "wide" else ac.dist(x)
    else:
        d = distances(rng, 150, shape)
    square, labels = to_host(d.square()), np.arange(150) % 3 + 3 * (np.arange(150) * groups // 450)
    own = labels[:, None] == np.unique(labels)
    sums, rest = square @ own, own @ own.sum(axis=0) - 1
    a, b = (
        sums[own] / np.maximum(rest, 1),
        np.where(own, np.inf, sums / own.sum(axis=0)).min(axis=1),
    )
    expected = np.divide(b - a, np.maximum(a, b), out=np.zeros(150), where=rest * (a + b) > 0)
    assert_allclose(to_host(ac.silhouette(engine.place(d), labels).widths), expected, atol=1e-11)


def test_the_first_of_tied_groups_is_the_neighbour(engine):
    x, labels = np.eye(3)[np.arange(900) % 3], np.arange(900) // 3 % 4
    for metric in ("euclidean", "sqeuclidean"):
        found = ac.silhouette(engine.asarray(x), labels, metric=metric)
        assert_array_equal(found.neighbors, labels == 0)
