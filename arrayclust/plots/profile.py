"""The picture of a profile."""

import numpy as np
from matplotlib.axes import Axes

from arrayclust.diagnostics.profile.result import Profile
from arrayclust.plots.colours import colours_of
from arrayclust.plots.style import PLAIN_TEXT, largest_in_turn, new_axes, short_label

MOST_TRAITS, MOST_GRID_GROUPS = 30, 20
# The colours end at this many standard deviations.
DARKEST = 2.0


def profile_grid(found: Profile, overall: Profile, ax: Axes | None) -> Axes:
    shown = np.sort(np.argsort(-found.sizes, kind="stable")[:MOST_GRID_GROUPS])
    if not (traits := found._traits()):
        raise ValueError("This profile has nothing to draw: every value is missing.")
    differences = np.nan_to_num([trait.difference[shown] for trait in traits])
    kept = largest_in_turn(differences.T, MOST_TRAITS)
    values = np.column_stack([differences[kept], np.zeros(len(kept))])
    ax = ax or new_axes((4 + 0.75 * values.shape[1], 1.6 + 0.3 * max(len(kept), 4)))
    image = ax.imshow(values, cmap="RdBu_r", vmin=-DARKEST, vmax=DARKEST, aspect="auto")
    for i, at in enumerate(kept):
        texts = found._texts(traits[at])
        for j, group in enumerate([*shown, -1]):
            ink = "white" if abs(values[i, j]) > 0.6 * DARKEST else "black"
            ax.text(
                j,
                i,
                texts[group].replace(" ", "\n"),
                ha="center",
                va="center",
                fontsize=8,
                color=ink,
            )
    titles = [f"{short_label(found.groups[i])}\n({found.sizes[i]:,.10g})" for i in shown]
    titles.append(f"overall\n({overall.sizes[0]:,.10g})")
    ax.set_xticks(range(len(titles)), titles, fontsize=9, **PLAIN_TEXT)
    ax.set_yticks(range(len(kept)), [str(traits[at]) for at in kept], fontsize=9, **PLAIN_TEXT)
    ax.xaxis.set_ticks_position("top")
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
    ax.figure.colorbar(image, ax=ax, extend="both", label="standard deviations from overall")
    return ax
