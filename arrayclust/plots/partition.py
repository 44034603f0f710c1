"""Pictures of K-means: the centres by column, and the elbow."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from arrayclust.partition.elbow import Elbow
from arrayclust.partition.result import KMeans
from arrayclust.plots.bars import bars_by_column
from arrayclust.plots.style import NEUTRAL, new_axes

MOST_GROUPS = 16


def centres(fit: KMeans) -> np.ndarray:
    shown = np.sort(np.argsort(-fit.sizes, kind="stable")[:MOST_GROUPS])
    titles = [f"group {label}\n({fit.sizes[label]:,.6g})" for label in shown]
    which = "Centres" if len(shown) == fit.k else f"The {len(shown)} largest of {fit.k} centres"
    title = f"{which}, in standard deviations from the mean"
    return bars_by_column(fit._profile[shown], fit.columns, titles, title)


def elbow_curve(elbow: Elbow, ax: Axes | None) -> Axes:
    ax = ax or new_axes((6, 4))
    ax.plot(elbow.k, elbow.inertia, marker="o")
    if elbow.bend:
        ax.axvline(elbow.bend, color=NEUTRAL, linestyle="--", linewidth=0.8)
    ax.set(xlabel="number of groups", ylabel="within-group sum of squares", ylim=(0, None))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return ax
