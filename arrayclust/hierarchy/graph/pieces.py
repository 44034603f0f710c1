"""Joining the pieces of a graph, so that its tree has one root."""

import numpy as np

from arrayclust.backend.arrays import run_starts, together_on_host
from arrayclust.backend.selection import Backend
from arrayclust.common.progress import progress_bar
from arrayclust.distance.reader import bands
from arrayclust.distance.space import Space
from arrayclust.hierarchy.graph.edges import Edges

# Every two pieces get an edge, so this many get half a million.
MOST_PIECES = 1000


def in_one_piece(
    edges: Edges, space: Space, backend: Backend, progress: bool | None
) -> tuple[Edges, int]:
    """With an edge between the closest rows of every two pieces; and the number of pieces."""
    piece = edges.spanned()[1]
    sizes = np.bincount(piece)
    if len(sizes) == 1:
        return edges, 1
    if len(sizes) > MOST_PIECES:
        raise ValueError(
            f"connectivity leaves the rows in {len(sizes):,} separate pieces, and at most "
            f"{MOST_PIECES:,} can be joined. Give each row more neighbours, or drop the rows that "
            f"have none ({np.count_nonzero(sizes == 1):,} of them)."
        )
    order, starts = np.argsort(piece, kind="stable"), np.cumsum(sizes) - sizes
    space = space.rows(backend.asarray(order))
    first, second = [edges.lower], [edges.higher]
    with progress_bar("joining pieces", int(starts @ sizes), progress) as advance:
        for start, size in zip(starts[1:].tolist(), sizes[1:].tolist(), strict=True):
            # For each row of an earlier piece, the nearest row of this one.
            nearest, least = np.zeros(start, np.int64), np.full(start, np.inf)
            own = space.rows(backend.asarray(np.arange(start, start + size)))
            for some, band in bands(own, space.points[:start, :], backend):
                found = backend.xp.argmin(band, axis=0), backend.xp.min(band, axis=0)
                at, value = together_on_host(*found)
                np.copyto(nearest, at + some.start, where=value < least, casting="unsafe")
                least = np.minimum(least, value)
                advance(start * (some.stop - some.start))
            theirs = piece[order[:start]]
            lowest = np.minimum.reduceat(least, starts[: theirs[-1] + 1])
            tied = np.flatnonzero(least == lowest[theirs])
            tied = tied[np.lexsort((nearest[tied], theirs[tied]))]
            closest = tied[run_starts(theirs[tied])]
            first.append(order[closest])
            second.append(order[start + nearest[closest]])
    return Edges.between(edges.n, np.concatenate(first), np.concatenate(second)), len(sizes)
