"""Checking a tree that is too large for any peer, by recomputing some of its merges."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

CHECKED_MERGES, LARGEST_CHECKED = 10, 100


def distances_from(table: Any) -> Callable[[int], np.ndarray]:
    """A function that gives one row's distances to all: Euclidean, or for a frame Gower's."""
    if isinstance(table, np.ndarray):
        return lambda row: cdist(table[row : row + 1], table)[0]
    numbers = table.select_dtypes("number")
    scaled = (numbers / (numbers.max() - numbers.min())).to_numpy()
    codes = [pd.factorize(table[name])[0] for name in table.columns.difference(numbers.columns)]
    x = np.column_stack([scaled, *(np.where(code < 0, np.nan, code) for code in codes)])
    return lambda row: np.nanmean(np.minimum(np.abs(x - x[row]), 1), axis=1)


def clusters_before(linkage: np.ndarray, step: int) -> np.ndarray:
    n = len(linkage) + 1
    parent = np.arange(2 * n - 1)
    parent[linkage[:step, :2].astype(int)] = n + np.arange(step)[:, None]
    for _ in range(n.bit_length()):
        parent = parent[parent]
    return parent[:n]


def spot_check(method: str, make: Callable[[], Any], linkage: np.ndarray) -> str:
    """Each checked merge must join its smaller cluster to the nearest, at the stated height."""
    table, n = make(), len(linkage) + 1
    from_row, sizes = distances_from(table), np.append(np.ones(n), linkage[:, 3])
    smaller = sizes[linkage[:, :2].astype(int)].min(axis=1)
    wanted = np.geomspace(1, LARGEST_CHECKED, CHECKED_MERGES)
    for step in {n - 2 - np.argmin(np.abs(smaller[::-1] - size)) for size in wanted}:
        own, other = sorted(linkage[step, :2].astype(int), key=sizes.__getitem__)
        cluster = clusters_before(linkage, step)
        rows = np.flatnonzero(cluster == own)
        heights = np.full(2 * n - 1, np.inf if method == "single" else 0.0)
        if method == "ward":
            alive, which = np.unique(cluster, return_inverse=True)
            means = csr_array((np.ones(n), (which, np.arange(n)))) @ table / sizes[alive, None]
            factor = 2 * sizes[alive] * sizes[own] / (sizes[alive] + sizes[own])
            heights[alive] = np.sqrt(factor) * cdist(means[alive == own], means)[0]
        for row in rows if method != "ward" else ():
            if method in ("complete", "single"):
                combine = np.maximum if method == "complete" else np.minimum
                combine.at(heights, cluster, from_row(row))
            else:
                heights += np.bincount(cluster, from_row(row), 2 * n - 1) / (sizes * sizes[own])
        found = heights[other], heights[cluster[cluster != own]].min()
        if not np.allclose(found, linkage[step, 2], rtol=1e-9, atol=0):
            return "DIFFERS"
    return "merges spot-checked" if np.all(np.diff(linkage[:, 2]) >= 0) else "DIFFERS"
