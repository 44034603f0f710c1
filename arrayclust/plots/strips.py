"""Strips of colour that show each row's class or measurement along the side of a picture."""

from collections.abc import Mapping
from typing import Any, NamedTuple, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from arrayclust.backend.arrays import to_host
from arrayclust.diagnostics.labelling import Fit, read_groups
from arrayclust.plots.colours import Key, colours_of
from arrayclust.plots.shades import Shades
from arrayclust.results.base import Result
from arrayclust.table.columns import Column
from arrayclust.table.labels import meanings
from arrayclust.table.row_names import RowNames, refuse_misaligned
from arrayclust.table.table import read_unchecked

# Whole numbers or dates with this few distinct values are classes, such as years or grades.
MOST_CLASS_VALUES = 9
# Up to this many whole numbers may be the labels of groups.
MOST_VALUES = 30


class Classes(NamedTuple):
    """Each row's class, as its position in the `key`."""

    codes: np.ndarray
    key: Key

    @classmethod
    def of(cls, title: object, codes: np.ndarray, labels: list[Any]) -> "Classes":
        return cls(codes, Key(title, labels, colours_of(labels), np.bincount(codes)))

    @property
    def title(self) -> object:
        return self.key.title


Strip = Classes | Shades


def read_classes(
    given: Any,
    what: str,
    n: int,
    rows: RowNames,
    *,
    may_be_groups: bool = False,
    order: str = "table.index",
) -> list[Strip]:
    """From labels, a fit, a table with a column for each strip, or a dict of those by name.

    Many whole numbers are a measurement, unless they `may_be_groups`. `order` is as in
    `refuse_misaligned`.
    """
    found: list[Strip] = []
    for title, own in given.items() if isinstance(given, Mapping) else [(None, given)]:
        if isinstance(own, Result):
            codes, labels, _ = read_groups(cast(Fit, own), what, n, rows)
            found.append(
                Classes.of(
                    title or ("group" if may_be_groups else type(own).__name__), codes, labels
                )
            )
            continue
        table = read_unchecked(own)
        if table.shape[0] != n:
            raise ValueError(f"{what} needs {n:,} values, but has {table.shape[0]:,}.")
        refuse_misaligned(what, table.rows, rows, order)
        for j, column in enumerate(table.columns):
            is_named = table.schema.named and column.name not in (0, "", None)
            name = column.name if is_named and (title is None or table.shape[1] > 1) else title
            values = to_host(table.values[:, j])
            if _is_measurement(values, column, may_be_groups):
                turn = sum(isinstance(strip, Shades) for strip in found)
                found.append(Shades.of("value" if name is None else name, values, column, turn))
                continue
            if name is None:
                name = "group" if may_be_groups and column.kind == "number" else "class"
            found.append(column_classes(values, column, name))
    return found


def _is_measurement(values: np.ndarray, column: Column, may_be_groups: bool) -> bool:
    distinct = np.unique(values[np.isfinite(values)])
    if column.is_coded or len(distinct) <= 2:
        return False
    if column.kind != "number":
        return len(distinct) > MOST_CLASS_VALUES
    if (distinct % 1).any():
        return True
    # Labels count from -1, 0 or 1, and leave few numbers out.
    are_counted = distinct[0] in (-1, 0, 1) and distinct[-1] < 1.25 * len(distinct)
    if may_be_groups:
        return len(distinct) > MOST_VALUES and not are_counted
    return len(distinct) > (MOST_VALUES if are_counted else MOST_CLASS_VALUES)


def column_classes(values: np.ndarray, column: Column, title: object) -> Classes:
    known = np.isfinite(values)
    distinct = np.unique(values[known])
    codes = np.where(known, np.searchsorted(distinct, values), len(distinct))
    labels = meanings(distinct, column)
    return Classes.of(title, codes, labels if known.all() else [*labels, None])


def draw_strip(
    ax: Axes,
    strip: Strip,
    rows: np.ndarray,
    band: np.ndarray,
    edges: np.ndarray,
    across: tuple[float, float],
    *,
    upright: bool,
) -> None:
    """Draw each `band` of these rows between two `edges`, divided across by its classes' shares.

    A measurement shows the band's mean. The bands run from left to right if it is `upright`, and
    otherwise down the side.
    """
    if isinstance(strip, Shades):
        where, colours = np.arange(len(edges) - 1), _mean_shades(strip, rows, band)
        parts = np.tile([0.0, 1.0], (len(where), 1))
    else:
        where, colours, parts = _class_shares(strip, rows, band)
    along = np.column_stack([edges[where], edges[where + 1]])[:, [0, 1, 1, 0]]
    sides = across[0] + parts[:, [0, 0, 1, 1]] * np.diff(across)
    corners = np.stack([along, sides] if upright else [sides, along], axis=-1)
    ax.add_collection(
        PolyCollection(list(corners), facecolors=colours, linewidths=0, antialiased=False)
    )


def _mean_shades(shades: Shades, rows: np.ndarray, band: np.ndarray) -> np.ndarray:
    places = shades.places[rows]
    sums, counts = (np.bincount(band, x) for x in (np.nan_to_num(places), ~np.isnan(places)))
    return shades.colours(sums / np.where(counts > 0, counts, np.nan))


def _class_shares(
    classes: Classes, rows: np.ndarray, band: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each class in each band: the band, the colour, and where its share begins and ends."""
    count = len(classes.key.labels)
    pairs, sizes = np.unique(band * count + classes.codes[rows], return_counts=True)
    (where, which), totals = np.divmod(pairs, count), np.bincount(band)
    end = (np.cumsum(sizes) - (np.cumsum(totals) - totals)[where]) / totals[where]
    begin = end - sizes / totals[where]
    # Thinner parts cannot be seen, and there may be one for every row.
    seen = end - begin > 0.002
    return where[seen], classes.key.colours[which[seen]], np.column_stack([begin, end])[seen]
