"""NumPy in place of cuBLAS, cuSOLVER, Thrust and the precompiled parts of CUB."""

import ctypes
import math
import sys
import types
from functools import partialmethod, wraps

import numpy as np

from simulated import device

# By CUDA's codes for them.
DTYPES = {0: np.float32, 1: np.float64}


def library_call(function):
    @wraps(function)
    def counted(*args, **keywords):
        device.calls["library"] += 1
        with np.errstate(all="ignore"):
            return function(*args, **keywords)

    return counted


def array_at(pointer, shape, dtype, strides=None):
    """A NumPy view of the device's memory."""
    if not math.prod(shape):
        return np.empty(shape, dtype)
    size = np.dtype(dtype).itemsize
    if strides is None:
        size *= math.prod(shape)
    else:
        size += sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
    return np.ndarray(shape, dtype, (ctypes.c_char * size).from_address(int(pointer)), 0, strides)


def view(x):
    return array_at(x.data.ptr, x.shape, x.dtype, x.strides)


def on_device(values, order="C"):
    import cupy

    array = cupy.ndarray(np.shape(values), np.asarray(values).dtype, order=order)
    view(array)[...] = values
    return array


def matrix_at(pointer, rows, columns, leading, dtype, transposed=False):
    """cuBLAS lays a matrix out by columns, `leading` cells apart."""
    shape, size = (columns, rows) if transposed else (rows, columns), np.dtype(dtype).itemsize
    assert leading >= shape[0], "cuBLAS would refuse this leading dimension"
    matrix = array_at(pointer, shape, dtype, (size, size * leading))
    return matrix.T if transposed else matrix


def multiply(dtype, turn_a, turn_b, m, n, k, a, lda, b, ldb, c, ldc):
    factors = matrix_at(a, m, k, lda, dtype, turn_a), matrix_at(b, k, n, ldb, dtype, turn_b)
    matrix_at(c, m, n, ldc, dtype)[...] = np.matmul(*factors)


class Cublas(types.ModuleType):
    """The calls that CuPy makes, always with factors of one and zero."""

    def __getattr__(self, name):
        if not name.startswith("CUBLAS_"):
            raise AttributeError(name)
        return {"CUBLAS_OP_N": 0, "CUBLAS_OP_T": 1}.get(name, sum(name.encode()))

    def create(self):
        return 1

    def destroy(self, handle):
        pass

    @library_call
    def gemmEx(self, _, turn_a, turn_b, m, n, k, one, a, kind, lda, b, __, ldb, zero, c, *rest):
        multiply(DTYPES[kind], turn_a, turn_b, m, n, k, a, lda, b, ldb, c, rest[1])

    @library_call
    def gemmStridedBatchedEx(self, _, turn_a, turn_b, m, n, k, one, *rest):
        (a, kind, lda, step_a), (b, _, ldb, step_b) = rest[:4], rest[4:8]
        _, c, _, ldc, step_c, count = rest[8:14]
        assert (turn_a, turn_b) == (0, 0)

        def batch(pointer, shape, step, leading):
            strides = np.dtype(DTYPES[kind]).itemsize * np.array([step, leading, 1])
            return array_at(pointer, (count, *shape), DTYPES[kind], strides.tolist())

        product = batch(b, (n, k), step_b, ldb) @ batch(a, (k, m), step_a, lda)
        batch(c, (n, m), step_c, ldc)[...] = product

    @library_call
    def dgemmBatched(self, _, turn_a, turn_b, m, n, k, one, a, lda, b, ldb, zero, c, ldc, count):
        for x, y, z in zip(*(array_at(at, (count,), np.uint64) for at in (a, b, c)), strict=True):
            multiply(np.float64, turn_a, turn_b, m, n, k, x, lda, y, ldb, z, ldc)

    @library_call
    def geam(self, dtype, _, turn_a, turn_b, m, n, one, a, lda, zero, b, ldb, c, ldc):
        matrix_at(c, m, n, ldc, dtype)[...] = matrix_at(a, m, n, lda, dtype, turn_a)

    dgeam, sgeam = partialmethod(geam, np.float64), partialmethod(geam, np.float32)


def install_cublas():
    from cupy_backends.cuda import libs

    libs.cublas = sys.modules[f"{libs.__name__}.cublas"] = Cublas("cublas")


@library_call
def sort(dtype, pointer, keys, shape, descending=False):
    # CuPy passes `descending` from 14.3 on. The package sorts only upwards.
    assert not descending
    array_at(pointer, shape, dtype).sort(kind="stable")


@library_call
def argsort(dtype, to, pointer, keys, shape, descending=False):
    assert not descending
    array_at(to, shape, np.int64)[...] = array_at(pointer, shape, dtype).argsort(kind="stable")


@library_call
def reduce(x, operation, axes, out_axes, out=None, keepdims=False, size=0):
    from cupy.cuda import cub

    names = "sum", "prod", "min", "max", "argmin", "argmax"
    name = next(name for name in names if getattr(cub, f"CUPY_CUB_{name.upper()}") == operation)
    found = getattr(np, name)(view(x), axis=axes if out_axes else None, keepdims=keepdims)
    if out is None:
        return on_device(found, "C" if x.flags.c_contiguous else "F")
    view(out)[...] = found
    return out


@library_call
def scan(x, operation):
    from cupy.cuda import cub

    flat = view(x).reshape(-1)
    (np.cumsum if operation == cub.CUPY_CUB_CUMSUM else np.cumprod)(flat, out=flat)
    return x


def solver(name, returned=on_device):
    @library_call
    def solve(matrix, *rest, **keywords):
        assert np.isfinite(view(matrix)).all(), f"{name} of NaN or inf is silent garbage on a GPU"
        return returned(getattr(np.linalg, name)(view(matrix), *rest, **keywords))

    return solve


def by_columns(matrices):
    return on_device(matrices.mT).swapaxes(-1, -2)


def eigenpairs(found):
    """With other signs than NumPy's, as cuSOLVER's may be."""
    values, vectors = found
    return on_device(values), by_columns(vectors * (-1.0) ** np.arange(values.shape[-1]))


def install_the_rest():
    import cupy
    from cupy.cuda import cub, thrust

    thrust.sort, thrust.argsort = sort, argsort
    cub.device_reduce, cub.device_segmented_reduce, cub.device_scan = reduce, reduce, scan
    cupy.linalg.eigh = solver("eigh", eigenpairs)
    cupy.linalg.qr = solver("qr", lambda found: tuple(map(by_columns, found)))
    for name in ("eigvalsh", "cholesky", "inv"):
        setattr(cupy.linalg, name, solver(name))
