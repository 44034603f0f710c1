"""`scatter` as a map: t-SNE, places on the globe, and logarithmic axes."""

import sys

import numpy as np
import pandas as pd
import pytest
from drawn import by_first, dots, legend, texts
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree

import arrayclust as ac

pytestmark = pytest.mark.usefixtures("figures")

CITIES = pd.DataFrame({"lat": [47.6, 34.1, 25.8, 42.4], "lon": [-122.3, -118.2, -80.2, -71.1]})


def share_beside_their_own(ax):
    colours = ax.collections[0].get_facecolors()
    return (colours[KDTree(dots(ax)).query(dots(ax), 2)[1][:, 1]] == colours).all(axis=1).mean()


def test_tsne_shows_many_topics_under_the_tables_own_distance(rng):
    topic = np.arange(2700) % 27
    x = rng.normal(size=(27, 60))[topic] + rng.normal(size=(2700, 60))
    x *= rng.lognormal(0, 3, (2700, 1))
    assert share_beside_their_own(ac.scatter(x, topic, metric="cosine")) < 0.6
    ax = ac.scatter(x, topic, layout="tsne", metric="cosine", max_rows=300)
    assert share_beside_their_own(ax) > 0.97
    assert (
        ax.get_title() == f"t-SNE of cosine distance\na sample of {len(dots(ax))} of the 2,700 rows"
    )
    assert {f"{label} (100)" for label in range(27)} <= set(legend(ax))


def test_tsne_follows_its_seed_and_not_the_units(rng):
    x = rng.normal(size=(20, 3))
    first, same, other = (
        dots(ac.scatter(x * unit, layout="tsne", seed=seed))
        for unit, seed in [(1, 0), (2.0**-400, 0), (1, 1)]
    )
    assert_array_equal(first, same)
    assert not np.allclose(by_first(first), by_first(other))


def test_tsne_of_copies_and_of_rows_with_no_distance():
    table = {"a": ["x"] * 15 + ["y"] * 15 + [None], "b": [1.0] * 15 + [None] * 16}
    ax = ac.scatter(table, table["a"], layout="tsne")
    assert share_beside_their_own(ax) == 1
    assert "1 left out" in ax.get_title()


@pytest.mark.parametrize("x", [[[1, 2]], [[1, 2], [3, 5]], [[1, 2], [3, 5], [0, 0]], [[1, 1]] * 9])
def test_tsne_of_tables_that_are_too_plain_for_it(x):
    assert np.isfinite(dots(ac.scatter(x, layout="tsne"))).sum() == 2 * len(x)


def test_tsne_takes_no_columns():
    with pytest.raises(ValueError, match="Leave layout"):
        ac.scatter(CITIES, layout="tsne", columns=["lat", "lon"])


def test_places_are_drawn_with_north_up_and_east_to_the_right():
    for ax in (
        ac.scatter(CITIES, metric="great_circle"),
        ac.scatter(ac.dist(CITIES[["lon", "lat"]], "great_circle")),
        ac.scatter(CITIES, ac.pam(CITIES, 2, metric="great_circle")),
        ac.scatter(np.radians(CITIES), metric="haversine"),
    ):
        assert_allclose(by_first(dots(ax)), CITIES[["lon", "lat"]])
        assert (ax.get_xlabel(), ax.get_ylabel()) == ("longitude", "latitude")
        assert ax.get_aspect() == pytest.approx(1 / np.cos(np.radians(36.7)))


def test_the_date_line_parts_only_a_map_of_the_world():
    def drawn(longitudes):
        return ac.scatter([[-17, x] for x in longitudes], metric="great_circle")

    assert_allclose(np.sort(dots(ax := drawn([177, 179, -178]))[:, 0]), [177, 179, 182])
    assert ax.xaxis.get_major_formatter()(182, 0) == "\N{MINUS SIGN}178"
    assert_allclose(np.sort(dots(drawn([-170, -70, 10, 170]))[:, 0]), [-170, -70, 10, 170])


def test_only_skewed_amounts_get_a_logarithmic_axis(rng):
    columns = {
        "spend": rng.lognormal(5, 1.5, 300),
        "refunds": rng.lognormal(5, 1.5, 300) * (rng.random(300) < 0.5),
        "even": rng.random(300),
        "visits": rng.poisson(0.5, 300),
        "signed": rng.lognormal(5, 1.5, 300) - 100,
    }
    scales = [ac.scatter({name: values}).get_xscale() for name, values in columns.items()]
    assert scales == ["log", "symlog", "linear", "linear", "linear"]
    assert ac.scatter(columns, columns=["even", "spend"]).get_yscale() == "log"


def test_a_number_stands_on_its_group_but_above_a_tight_one(rng):
    x = np.repeat([[0, 0], [-9, 5], [9, 5]], 20, axis=0) + rng.normal(0, 0.01, (60, 2))
    ax = ac.scatter(x, np.repeat([0, 1, 1], 20))
    assert texts(ax.texts) == ["0", "1"]
    assert [text.get_transform() == ax.transData for text in ax.texts] == [False, True]
    assert abs(ax.texts[1].get_position()[0]) > 8


def test_tsne_names_the_library_that_it_lacks(monkeypatch, figures):
    monkeypatch.setitem(sys.modules, "sklearn.manifold", None)
    with pytest.raises(ModuleNotFoundError, match="pip install scikit-learn"):
        ac.scatter(CITIES, layout="tsne")
    assert not figures.get_fignums()
