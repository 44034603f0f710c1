"""The dendrogram."""

from collections.abc import Collection
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.typing import ColorType

from arrayclust.common.arguments import choose, whole_number
from arrayclust.common.types import ColumnLike
from arrayclust.hierarchy.cuts import checked_count, groups_at
from arrayclust.hierarchy.exchange import checked_names
from arrayclust.hierarchy.layout import children, sizes
from arrayclust.hierarchy.tree import Tree, cutree
from arrayclust.plots.style import NEUTRAL, PLAIN_TEXT, group_colour, new_axes, short_label
from arrayclust.table.row_names import RowNames, refuse_misaligned
from arrayclust.table.table import read_unchecked

_ROOT_SIDE = {"vertical": "top", "horizontal": "left"} | {
    side: side for side in ("top", "left", "bottom", "right")
}
_OPPOSITE = {"top": "bottom", "bottom": "top", "left": "right", "right": "left"}
MOST_LEAVES = 150
SUMMARY_BRANCHES = 40
# Beyond this, names would overlap at any size, and matplotlib's ticks are slow.
MOST_LABELS = 400
POINTS_PER_LABEL = 5.5


def dendrogram(
    tree: Tree,
    k: int | None,
    height: float | None,
    ax: Axes | None,
    orientation: str,
    names: Collection[Any] | None,
    max_leaves: int | None,
) -> Axes:
    root_side = _ROOT_SIDE[choose("orientation", orientation, _ROOT_SIDE)]
    upright = root_side in ("top", "bottom")
    groups, line = _cut(tree, k, height)
    leaf_names = _leaf_names(tree, names)
    shown = _branch_count(tree.n, groups, max_leaves, None if ax is None else _room(ax, upright))
    if ax is None:
        length = float(np.clip(1.5 + 0.13 * shown, 6, 20))
        ax = new_axes((length, 5) if upright else (7, length))

    tips, segments, owners = _lay_out(tree, shown)
    colours = _colours(tree, groups, shown, tips)
    size = sizes(tree.linkage)
    lines = LineCollection(
        list(segments if upright else segments[..., ::-1]),
        colors=[colours[node] for node in owners],
        linewidths=1.2 if shown <= MOST_LEAVES else 0.6,
        capstyle="projecting",
    )
    ax.add_collection(lines)
    if line is not None:
        (ax.axhline if upright else ax.axvline)(line, color=NEUTRAL, linestyle="--", linewidth=0.8)

    labels = [
        short_label(leaf_names[node]) if node < tree.n else f"({size[node]:,})" for node in tips
    ]
    _label_leaves(ax, root_side, labels, [colours[node] for node in tips])
    top = 1.04 * max(tree.heights.max(), line or 0) or 1.0
    heights = (0, top) if root_side in ("top", "right") else (top, 0)
    note = f"top {shown} branches of {tree.n:,} rows (sizes in brackets)" if shown < tree.n else ""
    if upright:
        ax.set(xlim=(-1, shown), ylim=heights, ylabel="height", xlabel=note, title=tree._title)
    else:
        ax.set(ylim=(shown, -1), xlim=heights, xlabel="height", ylabel=note, title=tree._title)
    for side, spine in ax.spines.items():
        spine.set_visible(side == ("left" if upright else "bottom"))
    return ax


def _cut(tree: Tree, k: int | None, height: float | None) -> tuple[int | None, float | None]:
    """The number of groups, and the height of a line that crosses just their stems, if one does."""
    if k is not None and height is not None:
        raise ValueError("Give either k, the number of groups, or height, but not both.")
    if height is not None:
        return groups_at(tree.linkage, height), float(height) if np.isfinite(height) else None
    if k is None:
        return None, None
    k = checked_count(tree.n, k)
    below = tree.heights[: tree.n - k].max(initial=0.0)
    above = tree.heights[tree.n - k :].min() if k > 1 else 1.04 * below
    return k, below / 2 + above / 2 if below <= above else None


def _leaf_names(tree: Tree, names: Collection[Any] | None) -> Any:
    if names is None:
        return range(tree.n) if tree.names is None else tree.names
    listed = checked_names(names, tree.n)
    if hasattr(names, "to_numpy"):
        rows = RowNames(tree.names) if tree.dissimilarity is None else tree.dissimilarity.rows
        refuse_misaligned("names", read_unchecked(cast(ColumnLike, names)).rows, rows)
    return listed


def _room(ax: Axes, upright: bool) -> float:
    """The length of the leaves' axis, in points."""
    return (ax.bbox.width if upright else ax.bbox.height) * 72 / ax.figure.dpi


def _branch_count(n: int, groups: int | None, max_leaves: int | None, room: float | None) -> int:
    if max_leaves is not None:
        return min(n, whole_number("max_leaves", max_leaves, 2))
    readable = MOST_LEAVES if room is None else max(int(room / POINTS_PER_LABEL), 10)
    if n <= readable:
        return n
    return min(readable, max(SUMMARY_BRANCHES, groups or 0))


def _lay_out(tree: Tree, shown: int) -> tuple[list[int], np.ndarray, list[int]]:
    """The branch tips from left to right, the lines to draw, and the cluster of each line.

    Every drawn cluster but the root has one line: up its stem and across to its parent.
    """
    n, (left, right) = tree.n, children(tree.linkage)
    first = n - shown
    child = np.concatenate([left[first:], right[first:]])
    parent = np.tile(np.arange(n + first, 2 * n - 1), 2)
    tips = child[child < n + first]
    tips = tips[np.argsort(tree._starts[tips])]
    place, level = np.zeros(2 * n - 1), np.zeros(2 * n - 1)
    place[tips], level[n + first :] = np.arange(shown), tree.heights[first:]
    for step in range(first, n - 1):
        place[n + step] = (place[left[step]] + place[right[step]]) / 2
    corners = [(child, child), (child, parent), (parent, parent)]
    points = [np.column_stack([place[across], level[up]]) for across, up in corners]
    return tips.tolist(), np.stack(points, axis=1), child.tolist()


def _colours(tree: Tree, groups: int | None, shown: int, tips: list[int]) -> dict[int, ColorType]:
    """A cluster within one group has that group's colour."""
    nodes = [*tips, *range(2 * tree.n - shown, 2 * tree.n - 1)]
    if groups is None:
        return dict.fromkeys(nodes, NEUTRAL)
    label = cutree(tree, groups)[tree.order][tree._starts[nodes]].tolist()
    colour = {group: group_colour(group) for group in set(label)}
    return {
        node: colour[group] if node < 2 * tree.n - groups else NEUTRAL
        for node, group in zip(nodes, label, strict=True)
    }


def _label_leaves(ax: Axes, root_side: str, labels: list[str], colours: list[ColorType]) -> None:
    upright, side = root_side in ("top", "bottom"), _OPPOSITE[root_side]
    axis: Any = ax.xaxis if upright else ax.yaxis
    axis.set_ticks_position(side)
    axis.set_label_position(side)
    axis.set_tick_params(length=0)
    if len(labels) > MOST_LABELS:
        axis.set_ticks([])
        return
    size = float(np.clip(0.9 * _room(ax, upright) / len(labels), 2, 9))
    rotation = 90 if upright else 0
    axis.set_ticks(range(len(labels)), labels, fontsize=size, rotation=rotation, **PLAIN_TEXT)
    for text, colour in zip(axis.get_ticklabels(), colours, strict=True):
        text.set_color(colour)
