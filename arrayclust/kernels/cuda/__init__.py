"""The primitives as CUDA kernels, through CuPy.

Each is tried against the portable code on its first use in a process, for each measure. If it does
not compile or disagrees, the portable code runs on the GPU in its place, with one warning.
"""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from arrayclust.backend.arrays import Array, together_on_host
from arrayclust.backend.gpu import is_out_of_memory
from arrayclust.backend.selection import select
from arrayclust.common.notes import Note, Noted, Topic, warn
from arrayclust.kernels import portable, trials
from arrayclust.kernels.cuda import assignment, members, mixture, screening, search, tiles
from arrayclust.kernels.cuda.launcher import batch_work
from arrayclust.kernels.interface import Traits
from arrayclust.kernels.measures import CentreSquares
from arrayclust.kernels.operands import LinkageTerms
from arrayclust.kernels.portable import column_sums

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

TRAITS = Traits(
    name="cuda",
    is_fused=True,
    # A GPU is far quicker at measuring every pair than at opening boxes.
    fewest_boxed_rows=30_000,
    most_opened=0.1,
    most_opened_over_lists=0.012,
    most_opened_columns=math.inf,
    most_opened_columns_over_lists=3,
    # Float32 is quicker at any width, once there is work enough to repay the further calls.
    fewest_listed_columns=0,
    fewest_listed_rows=0,
    least_listed_work=10**10,
    lists_boxed_rows=False,
    fewest_stored_rows=64,
    least_seeding_work=10**7,
    least_tracked_work=2 * 10**9,
)
# With fewer columns most of a tensor core's work is padding, and float16 seldom tells neighbours
# apart. With more, its error bound decides little.
FEWEST_HALF_COLUMNS, MOST_HALF_COLUMNS = 16, 8192
FUSED: dict[str, Callable[..., Any]] = {}
faults: dict[trials.Trial, str | None] = {}


def disagreement(trial: trials.Trial, *shape: int) -> str | None:
    """How the primitive fails its trial, if it does."""
    return trials.disagreement(trial, FUSED[trial.function], select("cupy", None), *shape)


def fault(trial: trials.Trial) -> str | None:
    """Why the primitive cannot be used, if it cannot."""
    if trial not in faults:
        try:
            faults[trial] = disagreement(trial)
        except Exception as error:
            # A full card is no fault of the kernel's.
            if is_out_of_memory(error):
                raise
            faults[trial] = f"{type(error).__name__}: {str(error).strip()[:300]}"
    return faults[trial]


def is_usable(trial: trials.Trial) -> bool:
    """Whether the primitive passes its trial. The first that does not gives a warning."""
    may_be_first = trial not in faults and not any(faults.values())
    if (found := fault(trial)) and may_be_first:
        other = "The float32 kernel" if trial.in_half else "The portable code"
        warn(
            f"The CUDA kernel {trial} failed its check ({found}). {other} runs on "
            "the GPU in its place, as for any other that fails: the same answers, more "
            "slowly. `python -m arrayclust` checks them all.",
            RuntimeWarning,
        )
    return not found


def _trusted(fused: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """`fused` if it passes its trial, and otherwise the portable function of the same name."""
    FUSED[name := fused.__name__] = fused

    @wraps(fused)
    def run(*args: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        trial = trials.Trial.of_call(name, args)
        return (fused if is_usable(trial) else getattr(portable, name))(*args, **keywords)

    return run


distances, upper_distances = _trusted(tiles.distances), _trusted(tiles.upper_distances)
nearest, nearest_listed = _trusted(search.nearest), _trusted(search.nearest_listed)
shortlist, nearest_several = _trusted(screening.shortlist), _trusted(search.nearest_several)
nearest_cluster, join_stored = _trusted(members.nearest_cluster), _trusted(members.join_stored)
assign, mixture_pass = _trusted(assignment.assign), _trusted(mixture.mixture_pass)
reassign, mixed_pass = _trusted(assignment.reassign), _trusted(mixture.mixed_pass)
FUSED_TRIALS = [trial for trial in [*trials.TRIALS, *trials.HALF_TRIALS] if trial.function in FUSED]


def screens_in_half(primitive: str, width: int) -> bool:
    is_suited = FEWEST_HALF_COLUMNS <= width <= MOST_HALF_COLUMNS
    return is_suited and is_usable(trials.Trial(primitive, in_half=True))


def nearest_centre(
    points: Array, terms: LinkageTerms, rough: Array, scale: float, query: int
) -> tuple[int, float]:
    found = nearest(CentreSquares(rough.shape[0]), points, terms, terms.label[query : query + 1])
    index, height = together_on_host(*found)
    return int(index[0]), float(height[0])
