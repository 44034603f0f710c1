"""Counts, ratings, amounts, many zeros and dates in a mixture, and sound tables beside them."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optional import optional
from r_cases import data_file
from scipy import stats
from sklearn.metrics import adjusted_rand_score

import arrayclust as ac
from arrayclust.backend.arrays import to_host

N = 600
GROUP, ONE = np.arange(N) % 3, np.zeros(N, dtype=int)
QUICK = {"models": ["EEI", "VVI", "EEE", "VVV"]}


def blobs(r):
    return r.normal(size=(N, 2)) + np.array([[0, 0], [7, 0], [0, 7]])[GROUP]


def stars(latent):
    return np.clip(np.round(latent), 1, 5)


def beside_noise(r, column):
    return np.c_[column, r.normal(size=N)]


def heaped(r):
    step = r.choice([25, 5000], N)
    return np.maximum(np.round(r.lognormal(9.5, 0.5, N) / step), 1) * step


def days(numbers):
    return np.datetime64("2022-01-01") + np.asarray(numbers).astype("timedelta64[D]")


def customers(r):
    x = blobs(r)
    return pd.DataFrame(
        {
            "spend": np.exp(4 + x[:, 0] / 2),
            "height": 170 + 3 * x[:, 1],
            "visits": r.poisson(2, N),
            "size": pd.Categorical.from_codes(r.integers(3, size=N), [*"SML"], ordered=True),
            "refunds": r.lognormal(3, 0.6, N) * (r.random(N) < 0.4),
            "score": np.minimum(r.normal(90, 10, N), 95),
            "joined": days(r.integers(0, 900, N)),
            "shop": r.choice(["web", "town"], N),
        }
    )


def as_numbers(table):
    return table.drop(columns=["size", "joined", "shop"]).to_numpy(float)


def types_of(table, **options):
    return [*ac.mclust(table, 1, models="EEI", n_init=1, **options).types.values()]


@pytest.fixture(scope="module")
def table():
    return customers(np.random.default_rng(0))


@pytest.fixture(scope="module")
def fit(table):
    return ac.mclust(table, 3, models="EEE", init=GROUP)


PLANTED = {
    "a count": (lambda r: np.c_[r.poisson(2, N), r.normal(size=N)], ONE),
    "a rating": (lambda r: np.c_[blobs(r), r.choice(5, N, p=[0.2, 0.05, 0.1, 0.2, 0.45])], GROUP),
    "money": (lambda r: np.exp(blobs(r) / 2), GROUP),
    "gamma": (lambda r: np.c_[r.gamma(1, 50, N), r.normal(size=N)], ONE),
    "Pareto": (lambda r: np.c_[100 + 100 * r.pareto(2, N), r.normal(size=N)], ONE),
    "zeros": (lambda r: np.c_[blobs(r), r.lognormal(5, 0.7, N) * (r.random(N) < 0.6)], GROUP),
    "zeros of a count": (lambda r: np.c_[blobs(r), r.poisson(9, N) * (r.random(N) < 0.6)], GROUP),
    "a cap": (lambda r: np.minimum(r.normal(size=(N, 2)) @ [[1, 1], [0, 1]], [0.5, 9]), ONE),
    "gaps filled with one value": (
        lambda r: np.c_[blobs(r), np.where(r.random(N) < 0.4, 0.1, r.normal(size=N))],
        GROUP,
    ),
    "refunds": (
        lambda r: beside_noise(r, r.lognormal(5, 1, N) * np.where(np.arange(N) % 33, 1, -1)),
        ONE,
    ),
    "a code for unknown": (
        lambda r: beside_noise(r, np.where(GROUP, r.lognormal(5, 1, N), -1)),
        ONE,
    ),
    "year built": (lambda r: beside_noise(r, np.round(2024 - r.gamma(2, 15, N))), ONE),
    "shares near 1": (lambda r: beside_noise(r, r.beta(5, 1, N)), ONE),
    "Zipf": (lambda r: beside_noise(r, r.zipf(2.3, N)), ONE),
    "ages": (lambda r: beside_noise(r, r.integers(18, 80, N)), ONE),
    "prices": (lambda r: beside_noise(r, r.choice(np.geomspace(5, 150, 14), N)), ONE),
    "half hours": (lambda r: beside_noise(r, r.negative_binomial(1, 0.2, N) / 2), ONE),
    "round sums": (lambda r: np.c_[heaped(r), r.normal(size=N)], ONE),
    "a battery": (lambda r: stars(3 + 0.7 * (r.normal(size=(N, 1)) + r.normal(size=(N, 5)))), ONE),
    "a long battery": (
        lambda r: stars(3 + 0.6 * r.normal(size=(N, 1)) + 0.8 * r.normal(size=(N, 20))),
        ONE,
    ),
    "camps": (lambda r: stars(1.3 + 1.7 * GROUP[:, None] + r.normal(0, 0.5, (N, 3))), GROUP),
    "groups of counts": (lambda r: r.poisson(np.array([1, 15, 50])[GROUP]), GROUP),
    "low counts": (lambda r: r.poisson(np.array([[0.3] * 4, [4] * 4])[GROUP % 2]), GROUP % 2),
    "runs of values": (lambda r: r.integers(3, size=N) + 10 * GROUP, GROUP),
    "a tiny amount": (lambda r: beside_noise(r, np.r_[0.01, r.lognormal(5, 0.7, N - 1)]), ONE),
    "recency": (lambda r: np.c_[r.integers(0, 365, N), r.normal(size=N)], ONE),
    "dates": (lambda r: {"day": days(r.integers(0, 900, N)), "x": r.normal(size=N)}, ONE),
    "bursts of dates": (lambda r: {"day": days(r.normal(200 * GROUP, 20))}, GROUP),
}


@pytest.mark.parametrize("name", PLANTED)
def test_the_groups_are_found(name):
    draw, labels = PLANTED[name]
    found = ac.mclust(draw(np.random.default_rng(1)), range(1, labels.max() + 3), **QUICK)
    assert found.n_components == labels.max() + 1
    assert adjusted_rand_score(labels, found.labels) > 0.9


def test_a_group_of_tiny_amounts_keeps_its_logarithms(rng):
    amounts = np.r_[rng.lognormal(-2, 0.5, 10), rng.lognormal(5, 0.5, N - 10)]
    fit = ac.mclust(amounts, 2, models="E")
    expected = [np.log(amounts[:10]).mean(), np.log(amounts[10:]).mean()]
    assert np.sort(fit.means[:, 0]) == pytest.approx(expected)


@pytest.mark.parametrize(
    "name", ["iris", "faithful", "banknote", "crabs", "diabetes", "acidity", "wreath"]
)
def test_real_measurements_are_read_as_they_stand(name):
    measured = pd.read_csv(data_file(f"{name}.csv")).drop(columns="index", errors="ignore")
    assert set(types_of(measured.select_dtypes("number"))) == {"numeric"}


SOUND = {
    "skewed by its groups": lambda r: r.normal(np.where(np.arange(N) % 10, 5, 25), 1),
    "in overlapping groups": lambda r: r.normal(3 * (GROUP == 0), 1),
    "in many, and whole": lambda r: np.round(r.normal(500 + 30 * (np.arange(N) % 5), 12)),
    "rounded to tenths": lambda r: np.round(r.normal(GROUP, 0.5), 1),
    "flat": lambda r: r.uniform(0, 1, N),
    "rounded": lambda r: np.round(r.normal(170, 4, N)),
    "rounded, in groups": lambda r: np.round(r.normal(10 + 25 * GROUP, 3)),
    "slightly skewed, far from 0": lambda r: r.lognormal(5, 0.15, N),
    "few rows": lambda r: r.integers(1, 9, 20),
    "a few ties at the floor": lambda r: np.append(r.normal(size=N), [-4] * 5),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_plain_column_is_left_alone(name):
    assert types_of(SOUND[name](np.random.default_rng(2))) == ["numeric"]


def test_a_count_piled_at_zero_is_no_cut_off_measurement(rng):
    assert types_of(np.round(rng.normal(2, 5, N)).clip(0)) == ["count"]
    assert types_of(np.repeat(range(14), [224, 87, 52, 59, 59, 46, 31, 18, 9, 4, 2, 1, 1, 1])) == [
        "count"
    ]


def test_a_heavy_row_is_no_much_repeated_value(rng):
    x, weights = rng.normal(size=(200, 2)), np.ones(200)
    weights[[0, x[:, 0].argmax()]] = 30
    assert types_of(x, sample_weight=weights) == ["numeric"] * 2


def test_a_rating_is_one_however_it_was_rounded():
    tenths, base = np.repeat([0.1, 0.2, 0.3, 0.4, 0.5], 40), np.arange(200) * 3.7
    expected = ac.mclust(tenths, 1).loglik
    assert expected == pytest.approx(200 * np.log(0.2))
    for values in ((base + tenths) - base, np.where(base % 2 < 1, tenths, tenths.astype("f4"))):
        assert ac.mclust(values, 1).loglik == pytest.approx(expected)


def test_plain_measurements_give_the_same_bits(rng):
    x = blobs(rng) + 20
    auto, numeric = (ac.mclust(x, [3, 4], types=types, **QUICK) for types in ("auto", "numeric"))
    assert_array_equal(auto.bic_table.values, numeric.bic_table.values)


def test_round_groups_of_amounts_are_no_imitation_of_a_correlation(rng):
    x = np.exp(GROUP[:, None] * 0.8 + rng.normal(0, 0.5, (N, 12)))
    found = ac.mclust(x, [1, 3, 4], models=["EII", "EEE"], types=dict.fromkeys(range(12), "log"))
    assert (found.model, found.n_components) == ("EII", 3)


def test_each_column_gets_its_type(table, fit):
    expected = ["log", "numeric", "count", "ordered", "log", "inflated", "date", "nominal"]
    assert fit.types == dict(zip(table.columns, expected, strict=True))
    assert ac.mclust(table, models="EEE", init=GROUP, types=fit.types).loglik == fit.loglik
    assert types_of(table, types="numeric") == [
        *["numeric"] * 3,
        *["nominal", "numeric", "numeric", "date", "nominal"],
    ]
    for words in ("spend (log)", "refunds (log, 0 set apart)", "cut off at 95", "typical values"):
        assert words in repr(fit)


def test_logarithms_give_the_lognormal_likelihood(rng):
    x = np.exp(blobs(rng) / 2)
    found = ac.mclust(x, models="VVV", init=GROUP, types={0: "log", 1: "log"})
    logs = ac.mclust(np.log(x), models="VVV", init=GROUP)
    assert found.loglik == pytest.approx(logs.loglik - np.log(x).sum())
    assert_allclose(found.means, logs.means)
    assert_allclose(found.typical[0], np.exp(logs.means[:, 0]))
    assert found.logged == [0, 1]


def test_zeros_apart_give_the_hurdle_likelihood(rng):
    x = rng.lognormal(5, 0.7, N) * (is_paid := rng.random(N) < 0.6)
    logs, share = np.log(x[is_paid]), is_paid.mean()
    expected = stats.lognorm.logpdf(x[is_paid], logs.std(), scale=np.exp(logs.mean())).sum()
    expected += stats.bernoulli.logpmf(is_paid, share).sum()
    found = ac.mclust(x, 1, tol=1e-10)
    assert found.loglik == pytest.approx(expected)
    assert found.level_probabilities[0][0.0] == pytest.approx(1 - share)


def test_a_cap_gives_nearly_the_censored_likelihood(rng):
    x = np.minimum(rng.normal(size=4000), 0.5)
    expected = np.where(x < 0.5, stats.norm.logpdf(x), stats.norm.logsf(0.5)).mean()
    assert expected - 0.15 < ac.mclust(x, 1).loglik / len(x) < expected + 0.01


def test_a_cap_is_known_in_float32_and_beside_an_offset(rng):
    x = np.minimum(rng.normal(size=N), 0.3)
    found = ac.mclust(x, 1)
    assert found.log_density(np.float32([0.3])) == found.log_density([0.3])
    assert ac.mclust(x + 1.7e9, 1).loglik == pytest.approx(found.loglik)


def test_ratings_have_probabilities(rng):
    x = stars(3.5 + rng.normal(size=(N, 1)) + rng.normal(size=(N, 2)))
    shares = np.bincount(x[:, 0].astype(int))[1:] / N
    assert_allclose(np.exp(ac.mclust(x[:, 0], 1).log_density([1, 2, 3, 4, 5])), shares, rtol=1e-6)
    # Not even components that start on one value each claim more than there is.
    forced = ac.mclust(x, models="VVV", init=x[:, 0], max_iter=1, tol=0)
    assert 0.6 < np.exp(forced.log_density(np.indices((5, 5)).reshape(2, -1).T + 1)).sum() <= 1


@pytest.mark.parametrize("model", ["VVI", "EEE", "VVV"])
def test_em_never_lowers_the_likelihood_of_blurred_rows_with_gaps(table, model):
    x = np.where(np.random.default_rng(3).random((N, 5)) < 0.2, np.nan, as_numbers(table))
    start = {"models": model, "init": np.arange(N) % 2, "tol": 0}
    path = [ac.mclust(x, max_iter=steps, **start) for steps in (1, 2, 3, 30, 31)]
    assert (np.diff([own.loglik for own in path]) > -1e-8).all()
    assert path[-1].log_density(x).sum() == pytest.approx(path[-1].loglik)


def test_noise_is_no_denser_on_ratings_than_their_values_allow(rng):
    x = np.c_[blobs(rng), rng.integers(1, 6, (N, 2)), rng.poisson(1, N)]
    found = ac.mclust(x, models="EEI", init=GROUP, noise=True)
    assert np.count_nonzero(found.labels < 0) < 10
    noise = ac.mclust(x[:, 2:4], 0, noise=True)
    assert np.exp(
        noise.log_density(np.indices((5, 5)).reshape(2, -1).T + 1)
    ).sum() == pytest.approx(1)


def test_a_missing_rating_costs_nothing(rng):
    x = np.c_[rng.integers(1, 6, N), rng.normal(size=N)]
    found = ac.mclust(x, 1, models="VVI")
    expected = stats.norm.logpdf(0.3, x[:, 1].mean(), x[:, 1].std())
    assert found.log_density([[np.nan, 0.3]])[0] == pytest.approx(expected)


def test_every_engine_gives_the_same_fit(engine, table):
    x, start = as_numbers(table), {"models": "VVV", "init": GROUP, "standardize": True}
    found, expected = ac.mclust(engine.asarray(x), **start), ac.mclust(x, backend="numpy", **start)
    assert found.loglik == pytest.approx(expected.loglik)
    assert to_host(found.log_density(engine.asarray(x))).sum() == pytest.approx(found.loglik)
    x[::9, :4] = np.nan
    assert_allclose(to_host(found.impute(engine.asarray(x))), expected.impute(x), rtol=1e-6)


def test_chunks_repeats_and_units_do_not_matter(table):
    x, counts = as_numbers(table), 1 + np.arange(N) % 20
    weighted = ac.mclust(x, models="EEE", init=GROUP, sample_weight=counts)
    repeated = ac.mclust(x.repeat(counts, 0), models="EEE", init=GROUP.repeat(counts))
    assert weighted.loglik == pytest.approx(repeated.loglik)
    chunks = optional("dask.array").from_array(x, chunks=(250, 5))
    chunked = ac.mclust(chunks, models="EEE", init=GROUP, sample_weight=counts)
    assert chunked.loglik == pytest.approx(weighted.loglik)
    assert_allclose(chunked.log_density(chunks).compute(), weighted.log_density(x))
    in_cents = ac.mclust(x * [100, 1, 1, 100, 1], models="EEE", init=GROUP, sample_weight=counts)
    assert_allclose(in_cents.probabilities, weighted.probabilities, atol=1e-6)


def test_rows_go_in_and_come_out_in_their_own_units(table, fit, tmp_path):
    fit.save(tmp_path / "fit.npz")
    loaded = ac.load(tmp_path / "fit.npz")
    assert (repr(loaded), loaded.typical) == (repr(fit), fit.typical)
    assert_array_equal(loaded.predict(table[::-1]), fit.labels[::-1])
    assert loaded.log_density(table).sum() == pytest.approx(fit.loglik)
    assert_allclose(fit.typical["spend"], table.groupby(GROUP)["spend"].median(), rtol=0.1)
    assert isinstance(fit.typical["joined"][0], dt.datetime)

    drawn = loaded.sample(20_000)
    assert set(drawn["visits"]) == set(table["visits"])
    for share in ("visits == 0", "refunds == 0", "score == 95", "size == 'L'", "spend < 90"):
        assert drawn.eval(share).mean() == pytest.approx(table.eval(share).mean(), abs=0.05)
    assert drawn["joined"].between(table["joined"].min(), table["joined"].max()).all()

    gaps = table.mask(np.arange(N)[:, None] % 40 == np.arange(8))
    filled = fit.impute(gaps)
    assert filled.dtypes.equals(gaps.dtypes)
    assert filled.notna().all(axis=None)
    assert (filled["visits"] % 1 == 0).all()
    assert filled["spend"][::40].between(10, 9000).all()


def test_new_values_beyond_the_fitted_ones_are_unusual_but_labelled(table, fit):
    new = table.iloc[[0] * 5].reset_index(drop=True).astype({"size": str})
    new.loc[1, "spend"], new.loc[2, "spend"], new.loc[3, "visits"] = 0, -5, 90
    assert (fit.log_density(new)[1:4] < fit.log_density(new)[0] - 10).all()
    new.loc[4, "size"] = "XL"
    with pytest.warns(UserWarning, match="row 4, column 'size' holds a level"):
        assert fit.predict(new)[4] == fit.labels[0]


def test_types_by_hand(rng):
    x = pd.DataFrame(
        {"zip": rng.choice([10, 20, 30], N), "tier": rng.choice(["lo", "mid", "hi"], N)}
    )
    x["flag"], x["age"] = rng.integers(2, size=N), rng.normal(40, 3, N)
    types = {"zip": "nominal", "tier": ["lo", "mid", "hi"], "flag": "count", "age": "log"}
    found = ac.mclust(x, 1, types=types)
    assert [*found.types.values()] == ["nominal", "ordered", "count", "log"]
    assert ([*found.level_probabilities["zip"]], found.typical["tier"]) == ([10, 20, 30], ["mid"])


@pytest.mark.parametrize(
    ("types", "message"),
    [
        ("log", "Unknown types 'log'"),
        ({"cost": "log"}, r"types names \['cost'\]"),
        ({"spend": "money"}, "type for column 'spend', 'money'"),
        ({"spend": "count"}, "'spend' holds .* takes whole numbers"),
        ({"change": "log"}, "'change' holds -.* takes no negatives"),
        ({"shop": "ordered"}, "'shop' has levels in no order"),
        ({"shop": "log"}, "'shop' holds categories"),
        ({"shop": ["web"]}, "'town', which has no place"),
        ({"joined": "log"}, "'joined' holds dates"),
    ],
)
def test_a_wrong_type_is_named(table, types, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ac.mclust(table.assign(change=table["height"] - 180), 1, types=types)


def test_logarithms_do_not_hide_a_total(rng):
    x = pd.DataFrame(rng.lognormal(3, 1, (N, 2)), columns=["a", "b"]).eval("total = a + b")
    with pytest.raises(ValueError, match="'total' depends exactly on column 'a', column 'b'"):
        ac.mclust(x)


def test_values_in_the_columns_own_units_keep_them_as_they_stand(rng):
    x = rng.lognormal(3, 1, N)
    assert types_of(x, prior={"mean": 30}) == types_of(x, noise=True, noise_volume=900)
    assert types_of(x, prior={"mean": 30}) == ["numeric"]
    assert types_of(x, prior=True) == types_of(x, types="numeric", standardize="log") == ["log"]


def test_other_functions_see_the_table_as_the_fit_did(rng):
    x = np.exp(blobs(rng))
    found = ac.mclust(x, models="EEE", init=GROUP)
    assert_allclose(ac.silhouette(x, found).widths, ac.silhouette(np.log(x), found.labels).widths)
    assert ac.stability(x, found, n_resamples=2).jaccard.min() > 0.98


def test_components_with_no_valley_between_them_are_named(rng):
    wide = np.where(np.arange(N) % 2, 4, 1)[:, None] * rng.normal(size=(N, 2))
    labels = np.where(GROUP == 0, 2, np.arange(N) % 2)
    found = ac.mclust(wide + 40 * (labels == 2)[:, None], models="VII", init=labels)
    assert found.overlapping == [[0, 1]]
    assert "may be one group: 0 and 1" in repr(found)
    # Categories part components too.
    sexes = {"x": rng.normal(size=N), "a": GROUP == 0, "b": GROUP == 0}
    assert ac.mclust(sexes, models="E", init=GROUP == 0).overlapping == []


def test_the_largest_size_advises_only_what_has_not_been_done(rng):
    x = np.exp(blobs(rng))
    with pytest.warns(UserWarning, match="try types='auto'"):
        ac.mclust(x, [1, 2], models="EEE", types="numeric")
    with pytest.warns(UserWarning, match="no valley"):
        ac.mclust(x, [1, 2], models="EEE")


@pytest.mark.parametrize("what", ["classification", "density"])
def test_plots_are_in_the_tables_own_units(table, fit, what):
    ax = fit.plot(what, columns=["spend", "size"])
    assert_allclose(ax.collections[0].get_offsets()[:, 0], table["spend"])
    assert ax.get_xscale() == "log"
    assert [label.get_text() for label in ax.get_yticklabels()] == [*"SML"]
    ax = fit.plot(what, columns=["joined"])
    assert ax.xaxis.get_major_formatter()(31) == str(days(31 + (table["joined"].min().day - 1)))
