"""The rows that are searched for groups: a sample, in which ties and copies make none."""

from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import to_host
from arrayclust.diagnostics.choose_k.coordinates import (
    FEWEST_FLAT,
    MOST_AXES,
    RowsAsPoints,
    leading_axes,
    neighbours,
)
from arrayclust.distance.dist import dist
from arrayclust.hierarchy.tree.predict import nearest_rows
from arrayclust.hierarchy.tree.skeleton import FEWEST_SPACED
from arrayclust.table.duplicates import first_copies
from arrayclust.table.weights import are_copies

SEARCHED_ROWS = 10_000
# Under a survey's weights, so many draws keep nearly every row of a small table.
FEWEST_DRAWS = 500
# A sample also gets this many of the rows that are farthest from it, lest it miss a rare group.
REMOTE_ROWS = 50
# A tie is spread over at most this many standard deviations, or a rare flag would drown the rest.
WIDEST_STEP = 3.5
# Copies that no rounding explains count once. But they all count among this few distinct rows, or
# in a pile this many times the usual size.
PILE = 10


class SearchedRows(NamedTuple):
    """Points `x`, the `columns` that they were reduced from, and each row's `nearest` point.

    With `is_few`, the points are all the distinct rows of a table that mostly repeats them.
    """

    x: np.ndarray
    columns: np.ndarray
    nearest: np.ndarray
    is_few: bool = False


def sample_of(
    place: RowsAsPoints, n: int, weight: np.ndarray | None, rng: np.random.Generator
) -> SearchedRows:
    rows = drawn_rows(n, weight, SEARCHED_ROWS, rng)
    columns = np.concatenate([place.of(part) for part in place.parts(rows)])
    if _are_rankings(columns):
        columns = _unranked(columns, rng)
    origin = columns[0].copy()
    unit = np.abs(columns - origin).max() or 1.0
    columns = (columns - origin) / unit
    # Principal coordinates of identical rows may differ by rounding.
    copy_of = first_copies(columns if place.are_columns else columns.round(9))
    distinct = np.unique(copy_of)
    is_few = len(distinct) < FEWEST_SPACED and 2 * len(distinct) <= max(len(rows), 2)
    columns = columns[distinct] if is_few else _untied(columns, copy_of, place.are_columns, rng)
    middle, axes = columns.mean(axis=0), None
    if columns.shape[1] > MOST_AXES:
        axes = leading_axes(columns - middle, MOST_AXES, rng)

    def reduced(some: np.ndarray) -> np.ndarray:
        return some - middle if axes is None else (some - middle) @ axes

    x = reduced(columns)
    points = np.concatenate(
        [reduced((place.of(part) - origin) / unit) for part in place.parts(np.arange(n))]
    )
    nearest, apart = nearest_points(x, points)
    if n > SEARCHED_ROWS and not is_few:
        far = np.argsort(-apart, kind="stable")[:SEARCHED_ROWS]
        x = np.r_[x, np.unique(points[far[:REMOTE_ROWS]], axis=0) + _blur(x, rng)]
        nearest[far] = nearest_points(x, points[far])[0]
    return SearchedRows(x, columns, nearest, is_few)


def drawn_rows(
    n: int, weight: np.ndarray | None, most: int, rng: np.random.Generator
) -> np.ndarray:
    """One draw from each equal stretch of the total weight. Only whole weights make repeats."""
    if weight is not None and not are_copies(weight):
        ends, count = np.cumsum(weight), min(max(n, FEWEST_DRAWS), most)
        places = (np.arange(count) + rng.random(count)) * ends[-1] / count
        return np.unique(np.searchsorted(ends[:-1], places, side="right"))
    ends = np.arange(1, n + 1) if weight is None else np.cumsum(np.rint(weight))
    count = int(min(ends[-1], most))
    places = (np.arange(count) + rng.random(count)) * (ends[-1] / count)
    return np.searchsorted(ends[:-1], places, side="right")


def nearest_points(x: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of `points`: the nearest row of x, and a measure of how far that is."""
    reader = dist(x, "euclidean", backend="numpy").reader("numpy")
    index, value = nearest_rows(reader, reader.new_rows(points)[0], progress=False)
    return to_host(index), to_host(value)


def _are_rankings(x: np.ndarray) -> bool:
    """Whether all rows hold the same few distinct values, as under Spearman's distance."""
    if not 2 < x.shape[1] < FEWEST_FLAT:
        return False
    ordered = np.sort(x, axis=1)
    step = np.diff(ordered[0]).min()
    return bool(np.ptp(ordered, axis=0).max() < 1e-6 * step)


def _unranked(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Normal draws in each row's order, on the sphere where the rankings lie.

    Few columns have few orders, so even rows in no special order would make piles.
    """
    drawn = np.take_along_axis(np.sort(rng.normal(size=x.shape)), x.argsort().argsort(), axis=1)
    drawn -= drawn.mean(axis=1, keepdims=True)
    return x[0].mean() + drawn * x[0].std() / drawn.std(axis=1, keepdims=True)


def _untied(
    x: np.ndarray, copy_of: np.ndarray, are_columns: bool, rng: np.random.Generator
) -> np.ndarray:
    """Counts, ratings and rounded values are spread over their steps. Other copies count once."""
    distinct, place, copies = np.unique(copy_of, return_inverse=True, return_counts=True)
    if are_columns:
        steps = np.column_stack([_steps(column) for column in x.T])
        shift = steps * (rng.random(x.shape) - 0.5)
        if len(distinct) == len(x):
            return x + shift
        apart = neighbours(x[distinct], 1)[1][:, 0]
        is_rounded = 1.001 * np.linalg.norm(steps[distinct], axis=1) >= apart
    else:
        # The steps have no known direction, but show as ties among a row's nearest.
        apart, second = neighbours(x[distinct], min(2, len(distinct) - 1))[1][:, [0, -1]].T
        is_rounded = np.full(len(distinct), np.median(second / apart) < 1.001)
        shift = (
            rng.normal(size=x.shape) * np.where(is_rounded, np.median(apart) / 2, 0)[place, None]
        )
    counts = is_rounded | (copies >= PILE * np.median(copies)) | (len(distinct) <= PILE)
    kept = (x + shift)[counts[place] | (copy_of == np.arange(len(x)))]
    return kept + _blur(kept, rng, len(kept))


def _blur(x: np.ndarray, rng: np.random.Generator, rows: int = 1) -> np.ndarray:
    """Far too little to move a point, but enough that no distance is 0."""
    return 1e-9 * x.std(axis=0) * rng.normal(size=(rows, x.shape[1]))


def _steps(column: np.ndarray) -> np.ndarray:
    """For each value, the gap to the nearest other one; or 0 if the column has no ties."""
    values, place = np.unique(column, return_inverse=True)
    if len(values) in (1, len(column)):
        return np.zeros(len(column))
    gaps = np.pad(np.diff(values), 1, constant_values=np.inf)
    return np.minimum(np.minimum(gaps[1:], gaps[:-1]), WIDEST_STEP * column.std())[place]
