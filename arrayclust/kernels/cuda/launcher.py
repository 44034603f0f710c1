"""The one way to launch a kernel. RawKernel checks nothing, so this checks everything."""

import math
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from arrayclust.backend.arrays import Array, filled

# As in measures.cuh.
BLOCK = 128
# Without fused multiply-add, distances equal the portable code's bit for bit. Kernels call fma()
# explicitly where that does not matter.
OPTIONS = ("--std=c++17", "--fmad=false")
LARGEST_GRID = (2**31 - 1, 65_535)
_DTYPES = {"double": "float64", "float": "float32", "index_t": "int64"}
_PARAMETER = re.compile(r"(const )?(\w+)(\*?) (\w+)(?: /\* (.*?) \*/)?")


class Kernel(NamedTuple):
    """A function in a source file of this folder, with its template argument if it has one."""

    file: str
    function: str
    variant: int | None = None

    @property
    def name(self) -> str:
        return self.function if self.variant is None else f"{self.function}<{self.variant}>"


class CuPyDriver:
    """What the launcher needs of a device. Tests put a CPU emulation in its place."""

    def buffer(self, x: Array) -> Any:
        import cupy

        if not isinstance(x, cupy.ndarray):
            raise TypeError(f"A kernel needs a CuPy array, not a {type(x).__name__}.")
        return x

    def compile(self, kernel: Kernel) -> Callable[..., None]:
        import cupy

        module = cupy.RawModule(
            code=source(kernel.file), options=OPTIONS, name_expressions=[kernel.name]
        )
        return module.get_function(kernel.name)


driver = CuPyDriver()


def source(file: str) -> str:
    folder = Path(__file__).parent
    return "".join((folder / name).read_text("utf-8") for name in ("measures.cuh", file))


@cache
def _parameters(file: str, function: str) -> list[tuple[str, ...]]:
    listed = source(file).partition(f"__global__ void {function}(")[2].partition(") {")[0]
    return _PARAMETER.findall(listed)


@cache
def _compiled(device: Any, kernel: Kernel, by: CuPyDriver) -> Callable[..., None]:
    return by.compile(kernel)


def launch(kernel: Kernel, grid: tuple[int, int], **given: Any) -> None:
    """Run blocks of `BLOCK` threads, with arguments by the names in the kernel's source.

    A number must be of the declared kind, and an array of the declared type and length. An array
    that is only read is made contiguous; one that is written must be so already.
    """
    parameters = _parameters(kernel.file, kernel.function)
    if odd := given.keys() ^ {name for *_, name, _ in parameters}:
        raise TypeError(f"{kernel.name}: arguments missing or unknown: {sorted(odd)}.")
    if not all(1 <= size <= most for size, most in zip(grid, LARGEST_GRID, strict=True)):
        raise ValueError(f"{kernel.name}: a grid of {grid} cannot be launched.")
    arguments, device = [], None
    for const, kind, pointer, name, length in parameters:
        value, dtype = given[name], np.dtype(_DTYPES[kind])
        if not pointer:
            if not isinstance(value, int if kind == "index_t" else int | float):
                raise TypeError(f"{kernel.name}: {name} must be a Python {kind}, not {value!r}.")
            arguments.append(dtype.type(value))
            continue
        array = driver.buffer(value)
        size = math.prod(int(given.get(term, term)) for term in length.split(" * "))
        if array.dtype != dtype:
            raise TypeError(f"{kernel.name}: {name} must be {dtype}, not {array.dtype}.")
        if array.size != size:
            raise ValueError(
                f"{kernel.name}: {name} must have {length} = {size} cells, not {array.size}."
            )
        if not (array.flags.c_contiguous or const):
            raise ValueError(f"{kernel.name}: {name} is written to, so it must be contiguous.")
        arguments.append(array if array.flags.c_contiguous else array.copy(order="C"))
        device = getattr(array.device, "id", None)
    _compiled(device, kernel, driver)(grid, (BLOCK,), tuple(arguments))


def blocks_for(threads: int) -> int:
    return -(-threads // BLOCK)


def or_empty(x: Array | None, like: Array) -> Array:
    return filled(0, 0.0, like) if x is None else x
