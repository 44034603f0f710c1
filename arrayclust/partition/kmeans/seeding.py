"""k-means++ starts (Arthur and Vassilvitskii 2007). The random numbers come from the host."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from arrayclust.backend.arrays import Array, filled, indices, spans, to_host, together_on_host
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.row_tiles import widened
from arrayclust.backend.selection import backend_of
from arrayclust.common.threads import side_by_side
from arrayclust.distance.space import Space
from arrayclust.distance.tiles import is_wide, tiles_of
from arrayclust.kernels.interface import Primitives
from arrayclust.kernels.measures import Squares
from arrayclust.kernels.work import pair_work
from arrayclust.partition.kmeans.passes import FEWEST_THREADED_CELLS, KMeansRows, bounds
from arrayclust.table.sampling import Drawn, even_sample, stratified_sample

SEEDING_ROWS = 30_000
ROWS_PER_CENTRE = 30
# The rough clustering behind a sample has this many centres more than are asked for.
SPARE_CENTRES = 8
ROUGH_ROWS = 2000
MOST_TOGETHER = 10


def _picks(odds: Array, draws: Array) -> Array:
    """For each line of `odds`, the places that its `draws` from 0 to 1 fall on."""
    xp = array_namespace(odds)
    ends = xp.cumulative_sum(odds, axis=1)
    lines = zip(ends, draws * ends[:, -1:], strict=True)
    found = xp.stack([xp.searchsorted(*line, side="right") for line in lines])
    return xp.minimum(found, odds.shape[1] - 1)


def _tries(k: int) -> int:
    return 2 + int(math.log(k))


def seeding_work(n: int, d: int, k: int) -> int:
    """The arithmetic of one start."""
    return pair_work(min(n, max(SEEDING_ROWS, ROWS_PER_CENTRE * k)) * k * _tries(k), d)


def seeding_rows(
    rows: KMeansRows, k: int, rng: np.random.Generator, host_kernels: Primitives
) -> tuple[np.ndarray, np.ndarray]:
    """All the rows and their weights, or a weighted sample that stands for them."""
    n, count = rows.x.shape[0], max(SEEDING_ROWS, ROWS_PER_CENTRE * k)
    if n <= count:
        return to_host(rows.x), np.ones(n) if rows.weight is None else to_host(rows.weight)
    return sample_by_centres(rows, k, count, rng, host_kernels)[:2]


def sample_by_centres(
    rows: KMeansRows,
    k: int,
    count: int,
    rng: np.random.Generator,
    host_kernels: Primitives,
    view: Callable[[Array], Array] = lambda x: x,
) -> Drawn:
    """A sample stratified by rough centres for k groups, in this `view` of the rows."""
    x, weight, _ = even_sample(rows.x, rows.weight, max(ROUGH_ROWS, 4 * k), rng)
    x = view(widened(x))
    size = k + SPARE_CENTRES
    (centres,) = many_starts(x, weight, size, count=1, rng=rng, kernels=host_kernels, table=rows)
    # One Lloyd step, because distances from single rows would make ordinary rows look remote.
    tally = host_kernels.assign(x, weight, centres)
    centres = centres + tally.first / np.where(tally.count > 0, tally.count, 1)[:, None]
    squares = bounds(host_kernels, centres, x)[1][:, 0]
    # The median, because one outlier would set the mean.
    typical = float(np.quantile(squares, 0.5, weights=weight, method="inverted_cdf"))
    locate = partial(_locate, rows.kernels, centres, typical or squares.max() or 1.0, view)
    return stratified_sample(rows.x, rows.weight, locate, groups=len(centres), count=count, rng=rng)


def _locate(
    kernels: Primitives,
    centres: np.ndarray,
    typical: float,
    view: Callable[[Array], Array],
    x: Array,
) -> tuple[np.ndarray, np.ndarray]:
    labels, out = bounds(kernels, centres, view(x))
    labels, squares = together_on_host(labels, out[:, 0])
    return labels.astype(np.int64), squares / typical


def plus_plus(
    x: np.ndarray, weight: np.ndarray, k: int, rng: np.random.Generator, kernels: Primitives
) -> np.ndarray:
    """k centres, each the best of a few rows drawn by squared distance from those so far."""
    return many_starts(x, weight, k, count=1, rng=rng, kernels=kernels)[0]


def many_starts(
    x: np.ndarray,
    weight: np.ndarray,
    k: int,
    count: int,
    rng: np.random.Generator,
    kernels: Primitives,
    table: KMeansRows | None = None,
) -> list[np.ndarray]:
    """`count` of `plus_plus`. Wide or few rows are read once for several starts, to one effect.

    If x is a sample of a `table` on a GPU, a large job runs there.
    """
    points, tries, most = x, _tries(k), min(count, MOST_TOGETHER)
    work = pair_work(len(x) * tries * most, x.shape[1])
    if table is not None and work >= table.kernels.TRAITS.least_seeding_work:
        points, kernels = backend_of(table.x).asarray(x), table.kernels
    xp, place = array_namespace(points), backend_of(points).asarray
    space, weight = Space(points, Squares(x.shape[1])), place(weight)
    is_small = x.size < FEWEST_THREADED_CELLS and count > 1
    tile_at, together = tiles_of(space, kernels, 1.0), is_wide(space) or points is not x or is_small

    def seeded(draws: np.ndarray) -> np.ndarray:
        starts, draws = len(draws), place(draws)
        chosen, each = filled((k, starts), 0, points), indices(starts, points)
        nearest = filled((starts, len(x)), math.inf, points)
        for step in range(k):
            own = draws[:, 1 + (step - 1) * tries :][:, :tries] if step else draws[:, :1]
            odds = weight * nearest if step else xp.broadcast_to(weight, nearest.shape)
            candidates = _picks(odds, own)
            if together:
                squares = tile_at(candidates.ravel(), slice(None))
            else:
                # Numba's kernels are quickest with the many rows first.
                squares = np.ascontiguousarray(tile_at(slice(None), candidates.ravel()).T)
            squares = squares.reshape(*own.shape, -1)
            xp.minimum(squares, nearest[:, None], out=squares)
            best = xp.argmin((squares.reshape(own.size, -1) @ weight).reshape(own.shape), axis=1)
            chosen[step], nearest = candidates[each, best], squares[each, best]
        return widened(x[to_host(chosen).T])

    draws = rng.random((count, 1 + (k - 1) * tries))
    groups = [draws[some] for some in spans(count, most if together else 1)]
    return list(np.concatenate(side_by_side(seeded, groups, 1 if together else None)))
