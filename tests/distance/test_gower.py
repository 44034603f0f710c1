import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

import arrayclust as ac
from arrayclust.backend.arrays import to_host

NAN = np.nan
ODD = [1, 3, 5]
SIZES = pd.Categorical(["low", "mid", "high"], ["low", "mid", "high"], ordered=True)


@pytest.mark.parametrize(
    ("columns", "types", "expected"),
    [
        ([[-9, -5, -1]], None, [0.5, 1, 0.5]),
        ([[-8, -4, 0]], None, [0.5, 1, 0.5]),
        ([1.7e9 + np.array([0, 10, 40])], None, [0.25, 1, 0.75]),
        ([[-1.7e308, 0, 1.7e308]], None, [0.5, 1, 0.5]),
        ([ODD, [2, 2, 2]], None, [0.25, 0.5, 0.25]),
        ([ODD, [0.1, 0.2, 0.1]], {1: "nominal"}, [0.75, 0.5, 0.75]),
        ([ODD, [1, 10, 1000]], {1: "ordered"}, [0.5, 1, 0.5]),
        ([ODD, [7, 9, 8]], {1: [7, 9, 8]}, [0.5, 1, 0.5]),
        ([ODD, [0, 0, 1]], {1: "symmetric"}, [0.25, 1, 0.75]),
        ([ODD, [0, 0, 1]], {1: "asymmetric"}, [0.5, 1, 0.75]),
        ([[1, 10, 10_000]], ["logratio"], [0.25, 1, 0.75]),
        ([[1, 10, 10_000]], ["ordratio"], [0.5, 1, 0.5]),
        ([ODD, [0, NAN, 4]], None, [0.5, 1, 0.5]),
        ([ODD, [NAN, NAN, NAN]], {1: "ordratio"}, [0.5, 1, 0.5]),
        ([[1, NAN, 3], [NAN, 2, 2]], None, [NAN, 1, 0]),
    ],
)
def test_arrays(engine, columns, types, expected):
    d = ac.gower(engine.asarray(np.transpose(columns)), types)
    assert_allclose(to_host(d.condensed()), expected, atol=1e-15)
    assert (np.diag(to_host(d.square())) == 0).all()


@pytest.mark.parametrize(
    ("column", "type_name", "expected"),
    [
        (list("xyx"), None, [0.75, 0.5, 0.75]),
        (pd.Categorical(list("xyx")), None, [0.75, 0.5, 0.75]),
        (list("xyx"), "symmetric", [0.75, 0.5, 0.75]),
        (SIZES, None, [0.5, 1, 0.5]),
        (SIZES, "ordratio", [0.5, 1, 0.5]),
        (SIZES, "nominal", [0.75, 1, 0.75]),
        (list(SIZES), ["low", "mid", "high"], [0.5, 1, 0.5]),
        (pd.Categorical([10, 20, 50]), "numeric", [0.375, 1, 0.625]),
        (pd.Categorical([10, 20, 100]), "ordered", [0.5, 1, 0.5]),
        ([False, False, True], None, [0.25, 1, 0.75]),
        ([False, False, True], "asymmetric", [0.5, 1, 0.75]),
        (pd.Categorical([0, 0, 1], [1, 0]), "asymmetric", [0.5, 1, 0.75]),
        (["x", None, "x"], None, [0.5, 0.5, 0.5]),
        ([1, "n/a", 1], "nominal", [0.75, 0.5, 0.75]),
    ],
)
def test_frames(engine, column, type_name, expected):
    d = engine.place(ac.gower(pd.DataFrame({"a": ODD, "b": column}), {"b": type_name}))
    assert_allclose(d.condensed(), expected, atol=1e-15)


def test_the_types_used_are_reported():
    frame = pd.DataFrame({"a": ODD, "b": SIZES, "c": list("xyx"), "d": [True, False, True]})
    assert ac.gower(frame).types == {
        "a": "numeric",
        "b": "ordered",
        "c": "nominal",
        "d": "symmetric",
    }


