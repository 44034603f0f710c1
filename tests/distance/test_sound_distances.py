"""For each rule about distances, the table that needs it and the one that it may harm."""

import numpy as np
import pandas as pd
import pytest
from naive import METHODS
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist
from sklearn.metrics import pairwise_distances

import arrayclust as ac

agreement = ac.adjusted_rand_index
GROUP = np.arange(300) % 3
PLACES = np.array([[48.9, 2.4], [51.5, -0.1], [40.7, -74.0]])


def segments(rng):
    x = rng.normal(size=(300, 3)) + 8 * np.eye(3)[GROUP]
    return pd.DataFrame(x, columns=list("xyz")).assign(segment=np.array(list("abc"))[GROUP])


def flag(rng, count):
    return rng.permutation(300) < count


def evened(table, types=None):
    return ac.gower(table, types, weights="balanced", ranges="robust")


RARE = {
    "flags": lambda rng: {"fraud": flag(rng, 2), "vip": flag(rng, 9) * 1.0},
    "many flags": lambda rng: {f"flag{j}": flag(rng, 3) for j in range(20)},
    "levels": lambda rng: {"a": np.where(flag(rng, 4), rng.choice(list("uv"), 300), "w")},
    "counts": lambda rng: {"a": rng.poisson(0.03, 300), "b": rng.poisson(0.2, 300)},
    "amounts": lambda rng: {"a": flag(rng, 6) * rng.lognormal(5, 1, 300)},
    "ordered": lambda rng: {"a": pd.Categorical(flag(rng, 3) * 4, range(5), ordered=True)},
    "long tail": lambda rng: {"a": rng.pareto(1, 300)},
    "trait": lambda rng: {"trait": ~flag(rng, 3)},
}


@pytest.mark.parametrize("kind", RARE)
def test_rare_values_do_not_decide_balanced_groups(rng, kind):
    d = evened(
        segments(rng).assign(**RARE[kind](rng)), {kind: "asymm"} if kind == "trait" else None
    )
    for method in METHODS:
        assert agreement(ac.cutree(ac.hclust(d, method), 3), GROUP) == 1, method
    assert agreement(ac.pam(d, 3, n_init=1).labels, GROUP) == 1


@pytest.mark.parametrize("count", [6, 9, 15, 30])
def test_a_small_group_that_several_flags_mark_is_found(rng, count):
    marked = flag(rng, count)
    d = evened(segments(rng).assign(a=marked, b=marked, c=marked))
    for labels in (ac.cutree(ac.hclust(d, "ward"), 4), ac.pam(d, 4, n_init=1).labels):
        assert agreement(labels, np.where(marked, 3, GROUP)) == 1


def test_weights_count_as_rows_in_a_group_that_flags_mark(rng):
    table = segments(rng).assign(**dict.fromkeys("abc", np.arange(300) < 2))
    copies = np.where(table["a"], 3, 1)
    weighted = ac.hclust(table, "average", standardize=True, sample_weight=copies)
    repeated = ac.hclust(table.loc[table.index.repeat(copies)], "average", standardize=True)
    assert_allclose(weighted.heights, repeated.heights[-299:])


@pytest.mark.parametrize(
    "flags",
    [
        lambda rng: dict.fromkeys("abcde", flag(rng, 3)),
        lambda rng: dict.fromkeys("ab", flag(rng, 6)) | {"c": flag(rng, 6)},
        lambda rng: {f"flag{j}": flag(rng, 6) for j in range(60)},
    ],
    ids=["too few rows", "held twice", "unrelated"],
)
def test_rare_flags_that_mark_no_group_weigh_as_they_do_alone(rng, flags):
    table = segments(rng).assign(**flags(rng))
    together, alone = (
        ac.dominant_variables(evened(each)).distance_shares for each in (table, table.iloc[:, :5])
    )
    assert_allclose(together[4:] / together[0], alone[4] / alone[0])


def test_only_columns_that_seldom_vary_get_a_smaller_share(rng):
    table = segments(rng).assign(quarter=flag(rng, 75), rating=rng.binomial(4, 0.7, 300))
    found = ac.dominant_variables(evened(table.assign(rare=flag(rng, 3))))
    assert_allclose(found.distance_shares[:-1], found.distance_shares[0])
    assert 0 < found.distance_shares[-1] < found.distance_shares[0] / 10
    # Balancing is not advised again.
    assert found.dominant == []


@pytest.mark.parametrize(
    ("centres", "sizes"),
    [
        ([0, 30, 100], [480, 60, 60]),
        ([0, 15, 30], [480, 60, 60]),
        ([0, 1e3, 1e5], [480, 60, 60]),
        ([0, 30, 100], [580, 10, 10]),
        ([0, -30, -100, 50, 400], [480, 30, 30, 30, 30]),
    ],
)
def test_groups_beyond_the_fences_stay_apart(rng, centres, sizes):
    group = np.repeat(range(len(sizes)), sizes)
    spend = rng.normal(size=600) + np.repeat(centres, sizes)
    for column in (spend, spend * (group > 0)):
        tree = ac.hclust(pd.DataFrame({"spend": column, "shop": "a"}), "average", standardize=True)
        assert agreement(ac.cutree(tree, len(sizes)), group) == 1


