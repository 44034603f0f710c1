"""Pictures of a mixture: its search, its groups, their uncertainty and its density."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from arrayclust.common.arguments import choose
from arrayclust.mixture.bic_table import ScoreTable
from arrayclust.mixture.columns.scales import Curve, Ranks, Scale
from arrayclust.mixture.result import Mixture
from arrayclust.plots.colours import Key, add_legend, colours_of, group_colour
from arrayclust.plots.dots import sample_note
from arrayclust.plots.style import NEUTRAL, PLAIN_TEXT, new_axes, short_label
from arrayclust.table.columns import Column

MOST_COLUMNS = 6
# Contours enclose these shares of the probability.
ENCLOSED = (0.95, 0.75, 0.5, 0.25)
DRAWS = 20_000
# The plot of scores goes down this many times as far from the best as the median is.
LOWEST = 4
_MARKERS = {"I": "o", "E": "s", "V": "^"}


def plot_mixture(
    fit: Mixture, what: str, columns: Sequence[Any] | None, ax: Axes | None
) -> Axes | np.ndarray:
    what = choose("plot", what, ("bic", "icl", *_PAIR_PLOTS))
    if what in ("bic", "icl"):
        if columns is not None:
            raise ValueError(f"The {what!r} plot shows no columns. Leave columns out.")
        return _scores(fit.bic_table if what == "bic" else fit.icl_table, ax or new_axes((8, 5)))
    if not fit.columns:
        raise ValueError(
            f"The {what!r} plot shows numbers, but this fit has only categories. See "
            "level_probabilities."
        )
    chosen = _positions(fit, columns, 2 if ax else MOST_COLUMNS)
    names = [short_label(fit.columns[j]) for j in chosen]
    title = f"{fit.model}, {fit.n_components} components: {what}"
    if len(fit._shown.x) < fit._counts.sum():
        title += f"\n{sample_note(len(fit._shown.x), fit._counts.sum())}"
    if len(chosen) > 2:
        if ax is not None:
            raise ValueError("One ax shows at most two columns. Leave ax out, or choose two.")
        axes = _pairs(fit, _PAIR_PLOTS[what], chosen, names, title)
        if what != "density":
            add_legend(axes[0, -1], [_key(fit)], loc="upper right").set_in_layout(False)
        return axes
    ax = ax or new_axes((6.5, 5))
    if len(chosen) == 1:
        _one_column(fit, what, chosen[0], ax)
    else:
        _PAIR_PLOTS[what](fit, chosen, ax)
        ax.set_ylabel(names[1], **PLAIN_TEXT)
    ax.set_xlabel(names[0], **PLAIN_TEXT)
    ax.set_title(title)
    if what != "density":
        add_legend(ax, [_key(fit)])
    return ax


def _key(fit: Mixture) -> Key:
    labels = (np.flatnonzero(fit._counts) - 1).tolist()
    return Key("group", labels, colours_of(labels), fit._counts[fit._counts > 0])


def _positions(fit: Mixture, columns: Sequence[Any] | None, most: int) -> list[int]:
    if columns is None:
        return list(range(min(len(fit.columns), most)))
    listed = [columns] if np.isscalar(columns) else list(columns)
    if not listed or len(set(listed)) < len(listed) or not set(listed) <= set(fit.columns):
        raise ValueError(f"columns must be different ones from {fit.columns}, not {listed}.")
    return [fit.columns.index(name) for name in listed]


def _scores(table: ScoreTable, ax: Axes) -> Axes:
    # One colour for each shape and orientation; filled for a varying volume.
    families = list(dict.fromkeys(model[1:] for model in table.models))
    for model, values in zip(table.models, table.values.T, strict=True):
        colour, varying = group_colour(families.index(model[1:])), model[0] == "V"
        ax.plot(
            table.n_components,
            values,
            color=colour,
            marker=_MARKERS.get(model[-1], "o"),
            ms=5,
            lw=1,
            label=model,
            linestyle="-" if varying else "--",
            mfc=colour if varying else "white",
        )
    if table.overfitted:
        sizes, scores = zip(*((cell[1], table[cell]) for cell in table.overfitted), strict=True)
        ax.scatter(
            sizes, scores, s=70, marker="x", color="black", lw=0.8, label="overfitted", zorder=3
        )
    _, size, best = table.top(1)[0]
    ax.scatter(size, best, s=170, facecolors="none", edgecolors="black", zorder=3)
    # Hopeless models would squeeze the contenders into a thin band.
    lowest = best - LOWEST * (best - np.nanmedian(table.values))
    if np.nanmin(table.values) < lowest < best and len(table.models) > 2:
        shown = table.values[table.values >= lowest]
        ax.set_ylim(shown.min() - 0.05 * np.ptp(shown), shown.max() + 0.05 * np.ptp(shown))
        ax.set_title("The lowest scores are off the scale", fontsize=9)
    ax.set(xlabel="number of components", ylabel=f"{table.criterion} (larger is better)")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return ax


def _pairs(
    fit: Mixture, draw: Callable[..., None], chosen: list[int], names: list[str], title: str
) -> np.ndarray:
    side = len(chosen) - 1
    inches = min(2.8 * side, 12)
    figure, axes = plt.subplots(
        side, side, figsize=(inches, inches), sharex="col", sharey="row", layout="constrained"
    )
    for (row, column), ax in np.ndenumerate(axes):
        if column > row:
            ax.set_axis_off()
            continue
        draw(fit, [chosen[column], chosen[row + 1]], ax)
        ax.set_xlabel(names[column] if row == side - 1 else "", **PLAIN_TEXT)
        ax.set_ylabel("" if column else names[row + 1], **PLAIN_TEXT)
    figure.suptitle(title)
    return axes


def _colours(labels: np.ndarray) -> np.ndarray:
    return colours_of(range(-1, labels.max(initial=0) + 1))[labels + 1]


def _scale(fit: Mixture, column: int) -> Scale:
    coding = fit._distribution.coding
    return coding.scales.get(coding.numeric[column], Curve(type="numeric"))


def _values(fit: Mixture, chosen: list[int], scores: Iterable[np.ndarray]) -> list[np.ndarray]:
    """From each chosen column's scores. Axes are in the table's own units."""
    return [_scale(fit, j).unsmooth(own) for j, own in zip(chosen, scores, strict=True)]


def _mark_axes(fit: Mixture, chosen: list[int], ax: Axes) -> None:
    """Make an amount's axis logarithmic, and put levels and dates on the ticks."""
    coding, setters = fit._distribution.coding, (ax.set_xscale, ax.set_yscale)
    for j, axis, set_scale in zip(chosen, (ax.xaxis, ax.yaxis), setters, strict=False):
        column, scale, x = coding.columns[j], _scale(fit, j), fit._shown.x[:, j]
        if column.is_coded:
            labels = map(short_label, column.levels)
            axis.set_ticks(range(len(column.levels)), [*labels], **PLAIN_TEXT)
        elif column.kind == "date":
            axis.set_major_locator(MaxNLocator(3))
            axis.set_tick_params(labelrotation=30)
            axis.set_major_formatter(partial(_date_label, column))
        elif scale.type == "log" and (x > 0).any():
            if (x <= 0).any():
                set_scale("symlog", linthresh=10 ** np.floor(np.log10(x[x > 0].min())))
            else:
                set_scale("log")


