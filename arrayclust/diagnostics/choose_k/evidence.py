"""What a table shows by any method, which tells a given method whether it has groups to find."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache

import numpy as np

from arrayclust.common.types import BackendName
from arrayclust.diagnostics.choose_k.coordinates import with_categories
from arrayclust.diagnostics.choose_k.search import find_groups
from arrayclust.diagnostics.choose_k.verdict import KnownGroups
from arrayclust.diagnostics.methods import Method
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.table.table import Table

# A mixed table's groups are first sought on this many rows.
SOUGHT_ROWS = 2000


def known_groups(
    distances: Dissimilarity,
    weight: np.ndarray | None,
    seed: int | None,
    backend: BackendName | None,
    progress: bool | None,
    needs_count: Callable[[], bool],
) -> KnownGroups:
    """It stops at the first evidence, unless a table of numbers `needs_count`."""
    if (coded := with_categories(distances)) is not None:
        how = Method("mclust", {"seed": seed, "backend": backend, "screens_columns": False})
        n = coded.shape[0]
        drawn = np.sort(np.random.default_rng(seed).permutation(n)[:SOUGHT_ROWS])
        # Two components nearly always show any groups. If they do not, more sizes and rows may.
        tries = [
            (drawn, [1, 2]),
            (drawn, None),
            *([(np.arange(n), None)] if len(drawn) < n else []),
        ]
        for rows, sizes in tries:
            some = Table(coded.values[rows], coded.schema)
            options = {"sample_weight": None if weight is None else weight[rows]}
            with suppress(ValueError):
                fit = how.fit(some, sizes, models=["VVI", "EEE"], progress=progress, **options).fit
                if fit.n_components > 1 or (len(rows) == n and sizes is None):
                    return KnownGroups(fit.n_components, counted=False)
    (reader := distances.reader(backend)).fully_defined(progress)
    counts = cache(needs_count)
    k = find_groups(reader, weight, np.random.default_rng(seed), counts).best.k
    return KnownGroups(k, counted=k == 1 or counts())
