"""The picture of a comparison of backends."""

import numpy as np
from matplotlib.axes import Axes

from arrayclust.plots.style import PLAIN_TEXT, new_axes
from arrayclust.timing.comparison import Comparison


def plot_comparison(comparison: Comparison, ax: Axes | None) -> Axes:
    ax, timings = ax or new_axes((6, 4)), comparison.timings
    names = list(dict.fromkeys(timing.backend for timing in timings))
    if len({timing.rows for timing in timings}) > 1:
        for name in names:
            points = [(t.rows, t.seconds) for t in timings if t.backend == name]
            ax.loglog(*np.transpose(points), marker="o", label=name)
        ax.set(xlabel="rows", ylabel="seconds")
    else:
        labels, seconds = [t.backend for t in timings], [t.seconds for t in timings]
        ax.barh(labels, seconds, label="run")
        ax.barh(labels, [t.transfer_seconds for t in timings], left=seconds, label="transfer")
        ax.set(xlabel=f"seconds for {timings[0].rows:,} rows")
        ax.invert_yaxis()
    ax.set_title(comparison.title, **PLAIN_TEXT)
    ax.legend(frameon=False)
    return ax
