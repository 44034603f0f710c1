"""The mixture pass over mixed rows: d numbers and then categories, with NaN for a missing cell.

The Gaussian part is the density of a row's observed numbers. Its moments are those of the row with
each missing number at its conditional mean, plus their conditional covariance (Ghahramani and
Jordan 1994). Categories are independent within a component (Hunt and Jorgensen 1999).
"""

import math
from typing import NamedTuple

from arrayclust.backend.arrays import Array, filled, indices, put, row_major, spans, to_host
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.namespace import array_namespace
from arrayclust.kernels.operands import Densities, Extras, Moments
from arrayclust.kernels.portable.mixture import add_sums, log_densities, no_sums


class Conditionals(NamedTuple):
    """What the missing numbers of a row need from each component, with precision matrix P.

    `spread` is 1 / sqrt(diag P): a column's standard deviation given all the others. `relief` is
    what a row's log density gains when that column alone is missing. In units of `spread`,
    `coupling` is P (unused for diagonal covariances) and `pull` is P (mean - centre).
    """

    spread: Array
    relief: Array
    coupling: Array
    pull: Array


class Holes(NamedTuple):
    """Up to m missing numbers in each of r rows: their (m, r) `columns`, and which are `real`."""

    columns: Array
    real: Array
    # (m, d, r): 1 where a real hole is in that column.
    marks: Array


def conditionals(densities: Densities, blur: Array | float = 0.0) -> Conditionals:
    xp, whiten, bias = array_namespace(densities.centre), densities.whiten, densities.bias
    if whiten.ndim == 4:
        spread = 1 / xp.linalg.vector_norm(whiten, axis=2)
        unit = whiten * spread[:, :, None, :]
        coupling, pull = unit.mT @ unit, (unit.mT @ bias[..., None])[..., 0]
    else:
        spread, coupling, pull = 1 / whiten, whiten, bias
    relief = xp.log(spread) + (math.log(2 * math.pi) + blur / spread / spread) / 2
    return Conditionals(spread, relief, coupling, pull)


def indicators(codes: Array, levels: int) -> Array:
    """(r, levels): 1 at each level that a row has. `codes` number the levels of all columns."""
    xp, r = array_namespace(codes), codes.shape[0]
    places = xp.astype(xp.where(xp.isnan(codes), float(levels), codes), xp.int64)
    places = xp.reshape(places + (levels + 1) * indices(r, codes)[:, None], (-1,))
    flat = filled(r * (levels + 1), 0.0, codes)
    put(flat, places, filled(places.shape[0], 1.0, codes))
    return xp.reshape(flat, (r, levels + 1))[:, :levels]


def holes_of(missing: Array, most: int) -> Holes:
    """From a (d, r) mask, of which no row has over `most`."""
    xp = array_namespace(missing)
    columns = xp.argsort(xp.astype(~missing, xp.int8), axis=0, stable=True)[:most, :]
    marks = (columns[:, None, :] == indices(missing.shape[0], missing)[:, None]) & missing
    return Holes(columns, xp.any(marks, axis=1), xp.astype(marks, xp.float64))


def completed(
    diff: Array, missing: Array, holes: Holes | None, given: Conditionals
) -> tuple[Array, Array, Array | None]:
    """(F, G, d, r) rows less centres, with conditional means where they are `missing`.

    Also gives what each row's log density gains, and with `holes` (that is, for full covariances)
    the (F, G, m, m, r) conditional covariances in units of `spread`.
    """
    xp, spread = array_namespace(diff), given.spread[..., None]
    gain = given.relief @ xp.astype(missing, xp.float64)
    if holes is None:
        return xp.where(missing, given.pull[..., None] * spread, diff), gain, None
    (fits, components, d, r), m = diff.shape, holes.columns.shape[0]
    diff, places = xp.where(missing, 0.0, diff), holes.columns[:, None, :] * d + holes.columns
    coupling = xp.reshape(given.coupling, (fits, components, d * d))
    block = xp.take(coupling, xp.reshape(places, (-1,)), axis=2)
    same = (indices(m, diff)[:, None] == indices(m, diff))[..., None]
    block = xp.where(
        holes.real[:, None, :] & holes.real,
        xp.reshape(block, (fits, components, m, m, r)),
        xp.astype(same, xp.float64),
    )
    # Gauss-Jordan elimination in place, which needs no pivoting for a positive definite matrix.
    for i in range(m):
        pivot, column = block[:, :, i, i, :] + 0.0, block[:, :, :, i, :] + 0.0
        gain -= xp.log(pivot) / 2
        block[:, :, :, i, :] = 0.0
        block[:, :, i, i, :] = 1.0
        row = block[:, :, i, :, :] / pivot[:, :, None, :]
        block -= column[:, :, :, None, :] * row[:, :, None, :, :]
        block[:, :, i, :, :] = row
    pull = xp.reshape(given.pull[..., None] - given.coupling @ (diff / spread), (-1, d * r))
    at_holes = xp.take(pull, xp.reshape(holes.columns * r + indices(r, diff), (-1,)), axis=1)
    means = xp.sum(block * xp.reshape(at_holes, (fits, components, 1, m, r)), axis=3)
    for i in range(m):
        diff += means[:, :, i : i + 1, :] * holes.marks[i, ...] * spread
    return diff, gain, block


