"""How much memory there is, and how much scratch one step may take."""

from pathlib import Path

from array_api_compat import is_cupy_array

from arrayclust.backend.arrays import Array
from arrayclust.backend.selection import Backend

CPU_TILE_CELLS = 2**17
GPU_TILE_CELLS = 2**25
# A container's limit, which the operating system's own figures do not show.
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class TooLargeError(ValueError, MemoryError):
    """The result would not fit in memory. Nothing was allocated."""


def tile_cells(like: Array) -> int:
    """Cells in one scratch array: enough to fill a GPU, few enough for a CPU's cache."""
    return GPU_TILE_CELLS if is_cupy_array(like) else CPU_TILE_CELLS


def free_and_total(backend: Backend) -> tuple[int, int]:
    """Bytes of memory where the backend's arrays live."""
    if backend.name == "cupy":
        import cupy

        free, total = backend.device.mem_info
        return free + cupy.get_default_memory_pool().free_bytes(), total
    import psutil

    memory = psutil.virtual_memory()
    texts = [path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.exists()]
    total = min([memory.total, *(int(text) for text in texts if text.isdigit())])
    return min(memory.available, total - psutil.Process().memory_info().rss), total


def require_room(cells: int, backend: Backend, what: str, way_out: str) -> None:
    """Refuse a float64 result of this many cells if it cannot fit."""
    free = free_and_total(backend)[0]
    if 8 * cells > free:
        raise TooLargeError(
            f"{what} would take {8 * cells / 2**30:,.1f} GiB ({8 * cells:,} bytes), but only "
            f"{free / 2**30:,.1f} GiB of memory is free. {way_out}"
        )
