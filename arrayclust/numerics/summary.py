"""Weighted counts, means and scatter, right at any offset and in one pass over tiles."""

from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import Array, filled, spans, together_on_host, two_sum
from arrayclust.backend.chunks import over_chunks
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.namespace import array_namespace


class Summary(NamedTuple):
    """The mean is `centre` + `residue`, the second being what rounding the first lost.

    `scatter` is the sum of squares about the mean: a matrix, or only its diagonal.
    """

    count: Array  # type: ignore[assignment]
    centre: Array
    residue: Array
    scatter: Array

    def on_host(self) -> "Summary":
        return Summary(*together_on_host(*self))


def outer_like(a: Array, b: Array, full: bool) -> Array:
    """The products of the last axes: all of them, or only the diagonal."""
    return a[..., None] * b[..., None, :] if full else a * b


def summarise(
    x: Array, weight: Array | None, *, full: bool, labels: Array | None = None, label: int = 0
) -> Summary:
    """Summarise the rows of x, or those that have this label: at least one."""
    parts = over_chunks(partial(_of_chunk, full, label), x, weight, labels)
    with np.errstate(over="ignore", invalid="ignore"):
        return reduce(joined, (part for part in parts if part is not None))


def _of_chunk(
    full: bool, label: int, x: Array, weight: Array | None, labels: Array
) -> Summary | None:
    xp, d, summary = array_namespace(x), x.shape[1], None
    # Joining two scatter matrices must cost little beside making one.
    fewest_rows = max(512, 2 * d) if full else 512
    for rows in spans(x.shape[0], max(tile_cells(x) // d, fewest_rows)):
        tile, w = x[rows, :], None if weight is None else weight[rows]
        if labels is not None:
            kept = xp.nonzero(labels[rows] == label)[0]
            tile, w = xp.take(tile, kept, axis=0), None if w is None else w[kept]
        if tile.shape[0]:
            own = _of_tile(tile, w, full)
            summary = own if summary is None else joined(summary, own)
    return summary


def _of_tile(tile: Array, weight: Array | None, full: bool) -> Summary:
    xp = array_namespace(tile)
    w = filled(tile.shape[0], 1.0, tile) if weight is None else weight
    count, start = xp.sum(w), tile[0, :]
    diff = tile - start
    shift = w @ diff / count
    diff -= shift
    weighted = diff if weight is None else diff * w[:, None]
    return Summary(count, *two_sum(start, shift), weighted.T @ diff if full else w @ (diff * diff))


def joined(a: Summary, b: Summary) -> Summary:
    """The summary of two sets of rows together (Chan, Golub and LeVeque 1983)."""
    count = a.count + b.count
    apart = (b.centre - a.centre) + (b.residue - a.residue)
    step = apart * (b.count / count)
    scatter = outer_like(apart, apart, a.scatter.ndim == 2)
    scatter *= a.count * (b.count / count)
    scatter += a.scatter
    scatter += b.scatter
    return Summary(count, *two_sum(a.centre, a.residue + step), scatter)
