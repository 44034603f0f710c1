"""The plots of silhouettes, of stability and of the choice of k."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import MaxNLocator

from arrayclust.backend.arrays import to_host
from arrayclust.diagnostics.choose_k.result import Choice
from arrayclust.diagnostics.silhouette.silhouette import Silhouette
from arrayclust.diagnostics.stability import JACCARD_READINGS, Stability
from arrayclust.plots.colours import colours_of, group_colour
from arrayclust.plots.style import NEUTRAL, PLAIN_TEXT, new_axes, short_label

MOST_DRAWN_STEPS = 400
MOST_GROUP_LABELS = 30


def silhouette_bars(result: Silhouette, ax: Axes | None) -> Axes:
    ax, widths = ax or new_axes((6, 5)), to_host(result.widths)
    sizes = np.bincount(result.codes)
    ends = np.cumsum(sizes)
    by_group = np.split(widths[np.lexsort((-widths, result.codes))], ends[:-1])
    tops = ends - sizes + np.arange(len(ends)) * len(widths) / (20 * len(ends))
    outlines = []
    for own, top in zip(by_group, tops, strict=True):
        edges = np.linspace(0, len(own), min(len(own), MOST_DRAWN_STEPS) + 1).astype(int)
        across = np.concatenate([[0], np.repeat(own[edges[:-1]], 2), [0]])
        outlines.append(np.column_stack([across, top + np.repeat(edges, 2)]))
    colours = colours_of(result.groups)
    ax.add_collection(PolyCollection(outlines, facecolors=colours, linewidths=0))
    ax.axvline(result.mean, color=NEUTRAL, linestyle="--", linewidth=0.8)
    named = np.sort(np.argsort(-sizes, kind="stable")[:MOST_GROUP_LABELS])
    labels = [f"{short_label(result.groups[i])} ({result.group_means[i]:.2f})" for i in named]
    ax.set_yticks((tops + sizes / 2)[named], labels, **PLAIN_TEXT)
    ax.set(xlim=(min(widths.min(), 0) - 0.02, 1), ylim=(tops[-1] + sizes[-1], 0))
    ax.set(xlabel="silhouette width", ylabel="group (mean width)", title=f"mean {result.mean:.3f}")
    return ax


def stability_bars(result: Stability, ax: Axes | None) -> Axes:
    ax, (count, k) = ax or new_axes((6.5, 4)), result.recoveries.shape
    ax.bar(range(k), result.jaccard, color=[group_colour(i) for i in range(k)])
    # Spread across the bar, so that equal values all show.
    across = np.arange(k) + ((np.arange(count) + 0.5) / count - 0.5)[:, None] / 2
    ax.scatter(across, result.recoveries, s=7, color="black", linewidths=0, zorder=3)
    words = {word: least for word, least in JACCARD_READINGS.items() if least}
    for least in words.values():
        ax.axhline(least, color=NEUTRAL, linestyle="--", linewidth=0.8)
    ax.secondary_yaxis("right").set_yticks(list(words.values()), list(words))
    ax.set_xticks(range(0, k, -(-k // MOST_GROUP_LABELS)))
    ax.set(xlabel="group", ylabel="Jaccard recovery", ylim=(0, 1.03))
    ax.set_title(f"{result.method}, {count} resamples")
    return ax


def choice_curves(result: Choice, ax: Axes | None) -> Axes:
    curves = [
        ("mean silhouette width", result.silhouette, None),
        (result._cost_name, result.cost, None),
        *([] if result.gap is None else [("gap, above one group's", result.gap, result.gap_error)]),
    ]
    axes = [ax] if ax else []
    if ax is None:
        size = (3.6 * len(curves), 3.6)
        figure, grid = plt.subplots(1, len(curves), figsize=size, sharex=True, layout="constrained")
        figure.suptitle(f"The best k is {result.best}: {result._title}")
        figure.supxlabel(result._samples, fontsize=8)
        axes = list(grid)
    for panel, (name, values, errors) in zip(axes, curves, strict=False):
        panel.errorbar(result.k, values, errors, marker="o", markersize=4, color=NEUTRAL)
        panel.axvline(result.best, color=group_colour(0), linestyle="--", linewidth=1)
        if errors is not None:
            panel.axhline(0, color=NEUTRAL, linewidth=0.5)
        panel.set(xlabel="number of groups", ylabel=name)
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return axes[0]
