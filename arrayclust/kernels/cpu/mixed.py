"""The fused mixture pass over rows with categories and missing values, with a row in each lane."""

import math
from typing import Any, NamedTuple

import numpy as np

from arrayclust.kernels.cpu.compiling import inline, kernel, primitive
from arrayclust.kernels.cpu.lanes import (
    LANES,
    gather,
    item,
    load,
    multiply_add,
    splat,
    store,
    where,
)
from arrayclust.kernels.cpu.mixture import (
    LINE,
    MIXTURE_TILE,
    add_likelihoods,
    add_moments,
    added_up,
    dot,
    flattened,
    log_density,
    no_sums,
    present_components,
    share_out,
    shares,
    write_row,
)
from arrayclust.kernels.cpu.runtime import in_parallel, read_only, row_blocks, scratch
from arrayclust.kernels.operands import Densities, Extras, Moments
from arrayclust.kernels.portable.mixed import Conditionals, conditionals

# A product of this many pivots, each above about 1e-10, cannot underflow.
PIVOTS_PER_LOG = 16


class Tile(NamedTuple):
    """Lines of scratch. Under full covariances, rows with more holes come first.

    A hole is a missing number. `holes` has the column of each row's first, second, ... and then d.
    `lacking` is each row's number of holes, `order` its place in the table, and `spared` what its
    missing cells add to the noise's log density. A missing category has the code L.
    """

    columns: np.ndarray
    missing: np.ndarray
    holes: np.ndarray
    codes: np.ndarray
    lacking: np.ndarray
    order: np.ndarray
    spared: np.ndarray
    weight: np.ndarray
    lane: np.ndarray
    diffs: np.ndarray
    pulls: np.ndarray
    block: np.ndarray
    gain: np.ndarray
    z: np.ndarray
    lines: np.ndarray


def _new_tile(d: int, categories: int, components: int, full: bool) -> Tile:
    return Tile(
        columns=scratch(d, LINE),
        missing=scratch(d, LINE),
        holes=scratch(d + 1, LINE),
        codes=scratch(categories, LINE),
        lacking=np.zeros((2, MIXTURE_TILE), dtype=np.int64),
        order=np.zeros(MIXTURE_TILE, dtype=np.int64),
        spared=scratch(LINE),
        weight=scratch(LINE),
        lane=np.arange(float(MIXTURE_TILE)),
        diffs=scratch(d, LINE),
        pulls=np.zeros((d + 1, LINE)),
        block=scratch(d * (d + 1) if full else 0, LANES),
        gain=scratch(2, LINE),
        z=scratch(components + 1, LINE),
        lines=scratch(3, LINE),
    )


@primitive
def mixed_pass(
    x: np.ndarray,
    weight: np.ndarray | None,
    densities: Densities,
    extras: Extras,
    out: np.ndarray | None = None,
    moments: bool = True,
) -> tuple[Moments, np.ndarray]:
    n, (fits, components, d) = len(x), densities.centre.shape
    blocks, full = row_blocks(n, fits, MIXTURE_TILE), densities.whiten.ndim == 4
    flat, given = flattened(densities), conditionals(densities, extras.blur)
    given = given._replace(coupling=given.coupling.reshape(flat.whiten.shape))
    given = Conditionals(*map(np.ascontiguousarray, given))
    levels = np.zeros((fits, components, extras.levels.shape[2] + 1))
    levels[..., :-1] = extras.levels
    sums = no_sums(flat, len(blocks))
    counts = np.zeros((len(blocks) * fits, components, levels.shape[2] + d))
    rows = read_only(x), np.empty(0) if weight is None else weight
    written = np.empty((0, 0)) if out is None else out
    mixtures = flat, given, levels, read_only(extras.widths), full, moments

    def task(part: slice, stop: np.ndarray) -> None:
        tile = _new_tile(d, x.shape[1] - d, components, full)
        for share in shares(part, blocks, flat):
            _pass(*rows, written, *share, *mixtures, sums, counts, tile, stop)

    work = n * fits * components * (3 * flat.whiten.shape[2] + 8 * x.shape[1] + 30)
    in_parallel(task, len(blocks) * fits, 1, work)
    counts = counts.reshape(-1, fits, *counts.shape[1:]).sum(axis=0)
    return added_up(sums, densities), np.delete(counts, extras.levels.shape[2], axis=2)


