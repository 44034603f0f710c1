"""The colours of groups and of known classes, and their legends.

Whole-number labels are groups: label i has colour i in every picture, and -1 is grey. Other labels
are classes, which take a second palette in sorted order, so that they are not mistaken for groups.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.patches import Patch

from arrayclust.plots.style import PLAIN_TEXT, short_label

Colour = tuple[float, float, float]

NO_GROUP: Colour = (0.62, 0.62, 0.62)
# Paul Tol's "muted" scheme, which colour-blind readers can tell apart.
CLASS_COLOURS = "#332288 #DDCC77 #88CCEE #882255 #44AA99 #CC6677 #117733 #AA4499 #999933"
# Colours repeat only after this many.
MOST_COLOURS = 512
# A legend names this many labels, those with the most rows.
MOST_IN_LEGEND = 20


def group_colour(label: int) -> Colour:
    """The style's own cycle, less the greys that mean "no group", and then further colours."""
    if label < 0:
        return NO_GROUP
    cycle = mpl.rcParams["axes.prop_cycle"].by_key().get("color", [])
    first = dict.fromkeys(rgb for rgb in map(mpl.colors.to_rgb, cycle) if np.ptp(rgb) > 0.05)
    return _palette(tuple(first))[label % MOST_COLOURS]


@lru_cache(8)
def _palette(first: tuple[Colour, ...]) -> list[Colour]:
    """These colours, and then each time the one that is least like all those so far."""
    steps = np.linspace(0.05, 0.85, 13)
    choices = np.stack(np.meshgrid(steps, steps, steps), axis=-1).reshape(-1, 3)
    light = choices @ [0.3, 0.59, 0.11]
    choices = choices[(np.ptp(choices, axis=1) > 0.2) & (light > 0.15) & (light < 0.65)]
    colours, nearest = list(first), np.full(len(choices), np.inf)
    for i in range(MOST_COLOURS):
        if i == len(colours):
            colours.append(tuple(choices[np.argmax(nearest)].tolist()))
        # The eye is most sensitive to green, and least to red.
        nearest = np.minimum(nearest, (choices - colours[i]) ** 2 @ [2, 4, 3])
    return colours


def are_groups(labels: Sequence[Any]) -> bool:
    """Whole numbers from -1, but not large ones such as years."""
    most = max(2 * len(labels), MOST_COLOURS)
    return all(type(label) is int and -1 <= label < most for label in labels)


def colours_of(labels: Sequence[Any], first_class: int | None = None) -> np.ndarray:
    """(labels, 3). None, for missing, is grey.

    With a `first_class`, any labels are classes, and begin at that place in their palette.
    """
    known = [label for label in labels if label is not None]
    if first_class is None and are_groups(known):
        found = (group_colour(label) for label in known)
    else:
        palette = _palette(tuple(map(mpl.colors.to_rgb, CLASS_COLOURS.split())))
        found = (palette[((first_class or 0) + i) % MOST_COLOURS] for i in range(len(known)))
    return np.array([NO_GROUP if label is None else next(found) for label in labels])


class Key(NamedTuple):
    """What a legend explains: some `labels`, with their colours and sizes."""

    title: object
    labels: Sequence[Any]
    colours: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of_groups(cls, labels: np.ndarray, weight: np.ndarray | None = None) -> "Key":
        sizes = np.bincount(labels + 1, weight)
        present = (np.flatnonzero(sizes) - 1).tolist()
        return cls("group", present, colours_of(present), sizes[sizes > 0])

    def entries(self, most: int) -> list[tuple[Any, str]]:
        if len(self.labels) == most + 1:
            # The last label takes no more room than a line that counts it.
            most += 1
        named = np.sort(np.argsort(-self.sizes, kind="stable")[:most])
        texts = ("missing" if self.labels[i] is None else self.labels[i] for i in named)
        found: list[tuple[Any, str]] = [
            (self.colours[i], f"{short_label(text)} ({self.sizes[i]:,.10g})")
            for i, text in zip(named, texts, strict=True)
        ]
        if rest := len(self.labels) - len(named):
            found.append(("none", f"and {rest:,} more"))
        return [(None, short_label(self.title)), *found]


def add_legend(ax: Axes, keys: Sequence[Key], most_lines: int = 24, **place: Any) -> Legend:
    """One legend with a heading for each key, by default to the right of the axes."""
    lengths = np.array([len(key.labels) for key in keys])
    # The most labels for each key that fit, with its heading and a line for the rest.
    limits = range(MOST_IN_LEGEND, 2, -1)
    most = next((m for m in limits if (np.minimum(lengths, m + 1) + 1).sum() <= most_lines), 2)
    entries = [entry for key in keys for entry in key.entries(most)]
    handles = [Patch(color="none" if colour is None else colour) for colour, _ in entries]
    place = place or {"loc": "upper left", "bbox_to_anchor": (1.01, 1)}
    # The texts are set afterwards, since a legend drops any that begin with an underscore.
    legend = ax.legend(
        handles, ["."] * len(entries), frameon=False, fontsize=8, handlelength=1, **place
    )
    for text, (colour, words) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=words, fontweight="bold" if colour is None else "normal", **PLAIN_TEXT)
    return legend


def number_at(ax: Axes, place: Any, label: object, colour: Any) -> None:
    """Write a group's label on the picture, in a frame of its colour."""
    box = {"boxstyle": "round,pad=0.2", "fc": "white", "ec": colour, "lw": 1.5, "alpha": 0.9}
    style: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 8, "zorder": 5}
    ax.text(place[0], place[1], short_label(label), bbox=box, **style, **PLAIN_TEXT)
