import io
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optional import optional

import arrayclust as ac

pl = optional("polars")


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_profile(library):
    days = pd.to_datetime(["2020-01-01", "2020-01-05", "2020-01-03", "2021-01-01"]).to_numpy()
    frame = library({"n": [1, None, 3, None], "kind": ["y", "x", "y", None], "day": days})
    found = ac.profile(frame, [5, 5, 5, -1])
    assert (found.groups, list(found.sizes), found.commonest) == (
        [-1, 5],
        [1, 3],
        {"kind": [None, "y"]},
    )
    assert_array_equal(found.means["n"], [np.nan, 2])
    assert_array_equal(found.means["day"], days[[3, 2]])
    assert found.to_frame().loc[5, "kind share"] == pytest.approx(2 / 3)
    assert_array_equal(found.missing["n"], [1, 1 - 2 / 3])
    assert found.spreads["day"][1] == np.timedelta64(2, "D")
    assert found.to_frame(full=True).loc["overall", "day median"] == pd.Timestamp("2020-01-04")
    assert found.to_frame("polars", full=True)["cluster"].to_list() == ["-1", "5", "overall"]
    assert repr(found).splitlines()[7].split() == ["kind", "=", "y", "-", "67%", "67%"]


def test_profile_of_an_array(engine):
    found = ac.profile(engine.asarray([[1.0], [2], [6]]), engine.asarray([1, 0, 1]))
    assert_array_equal(found.means[0], [2, 3.5])


def test_profile_by_a_column_of_the_table():
    months = np.array(["2020-01-01", "2020-04-01", "2020-01-01"], dtype="datetime64[s]")
    found = ac.profile(pd.DataFrame({"cluster": [0, 1, 0], "rows": [1, 2, 3]}), months)
    assert_array_equal(found.groups, months[:2])
    assert found.to_frame().to_dict("list") == {"rows_": [2, 1], "cluster": [0, 1], "rows": [2, 2]}


@pytest.mark.parametrize("groups", [3, 150])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_statistics_are_those_of_pandas(engine, rng, groups, is_weighted):
    x = np.round(rng.normal(size=(900, 3)), 1) * [1, 1e-200, 1] + [0, 0, 1.7e9]
    x[rng.random(x.shape) < 0.1] = np.nan
    labels, weight = np.arange(900) % groups, rng.integers(1, 4 if is_weighted else 2, 900)
    found = ac.profile(engine.asarray(x), labels, sample_weight=weight if is_weighted else None)
    units = [1, 1e-200, 1]
    repeated = pd.DataFrame(np.repeat(x / units, weight, axis=0))
    for part, by in ((found, np.repeat(labels, weight)), (found.overall, [0] * len(repeated))):
        grouped = repeated.groupby(np.array(by))
        assert_array_equal(part.sizes, grouped.size())
        for name, ours in {"mean": part.means, "median": part.medians, "std": part.spreads}.items():
            expected = grouped.agg(name).fillna(0) if name == "std" else grouped.agg(name)
            assert_allclose(pd.DataFrame(ours) / units, expected, rtol=1e-12, atol=1e-6)


@pytest.fixture
def people(rng):
    group = np.arange(300) % 3
    return pd.DataFrame(
        {
            "age": rng.normal(40, 3, 300) + 20 * (group == 1),
            "income": rng.normal(5e4, 1e4, 300),
            "home": np.where(group == 2, "own", rng.choice(["rent", "own"], 300, p=[0.9, 0.1])),
            "flat": 0.1,
        },
        index=[f"p{i}" for i in range(300)],
    ), group


def test_shares_and_what_sets_groups_apart(people):
    table, group = people
    found = ac.profile(table, group)
    expected = pd.crosstab(group, table["home"].to_numpy(), normalize="index")
    assert_allclose(pd.DataFrame(found.level_shares["home"]), expected)
    leading = {label: traits[0] for label, traits in found.distinctive().items()}
    assert (leading[1][:2], leading[2][:2]) == (("age", None), ("home", "own"))
    assert leading[1][2] == pytest.approx(ac.scale(table)["age"][group == 1].mean())
    assert "flat" not in str(found.distinctive(9))
    assert "1: high age" in repr(found)


