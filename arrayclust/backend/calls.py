"""What every public call that computes has around it."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from arrayclust.backend.memory import manages_memory
from arrayclust.common.threads import job_threads

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


def public_call(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """`manages_memory`, and one set of threads for the whole call.

    PCA takes only the former. Its time is in LAPACK, whose work our threads cannot share.
    """

    @wraps(function)
    def as_one_job(*args: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        with job_threads():
            return function(*args, **keywords)

    return manages_memory(as_one_job)
