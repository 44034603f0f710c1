"""Launching mixture.cu."""

import cupy

from arrayclust.backend.arrays import Array
from arrayclust.backend.memory import tile_cells
from arrayclust.kernels import portable
from arrayclust.kernels.cuda.launcher import (
    WARP,
    Kernel,
    batch_work,
    batches,
    blocks_for,
    launch,
    length_of,
    splits_for,
)
from arrayclust.kernels.operands import Densities, Moments
from arrayclust.kernels.portable.mixture import LEAST_LOG_PROBABILITY
from arrayclust.kernels.work import mixture_work

# As in mixture.cu: the lines after the components, and the side of a square of moments.
EXTRA_LINES, SIDE = 3, 4
# A warp sums at least this many rows, or combining its lanes would take most of its time.
FEWEST_SUMMED = 256
# Wider full covariances are quicker in the portable code, whose products cuBLAS does.
WIDEST_FULL = 200


def mixture_pass(
    x: Array,
    weight: Array | None,
    densities: Densities,
    out: Array | None = None,
    moments: bool = True,
) -> Moments:
    (fits, components, d), n = densities.centre.shape, x.shape[0]
    centre, whiten, bias, constant, noise = densities
    full, each, sides = whiten.ndim == 4, components + EXTRA_LINES, -(-d // SIDE)
    if full and d > WIDEST_FULL:
        return portable.mixture_pass(x, weight, densities, out, moments)
    entries = d * d if full else d
    cells = 1 + d + entries if moments else 1
    squares = (sides * (sides + 1) // 2 if full else sides) if moments else 1
    blocks, room = blocks_for(WARP * fits * each * squares), 4 * tile_cells(x)
    splits = splits_for(blocks, min(n // FEWEST_SUMMED, room // (fits * each * cells)))
    sums = cupy.zeros((splits, fits, each, cells))
    work = mixture_work(1, fits * components, d) + 2 * fits * components * entries
    # A batch is also no longer than there is room for.
    for rows in batches(n, max(work, batch_work() * (fits * each + d) / room)):
        count = rows.stop - rows.start
        given = {"columns": cupy.ascontiguousarray(x[rows, :].T), "d": d, "n": count, "full": full}
        given |= {"centre": centre, "constant": constant, "fits": fits, "components": components}
        given |= {"lines": cupy.empty((fits, each, count)), "each": each}
        w, written = (None if whole is None else whole[rows, ...] for whole in (weight, out))
        launch(
            Kernel("mixture.cu", "probabilities"),
            (blocks_for(count), splits_for(blocks_for(count), fits)),
            **given,
            whiten=whiten,
            entries=entries,
            bias=bias,
            noise=noise,
            negligible=LEAST_LOG_PROBABILITY,
            weight=w,
            weights=length_of(w),
            out=written,
            outs=length_of(written),
            out_width=components + 2,
        )
        given |= {"squares": squares, "sums": sums, "splits": splits, "cells": cells}
        launch(Kernel("mixture.cu", "moments"), (blocks, splits), **given)
        del given
    total = sums.sum(axis=0)
    own, likelihoods = total[:, :components, :], total[:, components:, 0].T
    if not moments:
        return Moments(own[..., 0], cupy.zeros_like(centre), cupy.zeros_like(whiten), *likelihoods)
    second = own[..., 1 + d :].reshape(whiten.shape)
    return Moments(own[..., 0], own[..., 1 : 1 + d], second, *likelihoods)