@inline
def _order(x: Any, first: int, count: int, d: int, tile: Any) -> None:
    """By falling number of holes in the first d columns, so that a lane's are about equal."""
    most = 0
    for row in range(count):
        lacking = 0
        for a in range(d):
            lacking += math.isnan(x[first + row, a])
        tile.lacking[1, row], most = lacking, max(most, lacking)
    at = 0
    for lacking in range(most, -1, -1):
        for row in range(count):
            if tile.lacking[1, row] == lacking:
                tile.order[at], tile.lacking[0, at] = first + row, lacking
                at += 1
    # The last tile is filled up with rows of weight 0.
    for row in range(count, MIXTURE_TILE):
        tile.order[row], tile.lacking[0, row] = tile.order[at - 1], tile.lacking[0, at - 1]


@inline
def _read(x: Any, weight: Any, count: int, widths: Any, levels: int, tile: Any) -> None:
    d = len(tile.columns)
    for row in range(MIXTURE_TILE):
        source, holes, spared = tile.order[row], 0, 0.0
        tile.weight[row] = 0.0 if row >= count else weight[source] if len(weight) else 1.0
        for a in range(d):
            value = x[source, a]
            is_missing = math.isnan(value)
            tile.columns[a, row], tile.missing[a, row] = value, is_missing
            tile.holes[holes, row] = a
            holes += 1 if is_missing else 0
            # A product, since a branch would be mispredicted on scattered holes.
            spared += np.float64(is_missing) * widths[a]
        for i in range(holes, tile.lacking[0, row - row % LANES]):
            tile.holes[i, row] = d
        for a in range(d, x.shape[1]):
            value = x[source, a]
            is_missing = math.isnan(value)
            tile.codes[a - d, row] = levels if is_missing else value
            spared += np.float64(is_missing) * widths[a]
        tile.spared[row] = spared


@inline
def _invert(block: Any, m: int, gain: Any, at: int, needs_gain: bool) -> None:
    """Gauss-Jordan elimination of m rows of m + 1 entries: the inverse, and then the solution."""
    width, product = (m + 1) * LANES, splat(1.0)
    for i in range(m):
        pivot = load(block, i * width + i * LANES)
        product, inverse = product * pivot, splat(1.0) / pivot
        store(block, i * width + i * LANES, splat(1.0))
        for b in range(i * width, (i + 1) * width, LANES):
            store(block, b, load(block, b) * inverse)
        for j in range(m):
            if j != i:
                factor = splat(0.0) - load(block, j * width + i * LANES)
                store(block, j * width + i * LANES, splat(0.0))
                for b in range(0, width, LANES):
                    own = load(block, j * width + b)
                    store(
                        block, j * width + b, multiply_add(factor, load(block, i * width + b), own)
                    )
        # The first pivot is 1.
        if needs_gain and i and (i == m - 1 or i % PIVOTS_PER_LOG == 0):
            store(gain, LINE, product)
            for lane in range(LANES):
                gain[0, at + lane] -= math.log(gain[1, lane]) / 2
            product = splat(1.0)


@inline
def _condition(tile: Any, at: int, spread: Any, coupling: Any, pull: Any) -> None:
    """For one set of lanes: each hole's row of `coupling`, and its pull by the observed numbers."""
    d, m = len(spread), tile.lacking[0, at]
    for b in range(d):
        store(tile.block, b * LANES, load(tile.diffs, b * LINE + at) * (-1 / item(spread, b)))
    for a in range(d):
        pulled = splat(item(pull, a))
        for b in range(d):
            pulled = multiply_add(load(tile.block, b * LANES), item(coupling, a * d + b), pulled)
        store(tile.pulls, a * LINE + at, pulled)
    for i in range(m):
        own = load(tile.holes, i * LINE + at)
        for j in range(i):
            other = load(tile.holes, j * LINE + at)
            # Holes are in order, so if this one is real then so are the earlier ones.
            entry = gather(coupling, where(own < float(d), own * float(d) + other, 0.0))
            entry = where(own < float(d), entry, 0.0)
            store(tile.block, (i * (m + 1) + j) * LANES, entry)
            store(tile.block, (j * (m + 1) + i) * LANES, entry)
        store(tile.block, (i * (m + 1) + i) * LANES, splat(1.0))
        pulled = gather(tile.pulls, own * float(LINE) + load(tile.lane, at))
        store(tile.block, (i * (m + 1) + m) * LANES, pulled)


