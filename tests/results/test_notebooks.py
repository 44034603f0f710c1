"""Results in a notebook: HTML views, frames with the rows' names, and dicts as new rows."""

import datetime as dt
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from optional import optional

import arrayclust as ac

pl = optional("polars")

EVIL = '<script>"x"&'
STEP = np.arange(30)
NUMBERS = pd.DataFrame(
    {EVIL: STEP % 2 * 50 + np.sin(STEP), "b": np.cos(STEP**2)}, index=[f"{EVIL}{i}" for i in STEP]
)
MIXED = NUMBERS.assign(kind=[EVIL, "y", "y"] * 10)
BY_ROW = {
    "tree": lambda x, **options: ac.hclust(x, **options),
    "distances": lambda x, **options: ac.dist(x, **options),
    "kmeans": lambda x, **options: ac.kmeans(x, 2, **options),
    "pam": lambda x, **options: ac.pam(x, 2, **options),
    "mclust": lambda x, **options: ac.mclust(x, 2, models="VII", **options),
    "silhouette": lambda x, **options: ac.silhouette(x, [EVIL, "b"] * 15, **options),
}
SCALED = BY_ROW | {
    "pca": ac.pca,
    "elbow": lambda x, **options: ac.elbow(x, [1, 2], n_init=1, **options),
    "choose_k": lambda x, **options: ac.choose_k(x, [1, 2], **options),
    "stability": lambda x, **options: ac.stability(x, 2, n_resamples=1, **options),
}
ALL = SCALED | {
    "gower": lambda _: ac.gower(MIXED),
    "mixed mclust": lambda _: ac.mclust(MIXED, 2, models="VII"),
    "profile": lambda _: ac.profile(MIXED, [EVIL, "b"] * 15),
    "dominance": ac.dominant_variables,
    "comparison": lambda x: ac.compare_backends(ac.hclust, x, backends="numpy"),
}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.words = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, text):
        self.words += text.split()


@pytest.mark.parametrize("name", ALL)
def test_html_has_what_prints_and_users_text_stays_text(name):
    page = Page((result := ALL[name](NUMBERS))._repr_html_())
    assert page.words == repr(result).split()
    assert page.tags <= {"div", "p", "b", "table", "thead", "tbody", "tr", "th", "td"}
    assert len(result.to_frame()) == len(result.to_frame("polars")) > 0


def test_views_stay_small(rng):
    x = rng.normal(size=(300, 500))
    for result in (ac.kmeans(x, 60, n_init=1), ac.pca(x), ac.profile(x, np.arange(300) // 3)):
        assert len(result._repr_html_()) < 15_000


@pytest.mark.parametrize("name", SCALED)
def test_a_scaled_result_says_so(name):
    for standardize in (False, "range"):
        result = SCALED[name](NUMBERS, standardize=standardize)
        assert result.standardized == ("standardized" in repr(result)) == bool(standardize)


def test_balanced_gower_counts_as_scaled():
    assert "standardized" in repr(ac.hclust(MIXED, standardize=True))
    assert not ac.gower(MIXED, ranges="robust").standardized


@pytest.mark.parametrize("name", [*BY_ROW, "scores"])
@pytest.mark.parametrize(
    "index",
    [NUMBERS.index, STEP[::-1], pd.date_range("2020", periods=30), [STEP // 2, STEP % 2]],
    ids=["text", "numbers", "dates", "pairs"],
)
def test_frames_have_the_rows_names(name, index):
    table = NUMBERS.set_axis(index)
    result, options = (
        (ac.pca(table), {"what": name}) if name == "scores" else (BY_ROW[name](table), {})
    )
    assert result.to_frame(**options).index.equals(table.index)
    assert result.to_frame("polars", **options)["row"].n_unique() == 30


def test_the_frames_hold_the_answers():
    tree, fit = ac.hclust(NUMBERS), ac.mclust(NUMBERS, 2, noise=[0], models="VII")
    frame = tree.to_frame(k=[2, 3])
    assert_array_equal(frame[["cluster 2", "cluster 3"]], ac.cutree(tree, [2, 3]))
    assert_array_equal(np.argsort(frame["position"]), tree.order)
    assert_array_equal(fit.to_frame().filter(like="probability"), fit.probabilities)
    assert fit.to_frame().columns[-1] == "probability noise"
    with pytest.raises(ValueError, match="library"):
        tree.to_frame(3 * "x")


@pytest.mark.parametrize("name", ["tree", "kmeans", "pam", "mclust"])
def test_predict_takes_dicts(name):
    table = NUMBERS if name == "kmeans" else MIXED
    fit = BY_ROW[name](table)
    predict = (lambda rows: fit.predict(rows, 2)) if name == "tree" else fit.predict
    expected, other = predict(table), table.iloc[:, ::-1].assign(note=[object()] * 30)
    assert_array_equal(predict(other.to_dict("list")), expected)
    assert_array_equal(predict(other.to_dict("records")), expected)
    assert_array_equal(predict(other.iloc[3].to_dict()), expected[3:4])
    with pytest.raises(ValueError, match="lack these columns"):
        predict({"b": 1})


def test_dicts_as_tables():
    days = [dt.date(2020, 1, day) for day in (1, 2, 5)]
    records = [{"a": 1, "day": days[0]}, {"day": days[1]}, {"day": days[2], "a": 3}]
    assert_array_equal(ac.gower(records).condensed(), [0.25, 1, 0.75])
    assert_array_equal(ac.gower({"a": [1, None, 3], "day": days}).condensed(), [0.25, 1, 0.75])
    for table, message in [
        ({"a": [1, 2], "b": [1]}, "'b' has 1 values"),
        ({"a": [1, 2], "b": 1}, "single value"),
        (NUMBERS.to_dict(), "make a frame"),
        (NUMBERS.to_dict("series"), "make a frame"),
        ({"a": pd.Categorical([1, 2, 9])}, "make a frame"),
        ([{"a": 1}, [2]], "row 1 is a list"),
        ({}, "empty"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            ac.dist(table)


def test_impute_gives_dicts_back():
    fit, row = BY_ROW["mclust"](MIXED), {"kind": None, EVIL: 50.0, "b": None, "note": "kept"}
    expected = fit.impute(pd.DataFrame([row]).astype({"b": float})).iloc[0].to_dict()
    assert fit.impute(row) == expected
    assert fit.impute([row]) == [expected]
    assert fit.impute({name: [x] for name, x in row.items()}) == {
        k: [x] for k, x in expected.items()
    }