@pytest.mark.parametrize("standardize", [False, "range"])
def test_a_typical_row_is_nearest_to_the_centre_as_clustered(people, standardize):
    table, numbers = people[0], people[0][["age", "income"]]
    fit = ac.kmeans(numbers, 3, standardize=standardize)
    distances = ac.dist(numbers, standardize=standardize).against(fit.centers)
    found = ac.profile(table, fit)
    assert_array_equal(found.typical_rows, distances.argmin(axis=1))
    assert found.typical_names == [f"p{row}" for row in found.typical_rows]
    medoids = ac.pam(table, 3)
    assert_array_equal(ac.profile(table, medoids).typical_rows, medoids.medoids)


def test_a_typical_row_has_the_usual_level_and_no_gaps():
    table = [[None, None], [2, "b"], [2.1, "a"], [1, "a"], [3, "a"]]
    assert ac.profile(table, [0] * 5).typical_rows.tolist() == [2]


def test_identifiers_keep_the_commonest_levels():
    ids = pd.Series([f"id{i}" for i in range(5000)] + ["id4999"], dtype="category", name="id")
    found = ac.profile(ids, np.arange(5001) // 2)
    assert len(found.level_shares["id"]) == 1000
    assert found.level_shares["id"]["id4999"][-1] == 1
    assert found.commonest["id"][2400] == "id4800"
    assert found.to_frame(full=True).columns.tolist() == ["rows"]


def test_the_plot(people, figures):
    table = people[0].rename(columns={"age": r"$\bad{$"})
    ax = (found := ac.profile(table, people[1])).plot()
    ax.figure.savefig(io.BytesIO())
    assert_allclose(ax.images[0].get_array()[0], [*found.differences[r"$\bad{$"], 0])
    assert "100%" in [text.get_text() for text in ax.texts]


def test_printed_figures_tell_the_groups_apart():
    waits = np.array([1, 3, 7, 9], "timedelta64[s]")
    table = {
        "year": [2007, 2007, 2008, 2008],
        "lat": [40.7101, 40.7102, 40.7139, 40.714],
        "wait": waits,
    }
    text = repr(ac.profile(table, [0, 0, 1, 1]))
    assert all(
        part in text for part in ("2008 against 2007.5", "40.71395 against 40.71205", "8 seconds")
    )


def test_missing_values_can_set_a_group_apart():
    found = ac.profile({"a": [1, 2, 3, 2, *[None] * 4], "b": [1, 2] * 4}, [0] * 4 + [1] * 4)
    assert found.distinctive()[1] == [("a", "(missing)", 1.0)]
    assert "a missing (100% against 50%)" in repr(found)


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_any_labels_and_levels_go_into_any_frame(library):
    table = pd.DataFrame({"band": pd.cut(range(6), 2)})
    assert len(ac.profile(table, [1, 1, "a", "a", 2, 2]).to_frame(library)) == 3
    assert len(ac.silhouette(table, table["band"]).to_frame(library)) == 6


def test_a_trait_counts_by_the_values_that_are_known(rng):
    table, group = {"age": ["young"] * 90 + ["old"] * 11 + [None] * 99}, [0] * 100 + [1] * 100
    for weights in (None, rng.uniform(2000, 3000, 200)):
        traits = ac.profile(table, group, sample_weight=weights).distinctive()[1]
        assert [trait[:2] for trait in traits] == [("age", "(missing)")]
    one = ac.profile({"a": [*range(10), 50, *[None] * 9]}, np.arange(20) // 10).distinctive()[1]
    assert [trait[:2] for trait in one] == [("a", "(missing)")]


def test_a_question_put_to_a_fair_sample_still_sets_groups_apart(rng):
    group = np.arange(4000) % 2
    asked = np.where(np.arange(4000) < 400, group + rng.normal(size=4000), np.nan)
    assert [trait[:2] for trait in ac.profile(asked, group).distinctive()[1]] == [(0, None)]


@pytest.mark.parametrize("count", [10, 11])
def test_every_group_is_named(count, figures):
    names = [f"g{i:02}" for i in range(count)]
    found = ac.profile({"x": np.arange(count) / 2}, names)
    tables, sentences = repr(found).split("What sets each group apart")
    assert re.findall(r"g\d\d", tables) == re.findall(r"g\d\d", sentences) == names
    assert re.findall(r"<th>(g\d\d)", found._repr_html_()) == names
    means = [line.split()[1:-1] for line in tables.splitlines() if line.startswith("  x ")]
    assert_array_equal(np.concatenate(means).astype(float), found.means["x"])
    assert [label.get_text()[:3] for label in found.plot().get_xticklabels()[:-1]] == names


def test_very_many_groups_get_a_line_each(figures):
    found = ac.profile({"x": np.arange(90) / 2}, np.arange(90) // 2)
    assert re.findall(r"(\d+) \(2\): ", repr(found)) == list(map(str, range(45)))
    assert len(found.plot().get_xticklabels()) == 46


def test_lines_that_are_left_out_are_counted(rng):
    assert "and 5 more lines" in repr(ac.profile(rng.random((4, 45)), [0, 0, 1, 1]))


def test_an_ordered_item_is_one_line(figures):
    scale, labels = ["never", "seldom", "often", "always"], [0, 0, 0, 1, 1, 1]
    table = pd.DataFrame(
        {
            "q": pd.Categorical.from_codes([0, 0, 2, 3, 3, -1], scale, ordered=True),
            "mark": pd.Categorical([0, 0, 0, 10, 5, 0], ordered=True),
        }
    )
    found = ac.profile(table, labels)
    assert_allclose([found.means["q"], found.means["mark"]], [[5 / 3, 4], [0, 5]])
    assert found.distinctive(1)[0][0][:2] == ("q", None)
    assert "high q (4 against 2.6; most often always)" in repr(found)
    assert " = " not in repr(found)
    drawn = [label.get_text() for label in found.plot().get_yticklabels()]
    assert drawn == ["q (1 never to 4 always)", "q missing", "mark"]
    assert found.to_frame()["q"].tolist() == ["never", "always"]
    assert_array_equal(found.level_shares["q"]["always"], [0, 1])


ROW = np.arange(400)


@pytest.mark.parametrize(
    "values",
    [
        [f"{'Good' if i % 2 else 'good'} for {i // 2}" for i in ROW],
        [f"{i:06}" for i in ROW],
        [f"customer {i // 4}" for i in ROW],
        ["none" if i < 280 else f"the parcel was late by {i % 40} days" for i in ROW],
        1000 + 3 * ROW,
    ],
    ids=["respelt", "digits", "repeated", "phrases", "numbers"],
)
def test_free_text_and_identifiers_are_never_traits(values):
    found = ac.profile({"id": values, "x": ROW // 200}, ROW // 200)
    assert found.identifiers == ["id"]
    assert {trait[0] for traits in found.distinctive(9).values() for trait in traits} == {"x"}
    assert "id = " not in repr(found)


@pytest.mark.parametrize(
    "values",
    [
        ["Paris" if i < 150 else f"town {i % 120}" for i in ROW],
        [f"I would say that it is {'good' if i < 200 else 'bad'}" for i in ROW],
        [f"the general hospital of town {i // 25}" for i in range(800)],
        ROW**2 * 7,
        ROW // 2,
        np.arange(1850, 2050),
    ],
    ids=["towns", "long answers", "long names", "amounts", "counts", "years"],
)
def test_columns_that_resemble_them_still_are(values):
    assert ac.profile(
        {"x": values}, np.arange(len(values)) // min(200, len(values) // 2)
    ).distinctive()[0]


def test_many_levels_that_each_recur_often_are_no_identifiers():
    state = np.arange(960) // 20
    assert not ac.profile({"state": [f"state {i}" for i in state]}, state // 16).identifiers


def test_one_of_many_rare_levels_is_no_trait():
    found = ac.profile({"x": ["none" if i % 3 else f"word{i}" for i in ROW]}, ROW < 30)
    assert (found.identifiers, found.distinctive()[True]) == ([], [])


def test_stock_answers_come_last():
    found = ac.profile({"text": ["none", *"abcd", "none", "e"]}, [0] * 5 + [1] * 2)
    assert found.examples["text"] == [["a", "b", "c"], ["e", "none"]]


def test_amounts_as_text_are_no_identifiers():
    with pytest.raises(TypeError, match="numbers as text"):
        ac.profile({"price": [f"{i},000.50" for i in range(1, 31)]}, [0] * 30)


def test_the_texts_are_those_of_the_most_typical_rows():
    table = {"x": [9, 5, 4.5, 0, 5.1, 6, 5, 70], "text": [*"abcd", "<b>", "f", None, None]}
    found = ac.profile(table, [0] * 7 + [1])
    assert found.examples == {"text": [["b", "<b>", "c"], []]}
    assert '0: "b", "<b>", "c"' in repr(found)
    assert "&lt;b&gt;" in found._repr_html_()
    medoids = ac.pam({"x": table["x"]}, 2)
    assert ["b", "<b>", "c"] in ac.profile({"text": table["text"]}, medoids).examples["text"]
