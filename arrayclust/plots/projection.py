"""Pictures of PCA: the scree plot and the loadings."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from arrayclust.common.arguments import choose
from arrayclust.plots.bars import MOST_BARS, bars_by_column
from arrayclust.plots.style import NEUTRAL, new_axes
from arrayclust.projection.result import PCA

MOST_LOADINGS = 5


def plot_pca(pcs: PCA, what: str, ax: Axes | None) -> Axes | np.ndarray:
    if choose("plot", what, ("scree", "loadings")) == "loadings":
        if ax is not None:
            raise ValueError("The loadings take an axes for each component, so leave ax out.")
        titles = [f"PC{i + 1}\n{share:.0%}" for i, share in enumerate(pcs.shares[:MOST_LOADINGS])]
        return bars_by_column(pcs.loadings.T[:MOST_LOADINGS], pcs.columns, titles, "Loadings")
    ax, shares = ax or new_axes((6, 4)), pcs.shares[:MOST_BARS]
    number = np.arange(1, len(shares) + 1)
    ax.bar(number, shares, label="each")
    ax.plot(number, np.cumsum(shares), color=NEUTRAL, marker="o", markersize=4, label="cumulative")
    ax.set(xlabel="component", ylabel="share of the variance")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(frameon=False, loc="center right")
    return ax
