"""The nearest row of a table to each new row, by the searches that build trees."""

from dataclasses import replace

from arrayclust.backend.arrays import Array, filled, first_true, indices, put, spans
from arrayclust.backend.selection import Backend
from arrayclust.common.progress import Advance, progress_bar
from arrayclust.distance.reader import Reader, bands
from arrayclust.distance.space import Space
from arrayclust.hierarchy.clusters.forest import Forest
from arrayclust.hierarchy.engine.plan import FEWEST_SEARCHED
from arrayclust.hierarchy.engine.row_order import arrange
from arrayclust.hierarchy.linkages import LINKAGES
from arrayclust.kernels.dispatch import has_kernels
from arrayclust.table.duplicates import first_copies


def nearest_rows(reader: Reader, new: Space, progress: bool | None) -> tuple[Array, Array]:
    """For each new row: the nearest old row, and the value of the measure between them.

    Of equally near rows the earliest wins, unless the new row is itself one of them.
    """
    old, backend = reader.space, reader.backend
    xp, n, m = backend.xp, old.points.shape[0], new.points.shape[0]
    index, value = filled(m, 0, new.points), filled(m, 0.0, new.points)
    # Under these measures a different row, maybe of another group, can be as near as an identical
    # one. The identical one must win, so that the table's own rows keep their labels.
    prefers_itself = hasattr(new.measure, "undefined") or not has_kernels(new.measure)
    with progress_bar("predict", m, progress) as advance:
        # A search scans the new rows too, so taking n at a time at most doubles its work.
        for part in spans(m, n if n >= FEWEST_SEARCHED else m):
            some = replace(new, points=new.points[part, :])
            both = replace(new, points=xp.concat([old.points, some.points]))
            is_small = min(n, some.points.shape[0]) < FEWEST_SEARCHED
            can_search = not is_small and has_kernels(new.measure) and reader.coder.is_regular(both)
            if not can_search or reader.coder.unshared(both):
                rows, values = _by_bands(old, some, backend, advance)
            else:
                rows, values = _by_search(both, n, backend, advance)
            if prefers_itself:
                own = first_copies(both.points)[n:]
                rows = xp.where(own < n, own, rows)
                values = xp.where((own < n) & xp.isinf(values), 0.0, values)
            index[part], value[part] = rows, values
    if at := first_true(xp.isinf(value)):
        raise ValueError(
            f"New row {at[0]} has no distance to any row of the table: they share no column, or it "
            "is far too large. Fill its missing values, or check its units."
        )
    return index, value


def _by_bands(old: Space, new: Space, backend: Backend, advance: Advance) -> tuple[Array, Array]:
    xp, m = backend.xp, new.points.shape[0]
    index, value = filled(m, 0, new.points), filled(m, 0.0, new.points)
    for rows, band in bands(new, old.points, backend):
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
    start = arrange(both, filled(total, 1.0, both.points), backend, as_points=True)
    forest, is_new = Forest(start, LINKAGES["single"]), start.rank >= n
    forest.terms.label[...] = xp.where(is_new, total, indices(total, is_new))
    queries = xp.nonzero(is_new)[0]
    index, value = filled(total - n, 0, queries), filled(total - n, 0.0, queries)
    for part in spans(total - n, forest.batch_size()):
        found, values = forest.nearest(queries[part])
        put(index, start.rank[queries[part]] - n, start.rank[found])
        put(value, start.rank[queries[part]] - n, values)
        advance(part.stop - part.start)
    return index, value
