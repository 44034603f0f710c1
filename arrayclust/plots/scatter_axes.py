"""The picture of `scatter`: choosing its two axes, and placing the rows on them."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.ticker import Formatter

from arrayclust.backend.arrays import to_host
from arrayclust.backend.chunks import rows_on_host
from arrayclust.common.types import BackendName, MetricLike, Standardize, TableLike
from arrayclust.diagnostics.labelling import Fit, Labels, Scaled, distances_for
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.intent import for_a_picture
from arrayclust.distance.metrics import reads_places
from arrayclust.distance.places import to_degrees
from arrayclust.mixture.result import Mixture
from arrayclust.partition.pam.result import Medoids
from arrayclust.plots.dots import axes_for_dots, draw_dots, drawn_rows, one_labelling, sample_note
from arrayclust.plots.style import PLAIN_TEXT, is_skewed, low_value, short_label
from arrayclust.projection.coordinates import leading_coordinates
from arrayclust.projection.tsne import tsne_map
from arrayclust.results.views import scaled_note
from arrayclust.table.columns import Column
from arrayclust.table.numeric import without_infinity
from arrayclust.table.table import Table, read_table, read_unchecked, with_text_checked

# Dots of one level are spread over this much of the space between levels.
JITTER = 0.6
MOST_TICKS = 40
# Nearer to a pole, true shapes would make the map a sliver.
MOST_STRETCHED_LATITUDE = 80


def draw_scatter(
    table: TableLike | Dissimilarity,
    labels: Labels | None,
    is_tsne: bool,
    columns: Sequence[Hashable] | None,
    metric: MetricLike | None,
    standardize: Standardize | None,
    most: int,
    ax: Axes | None,
    rng: np.random.Generator,
    backend: BackendName | None,
) -> Axes:
    if columns is not None:
        if metric is not None or standardize or is_tsne:
            raise ValueError(
                "columns are drawn as they are. Leave layout, metric and standardize out."
            )
        return _on_columns(*_chosen_columns(table, columns), labels, most=most, ax=ax, rng=rng)
    data: Any = table
    is_of_places = isinstance(labels, Medoids) and reads_places(labels.metric)
    if not (isinstance(table, Dissimilarity) or is_tsne or is_of_places) and metric is None:
        # Beside a fit, the table may have other columns that cannot be read.
        is_narrow = not isinstance(labels, Fit) or getattr(table, "shape", (0, 0))[1:] <= (2,)
        data = read_table(table) if is_narrow else table
        if is_narrow and data.shape[1] <= 2 and not standardize:
            return _on_columns(data, list(range(data.shape[1])), labels, most=most, ax=ax, rng=rng)
    distances, scaled = _pictured_distances(data, labels, metric, standardize, backend)
    classes = one_labelling(labels, distances.n, distances.rows)
    rows, reader = drawn_rows(distances.n, classes, most, rng), distances.reader(backend, None)
    title = f"{distances.metric} distance{scaled_note(*scaled)}"
    if is_tsne:
        xy, title = tsne_map(reader, rows, rng), f"t-SNE of {title}"
        (ax := ax or axes_for_dots(classes)).set(xticks=[], yticks=[])
    elif reads_places(distances.metric):
        points = to_host(reader.space.rows(reader.backend.asarray(rows)).points)
        xy = _on_a_map(ax := ax or axes_for_dots(classes), to_degrees(points))
    else:
        found = leading_coordinates(reader, rows, rng)
        xy, name = found.values, "PC" if found.are_components else "coordinate "
        x, y = (f"{name}{i + 1} ({share:.0%})" for i, share in enumerate(found.shares))
        (ax := ax or axes_for_dots(classes)).set(xlabel=x, ylabel=y)
    is_placed = ~np.isnan(xy[:, 0])
    draw_dots(ax, xy[is_placed], rows[is_placed], classes)
    ax.set_title(f"{title}\n{_note(is_placed, distances.n)}".strip())
    return ax


def _pictured_distances(
    table: TableLike | Dissimilarity,
    labels: Labels | None,
    metric: MetricLike | None,
    standardize: Standardize | None,
    backend: BackendName | None,
) -> tuple[Dissimilarity, Scaled]:
    """`distances_for` a picture, in which numbers with missing values are compared pairwise."""
    if not isinstance(labels, Fit):
        found = for_a_picture(table, metric, standardize or False, backend)
        return found, Scaled.of(found)
    is_open = standardize is None and metric is None and not isinstance(table, Dissimilarity)
    if isinstance(labels, Mixture) and not labels.standardized and is_open:
        # A mixture follows each column's spread, even if it was not scaled.
        standardize = True
    return distances_for(table, labels, metric, standardize, sample_weight=None, backend=backend)


def _on_a_map(ax: Axes, places: np.ndarray) -> np.ndarray:
    """Longitudes and latitudes, on axes with north up and true shapes at the middle latitude."""
    latitude, longitude = places.T
    # Places on both sides of the date line stay together, if that halves the map.
    eastward = np.where(longitude < 0, longitude + 360, longitude)
    if np.ptp(eastward) < np.ptp(longitude) / 2 and np.ptp(longitude) > 180:
        longitude = eastward if np.median(eastward) < 180 else eastward - 360
        ax.xaxis.set_major_formatter(lambda x, _: Formatter.fix_minus(f"{180 - (180 - x) % 360:g}"))
    middle = min(abs(latitude.min() + latitude.max()) / 2, MOST_STRETCHED_LATITUDE)
    ax.set_aspect(1 / np.cos(np.radians(middle)), adjustable="datalim")
    ax.set(xlabel="longitude", ylabel="latitude")
    return np.column_stack([longitude, latitude])


def _chosen_columns(table: Any, columns: Sequence[Hashable]) -> tuple[Table, list[int]]:
    listed = [columns] if np.isscalar(columns) else list(columns)
    if len(listed) not in (1, 2):
        raise ValueError(f"columns names the two columns to draw, not {len(listed)}.")
    # Of a frame only these are read, so the others may hold anything.
    data = with_text_checked(read_unchecked(table, {name: Column(name) for name in listed}))
    names = [column.name for column in data.columns]
    if absent := [name for name in listed if name not in names]:
        raise ValueError(f"The table has no column {absent[0]!r}.")
    return data, [names.index(name) for name in listed]


def _on_columns(
    table: Table,
    chosen: list[int],
    labels: Labels | None,
    most: int,
    ax: Axes | None,
    rng: np.random.Generator,
) -> Axes:
    n = table.shape[0]
    classes = one_labelling(labels, n, table.rows)
    drawn = drawn_rows(n, classes, most, rng)
    xy = rows_on_host(without_infinity(table), drawn)[:, chosen]
    is_whole = ~np.isnan(xy).any(axis=1)
    xy, ax = xy[is_whole], ax or axes_for_dots(classes)
    if len(chosen) == 1:
        xy = np.column_stack([xy, rng.random(len(xy))])
        ax.set_yticks([])
    for i, j in enumerate(chosen):
        axis, column = (ax.xaxis, ax.yaxis)[i], table.columns[j]
        xy[:, i] = _on_axis(axis, column, xy[:, i], rng)
        if (isinstance(labels, Fit) and column.name in labels.logged) or is_skewed(
            xy[:, i], column
        ):
            _in_logarithms((ax.set_xscale, ax.set_yscale)[i], xy[:, i])
        axis.set_label_text(short_label(column.name), **PLAIN_TEXT)
    draw_dots(ax, xy, drawn[is_whole], classes)
    ax.set_title(_note(is_whole, n))
    return ax


def _in_logarithms(set_scale: Any, values: np.ndarray) -> None:
    """Any zeros are at the end of a short straight part of the axis."""
    if (values > 0).all():
        set_scale("log")
    elif (values > 0).any():
        set_scale("symlog", linthresh=low_value(values), linscale=0.5)


def _note(is_placed: np.ndarray, n: int) -> str:
    lacking = np.count_nonzero(~is_placed)
    left_out = f"{lacking:,} left out for missing values" if lacking else ""
    return "; ".join(filter(None, (sample_note(len(is_placed), n), left_out)))


def _on_axis(axis: Any, column: Column, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The values' places, with the ticks that their kind of column needs."""
    if column.kind == "date":
        axis.set_major_locator(locator := AutoDateLocator())
        axis.set_major_formatter(ConciseDateFormatter(locator))
        return np.asarray(date2num(column.by_own_clock(values)))
    if not (levels := (False, True) if column.kind == "boolean" else column.levels):
        return values
    ticks = range(0, len(levels), -(-len(levels) // MOST_TICKS))
    turned = {"rotation": 30, "ha": "right"} if axis.axis_name == "x" and len(levels) > 3 else {}
    axis.set_ticks(ticks, [short_label(levels[i]) for i in ticks], **turned, **PLAIN_TEXT)
    return values + JITTER * (rng.random(len(values)) - 0.5)
