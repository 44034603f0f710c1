"""What each device of the mixture search is worth: a table on which it is turned off."""

import os
import time
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from planted import short_rods, stretched
from sklearn.datasets import load_breast_cancer, load_digits

import arrayclust as ac

SEEDS = range(6)


class Device(NamedTuple):
    """`fit` takes a seed. The device is off while `target`, in `arrayclust.mixture`, is `off`."""

    name: str
    table: str
    fit: Callable[[int], ac.Mixture]
    target: str
    off: Any
    seeds: range = SEEDS


def cancer(seed: int) -> ac.Mixture:
    x = ac.pca(np.log1p(load_breast_cancer().data), 20).scores
    return ac.mclust(x, 5, models="VVV", seed=seed)


def digits(seed: int) -> ac.Mixture:
    return ac.mclust(ac.pca(load_digits().data, 50).scores, 30, models="EEE", seed=seed)


def rods(seed: int) -> ac.Mixture:
    table = short_rods(np.random.default_rng(400 + seed))
    return ac.mclust(table.x, int(table.labels.max()) + 1, models=table.model)


def loans(seed: int) -> ac.Mixture:
    table = pd.read_csv(os.environ["ARRAYCLUST_LOANS"]).select_dtypes("number").dropna()
    return ac.mclust(table.loc[:, table.nunique() > 20].iloc[:, :7], types="numeric", seed=seed)


def tall(seed: int) -> ac.Mixture:
    x = stretched(np.random.default_rng(1)).x
    x = np.resize(x, (400_000, x.shape[1]))
    return ac.mclust(x + np.random.default_rng(seed).normal(0, 0.01, x.shape), 4, models="VVE")


RODS = "60 tables of short rods", rods
DEVICES = [
    Device("EEE first", "breast cancer, VVV 5", cancer, "search.explore.WIDEST", 0),
    Device("Patches", "digits, EEE 30", digits, "starts.split_merge.PATCHES", 0),
    Device("Patience for cheap trials", *RODS, "search.explore.CHEAP_WORK", 0, range(60)),
    Device("More swaps for the leader", *RODS, "search.explore.LEADER_ROUNDS", 1, range(60)),
    Device("Several runs of K-means", *RODS, "search.explore.KMEANS_RUNS", 1, range(60)),
    Device("R's start from other samples", "loans", loans, "search.state.RETRIES", 0),
    Device("Passing over far sizes", "loans", loans, "search.explore.WORTHWHILE", 0),
    Device("K-means for four models", "loans", loans, "search.explore.SCOUTS", [None] * 14),
    Device(
        "More turns on more rows", "400,000 rows, VVE", tall, "em.loop.ROWS_PER_TURN", 1e9, range(2)
    ),
]


def measured(device: Device, *, is_on: bool) -> tuple[np.ndarray, float]:
    """Each seed's half BIC, and the seconds for all."""
    with nullcontext() if is_on else patch(f"arrayclust.mixture.{device.target}", device.off):
        began = time.perf_counter()
        return np.array(
            [device.fit(seed).bic / 2 for seed in device.seeds]
        ), time.perf_counter() - began


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The best fit ha")
    print("| Device | Table | Mean loss without it | Time without it |\n|---|---|---|---|")
    for device in DEVICES:
        if device.fit is loans and "ARRAYCLUST_LOANS" not in os.environ:
            continue
        device.fit(0)
        (on, seconds), (off, without) = (measured(device, is_on=is_on) for is_on in (True, False))
        loss, error = np.mean(on - off), np.std(on - off) / len(on) ** 0.5
        cells = (
            device.name,
            device.table,
            f"{loss:,.0f} +/- {error:,.0f}",
            f"{without / seconds:.2f}",
        )
        print("|", " | ".join(cells), "|", flush=True)
