"""What a picture shows, read back from its axes."""

import numpy as np


def texts(labels):
    return [label.get_text() for label in labels]


def cells(ax):
    return ax.collections[0].get_array().filled(np.nan)


def dots(ax):
    return np.array(ax.collections[0].get_offsets())


def legend(ax):
    (own,) = filter(None, (each.get_legend() for each in ax.figure.axes))
    colours = (patch.get_facecolor()[:3] for patch in own.get_patches())
    return dict(zip(texts(own.get_texts()), colours, strict=True))


def by_first(xy):
    return xy[np.argsort(xy[:, 0])]


def colour_bars(ax):
    """The axes of the figure's colour scales, by their labels."""
    every = [each for parent in ax.figure.axes for each in (parent, *parent.child_axes)]
    return {bar.get_xlabel() or bar.get_ylabel(): bar for bar in every if hasattr(bar, "_colorbar")}
