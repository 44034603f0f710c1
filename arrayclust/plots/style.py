"""What all the plots share."""

from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes

NEUTRAL = "0.3"
# Users' text is never read as mathtext or TeX.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
LONGEST_LABEL = 40


def group_colour(label: int) -> tuple[float, float, float]:
    """The colour of a cluster label: the style's cycle, less the greys that mean "no group"."""
    cycle = [
        mpl.colors.to_rgb(c) for c in mpl.rcParams["axes.prop_cycle"].by_key().get("color", [])
    ]
    colours = [rgb for rgb in cycle if max(rgb) - min(rgb) > 0.05] or cycle or [(0, 0, 0)]
    return colours[label % len(colours)]


def short_label(name: object) -> str:
    text = " ".join(str(name).split())
    return text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "…"


def new_axes(size: tuple[float, float]) -> Axes:
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=size, layout="constrained")[1]
