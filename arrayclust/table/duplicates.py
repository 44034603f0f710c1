"""Finding identical rows."""

from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, counting, indices, lexical_order, put, run_starts


def first_copies(rows: Array) -> Array:
    """For each row, the first row identical to it. NaN equals NaN.

    Groups are split one column at a time and rows left alone drop out, so measured data is
    usually done after one sort.
    """
    xp = array_namespace(rows)
    first = active = indices(rows.shape[0], rows)
    first, group = first + 0, first * 0
    for j in range(rows.shape[1]):
        values = rows[:, j][active]
        values = xp.where(xp.isnan(values), xp.inf, values)
        if not xp.any(run_starts(values) & ~run_starts(group)):
            continue
        order = lexical_order(group, values)
        starts = run_starts(group[order]) | run_starts(values[order])
        alone = starts & xp.concat([starts[1:], starts[:1]])
        active, group = active[order][~alone], counting(starts)[~alone]
        if not active.shape[0]:
            return first
    starts = run_starts(group)
    put(first, active, active[starts][counting(starts)])
    return first
