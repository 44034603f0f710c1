import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from optional import optional

import arrayclust as ac

pl = optional("polars")
LEVELS = ["low", "mid", "unused", "high"]
DAYS = [dt.date(2020, 1, 1), dt.date(2020, 1, 11), None, dt.date(2020, 2, 10), dt.date(2020, 1, 2)]
CELLS = {
    "float": [1.5, None, 4.0, -2.0, 0.25],
    "int": [1, 7, 3, None, 2],
    "text": ["x", None, "y", "x", "z"],
    "flag": [True, False, None, True, False],
    "size": ["high", "low", "mid", None, "low"],
    "day": DAYS,
}
CODED = np.array(
    [
        CELLS["float"],
        CELLS["int"],
        [0, None, 1, 0, 2],
        CELLS["flag"],
        [3, 0, 1, None, 0],
        [0, 10, None, 40, 1],
    ],
    dtype=float,
).T


def pandas_frame():
    frame = pd.DataFrame(CELLS)
    return frame.assign(size=pd.Categorical(frame["size"], LEVELS, ordered=True))


def arrow_table():
    size = pa.DictionaryArray.from_arrays(pa.array([3, 0, 1, None, 0]), LEVELS, ordered=True)
    table = pa.table({**CELLS, "text": pa.array(CELLS["text"]).dictionary_encode(), "size": size})
    return pa.concat_tables([table[:2], table[2:]])


FRAMES = {
    "pandas": pandas_frame,
    "nullable": lambda: pandas_frame().convert_dtypes(),
    "objects": lambda: pandas_frame().astype(dict.fromkeys(["float", "int", "text"], object)),
    "categories": lambda: pandas_frame().astype({"text": "category", "day": "datetime64[ns]"}),
    "zoned": lambda: pandas_frame().assign(day=pd.to_datetime(DAYS).tz_localize("Asia/Tokyo")),
    "reversed columns": lambda: pandas_frame().iloc[:, ::-1],
    "pandas on arrow": lambda: arrow_table().to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda: pl.DataFrame(CELLS, schema_overrides={"size": pl.Enum(LEVELS)}),
    "polars with NaN": lambda: FRAMES["polars"]().with_columns(
        pl.col("float").fill_null(np.nan),
        pl.col("text").cast(pl.Categorical),
        pl.col("int").cast(pl.Decimal(10, 2)),
        pl.col("day").cast(pl.Datetime("ms")),
    ),
    "pyarrow": arrow_table,
}


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_storage_does_not_matter(make):
    expected = ac.gower(CODED, {2: "nominal"})
    d = ac.dist(make())
    assert d.metric == "gower"
    assert_allclose(d.condensed(), expected.condensed(), atol=1e-15)


@pytest.mark.parametrize("name", [name for name in FRAMES if name != "zoned"])
def test_new_rows_may_come_from_any_library(name):
    d = ac.gower(pandas_frame())
    assert_allclose(d.against(FRAMES[name]()[1:]), d.square()[1:], atol=1e-15)


X = np.array([[0, 5, 1], [2, 2, 9], [7, 1, 1], [3, 3, 4]])
LAYOUTS = {
    "fortran": np.asfortranarray(X, dtype=float),
    "strided": np.repeat(X.astype(float), 2, axis=1)[:, ::2],
    "uint8": X.astype(np.uint8),
    "float16": X.astype(np.float16),
    "big-endian": X.astype(">f8"),
    "objects": X.astype(object),
    "decimals": [[Decimal(int(v)) for v in row] for row in X],
    "list of arrays": list(X),
    "masked": np.ma.array(X),
    "records": np.rec.fromarrays(X.T, names="a,b,c"),
    "pandas": pd.DataFrame(X),
    "sparse columns": pd.DataFrame(X).astype(pd.SparseDtype(float, 1.0)),
}


