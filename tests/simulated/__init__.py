"""A simulated GPU, on which the real CuPy runs. It is no GPU run, and says nothing of speed.

CuPy reaches CUDA through tables of functions, which `install` replaces. CuPy's arrays, type rules,
memory pool and launch path are then its own, and so are its kernels and ours, compiled by g++.
NumPy stands in for the libraries that come precompiled. Nothing is asynchronous, and rounding is a
CPU's.

It uses private parts of CuPy, so it needs the version that pyproject.toml pins, and x86-64 Linux.
It cannot be undone, so it needs a process of its own: `pytest --backend simulated`.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple


class Launch(NamedTuple):
    """`module` is what was compiled for it: one of CuPy's kernels, or one of our source files."""

    name: str
    blocks: int
    module: str


@dataclass
class Device:
    """What tests may set, and what the device has been asked to do."""

    memory: int = 4 * 2**30
    multiprocessors: int = 132
    float64_ratio: int = 2
    # Blocks and threads take their turns in the other order, which shows a missing barrier.
    backwards: bool = False
    # Launches are logged and not run, so that the grids of huge jobs can be seen.
    idle: bool = False
    # Launches, copies and library calls, by kind.
    calls: Counter = field(default_factory=Counter)
    launches: list[Launch] = field(default_factory=list)
    cells_to_host: int = 0


device = Device()


def install(*, sanitized=False):
    """Call this before CuPy is imported. If `sanitized`, libasan must have been preloaded."""
    from simulated import compiler, libraries, runtime

    runtime.install(compiler.scheduler())
    libraries.install_cublas()
    compiler.install(sanitized)
    libraries.install_the_rest()
    if sanitized:
        import cupy

        # Without the pool, each array ends where its memory does.
        cupy.cuda.set_allocator(None)
