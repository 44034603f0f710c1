"""The files in saved/ were written by `results()` at their format version, and are never redone."""

import datetime as dt
import os
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import arrayclust as ac
from arrayclust.backend.arrays import to_host

STEP = np.arange(24)
NUMBERS = pd.DataFrame(
    {"a": STEP % 2 * 50 + np.sin(STEP), "b": np.cos(STEP**2) * 1e3}, index=[f"r{i}" for i in STEP]
)
MIXED = NUMBERS.assign(
    kind=["x", "y", None] * 8,
    band=pd.cut(STEP, 3),
    day=pd.date_range("2020", periods=24),
    rare=STEP % 5 == 0,
)
NEW = MIXED.iloc[::-1, ::-1].assign(a=lambda frame: frame["a"] + 0.1)


def results():
    return {
        "tree": ac.hclust(ac.gower(MIXED, {"rare": "asymmetric", "b": "ordratio"}), "average"),
        "ward": ac.hclust(NUMBERS, "ward", standardize=True, sample_weight=1 + STEP % 2),
        "mixture": ac.mclust(NUMBERS, 2, noise=[3], standardize=True),
        "kmeans": ac.kmeans(NUMBERS, 3, standardize="range"),
        "pca": ac.pca(NUMBERS, standardize=True, whiten=True),
    }


def answers(result):
    if isinstance(result, ac.Tree):
        return result.linkage, result.predict(NEW, 4), result.cophenetic_correlation()
    if isinstance(result, ac.Mixture):
        return (
            result.probabilities,
            result.log_density(NEW),
            result.bic_table.values,
            result.sample(3),
        )
    if isinstance(result, ac.KMeans):
        return result.labels, result.predict(NEW), result.centers, result.between
    return result.scores, result.transform(NEW), result.loadings


@pytest.mark.parametrize("kind", ["tree", "ward", "mixture", "kmeans", "pca"])
def test_round_trip_and_the_files_of_every_version(kind, tmp_path, figures):
    made = results()[kind]
    made.save(tmp_path / "result")
    assert os.listdir(tmp_path) == ["result"]
    loaded = ac.load(tmp_path / "result")
    assert repr(loaded) == repr(made)
    for found, expected in zip(answers(loaded), answers(made), strict=True):
        assert_array_equal(found, expected)

    # Beside each old file stand the answers that it gave when it was written.
    old_files = sorted((Path(__file__).parent / "saved").glob(f"{kind}-v?.npz"))
    assert old_files
    for path in old_files:
        old = ac.load(path)
        assert list(old.names) == list(NUMBERS.index)
        with np.load(path.with_suffix(".answers.npz")) as stored:
            given = list(stored.values())
            if isinstance(old, ac.Tree):
                # The stored labels follow the linkage rule, which predict had then.
                nearest = made.dissimilarity.against(NEW).argmin(axis=1)
                given[1] = ac.cutree(old, 4)[nearest]
            for found, expected in zip(answers(old), given, strict=True):
                assert_allclose(found, expected, rtol=1e-9, atol=1e-12)
        assert repr(old)
        old.plot()


@pytest.mark.parametrize("metric", ["minkowski", "cosine", "gower", "precomputed"])
def test_a_file_holds_no_device_array(engine, tmp_path, metric):
    x = engine.asarray(NUMBERS.to_numpy())
    d = ac.precomputed(ac.dist(x).condensed()) if metric == "precomputed" else ac.dist(x, metric)
    ac.hclust(d).save(tmp_path / "tree.npz")
    assert_allclose(
        ac.load(tmp_path / "tree.npz").dissimilarity.condensed(), to_host(d.condensed())
    )
    ac.kmeans(x, 2).save(tmp_path / "groups.npz")
    assert type(ac.load(tmp_path / "groups.npz").labels) is np.ndarray


def test_names_keep_their_types(tmp_path):
    names = [
        *(
            "é\ud800",
            2**70,
            1.5,
            True,
            None,
            ("a", 1),
            b"\xff",
            Decimal("1.10"),
            dt.date(2020, 1, 2),
        ),
        *(
            dt.time(1, 2),
            dt.timedelta(1, 2, 3),
            dt.datetime(2020, 1, 2, tzinfo=dt.UTC),
            pd.Timedelta(5, "ns"),
        ),
        *(
            pd.Timestamp("2020-01-01 00:00:00.000000001"),
            pd.Period("2020-03"),
            np.datetime64("2020", "D"),
        ),
    ]
    ac.Tree.from_linkage(ac.linkage(np.arange(len(names))[:, None]), names).save(
        tmp_path / "tree.npz"
    )
    loaded = list(ac.load(tmp_path / "tree.npz").names)
    assert (loaded, list(map(type, loaded))) == (names, list(map(type, names)))


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def disk_full(file, **members):
        file.write(b"half")
        raise OSError("No space left on device")

    path, fit = tmp_path / "fit.npz", ac.kmeans(NUMBERS, 2)
    fit.save(path)
    monkeypatch.setattr(np, "savez", disk_full)
    with pytest.raises(OSError, match="No space"):
        fit.save(path)
    with pytest.raises(TypeError, match="Convert that index"):
        ac.Tree.from_linkage([[0, 1, 1, 2]], [frozenset(), 1]).save(path)
    assert (os.listdir(tmp_path), ac.load(path).k) == (["fit.npz"], 2)


def test_damage_anywhere_is_refused_or_harmless(tmp_path):
    path, fit = tmp_path / "fit.npz", ac.kmeans(NUMBERS, 2)
    fit.save(path)
    whole, messages = path.read_bytes(), []
    for at in range(0, len(whole), 13):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x41]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            try:
                loaded = ac.load(path)
            except ValueError as error:
                messages.append(str(error))
            else:
                assert repr(loaded) == repr(fit)
                assert_array_equal(loaded.labels, fit.labels)
    assert len(messages) > len(whole) / 13
    assert all(str(path) in message for message in messages)


def test_foreign_and_newer_files(tmp_path):
    path = tmp_path / "other.npz"
    np.savez(path, x=np.ones(3))
    with pytest.raises(ValueError, match="not a result saved by arrayclust"):
        ac.load(path)
    np.savez(path, arrayclust_format=2)
    with pytest.raises(ValueError, match=r"version 2.*Upgrade"):
        ac.load(path)
    np.savez(path, arrayclust_format=1, result=np.array([{}], dtype=object))
    with pytest.raises(ValueError, match="damaged"):
        ac.load(path)


@pytest.mark.parametrize("zone", ["Europe/London", "dateutil/Europe/London"])
def test_levels_that_span_a_change_of_the_clocks(tmp_path, zone):
    frame = NUMBERS.assign(when=pd.cut(pd.date_range("2020-03", periods=24, freq="5D", tz=zone), 3))
    (tree := ac.hclust(frame)).save(tmp_path / "tree.npz")
    assert_array_equal(ac.load(tmp_path / "tree.npz").predict(frame, 3), tree.predict(frame, 3))
