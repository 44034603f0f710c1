"""What a user is told when the GPU is not there, and when its memory runs out."""

import sys
from types import SimpleNamespace

import pytest

import arrayclust as ac
from arrayclust.backend import gpu, memory
from arrayclust.backend.selection import Backend

pytestmark = pytest.mark.cpu


def failing(message, kind=RuntimeError):
    def fail(*args):
        raise kind(message)

    return fail


def fake_cupy(driver, count, probe=None):
    runtime = SimpleNamespace(getDeviceCount=count, driverGetVersion=lambda: driver)
    cuda = SimpleNamespace(runtime=runtime, compiler=SimpleNamespace(CompileException=SyntaxError))
    return SimpleNamespace(cuda=cuda, ElementwiseKernel=probe or failing("libnvrtc.so not found"))


FULL = [
    failing("Out of memory allocating 512 bytes", MemoryError),
    failing("cudaErrorMemoryAllocation: out of memory"),
    failing("CUDA_ERROR_OUT_OF_MEMORY: out of memory"),
    failing("CUBLAS_STATUS_ALLOC_FAILED"),
    failing("CUBLAS_STATUS_NOT_INITIALIZED"),
]


@pytest.mark.parametrize(
    ("cupy", "message"),
    [
        (None, "needs CuPy.*cuda13 extra"),
        (fake_cupy(0, failing("insufficient driver")), "no NVIDIA driver"),
        (fake_cupy(13000, failing("no device")), "no usable GPU.*CUDA_VISIBLE_DEVICES"),
        (fake_cupy(13000, lambda: 1), "not the CUDA libraries.*libnvrtc.*cuda13 extra"),
        *((fake_cupy(13000, lambda: 1, probe), "memory is full.*nvidia-smi") for probe in FULL),
    ],
)
def test_cuda_set_up_faults_each_have_a_remedy(monkeypatch, cupy, message):
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    gpu.require_gpu.cache_clear()
    with pytest.raises(RuntimeError, match=message):
        ac.set_backend("cupy")
    assert ac.available_backends() == ["numpy"]


@pytest.mark.parametrize(("free", "cells"), [(80 * 2**30, 2**25), (3 * 2**28, 2**20), (0, 2**17)])
def test_cuda_tiles_shrink_with_free_memory(monkeypatch, free, cells):
    pool = SimpleNamespace(free_bytes=lambda: 0, used_bytes=lambda: 0, get_limit=lambda: 0)
    monkeypatch.setattr(memory, "_pool_in_use", lambda: pool)
    monkeypatch.setattr(memory, "is_cupy_array", lambda _: True)
    monkeypatch.setattr(memory, "_gpu_tile_cells", None)
    card = Backend("cupy", None, SimpleNamespace(mem_info=(free, 80 * 2**30)))
    memory.size_gpu_tiles(card)
    assert memory.tile_cells(None) == cells
    assert {card: "CuPy's devices are as unhashable as this one"}


@pytest.mark.parametrize("exhausted", FULL)
def test_cuda_running_out_of_memory_says_what_to_do(monkeypatch, exhausted):
    monkeypatch.setattr("arrayclust.hierarchy.engine.build.merge_all", exhausted)
    with pytest.raises(
        MemoryError, match=r"hclust ran out of memory \((Out|cuda|CU).*memory_limit"
    ):
        ac.hclust([[0], [1], [3]])


def test_cuda_faults_of_other_kinds_are_not_put_down_to_memory(monkeypatch):
    other = failing("cudaErrorIllegalAddress: an illegal memory access was encountered")
    monkeypatch.setattr("arrayclust.hierarchy.engine.build.merge_all", other)
    with pytest.raises(RuntimeError, match="IllegalAddress"):
        ac.hclust([[0], [1], [3]])
