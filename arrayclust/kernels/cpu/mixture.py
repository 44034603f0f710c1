"""The fused pass of mixture densities and moments, with a row in each lane."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from arrayclust.backend.arrays import spans
from arrayclust.kernels.cpu.compiling import inline, kernel, primitive
from arrayclust.kernels.cpu.lanes import (
    LANES,
    exp,
    item,
    larger,
    load,
    multiply_add,
    splat,
    store,
    total,
    where,
)
from arrayclust.kernels.cpu.runtime import in_parallel, read_only, row_blocks, scratch
from arrayclust.kernels.operands import Densities, Moments
from arrayclust.kernels.portable.mixture import LEAST_LOG_PROBABILITY

MIXTURE_TILE = 8 * LANES
# Each line of scratch is padded, so that the lines do not compete for the same cache sets.
LINE = MIXTURE_TILE + 8
FEWEST_PACKED = 24
# Fits share a tile of rows while their covariances have this many entries, which stay in the cache.
CACHED_VALUES = 2**13


class Share(NamedTuple):
    """One call of a kernel: a block of rows under several fits, which read each tile only once.

    A job is one block under one fit, and has its own sums.
    """

    start: int
    end: int
    first_fit: int
    end_fit: int
    first_job: int


@primitive
def mixture_pass(
    x: np.ndarray,
    weight: np.ndarray | None,
    densities: Densities,
    out: np.ndarray | None = None,
    moments: bool = True,
) -> Moments:
    n, (fits, components, d) = len(x), densities.centre.shape
    blocks, full = row_blocks(n, fits, MIXTURE_TILE), densities.whiten.ndim == 4
    flat = flattened(densities)
    sums = no_sums(flat, len(blocks))
    rows = read_only(x), np.empty(0) if weight is None else weight
    written = np.empty((0, 0)) if out is None else out

    def task(part: slice, stop: np.ndarray) -> None:
        buffers = (
            scratch(d + 1, LINE),
            scratch(d, LINE),
            scratch(components + 1, LINE),
            scratch(3, LINE),
        )
        for share in shares(part, blocks, flat):
            _pass(*rows, written, *share, flat, full, moments, sums, *buffers, stop)

    in_parallel(
        task, len(blocks) * fits, 1, n * fits * components * (flat.whiten.shape[2] + 4 * d + 30)
    )
    return added_up(sums, densities)


def shares(part: slice, blocks: list[slice], flat: Densities) -> Iterator[Share]:
    """The calls for this part of the jobs."""
    fits = len(flat.whiten)
    for at in range(part.start // fits, math.ceil(part.stop / fits)):
        first, last = max(part.start - at * fits, 0), min(part.stop - at * fits, fits)
        for some in spans(last, CACHED_VALUES // max(flat.whiten[0].size, 1), first):
            rows = blocks[at]
            yield Share(rows.start, rows.stop, some.start, some.stop, at * fits + some.start)


def flattened(densities: Densities) -> Densities:
    """With each `whiten` as one line."""
    shape = (*densities.centre.shape[:2], math.prod(densities.whiten.shape[2:]))
    flat = densities._replace(whiten=densities.whiten.reshape(shape))
    return Densities(*map(np.ascontiguousarray, flat))


def no_sums(flat: Densities, blocks: int) -> Moments:
    """Zeros for each block of rows and each mixture."""
    fits, components, d = flat.centre.shape
    shapes = (components,), (components, d), flat.whiten.shape[1:], (), (), ()
    return Moments(*(np.zeros((blocks * fits, *shape)) for shape in shapes))


def added_up(sums: Moments, densities: Densities) -> Moments:
    fits, full = len(densities.centre), densities.whiten.ndim == 4
    parts = (part.reshape(len(part) // fits, fits, *part.shape[1:]) for part in sums)
    added = Moments(*(part.sum(axis=0) for part in parts))
    second = added.second.reshape(densities.whiten.shape)
    # The kernel fills only the lower triangle.
    return added._replace(second=second + np.tril(second, -1).mT if full else second)


@inline
def _diffs(columns: Any, centre: Any, diffs: Any) -> None:
    for a in range(len(centre)):
        for at in range(a * LINE, a * LINE + MIXTURE_TILE, LANES):
            store(diffs, at, load(columns, at) - item(centre, a))


@inline
def log_density(diffs: Any, whiten: Any, bias: Any, constant: float, full: bool, z: Any) -> None:
    d = len(bias)
    for at in range(0, MIXTURE_TILE, LANES):
        squares, grouped = splat(0.0), d - d % 4 if full else 0
        # Four outputs at a time share each load. `whiten` has zeros above its diagonal.
        for a in range(0, grouped, 4):
            w0, w1 = splat(-item(bias, a)), splat(-item(bias, a + 1))
            w2, w3 = splat(-item(bias, a + 2)), splat(-item(bias, a + 3))
            for b in range(a + 4):
                diff = load(diffs, b * LINE + at)
                w0 = multiply_add(diff, item(whiten, a * d + b), w0)
                w1 = multiply_add(diff, item(whiten, (a + 1) * d + b), w1)
                w2 = multiply_add(diff, item(whiten, (a + 2) * d + b), w2)
                w3 = multiply_add(diff, item(whiten, (a + 3) * d + b), w3)
            squares = multiply_add(w1, w1, multiply_add(w0, w0, squares))
            squares = multiply_add(w3, w3, multiply_add(w2, w2, squares))
        for a in range(grouped, d):
            white = splat(-item(bias, a))
            if full:
                for b in range(a + 1):
                    white = multiply_add(load(diffs, b * LINE + at), item(whiten, a * d + b), white)
            else:
                white = multiply_add(load(diffs, a * LINE + at), item(whiten, a), white)
            squares = multiply_add(white, white, squares)
        store(z, at, multiply_add(squares, -0.5, constant))


@inline
def _exponentiate(z: Any, used: int, lines: Any) -> None:
    """Replace z by exp(z - each row's largest). The largest goes to line 1, the sum to line 2."""
    for at in range(0, MIXTURE_TILE, LANES):
        top, summed = load(z, at), splat(0.0)
        for g in range(1, used):
            top = larger(load(z, g * LINE + at), top)
        for g in range(used):
            log = load(z, g * LINE + at) - top
            value = where(log < LEAST_LOG_PROBABILITY, 0.0, exp(larger(LEAST_LOG_PROBABILITY, log)))
            store(z, g * LINE + at, value)
            summed = summed + value
        store(lines, LINE + at, top)
        store(lines, 2 * LINE + at, summed)


@inline
def dot(a: Any, a_at: int, b: Any, b_at: int, length: int = MIXTURE_TILE) -> float:
    products = load(a, a_at) * load(b, b_at)
    for at in range(LANES, length, LANES):
        products = multiply_add(load(a, a_at + at), load(b, b_at + at), products)
    return total(products)


@inline
def _log_sums(lines: Any, count: int, weighted: bool) -> float:
    logs = 0.0
    if weighted or count < MIXTURE_TILE:
        for row in range(count):
            logs += lines[0, row] * math.log(lines[2, row])
        return logs
    # Each sum lies between 1 and G, so several can share one logarithm.
    for lane in range(LANES // 4):
        product = 1.0
        for row in range(lane, MIXTURE_TILE, LANES // 4):
            product *= item(lines, 2 * LINE + row)
        logs += math.log(product)
    return logs


@inline
def _packed(diffs: Any, z: Any, places: Any) -> int:
    """Move the rows with z above 0 to the front, if that pays. Gives the length that holds them."""
    count = 0
    for row in range(MIXTURE_TILE):
        places[count] = row
        count += 1 if z[row] > 0 else 0
    if 2 * count > MIXTURE_TILE:
        return MIXTURE_TILE
    for a in range(len(diffs)):
        for to in range(count):
            diffs[a, to] = item(diffs, a * LINE + int(places[to]))
    for to in range(MIXTURE_TILE):
        z[to] = z[int(places[to])] if to < count else 0.0
    return count + -count % LANES


@inline
def add_moments(diffs: Any, z: Any, full: bool, first: Any, second: Any, lines: Any) -> None:
    d = len(first)
    # In many columns, most rows have probability 0 in most components.
    length = _packed(diffs, z, lines[2]) if full and d >= FEWEST_PACKED else MIXTURE_TILE
    for a in range(d if length else 0):
        summed = splat(0.0)
        for at in range(0, length, LANES):
            weighted = load(z, at) * load(diffs, a * LINE + at)
            store(lines, LINE + at, weighted)
            summed = summed + weighted
        first[a] += total(summed)
        if full:
            for b in range(a + 1):
                second[a * d + b] += dot(lines, LINE, diffs, b * LINE, length)
        else:
            second[a] += dot(lines, LINE, diffs, a * LINE)


@inline
def present_components(constant: Any) -> int:
    size = len(constant)
    while size and constant[size - 1] == -np.inf:
        size -= 1
    return size


@inline
def add_likelihoods(
    z: Any, used: int, lines: Any, count: int, weighted: bool, sums: Any, job: int
) -> None:
    """From the log densities in z, which are exponentiated, and the weights in line 0."""
    _exponentiate(z, used, lines)
    classified = dot(lines, 0, lines, LINE)
    sums.classified[job] += classified
    sums.loglik[job] += classified + _log_sums(lines, count, weighted)


@inline
def write_row(z: Any, size: int, used: int, lines: Any, row: int, out: Any) -> None:
    for g in range(size):
        out[g] = z[g, row] / lines[2, row]
    out[-2] = z[size, row] / lines[2, row] if used > size else 0.0
    out[-1] = lines[1, row] + math.log(lines[2, row])


@inline
def share_out(z: Any, size: int, used: int, lines: Any, sums: Any, job: int) -> None:
    """Turn z into each component's share of each row's weight, and count those."""
    for at in range(0, MIXTURE_TILE, LANES):
        store(lines, at, load(lines, at) / load(lines, 2 * LINE + at))
    if used > size:
        sums.noise[job] += dot(lines, 0, z, size * LINE)
    for g in range(size):
        sums.count[job, g] += dot(lines, 0, z, g * LINE)
        for at in range(0, MIXTURE_TILE, LANES):
            store(z, g * LINE + at, load(z, g * LINE + at) * load(lines, at))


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
    full: bool,
    moments: bool,
    sums: Any,
    columns: Any,
    diffs: Any,
    z: Any,
    lines: Any,
    stop: Any,
) -> None:
    centre, whiten, bias, constant, noise = densities
    d = x.shape[1]
    for first in range(start, end, MIXTURE_TILE):
        if stop[0]:
            return
        count = min(MIXTURE_TILE, end - first)
        for row in range(MIXTURE_TILE):
            # The last tile is filled up with rows of weight 0. The weights follow the columns.
            source = first + min(row, count - 1)
            columns[d, row] = 0.0 if row >= count else weight[source] if len(weight) else 1.0
            for a in range(d):
                columns[a, row] = x[source, a]
        for fit in range(first_fit, end_fit):
            size, job = present_components(constant[fit]), first_job + fit - first_fit
            used = size + 1 if noise[fit] > -np.inf else size
            for g in range(size):
                _diffs(columns, centre[fit, g], diffs)
                log_density(diffs, whiten[fit, g], bias[fit, g], constant[fit, g], full, z[g])
            for at in range(0, MIXTURE_TILE, LANES):
                store(z, size * LINE + at, splat(noise[fit]))
                store(lines, at, load(columns, d * LINE + at))
            add_likelihoods(z, used, lines, count, len(weight) > 0, sums, job)
            for row in range(count if len(out) else 0):
                write_row(z, size, used, lines, row, out[first + row])
            share_out(z, size, used, lines, sums, job)
            for g in range(size if moments else 0):
                _diffs(columns, centre[fit, g], diffs)
                add_moments(diffs, z[g], full, sums.first[job, g], sums.second[job, g], lines)