def test_new_rows_use_the_first_tables_ranges(engine):
    def against(old, new, types=None):
        return to_host(ac.gower(engine.asarray(old), types).against(engine.asarray(new)))

    assert_allclose(against([0, 10], [2, 6]), [[0.2, 0.8], [0.6, 0.4]])
    assert_allclose(against([0, 10, 4], [2, 100])[:, 0], [0.2, 10])
    assert_allclose(against([0, 10, 4], [2, 99, -1], ["ordratio"])[:, 0], [0.25, 1, 0])
    assert_allclose(against([0, 10, 4], [4, 5], ["nominal"]), [[1, 1, 0], [1, 1, 1]])
    assert_allclose(against([3e-9, 3e-9], [3e-9, 4e-9]), [[0, 0], [1, 1]])
    assert_allclose(against([[0, 0], [4, 2]], [[1, NAN]]), [[0.25, 0.75]])


def test_new_rows_match_by_name_and_level(engine):
    old = pd.DataFrame({"id": [7, 8, 9], "a": ODD, "b": list("xyx"), "c": SIZES})
    d = engine.place(ac.gower(old, weights={"id": 0}))
    new = pd.DataFrame({"c": ["high", None], "extra": [[1], [2]], "b": ["y", "w"], "a": [5, 1]})
    assert_allclose(d.against(new), [[1, 1 / 3, 1 / 3], [0.5, 0.75, 1]])
    with pytest.raises(ValueError, match=r"lack .*\['a'\]"):
        d.against(new.drop(columns="a"))
    with pytest.raises(ValueError, match="row 0, column 'c' holds 'huge'"):
        d.against(new.assign(c="huge"))
    with pytest.raises(TypeError, match="row 1, column 'a' holds 'n/a'"):
        d.against(new.assign(a=[5, "n/a"]))
    with pytest.raises(TypeError, match="column 'b'"):
        d.against(new.assign(b=[0, 1]))


@pytest.mark.parametrize(
    ("column", "options", "error", "message"),
    [
        (ODD, {"types": {"c": "nominal"}}, ValueError, r"names \['c'\]"),
        (ODD, {"types": {"b": "nomnal"}}, ValueError, "column 'b'.*Did you mean 'nominal'"),
        (ODD, {"types": {"b": "symmetric"}}, ValueError, "3 different values"),
        (ODD, {"types": {"b": "asymmetric"}}, ValueError, "row 1, column 'b' holds 3"),
        ([1, 0, 2], {"types": {"b": "logratio"}}, ValueError, "row 1, column 'b' holds 0"),
        (list("xyx"), {"types": {"b": "numeric"}}, TypeError, "row 0, column 'b' holds 'x'"),
        (list("xyx"), {"types": {"b": "ordered"}}, TypeError, "List the levels"),
        (list("xyx"), {"types": {"b": ["x", "z"]}}, ValueError, "row 1, column 'b' holds 'y'"),
        ([1, "n/a", 2], {}, TypeError, "row 1, column 'b' holds 'n/a'"),
        (ODD, {"weights": {"b": -1}}, ValueError, "weight of column 'b'"),
        (ODD, {"weights": [1]}, ValueError, "each of the 2 columns"),
        (ODD, {"weights": [0, 0]}, ValueError, "weight 0"),
    ],
)
def test_bad_columns_are_named(column, options, error, message):
    with pytest.raises(error, match=message):
        ac.gower(pd.DataFrame({"a": ODD, "b": column}), **options)


def test_clustering_names_a_pair_with_nothing_in_common():
    frame = pd.DataFrame({"a": [5, 1, NAN], "b": [3, NAN, 2]}, index=["p", "q", "r"])
    with pytest.raises(ValueError, match=r"row 1 \('q'\) and row 2 \('r'\) have no column"):
        ac.hclust(frame, metric="gower")


@given(
    arrays(float, st.tuples(st.integers(2, 6), st.just(3)), elements=st.sampled_from([0, 1, NAN]))
)
def test_clustering_refuses_exactly_when_a_distance_is_undefined(engine, x):
    d = ac.gower(engine.asarray(x), ["numeric", "asymmetric", "asymmetric"])
    if np.isnan(to_host(d.condensed())).any():
        cause = "no column in common" + "|wholly empty" * int(np.isnan(x).all(axis=1).any())
        with pytest.raises(ValueError, match=cause):
            ac.hclust(d)
    else:
        assert np.isfinite(ac.hclust(d).heights).all()