def _date_label(column: Column, days: float, place: int | None) -> str:
    return str(column.by_own_clock(np.array(days)).astype("datetime64[D]"))


def _marginal(fit: Mixture, chosen: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The means and Cholesky factors over some of the columns."""
    covariance = fit._distribution.parameters.covariance[0][:, chosen]
    part = (
        covariance[:, :, chosen]
        if covariance.ndim == 3
        else covariance[:, None] * np.eye(len(chosen))
    )
    return fit.means[:, chosen], np.linalg.cholesky(part)


def _log_densities(fit: Mixture, chosen: list[int], points: np.ndarray) -> np.ndarray:
    """(G, m): each component's log density times its proportion, over some of the columns."""
    means, lower = _marginal(fit, chosen)
    white = np.linalg.solve(lower, points.T - means[..., None])
    scale = np.log(np.linalg.diagonal(lower) * np.sqrt(2 * np.pi)).sum(axis=1)
    return (np.log(fit.proportions) - scale)[:, None] - (white**2).sum(axis=1) / 2


def _dot_size(fit: Mixture) -> float:
    return float(np.clip(6000 / len(fit._shown.x), 2, 16))


def _groups(
    fit: Mixture, chosen: list[int], ax: Axes, area: float | np.ndarray, alpha: float | None = None
) -> None:
    """The rows as dots in their groups' colours, and one standard deviation around each mean."""
    x, labels, _ = fit._shown
    ax.scatter(
        x[:, chosen[0]], x[:, chosen[1]], c=_colours(labels), s=area, alpha=alpha, linewidths=0
    )
    angle = np.linspace(0, 2 * np.pi, 100)
    for label, (mean, lower) in enumerate(zip(*_marginal(fit, chosen), strict=True)):
        outline = _values(fit, chosen, mean[:, None] + lower @ [np.cos(angle), np.sin(angle)])
        edge = [withStroke(linewidth=2.8, foreground="black")]
        ax.plot(*outline, color=group_colour(label), lw=1.4, path_effects=edge)
    across, up = _values(fit, chosen, fit.means[:, chosen].T)
    ax.scatter(across, up, color="black", marker="+", zorder=3)
    _mark_axes(fit, chosen, ax)


def _classification(fit: Mixture, chosen: list[int], ax: Axes) -> None:
    _groups(fit, chosen, ax, _dot_size(fit))


def _uncertainty(fit: Mixture, chosen: list[int], ax: Axes) -> None:
    area = _dot_size(fit) * (0.3 + 20 * fit._shown.uncertainty)
    _groups(fit, chosen, ax, area, alpha=0.7)


def _grid(fit: Mixture, column: int, points: int) -> np.ndarray:
    """Scores over the data's range, and more near each mean so narrow components show."""
    x, spread = fit._shown.x[:, column], np.sqrt(fit.variances[:, column, None])
    x = _scale(fit, column).scores(x)
    x = x[~np.isnan(x)]
    near = fit.means[:, column, None] + spread * np.linspace(-3, 3, points // 4)
    return np.unique(np.append(near, np.linspace(x.min(), x.max(), points) if len(x) else []))


def _density(fit: Mixture, chosen: list[int], ax: Axes) -> None:
    x = fit._shown.x
    ax.scatter(x[:, chosen[0]], x[:, chosen[1]], color="0.7", s=_dot_size(fit) / 2, linewidths=0)
    _mark_axes(fit, chosen, ax)
    if not fit.n_components:
        return
    rng, (means, lower) = np.random.default_rng(0), _marginal(fit, chosen)
    labels = rng.choice(len(means), DRAWS, p=fit.proportions / fit.proportions.sum())
    drawn = means[labels] + (lower[labels] @ rng.standard_normal((DRAWS, 2, 1)))[..., 0]
    at_draws = np.logaddexp.reduce(_log_densities(fit, chosen, drawn))
    levels = np.quantile(at_draws, 1 - np.array(ENCLOSED))
    mesh = np.meshgrid(*(_grid(fit, j, 120) for j in chosen))
    surface = np.logaddexp.reduce(_log_densities(fit, chosen, np.reshape(mesh, (2, -1)).T))
    shades = plt.colormaps["Blues"](np.linspace(0.55, 1, len(levels)))
    surface, places = surface.reshape(mesh[0].shape), _values(fit, chosen, mesh)
    lines = ax.contour(*places, surface, levels, colors=shades, linestyles="-")
    texts = {level: f"{share:.0%}" for level, share in zip(levels, ENCLOSED, strict=True)}
    ax.clabel(lines, fmt=texts, fontsize=7)


def _one_column(fit: Mixture, what: str, column: int, ax: Axes) -> None:
    x, labels, uncertainty = (part[~np.isnan(fit._shown.x[:, column])] for part in fit._shown)
    _mark_axes(fit, [column], ax)
    if what == "uncertainty":
        ax.vlines(x[:, column], 0, uncertainty, colors=list(_colours(labels)))
        ax.set_ylabel("uncertainty")
        return
    grid = _grid(fit, column, 400)
    curves = np.exp(_log_densities(fit, [column], grid[:, None]))
    scale = _scale(fit, column)
    grid, scores = scale.unsmooth(grid), scale.scores(x[:, column])
    ax.set_ylabel("density" if scale.type == "numeric" else "density of the scores")
    if what == "density":
        bins: Any = scale.stretch_ends if isinstance(scale, Ranks) else "sqrt"
        heights, edges = np.histogram(scores[~np.isnan(scores)], bins, density=True)
        ax.stairs(heights, scale.unsmooth(edges), fill=True, color="0.85")
        ax.plot(grid, curves.sum(axis=0), color=NEUTRAL)
        return
    for label, curve in enumerate(curves):
        ax.plot(grid, curve, color=group_colour(label))
    ax.scatter(x[:, column], np.zeros(len(x)), c=_colours(labels), marker="|")


_PAIR_PLOTS = {"classification": _classification, "uncertainty": _uncertainty, "density": _density}
