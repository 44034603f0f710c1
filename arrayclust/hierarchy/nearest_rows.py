"""The nearest row of a table to each new row, by the searches that build trees."""

from collections.abc import Callable
from dataclasses import replace

from arrayclust.backend.arrays import Array, filled, first_true, indices, put, spans
from arrayclust.backend.progress import progress_bar
from arrayclust.backend.selection import Backend
from arrayclust.distance.dissimilarity import band_height
from arrayclust.distance.space import Coder, Space
from arrayclust.hierarchy.clusters import Forest
from arrayclust.hierarchy.linkages import LINKAGES
from arrayclust.hierarchy.start import arrange
from arrayclust.kernels import pair_work, primitives
from arrayclust.kernels.measures import PartialGower
from arrayclust.table.duplicates import first_copies

# With fewer rows than this on either side, setting a search up costs more than all the distances.
FEWEST_SEARCHED = 1000

Advance = Callable[[int], object]


def nearest_rows(
    old: Space, new: Space, coder: Coder, backend: Backend, progress: bool | None
) -> tuple[Array, Array]:
    """For each new row: the nearest old row, and the value of the measure between them.

    Of equally near rows the earliest wins, unless the new row is itself one of them.
    """
    xp, n, m = backend.xp, old.points.shape[0], new.points.shape[0]
    index, value = filled(m, 0, new.points), filled(m, 0.0, new.points)
    has_missing = isinstance(new.measure, PartialGower)
    with progress_bar("predict", m, progress) as advance:
        # New rows are among the points that a search passes, so they come no more than n at a time.
        for part in spans(m, n if n >= FEWEST_SEARCHED else m):
            some = replace(new, points=new.points[part, :])
            both = replace(new, points=xp.concat([old.points, some.points]))
            if min(n, some.points.shape[0]) < FEWEST_SEARCHED or coder.undefined_pair(both):
                rows, values = _by_bands(old, some, backend, advance)
            else:
                rows, values = _by_search(both, n, backend, advance)
            if has_missing:
                # Rows that differ only in what is missing are 0 apart, yet may be in two groups.
                own = first_copies(both.points)[n:]
                rows, values = xp.where(own < n, own, rows), xp.where(own < n, 0.0, values)
            index[part], value[part] = rows, values
    if at := first_true(xp.isinf(value)):
        raise ValueError(
            f"New row {at[0]} has no distance to any row of the table: they share no column, or it "
            "is far too large. Fill its missing values, or check its units."
        )
    return index, value


def _by_bands(old: Space, new: Space, backend: Backend, advance: Advance) -> tuple[Array, Array]:
    xp, n, m = backend.xp, old.points.shape[0], new.points.shape[0]
    run = primitives(backend, pair_work(m * n // 4, new.measure.width))
    index, value = filled(m, 0, new.points), filled(m, 0.0, new.points)
    for rows in spans(m, band_height(old.points)):
        band = run.distances(new.measure, new.points[rows, :], old.points)
        if isinstance(new.measure, PartialGower):
            band = xp.where(xp.isnan(band), xp.inf, band)
        index[rows], value[rows] = xp.argmin(band, axis=1), xp.min(band, axis=1)
        advance(rows.stop - rows.start)
    return index, value


def _by_search(both: Space, n: int, backend: Backend, advance: Advance) -> tuple[Array, Array]:
    """`both` holds the n old rows and then the new ones.

    As in single linkage, each row of one cluster looks for its nearest row outside: here the
    cluster is all the new rows.
    """
    xp, total = backend.xp, both.points.shape[0]
    start = arrange(both, filled(total, 1.0, both.points), backend, True, None)
    forest, is_new = Forest(start, LINKAGES["single"]), start.rank >= n
    forest.gauge.label[...] = xp.where(is_new, total, indices(total, is_new))
    queries = xp.nonzero(is_new)[0]
    index, value = filled(total - n, 0, queries), filled(total - n, 0.0, queries)
    for part in spans(total - n, forest.batch_size()):
        found, values = forest.nearest(queries[part])
        put(index, start.rank[queries[part]] - n, start.rank[found])
        put(value, start.rank[queries[part]] - n, values)
        advance(part.stop - part.start)
    return index, value
