"""Reads the cases in reference/expected."""

import json
import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import arrayclust as ac

FOLDER = Path(__file__).parent / "reference"
ONLY_IN_A_CLONE = "R's data and answers are not in the source distribution"
TYPES = {"symm": "symmetric", "asymm": "asymmetric", "logical": "asymmetric"}


def cases(name, keep=lambda case: True):
    if not (FOLDER / "expected").exists():
        return [pytest.param(None, marks=pytest.mark.skip(reason=ONLY_IN_A_CLONE))]
    found = json.loads((FOLDER / "expected" / f"{name}.json").read_text("utf-8"))["cases"]
    return [pytest.param(case, id=case["id"]) for case in found if keep(case)]


def data_file(name):
    if not (FOLDER / "data").exists():
        pytest.skip(ONLY_IN_A_CLONE)
    return FOLDER / "data" / name


@cache
def read(file):
    path = data_file(file)
    if file == "loans.csv.gz" and not (path := os.environ.get("ARRAYCLUST_LOANS")):
        pytest.skip("set ARRAYCLUST_LOANS to the loans table")
    return pd.read_csv(path, keep_default_na=False, na_values=["NA"])


def frame_of(case):
    spec = case["data"]
    frame = read(spec["file"])
    for column, value in (spec["where"] or {}).items():
        frame = frame[frame[column] == value]
    if spec["rows"]:
        frame = frame.iloc[np.array(spec["rows"]) - 1]
    frame = frame[spec["columns"]].reset_index(drop=True)
    return (frame - frame.mean()) / frame.std() if spec["scale"] else frame


def distances_of(case, engine, metric=None):
    frame, variables = frame_of(case), case.get("variables")
    if not variables:
        return ac.dist(engine.asarray(frame.to_numpy(float)), metric or case["metric"])
    for v in variables:
        if v["type"] == "ordered":
            frame[v["name"]] = pd.Categorical(frame[v["name"]], v["levels"], ordered=True)
    types = {v["name"]: TYPES.get(v["type"], v["type"]) for v in variables}
    return engine.place(ac.gower(frame, types, weights=[v["weight"] for v in variables]))
