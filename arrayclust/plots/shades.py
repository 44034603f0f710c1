"""Colour scales, for a number or date that annotates each row."""

from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.dates import AutoDateFormatter, AutoDateLocator, date2num
from matplotlib.figure import FigureBase
from matplotlib.ticker import NullFormatter

from arrayclust.plots.colours import NO_GROUP
from arrayclust.plots.style import PLAIN_TEXT, is_skewed, low_value, short_label
from arrayclust.table.columns import Column

# None is a heatmap's own, and none has the grey that means missing.
SHADE_MAPS = ("plasma", "YlGn", "cool", "copper_r")


class Shades(NamedTuple):
    """Each row's place on the `scale`, from 0 to 1, or NaN if it is missing."""

    title: object
    places: np.ndarray
    scale: ScalarMappable
    are_dates: bool

    @classmethod
    def of(cls, title: object, values: np.ndarray, column: Column, turn: int) -> "Shades":
        """`turn` counts the picture's earlier scales, so that this one has other colours."""
        is_known = np.isfinite(values)
        known = values[is_known]
        if are_dates := column.kind == "date":
            known = np.asarray(date2num(column.by_own_clock(known)))
        norm = Normalize(known.min(), known.max())
        if is_skewed(known, column):
            norm = LogNorm(low_value(known), known.max())
        places = np.full(len(values), np.nan)
        places[is_known] = norm(np.clip(known, norm.vmin, norm.vmax))
        colours = mpl.colormaps[SHADE_MAPS[turn % len(SHADE_MAPS)]].with_extremes(bad=NO_GROUP)
        title = f"{title} (days)" if column.kind == "duration" else title
        return cls(title, places, ScalarMappable(norm, colours), are_dates)

    def colours(self, places: np.ndarray) -> np.ndarray:
        return self.scale.get_cmap()(places)[:, :3]

    def add_bar(self, figure: FigureBase, **place: Any) -> None:
        """`place` has arguments of matplotlib's `colorbar`."""
        bar = figure.colorbar(self.scale, **place)
        bar.set_label(short_label(self.title), fontsize=8, **PLAIN_TEXT)
        bar.ax.tick_params(labelsize=8)
        bar.minorformatter = NullFormatter()
        if self.are_dates:
            bar.locator = locator = AutoDateLocator(minticks=2, maxticks=3)
            # The concise formatter would write the year over the bar's title.
            bar.formatter = AutoDateFormatter(locator)
