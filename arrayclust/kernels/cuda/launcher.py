"""The one way to launch a kernel. RawKernel checks nothing, so this checks everything."""

import math
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import cupy
import numpy as np

from arrayclust.backend.arrays import Array, spans
from arrayclust.backend.gpu import announcing_compilation, current_card

# As in device.cuh.
BLOCK, WARP = 128, 32
HEADERS = ("device.cuh", "measures.cuh", "links.cuh", "products.cuh")
# Without fused multiply-add, distances equal the portable code's bit for bit. Kernels call fma()
# explicitly where that does not matter.
OPTIONS = ("--std=c++17", "--fmad=false")
LARGEST_GRID = (2**31 - 1, 65_535)
# Enough blocks for each multiprocessor that the last few leave little of the GPU idle.
BLOCKS_EACH = 16
_DTYPES = {"double": "float64", "float": "float32", "index_t": "int64", "int": "int32"}
_PARAMETER = re.compile(r"(const )?(\w+)(\*?) (\w+)(?: /\* (.*?) \*/)?")


class Kernel(NamedTuple):
    """A function in a source file of this folder, for the measure at `kind` in FUSED_MEASURES.

    In screening.cu, `kind` is 0 for float32 and 1 for float16.
    """

    file: str
    function: str
    kind: int = 0


class Parameter(NamedTuple):
    """An array's length is the product of its `factors`, names or numbers. A number has none."""

    name: str
    dtype: np.dtype
    factors: list[str]
    is_written: bool


def source(file: str, kind: int = 0) -> str:
    return f"constexpr int KIND = {kind};\n" + "".join(map(_text, (*HEADERS, file)))


def _text(file: str) -> str:
    """With what it includes written out, so that CuPy's cache sees a change there."""
    text = (Path(__file__).with_name("sources") / file).read_text("utf-8")
    return re.sub(r'#include "(.*)"', lambda included: _text(included[1]), text)


@cache
def _parameters(file: str, function: str) -> list[Parameter]:
    text = source(file).replace("\\\n", "")
    listed = re.findall(rf"__global__ void [^\n]*?\b{function}\((.*?)\) {{", text, re.DOTALL)[0]
    for macro, meaning in re.findall(r"#define (\w+) (.*)", text):
        listed = re.sub(rf"\b{macro}\b", meaning, listed)
    return [
        Parameter(name, np.dtype(_DTYPES[kind]), length.split(" * ") if star else [], not const)
        for const, kind, star, name, length in _PARAMETER.findall(listed)
    ]


@cache
def _module(file: str, kind: int) -> Any:
    return cupy.RawModule(code=source(file, kind), options=OPTIONS)


@cache
def _compiled(device: int, kernel: Kernel) -> Any:
    with announcing_compilation():
        return _module(kernel.file, kernel.kind).get_function(kernel.function)


def launch(kernel: Kernel, grid: tuple[int, int], **given: Any) -> None:
    """Run blocks of `BLOCK` threads, with arguments by the names in the kernel's source.

    A number must be of the declared kind, and an array of the declared type and length; None is an
    empty array. One that is only read is made contiguous; one that is written must be so already.
    """
    parameters, title = _parameters(kernel.file, kernel.function), kernel.function
    if odd := given.keys() ^ {parameter.name for parameter in parameters}:
        raise TypeError(f"{title}: arguments missing or unknown: {sorted(odd)}.")
    if not all(1 <= size <= most for size, most in zip(grid, LARGEST_GRID, strict=True)):
        raise ValueError(f"{title}: a grid of {grid} cannot be launched.")
    arguments = []
    for name, dtype, factors, is_written in parameters:
        value = given[name]
        if not factors:
            if not isinstance(value, int if dtype.kind == "i" else int | float):
                raise TypeError(f"{title}: {name} must be a Python number, not {value!r}.")
            arguments.append(dtype.type(value))
            continue
        array = cupy.empty(0, dtype) if value is None else value
        if not isinstance(array, cupy.ndarray) or array.dtype != dtype:
            raise TypeError(f"{title}: {name} must be a CuPy array of {dtype}.")
        if array.size != (size := math.prod([int(given.get(term, term)) for term in factors])):
            length = " * ".join(factors)
            raise ValueError(f"{title}: {name} needs {length} = {size} cells, not {array.size}.")
        if is_written and not array.flags.c_contiguous:
            raise ValueError(f"{title}: {name} is written to, so it must be contiguous.")
        arguments.append(array if is_written else cupy.ascontiguousarray(array))
    _compiled(cupy.cuda.runtime.getDevice(), kernel)(grid, (BLOCK,), tuple(arguments))


def length_of(x: Array | None) -> int:
    return 0 if x is None else x.shape[0]


def blocks_for(threads: int) -> int:
    return -(-threads // BLOCK)


def splits_for(blocks: int, most: int) -> int:
    """Into how many parts, up to `most`, to split the work of these blocks to fill the card."""
    wanted = math.ceil(BLOCKS_EACH * current_card().multiprocessors / blocks)
    return max(min(wanted, most, LARGEST_GRID[1]), 1)


def batch_work() -> float:
    """The arithmetic steps of about a second: half of what Windows allows a launch."""
    return current_card().pace


def batches(end: int, work_each: float, start: int = 0, together: int = 1) -> Iterator[slice]:
    """Spans of items for a second each, with a wait between them so that Ctrl-C gets through.

    A kernel that takes so many items `together` is as long over fewer.
    """
    for part in spans(end, max(int(batch_work() / work_each) // together, 1) * together, start):
        yield part
        if part.stop < end:
            cupy.cuda.get_current_stream().synchronize()
