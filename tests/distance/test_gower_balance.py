"""Gower's distance made even: shares, robust ranges, balanced weights, and undefined pairs."""

import ast
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from naive import METHODS, assert_each_merge_joins_a_closest_pair
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import silhouette_samples

import arrayclust as ac
from arrayclust.backend.arrays import to_host

TRAITS = ["numeric", "asymmetric", "asymmetric"]


def people(rng, n=120):
    """Three groups in two measurements, with an outlier in one, and two idle categories."""
    group = np.arange(n) % 3
    table = pd.DataFrame(
        {
            "income": 50 * group + rng.normal(0, 3, n),
            "debt": 50 * (group == 1) + rng.normal(0, 3, n),
            "age": 50 * (group == 2) + rng.normal(0, 3, n),
            "home": rng.choice(["rent", "own"], n),
            "grade": pd.Categorical.from_codes(group, list("abc"), ordered=True),
        }
    )
    table.loc[5, ["income", "debt", "age"]] = 1e5
    return table, group


def shares_by_pairs(table, types=None, weights=None, **options):
    """Each column's weight times its mean term, from that column's own square of distances."""
    means = [
        np.nanmean(np.where(np.eye(len(table)) * table[[name]].isna().to_numpy(), np.nan, square))
        for name in table
        for square in [
            ac.gower(table[[name]], types and {name: types.get(name)}, **options).square()
        ]
    ]
    parts = np.array(means) * (1 if weights is None else weights)
    return parts / parts.sum()


@pytest.mark.parametrize("ranges", ["full", "robust"])
def test_shares_are_those_of_the_pairs(rng, ranges):
    table = people(rng)[0].mask(rng.random((120, 5)) < 0.1).assign(flat=2.0)
    weights = np.array([1, 2, 3, 0.5, 1, 1])
    found = ac.dominant_variables(ac.gower(table, weights=weights, ranges=ranges))
    assert_allclose(found.distance_shares, shares_by_pairs(table, None, weights, ranges=ranges))


def test_the_share_of_a_trait_leaves_out_pairs_that_lack_it():
    d = ac.gower([[0, 1], [1, 1], [0, 0], [1, 0]], ["numeric", "asymmetric"])
    assert_allclose(ac.dominant_variables(d).distance_shares, np.array([1 / 2, 2 / 3]) / (7 / 6))


def test_dominant_variables_of_a_mixed_table_gives_the_remedy(rng):
    found = ac.dominant_variables(people(rng)[0])
    assert (found.dominant, found.variance_shares) == (["home", "grade"], None)
    assert list(found.to_frame()) == ["distance"]
    assert 'ranges="robust", weights="balanced"' in repr(found)


def test_shares_of_numbers_and_booleans(engine, rng):
    x = rng.normal(size=(50, 3)) * [1, 2, 3]
    found = ac.dominant_variables(engine.asarray(x))
    assert_allclose(found.distance_shares, x.var(axis=0) / x.var(axis=0).sum())
    table = pd.DataFrame(x).assign(flag=x[:, 0] > 0)
    found = ac.dominant_variables(table)
    assert_allclose(found.distance_shares, shares_by_pairs(table))
    assert found.variance_shares.argmax() == 2
    with pytest.raises(TypeError, match=r"euclidean distances. Pass their table"):
        ac.dominant_variables(ac.dist(x))


def test_balanced_weights_make_the_shares_equal(rng):
    table = people(rng)[0].mask(rng.random((120, 5)) < 0.1).assign(flat=2.0)
    found = ac.dominant_variables(ac.gower(table, weights="balanced"))
    assert_allclose(found.distance_shares, [0.2] * 5 + [0])
    assert found.dominant == []


def test_standardize_finds_the_groups_that_the_default_misses(rng):
    table, group = people(rng)
    plain, even = (
        ac.hclust(table.drop(columns="grade"), "average", standardize=how) for how in (False, True)
    )
    assert ac.adjusted_rand_index(ac.cutree(plain, 4), group) < 0.6
    assert ac.adjusted_rand_index(ac.cutree(even, 4), group) > 0.9
    both = ac.gower(table, ranges="robust", weights="balanced")
    assert_array_equal(ac.dist(table, standardize=True).condensed(), both.condensed())


def test_standardize_counts_weights_as_rows(rng):
    table, weights = people(rng, 30)[0], rng.integers(1, 4, 30)
    weighted = ac.hclust(table, "average", standardize=True, sample_weight=weights)
    repeated = ac.hclust(table.iloc[np.repeat(np.arange(30), weights)], "average", standardize=True)
    assert_allclose(weighted.heights, repeated.heights[-29:])


