"""The colours of groups and of known classes, and their legends.

Whole-number labels are groups: label i has colour i in every picture, and -1 is grey. Other labels
are classes, which take a second palette, so that they are not mistaken for groups. A class's name
picks its colour, whatever else the picture shows.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple
from zlib import crc32

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.patches import Patch
from matplotlib.transforms import ScaledTranslation

from arrayclust.plots.style import PLAIN_TEXT, short_label

Colour = tuple[float, float, float]

NO_GROUP: Colour = (0.62, 0.62, 0.62)
# Paul Tol's "muted" scheme, which colour-blind readers can tell apart.
CLASS_COLOURS = "#332288 #DDCC77 #88CCEE #882255 #44AA99 #CC6677 #117733 #AA4499 #999933"
# Colours repeat only after this many.
MOST_COLOURS = 512
# A legend names this many labels, those with the most rows.
MOST_IN_LEGEND = 60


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


def colours_of(labels: Sequence[Any]) -> np.ndarray:
    """(labels, 3). None, for missing, is grey."""
    known = [label for label in labels if label is not None]
    found = map(group_colour, known) if are_groups(known) else iter(_class_colours(known))
    return np.array([NO_GROUP if label is None else next(found) for label in labels])


def _class_colours(labels: Sequence[Any]) -> list[Colour]:
    """A name's checksum picks one of `CLASS_COLOURS`. If it is taken, the first free one does."""
    own = tuple(map(mpl.colors.to_rgb, CLASS_COLOURS.split()))
    names = list(map(str, labels))
    in_order = sorted(range(len(names)), key=names.__getitem__)
    owners: dict[int, int] = {}
    for i in in_order:
        owners.setdefault(crc32(names[i].encode(errors="replace")) % len(own), i)
    places = {i: place for place, i in owners.items()}
    free = (place for place in count() if place not in owners)
    places |= {i: next(free) for i in in_order if i not in places}
    palette = _palette(own)
    return [palette[places[i] % MOST_COLOURS] for i in range(len(names))]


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


def add_legend(
    ax: Axes, keys: Sequence[Key], most_lines: int = 24, most_columns: int = 1, **place: Any
) -> Legend:
    """One legend with a heading for each key, by default to the right of the axes.

    It has `most_lines` in each of its columns.
    """
    lengths = np.array([len(key.labels) for key in keys])
    # The most labels for each key that fit, with its heading and a line for the rest.
    limits = range(MOST_IN_LEGEND, 2, -1)
    room = most_lines * most_columns
    most = next((m for m in limits if (np.minimum(lengths, m + 1) + 1).sum() <= room), 2)
    entries = [entry for key in keys for entry in key.entries(most)]
    handles = [Patch(color="none" if colour is None else colour) for colour, _ in entries]
    place = place or {"loc": "upper left", "bbox_to_anchor": (1.01, 1)}
    # The texts are set afterwards, since a legend drops any that begin with an underscore.
    style: dict[str, Any] = {"frameon": False, "fontsize": 8, "handlelength": 1, "columnspacing": 1}
    columns = min(-(-len(entries) // most_lines), most_columns)
    legend = ax.legend(handles, ["."] * len(entries), ncols=columns, **style, **place)
    for text, (colour, words) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=words, fontweight="bold" if colour is None else "normal", **PLAIN_TEXT)
    return legend


def number_at(ax: Axes, place: Any, label: object, colour: Any, *, above: bool = False) -> None:
    """Write a group's label on the picture, in a frame of its colour."""
    box = {"boxstyle": "round,pad=0.2", "fc": "white", "ec": colour, "lw": 1.5, "alpha": 0.9}
    style: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 8, "zorder": 5}
    if above:
        style["transform"] = ax.transData + ScaledTranslation(0, 0.17, ax.figure.dpi_scale_trans)
    ax.text(place[0], place[1], short_label(label), bbox=box, **style, **PLAIN_TEXT)
