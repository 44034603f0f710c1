"""A t-SNE map under any distance. We find each row's neighbours, and scikit-learn does the rest."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from arrayclust.backend.arrays import to_host
from arrayclust.distance.reader import Reader, bands
from arrayclust.projection.coordinates import leading_coordinates

# About how many neighbours each row keeps near it. scikit-learn reads three times as many.
PERPLEXITY = 30
# Half of scikit-learn's default. Later steps only move the groups further apart.
TSNE_STEPS = 500
# The spread of the starting places, as in scikit-learn.
START_SPREAD = 1e-4


def tsne_map(reader: Reader, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(rows, 2) places. A row that has no distance to any other is NaN."""
    try:
        from scipy.sparse import csr_matrix
        from sklearn.manifold import TSNE
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "layout='tsne' needs scikit-learn: pip install scikit-learn, or the extra 'sklearn'.",
            name=error.name,
        ) from error

    # Starting from the leading coordinates keeps alike groups near (Kobak and Berens 2019).
    sample = _among(reader, rows)
    places = leading_coordinates(sample, np.arange(len(rows)), rng).values
    placed = np.flatnonzero(~np.isnan(places[:, 0]))
    if (n := len(placed)) < 3 or not (reach := np.abs(places[placed]).max()):
        return places
    # The noise parts copies of a row, and rows on one line, which no step would.
    start = START_SPREAD * (places[placed] / reach + rng.normal(0, 0.01, (n, 2)))
    perplexity = min(PERPLEXITY, max((n - 1) // 6, 1))
    # The row itself is one of them.
    count = min(3 * perplexity + 2, n)
    index, distances = _nearest(_among(sample, placed), count)
    graph = csr_matrix((distances.ravel(), index.ravel(), count * np.arange(n + 1)), (n, n))
    tsne = TSNE(perplexity=perplexity, max_iter=TSNE_STEPS, metric="precomputed", init=start)
    # Threads would add their sums in any order, and on a busy machine stall at every step.
    with threadpool_limits(1, "openmp"):
        places[placed] = tsne.fit_transform(graph)
    return places


def _among(reader: Reader, rows: np.ndarray) -> Reader:
    return replace(reader, space=reader.space.rows(reader.backend.asarray(rows)))


def _nearest(reader: Reader, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest rows in order, and their distances as shares of the farthest one's.

    t-SNE fits a scale to each row, so the shares change nothing, but they fit its float32.
    """
    space, n = reader.space, reader.space.points.shape[0]
    index, values = np.empty((n, count), np.int64), np.empty((n, count))
    for part, band in bands(space, space.points, reader.backend):
        band = to_host(band)
        np.fill_diagonal(band[:, part], 0)
        # Pairs with no distance are NaN, which sorts last.
        near = np.argpartition(band, count - 1, axis=1)[:, :count]
        index[part] = np.take_along_axis(near, np.take_along_axis(band, near, 1).argsort(1), 1)
        values[part] = np.take_along_axis(band, index[part], 1)
    farthest = np.nanmax(values, axis=1, keepdims=True)
    shares = (values / np.where(farthest > 0, farthest, 1)) ** space.power
    return index, np.nan_to_num(shares, nan=2.0)
