"""Whether the names of a frame's columns are really the first row of a file with no header.

Numbers are common names: positions, years, doses, genes, items. So it is not enough that each name
could be a cell of its column. The names must also show something that chosen names do not.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from arrayclust.table.columns import EXACT_INTEGERS, Column

# Numbers with this many decimals count as unrounded.
UNROUNDED = 6
# A column's decimals and density are judged by this many of its rows.
COMPARED_CELLS = 1000
# Unrounded names in order are an axis, such as times or masses, if there are this many.
SHORTEST_AXIS = 6
# Distinct whole names are the numbers of items, if none is over this many for each column.
ITEMS_PER_COLUMN = 4
# A column's density at its name is that of this share of its cells, the nearest.
NEAR_SHARE = 0.2
# Names follow their columns if they are this much likelier as cells than as numbers picked evenly:
# most of them by the first factor, and all together by the second.
EACH_LIKELIER, ALL_LIKELIER = 1.2, 3
# Names picked from one short stretch, as years are, lose at most this factor for where it lies.
STRETCH_ODDS = 30

_NUMERAL = re.compile(r"-?\d+(?:\.(\d+))?(?:e[-+]?\d+)?")


class _Name(NamedTuple):
    """A name as a number, beside the extremes of its column and its `density` at that number."""

    value: float
    decimals: int
    is_as_precise: bool
    is_repeat: bool
    low: float
    high: float
    step: float
    density: float


def header_is_a_row(columns: Sequence[Column], values: np.ndarray) -> bool:
    """Whether each name could be a cell of its own column, and they are unlike true names."""
    names: list[_Name] = []
    repeats: Counter[str] = Counter()
    has_level = False
    for column, cells in zip(columns, values.T, strict=True):
        if not isinstance(column.name, str):
            return False
        if column.name in column.levels or (
            column.kind == "boolean" and column.name.lower() in ("true", "false")
        ):
            has_level = True
        elif column.is_coded:
            # Where no level occurs only once, a lost row would hardly have held a new one.
            if 1 not in np.unique(cells[~np.isnan(cells)], return_counts=True)[1]:
                return False
        elif (name := _as_cell(column.name, cells, repeats)) is None:
            return False
        else:
            names.append(name)
    if 2 * sum(1 for name in names if name.is_as_precise) <= len(names):
        return False
    numbers = np.array([name.value for name in names])
    if _is_grid(numbers):
        return False
    steps = np.diff(numbers)
    in_order = (steps >= 0).all() or (steps <= 0).all()
    if has_level or any(name.decimals == UNROUNDED for name in names):
        return has_level or not in_order or len(names) < SHORTEST_AXIS
    if not in_order and (_are_measurements(names) or _repeat_at_random(names)):
        return True
    return _follow_their_columns(names, in_order=bool(in_order))


def _as_cell(text: str, cells: np.ndarray, repeats: Counter[str]) -> _Name | None:
    """None if the name could not be one of these cells. `repeats` counts the earlier names."""
    # A reader tells a repeated name apart: pandas by adding ".1", and polars "_duplicated_0".
    stem = re.sub(r"(?:\.|_duplicated_)\d+$", "", text)
    if repeats[stem] and text in (
        f"{stem}.{repeats[stem]}",
        f"{stem}_duplicated_{repeats[stem] - 1}",
    ):
        text = stem
    repeats[text] += 1
    if not (found := _NUMERAL.fullmatch(text)):
        return None
    value, low, high = float(text), np.fmin.reduce(cells).item(), np.fmax.reduce(cells).item()
    if not 2 * low - high <= value <= 2 * high - low:
        return None
    own, usual = (
        min(len((found[1] or "").rstrip("0")), UNROUNDED),
        _decimals(cells[:COMPARED_CELLS]),
    )
    if own and not usual:
        return None
    return _Name(
        value=value,
        decimals=own,
        # One cell in ten ends in a 0, which is not written.
        is_as_precise=usual - 1 <= own <= usual,
        is_repeat=repeats[text] > 1,
        low=low,
        high=high,
        step=10.0**-usual,
        density=_density(cells, value, 10.0**-usual),
    )


def _density(cells: np.ndarray, value: float, step: float) -> float:
    # From all along the file, which may be sorted.
    some = cells[:: math.ceil(len(cells) / COMPARED_CELLS)]
    if not len(away := np.sort(np.abs(some[np.abs(some) < EXACT_INTEGERS] - value))):
        return 0.0
    reach = away[int(NEAR_SHARE * len(away))].item()
    return np.mean(away <= reach).item() / (2 * reach + step)


def _decimals(cells: np.ndarray) -> int:
    # Beyond 2**53 every float is whole, and rounding it could overflow.
    given = cells[np.abs(cells) < 2.0**53]
    return next((k for k in range(UNROUNDED) if (given.round(k) == given).all()), UNROUNDED)


def _is_grid(numbers: np.ndarray) -> bool:
    """Whether, once sorted, they are evenly spaced (positions), or their logs are (doses)."""
    ordered = np.sort(numbers)
    scales = [ordered, np.log(ordered)] if ordered[0] > 0 else [ordered]
    return any(
        len(steps) > 1 and steps.all() and np.allclose(steps, steps[0], rtol=1e-3, atol=0)
        for steps in map(np.diff, scales)
    )


def _are_measurements(names: list[_Name]) -> bool:
    """Whether most have finer digits than doses do, or one is negative as its cells are."""
    # Doses go by 0.025 below 1, and by 0.25 above.
    fine = [name for name in names if round(name.value * (40 if abs(name.value) < 1 else 4), 6) % 1]
    # Lags and offsets are negative too, but they are short, or 0 is among them.
    long = [name for name in names if name.decimals or abs(name.value) >= 10]
    is_signed = any(name.low <= name.value < 0 for name in names)
    may_be_lags = 2 * len(long) <= len(names) or any(name.value == 0 for name in names)
    return 2 * len(fine) > len(names) or (is_signed and not may_be_lags)


def _repeat_at_random(names: list[_Name]) -> bool:
    """Whether they repeat as ratings do. The items 1, 1.1, 2 and 2.1 stand together instead."""
    runs = [value for value, _ in groupby(name.value for name in names)]
    return any(name.is_repeat for name in names) and len(runs) > len(set(runs))


def _follow_their_columns(names: list[_Name], *, in_order: bool) -> bool:
    """Whether each lies where its own column is dense: an age, then an income.

    The rival is that they were picked evenly from the numbers up to the largest, whatever the
    cells. Above columns that are themselves spread evenly from 0, nothing tells the two apart.
    """
    numbers = [name.value for name in names]
    is_within = all(name.low <= name.value <= name.high and name.density for name in names)
    # Rising doses or standards are round, and what is measured under them may well be near them.
    is_series = in_order and all(float(f"{number:.2g}") == number for number in numbers)
    if not is_within or is_series or _are_items(numbers):
        return False
    step = min(name.step for name in names)
    reach = max(*numbers, 0) - min(*numbers, 0) + step
    leads = np.log([name.density for name in names]) + math.log(reach)
    stretch = (max(numbers) - min(numbers) + step) / reach
    lead = leads.sum() + min(math.log(STRETCH_ODDS) + (len(names) - 1) * math.log(stretch), 0)
    if in_order:
        # Chosen names are often sorted, and cells only by chance.
        lead -= math.lgamma(len(names) + 1)
    return bool(np.median(leads) > math.log(EACH_LIKELIER) and lead > math.log(ALL_LIKELIER))


def _are_items(numbers: list[float]) -> bool:
    items = range(ITEMS_PER_COLUMN * len(numbers) + 1)
    return len(set(numbers).intersection(items)) == len(numbers)
