"""Rows as dots in the colours of their labels: `scatter`, and the scores of a PCA."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from arrayclust.diagnostics.labelling import Labels
from arrayclust.plots.colours import Key, add_legend, group_colour, number_at
from arrayclust.plots.shades import Shades
from arrayclust.plots.strips import Classes, Strip, read_classes
from arrayclust.plots.style import new_axes
from arrayclust.table.row_names import RowNames

# In inches, without a legend; and the lines in each of a legend's columns.
DOTS_WIDTH, DOTS_HEIGHT, LEGEND_LINES = 6.5, 5.2, 24
MOST_DOTS = 20_000
MOST_NUMBERED_CLOUDS = 60
# A number would hide a cloud with half its dots within this share of the picture from its middle.
TIGHT_CLOUD = 0.02


def one_labelling(labels: Labels | None, n: int, rows: RowNames) -> Strip | None:
    if labels is None:
        return None
    if len(found := read_classes(labels, "labels", n, rows, may_be_groups=True)) != 1:
        raise ValueError(f"labels needs one label for each row, but has {len(found)} columns.")
    return found[0]


def drawn_rows(n: int, classes: Strip | None, most: int, rng: np.random.Generator) -> np.ndarray:
    """About `most` rows, in random order so that no group hides another.

    A tenth are shared equally among the groups, so that the small ones show.
    """
    if n <= most:
        return rng.permutation(n)
    chance = np.full(n, most / n)
    if isinstance(classes, Classes):
        sizes = classes.key.sizes
        chance = np.maximum(chance, (most / 10 / len(sizes) / sizes)[classes.codes])
    return rng.permutation(np.flatnonzero(rng.random(n) < chance))


def axes_for_dots(classes: Strip | None) -> Axes:
    """In a new figure, which is wide enough for the legend too."""
    legend = 1.0
    if isinstance(classes, Classes):
        texts = [text for _, text in classes.key.entries(2 * LEGEND_LINES)]
        legend = (0.5 + 0.06 * max(map(len, texts))) * (1 if len(texts) <= LEGEND_LINES else 2)
    return new_axes((DOTS_WIDTH + legend, DOTS_HEIGHT))


def draw_dots(ax: Axes, xy: np.ndarray, rows: np.ndarray, classes: Strip | None) -> None:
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
    if isinstance(classes, Shades):
        ax.scatter(xy[:, 0], xy[:, 1], s=area, c=classes.colours(classes.places[rows]), **style)
        classes.add_bar(ax.figure, ax=ax)
        return
    key, codes = classes.key, classes.codes[rows]
    # The dots of a tiny group are larger and on top, or they would be lost.
    is_tiny = (np.bincount(codes) < len(rows) / 200)[codes] & (
        len(key.labels) <= MOST_NUMBERED_CLOUDS
    )
    order = np.argsort(is_tiny, kind="stable")
    areas = np.where(is_tiny, max(area, 14), area)[order]
    ax.scatter(xy[order, 0], xy[order, 1], s=areas, c=key.colours[codes[order]], **style)
    add_legend(ax, [key], LEGEND_LINES, most_columns=2)
    if len(key.labels) <= MOST_NUMBERED_CLOUDS and len(xy):
        _number_clouds(ax, xy, codes, key)


def _number_clouds(ax: Axes, xy: np.ndarray, codes: np.ndarray, key: Key) -> None:
    """On each group's middle dot, since its medians may lie between two parts of it."""
    scaled = ax.transScale.transform(xy)
    shares = scaled / np.where((size := np.ptp(scaled, axis=0)) > 0, size, 1)
    for code, label in enumerate(key.labels):
        if type(label) is not int or label < 0 or len(own := np.flatnonzero(codes == code)) < 10:
            continue
        away = np.abs(shares[own] - np.median(shares[own], axis=0)).max(axis=1)
        is_tight = np.median(away) < TIGHT_CLOUD
        number_at(ax, xy[own[away.argmin()]], label, key.colours[code], above=bool(is_tight))


def sample_note(drawn: int, n: int) -> str:
    return f"a sample of {drawn:,} of the {n:,} rows" if drawn < n else ""
