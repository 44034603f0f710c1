"""Runs the CUDA sources on the CPU through the real launcher. This is not a GPU run.

As a script, it checks every kernel in a library that was built with sanitizers.
"""

import ctypes
import os
import re
import subprocess
import sys
from pathlib import Path

import array_api_strict
import numpy as np
import pytest

from arrayclust.backend.selection import host
from arrayclust.kernels import cuda
from arrayclust.kernels.cuda import launcher

SOURCES = Path(launcher.__file__).parent
# Rows and columns: below a tile, ragged, and past one chunk of columns with several splits.
SHAPES = [(7, 2), (300, 5), (530, 35)]


def lacking(what):
    (pytest.fail if os.environ.get("ARRAYCLUST_REQUIRE_CUDA_CHECKS") else pytest.skip)(
        f"needs {what}"
    )


def on_device(x):
    return array_api_strict.asarray(x, device=array_api_strict.Device("device1"))


def symbol(kernel):
    return "run_" + re.sub(r"\W", "_", kernel.name)


def build(library, *flags, kernels=cuda.KERNELS, edit=lambda text: text):
    files = ["measures.cuh", *dict.fromkeys(kernel.file for kernel in kernels)]
    text = edit("".join((SOURCES / file).read_text("utf-8") for file in files))
    text += "".join(f"EXPORT({symbol(kernel)}, {kernel.name})\n" for kernel in kernels)
    shim = Path(__file__).parent / "cuda" / "shim.h"
    options = ["-std=c++17", "-ffp-contract=off", "-shared", "-fPIC", "-include", shim, *flags]
    subprocess.run(
        ["g++", *options, "-xc++", "-", "-o", library], input=text, text=True, check=True
    )
    return library


class Emulator:
    """Takes NumPy arrays and strict ones."""

    def __init__(self, library, backwards=False):
        self.library, self.backwards, self.launches = ctypes.CDLL(str(library)), backwards, []

    def buffer(self, x):
        return getattr(x, "_array", x)

    def compile(self, kernel):
        function = getattr(self.library, symbol(kernel))

        def run(grid, block, arguments):
            assert block == (128,)
            self.launches.append(kernel.function)
            cells = [np.array(x.ctypes.data if isinstance(x, np.ndarray) else x) for x in arguments]
            pointers = (ctypes.c_void_p * len(cells))(*(cell.ctypes.data for cell in cells))
            status = function(*grid, self.backwards, pointers, ctypes.c_size_t(len(cells)))
            assert not status, ["", "threads wait at different barriers", "arguments differ"][
                status
            ]

        return run


if __name__ == "__main__":
    launcher.driver = Emulator(sys.argv[1])
    for kernel in cuda.KERNELS:
        if hasattr(launcher.driver.library, symbol(kernel)):
            for shape in [(7, 2), (270, 35)]:
                assert not cuda.disagreement(kernel, host(), *shape), (kernel, shape)
    print("checked")
