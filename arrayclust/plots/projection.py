"""Pictures of PCA: the scree plot, the loadings, the scores and the biplot."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from arrayclust.backend.chunks import rows_on_host
from arrayclust.common.arguments import choose, whole_number
from arrayclust.plots.bars import MOST_BARS, bars_by_column
from arrayclust.plots.dots import (
    MOST_DOTS,
    axes_for_dots,
    draw_dots,
    drawn_rows,
    one_labelling,
    sample_note,
)
from arrayclust.plots.style import NEUTRAL, PLAIN_TEXT, new_axes, short_label
from arrayclust.projection.result import PCA
from arrayclust.results.views import scaled_note
from arrayclust.table.row_names import RowNames

MOST_LOADINGS, MOST_ARROWS = 5, 12
# The height of an arrow's name, as a share of the axes.
NAME_HEIGHT = 0.032


def plot_pca(
    pcs: PCA, what: str, labels: Any, components: tuple[int, int], ax: Axes | None
) -> Axes | np.ndarray:
    what = choose("plot", what, ("scree", "loadings", "scores", "biplot"))
    if what in ("scores", "biplot"):
        return _scores(pcs, labels, _positions(pcs, components), what == "biplot", ax)
    if labels is not None or tuple(components) != (1, 2):
        raise ValueError(f"labels and components are for 'scores' and 'biplot', not {what!r}.")
    if what == "loadings":
        if ax is not None:
            raise ValueError("The loadings take an axes for each component, so leave ax out.")
        titles = [f"PC{i + 1}\n{share:.0%}" for i, share in enumerate(pcs.shares[:MOST_LOADINGS])]
        return bars_by_column(
            pcs.loadings.T[:MOST_LOADINGS], pcs.columns, titles, "Loadings", [NEUTRAL] * len(titles)
        )
    ax, shares = ax or new_axes((6, 4)), pcs.shares[:MOST_BARS]
    number = np.arange(1, len(shares) + 1)
    ax.bar(number, shares, label="each")
    ax.plot(number, np.cumsum(shares), color=NEUTRAL, marker="o", markersize=4, label="cumulative")
    ax.set(xlabel="component", ylabel="share of the variance")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(frameon=False, loc="center right")
    return ax


def _positions(pcs: PCA, components: tuple[int, int]) -> list[int]:
    pair = [whole_number("components", each, 1) - 1 for each in np.atleast_1d(components).tolist()]
    if len(set(pair)) != 2 or len(pair) != 2 or max(pair) >= len(pcs.shares):
        raise ValueError(
            f"components must be two different numbers from 1 to {len(pcs.shares)}, the number "
            f"that this PCA has, not {components!r}."
        )
    return pair


def _scores(pcs: PCA, labels: Any, pair: list[int], has_arrows: bool, ax: Axes | None) -> Axes:
    n = pcs.scores.shape[0]
    classes = one_labelling(labels, n, RowNames(pcs.names))
    rows = drawn_rows(n, classes, MOST_DOTS, np.random.default_rng(0))
    places = np.argsort(np.argsort(rows))
    xy = rows_on_host(pcs.scores, np.sort(rows))[places][:, pair]
    draw_dots(ax := ax or axes_for_dots(classes), xy, rows, classes)
    x, y = (f"PC{i + 1} ({pcs.shares[i]:.0%})" for i in pair)
    notes = [f"PCA{scaled_note(pcs.standardized, pcs.logged)}", sample_note(len(rows), n)]
    if has_arrows:
        notes.append(_arrows(ax, pcs, pair, np.quantile(np.abs(xy), 0.995, axis=0)))
    ax.set(xlabel=x, ylabel=y, title="; ".join(filter(None, notes)))
    return ax


def _arrows(ax: Axes, pcs: PCA, pair: list[int], reach: np.ndarray) -> str:
    """Each is a column's covariance with the two components, on one scale that fits the dots."""
    ends = pcs.loadings[:, pair] * np.sqrt(pcs.variances[pair] / pcs.variances[0])
    shown = np.argsort(-np.hypot(*ends.T), kind="stable")[:MOST_ARROWS]
    fill = (np.abs(ends[shown]).max(axis=0) / np.where(reach > 0, reach, np.inf)).max()
    ends = ends[shown] * 0.9 / (fill or 1)
    ax.update_datalim(ends * [1.5, 1.1])
    ax.autoscale_view()
    # Names are moved apart where they would overlap, in shares of the axes.
    places = ax.transLimits.transform(ends)
    for side in (ends[:, 0] < 0, ends[:, 0] >= 0):
        order = np.flatnonzero(side)[np.argsort(places[side, 1])]
        steps = NAME_HEIGHT * np.arange(len(order))
        level = places[order, 1] - steps
        up, down = np.maximum.accumulate(level), np.minimum.accumulate(level[::-1])[::-1]
        places[order, 1] = (up + down) / 2 + steps
    for j, end, (x, y) in zip(shown, ends, places, strict=True):
        ax.annotate("", end, (0, 0), arrowprops={"arrowstyle": "->", "color": "black"})
        is_left = end[0] < 0
        ax.annotate(
            short_label(pcs.columns[j]),
            end,
            (x + (-0.03 if is_left else 0.03), y),
            textcoords="axes fraction",
            ha="right" if is_left else "left",
            va="center",
            fontsize=8,
            bbox={"fc": "white", "lw": 0, "alpha": 0.7, "pad": 0.5},
            arrowprops={"arrowstyle": "-", "lw": 0.5, "color": NEUTRAL, "relpos": (is_left, 0.5)},
            **PLAIN_TEXT,
        )
    return f"{len(shown)} of {len(pcs.columns):,} columns" if len(shown) < len(pcs.columns) else ""
