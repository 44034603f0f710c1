import datetime as dt
from itertools import product
from zoneinfo import ZoneInfo

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optional import optional

import arrayclust as ac
from arrayclust import estimators

pl = optional("polars")
GROUP = np.arange(30) % 3
DAYS = pd.DataFrame({"size": np.sin(np.arange(30)), "day": 100.0 * GROUP + np.arange(30) % 5})
DATES = DAYS.assign(day=pd.Timestamp("2021-03-01") + pd.to_timedelta(DAYS["day"], "D"))
# Their own earliest date is not the table's.
LATE = GROUP > 0
FORMS = {
    "pandas": lambda frame: frame,
    "objects": lambda frame: frame.assign(day=frame["day"].dt.date),
    "periods": lambda frame: frame.assign(day=frame["day"].dt.to_period("D")),
    "polars": lambda frame: pl.DataFrame(frame.to_dict("list")),
    "pyarrow": lambda frame: pa.table(frame.to_dict("list")),
}


def test_kmeans_counts_days_and_shows_dates():
    fit = ac.kmeans(DATES, 3)
    assert_array_equal(fit.centers, ac.kmeans(DAYS, 3).centers)
    assert_array_equal(fit.predict(DATES[LATE]), GROUP[LATE])
    centres = fit.to_frame(what="centers")
    assert centres["day"].tolist() == DATES["day"].groupby(GROUP).mean().tolist()
    assert "2021-06-11" in repr(fit)
    assert_array_equal(ac.kmeans(DATES[::-1], init=centres).labels, 2 - GROUP[::-1])
    assert ac.silhouette(DATES, fit).mean == ac.silhouette(DAYS, GROUP).mean
    with pytest.raises(TypeError, match="'day' holds numbers, where dates are expected"):
        fit.predict(DAYS)


def test_pca_elbow_and_choose_k_count_days():
    pcs = ac.pca(DATES)
    assert_array_equal(pcs.scores, ac.pca(DAYS).scores)
    assert_allclose(pcs.transform(DATES[LATE]), pcs.scores[LATE])
    assert ac.elbow(DATES, [2, 3, 4], n_init=2).bend == 3
    assert ac.choose_k(DATES, [2, 3], method="kmeans").best == 3


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_estimators_count_from_the_fitted_origin(form):
    for make in (lambda: estimators.KMeans(3, n_init=1, random_state=0), estimators.PCA):
        model, twin = make().fit(form(DATES)), make().fit(DAYS)
        assert_allclose(model.transform(form(DATES[LATE])), twin.transform(DAYS[LATE]))
        assert_allclose(model.transform(DAYS), twin.transform(DAYS))
        with pytest.raises(ValueError, match="'day' holds dates, where numbers were fitted"):
            model.fit(DAYS).transform(form(DATES))


def test_an_estimator_takes_an_array_of_dates():
    dates = DATES[["day"]].to_numpy()
    model = estimators.KMeans(3, n_init=1, random_state=0).fit(dates)
    assert_allclose(model.cluster_centers_, [[2], [102], [202]])
    assert_array_equal(model.predict(dates[LATE]), GROUP[LATE])
    assert "2021-06-11" in repr(model.result_)


ZONES = {"named": ZoneInfo("Asia/Tokyo"), "offset": dt.timezone(dt.timedelta(hours=9))}


@pytest.mark.parametrize(
    ("form", "zone"),
    [*product(["pandas", "polars", "pyarrow", "dict"], ["named"]), ("pandas", "offset")],
)
def test_dates_come_back_in_their_zone(form, zone, tmp_path):
    # Midnight in Tokyo is the day before in UTC.
    zoned = DATES.assign(day=DATES["day"].dt.tz_localize(ZONES[zone]))
    cells = {"size": zoned["size"].tolist(), "day": [x.to_pydatetime() for x in zoned["day"]]}
    table = {"pandas": pd.DataFrame, "dict": dict}.get(form, pa.table)(cells)
    # From Arrow, since older versions of polars turn a list of zoned dates to UTC.
    table = pl.from_arrow(table) if form == "polars" else table
    middles = [str(x) for x in zoned["day"].groupby(GROUP).mean()]
    ac.mclust(table, 3, models="EEI", init=GROUP, types="numeric").save(tmp_path / "fit")
    fit = ac.load(tmp_path / "fit")
    assert [str(x) for x in fit.typical["day"]] == middles
    drawn, labels = fit.sample(9, return_labels=True)
    days = drawn[:, 1] if form == "dict" else nw.from_native(drawn)["day"].to_list()
    assert {day.utcoffset() for day in days} == {dt.timedelta(hours=9)}
    assert_array_equal(fit.predict(drawn), labels)
    groups = ac.kmeans(table, 3, n_init=1)
    assert [str(x) for x in groups.to_frame(what="centers")["day"]] == middles
    assert "2021-06-11" in repr(groups)
    assert ac.profile(table, GROUP).means["day"][1] == np.datetime64("2021-06-11")
