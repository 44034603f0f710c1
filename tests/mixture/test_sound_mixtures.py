"""A mixture's guards: what each must catch, and the sound table that it is most likely to harm."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import arrayclust as ac
from arrayclust.backend.arrays import to_host

RNG, GROUP = np.random.default_rng(0), np.arange(300) % 3
X = RNG.normal(size=(300, 2)) + 8 * np.eye(3)[GROUP, :2]
FRAME = pd.DataFrame(X, columns=["a", "b"])
LEVEL, AGE = RNG.integers(0, 4, 300), RNG.normal(40, 10, 300)
HOME = np.array(list("pqrs"))[LEVEL]
# The fewest sizes and starts that show a split.
QUICK = {"n_components": [3, 6], "n_init": 3}
# Four questions of the General Social Survey of 1982, which poLCA has as gss82.
PATTERNS = pd.DataFrame(np.ndindex(3, 2, 2, 3)).astype("category")
COUNTS = np.ravel(
    [
        [419, 35, 2, 71, 25, 5, 270, 25, 4, 42, 16, 5],
        [23, 4, 1, 6, 2, 0, 43, 9, 2, 9, 3, 2],
        [26, 3, 0, 1, 2, 0, 85, 23, 6, 13, 12, 8],
    ]
)
PATTERNS, COUNTS = PATTERNS[COUNTS > 0], COUNTS[COUNTS > 0]


def only(rows, values):
    return np.where(rows, values, np.nan)


@pytest.mark.parametrize("seed", range(2))
def test_a_published_survey_has_its_three_classes(seed):
    fit = ac.mclust(PATTERNS, range(1, 5), sample_weight=COUNTS, seed=seed)
    assert (fit.n_components, fit.bic_table.overfitted) == (3, [])
    assert fit.bic == pytest.approx(-5650.9, abs=0.1)


def test_a_clear_lead_wins_though_rs_start_chose_fewer():
    rng = np.random.default_rng(13)
    x = (rng.normal(size=(90, 4)) + np.outer(np.arange(90) < 30, [4, 0, 0, 0])) @ rng.normal(
        size=(4, 4)
    )
    first, fit = (ac.mclust(x, range(1, 4), models="EEE", n_init=n) for n in (1, "auto"))
    assert (first.n_components, fit.n_components) == (1, 2)
    assert 2 < fit.bic - first.bic < 10


def test_choose_k_does_not_call_a_lower_bic_the_largest():
    x = np.random.default_rng(0).normal(size=(12, 2))
    found = ac.choose_k(x, [1, 2, 6], method="mclust")
    assert found.cost.max() > found.cost[found.k == found.best]
    assert "largest BIC of the fits that are not overfitted" in found.reason


@pytest.mark.parametrize(
    "others",
    [
        only(np.arange(300) < 25, AGE),
        np.c_[only(GROUP == 0, AGE), only(GROUP == 1, AGE[::-1])],
        only(RNG.random((300, 12)) < 0.7, RNG.normal(size=(300, 12))),
    ],
    ids=["one", "never together", "many"],
)
@pytest.mark.parametrize("digits", [2, 15])
def test_a_total_is_found_beside_sparse_columns(others, digits):
    x = np.c_[X, X.sum(axis=1), others].round(digits)
    with pytest.raises(ValueError, match=r"column 2 depends exactly on column 0, column 1\b"):
        ac.mclust(x)


def test_columns_that_agree_only_where_a_third_is_present_are_sound():
    asked = np.arange(300) < 60
    x = np.c_[AGE, np.where(asked, AGE, AGE[::-1]), only(asked, X[:, 0])]
    assert ac.mclust(x, 1).n_components == 1


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (np.c_[X, LEVEL == 1, LEVEL == 2, LEVEL == 3], "at most one of the columns 2, 3, 4,"),
        (
            FRAME.assign(**{f"is.{i}": only(25 + i < AGE, i == LEVEL) for i in range(4)}),
            "exactly one of the columns 'is.0', 'is.1', 'is.2', 'is.3'",
        ),
        (
            FRAME.assign(sex=np.where(LEVEL < 2, "m", "f"), male=only(AGE > 30, LEVEL < 2)),
            "column 'male' follow from those of column 'sex'",
        ),
        (
            FRAME.assign(region=np.where(LEVEL < 2, "n", "s"), city=HOME),
            "column 'region' follow from those of column 'city'",
        ),
        (
            FRAME.assign(**{k: np.where(k == HOME, "Checked", "Unchecked") for k in "qrs"}),
            "at most one of the columns 'q', 'r', 's'",
        ),
        (FRAME.assign(age=AGE, old=AGE > 40), "column 'old' follow from those of column 'age'"),
        (FRAME.assign(fee=LEVEL**2, plan=HOME), "column 'fee' follow from those of column 'plan'"),
    ],
    ids=["level dropped", "gaps", "twice", "parent", "on sorts first", "band", "code"],
)
@pytest.mark.slow
def test_a_repeat_that_splits_the_groups_is_named(table, cause):
    with pytest.raises(ValueError, match=cause):
        ac.mclust(table, **QUICK)


def test_a_repeat_is_judged_on_every_engine(engine):
    with pytest.raises(ValueError, match="column 2 follow from those of column 1"):
        ac.mclust(engine.asarray(np.c_[AGE, LEVEL < 2, LEVEL < 2]), [1, 2], n_init=1)


def test_a_repeat_that_takes_over_a_given_number_of_groups_is_named():
    table = pd.DataFrame({"x": X[:, 0] / 2, **dict.fromkeys("uvw", HOME)})
    with pytest.raises(ValueError, match="column 'v' follow from those of column 'u'"):
        ac.mclust(table, 2)


@pytest.mark.parametrize(
    "table",
    [
        FRAME.assign(kind=np.array(list("uvw"))[GROUP], is_first=GROUP == 0),
        FRAME.assign(swims=(GROUP == 0) & (LEVEL > 0), flies=(GROUP == 1) & (LEVEL > 0)),
    ],
    ids=["two marks of a group", "traits that exclude each other"],
)
@pytest.mark.slow
def test_columns_that_agree_because_of_the_groups_are_sound(table):
    assert ac.adjusted_rand_index(ac.mclust(table, **QUICK), GROUP) == 1


def test_rare_purchases_that_never_meet_by_chance_are_no_repeat(rng):
    # There are no groups, so any second fit would part these rows another way.
    baskets = rng.random((300, 150)) < 0.02
    assert ac.mclust(baskets, 3, n_init=1).n_components == 3


@pytest.mark.parametrize(
    "weights",
    [RNG.uniform(1000, 4000, 300), np.where(LEVEL == 0, 3.9, 0.03)],
    ids=["population", "uneven"],
)
def test_survey_weights_make_no_components(weights):
    fit = ac.mclust(X, range(1, 7), models=["EII", "VVV"], sample_weight=weights)
    assert ac.adjusted_rand_index(fit, GROUP) == 1
    assert_allclose(fit.means[fit.labels[0]], np.average(X[::3], 0, weights[::3]), atol=1e-4)
    assert_array_equal(fit.sample_weight, weights)


def test_one_heavy_row_does_not_undo_the_others():
    fit = ac.mclust(X, range(1, 5), models="EII", sample_weight=np.r_[200.5, np.ones(299)])
    assert ac.adjusted_rand_index(fit, GROUP) == 1


def test_computed_counts_and_parts_of_rows_keep_their_sum():
    options = {"models": "EII", "init": GROUP}
    counted = ac.mclust(X, sample_weight=LEVEL + 30, **options)
    computed = ac.mclust(
        X, sample_weight=np.float32((LEVEL + 30) / 4900) * np.float32(4900), **options
    )
    assert computed.bic == pytest.approx(counted.bic)
    # As with the probabilities of a small class, which are nearly all 0.
    weights = np.where(np.arange(300) < 18, 0.9, 1e-6)
    fit = ac.mclust(X, sample_weight=weights, **options)
    assert fit.bic == pytest.approx(2 * fit.loglik - fit.n_parameters * np.log(weights.sum()))


def test_weights_that_could_mean_two_things_are_refused():
    counts, edges = np.histogram(AGE, 8)
    for table, weights in ((PATTERNS, COUNTS), (edges[1:], counts)):
        with pytest.raises(ValueError, match=r"round them.*divide them by their mean"):
            ac.mclust(table, sample_weight=weights * 1.01)
    with pytest.raises(ValueError, match="Divide them by their mean"):
        ac.mclust(X, sample_weight=AGE / 4000)
    people = PATTERNS.loc[PATTERNS.index.repeat(COUNTS)]
    fit = ac.mclust(people, range(1, 5), sample_weight=np.full(len(people), 2500.5))
    assert fit.bic == pytest.approx(-5650.9, abs=0.1)


@pytest.mark.parametrize("start", [None, np.r_[GROUP, [5] * 200]])
def test_wholly_empty_rows_do_not_count(engine, start):
    options = {"n_components": 3, "models": "VVI", "n_init": 1}
    fit = ac.mclust(engine.asarray(np.r_[X, np.full((200, 2), np.nan)]), init=start, **options)
    plain = ac.mclust(X, init=None if start is None else GROUP, **options)
    assert (fit.bic, fit.icl) == pytest.approx((plain.bic, plain.icl))
    assert_allclose(to_host(fit.probabilities)[-1], fit.proportions)


def test_empty_rows_may_fill_a_dask_chunk():
    import dask.array as da

    x, weights = np.r_[X[:100], np.full((100, 2), np.nan), X[100:]], 1 + np.arange(400) % 2
    options = {"n_components": 3, "models": "EII", "n_init": 1}
    fit = ac.mclust(da.from_array(x, (100, 2)), sample_weight=weights, **options)
    assert fit.bic == pytest.approx(ac.mclust(X, sample_weight=weights[:300], **options).bic)


def test_it_says_when_larger_sizes_failed():
    with pytest.warns(UserWarning, match=r"2 components, but every fit with 40 failed \(degen"):
        ac.mclust(X[:60], [2, 40], models="VVV", n_init=1)


def test_it_says_when_the_cells_cannot_fix_the_classes():
    with pytest.warns(UserWarning, match="8 parameters, but the table has only 3 free cells"):
        ac.mclust(PATTERNS[[1, 2]], 3, sample_weight=COUNTS)
    assert ac.mclust(PATTERNS[[0, 1, 2]], 2, sample_weight=COUNTS).notes == []