@pytest.mark.parametrize(
    ("values", "ends"),
    [
        ([0, 1, 2, 3, 4], (0, 4)),
        ([0, 1, 2, 3, 1000], (0, 9)),
        ([-1000, 1, 2, 3, np.nan, 4], (-5, 4)),
        # Mostly zeros, so the other values set the fence.
        ([0] * 30 + [5] * 5 + [1000], (0, 20)),
        ([-1e308, -1e307, 0, 1e307, 1e308], (-7e307, 7e307)),
    ],
)
def test_robust_ranges_squash_what_lies_beyond_the_fences(engine, values, ends):
    x = np.array(values, float)[:, None]
    d, first = ac.gower(engine.asarray(x), ranges="robust"), int(np.nanargmin(x))
    inside = np.linspace(*ends, 5)
    beyond = np.geomspace(1.1 * abs(x[~np.isnan(x)]).max(), 1.7e308, 4)
    rising = engine.asarray(np.r_[inside, beyond][:, None])
    steps = np.diff(to_host(d.against(rising))[:, first])
    assert_allclose(steps[:4], steps[0])
    assert (steps > 0).all()
    # What lies between the fences keeps most of the range, and farther new rows add little.
    assert 0.85 < steps[:4].sum() <= 1
    assert steps[-2:].sum() < 0.1
    assert np.nanmax(to_host(d.condensed())) == pytest.approx(1)


def test_a_summary_says_when_categories_decide(rng):
    table = pd.DataFrame({"a": rng.choice(list("xy"), 200), "b": rng.random(200) < 0.5})
    table[["c", "d"]] = rng.normal(size=(200, 2)).clip(-1, 1) / 1000
    table.loc[0, ["c", "d"]] = 0.01
    assert "categories alone decide its top" not in repr(
        ac.hclust(table[["a", "b"]], metric="gower")
    )
    tree = ac.hclust(ac.gower(table, weights=[1, 1, 0.1, 0.1]), "average")
    assert "categories alone decide its top 4 groups" in repr(tree)
    assert ac.adjusted_rand_index(ac.cutree(tree, 4), table["a"] + table["b"].astype(str)) == 1
    assert "categories" not in repr(ac.hclust(ac.gower(table, weights=[1e-3, 1e-3, 1, 1])))


def test_one_type_or_list_of_levels_serves_all_columns():
    levels = ["no", "maybe", "yes"]
    survey = pd.DataFrame({"p": ["no", "yes", "maybe"], "q": ["yes", "yes", None], "r": ["no"] * 3})
    assert_array_equal(
        ac.gower(survey, levels).condensed(), ac.gower(survey, [levels] * 3).condensed()
    )
    assert_allclose(ac.gower([[1, 2], [5, 2]], range(1, 6)).condensed(), 0.5)
    assert ac.gower([[1, 2], [5, 2]], "nominal").types == {0: "nominal", 1: "nominal"}


@given(
    arrays(
        float, st.tuples(st.integers(2, 12), st.just(3)), elements=st.sampled_from([0, 1, np.nan])
    )
)
def test_one_refusal_lists_rows_whose_removal_cures_every_pair(engine, x):
    is_undefined = np.isnan(to_host(ac.gower(engine.asarray(x), TRAITS).square()))
    if not is_undefined.any():
        return
    with pytest.raises(ValueError, match=r"undefined=1\.0") as caught:
        ac.hclust(ac.gower(engine.asarray(x), TRAITS))
    rows = ast.literal_eval(re.findall(r"\[.*\]", str(caught.value))[0])
    assert rows == caught.value.rows.tolist()
    kept = np.delete(np.arange(len(x)), rows)
    assert not is_undefined[np.ix_(kept, kept)].any()
    # None of them could have stayed.
    assert is_undefined[np.ix_(rows, kept)].any(axis=1).all()


def test_the_list_is_short_where_few_rows_are_to_blame(rng):
    x = rng.normal(size=(5000, 4))
    x[:2000, 0] = x[[7, 70, 4000], 1:] = np.nan
    with pytest.raises(ValueError, match=r"3 rows.*\[7, 70, 4000\]"):
        ac.hclust(x, metric="gower")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("undefined", [0, 1.0])
def test_undefined_gives_such_pairs_a_distance(engine, rng, method, undefined):
    x = np.where(rng.random((60, 3)) < 0.5, np.nan, rng.random((60, 3)).round() * [0.7, 1, 1])
    expected = np.nan_to_num(ac.gower(x, TRAITS).square(), nan=undefined)
    d = ac.gower(engine.asarray(x), TRAITS, undefined=undefined)
    assert_allclose(to_host(d.square()), expected)
    assert_each_merge_joins_a_closest_pair(ac.hclust(d, method), expected, np.ones(60))
    labels = np.arange(60) % 3
    widths = to_host(ac.silhouette(d, labels).widths)
    assert_allclose(widths, silhouette_samples(expected, labels, metric="precomputed"), atol=1e-14)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "equal"}, "weights.*'balanced'"),
        ({"ranges": "iqr"}, "ranges.*'robust'"),
        ({"undefined": -1}, "undefined is a distance"),
        ({"undefined": np.nan}, "undefined is a distance"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ac.gower([[0], [1]], **options)
