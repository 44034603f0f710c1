"""How much memory there is, how much scratch one step may take, and giving a GPU's back."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, Protocol, TypeVar

from array_api_compat import is_cupy_array

from arrayclust.backend.arrays import Array
from arrayclust.backend.gpu import is_out_of_memory
from arrayclust.common.machine import host_memory

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

CPU_TILE_CELLS = 2**17
MOST_GPU_TILE_CELLS = 2**25
# A step holds several tiles at once, so one may take this share of a GPU's free memory.
GPU_TILE_SHARE = 1 / 64
# Bytes for as many of the smallest tiles as a step may hold.
LEAST_GPU_SCRATCH = 16 * 8 * CPU_TILE_CELLS
# An allocator that cannot say what it holds is asked for blocks, each this share of the last.
PROBE_STEP = 0.75
_gpu_tile_cells = MOST_GPU_TILE_CELLS
# The GPU, once the outermost public call has worked on it; None outside any call.
_used: ContextVar["set[Place] | None"] = ContextVar("arrayclust_used", default=None)


class Place(Protocol):
    """The part of `selection.Backend` that is needed here; importing it would make a cycle."""

    @property
    def name(self) -> str: ...

    @property
    def device(self) -> Any: ...


class TooLargeError(ValueError, MemoryError):
    """The work does not fit in memory. The message says what to do instead.

    It is both a ValueError and a MemoryError. Where the size of a result is known, it is raised
    before the work starts.

    Examples
    --------
    >>> distances = ac.dist(np.zeros((1_000_000, 1)))
    >>> try:
    ...     distances.square()
    ... except ac.TooLargeError:
    ...     print("no room for the matrix")
    no room for the matrix
    """


def tile_cells(like: Array) -> int:
    """Cells in one scratch array: enough to fill a GPU, few enough for a CPU's cache."""
    return _gpu_tile_cells if is_cupy_array(like) else CPU_TILE_CELLS


def size_gpu_tiles(backend: Place) -> None:
    """Fit the tile size to the GPU's free memory; once for each public call, as asking is slow.

    It is a power of two so that it seldom changes, since it affects the last bits of sums.
    """
    global _gpu_tile_cells
    cells = int(free_and_total(backend)[0] * GPU_TILE_SHARE / 8)
    _gpu_tile_cells = min(1 << (max(cells, CPU_TILE_CELLS).bit_length() - 1), MOST_GPU_TILE_CELLS)


def manages_memory(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """For a public call: turn running out of memory into a `TooLargeError` that says what to do.

    However the outermost such call ends, it gives back the GPU memory that it no longer needs.
    """

    @wraps(function)
    def explained(*args: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        with _giving_back():
            try:
                return function(*args, **keywords)
            except (MemoryError, RuntimeError) as error:
                if isinstance(error, TooLargeError) or not is_out_of_memory(error):
                    raise
                message = (
                    f"{function.__name__} ran out of memory ({error}). Free other arrays, lower "
                    "any memory_limit, or if this was on a GPU, use backend='numpy'."
                )
        # Raised out here, so that no traceback keeps the failed call's arrays alive.
        raise TooLargeError(message)

    return explained


@contextmanager
def _giving_back() -> Iterator[None]:
    token = _used.set(used := set[Place]()) if _used.get() is None else None
    try:
        yield
    finally:
        if token:
            _used.reset(token)
            for backend in used:
                give_back(backend)


def note_use(backend: Place) -> None:
    if backend.name == "cupy" and (used := _used.get()) is not None:
        used.add(backend)


def give_back(backend: Place) -> None:
    """Return the free blocks of CuPy's pool to the card.

    A pool keeps a whole block while any part of it is in use. So this also comes between freeing
    a large array and making a result, which could otherwise be cut from its block.
    """
    if backend.name == "cupy" and (pool := _pool_in_use()) is not None:
        pool.free_all_blocks()


def _pool_in_use() -> Any:
    """The pool from which CuPy takes memory; None under another allocator, such as RMM."""
    import cupy

    owner = getattr(cupy.cuda.get_allocator(), "__self__", None)
    return owner if hasattr(owner, "free_all_blocks") else None


def _largest_block(free: int, total: int) -> int:
    """About the most that another allocator can give, where the card has `free` bytes left.

    Only blocks larger than that are asked for, so none takes more of the card.
    """
    import cupy

    size = total
    while (size := int(size * PROBE_STEP)) > max(free, LEAST_GPU_SCRATCH):
        # PyTorch's allocator raises a RuntimeError.
        with suppress(MemoryError, RuntimeError):
            cupy.cuda.alloc(size)
            return size
    return free


def free_and_total(backend: Place) -> tuple[int, int]:
    """Bytes of memory where the backend's arrays live."""
    if backend.name == "cupy":
        free, total = backend.device.mem_info
        if (pool := _pool_in_use()) is None:
            return _largest_block(free, total), total
        allowed = pool.get_limit() or total
        return min(free + pool.free_bytes(), allowed - pool.used_bytes()), min(total, allowed)
    return host_memory()


def require_room(cells: int, backend: Place, what: str, way_out: str) -> None:
    """Refuse a float64 result of this many cells if it cannot fit."""
    if backend.name != "cupy" and cells <= CPU_TILE_CELLS:
        # That is no more than any scratch, and asking the system would take longer than using it.
        return
    free = free_and_total(backend)[0]
    if backend.name == "cupy":
        # Tiles shrink to fit beside the result, but only so far.
        free = max(free - LEAST_GPU_SCRATCH, 0)
    if 8 * cells > free:
        raise TooLargeError(
            f"{what} would take {8 * cells / 2**30:,.1f} GiB ({8 * cells:,} bytes), but only "
            f"{free / 2**30:,.1f} GiB of memory is free. {way_out}"
        )
