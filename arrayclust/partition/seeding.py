"""k-means++ starts (Arthur and Vassilvitskii 2007), drawn on the host."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from arrayclust.backend.arrays import Array, spans, to_host, together_on_host
from arrayclust.backend.selection import backend_of
from arrayclust.distance.space import Space
from arrayclust.distance.tiles import is_wide, tiles_of
from arrayclust.kernels.interface import Primitives
from arrayclust.kernels.measures import Squares
from arrayclust.kernels.work import pair_work
from arrayclust.partition.passes import Rows, bounds
from arrayclust.table.sampling import Drawn, even_sample, stratified_sample

SEEDING_ROWS = 30_000
ROWS_PER_CENTRE = 30
# The rough clustering behind a sample has this many centres more than are asked for.
SPARE_CENTRES = 8
ROUGH_ROWS = 2000
MOST_TOGETHER = 10


def _pick(odds: np.ndarray, draws: np.ndarray) -> np.ndarray:
    ends = np.cumsum(odds)
    return np.searchsorted(ends, draws * ends[-1], "right").clip(max=len(odds) - 1)


def _tries(k: int) -> int:
    return 2 + int(math.log(k))


def seeding_work(n: int, d: int, k: int) -> int:
    """The arithmetic of one start."""
    return pair_work(min(n, max(SEEDING_ROWS, ROWS_PER_CENTRE * k)) * k * _tries(k), d)


def seeding_rows(
    rows: Rows, k: int, rng: np.random.Generator, host_kernels: Primitives
) -> tuple[np.ndarray, np.ndarray]:
    """All the rows and their weights, or a weighted sample that stands for them."""
    n, count = rows.x.shape[0], max(SEEDING_ROWS, ROWS_PER_CENTRE * k)
    if n <= count:
        return to_host(rows.x), np.ones(n) if rows.weight is None else to_host(rows.weight)
    return sample_by_centres(rows, k, count, rng, host_kernels)[:2]


def sample_by_centres(
    rows: Rows,
    k: int,
    count: int,
    rng: np.random.Generator,
    host_kernels: Primitives,
    spread: np.ndarray | None = None,
) -> Drawn:
    """A sample stratified by rough centres for k groups, with the columns divided by `spread`."""
    x, weight, _ = even_sample(rows.x, rows.weight, max(ROUGH_ROWS, 4 * k), rng)
    x = x if spread is None else x / spread
    centres = plus_plus(x, weight, k + SPARE_CENTRES, rng, host_kernels)
    # One Lloyd step, because distances from single rows would make ordinary rows look remote.
    tally = host_kernels.assign(x, weight, centres)
    centres = centres + tally.first / np.where(tally.count > 0, tally.count, 1)[:, None]
    squares = bounds(host_kernels, centres, x)[1][:, 0]
    # The median, because one outlier would set the mean.
    typical = float(np.quantile(squares, 0.5, weights=weight, method="inverted_cdf"))
    locate = partial(_locate, rows.kernels, centres, typical or squares.max() or 1.0, spread)
    return stratified_sample(rows.x, rows.weight, locate, len(centres), count, rng)


def _locate(
    kernels: Primitives, centres: np.ndarray, typical: float, spread: np.ndarray | None, x: Array
) -> tuple[np.ndarray, np.ndarray]:
    labels, out = bounds(
        kernels, centres, x if spread is None else x / backend_of(x).asarray(spread)
    )
    labels, squares = together_on_host(labels, out[:, 0])
    return labels.astype(np.int64), squares / typical


def plus_plus(
    x: np.ndarray, weight: np.ndarray, k: int, rng: np.random.Generator, kernels: Primitives
) -> np.ndarray:
    """k centres, each the best of a few rows drawn by squared distance from those so far."""
    return next(many_starts(x, weight, k, 1, rng, kernels))


def many_starts(
    x: np.ndarray,
    weight: np.ndarray,
    k: int,
    count: int,
    rng: np.random.Generator,
    kernels: Primitives,
) -> Iterator[np.ndarray]:
    """`count` of `plus_plus`. Wide rows are read once for several starts, to the same effect."""
    space, tries = Space(x, Squares(x.shape[1])), _tries(k)
    tile_at = tiles_of(space, kernels, 1.0)
    for some in spans(count, MOST_TOGETHER if is_wide(space) else 1):
        draws = rng.random((some.stop - some.start, 1 + (k - 1) * tries))
        chosen, each = np.empty((k, len(draws)), dtype=np.int64), np.arange(len(draws))
        nearest = np.full((len(draws), len(x)), np.inf)
        for step in range(k):
            own = draws[:, 1 + (step - 1) * tries :][:, :tries] if step else draws[:, :1]
            odds = weight * nearest if step else [weight] * len(draws)
            candidates = np.array(list(map(_pick, odds, own)))
            if is_wide(space):
                squares = tile_at(candidates.ravel(), slice(None))
            else:
                # The kernels are quickest with the many rows first.
                squares = tile_at(slice(None), candidates.ravel()).T
            squares = np.minimum(squares.reshape(*own.shape, -1), nearest[:, None], order="C")
            best = np.argmin(squares @ weight, axis=1)
            chosen[step], nearest = candidates[each, best], squares[each, best]
        yield from x[chosen.T]
