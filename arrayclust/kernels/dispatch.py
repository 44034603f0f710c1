"""Choosing the set of primitives for a job: fused kernels if they exist and the job is large.

Within a fused set, a primitive whose kernel fails runs the portable body in its place.
"""

from arrayclust.backend.selection import Backend
from arrayclust.kernels import numba_state, portable
from arrayclust.kernels.interface import HostPrimitives, Primitives
from arrayclust.kernels.measures import FUSED_MEASURES, Measure

# Below this much work the portable code is done before Numba's kernels have loaded.
KERNEL_WORK = 10**8


def has_kernels(measure: Measure) -> bool:
    return type(measure) in FUSED_MEASURES


def primitives(backend: Backend, work: int, measure: Measure | None = None) -> Primitives:
    """The set for a job of about `work` arithmetic steps, under this measure if it has one."""
    if measure is not None and not has_kernels(measure):
        return portable
    if backend.name == "numpy":
        return host_primitives(backend, work)
    # On a GPU the kernels are quicker at any size, as they take far fewer calls.
    if backend.name == "cupy" and backend.kernels is not False:
        from arrayclust.kernels import cuda

        return cuda
    return portable


def host_primitives(backend: Backend, work: int) -> HostPrimitives:
    """The same, for a part of the backend's job that runs on the host."""
    pays = work >= KERNEL_WORK if backend.kernels is None else backend.kernels
    if pays and not numba_state.faults:
        try:
            from arrayclust.kernels import cpu
        except Exception as error:
            numba_state.give_up(error)
        else:
            return cpu
    return portable
