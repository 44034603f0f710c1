"""For each rule that can refuse or change a table, the sound tables that come nearest to it."""

import io
import re
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optional import optional

import arrayclust as ac
from arrayclust import estimators

pl = optional("polars")
_rng = np.random.default_rng(0)
N = 300
GROUP = np.arange(N) % 3
X = _rng.normal(size=(N, 3)) + 8 * np.eye(3)[GROUP]
COUNTS = _rng.integers(0, 9000, (N, 3))
RATINGS = _rng.integers(1, 6, (N, 6))
SHARES = _rng.random((N, 3))
AGES = _rng.integers(18, 80, N)
SCORES = _rng.normal(70, 12, (N, 3)).astype(int)
CITIES = np.array(["Oslo", "Rome", "Lima"])[GROUP]
PEOPLE = pd.DataFrame({"age": AGES, "income": 20_000 + 9 * COUNTS[:, 0], "children": GROUP})


def read(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


def assert_read_as_its_cells(frame):
    """Its names and index have no say in its distances."""
    assert_array_equal(ac.gower(frame).condensed(), ac.gower(frame.to_numpy()).condensed())


@pytest.mark.parametrize(
    ("values", "names"),
    [
        (X, "3 0 1"),
        (X.round(1), "0.5 0.1 2.5"),
        (X.round(), "1 -1 0"),
        (X.round(), "7 -1 3"),
        (X.round(2), "0.25 -0.5 0"),
        (X, "1.27 3.41 2.18"),
        (X, "0.0316227766 3.16227766 0.316227766"),
        (COUNTS, "7157 672 1956"),
        (COUNTS, "2019 2024 2021"),
        (COUNTS, "14 -7 28"),
        (COUNTS / 100, "44.997655 18.033823 59.013304"),
        (COUNTS / 10, "450.5 632.8 520"),
        (SHARES.round(2), "0.25 0.05 0.75"),
        (np.tile(SHARES, 2), "0.0123456 0.1034561 0.3456712 0.3956712 0.7123456 0.9012345"),
        (X.round(2), "1.27 2.18 3.41"),
        (RATINGS[:, :4] + [0, 10, 0, 10], "2 14 5 11"),
        (np.c_[COUNTS, COUNTS, RATINGS[:, :3]], "7157 672 1956 207 5290 4609 2 3 5"),
        (np.c_[X[:, :2].round(2), RATINGS[:, 0]], "1.27 3.41 2.18"),
        (RATINGS, "3 1 4 2 7 5"),
        (RATINGS, "2 2.1 1 1.1 3 3.1"),
        (RATINGS * [1, 1, 1, 1, 1, 2], "3 1 4 2 7 5"),
        ((SHARES + 0.5) * [100, 10, 1000] // 1, "100 10 1000"),
        (SCORES, "72 69 71"),
        (20 * SCORES + 600, "2024 2019 2021"),
        (6 * SCORES + 60, "443 490 521"),
        (2 * SCORES - 70, "84 57 73"),
        (SCORES // 10 + [-2, 43, 193], "5 50 200"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_numbers_as_names(values, names):
    frame = pd.DataFrame(values, columns=names.split())
    assert_read_as_its_cells(frame)
    assert list(estimators.PCA().fit(frame).feature_names_in_) == names.split()


def test_a_column_named_as_one_of_its_levels():
    arm = np.where(GROUP, "treated", "control")
    assert_read_as_its_cells(pd.DataFrame({"control": arm}))
    for values, names in ((X, "0 1 5"), (RATINGS[:, :3], "1 2 3"), (X, "a b c")):
        assert_read_as_its_cells(pd.DataFrame(values, columns=names.split()).assign(control=arm))


def test_a_true_name_among_names_like_cells():
    frame = pd.DataFrame(X.round(2), columns=["1.27", "3.41", "2.18"])
    assert_read_as_its_cells(frame.assign(city=CITIES))


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(X[:, :1]),
        pd.DataFrame(X[1:].round(2)),
        pd.DataFrame(np.abs(X[1:]).round(2)),
        pd.DataFrame(np.abs(X[1:] + 2).round(1)),
        pd.DataFrame(RATINGS),
        PEOPLE,
        PEOPLE[["age", "income"]],
        PEOPLE[["children", "age", "income"]],
        pd.DataFrame(np.r_[[[75, 58, 81]], SCORES]),
        pd.DataFrame(50 + 10 * X).astype(int),
        pd.DataFrame(np.r_[[[22, 17, 19, 25]], np.random.default_rng(0).poisson(20, (N, 4))]),
        PEOPLE[["age"]].assign(city=CITIES),
        PEOPLE[["age"]].assign(owner=GROUP == 1),
    ],
)
def test_a_file_with_no_header_is_still_refused(table):
    text = table.to_csv(index=False, header=False)
    for frame in (read(text), pl.read_csv(text.encode())):
        with pytest.raises(ValueError, match="header=None"):
            ac.gower(frame)
    assert ac.gower(read(text, header=None)).n == len(table)


PAIR = pd.DataFrame(COUNTS[:90, :2] % 100, columns=["a", "b"])
YEARS = pd.concat([PAIR, PAIR + 1], keys=[2024, 2023])
PLANS = pd.DataFrame({"plan": list("abab")})
EMPTY_LAST = pd.DataFrame(X[:40]).assign(notes=np.nan)
INDEXED = {
    "concat": YEARS,
    "ragged concat": pd.concat([PAIR, PAIR[:50] % 90], keys=[2024, 2023]),
    "shuffled concat": pd.concat([PAIR, PAIR], keys=[2024, 2023]).sample(frac=1, random_state=0),
    "sample of a concat": YEARS.sample(50, random_state=0),
    "groupby": PAIR.groupby([RATINGS[:90, 0], RATINGS[:90, 1]], sort=False).max(),
    "stack": pd.DataFrame({name: pd.DataFrame(RATINGS[:9])[::-1].stack() for name in "ab"}),
    "short concat": pd.concat([PAIR[:4].rename({3: 99}), PAIR[4:]], keys=[2024, 2023])
    .iloc[:9]
    .assign(b=90),
    "pairs": PAIR[:20].set_index([COUNTS[:20, 0], 10 * RATINGS[:20, 0]]),
    "repeated text": PLANS.set_axis(list("xxyy")),
    "scattered text": PLANS.set_axis(list("xyxy")),
    "a label of its own": PLANS.set_axis(list("zxyx")),
    "explode": pd.Series([["c"], ["a", "b"], ["a"]], list("xyz"), name="tag").explode().to_frame(),
    "text concat": pd.concat([PLANS, PLANS], keys=["old", "new"]),
    "empty last, concat": pd.concat([EMPTY_LAST[5:], EMPTY_LAST[5:] + 1]),
    "empty last, resample": EMPTY_LAST[5:].sample(40, replace=True, random_state=0),
    "empty last, times": EMPTY_LAST.set_axis(np.sort(SHARES[:40, 0])),
    "empty last, shuffled grid": EMPTY_LAST.rename(lambda i: i / 4).sample(40, random_state=0),
    "empty last, groups": EMPTY_LAST.set_axis(GROUP[:40]),
    "empty last, text": EMPTY_LAST.set_axis(CITIES[:40]),
}


@pytest.mark.parametrize("frame", INDEXED.values(), ids=INDEXED)
def test_unnamed_indexes(frame):
    assert_read_as_its_cells(frame)
    assert ac.one_hot(frame).index.equals(frame.index)


@pytest.mark.parametrize("first", [AGES, X[:, 0]])
def test_a_separator_after_each_row_is_still_refused(first):
    table = pd.DataFrame({"first": first, "city": CITIES, "x": X[:, 1]})
    text = "first,city,x\n" + table.to_csv(index=False, header=False, lineterminator=",\n")
    with pytest.raises(ValueError, match="index_col=False"):
        ac.gower(read(text))


@pytest.mark.parametrize("decimals", [1, 2, 5])
def test_decimal_commas_between_commas_are_still_refused(decimals):
    text = pd.DataFrame(X, columns=list("abc")).to_csv(index=False, float_format=f"%.{decimals}f")
    with pytest.raises(ValueError, match="decimal commas"):
        ac.gower(read(text.replace(".", ",")))


@pytest.mark.parametrize(
    "columns",
    [
        {"state of birth": ["New South Wales", "Rio de Janeiro", "Isle of Man"]},
        {"home street address": ["12 High Street", "7 Mill Lane", "90 Park Road"]},
        {"city, state, country": ["Austin, TX, US", "Reno, NV, US", "Perth, WA, AU"]},
        {"area: team: role": ["north: sales: lead", "south: sales: clerk", "east: web: lead"]},
        {"screen in cm": ["wide by 20", "wide by 30", "tall by 20"]},
        {"width by height": ["10 by 20", "20 by 30"] * 3},
        {"tags (a|b)": ["a|b|c", "a|c|d|e", "a|b"]},
        {"first;second": ["tea;milk", "tea;water", "milk;tea"], "age": [30, 40, 50]},
    ],
    ids=lambda columns: next(iter(columns)),
)
def test_separators_in_names_and_cells(columns):
    assert_read_as_its_cells(pd.DataFrame(columns))


def test_a_lone_column_of_dates_is_told_to_be_parsed():
    with pytest.raises(TypeError, match="parse_dates"):
        ac.gower(pd.DataFrame({"date of birth": ["3 May 1990", "14 June 1985", "9 April 2001"]}))


def test_a_lone_column_of_numbers_with_a_separator_in_its_name():
    assert_read_as_its_cells(pd.DataFrame({"weight; kg": X[:, 0]}, index=CITIES))


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (pd.DataFrame({"city": CITIES, "plan": "free"}), {"sep": ";"}),
        (pd.DataFrame({"city": CITIES, "weight, kg": X[:, 0]}), {"sep": ";"}),
        (pd.DataFrame({"city": CITIES, "weight, kg": X[:, 0]}), {"sep": ";", "decimal": ","}),
        (pd.DataFrame({"city": CITIES, "kg": X[:, 0]}), {"sep": "\t", "decimal": ","}),
        (pd.DataFrame({"city": CITIES, "kg": X[:, 0], "plan": "free"}), {"sep": " "}),
    ],
)
def test_the_wrong_separator_is_still_refused(table, options):
    with pytest.raises(ValueError, match="wrong separator"):
        ac.gower(read(table.to_csv(index=False, **options)))


def test_the_index_that_polars_reads_from_excel():
    table = pl.from_numpy(X, list("abc")).with_row_index("__UNNAMED__0", 5)
    for given in (table, table[:, ::-1]):
        assert_allclose((tree := ac.hclust(given)).heights, ac.hclust(X).heights)
        assert tree.names[0] == 5
    with pytest.raises(ValueError, match="its cell in the file's header was empty"):
        ac.hclust(table.rename({"__UNNAMED__0": "__UNNAMED__2"}))


def test_an_empty_level_as_a_name():
    for names in (["", "x", "y"], ["x", "", "y"]):
        assert_read_as_its_cells(pd.DataFrame(SHARES, columns=names))


def test_arrow_batches_and_arrays():
    frame = PEOPLE.assign(city=CITIES)[::-1]
    tree = ac.hclust(pa.RecordBatch.from_pandas(frame))
    assert_array_equal(tree.linkage, ac.hclust(frame).linkage)
    assert_array_equal(tree.names, frame.index)
    assert estimators.PCA().fit(pa.RecordBatch.from_pandas(PEOPLE)).n_features_in_ == 3
    sizes = pa.DictionaryArray.from_arrays([0, 1, 2], ["S", "M", "L"], ordered=True)
    assert_array_equal(ac.gower(sizes).condensed(), [0.5, 1, 0.5])


def test_in_polars_only_an_enum_is_ordered():
    colours = pl.Series(["red", "green", "blue"])
    assert_array_equal(ac.gower(colours.cast(pl.Categorical)).condensed(), [1, 1, 1])
    assert_array_equal(ac.gower(colours.cast(pl.Enum(colours))).condensed(), [0.5, 1, 0.5])


def with_label(values, *labels):
    return [*labels, *values[len(labels) :].tolist()]


MEASUREMENTS = {
    "tenths": X[:, 0].round(1),
    "few tenths": np.resize(np.arange(40) / 10, N),
    "unrounded": X[:, 0],
    "signed": (1000 * (X[:, 0] - 2)).round(),
    "ages": AGES,
    "heights": (170 + 9 * _rng.normal(size=N)).round(),
    "marks from 0": np.clip(20 + 8 * _rng.normal(size=N), 0, 40).round(),
    "round incomes": 1000 * AGES,
    "labelled years of school": with_label(AGES % 21, "Refused", "Don't know"),
    "labelled half points": with_label(AGES % 21 / 2, "Refused"),
    "labelled years of birth": with_label(2020 - AGES, "Refused"),
    "labelled incomes": with_label(15 * COUNTS[:, 0], "Refused"),
}


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("cells", MEASUREMENTS.values(), ids=MEASUREMENTS)
def test_measurements_in_a_categorical_are_refused(cells, ordered):
    levels = list(dict.fromkeys(cells))
    table = pd.DataFrame({"x": pd.Categorical(cells, levels, ordered)})
    with pytest.raises(TypeError, match=r"column 'x'.*convert_categoricals=False"):
        ac.pam(table, 3)
    as_text = table.assign(x=table["x"].cat.rename_categories(str))
    assert ac.gower(as_text).types == {"x": "ordered" if ordered else "nominal"}
    assert ac.gower(table, {"x": "nominal"}).types == {"x": "nominal"}
    assert ac.one_hot(table, columns="x").shape == (N, len(levels))
    assert ac.dist(table, "hamming").n == N
    assert ac.gower(pd.to_numeric(table["x"], errors="coerce")).types == {"x": "numeric"}


def test_measurements_in_an_arrow_dictionary_are_refused():
    with pytest.raises(TypeError, match="convert_categoricals=False"):
        ac.gower(pa.table({"x": pa.array(AGES).dictionary_encode()}))


CODES = {
    "postcodes": 10_000 + 9 * COUNTS[:, 0],
    "postcodes that lost a zero": 11 * COUNTS[:, 0],
    "one town's postcodes": 10_000 + MEASUREMENTS["heights"],
    "four-digit postcodes": 1982 + AGES,
    "labelled postcodes": with_label(10_000 + 9 * COUNTS[:, 0], "Abroad"),
    "stores": AGES - 17,
    "stores by size": _rng.geometric(0.08, N),
    "stores with a code for missing": np.where(GROUP, AGES - 17, -9),
    "products": 100 + AGES,
    "countries": np.resize(np.arange(2, 42) ** 2 // 2, N),
    "diagnoses": np.resize((np.arange(30) ** 2 + 1.01).round(2), N),
    "hours": np.clip(12 + 5 * _rng.normal(size=N), 0, 23).round(),
    "half points": AGES % 21 / 2,
    "ratings with labelled ends": with_label(1 + AGES % 9, "Never", "Always"),
    "many labels": with_label(AGES % 15, *"abcdef"),
}


@pytest.mark.parametrize("cells", CODES.values(), ids=CODES)
def test_numeric_codes_in_a_categorical_are_categories(cells):
    table = pd.DataFrame({"x": pd.Categorical(cells)})
    codes = table["x"].cat.codes.to_numpy()
    assert_array_equal(ac.gower(table).square(), codes != codes[:, None])


@pytest.mark.parametrize(
    "levels",
    [
        [f"{year}-{year - 1999:02}" for year in range(2000, 2014)],
        [f"R{i}" for i in range(1, 21)],
        [f"rs{i}" for i in range(4000, 4020)],
        [f"{i}th district" for i in range(4, 21)],
        [f"{i}-{i + 4}" for i in range(0, 90, 5)],
        [f"{row}{seat}" for row in range(1, 21) for seat in "ABC"],
        ["NA", "EU", "APAC"],
        ["C", "C+", "C++", "C#"],
    ],
    ids=lambda levels: levels[-1],
)
def test_levels_that_resemble_numbers_times_or_missing_values(levels):
    cells = np.resize(levels, N)
    for table in (pd.DataFrame({"x": cells}), pa.table({"x": cells})):
        assert_array_equal(ac.gower(table).square(), cells != cells[:, None])


@pytest.mark.parametrize(
    "levels",
    [["studio", "1", "2", "3", "4"], [*map(str, range(1, 23)), "X", "Y"], ["02134", "10001"]],
    ids=lambda levels: levels[0],
)
def test_what_may_be_labels_is_first_told_to_be_declared(levels):
    table = pd.DataFrame({"code": np.resize(levels, N)})
    with pytest.raises(TypeError, match=r"such as '\d+'\. If they are categories") as refusal:
        ac.gower(table)
    assert "skip that row" not in str(refusal.value)
    assert ac.one_hot(table.astype("category")).shape == (N, len(levels))


def follow(call, pattern, **names):
    """The value of the code in the call's refusal."""
    with pytest.raises((TypeError, ValueError), match=pattern) as refusal:
        call()
    return eval(re.search(pattern, str(refusal.value))[1], names)


def test_the_advice_on_missing_values_names_every_mark():
    text = "x\n" + "\n".join(map(str, with_label(AGES, "?", "-", "unknown")))
    marks = follow(lambda: ac.gower(read(text)), r"na_values=(\[.*?\])")
    assert read(text, na_values=marks)["x"].count() == N - 3


@pytest.mark.parametrize("other", ["New York.", "new\xa0york", "New York\u200b"])
def test_the_advice_on_spellings_works(other):
    cells = pd.Series(["New York", other, "Oslo"])
    spellings = follow(lambda: ac.gower(cells), r"\.replace\((\{.*?\})\)")
    assert_array_equal(ac.gower(cells.replace(spellings)).condensed(), [0, 1, 1])


@pytest.mark.parametrize(
    ("extra", "drawn"),
    [
        ({}, []),
        ({"city": CITIES}, []),
        (dict.fromkeys("vwxyz", "u"), [f"{x} = u" for x in "vwxyz"]),
    ],
)
def test_the_advice_on_column_classes_works(figures, extra, drawn):
    table, names = PEOPLE.assign(**extra)[:12], [*PEOPLE, *drawn]
    classes = pd.Series(np.resize(["p", "q"], len(names)), names)[::-1]
    order = follow(
        lambda: ac.heatmap(table, column_classes=classes),
        r"\.reindex\((.*)\) to match by name",
        table=table,
    )
    assert list(order) == names


def test_reindex_is_advised_only_where_it_works():
    table, labels = PEOPLE[::-1], pd.Series(GROUP)
    order = follow(
        lambda: ac.profile(table, labels), r"\.reindex\((.*)\) to match by name", table=table
    )
    assert ac.profile(table, labels.reindex(order)).means["children"].tolist() == [0, 1, 2]
    for given, theirs in (
        (table, labels.rename(str)),
        (table, labels.rename(lambda i: i // 2)),
        (table.rename(lambda i: i + 1), labels),
        (read(table.to_csv()), labels),
    ):
        with pytest.raises(ValueError, match="in another order") as refusal:
            ac.profile(given, theirs)
        assert "reindex" not in str(refusal.value)


def test_quartiles_that_differ_only_by_rounding(engine):
    x = np.r_[np.resize([0.3, 0.1 + 0.2], 16), 1, 2, 3]
    assert float(ac.scale(engine.asarray(x), "robust")[-1]) == pytest.approx(2.7 / x.std(ddof=1))


def test_small_differences_at_a_large_offset_are_not_constant():
    for steps in (np.arange(3) + 10**15, np.arange(3) * 1e-300, np.arange(3) * 10**12 + 2**60):
        assert_allclose(ac.scale(steps), [-1, 0, 1])


def test_a_vector_does_not_overwrite_a_column():
    with pytest.raises(ValueError, match=r"need the name 'v\[0\]'"):
        ac.dist({"v[0]": [1, 2], "v": [[1, 2], [3, 4]]})


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_a_frame_library_that_is_not_installed(monkeypatch, library):
    fit = ac.kmeans(X, 3, n_init=1)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ModuleNotFoundError, match=f"pip install {library}.*or pass library="):
        fit.to_frame(library=library)


def test_amounts_of_one_length_beside_a_value_label_are_refused():
    amounts = [*(20_000.0 + 5 * COUNTS[:, 0]).tolist(), "Refused"]
    with pytest.raises(TypeError, match="convert_categoricals=False"):
        ac.gower(pd.DataFrame({"income": pd.Categorical(amounts)}))
