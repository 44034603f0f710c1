"""Compiling kernels, keeping them on disk, and doing without them when that fails."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numba
from numba.core.caching import FunctionCache

from arrayclust.kernels import portable
from arrayclust.kernels.numba_state import SOURCE_AT_IMPORT, faults, give_up, source_digest

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

if numba.config.DISABLE_JIT:
    raise ImportError("NUMBA_DISABLE_JIT is set")

# Kernels get their scratch from the caller, so they need no reference counts.
OPTIONS = {"error_model": "numpy", "_nrt": False}
# They differ after an upgrade under a running process, whose mix of old and new must not be reused.
_SOURCE = SOURCE_AT_IMPORT, source_digest()

inline: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.njit(forceinline=True, **OPTIONS)


class KernelError(RuntimeError):
    """A kernel could not be compiled, and has not run."""


class _Cache(FunctionCache):
    """Numba's cache looks only at a kernel's own file, and lets a bad disk end the run."""

    def _index_key(self, *signature: Any) -> Any:
        return super()._index_key(*signature), _SOURCE

    def load_overload(self, *signature: Any) -> Any:
        try:
            return super().load_overload(*signature)
        except Exception:
            # Start a damaged index afresh.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(*compiled)


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Compile on first use, and keep the result on disk if anywhere is writable."""
    compiled = numba.njit(function, nogil=True, **OPTIONS)
    with suppress(RuntimeError, OSError):
        compiled._cache = _Cache(function)

    @wraps(function)
    def call(*args: Any) -> None:
        try:
            compiled(*args)
        except MemoryError:
            raise
        except Exception as error:
            # Compiled kernels raise nothing themselves.
            raise KernelError from error

    return call


def primitive(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Run the portable function of the same name, if a kernel that this one needs fails.

    So only the last kernel that a primitive calls may add to one of its arguments.
    """

    @wraps(function)
    def guarded(*args: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if not faults:
            try:
                return function(*args, **keywords)
            except KernelError as error:
                give_up(error.__cause__ or error)
        result: Result = getattr(portable, function.__name__)(*args, **keywords)
        return result

    return guarded
