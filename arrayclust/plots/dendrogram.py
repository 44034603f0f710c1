"""The dendrogram."""

from collections.abc import Collection
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes

from arrayclust.common.arguments import choose, whole_number
from arrayclust.common.types import ColumnLike, CutBy
from arrayclust.hierarchy.tree.export import checked_names
from arrayclust.hierarchy.tree.matrix import sizes
from arrayclust.hierarchy.tree.tree import Tree
from arrayclust.plots.branches import Branches, Cut
from arrayclust.plots.colours import Key, add_legend
from arrayclust.plots.shades import Shades
from arrayclust.plots.strips import Classes, Strip, draw_strip, read_classes
from arrayclust.plots.style import NEUTRAL, PLAIN_TEXT, new_axes, short_label
from arrayclust.table.row_names import RowNames, refuse_misaligned
from arrayclust.table.table import read_unchecked

_ROOT_SIDE = {"vertical": "top", "horizontal": "left"} | {
    side: side for side in ("top", "left", "bottom", "right")
}
_OPPOSITE = {"top": "bottom", "bottom": "top", "left": "right", "right": "left"}
MOST_LEAVES = 150
SUMMARY_BRANCHES = 40
# Beyond this, names would overlap at any size, and matplotlib's ticks are slow.
MOST_LEAF_LABELS = 400
POINTS_PER_LABEL = 5.5
# The depth of a strip of classes, as a share of the tree's height: for rows, and in a summary.
ROW_STRIP, SUMMARY_STRIP = 0.04, 0.1


def dendrogram(
    tree: Tree,
    *,
    k: int | None,
    height: float | None,
    min_size: int,
    by: CutBy,
    group: int | None,
    classes: Any,
    ax: Axes | None,
    orientation: str,
    names: Collection[Any] | None,
    max_leaves: int | None,
) -> Axes:
    root_side = _ROOT_SIDE[choose("orientation", orientation, _ROOT_SIDE)]
    upright = root_side in ("top", "bottom")
    cut, leaf_names = Cut.of(tree, k, height, min_size, by), _leaf_names(tree, names)
    strips = [] if classes is None else read_classes(classes, "classes", tree.n, rows_of(tree))
    root = 2 * tree.n - 2 if group is None else _top_of(tree, cut, group)
    n = int(sizes(tree.linkage)[root])
    groups = 0 if cut is None or group is not None else int(cut.labels.max()) + 1
    most = _branch_count(n, groups, max_leaves, None if ax is None else _room(ax, upright))
    branches = Branches(tree, root, most, cut)
    tips, shown = branches.tips, len(branches.tips)
    if ax is None:
        length, legend = float(np.clip(1.5 + 0.13 * shown, 6, 20)), 1.5 if cut or strips else 0.0
        ax = new_axes((length + legend, 5) if upright else (7 + legend, length))

    branches.draw(ax, np.arange(shown, dtype=float), upright=upright)
    line = None if cut is None or group is not None else _cut_line(tree, cut, height)
    if line is not None:
        (ax.axhline if upright else ax.axvline)(line, color=NEUTRAL, linestyle="--", linewidth=0.8)
    top = 1.04 * max(branches.top, line or 0) or 1.0
    bottom = _draw_strips(ax, branches, strips, top, upright)
    labels = [
        short_label(leaf_names[tip]) if tip < tree.n else f"({branches.sizes[tip]:,})"
        for tip in tips
    ]
    _label_leaves(ax, root_side, labels, branches.colours(tips))
    keys = [Key.of_groups(cut.labels, tree.sample_weight)] if cut and group is None else []
    keys += [_key_within(strip, branches) for strip in strips if isinstance(strip, Classes)]
    if keys:
        # The leaves' names are on the right when the root is on the left.
        side: dict[str, Any] = (
            {"loc": "upper right", "bbox_to_anchor": (-0.01, 1)} if root_side == "left" else {}
        )
        add_legend(ax, keys, **side)
    for strip in strips:
        if isinstance(strip, Shades):
            strip.add_bar(ax.figure, ax=ax, location="bottom", shrink=0.4, fraction=0.04, pad=0.02)

    heights = (bottom, top) if root_side in ("top", "right") else (top, bottom)
    title = tree._title if group is None else f"group {group} of {tree._title}"
    note = f"top {shown} branches of {n:,} rows (sizes in brackets)" if shown < n else ""
    if branches.rows < n:
        note += f"; {n - branches.rows:,} strays are not drawn"
    if upright:
        ax.set(xlim=(-1, shown), ylim=heights, ylabel="height", xlabel=note, title=title)
    else:
        ax.set(ylim=(shown, -1), xlim=heights, xlabel="height", ylabel=note, title=title)
    if strips:
        axis = ax.yaxis if upright else ax.xaxis
        axis.set_ticks([tick for tick in axis.get_ticklocs() if 0 <= tick <= top])
    for side_name, spine in ax.spines.items():
        spine.set_visible(side_name == ("left" if upright else "bottom"))
    return ax


