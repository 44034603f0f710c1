"""Operands for the kernels of assignment.cu and mixture.cu. Nothing here waits for the device."""

from functools import lru_cache

import numpy as np
from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, filled
from arrayclust.backend.selection import Backend, backend_of
from arrayclust.kernels.cuda.launcher import Kernel, blocks_for, launch, or_empty
from arrayclust.kernels.cuda.search import TARGET_BLOCKS
from arrayclust.kernels.operands import Densities, Moments, Tally
from arrayclust.kernels.portable.mixture import NEGLIGIBLE

ASSIGN = Kernel("assignment.cu", "assign")
# Lines of shared memory. The smaller lets more blocks run at once; the larger is 48 KiB.
LINES = (24, 46)
# A cap on the cells of all blocks' partial sums.
MOST_SUMS = 2**24


def _blocks(n: int, jobs: int, cells: int) -> int:
    return max(min(blocks_for(n), -(-TARGET_BLOCKS // jobs), MOST_SUMS // (jobs * cells)), 1)


def _rows(x: Array, weight: Array | None, out: Array | None) -> dict[str, Array]:
    weight, written = or_empty(weight, x), or_empty(out, x)
    sizes = {"n": x.shape[0], "d": x.shape[1], "weights": weight.shape[0], "outs": written.shape[0]}
    return {"x": x, "weight": weight, "out": written, **sizes}


def assign(
    x: Array, weight: Array | None, centres: Array, labels: Array = None, out: Array = None
) -> Tally:
    xp, (k, d) = array_namespace(x), centres.shape
    blocks = _blocks(x.shape[0], 1, k * (2 * d + 1))
    sums = filled((blocks, k, 2 * d + 1), 0.0, x)
    labels = filled(0, 0, x) if labels is None else labels
    sizes = {"k": k, "cells": 2 * d + 1, "blocks": blocks, "labelled": labels.shape[0]}
    operands = {"centres": centres, "labels": labels, "sums": sums}
    launch(ASSIGN, (blocks, 1), **_rows(x, weight, out), **operands, **sizes)
    total = xp.sum(sums, axis=0)
    return Tally(total[:, -1], total[:, :d], total[:, d:-1])


def mixture_kernel(components: int, d: int) -> Kernel | None:
    """None if a tile's columns and probabilities would not fit in shared memory."""
    fitting = [lines for lines in LINES if lines >= d + components + 4]
    return Kernel("mixture.cu", "mixture_pass", fitting[0]) if fitting else None


@lru_cache(maxsize=8)
def _factors(d: int, full: bool, backend: Backend) -> tuple[Array, ...]:
    """The two columns that each sum multiplies (d means ones), and each second moment's sum."""
    first, second = np.tril_indices(d) if full else (np.arange(d), np.arange(d))
    cell = np.zeros((d, d), dtype=np.int64)
    cell[first, second] = cell[second, first] = d + 1 + np.arange(len(first))
    tables = (
        [*range(d + 1), *first],
        [*[d] * (d + 1), *second],
        cell.ravel() if full else np.diag(cell),
    )
    return tuple(backend.asarray(np.array(table, dtype=np.int64)) for table in tables)


def mixture_pass(
    x: Array, weight: Array | None, densities: Densities, out: Array = None, moments: bool = True
) -> Moments:
    xp, (fits, components, d) = array_namespace(x), densities.centre.shape
    full = densities.whiten.ndim == 4
    kernel = mixture_kernel(components, d)
    assert kernel is not None
    first, second, second_cells = _factors(d, full, backend_of(x))
    if not moments:
        # The count is the cell of 1 times 1.
        first, second = first[d : d + 1], second[d : d + 1]
    cells = components * first.shape[0] + 3
    blocks = _blocks(x.shape[0], fits, cells)
    sums = filled((blocks, fits, cells), 0.0, x)
    launch(
        kernel,
        (blocks, fits),
        **_rows(x, weight, out),
        **densities._asdict(),
        entries=d * d if full else d,
        full=full,
        fits=fits,
        components=components,
        negligible=NEGLIGIBLE,
        first_factor=first,
        second_factor=second,
        pairs=first.shape[0],
        out_width=components + 2,
        sums=sums,
        blocks=blocks,
        cells=cells,
    )
    total = xp.sum(sums, axis=0)
    each = xp.reshape(total[:, :-3], (fits, components, -1))
    likelihoods = total[:, -3], total[:, -2], total[:, -1]
    if not moments:
        unused = xp.zeros_like(densities.centre), xp.zeros_like(densities.whiten)
        return Moments(each[..., 0], *unused, *likelihoods)
    squares = xp.reshape(xp.take(each, second_cells, axis=2), densities.whiten.shape)
    return Moments(each[..., d], each[..., :d], squares, *likelihoods)