def mixed_pass(
    x: Array,
    weight: Array | None,
    densities: Densities,
    extras: Extras,
    out: Array | None = None,
    moments: bool = True,
) -> tuple[Moments, Array]:
    """`mixture_pass` for mixed rows, and each component's (F, G, L + d) counts.

    Those are of the rows that have each level, and then of those that lack each number.
    """
    xp, (fits, components, d) = array_namespace(x), densities.centre.shape
    full, levels = densities.whiten.ndim == 4, extras.levels.shape[2]
    sums, given = no_sums(densities), conditionals(densities, extras.blur)
    counts = filled((fits, components, levels + d), 0.0, x)
    # Rows with equally many holes go together, so that few are padded.
    lacking = xp.count_nonzero(xp.isnan(x[:, :d]), axis=1)
    if not full:
        # Diagonal covariances need no `Holes`.
        lacking = xp.zeros_like(lacking)
    order = xp.argsort(-lacking, stable=True)
    lacking, start = to_host(lacking[order]), 0
    while start < x.shape[0]:
        most = int(lacking[start])
        cells = components * (d * max(most, 1) + 1)
        end = min(start + max(tile_cells(x) // (cells + levels), 256), x.shape[0])
        # Padding few rows is quicker than another tile.
        if (alike := int((lacking[start:end] == most).sum())) * fits * cells > tile_cells(x) // 8:
            end = start + alike
        rows, start = order[start:end], end
        tile, w = xp.take(x, rows, axis=0), filled(1, 1.0, x) if weight is None else weight[rows]
        columns, has = row_major(tile[:, :d].T), indicators(tile[:, d:], levels)
        missing, spared = xp.isnan(columns), xp.astype(xp.isnan(tile), xp.float64) @ extras.widths
        counted = xp.concat([has, xp.astype(missing, xp.float64).T], axis=1)
        holes = holes_of(missing, most) if most else None
        written = None if out is None else filled((rows.shape[0], components + 2), 0.0, x)
        for some in spans(fits, tile_cells(x) // (cells * rows.shape[0])):
            own = Densities(*(part[some, ...] for part in densities))
            own_given = Conditionals(*(part[some, ...] for part in given))
            diff, gain, block = completed(
                columns - own.centre[..., None], missing, holes, own_given
            )
            log = log_densities(own, diff) + gain + extras.levels[some, ...] @ has.T
            noise = own.noise[:, None] + spared
            z = add_sums(sums, some, log, noise, w, diff=diff if moments else None, out=written)
            counts[some, ...] += z @ counted
            if moments and (holes is not None or not full):
                sums.second[some, ...] += _covariances(z, missing, holes, block, own_given.spread)
        if out is not None and written is not None:
            put(out, rows, written)
    return sums, counts


def _covariances(
    z: Array, missing: Array, holes: Holes | None, block: Array | None, spread: Array
) -> Array:
    """The rows' conditional covariances, summed with the weights z."""
    xp = array_namespace(z)
    if holes is None:
        return z @ xp.astype(missing, xp.float64).T * spread * spread
    block, m = block * z[:, :, None, None, :], holes.marks.shape[0]
    halves = (xp.sum(block[:, :, i, :, None, :] * holes.marks, axis=2) for i in range(m))
    summed = sum(half @ holes.marks[i, ...].T for i, half in enumerate(halves))
    return summed * spread[..., None] * spread[..., None, :]
