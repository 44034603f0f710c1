"""Wide rows whose matrix does not fit: small clusters are searched through their rows' lists."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import linkage

import arrayclust as ac
from arrayclust.hierarchy.clusters import row_lists

pytestmark = pytest.mark.cpu
# Room for a tenth of the matrix.
LIMIT = 8 * 1000**2 // 10


def topics(rng):
    return rng.normal(size=(60, 40))[np.arange(1000) % 60] + rng.normal(size=(1000, 40))


@pytest.fixture
def searches(calls, monkeypatch):
    # A small table would repay measuring only very few pairs on their own.
    monkeypatch.setattr(row_lists, "LONE_PAIR", 1)
    return calls(row_lists.RowLists, "nearest")


@pytest.mark.parametrize("method", ["average", "weighted", "complete"])
def test_the_lists_decide_most_searches_and_change_no_merge(rng, searches, method):
    x = topics(rng)
    tree = ac.hclust(x, method, memory_limit=LIMIT)
    assert_allclose(tree.linkage, linkage(x, method), rtol=1e-11)
    is_decided = np.concatenate([height < np.inf for _, height in searches])
    assert 0.6 < is_decided.mean() < 1


def test_weights_count_in_the_bound(rng, searches):
    x, weight = topics(rng), rng.lognormal(0, 2, 1000)
    tree = ac.hclust(x, "average", sample_weight=weight, memory_limit=LIMIT)
    assert searches
    assert_allclose(tree.linkage, ac.hclust(x, "average", sample_weight=weight).linkage, rtol=1e-11)


def test_ties_go_to_the_first_row(rng, searches):
    x = (topics(rng) > 0) + 0.0
    tree = ac.hclust(x, "complete", memory_limit=LIMIT)
    assert searches
    assert_array_equal(tree.linkage, ac.hclust(x, "complete").linkage)
