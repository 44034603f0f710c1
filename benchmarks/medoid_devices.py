"""What each constant of the search for medoids is worth: the cost when it is turned off."""

import time
from unittest.mock import patch

import numpy as np
from harness import blobs

import arrayclust as ac

NOISE = np.random.default_rng(0).normal(size=(8000, 4))
TABLES = {
    "noise, k = 3": (NOISE, 3),
    "noise, k = 12": (NOISE, 12),
    "2,000 rows of noise, k = 12": (NOISE[:2000], 12),
    "blobs, k = 150": (blobs(6000, 8), 150),
}
OFF = {
    "MEDOID_SAMPLE_SHARE": 0,
    "ROWS_PER_MEDOID": 10**6,
    "FIRST_PAIRS": 2**17,
    "PER_MEDOID": 1,
    "HEAT": 64,
    "TRIED_EACH": 1,
    "IDLE_RACES": 1,
    "LEAST_RACE_GAIN": 1e-2,
}


def measured() -> tuple[np.ndarray, float]:
    """Each table's mean cost over three seeds, and the seconds for all."""
    began = time.perf_counter()
    costs = [[ac.pam(x, k, seed=seed).cost for seed in range(3)] for x, k in TABLES.values()]
    return np.mean(costs, axis=1), time.perf_counter() - began


if __name__ == "__main__":
    measured()
    costs, seconds = measured()
    print("| Without |", " | ".join(TABLES), "| Time |\n" + "|---" * (len(TABLES) + 2) + "|")
    for name, value in OFF.items():
        with patch(f"arrayclust.partition.pam.search.{name}", value):
            own, without = measured()
        rises = " | ".join(f"{rise:+.2%}" for rise in own / costs - 1)
        print(f"| `{name}` | {rises} | {without / seconds:.2f} |", flush=True)