@pytest.mark.parametrize("table", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("method", ["single", "average", "ward"])
def test_layout_does_not_matter(numpy_engine, table, method):
    tree = ac.hclust(table, method)
    assert tree.metric == "euclidean"
    assert_array_equal(tree.linkage, ac.hclust(X.astype(float), method).linkage)


def test_rows_of_mixed_cells():
    d = ac.gower([[1, "x"], [3, None], [5, "x"]])
    assert_array_equal(d.condensed(), [0.5, 0.5, 0.5])


def test_masked_cells_are_gaps():
    x = np.ma.masked_equal([[1, 0], [3, -999], [5, 4]], -999)
    assert_array_equal(ac.gower(x).condensed(), [0.5, 1, 0.5])
    with pytest.raises(ValueError, match="row 1, column 1 is missing"):
        ac.dist(x)


@pytest.mark.parametrize("unit", ["ns", "us", "s", "D"])
def test_times_keep_their_last_digit(unit):
    steps = np.array([0, 10, 40], dtype=f"timedelta64[{unit}]")
    for column in (np.datetime64("2024-05-01", unit) + steps, steps):
        assert_allclose(ac.gower(column).condensed(), [0.25, 1, 0.75], rtol=1e-15)


def test_dates_count_in_days_under_a_numeric_metric():
    frame = pd.DataFrame({"day": pd.to_datetime(["1700-01-01", "1700-01-04", "2200-01-01"])})
    assert_array_equal(ac.dist(frame, "euclidean").condensed(), [3, 182_621, 182_618])


def test_the_index_names_the_leaves():
    frame = pd.DataFrame(X, index=list("abcd"))
    assert list(ac.hclust(frame).names) == list("abcd")
    assert list(ac.hclust(frame[0].to_frame()).names) == list("abcd")
    assert list(ac.hclust(frame.set_index([0, 1])).names) == [(0, 5), (2, 2), (7, 1), (3, 3)]
    assert ac.hclust(X).names is None


def test_inputs_are_not_changed():
    frame = pandas_frame()
    ac.hclust(ac.gower(frame, {"text": ["x", "y", "z"]}), "average")
    pd.testing.assert_frame_equal(frame, pandas_frame())


@pytest.mark.parametrize(
    ("table", "error", "message"),
    [
        ([], ValueError, "empty"),
        (np.empty((0, 3)), ValueError, "empty"),
        (pd.DataFrame(index=[1, 2]), ValueError, "empty"),
        ([[1, 2], [3]], ValueError, "row 1 has 1 values"),
        (np.ones((2, 2, 2)), ValueError, r"shape \(2, 2, 2\)"),
        (np.ones((2, 2)) * 1j, TypeError, "complex"),
        (pd.DataFrame({"a": [[1], [2, 3]]}), TypeError, "column 'a' holds values of type list"),
        (pd.DataFrame({"a": list(np.ones((2, 3, 3)))}), TypeError, "column 'a' holds .* ndarray"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), ValueError, "repeats a column name"),
        (pd.DataFrame({"a": ["1.5", "?"]}), TypeError, r"row 1, column 'a' holds '\?'.*gower"),
        (pd.DataFrame({"a": [1, None]}, dtype="Int64"), ValueError, "row 1, column 'a' is missing"),
        (np.array([[2**60], [2**60 + 1]]), ValueError, "Subtract an offset"),
        (scipy.sparse.eye(10**6).tocsr(), ac.TooLargeError, "1,000,000 x 1,000,000.*TruncatedSVD"),
        ("table.csv", TypeError, "Cannot read a str"),
    ],
)
def test_bad_tables_are_named(table, error, message):
    with pytest.raises(error, match=message):
        ac.dist(table, "euclidean")


def test_bad_polars_tables_are_named():
    test_bad_tables_are_named(pl.DataFrame({"a": []}), ValueError, "empty")
    test_bad_tables_are_named(pl.DataFrame({"a": [2**60, 2**60 + 1]}), ValueError, "an offset")
    test_bad_tables_are_named(pl.LazyFrame({"a": [1]}), TypeError, "Collect")


def test_an_index_that_arrow_saved_is_not_data():
    frame = pd.DataFrame(X, columns=list("abc"), index=[900, 5, 70, 1])
    saved = pa.Table.from_pandas(frame)
    for table in (saved, pl.from_arrow(saved), pa.Table.from_pandas(frame.rename_axis("id"))):
        tree = ac.hclust(table)
        assert_array_equal(tree.linkage, ac.hclust(X).linkage)
        assert list(tree.names) == [900, 5, 70, 1]


def test_arrows_rarer_encodings():
    text = pa.array(["x", None, "y"])
    for column in (
        pa.array(text.to_pylist(), pa.string_view()),
        text.dictionary_encode(null_encoding="encode"),
    ):
        assert_array_equal(
            ac.gower(pa.table({"a": [1, 3, 5], "b": column})).condensed(), [0.5, 1, 0.5]
        )


def test_periods_are_dates():
    days = pd.DataFrame(
        {"day": pd.PeriodIndex(["2020-01-01", "2020-01-11", "2020-02-10"], freq="D")}
    )
    assert_allclose(ac.gower(days).condensed(), [0.25, 1, 0.75])
    with pytest.raises(TypeError, match="where zero is"):
        ac.dist(days.assign(a=1), "cosine")


def test_a_time_equals_itself_in_any_batch():
    frame = pd.DataFrame({"at": pd.date_range("2020", periods=20, freq="h")})
    for d in (ac.gower(frame, {"at": "nominal"}), ac.dist(frame, "hamming")):
        assert not d.against(frame[7:]).diagonal(7).any()


def test_categories_that_cannot_be_compared_are_refused():
    frame = pd.DataFrame({"code": pd.Categorical([1, 2, 3])})
    with pytest.raises(TypeError, match="column 'code' holds categories such as '1'"):
        ac.gower(frame).against(frame.astype(str))
    with pytest.raises(ValueError, match="identifiers as text"):
        ac.gower(pd.DataFrame({"id": [2**60, 2**60 + 1, 5]}), {"id": "nominal"})


@pytest.mark.parametrize("dtype", ["float32", "Float64", "float64[pyarrow]", "float32[pyarrow]"])
def test_float_columns_of_any_type_and_name_are_read_alike(dtype):
    x = np.array([[1.5, 2.5, 1], [np.nan, 3.5, 0], [2.5, 1.5, 4]])
    frame = pd.DataFrame(x, columns=[1.0, 2.0, np.nan])
    frame[1.0] = frame[1.0].astype(dtype)
    assert_array_equal(ac.gower(frame).condensed(), ac.gower(x).condensed())
