"""The few hot primitives: `portable` defines them, and `cpu` and `cuda` fuse them."""

from dataclasses import replace
from importlib import import_module
from types import ModuleType

from arrayclust.backend.selection import Backend, host
from arrayclust.kernels import numba_state, portable

FUSED = {"numpy": "cpu", "cupy": "cuda"}
# Below this much work the portable code is done before the kernels have loaded.
KERNEL_WORK = 10**8
# What one pair of rows costs beside its columns, counted in columns.
PAIR_OVERHEAD = 16


def pair_work(pairs: int, width: int) -> int:
    return pairs * (width + PAIR_OVERHEAD)


def primitives(backend: Backend, work: int) -> ModuleType:
    """The implementation to use for a job of about `work` arithmetic steps."""
    fused = work >= KERNEL_WORK if backend.kernels is None else backend.kernels
    if not fused or backend.name not in FUSED:
        return portable
    if FUSED[backend.name] == "cuda":
        return import_module(f"{__name__}.cuda")
    if not numba_state.faults:
        try:
            return import_module(f"{__name__}.cpu")
        except Exception as error:
            numba_state.give_up(error)
    return portable


def host_primitives(backend: Backend, work: int) -> ModuleType:
    """The same, for a part of the backend's job that runs on the host."""
    return primitives(replace(host(), kernels=backend.kernels), work)


def mixture_work(rows: int, components: int, width: int) -> int:
    return 16 * rows * components * (width + 4)
