"""The uniform noise component: its density, and the rows that start in it."""

import math
from functools import partial
from numbers import Real

import numpy as np

from arrayclust.backend.arrays import Array, down_rows, first_true, to_host
from arrayclust.backend.chunks import over_tiles
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.selection import backend_of
from arrayclust.common.types import ColumnLike
from arrayclust.kernels import portable
from arrayclust.kernels.measures import Squares
from arrayclust.mixture.rows.samples import Sample
from arrayclust.numerics.axes import axes_of
from arrayclust.numerics.linalg import factor
from arrayclust.numerics.summary import Summary
from arrayclust.table.numeric import numbers
from arrayclust.table.row_names import RowNames, refuse_misaligned
from arrayclust.table.table import read_table

GUESSED_SHARE = 0.1
ISOLATION_NEIGHBOUR = 5


def checked_volume(given: object) -> float | None:
    if given is None:
        return None
    if isinstance(given, bool) or not isinstance(given, Real) or not 0 < float(given) < math.inf:
        raise ValueError(f"noise_volume must be a positive number, not {given!r}.")
    return float(given)


def log_widths(
    x: Array | None, ranges: np.ndarray, summary: Summary, given: float | None, log_unit: float
) -> np.ndarray:
    """The log of the noise's volume, shared out among the columns as their `ranges` are.

    A row with missing numbers has the noise's density over the rest. `x` has the numbers, if none
    is missing.
    """
    logs = np.log(ranges)
    if given is not None and not len(logs):
        raise ValueError("noise_volume is for columns of numbers, but the table has none.")
    if given is not None:
        log_volume = math.log(given) - log_unit
    elif len(logs) and x is not None:
        log_volume = _log_volume(x, ranges, summary)
    else:
        return logs
    return logs + (log_volume - logs.sum()) / len(logs)


def _log_volume(x: Array, ranges: np.ndarray, summary: Summary) -> float:
    """As in R: the smaller of the boxes around the columns and around the principal components."""
    place, boxes = backend_of(x).asarray, [ranges]
    # Around dependent columns the second box is flat, and noise in it infinitely dense.
    if summary.scatter.ndim == 2 and factor(summary.scatter).usable:
        axes, centre = place(axes_of(summary.scatter).axes), place(summary.centre)
        ends = over_tiles(partial(_score_extremes, centre, axes), x)
        boxes.append(np.ptp(ends, axis=(0, 1)))
    return min(float(np.log(sides).sum()) for sides in boxes)


def _score_extremes(centre: Array, axes: Array, tile: Array, weight: None) -> Array:
    xp, scores = array_namespace(tile), (tile - centre) @ axes
    return xp.stack([down_rows(xp.min, scores), down_rows(xp.max, scores)])


def noise_mask(given: ColumnLike, n: int, table_rows: RowNames) -> np.ndarray:
    """The rows that a mask, or a list of row numbers, starts as noise."""
    try:
        table = read_table(given)
        values = to_host(
            numbers(table, "noise", "Give row numbers, or True or False for each row.")
        )
    except (TypeError, ValueError) as error:
        raise type(error)(f"noise must be True, a mask or a list of row numbers. {error}") from None
    if table.columns[0].kind == "boolean":
        if values.shape != (n, 1):
            raise ValueError(
                f"A noise mask needs {n} entries, one for each row, not {values.size}."
            )
        refuse_misaligned("noise", table.rows, table_rows)
        mask = values[:, 0] == 1
    else:
        rows = values.reshape(-1)
        if at := first_true((rows % 1 != 0) | (rows < 0) | (rows >= n)):
            raise ValueError(f"noise names row {rows[at]:g}, but the rows run from 0 to {n - 1}.")
        if len(np.unique(rows)) < len(rows):
            raise ValueError("noise repeats a row number. If it is a mask, make it boolean.")
        mask = np.bincount(rows.astype(np.int64), minlength=n) > 0
    if mask.all() or not mask.any():
        raise ValueError("noise must start with some of the rows, but not all. Try noise=True.")
    return mask


def without_likely_noise(sample: Sample, view: np.ndarray, keep: int) -> Sample:
    """Leave out the rows farthest from their fifth neighbour, in the standardised `view`."""
    x = view - view[0]
    x /= np.where((spread := x.std(axis=0)) > 0, spread, 1)
    squares = portable.distances(Squares(x.shape[1]), x, x)
    rank = min(ISOLATION_NEIGHBOUR, len(x) - 1)
    by_reach = np.argsort(np.partition(squares, rank, axis=1)[:, rank], kind="stable")
    kept = np.sort(by_reach[: max(len(x) - int(GUESSED_SHARE * len(x)), keep)])
    return Sample(sample.x[kept], sample.weight[kept], whole=False)
