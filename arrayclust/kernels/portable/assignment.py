"""The K-means step."""

from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, filled, indices, spans
from arrayclust.backend.memory import tile_cells
from arrayclust.kernels.measures import Squares
from arrayclust.kernels.operands import Tally
from arrayclust.kernels.portable.search import distances


def assign(
    x: Array, weight: Array | None, centres: Array, labels: Array = None, out: Array = None
) -> Tally:
    """Write each row's nearest centre to `labels` (the first wins a tie), and tally the groups.

    `out`, of shape (n, 2), gets the squared distance to that centre, and a lower bound on that to
    any other.
    """
    xp, (k, d) = array_namespace(x), centres.shape
    count, first, second = filled(k, 0.0, x), filled((k, d), 0.0, x), filled((k, d), 0.0, x)
    for rows in spans(x.shape[0], max(tile_cells(x) // max(k, d), 64)):
        squares = distances(Squares(d), centres, x[rows, :])
        nearest = xp.argmin(squares, axis=0)
        if labels is not None:
            labels[rows] = nearest
        own = indices(k, x)[:, None] == nearest
        if out is not None:
            out[rows, 0] = xp.min(squares, axis=0)
            out[rows, 1] = xp.min(xp.where(own, xp.inf, squares), axis=0)
        share = xp.astype(own, xp.float64) if weight is None else xp.where(own, weight[rows], 0.0)
        diff = x[rows, :] - xp.take(centres, nearest, axis=0)
        count += xp.sum(share, axis=1)
        first += share @ diff
        second += share @ (diff * diff)
    return Tally(count, first, second)
