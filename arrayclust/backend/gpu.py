"""The GPU: whether it can be used, how fast it is, and whether a job is worth moving there."""

import logging
import math
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

from arrayclust.common.machine import usable_cores

# Arithmetic steps a second: of one core, and of one multiprocessor in float32.
CORE_PACE, MULTIPROCESSOR_PACE = 1e10, 1e11
# A call to the GPU takes this long however little it does, and a float64 this long to cross over.
CALL_SECONDS, CELL_SECONDS = 15e-6, 2e-9
# How CUDA's runtime, driver and libraries say that the card is full. cuBLAS needs room to start.
_FULL = re.compile(
    r"cudaErrorMemoryAllocation|CUDA_ERROR_OUT_OF_MEMORY|CU\w+_ALLOC_FAILED|CUBLAS_STATUS_NOT_INIT"
)
# Whether this process is a fork of one that had used the GPU.
_is_forked = False


class Card(NamedTuple):
    """`float64_ratio` is how many times faster float32 is: 2 on an H100, 32 or 64 on most cards."""

    multiprocessors: int
    float64_ratio: int

    @property
    def pace(self) -> float:
        """Arithmetic steps a second, in float64."""
        return MULTIPROCESSOR_PACE * self.multiprocessors / self.float64_ratio

    @property
    def is_slow_in_float64(self) -> bool:
        return self.float64_ratio > 4


class Effort(NamedTuple):
    """A job's arithmetic steps, its calls to a GPU, and the cells that it would send back.

    It holds up to `copies` of its table there.
    """

    work: float
    calls: float
    returned: float = 0
    in_float32: bool = False
    copies: int = 10


# The effort of a job on n rows of d columns.
Estimate = Callable[[int, int], Effort]


def cpu_only(n: int, d: int) -> Effort:
    """For work that is a long sequence of tiny steps, or that calls Python for each."""
    return Effort(0, math.inf)


def current_card() -> Card:
    import cupy

    return _card(cupy.cuda.runtime.getDevice())


@cache
def _card(device: int) -> Card:
    import cupy

    known = cupy.cuda.Device(device).attributes
    return Card(known["MultiProcessorCount"], known["SingleToDoublePrecisionPerfRatio"])


def gpu_is_quicker(effort: Effort, cells: int, *, is_there: bool) -> bool:
    """Whether a working GPU would finish first, on a table of `cells` that may be there already."""
    on_cpu = effort.work / (CORE_PACE * usable_cores())
    fixed = effort.calls * CALL_SECONDS + effort.returned * CELL_SECONDS
    # The table must cross over to the side where it is not.
    if is_there:
        on_cpu += cells * CELL_SECONDS
    else:
        fixed += cells * CELL_SECONDS
    # Small jobs stop here, before CuPy takes a second to start.
    if fixed >= on_cpu or not gpu_works():
        return False
    card = current_card()
    return (
        fixed + effort.work / (card.pace * (card.float64_ratio if effort.in_float32 else 1))
        < on_cpu
    )


def gpu_works() -> bool:
    try:
        require_gpu()
    except RuntimeError:
        return False
    return True


def is_out_of_memory(error: Exception) -> bool:
    """Only CuPy's pool raises a MemoryError; starting CUDA or loading a kernel does not."""
    return isinstance(error, MemoryError) or bool(_FULL.match(str(error)))


@cache
def require_gpu() -> None:
    """Raise a RuntimeError with the cause and a remedy, unless CuPy can run."""
    if _is_forked:
        raise RuntimeError(
            "backend 'cupy' cannot run in a process that was forked after the GPU was used. Start "
            "processes with multiprocessing's 'spawn', or use backend 'numpy' or 'auto'."
        )

    def unusable(cause: str, error: Exception, remedy: str) -> RuntimeError:
        said = str(error).strip().partition("\n")[0]
        return RuntimeError(
            f"backend 'cupy' {cause} ({said}). {remedy}, or use backend 'numpy' or 'auto'."
        )

    extra = "Install arrayclust with its cuda12 or cuda13 extra"
    try:
        import cupy
    except ImportError as error:
        raise unusable("needs CuPy, which could not be imported", error, extra) from error
    try:
        cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        # With no driver at all, CUDA's own message blames an old one.
        if not cupy.cuda.runtime.driverGetVersion():
            raise unusable("found CuPy but no NVIDIA driver", error, "Install one") from error
        remedy = (
            "Check nvidia-smi, CUDA_VISIBLE_DEVICES, that the driver suits this CuPy, and that "
            "this process was not forked from one that uses CUDA"
        )
        raise unusable("found CuPy and a driver but no usable GPU", error, remedy) from error
    try:
        # Only a launch and a product show that NVRTC and cuBLAS load. A kernel of our own is not
        # in the cache before our first run, and then most of those that we need are not either.
        with announcing_compilation():
            ones = cupy.ElementwiseKernel("", "float64 y", "y = 1", "arrayclust_probe")(size=4)
        ones.reshape(2, 2) @ ones.reshape(2, 2)
    except cupy.cuda.compiler.CompileException as error:
        remedy = "CUDA 13 has dropped cards older than a T4: install the cuda12 extra in its place"
        raise unusable("found a GPU that CuPy cannot compile for", error, remedy) from error
    except (RuntimeError, ImportError, OSError, MemoryError) as error:
        if is_out_of_memory(error):
            remedy = "Free some, as with torch.cuda.empty_cache(); nvidia-smi shows who holds it"
            raise unusable("found a GPU, but its memory is full", error, remedy) from error
        raise unusable("found CuPy and a GPU, but not the CUDA libraries", error, extra) from error


def _note_fork() -> None:
    """CUDA does not survive a fork, and the child must not trust its parent's check."""
    global _is_forked
    _is_forked |= bool(require_gpu.cache_info().currsize)
    require_gpu.cache_clear()


# Windows has no fork.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Say once why the process is pausing, if the block adds a kernel to CuPy's cache."""
    folder = Path(os.environ.get("CUPY_CACHE_DIR", "~/.cupy/kernel_cache")).expanduser()
    before = folder.exists() and folder.stat().st_mtime_ns
    yield
    if folder.exists() and folder.stat().st_mtime_ns != before:
        _announce()


@cache
def _announce() -> None:
    logging.getLogger("arrayclust").warning(
        "CuPy is compiling GPU kernels, which can take half a minute for each new kind of job. "
        "Later runs load them from disk."
    )
