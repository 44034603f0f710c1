import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from numpy.testing import assert_allclose
from scipy.cluster.hierarchy import dendrogram

import arrayclust as ac
from arrayclust.plots.style import group_colour

pytestmark = pytest.mark.usefixtures("figures")


@pytest.fixture
def tree(rng):
    return ac.hclust(pd.DataFrame(rng.normal(size=(12, 2)), index=list("abcdefghijkl")), "average")


def texts(labels):
    return [label.get_text() for label in labels]


def test_the_corners_are_scipys(tree):
    theirs = dendrogram(tree.linkage, no_plot=True)
    expected = np.column_stack([(np.ravel(theirs["icoord"]) - 5) / 10, np.ravel(theirs["dcoord"])])
    ours = np.concatenate([line[:2] for line in tree.plot().collections[0].get_segments()])
    assert_allclose(np.unique(ours, axis=0), np.unique(expected, axis=0))


@pytest.mark.parametrize("orientation", ["top", "bottom", "left", "right", "horizontal"])
def test_names_colours_and_the_line(tree, orientation):
    ax = tree.plot(3, orientation=orientation)
    upright = orientation in ("top", "bottom")
    labels = ax.get_xticklabels() if upright else ax.get_yticklabels()
    assert texts(labels) == list(tree.names[tree.order])
    expected = [group_colour(label) for label in ac.cutree(tree, 3)[tree.order]]
    assert [to_rgb(label.get_color()) for label in labels] == expected
    assert tree.heights[-3] < ax.lines[0].get_xydata()[0, int(upright)] < tree.heights[-2]


def test_draws_on_given_axes_at_a_given_height(tree, figures):
    ax = figures.subplots()[1]
    assert tree.plot(height=0.9, ax=ax, names=range(100, 112)) is ax
    assert ax.lines[0].get_ydata()[0] == 0.9
    assert texts(ax.get_xticklabels()) == [str(100 + row) for row in tree.order]


def test_a_large_tree_shows_its_top_with_every_row_counted(rng):
    ax = ac.hclust(rng.normal(size=(1000, 2)), "ward").plot(k=4)
    labels = texts(ax.get_xticklabels())
    assert len(labels) == 40
    assert sum(int(text[1:-1]) if text[0] == "(" else 1 for text in labels) == 1000


def test_names_stay_text():
    names = [r"$\broken{$", "$5 to $6", "<b>x</b>"]
    ax = ac.hclust(pd.DataFrame({"x": [1, 2, 4]}, index=names)).plot()
    ax.figure.savefig(io.BytesIO())
    assert sorted(texts(ax.get_xticklabels())) == sorted(names)
    assert not any(label.get_parse_math() for label in ax.get_xticklabels())


@pytest.mark.parametrize(
    "options", [{"orientation": "up"}, {"names": ["a"]}, {"k": 13}, {"k": 2, "height": 1}]
)
def test_bad_arguments_leave_no_figure(tree, figures, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        tree.plot(**options)
    assert not figures.get_fignums()
