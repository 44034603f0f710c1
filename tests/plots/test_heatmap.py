"""Heatmaps of symmetric matrices, and of groups that are given."""

import numpy as np
import pandas as pd
import pytest
from drawn import cells, colour_bars, legend, texts
from numpy.testing import assert_allclose
from optional import optional

import arrayclust as ac
from arrayclust.plots.colours import group_colour

pl = optional("polars")
pytestmark = pytest.mark.usefixtures("figures")


@pytest.fixture
def items(rng):
    """Three scales of four items, the last two of which are reversed."""
    x = rng.normal(size=(200, 3))[:, np.arange(12) % 3] * np.repeat([1, -1], 6)
    return pd.DataFrame(x + rng.normal(size=(200, 12)), columns=[f"q{i}" for i in range(12)])


def assert_shows(ax, matrix, order):
    names = list(matrix.columns[order])
    assert texts(ax.get_xticklabels()) == texts(ax.get_yticklabels()) == names
    assert_allclose(cells(ax), matrix.loc[names, names], atol=1e-6)


def test_correlations_keep_their_values_and_one_order(items):
    r, order = items.corr(), ac.hclust(items.T, "ward", metric="correlation").order
    for given in (r, r.iloc[:, ::-1], r.astype("float32"), r.rename_axis("item").reset_index()):
        assert_shows(ax := ac.heatmap(given), r, order)
    assert colour_bars(ax)["correlation"].get_xlim() == (-1, 1)
    assert_shows(ac.heatmap(pl.DataFrame(r.to_dict("list"))), r, order)


def test_reversed_items_join_their_scale(items):
    tree = ac.hclust(items.T, "ward", metric="abs_correlation")
    assert ac.adjusted_rand_index(ac.cutree(tree, 3), np.arange(12) % 3) == 1
    assert_shows(ac.heatmap(items.corr(), 3, metric="abs_correlation"), items.corr(), tree.order)


def test_a_constant_variable_is_grey(items):
    drawn = cells(ac.heatmap(items.assign(same=1).corr()))
    assert (np.isnan(drawn).sum(), np.nansum(drawn.diagonal())) == (25, 12)


def test_distances_are_clustered_as_they_are(items):
    matrix = (distances := ac.dist(items.T, "manhattan")).to_frame()
    for given in (distances, matrix):
        assert_shows(ac.heatmap(given), matrix, ac.hclust(distances, "ward").order)
    assert cells(ac.heatmap(distances.condensed(), metric="precomputed")).shape == (12, 12)


def test_many_distances_are_averaged_without_their_matrix(rng):
    distances = ac.dist(rng.normal(size=(700, 2)))
    tree = ac.hclust(distances)
    lazy, whole = (cells(ac.heatmap(x, tree=tree)) for x in (distances, distances.square()))
    assert lazy.shape == (600, 600)
    assert_allclose(lazy, whole)


def test_other_square_tables(items):
    assert_shows(ac.heatmap(cov := items.cov()), cov, ac.hclust(cov, "ward").order)
    assert_allclose(cells(ac.heatmap(cov, scale="columns")).std(axis=0, ddof=1), 1)
    assert_allclose(cells(ac.heatmap(1e9 + items[:12])).std(axis=0, ddof=1), 1)
    graph = np.eye(9, k=1) + np.eye(9, k=-1)
    with pytest.raises(ValueError, match="Say what it is"):
        ac.heatmap(graph)
    assert cells(ac.heatmap(graph, metric="euclidean")).sum() == 16


def test_given_groups_are_drawn_one_by_one(items):
    table = items[:30].assign(q0=np.geomspace(1, 1e4, 30))
    fit = ac.kmeans(table, 3, standardize="log")
    for ax in (ac.heatmap(table, labels=fit.labels), ac.heatmap(table, fit, column_tree=False)):
        rows = list(map(int, texts(ax.get_yticklabels())))
        assert fit.labels[rows].tolist() == sorted(fit.labels)
        assert legend(ax)[f"2 ({fit.sizes[2]:g})"] == group_colour(2)
    assert_allclose(cells(ax), ac.scale(table, "log").iloc[rows])
    assert cells(ac.heatmap(table[["q1", "q2"]], fit)).shape == (30, 2)
    ax = ac.heatmap(table, fit, tree=(tree := ac.hclust(table)))
    assert texts(ax.get_yticklabels()) == list(map(str, tree.order))
