"""Pictures of partitions: K-means' centres and elbow, and the spread around medoids."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from arrayclust.backend.arrays import to_host
from arrayclust.diagnostics.choose_k.elbow import Elbow
from arrayclust.partition.kmeans.result import KMeans
from arrayclust.partition.pam.result import Medoids
from arrayclust.plots.bars import bars_by_column
from arrayclust.plots.colours import group_colour
from arrayclust.plots.style import NEUTRAL, PLAIN_TEXT, new_axes, short_label

MOST_CENTRES, MOST_MEDOIDS = 16, 40


def centres(fit: KMeans) -> np.ndarray:
    shown = np.sort(np.argsort(-fit.sizes, kind="stable")[:MOST_CENTRES])
    titles = [f"group {label}\n({fit.sizes[label]:,.6g})" for label in shown]
    which = "Centres" if len(shown) == fit.k else f"The {len(shown)} largest of {fit.k} centres"
    title = f"{which}, in standard deviations from the mean"
    return bars_by_column(
        fit._profile[shown], fit.columns, titles, title, [group_colour(i) for i in shown]
    )


def spreads(fit: Medoids, ax: Axes | None) -> Axes:
    """For each group: a line over all its distances, a bar over their middle half, the median."""
    shown, labels = (
        np.sort(np.argsort(-fit.sizes, kind="stable")[:MOST_MEDOIDS]),
        to_host(fit.labels),
    )
    ax, names = ax or new_axes((6, 1.2 + 0.3 * len(shown))), fit._titles
    for place, label in enumerate(shown):
        own, colour = fit.distances[labels == label], group_colour(label)
        first, median, third = np.quantile(own, [0.25, 0.5, 0.75])
        ax.hlines([place] * 2, [0, first], [own.max(), third], colour, linewidths=[1, 8])
        ax.plot(median, place, "|", color="black")
    titles = [f"{label}: {short_label(names[label])} ({fit.sizes[label]:,.6g})" for label in shown]
    ax.set_yticks(range(len(shown)), titles, **PLAIN_TEXT)
    ax.set(xlabel=f"{fit.metric} distance to the medoid", ylabel="group: medoid (size)")
    ax.set(xlim=(0, None), ylim=(len(shown) - 0.5, -0.5))
    return ax


def elbow_curve(elbow: Elbow, ax: Axes | None) -> Axes:
    ax = ax or new_axes((6, 4))
    ax.plot(elbow.k, elbow.inertia, marker="o")
    if elbow.bend:
        ax.axvline(elbow.bend, color=NEUTRAL, linestyle="--", linewidth=0.8)
    ax.set(xlabel="number of groups", ylabel="within-group sum of squares", ylim=(0, None))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return ax
