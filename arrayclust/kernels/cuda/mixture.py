"""Launching mixture.cu and mixed.cu."""

from collections.abc import Callable, Iterator
from typing import Any

import cupy

from arrayclust.backend.arrays import Array
from arrayclust.backend.memory import tile_cells
from arrayclust.kernels import portable
from arrayclust.kernels.cuda.launcher import (
    BLOCK,
    WARP,
    Kernel,
    batch_work,
    batches,
    blocks_for,
    launch,
    length_of,
    splits_for,
)
from arrayclust.kernels.operands import Densities, Extras, Moments
from arrayclust.kernels.portable.mixed import conditionals
from arrayclust.kernels.portable.mixture import LEAST_LOG_PROBABILITY
from arrayclust.kernels.work import mixture_work

# As in mixture.cu: the lines after the components, and the side of a square of moments.
EXTRA_LINES, SIDE = 3, 4
# A warp sums at least this many rows, or combining its lanes would take most of its time.
FEWEST_SUMMED = 256
# A thread counts at least this many rows, or adding up the threads' counts would take longer.
FEWEST_COUNTED = 16
# Wider full covariances are quicker in the portable code, whose products cuBLAS does.
WIDEST_FULL = 200


class _Pass:
    """The sums of a pass over x, to which batches of its rows are added."""

    def __init__(self, x: Array, densities: Densities, *, moments: bool) -> None:
        (fits, components, d), full = densities.centre.shape, densities.whiten.ndim == 4
        self.densities, self.moments, self.room = densities, moments, 4 * tile_cells(x)
        self.entries, each, sides = d * d if full else d, components + EXTRA_LINES, -(-d // SIDE)
        cells = 1 + d + self.entries if moments else 1
        self.squares = (sides * (sides + 1) // 2 if full else sides) if cells > 1 else 1
        self.blocks = blocks_for(WARP * fits * each * self.squares)
        most = min(x.shape[0] // FEWEST_SUMMED, self.room // (fits * each * cells))
        self.sums = cupy.zeros((splits_for(self.blocks, most), fits, each, cells))
        self.shared: dict[str, Any] = {"fits": fits, "components": components, "each": each, "d": d}
        self.shared["constant"] = densities.constant

    def row_work(self, further_steps: float = 0, further_cells: int = 0) -> float:
        """For `batches`, so that a batch is also no longer than there is room for."""
        fits, components, d = self.densities.centre.shape
        steps = mixture_work(1, fits * components, d) + 2 * fits * components * self.entries
        cells = fits * (components + EXTRA_LINES) + d + further_cells
        return max(steps + further_steps, batch_work() * cells / self.room)

    def add(self, columns: Array, weight: Array | None, out: Array | None, **mixed: Any) -> Array:
        """Add the rows of these (d, n) numbers, and give their lines. `mixed` is MIXED, if any."""
        centre, whiten, bias, constant, noise = self.densities
        (splits, fits, each, cells), n = self.sums.shape, columns.shape[1]
        file, prefix = ("mixed.cu", "mixed_") if mixed else ("mixture.cu", "")
        lines = cupy.empty((fits, each, n))
        given = {"columns": columns, "n": n, "centre": centre, "full": whiten.ndim == 4}
        given |= self.shared | mixed | {"lines": lines}
        launch(
            Kernel(file, f"{prefix}probabilities"),
            (blocks_for(n), splits_for(blocks_for(n), fits)),
            **given,
            whiten=whiten,
            entries=self.entries,
            bias=bias,
            noise=noise,
            negligible=LEAST_LOG_PROBABILITY,
            weight=weight,
            weights=length_of(weight),
            out=out,
            outs=length_of(out),
            out_width=constant.shape[1] + 2,
        )
        given |= {"squares": self.squares, "sums": self.sums, "splits": splits, "cells": cells}
        launch(Kernel(file, f"{prefix}moments"), (self.blocks, splits), **given)
        return lines

    def total(self) -> Moments:
        centre, whiten, total = self.densities.centre, self.densities.whiten, self.sums.sum(axis=0)
        _, components, d = centre.shape
        own, likelihoods = total[:, :components, :], total[:, components:, 0].T
        if not self.moments:
            unused = cupy.zeros_like(centre), cupy.zeros_like(whiten)
            return Moments(own[..., 0], *unused, *likelihoods)
        second = own[..., 1 + d :].reshape(whiten.shape)
        return Moments(own[..., 0], own[..., 1 : 1 + d], second, *likelihoods)


def _is_too_wide(densities: Densities) -> bool:
    return densities.whiten.ndim == 4 and densities.centre.shape[2] > WIDEST_FULL


def mixture_pass(
    x: Array,
    weight: Array | None,
    densities: Densities,
    out: Array | None = None,
    moments: bool = True,
) -> Moments:
    if _is_too_wide(densities):
        return portable.mixture_pass(x, weight, densities, out, moments)
    sums = _Pass(x, densities, moments=moments)
    for rows in batches(x.shape[0], sums.row_work()):
        w, written = (None if whole is None else whole[rows, ...] for whole in (weight, out))
        sums.add(cupy.ascontiguousarray(x[rows, :].T), w, written)
    return sums.total()


def mixed_pass(
    x: Array,
    weight: Array | None,
    densities: Densities,
    extras: Extras,
    out: Array | None = None,
    moments: bool = True,
) -> tuple[Moments, Array]:
    if _is_too_wide(densities):
        return portable.mixed_pass(x, weight, densities, extras, out, moments)
    (fits, components, d), (n, width) = densities.centre.shape, x.shape
    sums, count, level_count = (
        _Pass(x, densities, moments=moments),
        fits * components,
        extras.levels.shape[2],
    )
    mixed = conditionals(densities, extras.blur)._asdict() | {"couplings": sums.entries}
    mixed |= {"levels": extras.levels, "level_count": level_count, "categories": width - d}
    mixed |= {"widths": extras.widths, "width": width}
    counted = level_count + d
    most_splits = min(n // FEWEST_COUNTED, sums.room // (count * counted)) if moments else 1
    splits = max(min(BLOCK * splits_for(count * width, most_splits), most_splits), 1)
    counts = cupy.zeros((fits, components, counted, splits))

    def row_work(holes: int) -> float:
        steps = count * (2 * width + 3 * holes * d + holes**3)
        return sums.row_work(steps, 3 * width + components + count * _triangle(holes))

    for rows, holes in _mixed_batches(x, d if densities.whiten.ndim == 4 else 0, row_work):
        columns = cupy.ascontiguousarray(x[rows, :].T)
        size, triangle = columns.shape[1], _triangle(holes)
        written = None if out is None else cupy.empty((size, components + 2))
        lines = sums.add(
            columns[:d],
            None if weight is None else weight[rows],
            written,
            **mixed,
            codes=columns[d:],
            ranks=cupy.isnan(columns[:d]).cumsum(axis=0, dtype=cupy.int64) if holes else None,
            ranked=d if holes else 0,
            triangles=cupy.empty((count, triangle, size)),
            triangle=triangle,
        )
        if out is not None:
            out[rows, :] = written
        if moments:
            given = {"columns": columns, "width": width, "n": size, "lines": lines}
            given |= {"counts": counts, "counted": counted, "splits": splits}
            grid = blocks_for(count * width * splits), 1
            launch(Kernel("mixed.cu", "count_levels"), grid, **sums.shared, **given)
            del given
        del lines, columns
    return sums.total(), counts.sum(axis=3)


def _triangle(holes: int) -> int:
    """The cells of a row's matrix for one component, as in `MixedRows`."""
    return (holes + 1) * (holes + 2) // 2 if holes else 0


def _mixed_batches(
    x: Array, coupled: int, row_work: Callable[[int], float]
) -> Iterator[tuple[slice | Array, int]]:
    """Each batch's rows, and the most that one lacks of the first `coupled` columns.

    Those that lack most come first. So a warp's rows take equally long, and a few nearly empty rows
    do not size the scratch of all.
    """
    n, start = x.shape[0], 0
    if not coupled:
        yield from ((rows, 0) for rows in batches(n, row_work(0)))
        return
    lacking = cupy.isnan(x[:, :coupled]).sum(axis=1)
    order = cupy.argsort(-lacking)
    while start < n:
        # Reading this is also the wait between batches.
        holes = int(lacking[order[start]])
        part = next(batches(n, row_work(holes), start))
        start = part.stop
        yield order[part], holes
