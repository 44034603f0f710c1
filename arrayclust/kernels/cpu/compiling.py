"""Compiling kernels, keeping them on disk, and doing without them when that fails."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numba
from numba.core import event
from numba.core.caching import FunctionCache

from arrayclust.kernels import portable
from arrayclust.kernels.numba_state import SOURCE_AT_IMPORT, faults, give_up, source_digest

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

if numba.config.DISABLE_JIT:
    raise ImportError("NUMBA_DISABLE_JIT is set")

# Kernels get their scratch from the caller, so they need no reference counts.
NUMBA_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
# Only kernels are called from Python. The code to do so can take longer to compile than the body.
INLINE = {"forceinline": True, "no_cpython_wrapper": True, **NUMBA_OPTIONS}
# Part of the cache key. The two differ if the package was upgraded while this process ran, so
# kernels compiled from a mix of old and new source are never reused.
_SOURCE = SOURCE_AT_IMPORT, source_digest()

inline: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.njit(**INLINE)


class KernelError(RuntimeError):
    """A kernel could not be compiled, and has not run."""


class _Cache(FunctionCache):
    """Numba's cache, but keyed on the source of all kernels, and tolerant of disk errors."""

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


class _Announcer(event.Listener):
    """Says once why the process is about to pause. Loading a kernel from disk is no such event."""

    has_spoken = False

    def on_start(self, begun: event.Event) -> None:
        # Every Numba function of the process comes here, some with no module.
        module = getattr(begun.data["dispatcher"], "__module__", None) or ""
        if module.startswith("arrayclust.") and not self.has_spoken:
            self.has_spoken = True
            logging.getLogger("arrayclust").warning(
                "arrayclust is compiling its kernels, which takes some seconds. Later runs load "
                "them from disk, if they can be saved."
            )

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", announcer := _Announcer())


def kernel(function: Callable[..., Returned]) -> Callable[..., Returned]:
    """Compile on first use, and keep the result on disk if anywhere is writable."""
    compiled = numba.njit(function, nogil=True, **NUMBA_OPTIONS)
    with suppress(RuntimeError, OSError):
        compiled._cache = _Cache(function)

    @wraps(function)
    def call(*args: Any) -> Returned:
        try:
            return compiled(*args)
        except MemoryError:
            raise
        except Exception as error:
            # Compiled kernels raise nothing themselves.
            raise KernelError from error

    return call


def primitive(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Run the portable function of the same name, if a kernel that this one needs fails.

    The fallback starts over, so only a primitive's last kernel may accumulate into an argument.
    """

    @wraps(function)
    def guarded(*args: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        if not faults:
            try:
                return function(*args, **keywords)
            except KernelError as error:
                give_up(error.__cause__ or error)
        return getattr(portable, function.__name__)(*args, **keywords)

    return guarded
