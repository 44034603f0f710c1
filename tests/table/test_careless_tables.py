"""Frames as CSV readers give them: the clean table's result, or a refusal that names the cause."""

import csv
import io
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optional import optional

import arrayclust as ac
from arrayclust import estimators

pl = optional("polars")
_rng = np.random.default_rng(0)
GROUP = _rng.integers(0, 3, 300)
CLEAN = pd.DataFrame(
    np.c_[4 * GROUP, 5 * (GROUP == 1), 5 * (GROUP == 2)] + _rng.normal(size=(300, 3)),
    columns=["a", "b", "c"],
)
TEXT = CLEAN.to_csv(index=False)
READERS = {
    "pandas": lambda text: pd.read_csv(io.StringIO(text)),
    "polars": lambda text: pl.read_csv(text.encode(), infer_schema_length=None),
    "pyarrow": lambda text: pyarrow.csv.read_csv(io.BytesIO(text.encode())),
}
read = READERS["pandas"]
FUNCTIONS = {
    "hclust": lambda t: ac.hclust(t, "ward").linkage,
    "gower": lambda t: ac.gower(t).condensed(),
    "kmeans": lambda t: ac.kmeans(t, 3, n_init=1).centers,
    "mclust": lambda t: ac.mclust(t, 3, models="EII", init=GROUP).means,
    "pca": lambda t: ac.pca(t).scores,
    "scale": lambda t: ac.pca(ac.scale(t)).scores,
    "one_hot": lambda t: ac.pca(ac.one_hot(t)).scores,
    "profile": lambda t: list(ac.profile(t, GROUP).means.values()),
    "silhouette": lambda t: ac.silhouette(t, GROUP).widths,
    "linkage": ac.linkage,
    "estimator": lambda t: estimators.PCA().fit(t).transform(t),
}


def with_cells(column, **cells):
    frame = CLEAN.astype({column: object})
    for row, cell in cells.items():
        frame.loc[int(row[1:]), column] = cell
    return frame.to_csv(index=False)


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_every_function_names_a_cell_that_is_no_number(function):
    with pytest.raises((TypeError, ValueError), match=r"row 17, column 'b' holds '\?'.*na_values"):
        function(read(with_cells("b", r17="?", r90="?")))


