"""Sums of a measure that adds up over the columns, from sorted columns and with no pairs."""

from typing import NamedTuple

from arrayclust.backend.arrays import Array, Segments, filled, indices, put, run_starts, spans
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.namespace import array_namespace
from arrayclust.kernels.operands import SortedColumns


class _Ladder(NamedTuple):
    """One column, with its rows in ascending order."""

    source: Array
    weight: Array
    # Where each run of equal values begins and ends, and the gaps between the runs' values.
    ends: Array
    gaps: Array
    # Each row's run, with the rows in the order of their targets.
    place: Array


def column_sums(
    columns: SortedColumns, weight: Array, source: Array, target: Array, out: Array
) -> None:
    """Write to out[s, t] the weighted sum of the measure, over pairs from source s and target t.

    `source` and `target` number each row's group. A row whose source is -1 is in no source.
    """
    xp, n, order = array_namespace(out), weight.shape[0], array_namespace(out).argsort(target)
    by_target, ladders = Segments(target[order]), []
    for k in range(columns.order.shape[0]):
        rows, values = columns.order[k, :], columns.values[k, :]
        distinct = values[starts := run_starts(values)]
        ends = xp.concat([xp.nonzero(starts)[0], filled(1, n, rows)])
        put(place := xp.empty_like(rows), rows, xp.searchsorted(distinct, values))
        gaps = distinct[1:] - distinct[:-1]
        ladders.append(_Ladder(source[rows], weight[rows], ends, gaps, place=place[order]))
    out[...] = 0.0
    for some in spans(out.shape[0], 4 * tile_cells(out) // n):
        sums = filled((some.stop - some.start, n), 0.0, out)
        for k, ladder in enumerate(ladders):
            # Each source's weight below each distinct value, and above it.
            own = xp.where(
                ladder.source == indices(out.shape[0], out)[some, None], ladder.weight, 0.0
            )
            below = xp.take(_running(own), ladder.ends[:-1], axis=1)
            above = xp.take(_running(own, backwards=True), ladder.ends[1:], axis=1)
            if not columns.is_level[k]:
                # A gap counts once for each row beyond it. No term is negative, so none cancel.
                below = _running(ladder.gaps * below[:, 1:])
                above = _running(ladder.gaps * above[:, :-1], backwards=True)
            sums += xp.take((below + above) * float(columns.weight[k]), ladder.place, axis=1)
        sums = by_target.reduce(sums * weight[order], xp.add, axis=1)
        put(out[some, :], by_target.keys, sums / columns.total, axis=1)


def _running(x: Array, *, backwards: bool = False) -> Array:
    """Along each row, the sums before each place; or if `backwards`, from each place on."""
    xp = array_namespace(x)
    terms = filled((x.shape[0], 1), 0.0, x), xp.flip(x, axis=1) if backwards else x
    sums = xp.cumulative_sum(xp.concat(terms, axis=1), axis=1)
    return xp.flip(sums, axis=1) if backwards else sums
