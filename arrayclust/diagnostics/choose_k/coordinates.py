"""Rows under any distance as points on the host, on which the search for groups works."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import spans, to_host
from arrayclust.backend.selection import host
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.reader import Reader, bands
from arrayclust.distance.space import Space
from arrayclust.hierarchy.clusters.forest import Forest
from arrayclust.hierarchy.engine.row_order import arrange
from arrayclust.hierarchy.linkages import LINKAGES
from arrayclust.kernels import measures as m
from arrayclust.table.labels import as_categories
from arrayclust.table.table import Table, read_table

# More columns than this are replaced by their leading principal components.
MOST_AXES = 80
# Principal coordinates come from the distances to this many rows.
LANDMARK_ROWS = 300
# A distance that is not Euclidean has negative axes. Others under so many times their size only
# bend the rows.
BENT = 2
# From this many columns, rows of one length are much like any others.
FEWEST_FLAT = 8
# The table is read in parts of this many cells.
READ_CELLS = 2**22


class RowsAsPoints(NamedTuple):
    """`of(rows)` gives the points of those rows. They may be the table's own columns.

    They are `flat` if a single cloud would fill them, and not lie on a curved surface.
    """

    of: Callable[[np.ndarray], np.ndarray]
    are_columns: bool
    are_flat: bool

    def parts(self, rows: np.ndarray) -> list[np.ndarray]:
        """These rows, in parts that are small enough to read at once."""
        width = max(self.of(rows[:1]).shape[1], 1 if self.are_columns else LANDMARK_ROWS)
        return [rows[part] for part in spans(len(rows), READ_CELLS // width)]


def coordinates(reader: Reader, rng: np.random.Generator) -> RowsAsPoints:
    """The columns, if they are binary or the distance is a norm; else principal coordinates."""

    def points(rows: np.ndarray) -> Space:
        return space.rows(backend.asarray(rows))

    space, backend = reader.space, reader.backend
    measure, (n, d) = space.measure, space.points.shape
    if isinstance(measure, m.Gower) and measure.convex().all():
        weight = to_host(measure.weight)
        return RowsAsPoints(
            lambda rows: to_host(points(rows).points) * weight, are_columns=True, are_flat=True
        )
    is_binary = bool(backend.xp.all((space.points == 0) | (space.points == 1)))
    if isinstance(measure, m.Squares | m.Manhattan | m.Chebyshev | m.Minkowski) or is_binary:
        # Cosines put the rows on a sphere, whose curve shows in few columns.
        lengths = np.linalg.norm(to_host(space.points[:LANDMARK_ROWS, :]), axis=1)
        is_flat = d >= FEWEST_FLAT or bool(np.ptp(lengths) > 1e-6 * lengths.max())
        return RowsAsPoints(
            lambda rows: to_host(points(rows).points), are_columns=True, are_flat=is_flat
        )

    # Classical scaling of some rows places all the others too (de Silva and Tenenbaum 2004).
    marks = rng.permutation(n)[:LANDMARK_ROWS]

    def squares(rows: np.ndarray) -> np.ndarray:
        found = bands(points(rows), points(marks).points, backend)
        return np.concatenate([to_host(band) for _, band in found]) ** (2 * space.power)

    among = squares(marks)
    usual = among.mean(axis=0)
    values, axes = np.linalg.eigh((usual + usual[:, None] - usual.mean() - among) / 2)
    kept = np.flatnonzero(values > max(-BENT * values[0], 1e-9 * values[-1]))[-MOST_AXES:]
    axes = axes[:, kept] / np.sqrt(values[kept]) if len(kept) else 0 * axes[:, :1]
    return RowsAsPoints(
        lambda rows: (usual - squares(rows)) @ axes / 2, are_columns=False, are_flat=False
    )


def with_categories(distances: Dissimilarity) -> Table | None:
    """The coded columns of a Gower or Hamming distance, if some of them are categories."""
    if distances.types is None and distances.metric != "hamming":
        return None
    points = to_host(distances.reader(None, None).space.points)
    kinds = list(distances.types.values()) if distances.types else ["nominal"] * points.shape[1]
    is_category = np.isin(kinds, ["nominal", "symmetric", "asymmetric"])
    varies = np.fmin.reduce(points) < np.fmax.reduce(points)
    if not is_category[varies].any():
        return None
    table = read_table(points[:, varies])
    for j in np.flatnonzero(is_category[varies]).tolist():
        table = as_categories(table, j)
    return table


def leading_axes(x: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """About the first principal axes of centred rows, as columns (Halko et al. 2011)."""
    basis = x.T @ rng.normal(size=(len(x), min(2 * count, *x.shape)))
    for _ in range(2):
        basis = np.linalg.qr(x.T @ (x @ basis)).Q
    scores = x @ basis
    return basis @ np.linalg.eigh(scores.T @ scores).eigenvectors[:, -count:]


def neighbours(x: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest others and their distances, from the nearest on."""
    measure, n = m.Squares(x.shape[1]), len(x)
    start = arrange(Space(np.ascontiguousarray(x), measure), np.ones(n), host(), as_points=True)
    forest, back = Forest(start, LINKAGES["single"]), np.argsort(start.rank)
    found = start.kernels.nearest_several(measure, forest.points, forest.terms, np.arange(n), count)
    index, squares = (np.take_along_axis(each, np.argsort(found[1]), 1)[back] for each in found)
    return start.rank[index], np.sqrt(squares)
