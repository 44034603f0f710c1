import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optional import optional
from r_cases import cases, frame_of

import arrayclust as ac
from arrayclust.backend.arrays import to_host

pl = optional("polars")
NAN = np.nan
LIBRARIES = [pd.DataFrame, pl.DataFrame, pa.table]


def cells(frame):
    return (
        pa.Table.from_pandas(frame) if isinstance(frame, pd.DataFrame) else pa.table(frame)
    ).to_pydict()


@pytest.mark.parametrize("case", cases("scale"))
def test_scale_equals_rs(engine, case):
    x, expected = (
        engine.asarray(frame_of(case).to_numpy(float)),
        np.array(case["head"], dtype=float),
    )
    expected[:, np.array(case["scale"]) == 0] = 0
    scaled = ac.scale(x)
    assert type(scaled) is type(x)
    assert_allclose(to_host(scaled)[: len(expected)], expected, atol=1e-12)


@pytest.mark.parametrize(
    ("values", "method", "expected"),
    [
        *(([0.1] * 7, method, [0] * 7) for method in ("standard", "range", "robust")),
        *((np.array([1, 2, 3]) * unit, "standard", [-1, 0, 1]) for unit in (1e-9, 1e-200, 1e200)),
        ([0.1 + 0.2, 0.3, 0.3], "standard", [0, 0, 0]),
        (1e14 + np.array([0, 0, 0.125]), "standard", np.array([-1, -1, 2]) / 3**0.5),
        ([2, NAN, 4, 10], "range", [0, NAN, 0.25, 1]),
        ([1, 2, 3, 4, 1e9], "robust", [-1, -0.5, 0, 0.5, (1e9 - 3) / 2]),
        ([0] * 8 + [3], "robust", [0] * 8 + [3]),
        ([NAN, NAN], "standard", [NAN, NAN]),
        ([NAN, 5], "standard", [NAN, 0]),
    ],
)
def test_known_scalings(engine, values, method, expected):
    assert_allclose(to_host(ac.scale(engine.asarray(values), method)), expected, atol=1e-14)


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_frame_gives_a_frame(library):
    frame = library({"a": [1, None, 3, 5], "kind": ["x", "y", None, "x"], "b": [0.0, 0, 0, 4]})
    scaled = ac.scale(frame)
    assert type(scaled) is type(frame)
    assert cells(scaled) == {
        "a": [-1, None, 0, 1],
        "kind": ["x", "y", None, "x"],
        "b": [-0.5, -0.5, -0.5, 1.5],
    }
    new = library({"id": ["p"], "b": [5], "a": [9]})
    assert cells(ac.scale(new, like=frame)) == {"id": ["p"], "b": [2], "a": [3]}


def test_the_index_is_kept():
    frame = pd.DataFrame({0: [1, 2, 3], 1: list("xyx")}, index=pd.Index([7, 7, 2], name="id"))
    for result in (ac.scale(frame), ac.one_hot(frame)):
        pd.testing.assert_index_equal(result.index, frame.index)
    assert ac.scale(frame).to_dict("list") == {0: [-1, 0, 1], 1: list("xyx")}
    saved = pa.Table.from_pandas(frame.rename(columns=str))
    assert list(ac.dist(ac.one_hot(ac.scale(saved))).names) == [7, 7, 2]


@pytest.mark.parametrize("case", cases("one_hot"))
def test_one_hot_equals_rs(case):
    frame = frame_of(case)
    full, short = ac.one_hot(frame), ac.one_hot(frame, drop_first=True)
    # R keeps every level of the first factor only.
    assert [name for name in full if name in case["names"]] == case["names"]
    assert list(short) == [name for name in case["names"] if name != "home_MORTGAGE"]
    assert_allclose(full[case["names"]].sum(), case["column_sums"])
    assert_allclose(full[case["names"]][:10], case["head"])


@pytest.mark.parametrize("library", LIBRARIES)
def test_gaps_and_unseen_levels(library):
    frame = library({"home": ["rent", None, "own"], "n": [3, 1, 2], "flag": [True, False, True]})
    expected = {
        "home_own": [0, None, 1],
        "home_rent": [1, None, 0],
        "n": [3, 1, 2],
        "flag": [1, 0, 1],
    }
    assert cells(ac.one_hot(frame)) == expected
    new = library({"home": ["rent", "boat"], "n": [0, 0], "flag": [True, True]})
    assert_array_equal(np.array(list(cells(ac.one_hot(new, frame)).values()))[:2], [[0, 0], [1, 0]])
    with pytest.raises(ValueError, match="row 1, column 'home' holds a level"):
        ac.one_hot(new, like=frame, drop_first=True)


def test_ordered_columns_become_ranks():
    size = pd.Categorical(["L", "S", "M"], ["S", "M", "L"], ordered=True)
    assert ac.one_hot(pd.DataFrame({"size": size}))["size"].tolist() == [2, 0, 1]


def test_one_hot_of_an_array(engine):
    hot = ac.one_hot(engine.asarray([[0.5, 10], [1.5, 2], [2.5, 10]]), columns=[1])
    assert_array_equal(to_host(hot), [[0.5, 0, 1], [1.5, 1, 0], [2.5, 0, 1]])


