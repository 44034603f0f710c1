"""The picture of a profile."""

import numpy as np
from matplotlib.axes import Axes

from arrayclust.diagnostics.profile.result import Profile
from arrayclust.plots.colours import colours_of
from arrayclust.plots.style import PLAIN_TEXT, largest_in_turn, new_axes, short_label

# Each group picks a trait, within these limits.
FEWEST_TRAITS, MOST_TRAITS = 30, 60
# The most groups that are drawn with their figures, and at all.
MOST_WITH_FIGURES, MOST_GRID_GROUPS = 40, 300
# The colours end at this many standard deviations.
DARKEST = 2.0


def profile_grid(found: Profile, overall: Profile, ax: Axes | None) -> Axes:
    shown = np.sort(np.argsort(-found.sizes, kind="stable")[:MOST_GRID_GROUPS])
    if not (traits := found._traits()):
        raise ValueError("This profile has nothing to draw: its columns are empty, or identifiers.")
    differences = np.nan_to_num([trait.difference[shown] for trait in traits])
    kept = largest_in_turn(differences.T, min(max(FEWEST_TRAITS, len(shown)), MOST_TRAITS))
    values = np.column_stack([differences[kept], np.zeros(len(kept))])
    has_figures, headings = (
        len(shown) <= MOST_WITH_FIGURES,
        [found._heading(traits[at]) for at in kept],
    )
    names = [short_label(found.groups[i]) for i in shown]
    longest, width = max(map(len, names)), 0.65 if has_figures else 0.15
    # Names stand on end where they would overlap.
    is_turned = not has_figures or longest > 8
    across = 2.2 + 0.07 * max(map(len, headings)) + width * max(values.shape[1], 4)
    down = 1.6 + 0.3 * max(len(kept), 4) + (0.07 * longest if is_turned else 0)
    ax = ax or new_axes((across, down))
    image = ax.imshow(values, cmap="RdBu_r", vmin=-DARKEST, vmax=DARKEST, aspect="auto")
    for i, at in enumerate(kept if has_figures else ()):
        for j, text in enumerate(found._texts(traits[at], shown.tolist())):
            ink = "white" if abs(values[i, j]) > 0.6 * DARKEST else "black"
            ax.text(
                j,
                i,
                text.replace(" ", "\n"),
                ha="center",
                va="center",
                fontsize=8,
                color=ink,
            )
    pairs = zip([*names, "overall"], [*found.sizes[shown], *overall.sizes], strict=True)
    gap, turn = "\n" if has_figures else " ", 90 if is_turned else 0
    titles = [f"{name}{gap}({size:,.10g})" for name, size in pairs]
    ax.set_yticks(range(len(kept)), headings, fontsize=9, **PLAIN_TEXT)
    ax.xaxis.set_ticks_position("top")
    ax.set_xticks(range(len(titles)), titles, fontsize=9, rotation=turn, **PLAIN_TEXT)
    ax.tick_params(length=0, pad=6)
    for j, colour in enumerate(colours_of(found.groups)[shown]):
        ax.plot(
            [j - 0.45, j + 0.45],
            [-0.5, -0.5],
            color=colour,
            lw=6,
            clip_on=False,
            solid_capstyle="butt",
            zorder=3,
        )
    ax.axvline(len(shown) - 0.5, color="black", linewidth=0.8)
    cuts = [
        (len(kept), len(traits), "columns and levels"),
        (len(shown), len(found.groups), "groups"),
    ]
    ax.set_xlabel("; ".join(f"{a} of {b:,} {kind}" for a, b, kind in cuts if a < b))
    ax.figure.colorbar(
        image, ax=ax, extend="both", pad=0.15 / across, label="standard deviations from overall"
    )
    return ax
