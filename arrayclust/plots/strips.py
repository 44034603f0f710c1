"""Strips of colour that show each row's class along the side of a picture."""

from collections.abc import Mapping
from typing import Any, NamedTuple, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from arrayclust.backend.arrays import to_host
from arrayclust.diagnostics.labelling import Fit, read_groups
from arrayclust.plots.colours import Key, colours_of
from arrayclust.results.base import Result
from arrayclust.table.labels import meanings
from arrayclust.table.row_names import RowNames, refuse_misaligned
from arrayclust.table.table import Table, read_unchecked

# Numbers or dates with more distinct values than this are shown by their quartiles.
MOST_VALUES = 30
SHADES = np.array([[0.78, 0.86, 0.94], [0.42, 0.68, 0.84], [0.13, 0.44, 0.71], [0.03, 0.19, 0.42]])


class Classes(NamedTuple):
    """Each row's class, as its position in the `key`."""

    codes: np.ndarray
    key: Key

    @classmethod
    def of(
        cls, title: object, codes: np.ndarray, labels: list[Any], first: int | None = None
    ) -> "Classes":
        return cls(codes, Key(title, labels, colours_of(labels, first), np.bincount(codes)))


def read_classes(
    given: Any,
    what: str,
    n: int,
    rows: RowNames,
    *,
    may_be_groups: bool = False,
    order: str = "table.index",
) -> list[Classes]:
    """From labels, a fit, a table with a column for each strip, or a dict of those by name.

    Whole numbers are classes too, unless they `may_be_groups`: beside a cut they would read as its.
    `order` is as in `refuse_misaligned`.
    """
    found: list[Classes] = []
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
            if name is None:
                name = "group" if may_be_groups and column.kind == "number" else "class"
            found.append(column_classes(table, j, name, None if may_be_groups else found))
    return found


def column_classes(table: Table, j: int, title: object, earlier: list[Classes] | None) -> Classes:
    """Its colours follow those of the `earlier` strips, so that no two classes share one.

    With None for those, whole numbers are groups.
    """
    column, values = table.columns[j], to_host(table.values[:, j])
    known = np.isfinite(values)
    distinct = np.unique(values[known])
    labels: list[Any] = []
    # Whole numbers from -1, 0 or 1 with few left out are the labels of many groups.
    is_whole = len(distinct) and distinct[0] in (-1, 0, 1) and not (distinct % 1).any()
    is_count = is_whole and distinct[-1] < 1.25 * len(distinct)
    is_graded = not column.is_coded and len(distinct) > MOST_VALUES and not is_count
    if is_graded:
        distinct = np.unique(np.quantile(values[known], [0, 0.25, 0.5, 0.75], method="lower"))
        starts = meanings(distinct, column)
        labels = [f"from {x:.4g}" if isinstance(x, float) else f"from {x}" for x in starts]
    codes = np.where(known, np.searchsorted(distinct, values, "right") - 1, len(distinct))
    labels = labels or meanings(distinct, column)
    if not known.all():
        labels = [*labels, None]
    first = None if earlier is None else sum(len(each.key.labels) for each in earlier)
    found = Classes.of(title, codes, labels, first)
    if is_graded:
        found.key.colours[: len(distinct)] = SHADES[: len(distinct)]
    return found


def draw_strip(
    ax: Axes,
    classes: Classes,
    rows: np.ndarray,
    band: np.ndarray,
    edges: np.ndarray,
    across: tuple[float, float],
    *,
    upright: bool,
) -> None:
    """Draw each `band` of these rows between two `edges`, divided across by its classes' shares.

    The bands run from left to right if it is `upright`, and otherwise down the side.
    """
    count = len(classes.key.labels)
    pairs, sizes = np.unique(band * count + classes.codes[rows], return_counts=True)
    (where, which), totals = np.divmod(pairs, count), np.bincount(band)
    end = (np.cumsum(sizes) - (np.cumsum(totals) - totals)[where]) / totals[where]
    begin = end - sizes / totals[where]
    # Thinner parts cannot be seen, and there may be one for every row.
    seen = end - begin > 0.002
    along = np.column_stack([edges[where], edges[where + 1]])[seen][:, [0, 1, 1, 0]]
    sides = across[0] + np.column_stack([begin, end])[seen][:, [0, 0, 1, 1]] * np.diff(across)
    corners = np.stack([along, sides] if upright else [sides, along], axis=-1)
    colours = classes.key.colours[which[seen]]
    ax.add_collection(
        PolyCollection(list(corners), facecolors=colours, linewidths=0, antialiased=False)
    )
