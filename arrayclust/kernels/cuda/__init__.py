"""The primitives as CUDA kernels, through CuPy.

A kernel is tried against the portable code on its first use in a process. If it does not compile
or disagrees, the portable code runs on the GPU in its place, with one warning.
"""

import warnings
from collections.abc import Callable
from typing import Any

from arrayclust.backend.arrays import Array, together_on_host
from arrayclust.backend.selection import Backend, backend_of
from arrayclust.kernels import portable, trials
from arrayclust.kernels.cuda import passes, search
from arrayclust.kernels.cuda.launcher import Kernel
from arrayclust.kernels.measures import CentreSquares, Measure
from arrayclust.kernels.operands import (
    Densities,
    LinkageTerms,
    Members,
    Moments,
    Reduction,
    Sketch,
    Tally,
)
from arrayclust.kernels.portable import (
    column_sums,
    distances,
    join_stored,
    nearest_listed,
    reassign,
    upper_distances,
)

NAME = "cuda"
BATCH_WORK = 2 * 10**13

# Every kernel, with its trial.
KERNELS = {
    **{
        search.kernel_for(trial.function, trial.measure): trial
        for trial in trials.TRIALS
        if trial.function in ("nearest", "nearest_cluster")
    },
    search.SHORTLIST: trials.Trial("shortlist"),
    passes.ASSIGN: trials.Trial("assign"),
    **{
        Kernel("mixture.cu", "mixture_pass", lines): trials.Trial("mixture_pass", size=lines - 4)
        for lines in passes.LINES
    },
}
faults: dict[Kernel, str | None] = {}


def disagreement(kernel: Kernel, backend: Backend, *shape: int) -> str | None:
    """How the kernel fails its trial, if it does."""
    module = passes if kernel.function in ("assign", "mixture_pass") else search
    return trials.disagreement(KERNELS[kernel], getattr(module, kernel.function), backend, *shape)


def fault(kernel: Kernel, backend: Backend) -> str | None:
    """Why the kernel cannot be used, if it cannot."""
    if kernel not in faults:
        try:
            found = disagreement(kernel, backend)
        except MemoryError:
            raise
        except Exception as error:
            found = f"{type(error).__name__}: {str(error).strip()[:300]}"
        is_first = found and not any(faults.values())
        faults[kernel] = found
        if is_first:
            warnings.warn(
                f"The CUDA kernel {kernel.name} failed its check ({found}). The portable code runs "
                "on the GPU in its place, as for any other that fails: the same answers, more "
                "slowly. `python -m arrayclust` checks them all.",
                RuntimeWarning,
                stacklevel=2,
            )
    return faults[kernel]


def _trusted(fused: Callable[..., Any], kernel: Kernel | None, like: Array) -> Callable[..., Any]:
    """`fused` if its kernel is sound, and otherwise the portable function of the same name."""
    sound = kernel is not None and fault(kernel, backend_of(like)) is None
    return fused if sound else getattr(portable, fused.__name__)


def nearest(measure: Measure, points: Array, *rest: Any) -> tuple[Array, Array]:
    kernel = search.kernel_for("nearest", type(measure))
    return _trusted(search.nearest, kernel, points)(measure, points, *rest)


def nearest_centre(
    points: Array, terms: LinkageTerms, rough: Array, scale: float, query: int
) -> tuple[int, float]:
    found = nearest(CentreSquares(rough.shape[0]), points, terms, terms.label[query : query + 1])
    index, height = together_on_host(*found)
    return int(index[0]), float(height[0])


def nearest_cluster(
    measure: Measure, reduction: Reduction, pending: Members, *rest: Any
) -> tuple[Array, Array]:
    kernel = search.kernel_for("nearest_cluster", type(measure))
    return _trusted(search.nearest_cluster, kernel, pending.owner)(
        measure, reduction, pending, *rest
    )


def shortlist(sketch: Sketch, points: Array, *rest: Any) -> tuple[Array, Array]:
    return _trusted(search.shortlist, search.SHORTLIST, points)(sketch, points, *rest)


def assign(x: Array, *rest: Any) -> Tally:
    return _trusted(passes.assign, passes.ASSIGN, x)(x, *rest)


def mixture_pass(
    x: Array, weight: Array | None, densities: Densities, out: Array = None, moments: bool = True
) -> Moments:
    """If a tile would not fit in shared memory, the portable code's matrix products run."""
    kernel = passes.mixture_kernel(*densities.centre.shape[1:])
    return _trusted(passes.mixture_pass, kernel, x)(x, weight, densities, out, moments)
