"""Which columns are skewed amounts, and their logarithms."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import Array, down_rows, filled, spans
from arrayclust.backend.chunks import by_chunk, over_tiles
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.selection import backend_of
from arrayclust.results.records import Record
from arrayclust.table.columns import Column
from arrayclust.table.powers import BELOW_LEAST, Power
from arrayclust.table.table import Table

# A column is skewed from this skewness on. Two like groups, of a third and two thirds of the rows,
# stay under 0.71 however far apart they are.
SKEWED = 0.75
# The logarithms may keep at most this share of the skewness. They keep it all if the column has two
# values, or is narrow beside its distance from zero.
MOST_KEPT = 0.95
# The shift is a low positive value: this many standard deviations below the mean of their
# logarithms. The least one alone would let one tiny value push all the zeros far away.
LOW_DEVIATIONS = 2
# Smaller values count as zeros, since the slope of their logarithm is beyond float64.
LEAST_POSITIVE = 1e-300


class Logarithms(NamedTuple):
    """The `shift` and `knee` of each column's `Power`. A column whose knee is 0 stays as it is."""

    shift: np.ndarray
    knee: np.ndarray

    @property
    def taken(self) -> np.ndarray:
        return self.knee > 0

    def of_columns(self, positions: np.ndarray) -> "Logarithms":
        return Logarithms(self.shift[positions], self.knee[positions])

    def apply(self, x: Array) -> Array:
        return by_chunk(partial(self._changed, Power.apply), x, width=x.shape[1])

    def undo(self, logs: Array) -> Array:
        return by_chunk(partial(self._changed, _undone), logs, width=logs.shape[1])

    def _changed(self, change: Callable[[Power, Array], Array], x: Array) -> Array:
        xp, place = array_namespace(x), backend_of(x).asarray
        power = Power(0.0, place(self.shift), place(np.where(self.taken, self.knee, 1.0)))
        out, taken = filled(x.shape, 0.0, x), place(self.taken)
        for rows in spans(x.shape[0], tile_cells(x) // x.shape[1]):
            out[rows, :] = xp.where(taken, change(power, x[rows, :]), x[rows, :])
        return out


def in_logarithms(table: Table, logarithms: Logarithms | None) -> Table:
    if logarithms is None:
        return table
    return replace(table, values=logarithms.apply(table.values), borrowed=False)


def logged_names(logarithms: Logarithms | None, columns: Sequence[Column]) -> list[Hashable]:
    return [] if logarithms is None else [c.name for c in compress(columns, logarithms.taken)]


def logarithms_record(logarithms: Logarithms | None) -> Record:
    """The key that they add to their owner's record, if there are any."""
    return {} if logarithms is None else {"logarithms": logarithms._asdict()}


def recorded_logarithms(record: Record) -> Logarithms | None:
    return Logarithms(**record["logarithms"]) if "logarithms" in record else None


def _undone(power: Power, logs: Array) -> Array:
    xp, x = array_namespace(logs), power.undo(logs)
    # A zero comes back as the shift less itself, which leaves some rounding.
    return xp.where(xp.abs(x) < 1e-11 * power.shift, 0.0, x)


def learn_logarithms(
    x: Array, weight: Array | None = None, columns: Sequence[Column] | None = None
) -> Logarithms | None:
    """For each column with no negative value and a long upper tail that logarithms shorten.

    Units do not matter, missing values are left out, and weights count as repeated rows. If the
    `columns` are given, dates and categories are passed over. None if no column is skewed.
    """
    ends = over_tiles(_ends, x)
    low, least, high = ends[:, 0].min(axis=0), ends[:, 1].min(axis=0), ends[:, 2].max(axis=0)
    is_amount = (low >= 0) & (high > LEAST_POSITIVE)
    if columns is not None:
        is_amount &= [column.kind in ("number", "duration") for column in columns]
    if not is_amount.any():
        return None
    # In units of the greatest value, where cubes do not overflow.
    unit = np.where(high > LEAST_POSITIVE, high, 1.0)
    skewness = _shape(lambda tile: tile / backend_of(tile).asarray(unit), x, weight).skewness
    if not (is_skewed := is_amount & (skewness > SKEWED)).any():
        return None
    plain = _shape(_of_positives, x, weight)
    # Values near zero need a shift as zeros do, if they would make a longer tail on the other side.
    is_shifted = is_skewed & ((low < least) | (plain.skewness < -skewness))
    low_value = np.maximum(least, np.exp(plain.mean - LOW_DEVIATIONS * plain.deviation))
    shift = np.where(is_shifted, low_value, 0.0)
    knee = np.where(is_skewed, low + shift, 0.0) / BELOW_LEAST
    kept = _shape(Logarithms(shift, knee).apply, x, weight).skewness
    helps = is_skewed & (kept < MOST_KEPT * skewness)
    return Logarithms(*np.where(helps, [shift, knee], 0.0)) if helps.any() else None


def _ends(tile: Array, weight: None) -> Array:
    """Each column's least, least positive and greatest value."""
    xp = array_namespace(tile)
    low, high = (xp.where(xp.isnan(tile), fill, tile) for fill in (xp.inf, -xp.inf))
    least = xp.where(tile > LEAST_POSITIVE, tile, xp.inf)
    return xp.stack([down_rows(xp.min, low), down_rows(xp.min, least), down_rows(xp.max, high)])


def _of_positives(tile: Array) -> Array:
    xp = array_namespace(tile)
    return xp.log(xp.where(tile > LEAST_POSITIVE, tile, xp.nan))


class _Shape(NamedTuple):
    """Of each column. The skewness of a constant or empty one is 0."""

    mean: np.ndarray
    deviation: np.ndarray
    skewness: np.ndarray


def _shape(change: Callable[[Array], Array], x: Array, weight: Array | None) -> _Shape:
    """That of `change(x)`, in one pass."""
    by_tile = over_tiles(partial(_central_sums, change), x, weight)
    counts, means, squares, cubes = np.moveaxis(by_tile, 1, 0)
    with np.errstate(all="ignore"):
        count = counts.sum(axis=0)
        mean = np.sum(counts * means, axis=0) / count
        away = means - mean
        deviation = np.sqrt(np.sum(squares + counts * away**2, axis=0) / count)
        third = np.sum(cubes + 3 * away * squares + counts * away**3, axis=0) / count
        # Below this, the values differ only by rounding.
        varies = deviation > 1e-12 * np.abs(mean)
        return _Shape(mean, deviation, np.where(varies, third / deviation**3, 0.0))


def _central_sums(change: Callable[[Array], Array], tile: Array, weight: Array | None) -> Array:
    """Each column's count and mean, and the sums of its squares and cubes about that mean."""
    xp, w = array_namespace(tile), filled(tile.shape[0], 1.0, tile) if weight is None else weight
    present = ~xp.isnan(values := change(tile))
    count = w @ xp.astype(present, xp.float64)
    mean = w @ xp.where(present, values, 0.0) / xp.where(count > 0, count, 1.0)
    away = xp.where(present, values - mean, 0.0)
    squares = away * away
    return xp.stack([count, mean, w @ squares, w @ (squares * away)])
