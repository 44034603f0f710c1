"""`python -m arrayclust`: versions, devices, kernel checks and a short comparison of backends."""

import platform
import sys
from importlib.metadata import version

import numpy as np

import arrayclust as ac
from arrayclust.backend.memory import free_and_total
from arrayclust.backend.selection import select
from arrayclust.common.machine import usable_threads
from arrayclust.kernels import numba_state


def _cpu_kernels_agree(x: np.ndarray) -> bool:
    with ac.use_backend("numpy", kernels=True):
        fused = ac.hclust(x, "ward").linkage
    with ac.use_backend("numpy", kernels=False):
        return np.array_equal(fused, ac.hclust(x, "ward").linkage)


def _report_gpu() -> bool:
    try:
        gpu = select("cupy", None)
    except RuntimeError as error:
        print(f"GPU: none. {error}")
        return True
    import cupy

    from arrayclust.kernels import cuda

    name = cupy.cuda.runtime.getDeviceProperties(gpu.device.id)["name"].decode()
    print(f"GPU: {name}, {free_and_total(gpu)[1] / 2**30:.0f} GiB, CuPy {cupy.__version__}")
    faults = {trial: cuda.fault(trial) for trial in cuda.FUSED_TRIALS}
    failed = {name: fault for name, fault in faults.items() if fault}
    print(
        f"CUDA kernels: {len(faults) - len(failed)} of {len(faults)} agree with the portable code"
    )
    for name, fault in failed.items():
        print(f"  {name}: {fault}")
    return not failed


def main() -> int:
    packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "narwhals"))
    print(f"arrayclust {ac.__version__}, Python {platform.python_version()}, {packages}")
    print(f"CPU: {platform.machine()}, {usable_threads()} cores to use")
    x = np.random.default_rng(0).normal(size=(10_000, 8))
    cpu_sound = _cpu_kernels_agree(x[:200])
    verdict = f"{'agree with' if cpu_sound else 'DIFFER from'} the portable code"
    if numba_state.faults:
        cpu_sound, verdict = False, f"cannot be used ({numba_state.faults[0]})"
    print(f"CPU kernels: {verdict}")
    gpu_sound = _report_gpu()
    comparison = ac.compare_backends(ac.hclust, x, "ward")
    print(f"\n{comparison}")
    return 0 if cpu_sound and gpu_sound and comparison.agrees is not False else 1


if __name__ == "__main__":
    sys.exit(main())