@inline
def _complete(
    tile: Any, centre: Any, given: Any, fit: int, g: int, full: bool, second: Any, adds: bool
) -> None:
    """The rows less the centre, with conditional means in their holes.

    If it `adds`, the conditional covariances go into `second`. If not, `gain` gets the part of the
    log density that depends on several holes.
    """
    d, spread, pull, z = len(centre), given.spread[fit, g], given.pull[fit, g], tile.z[g]
    for a in range(d):
        mean = 0.0 if full else pull[a] * spread[a]
        for at in range(a * LINE, a * LINE + MIXTURE_TILE, LANES):
            diff = load(tile.columns, at) - item(centre, a)
            store(tile.diffs, at, where(load(tile.missing, at) < 1.0, diff, mean))
        if adds and not full:
            second[a] += dot(z, 0, tile.missing, a * LINE) * spread[a] ** 2
    for at in range(0, MIXTURE_TILE, LANES):
        store(tile.gain, at, splat(0.0))
        m = tile.lacking[0, at]
        if not m:
            continue
        _condition(tile, at, spread, given.coupling[fit, g], pull)
        _invert(tile.block, m, tile.gain, at, not adds)
        for i in range(m):
            for lane in range(LANES):
                row = at + lane
                if i >= tile.lacking[0, row]:
                    break
                a = int(item(tile.holes, i * LINE + row))
                own = item(spread, a)
                tile.diffs[a, row] = item(tile.block, (i * (m + 1) + m) * LANES + lane) * own
                for j in range(i + 1 if adds else 0):
                    b = int(item(tile.holes, j * LINE + row))
                    entry = item(tile.block, (i * (m + 1) + j) * LANES + lane)
                    second[a * d + b] += item(z, row) * entry * own * item(spread, b)


@inline
def _add_terms(tile: Any, relief: Any, levels: Any, z: Any) -> None:
    """Add to the log densities what the holes and the categories bring."""
    for at in range(0, MIXTURE_TILE, LANES):
        log = load(z, at) + load(tile.gain, at)
        for a in range(len(relief)):
            log = multiply_add(load(tile.missing, a * LINE + at), item(relief, a), log)
        for c in range(len(tile.codes)):
            log = log + gather(levels, load(tile.codes, c * LINE + at))
        store(z, at, log)


@kernel
def _pass(
    x: Any,
    weight: Any,
    out: Any,
    start: int,
    end: int,
    first_fit: int,
    end_fit: int,
    first_job: int,
    densities: Any,
    given: Any,
    levels: Any,
    widths: Any,
    full: bool,
    moments: bool,
    sums: Any,
    counts: Any,
    tile: Any,
    stop: Any,
) -> None:
    centre, whiten, bias, constant, noise = densities
    z, lines = tile.z, tile.lines
    for first in range(start, end, MIXTURE_TILE):
        if stop[0]:
            return
        count = min(MIXTURE_TILE, end - first)
        _order(x, first, count, centre.shape[2] if full else 0, tile)
        _read(x, weight, count, widths, levels.shape[2] - 1, tile)
        for fit in range(first_fit, end_fit):
            size, job = present_components(constant[fit]), first_job + fit - first_fit
            used = size + 1 if noise[fit] > -np.inf else size
            # One loop for both halves of the step, so that `_complete` is compiled once.
            for adds in range(2 if moments else 1):
                for g in range(size):
                    second = sums.second[job, g]
                    _complete(tile, centre[fit, g], given, fit, g, full, second, adds > 0)
                    if adds:
                        for a in range(len(tile.missing)):
                            counts[job, g, levels.shape[2] + a] += dot(
                                z[g], 0, tile.missing, a * LINE
                            )
                        add_moments(tile.diffs, z[g], full, sums.first[job, g], second, lines)
                        continue
                    log_density(
                        tile.diffs, whiten[fit, g], bias[fit, g], constant[fit, g], full, z[g]
                    )
                    _add_terms(tile, given.relief[fit, g], levels[fit, g], z[g])
                if adds:
                    break
                for at in range(0, MIXTURE_TILE, LANES):
                    store(z, size * LINE + at, load(tile.spared, at) + noise[fit])
                    store(lines, at, load(tile.weight, at))
                add_likelihoods(z, used, lines, count, len(weight) > 0, sums, job)
                for row in range(count if len(out) else 0):
                    write_row(z, size, used, lines, row, out[tile.order[row]])
                share_out(z, size, used, lines, sums, job)
                for c in range(len(tile.codes) if moments else 0):
                    for row in range(count):
                        level = np.uintp(item(tile.codes, c * LINE + row))
                        for g in range(size):
                            counts[job, np.uintp(g), level] += item(z, g * LINE + row)