@pytest.mark.parametrize(
    ("n", "wild", "share"),
    [
        (600, [1e5], 0.3),
        (600, [-1e300, 1e300], 0.2),
        (60, [9999] * 3, 0.3),
        # So many are a group, which gets a wide gap but not the whole range.
        (600, [9999] * 150, 0.05),
    ],
)
def test_wild_values_do_not_flatten_their_column(rng, n, wild, share):
    x = np.r_[rng.uniform(0, 1, n), wild][:, None]
    ends = ac.gower(x, ranges="robust").against([[0], [1]])[:, np.argmin(x)]
    assert ends[1] - ends[0] > share


def test_robust_ranges_change_nothing_within_the_fences(rng):
    x = rng.normal(size=(50, 2))
    assert_array_equal(ac.gower(x, ranges="robust").condensed(), ac.gower(x).condensed())


def test_squashed_tails_count_weights_as_rows_and_are_saved(rng, tmp_path):
    x = (rng.normal(size=100) + np.repeat([0, 30, 100], [84, 8, 8]))[:, None]
    weights, options = rng.integers(1, 4, 100), {"metric": "gower", "standardize": True}
    tree = ac.hclust(x, "average", sample_weight=weights, **options)
    repeated = ac.hclust(np.repeat(x, weights, axis=0), "average", **options)
    assert_allclose(tree.heights, repeated.heights[-99:])
    tree.save(tmp_path / "tree")
    loaded = ac.load(tmp_path / "tree").dissimilarity
    assert_array_equal(loaded.against(3 * x), tree.dissimilarity.against(3 * x))
    assert_allclose(loaded.against(x), loaded.square(), atol=1e-15)


@pytest.mark.parametrize(
    "names",
    [
        "colony_lat colony_lon",
        "pickupLatitude pickupLongitude",
        "GPSLat GPSLon",
        "LAT LNG",
        "lat1 long1",
        "declat declong",
        "long_haul_lat long_haul_lon",
        "north longitude",
    ],
)
def test_names_say_which_column_is_the_latitude(tmp_path, names):
    table, plain = pd.DataFrame(PLACES, columns=names.split()), ac.dist(PLACES, "great_circle")
    for given in (table, table.iloc[:, ::-1]):
        ac.dist(given, "great_circle").save(tmp_path / "d")
        d = ac.load(tmp_path / "d")
        for found in (d.square(), d.against(table), d.against(given.to_numpy())):
            assert_allclose(found, plain.square(), atol=1e-9)


def test_other_words_say_nothing_of_coordinates():
    d = ac.dist(pd.DataFrame(PLACES, columns=["along", "population"]), "great_circle")
    assert_array_equal(d.condensed(), ac.dist(PLACES, "great_circle").condensed())


def test_the_globe_includes_its_poles_and_longitudes_to_360():
    poles = np.float32([[np.pi / 2, 0], [-np.pi / 2, 2 * np.pi]])
    assert_allclose(ac.dist(poles, "haversine").condensed(), np.pi, rtol=1e-6)
    assert_allclose(ac.dist([[0, 359], [0, -1]], "great_circle").condensed(), 0, atol=1e-9)
    with pytest.raises(ValueError, match=r"in radians\. For degrees use 'great_circle'"):
        ac.dist(PLACES, "haversine")


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("Pearson", "correlation"),
        ("bray", "braycurtis"),
        ("Jensen-Shannon", "jensenshannon"),
        ("infinity", "chebyshev"),
        ("squared_euclidean", "sqeuclidean"),
    ],
)
def test_the_usual_names_of_metrics_work(given, name):
    assert ac.dist(PLACES**2, given).metric == name


def test_nan_euclidean_is_that_of_scikit_learn(rng):
    x = np.where(np.eye(6, 4) > 0, np.nan, rng.normal(size=(6, 4)))
    expected = pairwise_distances(x, metric="nan_euclidean")
    assert_allclose(ac.dist(x, "nan_euclidean").square(), expected, atol=1e-7)


@pytest.mark.parametrize(
    "name", ["kendall", "kulsinski", "kulczynski", "wminkowski", "altGower", "abspearson", "chord"]
)
def test_another_metric_is_not_taken_for_a_slip(name):
    with pytest.raises(ValueError, match=f"Unknown metric '{name}'. The choices"):
        ac.dist(PLACES, name)


def test_square_tables_of_counts_and_amounts_are_points(rng):
    for n in (8, 30):
        for table in (rng.poisson(0.3, (n, n)), rng.lognormal(0, 3, (n, n + 1))):
            assert ac.hclust(table).metric == "euclidean"
    # Flows have a zero diagonal too, so they need the advice.
    flows = rng.lognormal(size=(9, 9)) * (1 - np.eye(9))
    with pytest.raises(ValueError, match="metric='euclidean'"):
        ac.hclust(flows)
    assert_allclose(ac.hclust(flows, metric="euclidean").dissimilarity.condensed(), pdist(flows))


