"""The files in saved/ were written at their format version, and are never redone."""

import copy
import datetime as dt
import os
import pickle
import re
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from saved_cases import CASES, MIXED, NUMBERS, WIDE, answers

import arrayclust as ac
from arrayclust.backend.arrays import to_host

SAVED = Path(__file__).parents[1] / "saved"
FILES = [path for path in sorted(SAVED.glob("v*/*.npz")) if path.stem != "answers"]


@pytest.mark.cpu
@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_the_files_of_every_version_open_whole(path):
    found = answers(old := ac.load(path))
    with np.load(path.with_stem("answers")) as stored:
        given = {key: stored[key] for key in stored if key.startswith(f"{path.stem}: ")}
    # A later version may give more answers, but never fewer.
    assert given
    for name, expected in given.items():
        value = found[key := name.partition(": ")[2]]
        if key == "summary":
            # A printed form may gain words. A profile's has a new layout, and its fields are here.
            words = [set(re.findall(r"[\w.]+", str(text))) for text in (expected, value)]
            assert isinstance(old, ac.Profile) or words[0] <= words[1]
        elif expected.dtype.kind == "U":
            assert_array_equal(value, expected, key)
        else:
            assert_allclose(
                value, expected, rtol=1e-9, atol=1e-12 * np.nan_to_num(abs(expected)).max(initial=0)
            )
    assert repr(old)
    assert old._repr_html_()
    assert len(old.to_frame())


@pytest.mark.cpu
@pytest.mark.parametrize("kind", ["tree", "ward", "mixture", "kmeans", "pca"])
def test_the_first_files_open_and_plot(kind, figures):
    old = ac.load(SAVED / f"{kind}-v1.npz")
    new = MIXED.iloc[::-1, ::-1].assign(a=lambda frame: frame["a"] + 0.1)
    with np.load(SAVED / f"{kind}-v1.answers.npz") as stored:
        first, second, *_ = stored.values()
    if isinstance(old, ac.Tree):
        # The labels stored second follow the linkage rule, which predict had then.
        assert_array_equal(old.linkage, first)
        assert_array_equal(old.predict(MIXED, 4), ac.cutree(old, 4))
    else:
        rows, method = {
            "mixture": ("probabilities", "log_density"),
            "kmeans": ("labels", "predict"),
            "pca": ("scores", "transform"),
        }[kind]
        assert_array_equal(getattr(old, rows), first)
        assert_allclose(getattr(old, method)(new), second, rtol=1e-9, atol=1e-12)
    assert old.plot() is not None


@pytest.mark.filterwarnings("ignore:The best fit")
@pytest.mark.parametrize("make", CASES.values(), ids=CASES)
def test_a_file_or_pickle_gives_the_same_bits(make, tmp_path):
    (made := make()).save(tmp_path / "result")
    assert os.listdir(tmp_path) == ["result"]
    with ac.use_backend("numpy"):
        expected = answers(made)
        for twin in (
            ac.load(tmp_path / "result"),
            pickle.loads(pickle.dumps(made)),
            copy.deepcopy(made),
        ):
            assert repr(twin) == repr(made)
            for key, value in answers(twin).items():
                assert_array_equal(value, expected[key], key)


def test_a_function_is_saved_as_its_distances(tmp_path):
    (tree := ac.hclust(WIDE, metric=lambda u, v: abs(u - v).min())).save(tmp_path / "tree")
    loaded = ac.load(tmp_path / "tree")
    assert_array_equal(copy.deepcopy(tree).predict(WIDE, 3), ac.cutree(tree, 3))
    assert (loaded.metric, loaded.dissimilarity.metric) == ("function", "precomputed")
    assert_array_equal(loaded.dissimilarity.square(), tree.dissimilarity.square())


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


def test_a_time_zone_keeps_its_name(tmp_path):
    names = pd.date_range("2020-03", periods=2, tz="Europe/London")
    ac.Tree.from_linkage([[0, 1, 1, 2]], list(names)).save(tmp_path / "tree.npz")
    assert str(ac.load(tmp_path / "tree.npz").names[0].tz) == "Europe/London"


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
    np.savez(path, arrayclust_format=99)
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        ac.load(path)
    np.savez(path, arrayclust_format=1, result=np.array([{}], dtype=object))
    with pytest.raises(ValueError, match="damaged"):
        ac.load(path)


@pytest.mark.parametrize("zone", ["Europe/London", "dateutil/Europe/London"])
def test_levels_that_span_a_change_of_the_clocks(tmp_path, zone):
    frame = NUMBERS.assign(when=pd.cut(pd.date_range("2020-03", periods=24, freq="5D", tz=zone), 3))
    (tree := ac.hclust(frame)).save(tmp_path / "tree.npz")
    assert_array_equal(ac.load(tmp_path / "tree.npz").predict(frame, 3), tree.predict(frame, 3))
