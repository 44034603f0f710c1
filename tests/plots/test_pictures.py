"""Heatmaps, scatter plots and biplots; and the colours that all the pictures share."""

import io

import numpy as np
import pandas as pd
import pytest
from drawn import by_first, cells, colour_bars, dots, legend, texts
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist

import arrayclust as ac
from arrayclust.plots.colours import NO_GROUP, colours_of, group_colour

pytestmark = pytest.mark.usefixtures("figures")

BAD = r"_$\bad{$"


@pytest.fixture
def table(rng):
    x = rng.normal(size=(45, 4)) + 6 * np.eye(4)[np.arange(45) % 3]
    return pd.DataFrame(x * [1, 2, 3, 4], [f"r{i}" for i in range(45)], [BAD, "b", "c", "d"])


def test_no_two_groups_share_a_colour():
    colours = colours_of(range(-1, 500))
    assert pdist(colours[:41]).min() > 0.08
    assert pdist(colours).min() > 0
    assert tuple(colours[0]) == NO_GROUP
    assert pdist(np.vstack([colours[:10], colours_of(list("abcdefghi"))])).min() > 0.05


def test_a_group_has_one_colour_in_every_picture(table):
    table.iloc[0] = 99
    labels = ac.cutree(tree := ac.hclust(table, "average"), 3, min_size=5)
    expected = {f"{g} ({np.sum(labels == g)})": group_colour(g) for g in range(-1, 3)}
    for ax in (
        tree.plot(3, min_size=5),
        ac.heatmap(table, 3, tree=tree, min_size=5),
        ac.scatter(table, labels),
        ac.pca(table).plot("scores", labels=labels),
    ):
        assert expected.items() <= legend(ax).items()
    bars = ac.silhouette(table, labels).plot().collections[0].get_facecolors()
    assert_array_equal(bars[:, :3], list(expected.values()))


def test_a_heatmap_is_the_table_in_the_trees_orders(table):
    ax = ac.heatmap(table, 3, classes={BAD: [BAD, "y", None] * 15}, column_classes=list("ppqq"))
    ax.figure.savefig(io.BytesIO())
    scaled = ac.scale(table)
    ordered = scaled.iloc[ac.hclust(table, "ward").order, ac.hclust(scaled.T, "ward").order]
    assert_allclose(cells(ax), ordered)
    assert texts(ax.get_yticklabels()) == list(ordered.index)
    assert texts(ax.get_xticklabels()) == list(ordered.columns)
    assert {BAD, f"{BAD} (15)", "missing (15)", "q (2)"} <= set(legend(ax))


def test_a_large_heatmap_averages_within_groups(rng):
    x = rng.normal(size=(5000, 3)) + 50 * (np.arange(5000) < 2)[:, None]
    x[7::9, 1] = np.nan
    ax = ac.heatmap(x, 2, scale=None, column_tree=False)
    heights = np.diff(ax.collections[0].get_coordinates()[:, 0, 1])
    assert len(heights) <= 601
    assert heights @ cells(ax)[:, 0] == pytest.approx(x[:, 0].sum())
    assert cells(ax)[:, 0].max() == pytest.approx(x[:2, 0].mean())
    assert "5,000 rows, averaged" in ax.get_ylabel()


def test_heatmaps_of_other_tables(table):
    by_row = cells(ac.heatmap(table, scale="rows", metric="correlation", column_k=2))
    assert_allclose(by_row.std(axis=1, ddof=1), 1)
    mixed = ac.heatmap(table.assign(kind=list("xyz") * 15), standardize=True)
    assert (cells(mixed).shape, "z (15)" in legend(mixed)) == ((45, 4), True)
    answers = ac.heatmap({"q": list("xyz") * 5}, column_tree=False, scale=None)
    assert texts(answers.get_xticklabels()) == ["q = x", "q = y", "q = z"]
    assert cells(answers).sum() == 15
    assert cells(ac.heatmap([[1.0], [1.0]])).tolist() == [[0], [0]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 99}, "only 45 rows"),
        ({"classes": [1, 2]}, "needs 45"),
        ({"k": 2, "labels": [0] * 45}, "not both"),
        ({"k": [0] * 45, "labels": [0] * 45}, "twice"),
        ({"k": np.arange(45) / 7}, "as classes="),
        ({"scale": "both"}, "scale"),
        ({"cmap": "no such"}, "no such"),
        ({"column_k": 2, "column_tree": False}, "there is none"),
        ({"tree": ac.Tree.from_linkage([[0, 1, 1, 2]])}, "2 leaves"),
    ],
)
def test_a_refused_heatmap_leaves_no_figure(table, figures, options, message):
    with pytest.raises(ValueError, match=message):
        ac.heatmap(table, **options)
    assert not figures.get_fignums()


