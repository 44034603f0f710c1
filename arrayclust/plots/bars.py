"""Panels with a bar for each column: K-means' centres and PCA's loadings."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

from arrayclust.plots.style import NEUTRAL, PLAIN_TEXT, largest_in_turn, short_label

MOST_BARS = 40


def bars_by_column(
    values: np.ndarray,
    columns: Sequence[Any],
    titles: list[str],
    title: str,
    colours: Sequence[Any],
) -> np.ndarray:
    """An axes for each row of `values`. Of many columns, each row's longest bars are shown."""
    shown = largest_in_turn(values, MOST_BARS)
    size = max(6, 1.5 + 0.28 * len(shown)), 2 + min(1.1 * len(values), 16)
    figure, grid = plt.subplots(
        len(values), squeeze=False, sharex=True, sharey=True, figsize=size, layout="constrained"
    )
    for i, ax in enumerate(axes := grid[:, 0]):
        ax.bar(range(len(shown)), values[i, shown], color=colours[i])
        ax.axhline(0, color=NEUTRAL, linewidth=0.8)
        ax.set_ylabel(titles[i], rotation=0, ha="right", va="center")
    labels = [short_label(columns[j]) for j in shown]
    axes[-1].set_xticks(range(len(shown)), labels, rotation=45, ha="right", **PLAIN_TEXT)
    cut = (
        f" (the {len(shown)} largest of {len(columns):,} columns)"
        if len(shown) < len(columns)
        else ""
    )
    figure.suptitle(title + cut)
    return axes
