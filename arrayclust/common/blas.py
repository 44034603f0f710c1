"""Keeping BLAS to one thread while ours are at work."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from threading import Lock
from typing import Any

from threadpoolctl import ThreadpoolController


class _Hold:
    """The limit is the whole process's, so the first caller sets it and the last one lifts it."""

    def __init__(self) -> None:
        self.lock, self.callers = Lock(), 0
        self.limit: Any = None


_hold = _Hold()


@cache
def _libraries() -> ThreadpoolController:
    # Finding them takes milliseconds. NumPy's, the one that we call, is loaded by now.
    return ThreadpoolController().select(user_api="blas")


def _briefly_in_control() -> AbstractContextManager[Any]:
    """A block that limits nothing.

    Once a thread has set a limit, threadpoolctl ignores all others until such a block ends. But our
    last caller need not be the first.
    """
    return _libraries().select(user_api="none").limit()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with (hold := _hold).lock:
        if not hold.callers:
            with _briefly_in_control():
                hold.limit = _libraries().limit(limits=1)
        hold.callers += 1
    try:
        yield
    finally:
        with hold.lock:
            hold.callers -= 1
            if not hold.callers:
                with _briefly_in_control():
                    hold.limit.restore_original_limits()


def _forget_callers() -> None:
    global _hold
    if _hold.callers:
        with _briefly_in_control():
            _hold.limit.restore_original_limits()
    _hold = _Hold()


if hasattr(os, "register_at_fork"):
    # The threads that held the limit do not exist in a child.
    os.register_at_fork(after_in_child=_forget_callers)
