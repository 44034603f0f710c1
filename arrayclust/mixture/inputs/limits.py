"""Estimates of a search's memory and time, made before it begins."""

import numpy as np
from array_api_compat import is_dask_array

from arrayclust.backend.memory import require_room
from arrayclust.backend.selection import host
from arrayclust.common.machine import usable_cores
from arrayclust.mixture.inputs.request import Request
from arrayclust.mixture.model.names import FULL, SHARED
from arrayclust.mixture.rows.samples import START_ROWS
from arrayclust.mixture.search.race import WHOLE, first_count

# R's start holds the distances among twice as many rows as components: 0.8 GB at this limit.
MOST_COMPONENTS = 5000
# Arithmetic steps of EM a second, on each core.
PACE = 1e10
# The steps that a cell usually takes: from all the default search's starts, and from one start.
SEARCH_STEPS, START_STEPS = 100, 30


def check_limits(request: Request, models: list[str]) -> None:
    (n, d), sizes = request.x.shape, request.sizes
    # A size above n is never fitted.
    largest = max((size for size in sizes if size <= n), default=0)
    if largest > MOST_COMPONENTS and request.labels is None:
        raise ValueError(
            f"n_components goes up to {largest:,}, but the search is limited to "
            f"{MOST_COMPONENTS:,}. For more, pass starting labels, as in init=kmeans(table, "
            f"{largest}).labels."
        )
    if any(model in FULL for model in models):
        require_room(
            40 * largest * request.coding.d**2, host(), "Full covariances", "Use diagonal models."
        )
    if request.labels is None and d > 1:
        rows = min(n, max(START_ROWS, 2 * largest))
        require_room(rows * rows, host(), "The first start", "Ask for fewer components.")
    if not is_dask_array(request.x):
        way_out = "Fit a sample, or pass a Dask array."
        values = n * (min(sizes[0], n) + 4)
        require_room(values, request.backend, "The rows' probabilities and labels", way_out)


def expected_seconds(request: Request, models: list[str], starts: int | None, steps: int) -> float:
    """The time from this many `starts`, or of the default search. 0 unless the table is NumPy's."""
    (n, d), sizes = request.x.shape, [size for size in request.sizes if size <= request.x.shape[0]]
    if not (sizes and isinstance(request.x, np.ndarray)):
        return 0.0
    per_row = [40 + (2 * d * d if m in FULL and m != SHARED else 6 * d) for m in models]
    every_cell = sum(sizes) * sum(per_row)
    if starts:
        work = starts * steps * n * every_cell
    else:
        explored = min(n, int(WHOLE * first_count(d, sizes[-1], models)))
        leader = int(np.median(sizes) * np.median(per_row))
        work = SEARCH_STEPS * explored * every_cell + n * (every_cell // 2 + steps * leader)
    return work / PACE / usable_cores()
