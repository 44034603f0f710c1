"""The panels of a heatmap: the colours, and on two sides the dendrograms and strips."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from arrayclust.common.types import CutBy
from arrayclust.hierarchy.tree.tree import Tree
from arrayclust.plots.branches import MOST_NUMBERED, Branches, Cut
from arrayclust.plots.colours import Key, add_legend, number_at
from arrayclust.plots.heatmap.cells import Cells
from arrayclust.plots.heatmap.pairs import DistanceCells
from arrayclust.plots.shades import Shades
from arrayclust.plots.strips import Classes, Strip, draw_strip
from arrayclust.plots.style import PLAIN_TEXT, short_label

# About as many bands as the panel has pixels.
MOST_BANDS = 600
# The most rows or columns that are named and drawn as leaves; beyond that, the branches to draw.
MOST_TICK_LABELS, MOST_PANEL_LEAVES, PANEL_BRANCHES = 100, 150, 50
# In inches.
TREE_DEPTH, STRIP_DEPTH, NAME_SPACE, LEGEND_WIDTH, BAR_SPACE = 1.2, 0.22, 0.12, 1.7, 0.85
# This share of the cells may be beyond the ends of the colours, so that outliers do not dull all.
BEYOND = 0.02
MISSING_COLOUR = "0.6"


class Colouring(NamedTuple):
    """What the colours show; whether 0 is their middle, and whether outliers lie beyond them."""

    words: str
    is_centred: bool
    is_clipped: bool


@dataclass(frozen=True)
class Side:
    """The rows or columns, in their `order`. Along their axis, each is 1 long."""

    order: np.ndarray
    names: np.ndarray | None
    tree: Tree | None = None
    cut: Cut | None = None
    groups: Classes | None = None
    strips: Sequence[Strip] = ()

    def cut_at(self, k: int | None, height: float | None, min_size: int, by: CutBy) -> "Side":
        assert self.tree is not None
        cut = Cut.of(self.tree, k, height, min_size, by)
        assert cut is not None
        codes = np.unique(cut.labels, return_inverse=True)[1]
        key = Key.of_groups(cut.labels, self.tree.sample_weight)
        return replace(self, cut=cut, groups=Classes(codes, key))

    @property
    def count(self) -> int:
        return len(self.order)

    @property
    def bars(self) -> list[Strip]:
        return [*([] if self.groups is None else [self.groups]), *self.strips]

    @cached_property
    def borders(self) -> np.ndarray:
        """Where one group ends and the next begins, unless they are too many to show."""
        codes = np.zeros(1) if self.groups is None else self.groups.codes[self.order]
        found = np.flatnonzero(np.diff(codes)) + 1
        return found if len(found) < MOST_BANDS / 4 else found[:0]

    @cached_property
    def edges(self) -> np.ndarray:
        """Of the bands, none of which spans a border."""
        even = np.linspace(0, self.count, min(self.count, MOST_BANDS) + 1).round()
        return np.union1d(even.astype(np.int64), self.borders)

    @property
    def length(self) -> float:
        return (
            float(np.clip(NAME_SPACE * self.count, 4, 12)) if self.count <= MOST_TICK_LABELS else 7
        )

    @property
    def depths(self) -> list[float]:
        """Of the panel for the tree, and of that for the strips."""
        return [0.0 if self.tree is None else TREE_DEPTH, STRIP_DEPTH * len(self.bars)]

    @property
    def name_space(self) -> float:
        """For the longest name."""
        if self.names is None or self.count > MOST_TICK_LABELS:
            return 0.0
        return 0.07 * max(len(short_label(name)) for name in self.names)

    def note(self, kind: str) -> str:
        if self.count <= MOST_TICK_LABELS:
            return ""
        bands, note = len(self.edges) - 1, f"{self.count:,} {kind}"
        return f"{note}, averaged into {bands:,} bands" if bands < self.count else note


def draw_heatmap(
    cells: Cells | DistanceCells,
    rows: Side,
    columns: Side,
    colouring: Colouring,
    title: str,
    cmap: str | None,
) -> Axes:
    means = cells.means(rows.order, rows.edges, columns.order, columns.edges)
    colours = _colours(means, colouring, cmap)
    strips = [*rows.bars, *columns.strips]
    if columns.groups is not None and columns.groups is not rows.groups:
        named_groups = columns.groups._replace(
            key=columns.groups.key._replace(title="column group")
        )
        strips.insert(len(rows.bars), named_groups)
    keys = [strip.key for strip in strips if isinstance(strip, Classes)]
    shades = [strip for strip in strips if isinstance(strip, Shades)]
    widths = [*rows.depths, columns.length, LEGEND_WIDTH]
    # The colour scales stand one above the other, and leave some room for the legend.
    scales = BAR_SPACE * (1 + len(shades))
    heights = [*columns.depths, tall := max(rows.length, scales + 2)]
    size = sum(widths) + rows.name_space + 1, sum(heights) + columns.name_space + 1
    figure = plt.figure(figsize=size, layout="constrained")
    figure.get_layout_engine().set(w_pad=0.02, h_pad=0.02, wspace=0, hspace=0)  # type: ignore[union-attr,call-arg]
    grid = figure.add_gridspec(
        3, 4, width_ratios=np.maximum(widths, 0.01), height_ratios=np.maximum(heights, 0.01)
    )
    ax = figure.add_subplot(grid[2, 2])
    mesh = ax.pcolormesh(columns.edges, rows.edges, means, rasterized=True, **colours)
    for side, upright in ((rows, False), (columns, True)):
        for i, draw in enumerate((_draw_tree, _draw_strips)):
            if side.depths[i]:
                panel = figure.add_subplot(grid[i, 2] if upright else grid[2, i])
                panel.set(frame_on=False, xticks=[], yticks=[])
                draw(panel, side, upright)
                panel.set(**{"xlim": (0, side.count)} if upright else {"ylim": (side.count, 0)})
        _mark(ax, side, upright)
    ax.set(xlim=(0, columns.count), ylim=(rows.count, 0))
    ax.set(xlabel=columns.note("columns"), ylabel=rows.note("rows"))
    margin = figure.add_subplot(grid[2, 3])
    margin.set_axis_off()
    extend = "both" if colouring.is_clipped else "neither"
    scale = figure.colorbar(mesh, _bar(margin, 0, tall), orientation="horizontal", extend=extend)
    scale.set_label(colouring.words, fontsize=8)
    scale.ax.tick_params(labelsize=8)
    for i, strip in enumerate(shades, start=1):
        strip.add_bar(figure, cax=_bar(margin, i, tall), orientation="horizontal")
    if keys:
        place = {"loc": "upper left", "bbox_to_anchor": (0.05, 1 - scales / tall)}
        add_legend(margin, keys, int(5.5 * (tall - scales + 0.3)), 2, **place)
    figure.suptitle(title)
    return ax


def _bar(margin: Axes, turn: int, tall: float) -> Axes:
    """The place of a colour scale, after so many others."""
    bottom = 1 - (0.15 + turn * BAR_SPACE) / tall
    return margin.inset_axes((0.15, bottom, 0.75, 0.15 / tall))


def _colours(means: np.ndarray, colouring: Colouring, cmap: str | None) -> dict[str, Any]:
    """Two-sided about 0, unless the values are on one side of it."""
    known = means[~np.isnan(means)] if not np.isnan(means).all() else np.zeros(1)
    low, high = np.quantile(known, [BEYOND / 2, 1 - BEYOND / 2])
    low, high = (low, high) if low < high and colouring.is_clipped else (known.min(), known.max())
    # Rounding may leave a distance just below 0.
    if two_sided := colouring.is_centred or low < -1e-5 * high < 0:
        low = -(high := max(-low, high) or 1)
    chosen = mpl.colormaps.get_cmap(cmap or ("RdBu_r" if two_sided else "viridis"))
    return {"cmap": chosen.with_extremes(bad=MISSING_COLOUR), "vmin": low, "vmax": high}


def _draw_tree(ax: Axes, side: Side, upright: bool) -> None:
    tree = side.tree
    assert tree is not None
    groups = 0 if side.cut is None else min(int(side.cut.labels.max()) + 1, MOST_PANEL_LEAVES)
    most = tree.n if tree.n <= MOST_PANEL_LEAVES else max(PANEL_BRANCHES, groups)
    branches = Branches(tree, 2 * tree.n - 2, most, side.cut)
    places = tree._starts[branches.tips] + branches.sizes[branches.tips] / 2
    branches.draw(ax, places, upright=upright, numbered=False, thickest=3)
    top = 1.05 * branches.top or 1.0
    ax.set(**{"ylim": (0, top)} if upright else {"xlim": (top, 0)})


def _draw_strips(ax: Axes, side: Side, upright: bool) -> None:
    strips = side.bars
    # Wider bands than the cells', so that their shares can be seen.
    edges = (
        side.edges
        if side.count <= MOST_BANDS
        else np.union1d(side.edges[::4], [*side.borders, side.count]).astype(np.int64)
    )
    band = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
    for i, strip in enumerate(strips):
        across = i + 0.05, i + 0.95
        draw_strip(ax, strip, side.order, band=band, edges=edges, across=across, upright=upright)
    if side.groups is not None and len((key := side.groups.key).labels) <= MOST_NUMBERED:
        codes = side.groups.codes[side.order]
        for code, label in enumerate(key.labels):
            if type(label) is int and label >= 0:
                middle = np.median(np.flatnonzero(codes == code)) + 0.5
                number_at(ax, (middle, 0.5) if upright else (0.5, middle), label, key.colours[code])
    axis: Any = ax.yaxis if upright else ax.xaxis
    titles, turn = [short_label(strip.title) for strip in strips], 0 if upright else 90
    axis.set_ticks(np.arange(len(strips)) + 0.5, titles, fontsize=8, rotation=turn, **PLAIN_TEXT)
    axis.set_ticks_position("right" if upright else "bottom")
    axis.set_tick_params(length=0)
    ax.set(**{"ylim": (len(strips), 0)} if upright else {"xlim": (0, len(strips))})


def _mark(ax: Axes, side: Side, upright: bool) -> None:
    """The names along one side of the colours, and the lines between its groups."""
    axis: Any = ax.xaxis if upright else ax.yaxis
    axis.set_ticks_position(edge := "bottom" if upright else "right")
    axis.set_label_position(edge)
    axis.set_tick_params(length=0)
    shown = side.order if side.count <= MOST_TICK_LABELS else side.order[:0]
    names = map(short_label, shown if side.names is None else side.names[shown])
    size, turn = min(9, 60 * side.length / side.count), 90 if upright else 0
    axis.set_ticks(np.arange(len(shown)) + 0.5, names, fontsize=size, rotation=turn, **PLAIN_TEXT)
    for border in side.borders if len(side.borders) < MOST_NUMBERED else ():
        (ax.axvline if upright else ax.axhline)(border, color="black", linewidth=0.6)
