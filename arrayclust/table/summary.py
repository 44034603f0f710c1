"""Weighted counts, means and scatter, right at any offset and in one pass over tiles."""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, filled, spans, together_on_host, two_sum
from arrayclust.backend.memory import tile_cells


class Summary(NamedTuple):
    """The mean is `centre` + `residue`, the second being what rounding the first lost.

    `scatter` is the sum of squares about the mean: a matrix, or only its diagonal.
    """

    count: Array
    centre: Array
    residue: Array
    scatter: Array

    def on_host(self) -> "Summary":
        return Summary(*together_on_host(*self))


def outer_like(a: Array, b: Array, full: bool) -> Array:
    """The products of the last axes: all of them, or only the diagonal."""
    return a[..., None] * b[..., None, :] if full else a * b


def summarise(x: Array, weight: Array | None, *, full: bool, chosen: Array = None) -> Summary:
    """Summarise the rows of x, or those that the mask `chosen` picks: at least one."""
    xp = array_namespace(x)

    def tiles() -> Iterator[Summary]:
        for rows in spans(x.shape[0], max(tile_cells(x) // x.shape[1], 512)):
            tile, w = x[rows, :], None if weight is None else weight[rows]
            if chosen is not None:
                kept = xp.nonzero(chosen[rows])[0]
                tile, w = xp.take(tile, kept, axis=0), None if w is None else w[kept]
            if tile.shape[0]:
                yield _of_tile(tile, w, full)

    with np.errstate(over="ignore", invalid="ignore"):
        return reduce(joined, tiles())


def _of_tile(tile: Array, weight: Array | None, full: bool) -> Summary:
    xp = array_namespace(tile)
    w = filled(tile.shape[0], 1.0, tile) if weight is None else weight
    count, start = xp.sum(w), tile[0, :]
    gap = tile - start
    shift = w @ gap / count
    gap -= shift
    weighted = gap if weight is None else gap * w[:, None]
    return Summary(count, *two_sum(start, shift), weighted.T @ gap if full else w @ (gap * gap))


def joined(a: Summary, b: Summary) -> Summary:
    """The summary of two sets of rows together (Chan, Golub and LeVeque 1983)."""
    count = a.count + b.count
    apart = (b.centre - a.centre) + (b.residue - a.residue)
    step = apart * (b.count / count)
    between = outer_like(apart, apart, a.scatter.ndim == 2) * (a.count * (b.count / count))
    return Summary(count, *two_sum(a.centre, a.residue + step), a.scatter + b.scatter + between)