@pytest.mark.parametrize("reader", READERS.values(), ids=READERS)
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (with_cells("c", r200="#DIV/0!"), "row 200, column 'c' holds '#DIV/0!'"),
        (with_cells("c", r9="<0.01"), "row 9, column 'c' holds '<0.01'"),
        (TEXT.replace("\n", "\nkg,m,s\n", 1), "row 0, column 'a' holds 'kg'.*row of units"),
        (TEXT + TEXT, "row 300, column 'a' holds 'a'.*header"),
        (CLEAN.to_csv(index=False, decimal=","), "column 'a' holds numbers as text.*decimal="),
        (CLEAN.to_csv(index=False, sep=";"), "sep=';'"),
        (CLEAN.to_csv(index=False, sep="\t"), r"sep='\\t'"),
        (CLEAN.to_csv(index=False, sep="|"), r"sep='\|'"),
        (CLEAN.to_csv(index=False, sep=" "), "wrong separator"),
        (CLEAN.to_csv(index=False, sep=":"), "sep=':'"),
        (CLEAN.assign(u="x", v="y", w="z").to_csv(index=False, sep=" "), "wrong separator"),
        ((CLEAN * 9).astype(int)[1:].to_csv(index=False, header=False), "header=None"),
        (TEXT + "Total,1,2\n", "row 300, column 'a' holds 'Total'.*total"),
        (CLEAN.to_csv(index=False, header=False), "header=None"),
        ("Report,,\n" + TEXT, "title above its header|repeats a column name"),
        (TEXT + ",,\n", "row 300 is wholly empty"),
    ],
    ids=lambda value: value[:20] if len(value) < 99 else "",
)
def test_a_misread_file_is_refused_with_its_cause(reader, text, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ac.hclust(reader(text))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (read(CLEAN.to_csv(index=False, sep=";", decimal=",")), "sep=';'"),
        (read("Report\n" + TEXT), "title above its header"),
        (read("Report\nu,v\nx,y\nz,y\nx,w\n"), "title above its header"),
        (read("a,b\n1,x\n,\n3,y\n"), "row 1 is wholly empty"),
        (read("a,b\n1.5,2,\n3.5,4,\n"), "index_col=False"),
        (read("a,b\n7,89,0,80\n1,25,3,5\n4,1,2,2\n"), "decimal commas"),
        (READERS["pyarrow"]("a,b\n1,x\n2,\n"), "column 'b' has '' among its levels"),
        (read("a,b\n1,\n3,\n"), "column 'b' is wholly empty"),
        (read("a,,b\n1,5,2\n3,6,4\n"), "column 'Unnamed: 1' holds values"),
        (read(",a\n0.5,1\n0.7,2\n"), "column 'Unnamed: 0' holds values"),
        (list(csv.reader(io.StringIO(TEXT)))[1:], "column 0 holds numbers as text"),
        (np.c_[CLEAN, np.where(GROUP, "x", "y")], "column 0 holds numbers as text"),
        (CLEAN.to_numpy().astype("S"), "column 0 holds numbers as text"),
        (pd.DataFrame({"a": ["x", "y", "z", 1]}), "row 3, column 'a' holds 1 among other kinds"),
    ],
)
def test_other_misread_tables(table, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ac.hclust(table)


def test_a_missing_value_that_polars_read_as_text():
    table = READERS["polars"]("a,b\n1,x\n2,NA\n")
    test_other_misread_tables(table, "column 'b' has 'NA' among.*null_values")


DAYS = pd.date_range("2020-01-05 09:30", periods=300, freq="31h")
AMOUNTS = CLEAN["a"] * 1e4
DATE_FORMATS = ["%F", "%F %T", "%FT%T+01:00", "%d/%m/%Y", "%m/%d/%y %I:%M %p", "%d.%m.%Y", "%b-%Y"]
DATE_FORMATS += ["%d-%b-%y", "%B %d, %Y", "%a, %d %b %Y %T GMT", "%H:%M", "%Y-%m"]
DATE_FORMATS += ["%a %b %d %T %Y", "%d%b%Y:%T", "%Y-%m-%d_%H-%M", "%m/%d", "%d %b"]


@pytest.mark.parametrize(
    ("cells", "cure"),
    [
        *((DAYS.strftime(form), "parse_dates") for form in DATE_FORMATS),
        ((DAYS - DAYS[0]).astype(str), "parse_dates"),
        (AMOUNTS.map("{:,.2f}".format), "thousands="),
        (AMOUNTS.map("{:,.0f}".format).str.replace(",", "\u202f"), "thousands="),
        (AMOUNTS.map("${:.2f}".format), "symbols"),
        (AMOUNTS.map("{:.1f} %".format), "symbols"),
        (AMOUNTS.map("{:.1f}".format).str.replace("-", "\u2212"), "symbols"),
        (AMOUNTS.map("{:.1f} kg".format), "unit"),
        (AMOUNTS.map("USD {:.0f}".format), "unit"),
        *((AMOUNTS.map(form.format), "to_numeric") for form in ("SEK {:.2f}", "tensor({:.4f})")),
        ([f"{i % 23}h {i % 59}m" for i in range(300)], "to_numeric|sep="),
        (CLEAN.apply(lambda row: str(row.tolist()), axis=1), "Split it"),
        (np.where(np.arange(300) % 9, "?", GROUP), "na_values"),
    ],
)
def test_numbers_and_dates_as_text_are_refused_unless_declared(cells, cure):
    frame = CLEAN.assign(x=np.asarray(cells, dtype=object))[:60]
    with pytest.raises(TypeError, match=f"column 'x'.*{cure}"):
        ac.hclust(frame)
    expected = ac.gower(frame.assign(x=pd.factorize(frame["x"])[0]), {"x": "nominal"}).condensed()
    assert_array_equal(ac.gower(frame, {"x": "nominal"}).condensed(), expected)
    assert_array_equal(ac.dist(frame.astype({"x": "category"})).condensed(), expected)
    assert ac.one_hot(frame, columns="x").shape[1] == 3 + frame["x"].nunique()
    assert list(ac.gower(frame, weights={"x": 0}).types) == ["a", "b", "c"]
    assert ac.dist(frame, "hamming").n == 60


@pytest.mark.parametrize(
    "levels",
    [
        ["36 months", "60 months"],
        ["30 days", "60 days", "90 days"],
        ["< 1 year", *(f"{i} years" for i in range(2, 10)), "10+ years"],
        ["0", "1", "2", "3+"],
        ["18-24", "25-34", "65+"],
        ["0", "low", "high"],
        ["Jan", "May", "?"],
        ["1st", "2nd", "3rd"],
        ["(0, 10]", "(10, 20]"],
        ["1.2.3", "1.10.0", "2.0.1"],
        ["Austin, TX", "a;b", "x|y"],
        ["2019-20", "2020-21"],
        ["si", "sí"],
        ["marker01", "market 10", "decile20", "Junior 12"],
        ["1:10", "1:20", "1:40"],
        ["2", "4", "more"],
        [f"({i}, {i + 1}]" for i in range(30)],
        [f"E{i // 10}.{i % 10}" for i in range(300)],
        [f"{letter}{i}" for letter in "ABCDEFG" for i in range(1, 6)],
        [f"store {i}" for i in range(300)],
    ],
    ids=lambda levels: levels[-1],
)
def test_real_categories_are_taken(levels):
    frame = CLEAN.assign(x=np.resize(levels, 300))
    assert ac.dist(frame).types["x"] == ac.dist(frame[["x"]]).types["x"] == "nominal"


@pytest.mark.parametrize("names", [["0", "1", "2"], ["2", "0", "1"], ["0.1", "0.5", "2.5"]])
def test_real_names_may_be_numbers(names):
    assert ac.dist(CLEAN.set_axis(names, axis=1)).n == 300


def test_other_real_names():
    assert ac.dist(CLEAN.round().set_axis(["2.1", "2.2", "2.10"], axis=1)).n == 300
    assert ac.dist(CLEAN.set_axis([str(i / 3) for i in range(3)], axis=1)).n == 300
    assert ac.dist(CLEAN["a"].rename("weight; kg")).n == 300


@pytest.mark.parametrize("reader", READERS.values(), ids=READERS)
@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_a_saved_index_is_not_data(reader, function):
    assert_allclose(function(reader(CLEAN.to_csv())), function(reader(TEXT)), atol=1e-12)


def test_a_saved_index_names_the_rows():
    frame, expected = CLEAN[::-1], ac.hclust(CLEAN[::-1]).heights
    once = read(frame.to_csv())
    tables = [*(reader(frame.to_csv()) for reader in READERS.values()), read(once.to_csv())]
    for table in (
        *tables,
        once.iloc[:, ::-1],
        read(" " + frame.to_csv()),
        read(frame.to_csv().replace("\n", ",\n")),
    ):
        assert_array_equal((tree := ac.hclust(table)).names, frame.index)
        assert_allclose(tree.heights, expected)
        assert_array_equal(tree.predict(table, 3), ac.cutree(tree, 3))
    assert ac.hclust(read(frame.set_index([GROUP, frame.index]).to_csv())).names[0] == (2, 299)
    assert "Unnamed: 0" in ac.gower(once, {"Unnamed: 0": "numeric"}).types
    assert ac.pca(pd.get_dummies(["", "x", "y", ""])).columns == ["", "x", "y"]
    assert_allclose(ac.scale(once, like=frame.to_numpy())[["a", "b", "c"]], ac.scale(frame))


@pytest.mark.parametrize(
    "spellings",
    [
        ["yes", "Yes"],
        ["yes", " yes"],
        ["yes", "yes."],
        ["café", unicodedata.normalize("NFD", "café")],
        ["a b", "a\xa0b"],
    ],
)
def test_one_level_in_several_spellings(spellings):
    frame = CLEAN.assign(x=np.resize([*spellings, "no"], 300))
    with pytest.raises(ValueError, match="column 'x' has one level in several") as refusal:
        ac.hclust(frame)
    assert all(ascii(spelling) in str(refusal.value) for spelling in spellings)
    with pytest.raises(ValueError, match="several spellings"):
        ac.profile(CLEAN, frame["x"])
    assert ac.one_hot(frame, columns="x").shape == (300, 6)
    first = frame[frame["x"] != spellings[1]]
    for new_rows in (ac.gower(first).against, lambda new: ac.one_hot(new, first)):
        with pytest.raises(ValueError, match="which the first table spells"):
            new_rows(frame[1:2])
    assert ac.gower(first, {"x": "nominal"}).against(frame[1:2]).min() >= 0.25
    d = ac.gower(first.astype({"x": "category"}))
    assert d.against(frame[1:2].astype({"x": "category"})).min() >= 0.25
    with pytest.raises(ValueError, match="which the first table spells"):
        d.against(frame[1:2])


@pytest.mark.parametrize(
    "use",
    [
        lambda table, values: ac.silhouette(table, values).mean,
        lambda table, values: ac.silhouette(ac.dist(table), values).mean,
        lambda table, values: ac.profile(table, values).means["a"],
        lambda table, values: ac.kmeans(table, 3, n_init=1, sample_weight=values + 1).centers,
        lambda table, values: ac.mclust(table, models="EII", init=values).means,
    ],
)
def test_values_for_each_row_must_not_stand_under_other_names(use):
    shuffled, labels = CLEAN.sample(frac=1, random_state=0), pd.Series(GROUP)
    expected = use(shuffled, aligned := labels[shuffled.index])
    for table, values in (
        (shuffled.drop(3), labels.drop(7)),
        (shuffled, labels.rename(str)),
        (shuffled.rename(float), labels),
        (shuffled.set_axis(DAYS[shuffled.index]), labels.set_axis(DAYS.astype(str))),
        (read(shuffled.to_csv()), read(labels.to_csv())),
        (read(shuffled.to_csv()), labels),
        (pa.Table.from_pandas(CLEAN[::-1]), labels),
    ):
        with pytest.raises(ValueError, match="in another order"):
            use(table, values)
    from_file = read(shuffled.to_csv())
    for table, values in (
        (shuffled, aligned.rename(str)),
        (shuffled, aligned.rename("r{}".format)),
        (from_file, aligned),
        (read(shuffled.rename(lambda i: i + 1).to_csv()), aligned.reset_index(drop=True)),
    ):
        assert_allclose(use(table, values), expected)


def test_the_estimators_weights_must_not_stand_under_other_names():
    with pytest.raises(ValueError, match="in another order"):
        estimators.KMeans(2).fit(CLEAN[::-1], sample_weight=pd.Series(GROUP + 1))


class Tensor:
    """As in PyTorch, its hash is its identity."""

    ndim = 0

    def __init__(self, value):
        self.value = value

    def tolist(self):
        return self.value


@pytest.mark.parametrize("wrap", [Tensor, np.array, pa.scalar])
def test_cells_that_are_tensors_are_their_values(wrap):
    assert ac.adjusted_rand_index(list(map(wrap, GROUP.tolist())), GROUP) == 1
    cells = CLEAN[:20].map(lambda x: [wrap(x)]).map(lambda x: x[0])
    for table in (cells, [list(map(wrap, row)) for row in CLEAN[:20].to_numpy().tolist()]):
        assert_array_equal(ac.hclust(table).linkage, ac.hclust(CLEAN[:20]).linkage)


def test_rows_of_a_masked_array_keep_their_mask():
    x = np.ma.masked_equal([[1, 0], [3, -999], [5, 4]], -999)
    for table in (list(x), list(map(list, x))):
        assert_array_equal(ac.gower(table).condensed(), [0.5, 1, 0.5])


def test_no_level_is_lost_to_its_name():
    with pytest.raises(ValueError, match="named 'x_1'"):
        ac.one_hot(pd.DataFrame({"x": [1, "1", 2]}), columns="x")
    assert_array_equal(ac.one_hot([1, "1", 2], columns=[0]), [[1, 0, 0], [0, 0, 1], [0, 1, 0]])


def ordered_chunks(*dictionaries):
    chunks = (
        pa.DictionaryArray.from_arrays([0, len(levels) - 1], levels, ordered=True)
        for levels in dictionaries
    )
    return pa.table({"x": pa.chunked_array(chunks)})


def test_ordered_chunks_keep_their_order():
    table = ordered_chunks(["lo", "hi"], ["lo", "mid", "hi"])
    for given in (table, table.to_pandas(types_mapper=pd.ArrowDtype)):
        assert_array_equal(np.asarray(ac.one_hot(given)["x"]), [0, 2, 0, 2])
    for other in (["hi", "lo"], ["lo", "mid"]):
        with pytest.raises(ValueError, match="column 'x' give no single order"):
            ac.gower(ordered_chunks(["lo", "hi"], other))


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_a_result_is_not_a_table(function):
    with pytest.raises(TypeError, match="A Tree is a result, not a table"):
        function(ac.hclust(CLEAN))
    with pytest.raises(TypeError, match=r"Pass its \.scores"):
        function(ac.pca(CLEAN))


def test_distances_are_not_a_table_and_a_tree_is_a_linkage_matrix():
    with pytest.raises(TypeError, match="pass the table of rows") as refusal:
        ac.kmeans(ac.dist(CLEAN), 3)
    assert "square" not in str(refusal.value)
    assert_array_equal(ac.Tree.from_linkage(tree := ac.hclust(CLEAN)).linkage, tree.linkage)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ac.dist(CLEAN, "gower", standardize="bogus"), "Unknown standardize"),
        (lambda: ac.hclust(CLEAN.assign(x="u"), standardize=3), "standardize must be"),
        (lambda: ac.hclust(ac.dist(CLEAN), standardize=""), "Unknown standardize"),
        (lambda: ac.kmeans(CLEAN, init=CLEAN[:3], n_init=5), "n_init=5 cannot apply"),
        (lambda: ac.pca(CLEAN, whiten="no"), "whiten must be True or False"),
        (lambda: ac.one_hot(CLEAN, drop_first="no"), "drop_first must be True or False"),
        (lambda: ac.hclust(CLEAN, progress="off"), "progress must be True or False"),
        (lambda: ac.linkage([1, 2, 3], metric="bogus"), "Unknown metric"),
        (lambda: ac.gower([["S"], ["M"]], [{"S", "M"}]), "a set, which has no order"),
        (lambda: ac.precomputed(ac.dist(CLEAN), backend="bogus"), "Unknown backend"),
        (lambda: ac.mclust(CLEAN, 1).plot("bic", columns=["a"]), "shows no columns"),
    ],
)
def test_an_argument_is_honoured_or_refused(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@pytest.mark.parametrize("convert", [lambda x: x, pl.from_pandas, pa.Table.from_pandas])
def test_columns_that_are_left_alone_keep_their_dtypes(convert):
    size = pd.Categorical(["S", None, "L"], ["S", "M", "L"], ordered=True)
    table = convert(pd.DataFrame({"size": size, "x": pd.array([1, 2, 4], "Int8")}))
    assert ac.scale(table)["size"].equals(table["size"])
    assert ac.one_hot(table)["x"].equals(table["x"])


def test_a_column_that_may_name_the_rows_says_so():
    with pytest.raises(TypeError, match="If it names the rows, make it the index"):
        ac.hclust({"respondent": [f"R{i:03}" for i in range(90)], "x": list(range(90))})
