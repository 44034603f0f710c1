"""`impute` gives the table back in its own dtypes, where those can hold what it fills in."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optional import optional

import arrayclust as ac
from arrayclust.backend.arrays import to_host

pl = optional("polars")
_rng = np.random.default_rng(0)
GROUP = np.arange(40) % 2
WHOLE = pd.DataFrame(
    {
        "x": 20.0 * GROUP + _rng.normal(size=40),
        "y": 20.0 * GROUP + _rng.integers(0, 80, 40) / 8,
        "count": 30 * GROUP + _rng.integers(0, 20, 40),
        "code": 3 + 4 * GROUP,
        "flag": GROUP == 1,
        "text": np.array(["u", "v"], dtype=object)[GROUP],
        "size": pd.Categorical.from_codes(2 * GROUP, ["S", "M", "L"], ordered=True),
    }
)
LACKS = np.arange(40) < 2


@pytest.fixture(scope="module")
def fit():
    return ac.mclust(WHOLE, 2, models="VII", init=GROUP)


def holed(name):
    return [None if lacks else cell for cell, lacks in zip(WHOLE[name], LACKS, strict=True)]


def expected(name):
    if name in ("y", "count"):
        return np.where(LACKS, WHOLE[name].groupby(GROUP).transform("mean"), WHOLE[name]).tolist()
    return WHOLE[name].tolist()


SIZES = WHOLE["size"].dtype


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        *(("y", own, own) for own in ("float32", "float64", "Float32", "Float64", object)),
        ("y", "float32[pyarrow]", "float32[pyarrow]"),
        ("y", pd.SparseDtype("float32"), pd.SparseDtype("float32")),
        ("count", "Int16", "Float64"),
        ("count", "int32[pyarrow]", "float64[pyarrow]"),
        *(("code", own, own) for own in ("UInt8", "int8[pyarrow]", "float32", object)),
        *(("flag", own, own) for own in ("boolean", "bool[pyarrow]", object)),
        *(("text", own, own) for own in ("string", "string[pyarrow]", "category", object)),
        ("size", SIZES, SIZES),
    ],
    ids=str,
)
def test_pandas_columns(fit, name, before, after):
    table = WHOLE.assign(**{name: pd.Series(holed(name), dtype=before)})
    table = table.set_axis(range(80, 0, -2)).rename_axis(columns="variable")
    filled = fit.impute(table)
    right = table.assign(**{name: pd.Series(expected(name), table.index, after)})
    pd.testing.assert_frame_equal(filled, right, rtol=1e-6)


def test_polars_columns(fit):
    dtypes = {"y": pl.Float32, "count": pl.Int16, "code": pl.UInt8, "flag": pl.Boolean}
    dtypes |= {"text": pl.Categorical, "size": pl.Enum(["S", "M", "L"])}
    for name, dtype in dtypes.items():
        table = pl.from_pandas(WHOLE).with_columns(pl.Series(name, holed(name), dtype))
        filled = fit.impute(table)
        assert filled.schema == {
            **table.schema,
            name: pl.Float64 if name == "count" else table[name].dtype,
        }
        assert filled[name].to_list() == pytest.approx(expected(name))


@pytest.mark.parametrize(
    "wrap", [lambda table: table, lambda table: table.to_pandas(types_mapper=pd.ArrowDtype)]
)
def test_arrow_columns(fit, wrap):
    dtypes = {"y": pa.float32(), "count": pa.int16(), "code": pa.uint8(), "text": pa.large_string()}
    columns = {name: pa.array(holed(name), dtype) for name, dtype in dtypes.items()}
    columns["size"] = pa.array(WHOLE["size"].mask(LACKS))
    for name, column in columns.items():
        table = pa.Table.from_pandas(WHOLE).drop_columns(name).append_column(name, column)
        filled = pa.table(fit.impute(wrap(table)))[name]
        assert filled.type == (pa.float64() if name == "count" else column.type)
        assert filled.to_pylist() == pytest.approx(expected(name))
    assert filled.chunk(0).dictionary.to_pylist() == ["S", "M", "L"]


@pytest.mark.parametrize("convert", [lambda table: table, pl.from_pandas, pa.Table.from_pandas])
def test_a_dtype_that_cannot_hold_the_cells_gives_way(fit, convert):
    rows = WHOLE[:2].assign(y=[None, Decimal("21.5")], text=np.nan, flag=None)
    rows["size"] = pd.Categorical([None, "L"], ["L"], ordered=True)
    filled = pa.table(fit.impute(convert(rows))).to_pydict()
    assert filled["y"] == pytest.approx([expected("y")[0], 21.5])
    assert (filled["text"], filled["flag"]) == (["u", "v"], [False, True])
    assert filled["size"] == ["S", "L"]


def test_a_new_category_takes_its_place_in_the_order(fit):
    rows = WHOLE[:2].assign(size=pd.Categorical([None, "L"], ["M", "L"], ordered=True))
    assert fit.impute(rows)["size"].dtype == SIZES


@pytest.mark.parametrize("convert", [lambda table: table, pl.from_pandas, pa.Table.from_pandas])
def test_dates_stay_dates(convert):
    days = pd.Series(pd.to_datetime(["2020-01-01", "2020-01-02", "2020-01-06", None] * 2))
    table = pd.DataFrame({"x": np.arange(8.0), "day": days.dt.date, "at": days.dt.as_unit("ms")})
    table["zoned"] = days.dt.tz_localize("Asia/Tokyo")
    table = convert(table)
    filled = ac.mclust(table, 1, models="VVI", tol=1e-12).impute(table)
    assert pa.table(filled).schema.types == pa.table(table).schema.types
    _, day, at, zoned = pa.table(filled).to_pylist()[3].values()
    assert day in (dt.date(2020, 1, 2), dt.date(2020, 1, 3))
    for time in (at, zoned.replace(tzinfo=None)):
        assert abs(time - dt.datetime(2020, 1, 3)) < dt.timedelta(minutes=1)


@pytest.mark.parametrize("convert", [lambda table: table, pl.from_pandas, pa.Table.from_pandas])
def test_durations_stay_durations(convert):
    waits = pd.to_timedelta([1, 2, 6, None] * 4, "D").as_unit("us")
    table = convert(pd.DataFrame({"wait": waits, "x": np.arange(16.0)}))
    filled = pa.table(ac.mclust(table, 1, models="VVI", types="numeric", tol=1e-12).impute(table))[
        "wait"
    ]
    assert filled.type == pa.duration("us")
    assert abs(filled[3].as_py() - dt.timedelta(3)) < dt.timedelta(minutes=1)


def test_float32_arrays(engine):
    x = WHOLE[["x", "y"]].to_numpy()
    given = engine.asarray(np.where(LACKS[:, None] & [False, True], np.nan, x).astype(np.float32))
    filled = ac.mclust(x, 2, models="VII", init=GROUP).impute(given)
    assert filled.dtype == given.dtype
    assert_allclose(to_host(filled)[:, 1], expected("y"), rtol=1e-6)


def test_integer_and_structured_arrays(fit):
    x = WHOLE[["count", "code"]].to_numpy(np.int16)
    own = ac.mclust(x, 2, models="V", init=GROUP)
    filled = own.impute(np.ma.array(x, mask=np.outer(LACKS, [0, 1])))
    assert filled.dtype == np.int16
    assert_array_equal(filled, x)
    filled = own.impute(np.ma.array(x, mask=np.outer(LACKS, [1, 0])))
    assert_allclose(filled[:, 0], expected("count"))

    records = WHOLE.assign(y=np.array(holed("y"), np.float32)).to_records(index=False)
    filled = fit.impute(records)
    assert filled.dtype.descr == records.dtype.descr
    assert_allclose(filled["y"], expected("y"), rtol=1e-6)


def test_vectors_in_dicts():
    x = WHOLE[["x", "y"]].to_numpy()
    own = ac.mclust({"v": x.tolist()}, 2, models="VII", init=GROUP)
    filled = own.impute({"v": [[x[0, 0], None], None]})
    assert_allclose(filled["v"], [[x[0, 0], expected("y")[0]], x.mean(axis=0)])


def test_a_column_of_none_becomes_numbers(rng):
    table = pd.DataFrame(rng.normal(size=(30, 2)), columns=["a", "b"])
    assert ac.mclust(table, 1).impute(table.assign(a=None))["a"].dtype == np.float64
