"""Keeping BLAS to one thread while ours are at work."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController


class _Hold:
    """The limit is the whole process's, so the first caller sets it and the last one lifts it."""

    def __init__(self) -> None:
        self.lock, self.callers, self.limit = Lock(), 0, ExitStack()


_hold = _Hold()


@cache
def _libraries() -> ThreadpoolController:
    # Finding them takes milliseconds. NumPy's, the one that we call, is loaded by now.
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with (hold := _hold).lock:
        if not hold.callers:
            hold.limit.enter_context(_libraries().limit(limits=1))
        hold.callers += 1
    try:
        yield
    finally:
        with hold.lock:
            hold.callers -= 1
            if not hold.callers:
                hold.limit.close()


def _forget_callers() -> None:
    global _hold
    _hold.limit.close()
    _hold = _Hold()


if hasattr(os, "register_at_fork"):
    # The threads that held the limit do not exist in a child.
    os.register_at_fork(after_in_child=_forget_callers)