def rows_of(tree: Tree) -> RowNames:
    return RowNames(tree.names) if tree.dissimilarity is None else tree.dissimilarity.rows


def _top_of(tree: Tree, cut: Cut | None, group: int) -> int:
    if cut is None:
        raise ValueError("group is a label of a cut, so it needs k, height or min_size too.")
    if whole_number("group", group, 0) >= len(tops := cut.tops(tree)):
        raise ValueError(f"group is {group}, but this cut has {len(tops)} groups, counted from 0.")
    return int(tops[group])


def _cut_line(tree: Tree, cut: Cut, height: float | None) -> float | None:
    """The height of a line that crosses just the groups' stems, if one does."""
    if height is not None:
        return float(height) if np.isfinite(height) else None
    if cut.count is None:
        return None
    below = tree.heights[: tree.n - cut.count].max(initial=0.0)
    above = tree.heights[tree.n - cut.count :].min() if cut.count > 1 else 1.04 * below
    return below / 2 + above / 2 if below <= above else None


def _leaf_names(tree: Tree, names: Collection[Any] | None) -> Any:
    if names is None:
        return range(tree.n) if tree.names is None else tree.names
    listed = checked_names(names, tree.n)
    if hasattr(names, "to_numpy"):
        refuse_misaligned("names", read_unchecked(cast(ColumnLike, names)).rows, rows_of(tree))
    return listed


def _room(ax: Axes, upright: bool) -> float:
    """The length of the leaves' axis, in points."""
    return (ax.bbox.width if upright else ax.bbox.height) * 72 / ax.figure.dpi


def _branch_count(n: int, groups: int, max_leaves: int | None, room: float | None) -> int:
    if max_leaves is not None:
        return min(n, whole_number("max_leaves", max_leaves, 2))
    readable = MOST_LEAVES if room is None else max(int(room / POINTS_PER_LABEL), 10)
    return n if n <= readable else min(readable, max(SUMMARY_BRANCHES, groups))


def _drawn_rows(branches: Branches) -> tuple[np.ndarray, np.ndarray]:
    """The rows under the tips, and the number of each one's tip."""
    size, starts = branches.sizes[branches.tips], branches.tree._starts[branches.tips]
    tip = np.repeat(np.arange(len(size)), size)
    return branches.tree.order[np.arange(len(tip)) + (starts - np.cumsum(size) + size)[tip]], tip


def _draw_strips(
    ax: Axes, branches: Branches, strips: list[Strip], top: float, upright: bool
) -> float:
    """Below the leaves. Returns the height at which they end."""
    shown = len(branches.tips)
    depth = top * (ROW_STRIP if branches.rows == shown else SUMMARY_STRIP)
    for i, strip in enumerate(strips):
        across, edges = (-depth * (i + 0.15), -depth * (i + 1)), np.arange(shown + 1) - 0.5
        draw_strip(ax, strip, *_drawn_rows(branches), edges, across, upright=upright)
    return -depth * len(strips)


def _key_within(strip: Classes, branches: Branches) -> Key:
    """The key for the rows that are drawn."""
    key, counts = strip.key, np.bincount(strip.codes[_drawn_rows(branches)[0]])
    present = np.flatnonzero(counts)
    return Key(
        key.title, [key.labels[i] for i in present.tolist()], key.colours[present], counts[present]
    )


def _label_leaves(ax: Axes, root_side: str, labels: list[str], colours: np.ndarray) -> None:
    upright, side = root_side in ("top", "bottom"), _OPPOSITE[root_side]
    axis: Any = ax.xaxis if upright else ax.yaxis
    axis.set_ticks_position(side)
    axis.set_label_position(side)
    axis.set_tick_params(length=0)
    if len(labels) > MOST_LEAF_LABELS:
        axis.set_ticks([])
        return
    size = float(np.clip(0.8 * _room(ax, upright) / len(labels), 2, 9))
    rotation = 90 if upright else 0
    axis.set_ticks(range(len(labels)), labels, fontsize=size, rotation=rotation, **PLAIN_TEXT)
    for text, colour in zip(axis.get_ticklabels(), colours, strict=True):
        text.set_color(colour)
