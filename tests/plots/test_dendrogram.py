import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from numpy.testing import assert_allclose
from scipy.cluster.hierarchy import dendrogram

import arrayclust as ac
from arrayclust.plots.colours import colours_of, group_colour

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


def test_groups_are_numbered_and_one_can_be_drawn_alone(tree):
    labels = ac.cutree(tree, 3)
    assert sorted(texts(tree.plot(3).texts)) == ["0", "1", "2"]
    for group in range(3):
        ax, rows = tree.plot(3, group=group), tree.order[labels[tree.order] == group]
        assert texts(ax.get_xticklabels()) == list(tree.names[rows])
        assert len(ax.collections[0].get_segments()) == 2 * (len(rows) - 1)
    assert len(tree.plot(12, group=5).get_xticklabels()) == 1


def test_classes_colour_a_strip_under_the_leaves(tree):
    kinds = pd.Series(list("xyz") * 4, tree.names, name="kind")
    ax = tree.plot(classes=kinds)
    expected = colours_of(list("xyz"))[np.arange(12) % 3][tree.order]
    assert_allclose(ax.collections[1].get_facecolors()[:, :3], expected)
    assert texts(ax.get_legend().get_texts()) == ["kind", "x (4)", "y (4)", "z (4)"]
    with pytest.raises(ValueError, match="another order"):
        tree.plot(classes=kinds[::-1])


def test_a_summarys_widths_show_sizes(rng):
    x = np.r_[rng.normal(size=(900, 1)), 99 + rng.normal(size=(100, 1))]
    widths = ac.hclust(x, "ward").plot(max_leaves=2).collections[0].get_linewidths()
    assert max(widths) / min(widths) == pytest.approx(3)


def test_strays_do_not_crowd_out_the_groups(rng):
    x = np.r_[
        rng.normal(size=(600, 2)) + 9 * (np.arange(600) % 2)[:, None], 1e4 * rng.random((90, 2))
    ]
    ax = (tree := ac.hclust(x, "average")).plot(2, min_size=100)
    assert sorted(texts(ax.texts)) == ["0", "1"]
    assert ax.get_ylim()[1] < 30
    assert "90 strays are not drawn" in ax.get_xlabel()
    assert tree.predict(x, 2, min_size=100).tolist() == [0, 1] * 300 + [-1] * 90