def test_refusals():
    with pytest.raises(ValueError, match="named 'a_x'"):
        ac.one_hot(pd.DataFrame({"a": ["x", "y"], "a_x": [1, 2]}))
    with pytest.raises(ValueError, match=r"GiB.*column 'id'"):
        ac.one_hot(pd.DataFrame({"id": np.arange(400_000)}), columns="id")
    with pytest.raises(TypeError, match="row 1, column 'a' holds 'n/a'"):
        ac.scale(pd.DataFrame({"a": [1, "n/a"], "b": [1, 2]}))
    with pytest.raises(ValueError, match="row 1, column 0 is infinite"):
        ac.scale([1, np.inf])
    with pytest.raises(ValueError, match="'robust'"):
        ac.scale([1, 2], "minmax")


@pytest.fixture
def x(rng):
    return (rng.normal(size=(60, 3)) + np.arange(60)[:, None] % 2 * 6) * [1e4, 1, 1e-3] + [
        5e4,
        0,
        9,
    ]


@pytest.mark.parametrize("how", [True, "range", "robust"])
def test_standardize_is_scale_with_results_in_the_original_units(engine, x, how):
    method, given = "standard" if how is True else how, engine.asarray(x)
    scaled = ac.scale(x, method)
    tree = ac.hclust(given, "ward", standardize=how)
    assert_allclose(tree.linkage, ac.hclust(scaled, "ward").linkage, rtol=1e-10)
    assert_allclose(
        to_host(tree.dissimilarity.against(x[:2])), ac.dist(scaled).square()[:2], atol=1e-12
    )

    groups = ac.kmeans(given, 2, standardize=how)
    assert groups.inertia == pytest.approx(ac.kmeans(scaled, 2).inertia)
    assert_allclose(groups.centers, [x[::2].mean(axis=0), x[1::2].mean(axis=0)])
    assert_array_equal(groups.predict(x[:3]), [0, 1, 0])
    assert ac.kmeans(given, init=groups.centers, standardize=how).n_iter == 1

    pcs = ac.pca(given, standardize=how)
    assert_allclose(to_host(pcs.scores), ac.pca(scaled).scores, atol=1e-10)
    assert_allclose(pcs.center, x.mean(axis=0))
    assert_allclose(pcs.inverse_transform(pcs.transform(x[:3])), x[:3])

    fit, plain = (
        ac.mclust(given, 2, models="EII", standardize=how),
        ac.mclust(scaled, 2, models="EII"),
    )
    assert_allclose(fit.means, groups.centers)
    assert_allclose(fit.variances, plain.variances * (x.std(axis=0) / scaled.std(axis=0)) ** 2)
    assert fit.loglik == pytest.approx(fit.log_density(x).sum())


def test_a_prior_and_noise_stay_in_the_original_units(x):
    prior = {"mean": [1e4, 2, 9], "scale": [1e8, 2, 1e-6]}
    options = {"models": "VVV", "init": np.arange(60) % 2, "noise": [0], "noise_volume": 1e4}
    fits = [ac.mclust(x, prior=prior, standardize=how, **options) for how in (False, True)]
    assert fits[0].bic == pytest.approx(fits[1].bic, 1e-10)
    assert_allclose(fits[0].covariances, fits[1].covariances, rtol=1e-8)
    assert_allclose(fits[0].log_density(x), fits[1].log_density(x), rtol=1e-8)


@pytest.mark.parametrize("how", [True, "robust"])
def test_standardize_counts_weights_as_rows(engine, rng, x, how):
    weights = rng.integers(1, 4, 60)
    weighted = ac.hclust(engine.asarray(x), "ward", standardize=how, sample_weight=weights)
    repeated = ac.hclust(np.repeat(x, weights, axis=0), "ward", standardize=how)
    assert_allclose(weighted.heights, repeated.heights[-59:], rtol=1e-10)


def test_distances_cannot_be_standardized_afterwards(x):
    with pytest.raises(ValueError, match=r"Pass it to dist\(\)"):
        ac.hclust(ac.dist(x), standardize=True)


@pytest.mark.parametrize("total", [1, 1 + 1e-7])
def test_weights_that_are_shares(x, total):
    fit = ac.kmeans(x, 2, standardize=True, sample_weight=np.full(60, total / 60))
    assert fit.total == pytest.approx(3 * total)


@pytest.mark.parametrize("how", [True, "robust"])
@pytest.mark.parametrize("total", [1, 2, 60])
def test_results_do_not_jump_as_the_weights_grow(x, how, total):
    below, above = (
        ac.hclust(x, "average", standardize=how, sample_weight=np.full(60, sum_ / 60)).heights
        for sum_ in (total - 1e-4, total + 1e-4)
    )
    assert_allclose(below, above, rtol=2e-4)


def test_a_column_that_differs_only_by_rounding_is_constant_everywhere(x):
    flat = np.where(np.arange(60) % 7, 0.3, 0.1 + 0.2)
    table, clean = np.c_[x, flat], np.c_[x, np.full(60, 0.3)]
    assert not ac.scale(table)[:, 3].any()
    assert_allclose(ac.gower(table).square(), ac.gower(clean).square())
    assert_allclose(ac.gower(clean).against(table), ac.gower(clean).square())
    with pytest.raises(ValueError, match="column 3 is constant"):
        ac.mclust(table)
    with pytest.raises(ValueError, match="row 1 is constant"):
        ac.dist([[1, 2, 4], [0.3, 0.1 + 0.2, 0.3]], "correlation")
