"""Rows as dots in the colours of their labels: `scatter`, and the scores of a PCA."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from arrayclust.diagnostics.labelling import Labels
from arrayclust.plots.colours import add_legend, group_colour, number_at
from arrayclust.plots.strips import Classes, read_classes
from arrayclust.table.row_names import RowNames

FIGURE_SIZE = (7.5, 5.2)
MOST_DOTS = 20_000
MOST_NUMBERED_CLOUDS = 30


def one_labelling(labels: Labels | None, n: int, rows: RowNames) -> Classes | None:
    if labels is None:
        return None
    if len(found := read_classes(labels, "labels", n, rows, may_be_groups=True)) != 1:
        raise ValueError(f"labels needs one label for each row, but has {len(found)} columns.")
    return found[0]


def drawn_rows(n: int, classes: Classes | None, most: int, rng: np.random.Generator) -> np.ndarray:
    """About `most` rows, in random order so that no group hides another.

    A tenth are shared equally among the groups, so that the small ones show.
    """
    if n <= most:
        return rng.permutation(n)
    chance = np.full(n, most / n)
    if classes is not None:
        sizes = classes.key.sizes
        chance = np.maximum(chance, (most / 10 / len(sizes) / sizes)[classes.codes])
    return rng.permutation(np.flatnonzero(rng.random(n) < chance))


def draw_dots(ax: Axes, xy: np.ndarray, rows: np.ndarray, classes: Classes | None) -> None:
    """`xy` has the places of these rows."""
    area, is_many = float(np.clip(12_000 / max(len(rows), 1), 2.5, 30)), len(rows) > 2000
    style: dict[str, Any] = {
        "linewidths": 0,
        "alpha": 0.6 if is_many else 0.85,
        "rasterized": is_many,
    }
    if classes is None:
        ax.scatter(xy[:, 0], xy[:, 1], s=area, color=group_colour(0), **style)
        return
    key, codes = classes.key, classes.codes[rows]
    # The dots of a tiny group are larger and on top, or they would be lost.
    is_tiny = (np.bincount(codes) < len(rows) / 200)[codes] & (
        len(key.labels) <= MOST_NUMBERED_CLOUDS
    )
    order = np.argsort(is_tiny, kind="stable")
    areas = np.where(is_tiny, max(area, 14), area)[order]
    ax.scatter(xy[order, 0], xy[order, 1], s=areas, c=key.colours[codes[order]], **style)
    add_legend(ax, [key])
    for code, label in enumerate(key.labels if len(key.labels) <= MOST_NUMBERED_CLOUDS else ()):
        # A number would hide a group of a few dots.
        if type(label) is int and label >= 0 and len(own := xy[codes == code]) >= 10:
            number_at(ax, np.median(own, axis=0), label, key.colours[code])


def sample_note(drawn: int, n: int) -> str:
    return f"a sample of {drawn:,} of the {n:,} rows" if drawn < n else ""