def test_a_flat_list_of_dates_is_a_column():
    days = np.array(["2020-01-01", "2020-01-02", "2020-01-05"], "datetime64[ns]")
    assert_allclose(ac.hclust(days, "single", metric="manhattan").heights, [1, 3])


def test_shuffled_row_numbers_do_not_reorder_a_matrix(rng):
    x = pd.DataFrame(rng.normal(size=(6, 2))).iloc[[2, 0, 3, 5, 1, 4]]
    square = pd.DataFrame(cdist(x, x), index=x.index)
    for given in (square, square.rename(columns=str)):
        assert_allclose(ac.precomputed(given).condensed(), pdist(x))
        with pytest.raises(ValueError, match="Say what it is"):
            ac.hclust(given)


def test_the_rounding_of_usual_formulas_is_allowed(rng):
    up, around = np.radians(rng.normal([[48.85], [2.35]], 0.01, (2, 60)))[:, :, None]
    cosines = np.sin(up) * np.sin(up.T) + np.cos(up) * np.cos(up.T) * np.cos(around - around.T)
    # Groups that lie further apart than a penalty would.
    far = rng.normal(size=(60, 2)) + np.repeat(rng.normal(0, 1e6, (3, 2)), 20, axis=0)
    for square in (6371 * np.arccos(np.minimum(cosines, 1)), pairwise_distances(far)):
        assert_array_equal(ac.precomputed(square).condensed(), square[np.triu_indices(60, 1)])


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("group", [GROUP, np.sort(GROUP)])
def test_sure_probabilities_may_differ_by_next_to_nothing(rng, metric, group):
    chances = np.maximum(np.eye(3)[group], 10 ** -rng.uniform(200, 300, (300, 3)))
    assert agreement(ac.cutree(ac.hclust(chances, "ward", metric=metric), 3), group) == 1


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_one_odd_row_may_not_cost_the_others_their_distances(metric):
    with pytest.raises(ValueError, match="cannot hold the squares of both"):
        ac.hclust([[0], [1e-250], [3e-250], [7e-250], [1]], "ward", metric=metric)


@pytest.mark.parametrize(("offset", "unit"), [(2.0**52, 4), (1.7e18, 1024), (0, 1e-300)])
def test_a_column_that_varies_in_its_last_digits_is_not_constant(offset, unit):
    x = offset + unit * np.array([[0.0], [1], [4]])
    for d in (ac.gower(x), evened(x)):
        assert_allclose(d.condensed(), [0.25, 1, 0.75])


def test_a_list_of_types_is_told_from_a_list_of_levels():
    orders = pd.DataFrame({"a": ["seen", "ordered", "paid"], "b": ["seen", "seen", "paid"]})
    assert_allclose(ac.gower(orders, ["seen", "ordered", "paid"]).condensed(), [0.25, 1, 0.75])
    assert ac.gower(PLACES, ["Numeric", "Nominal"]).types == {0: "numeric", 1: "nominal"}
    with pytest.raises(ValueError, match="Did you mean 'numeric'"):
        ac.gower(PLACES, ["numerc", "nominl"])


def test_rows_that_share_one_column_each_have_distances():
    x = np.where(np.eye(3) > 0, np.nan, [[1.0], [2], [4]])
    assert_allclose(
        ac.hclust(ac.dist(x, "manhattan", missing="pairwise"), "single").heights, [3, 6]
    )


def test_mahalanobis_takes_any_units_and_names_the_column_to_drop(rng):
    x = rng.normal(size=(30, 3))
    close = np.c_[x[:, 0] * 1e9, x[:, 0] + 1e-4 * x[:, 1], x[:, 2] * 1e-9]
    assert_allclose(ac.dist(close, "mahalanobis").condensed(), pdist(x, "mahalanobis"), rtol=1e-5)
    for table, cause in (
        (np.c_[x[:, :2], x[:, 0] + x[:, 1], x[:, 2]], "column 2 depends on"),
        (np.c_[x, np.ones(30)], "column 3 is constant"),
        (x[:3], "3 rows are too few for 3 columns"),
    ):
        with pytest.raises(ValueError, match=cause):
            ac.dist(table, "mahalanobis")


def test_products_keep_the_digits_of_tight_wide_groups(rng):
    x = rng.normal(0, 1e-6, (120, 64)) + np.repeat(rng.normal(0, 1e3, (40, 64)), 3, axis=0)
    assert_allclose(ac.hclust(x, "average").heights, hierarchy.linkage(x, "average")[:, 2], 1e-11)


@pytest.mark.parametrize("coded", [7, 30])
def test_rows_that_share_a_far_code_take_no_group(rng, coded):
    group = np.arange(600) % 3
    table = pd.DataFrame(rng.normal(size=(600, 3)) + 8 * np.eye(3)[group]).assign(
        age=np.where(np.arange(600) < coded, 999, rng.normal(40, 10, 600)),
        segment=np.array(list("abc"))[group],
    )
    assert agreement(ac.cutree(ac.hclust(table, "average", standardize=True), 3), group) == 1
