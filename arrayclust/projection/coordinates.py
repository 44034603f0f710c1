"""Two coordinates for each row that keep its distances well, for pictures."""

from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import to_host
from arrayclust.distance.reader import Reader, bands
from arrayclust.kernels.measures import Squares
from arrayclust.projection.pca import pca, with_fixed_signs

# Classical scaling is fitted to at most this many rows. The others are placed by their distances
# to those (Gower 1968).
LANDMARKS = 1000


class Coordinates(NamedTuple):
    """(rows, 2) `values`, each axis's share of the scatter, and whether they are components."""

    values: np.ndarray
    shares: np.ndarray
    are_components: bool


def leading_coordinates(reader: Reader, rows: np.ndarray, rng: np.random.Generator) -> Coordinates:
    """For these rows. The axes are fitted to the whole table, or to an even sample of it.

    A row that has no distance to any other is NaN.
    """
    space, backend = reader.space, reader.backend
    n, d = space.points.shape
    some = space.rows(backend.asarray(rows))
    values, shares = np.zeros((len(rows), 2)), np.zeros(2)
    if type(space.measure) is Squares:
        if n > 1 and backend.xp.any(space.points != space.points[0, :]):
            axes = pca(space.points, k := min(n, d, 2), backend=None)
            values[:, :k], shares[:k] = to_host(axes.transform(some.points)), axes.shares
        # In the units of the table, or of its prepared rows.
        unit = 2.0 ** (space.exponent / (2 * space.power) / 2)
        return Coordinates(values * unit * unit, shares, True)
    chosen = np.sort(rng.choice(n, min(n, LANDMARKS), replace=False))
    landmarks = space.rows(backend.asarray(chosen))

    def squares(band: np.ndarray) -> np.ndarray:
        # A pair with no distance counts as one at the usual distance.
        return np.where(np.isnan(band), usual, (band / largest) ** (2 * space.power))

    among = np.vstack([to_host(band) for _, band in bands(landmarks, landmarks.points, backend)])
    np.fill_diagonal(among, np.nan)
    if not (is_placed := ~np.isnan(among).all(axis=1)).any():
        return Coordinates(values if n == 1 else values * np.nan, shares, False)
    landmarks = landmarks.rows(backend.asarray(np.flatnonzero(is_placed)))
    np.fill_diagonal(among := among[np.ix_(is_placed, is_placed)], 0)
    largest = np.nanmax(among) or 1.0
    usual = np.nanmean((among / largest) ** (2 * space.power))
    among = squares(among)
    means = among.mean(axis=0)
    variances, vectors = np.linalg.eigh((means + means[:, None] - means.mean() - among) / 2)
    kept = np.flatnonzero(variances > 1e-12 * variances[-1])[::-1][:2]
    vectors = with_fixed_signs(vectors[:, kept]) / np.sqrt(variances[kept])
    shares[: len(kept)] = variances[kept] / variances[variances > 0].sum()
    for part, band in bands(some, landmarks.points, backend):
        values[part, : len(kept)] = (means - squares(band := to_host(band))) @ vectors / 2
        values[part][np.isnan(band).all(axis=1)] = np.nan
    return Coordinates(values * space.to_distances(np.array([largest])), shares, False)
