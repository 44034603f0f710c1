"""Choosing the array library that does the work."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeGuard, get_args

import numpy as np
from array_api_compat import device, is_cupy_array, is_dask_array

from arrayclust.backend.arrays import Array, to_host
from arrayclust.backend.gpu import Estimate, gpu_is_quicker, gpu_works, require_gpu
from arrayclust.backend.memory import LEAST_GPU_SCRATCH, free_and_total, note_use, size_gpu_tiles
from arrayclust.backend.namespace import array_namespace
from arrayclust.common.arguments import choose
from arrayclust.common.types import BackendName


@dataclass(frozen=True)
class Backend:
    """An array library, one of its devices, and whether fused kernels may run (None: by size)."""

    name: str
    xp: Any
    device: Any
    kernels: bool | None = None

    def asarray(self, x: Array) -> Array:
        """`x` on this backend; not a copy if it is there already."""
        note_use(self)
        if is_dask_array(x):
            there, meta = backend_of(x).name == self.name, self.asarray(x._meta)
            return x if there else x.map_blocks(partial(_moved, self.name), meta=meta)
        if backend_of(x).name != self.name:
            x = to_host(x)
        # CUDA kernels read rows in order, and would otherwise copy the table for every pass.
        layout = {"order": "C"} if self.name == "cupy" else {}
        return self.xp.asarray(x, device=self.device, **layout)

    def __deepcopy__(self, memo: object) -> "Backend":
        return self

    def __hash__(self) -> int:
        # CuPy's devices have none.
        return hash(self.name)


class _Choice(NamedTuple):
    name: str | None = None
    kernels: bool | None = None


_lasting = _Choice()
_scoped: ContextVar[_Choice | None] = ContextVar("arrayclust_backend", default=None)


def is_backend_array(x: object) -> TypeGuard[Array]:
    """Whether `x` belongs to a library that we compute in, rather than convert from."""
    strict = type(x).__module__.startswith("array_api_strict")
    return isinstance(x, np.ndarray) or is_cupy_array(x) or strict


def backend_of(x: Array) -> Backend:
    """The backend on which an array lives, or the chunks of a Dask array."""
    x = x._meta if is_dask_array(x) else x
    name = "numpy" if isinstance(x, np.ndarray) else type(x).__module__.partition(".")[0]
    return Backend(name, array_namespace(x), device(x))


def host() -> Backend:
    return backend_of(np.empty(0))


def _gpu() -> Backend:
    require_gpu()
    import cupy

    return backend_of(cupy.empty(0))


def available_backends() -> list[BackendName]:
    """List the backends that work on this machine.

    Returns
    -------
    list of str
        "numpy", and then "cupy" if CuPy is installed and can run on a GPU.

    Examples
    --------
    >>> ac.available_backends()[0]
    'numpy'
    """
    return ["numpy", "cupy"] if gpu_works() else ["numpy"]


def _named(name: str) -> Backend:
    return host() if name == "numpy" else _gpu()


def _quickest(data: Array, estimate: Estimate | None) -> Backend:
    """What "auto" means for this job. Without an `estimate`, moving the data would take longest."""
    if data is None:
        return _named(available_backends()[-1])
    # A Dask array's chunks would have to cross over for every pass.
    if estimate is None or is_dask_array(data):
        return backend_of(data)
    is_there, cells, effort = is_cupy_array(data), math.prod(data.shape), estimate(*data.shape)
    if not gpu_is_quicker(effort, cells, is_there=is_there):
        return host()
    gpu = backend_of(data) if is_there else _gpu()
    new_copies = effort.copies - 1 if is_there else effort.copies
    needed = 8 * cells * new_copies + LEAST_GPU_SCRATCH
    return gpu if needed < free_and_total(gpu)[0] else host()


def _moved(name: str, chunk: Array) -> Array:
    return _named(name).asarray(chunk)


def _checked(name: str | None, kernels: bool | None) -> _Choice:
    if not (kernels is None or isinstance(kernels, bool)):
        raise TypeError(f"kernels must be True, False or None, not {kernels!r}.")
    if name is not None and (name := choose("backend", name, get_args(BackendName))) == "cupy":
        require_gpu()
    return _Choice(name, kernels)


def set_backend(name: BackendName | None, *, kernels: bool | None = None) -> None:
    """Choose where all later work runs, in every thread.

    A call's own `backend` and a `use_backend` block take precedence. The choice never changes the
    type of a result.

    Parameters
    ----------
    name : {"numpy", "cupy", "auto"} or None
        "auto" takes a GPU for the jobs that it would finish sooner. None goes back to running
        where the input lives.
    kernels : bool, optional
        True forces the compiled kernels, and False the portable array code. By default the size
        of the job decides.

    Raises
    ------
    RuntimeError
        If "cupy" is asked for and cannot run. The message says why.

    Examples
    --------
    >>> ac.set_backend("numpy")
    >>> ac.pca([[0, 1], [1, 3], [2, 4]]).backend
    'numpy'
    >>> ac.set_backend(None)
    """
    global _lasting
    _lasting = _checked(name, kernels)


@contextmanager
def use_backend(name: BackendName | None = None, *, kernels: bool | None = None) -> Iterator[None]:
    """Choose where work runs inside a `with` block, for this thread only.

    Parameters
    ----------
    name : {"numpy", "cupy", "auto"}, optional
        "auto" takes a GPU for the jobs that it would finish sooner. None keeps the setting from
        outside the block.
    kernels : bool, optional
        True forces the compiled kernels, and False the portable array code. None keeps the
        setting from outside the block.

    Yields
    ------
    None
        The earlier settings return when the block ends.

    Raises
    ------
    RuntimeError
        If "cupy" is asked for and cannot run. The message says why.

    Examples
    --------
    >>> with ac.use_backend("numpy", kernels=False):
    ...     tree = ac.hclust([[0], [1], [3]])
    >>> tree.run.kernels
    'portable'
    """
    token = _scoped.set(_overriding(_checked(name, kernels), _scoped.get() or _Choice()))
    try:
        yield
    finally:
        _scoped.reset(token)


def _overriding(inner: _Choice, outer: _Choice) -> _Choice:
    return _Choice(
        outer.name if inner.name is None else inner.name,
        outer.kernels if inner.kernels is None else inner.kernels,
    )


def select(name: str | None, data: Any, estimate: Estimate | None = None) -> Backend:
    """`name`, else `use_backend`, else `set_backend`, else where `data` lives."""
    choice = _overriding(_checked(name, None), _overriding(_scoped.get() or _Choice(), _lasting))
    if choice.name == "auto":
        backend = _quickest(data, estimate)
    else:
        backend = backend_of(data) if choice.name is None else _named(choice.name)
    if backend.name == "cupy":
        require_gpu()
        if backend.device != type(backend.device)():
            raise ValueError(
                f"The table is on GPU {backend.device.id}, which is not the current one. Make the "
                "call inside `with table.device:`."
            )
        size_gpu_tiles(backend)
    return replace(backend, kernels=choice.kernels)