def test_a_tree_of_rows_in_another_order_is_refused(table):
    with pytest.raises(ValueError, match="another order"):
        ac.heatmap(table.iloc[::-1], tree=ac.hclust(table))


def test_scatter_shows_the_components_of_the_fits_scaling(table):
    fit = ac.kmeans(table, 3, standardize=True)
    ax, pcs = ac.scatter(table.assign(other="x"), fit), ac.pca(table, 2, standardize=True)
    assert_allclose(by_first(dots(ax)), by_first(pcs.scores))
    assert ax.get_xlabel() == f"PC1 ({pcs.shares[0]:.0%})"
    colours = ax.collections[0].get_facecolors()[np.argsort(dots(ax)[:, 0]), :3]
    assert_array_equal(colours, colours_of([0, 1, 2])[fit.labels[np.argsort(pcs.scores[:, 0])]])
    assert sorted(texts(ax.texts)) == ["0", "1", "2"]


@pytest.mark.parametrize("n", [40, 1300])
def test_coordinates_keep_distances_that_lie_in_a_plane(rng, n):
    given = pdist(1e5 * rng.normal(size=(n, 2)) * [3, 1])
    assert_allclose(np.sort(pdist(dots(ac.scatter(ac.precomputed(given))))), np.sort(given), 1e-6)


def test_scatter_of_a_mixed_table_parts_its_groups(table):
    mixed = table.assign(kind=list("xyz") * 15).mask(lambda frame: frame == frame.iloc[0, 1])
    ax = ac.scatter(mixed, mixed["kind"])
    colours = [str(colour) for colour in ax.collections[0].get_facecolors()]
    assert ac.silhouette(dots(ax), colours).mean > 0.8
    assert ax.get_title() == "gower distance"


def test_scatter_on_columns(table):
    table = table.assign(kind=[BAD, "y", None] * 15, day=pd.date_range("2020", periods=45))
    ax = ac.scatter(table, table["kind"], columns=[BAD, "c"])
    assert_allclose(by_first(dots(ax)), by_first(table[[BAD, "c"]].to_numpy()))
    ax = ac.scatter(table, columns=["day", "kind"])
    ax.figure.savefig(io.BytesIO())
    assert (texts(ax.get_yticklabels()), len(dots(ax))) == ([BAD, "y"], 30)
    assert ax.get_title() == "15 left out for missing values"
    assert ac.scatter(table[["b", "c"]]).get_ylabel() == "c"
    with pytest.raises(ValueError, match="no column 'e'"):
        ac.scatter(table, columns=["b", "e"])


def test_a_sample_keeps_small_groups_and_says_so(rng):
    ax = ac.scatter(rng.normal(size=(50_000, 3)), (np.arange(50_000) < 4) * 1, max_rows=500)
    colours = ax.collections[0].get_facecolors()[:, :3]
    assert (colours == group_colour(1)).all(axis=1).sum() == 4
    assert f"sample of {len(colours)} of the 50,000 rows" in ax.get_title()


def test_a_biplot(table):
    ax = (pcs := ac.pca(table)).plot("biplot", components=(1, 3))
    ax.figure.savefig(io.BytesIO())
    assert_allclose(by_first(dots(ax)), by_first(pcs.scores[:, [0, 2]]))
    ends = {text.get_text(): text.xy for text in ax.texts}
    ratios = [ends[name] for name in table] / (pcs.loadings * pcs.variances**0.5)[:, [0, 2]]
    assert_allclose(ratios, ratios[0, 0])
    with pytest.raises(ValueError, match="from 1 to 4"):
        pcs.plot("scores", components=(1, 5))


