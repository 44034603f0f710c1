"""`choose_k` with no method. Each rule has a table that needs it, and one that it could harm."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_wine, make_circles, make_moons

import arrayclust as ac
from arrayclust.diagnostics.choose_k import sample, search

GROUP = np.arange(300) % 3


def around(rng, centres, rows):
    labels = np.arange(rows * len(centres)) % len(centres)
    return rng.normal(size=(len(labels), len(centres[0]))) + np.array(centres)[labels], labels


def three(rng):
    return around(rng, 8 * np.eye(3), 100)[0]


def spirals(rng):
    along, arm = np.tile(np.linspace(0.25, 1, 100), 3), np.arange(300) // 100
    angle = 7.5 * along + arm * 2 * np.pi / 3
    return along[:, None] * np.c_[np.cos(angle), np.sin(angle)], arm


def hoops(rng):
    angle, hoop = rng.uniform(0, 2 * np.pi, 1600), np.arange(1600) % 4
    x = np.c_[np.cos(angle), np.sin(angle)] + 2.5 * np.c_[hoop // 2, hoop % 2]
    return x + rng.normal(0, 0.05, x.shape), hoop


def waves(_):
    rng, wave = np.random.default_rng(2), np.arange(800) % 2
    along = rng.uniform(0, 12, 800)
    return np.c_[along, np.sin(along) + 1.5 * wave + rng.normal(0, 0.08, 800)], wave


def strings(_):
    """Two arcs, one within the other, of clouds that are too close for a gap."""
    angles = np.r_[np.arange(4) * 0.8, np.arange(8) * 0.28]
    radii = np.repeat([5.4, 15], [4, 8])[:, None]
    return around(np.random.default_rng(7), radii * np.c_[np.cos(angles), np.sin(angles)], 100)


def slanted(rng):
    x, labels = around(rng, [[0, 0, 0, 0], [5.5, 0, 0, 0], [11, 0, 0, 0]], 130)
    return x * [1, 5, 5, 5] @ np.linalg.qr(rng.normal(size=(4, 4))).Q, labels


def rare_flag(rng):
    x, labels = around(rng, 7 * np.eye(3), 100)
    return np.c_[x, np.arange(300) == 0] * [1, 1, 1, 40], labels


# Each gives a table and its groups, with words that the reason must have.
PLANTED = {
    "rings": (lambda _: make_circles(400, noise=0.03, factor=0.5, random_state=0), "shapes"),
    "blurred moons": (lambda _: make_moons(400, noise=0.11, random_state=472), "density tree"),
    "spirals": (spirals, "shapes"),
    "hoops": (hoops, "shapes"),
    "strings": (strings, "compact"),
    "thin waves": (waves, "shapes"),
    "folded": (lambda r: (np.abs(three(r)), GROUP), "compact"),
    "long bands": (
        lambda r: (np.c_[r.normal(0, 10, 300), 8 * (GROUP == 0) + r.normal(size=300)], GROUP == 0),
        "groups",
    ),
    "slanted": (slanted, "valleys"),
    "a grid": (lambda r: around(r, 10 * np.indices((5, 5)).reshape(2, -1).T, 10), "compact"),
    "small groups": (lambda r: around(r, 20 * np.eye(30), 8), "compact"),
    "pairs": (lambda r: around(r, [[0, 0], [8, 0], [30, 0], [38, 0]], 40), "2, a coarser"),
    "a close pair": (lambda r: around(r, [[0, 0, 0], [4.5, 0, 0], [0, 14, 0]], 25), "K-means"),
    "topics": (lambda r: around(r, 0.5 * r.normal(size=(6, 384)), 30), "compact"),
    "rounded": (lambda r: (three(r).round(), GROUP), "compact"),
    "a rare flag": (rare_flag, "compact"),
    "three piles": (lambda _: (np.eye(3)[GROUP], GROUP), "compact"),
    "six rows": (lambda _: (np.c_[[0, 1, 2, 50, 51, 52]], np.arange(6) // 3), "compact"),
}


@pytest.mark.parametrize("name", PLANTED)
def test_planted_groups_are_found(rng, name):
    make, words = PLANTED[name]
    x, planted = make(rng)
    found = ac.choose_k(x)
    assert found.best == len(set(planted)) == len(set(found.labels))
    assert ac.adjusted_rand_index(found.labels, planted) > 0.88
    assert words in found.reason


def given(x, metric="euclidean"):
    return ac.precomputed(ac.dist(x, metric).square())


def turned_box(seed, d, stretch):
    rng = np.random.default_rng(seed)
    turn = np.linalg.qr(rng.normal(size=(d, d))).Q
    return rng.random((300, d)) * np.geomspace(1, stretch, d) @ turn


CLOUDS = {
    "normal": lambda r: r.normal(size=(300, 3)),
    "uniform": lambda r: r.random((1500, 2)),
    "a ball": lambda r: (x := r.uniform(-1, 1, (800, 3)))[np.vecdot(x, x) < 1],
    "a turned box": lambda _: turned_box(0, 10, stretch=3),
    "a turned cube": lambda _: turned_box(1, 3, stretch=1),
    "three ranks": lambda r: ac.dist(r.normal(size=(200, 3)), "spearman"),
    "four ranks": lambda r: ac.dist(r.lognormal(size=(400, 4)), "spearman"),
    "one column": lambda r: r.random((500, 1)),
    "wide": lambda r: r.normal(size=(30, 500)),
    "skewed": lambda r: np.exp(r.normal(size=(300, 3)) + r.normal(size=(300, 1))),
    "heavy-tailed": lambda r: r.standard_t(3, (300, 4)),
    "a far row": lambda r: np.r_[r.normal(size=(200, 3)), [[900, 0, 0]]],
    "counts": lambda r: r.poisson(1, (300, 2)),
    "ratings": lambda r: r.integers(1, 4, (400, 3)),
    "a grid": lambda _: np.indices((15, 15)).reshape(2, -1).T,
    "copies": lambda r: r.normal(size=(60, 2)).repeat(10, axis=0),
    "given": lambda r: given(r.lognormal(size=(200, 3))),
    "given ratings": lambda r: given(r.integers(1, 6, (400, 3))),
    "a missing value": lambda r: ac.gower(np.r_[r.normal(size=(200, 3)), [[np.nan, 0, 0]]]),
    "a circle of cosines": lambda r: ac.dist(r.normal(size=(300, 2)), "cosine"),
    "a sphere of cosines": lambda r: ac.dist(r.normal(size=(300, 3)), "cosine"),
    "binary": lambda r: ac.dist(r.random((300, 5)) < 0.4, "jaccard"),
}


@pytest.mark.parametrize("name", CLOUDS)
def test_a_single_cloud_has_no_groups(rng, name):
    found = ac.choose_k(CLOUDS[name](rng))
    assert (found.best, found.runner_up, found.labels.any()) == (1, None, False)


def test_many_clouds_that_overlap_heavily_are_found(rng):
    assert ac.choose_k(around(rng, 3.4 * np.indices((3, 3)).reshape(2, -1).T, 200)[0]).best == 9


def test_strings_of_clouds_in_noise_are_parted():
    rng = np.random.default_rng(0)
    x, planted = around(rng, 5.8 * np.indices((4, 4)).reshape(2, -1).T, 45)
    labels = ac.choose_k(np.r_[x, rng.uniform(-8, 26, (130, 2))]).labels
    assert ac.adjusted_rand_index(labels[: len(x)], planted) > 0.9


def test_real_groups_that_overlap_are_found():
    for load, words in (load_wine, "compact"), (load_breast_cancer, "overlap"):
        x, classes = load(return_X_y=True)
        found = ac.choose_k(x, standardize=True)
        assert ac.adjusted_rand_index(found.labels, classes) > 0.6
        assert words in found.reason


@pytest.mark.parametrize("metric", ["manhattan", "cosine", "braycurtis", "precomputed"])
def test_groups_are_found_under_any_distance(engine, rng, metric):
    x = engine.asarray(np.abs(three(rng)))
    d = given(x) if metric == "precomputed" else ac.dist(x, metric)
    found = ac.choose_k(d)
    assert_array_equal(found.labels, GROUP)
    assert found.silhouette[2] == pytest.approx(ac.silhouette(d, GROUP).mean)


@pytest.mark.parametrize("d", [3, 5])
def test_groups_of_rankings_are_found(rng, d):
    x, planted = around(rng, 1.5 * np.array([np.arange(d), -np.arange(d)]), 100)
    assert ac.adjusted_rand_index(ac.choose_k(x, metric="spearman").labels, planted) > 0.9


def test_a_tree_searches_its_table_only_as_far_as_it_must(rng, calls):
    searches = calls(search, "by_valleys")
    assert ac.choose_k(ac.hclust(three(rng), "ward")).best == 3
    many = ac.hclust(around(rng, 20 * np.eye(14), 10)[0], "ward")
    assert (ac.choose_k(many, range(1, 16)).best, searches) == (14, [])
    # No gap parts these, so only the whole search tells how many to try.
    close = around(rng, 5 * np.indices((4, 4)).reshape(2, -1).T, 30)[0]
    assert ac.choose_k(ac.hclust(close, "ward")).best == 16


def test_unrelated_categories_are_not_counted(rng):
    table = pd.DataFrame(three(rng)[:150]).assign(a=rng.choice(list("pq"), 150))
    found = ac.choose_k(table, range(1, 5))
    assert (found.best, found.method, found.metric) == (3, "mclust", "gower")


def test_weights_are_repeats(rng):
    x, weight = three(rng), rng.integers(1, 4, 300)
    found, repeated = ac.choose_k(x, sample_weight=weight), ac.choose_k(x.repeat(weight, axis=0))
    assert_array_equal(found.labels, GROUP)
    assert_array_equal(found.labels.repeat(weight), repeated.labels)
    assert_allclose(found.silhouette, repeated.silhouette)


def test_the_answer_is_one_of_the_k_that_are_asked_for(rng):
    found = ac.choose_k(x := three(rng), [2, 7])
    assert (found.best, found.runner_up, "finds 3 groups" in found.reason) == (2, 7, True)
    assert ac.choose_k(x, range(2, 41)).best == 3
    with pytest.raises(ValueError, match="only 2 distinct rows"):
        ac.choose_k([[0], [0], [1], [1]], [3])


def test_a_sample_keeps_a_rare_group_and_labels_every_row(rng, monkeypatch):
    monkeypatch.setattr(sample, "SEARCHED_ROWS", 300)
    x = np.r_[three(rng).repeat(10, axis=0), np.full((6, 3), 60)] + rng.normal(0, 0.3, (3006, 3))
    assert_array_equal(ac.choose_k(x).labels, np.r_[GROUP.repeat(10), [3] * 6])