def test_wide_loadings_show_each_components_largest(rng):
    x = rng.normal(size=(50, 1)) * np.r_[np.full(300, 5), np.zeros(100)] + rng.normal(
        size=(50, 400)
    )
    x[:, 300:] += 6 * rng.normal(size=(50, 1)) * (np.arange(100) < 50)
    shown = texts((pcs := ac.pca(x, 2)).plot("loadings")[-1].get_xticklabels())
    assert set(map(str, np.argsort(-abs(pcs.loadings), axis=0)[:20].flat)) == set(shown)


def test_which_numbers_are_groups(table):
    many = legend(ac.scatter(table, np.arange(45) % 40 + 1))
    assert many["1 (2)"] == group_colour(1)
    years = legend(ac.scatter(table, 2007 + np.arange(45) % 3))
    assert years["2009 (15)"] == tuple(colours_of(["2007", "2008", "2009"])[2])


@pytest.mark.parametrize(
    "names", [["Adelie", "Chinstrap", "Gentoo"], [0, 1, 2], [2007, 2008, 2009]]
)
def test_a_class_has_one_colour_in_every_picture(table, names):
    kind, tree = pd.Series(names * 15, table.index, name="kind"), ac.hclust(table)
    expected = {f"{name} (15)": legend(ac.scatter(table, kind))[f"{name} (15)"] for name in names}
    assert len(set(expected.values())) == 3
    strips = {"other": list("pqrst") * 9, "kind": kind}
    for ax in (tree.plot(classes=strips), ac.heatmap(table, 2, classes=strips)):
        assert expected.items() <= legend(ax).items()
    later = kind != names[0]
    assert list(expected.items())[1] in legend(ac.scatter(table[later], kind[later])).items()


def test_classes_never_share_a_colour_and_their_order_does_not_matter():
    names = [f"class {i}" for i in range(40)]
    assert pdist(colours_of(names)).min() > 0.08
    assert_array_equal(colours_of(names[::-1])[::-1], colours_of(names))


def test_a_measurement_gets_a_colour_scale(table, figures):
    age = pd.Series(np.r_[np.nan, np.arange(1.0, 45)], table.index, name=BAD)
    ax = ac.heatmap(table, classes=age, tree=(tree := ac.hclust(table)))
    ax.figure.savefig(io.BytesIO())
    assert colour_bars(ax)[BAD].get_xlim() == (1, 44)
    expected = figures.get_cmap("plasma")((age.to_numpy() - 1) / 43)[:, :3]
    expected[0] = NO_GROUP
    assert_allclose(ax.figure.axes[2].collections[0].get_facecolors()[:, :3], expected[tree.order])
    days = pd.date_range("2020", periods=45)
    bars = colour_bars(tree.plot(classes={"day": days, "spend": 1.3 ** np.arange(45)}))
    assert [bars[name].get_xscale() for name in ("day", "spend")] == ["linear", "log"]
    ax = ac.scatter(table, table["b"], columns=["b", "c"])
    shades = ax.collections[0].get_facecolors()[np.argsort(dots(ax)[:, 0]), :3]
    assert_allclose(shades[[0, -1]], expected[[1, -1]])


@pytest.mark.parametrize(
    ("values", "has_scale"),
    [(np.arange(45) % 27, False), (np.arange(45) % 12 + 20, True), (np.arange(45) % 3 / 2, True)],
)
def test_which_annotations_are_measurements(table, values, has_scale):
    assert bool(colour_bars(ac.hclust(table).plot(classes=values))) == has_scale


def test_scatter_leaves_out_and_counts_empty_rows(table):
    whole = dots(ac.scatter(table.iloc[2:]))
    table.iloc[:2] = np.nan
    ax = ac.scatter(table)
    assert_allclose(np.sort(pdist(dots(ax))), np.sort(pdist(whole)))
    assert "2 left out" in ax.get_title()
