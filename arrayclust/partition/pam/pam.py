"""`pam`: k-medoids, with no n x n matrix."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from arrayclust.backend.arrays import to_host
from arrayclust.backend.calls import public_call
from arrayclust.backend.gpu import Effort
from arrayclust.backend.selection import is_backend_array
from arrayclust.common.arguments import whole_number
from arrayclust.common.progress import progress_bar
from arrayclust.common.types import BackendName, ColumnLike, MetricLike, Standardize, TableLike
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.intent import as_dissimilarity
from arrayclust.kernels.dispatch import primitives
from arrayclust.kernels.work import pair_work
from arrayclust.partition.pam.result import Medoids
from arrayclust.partition.pam.search import MOST_STORED, best_medoids
from arrayclust.partition.pam.swaps import MedoidRows
from arrayclust.partition.pam.thin_rows import without_false_centres
from arrayclust.table.labels import by_first_appearance
from arrayclust.table.weights import read_weights

PAM_STARTS = 10
# A search measures each row against about this many others for each medoid, in so many GPU calls.
PAIRS_PER_MEDOID, PAM_CALLS = 100, 30_000


@public_call
def pam(
    table: TableLike | Dissimilarity,
    k: int,
    *,
    metric: MetricLike | None = None,
    sample_weight: ColumnLike | None = None,
    standardize: Standardize = False,
    init: ArrayLike | None = None,
    n_init: int = PAM_STARTS,
    seed: int | None = 0,
    backend: BackendName | None = None,
    progress: bool | None = None,
) -> Medoids:
    """Choose k rows, the medoids, so that the sum of distances to the nearest one is small.

    It takes any distance, so also categories and missing values. Up to 2,000 rows, no swap of a
    medoid for another row lowers the cost of the answer. Beyond that, candidates are raced on
    samples and the best are confirmed on all the rows, so time and memory are nearly linear.

    One thing overrules the cost. A row with under half as many values as much of its group may be
    near to it only for lack of values. If such a medoid has under five, or the groups are clearly
    tighter without it, the medoids are chosen again without such rows, which are only labelled.

    Parameters
    ----------
    table : array, data frame or Dissimilarity
        The rows, or their distances from `dist`, `gower` or `precomputed`.
    k : int
        The number of groups, at most that of distinct rows.
    metric : str or callable, optional
        As in `hclust`. By default Euclidean if every column holds numbers, and otherwise Gower's.
    sample_weight : array or series, optional
        A positive weight for each row, which counts as repeating it.
    standardize : bool or {"standard", "range", "robust", "log"}, default False
        Scale the columns first, as in `hclust`.
    init : (k,) array of int, optional
        The positions of the rows to start from, counting from 0, such as an earlier fit's
        `medoids`. No other start is made.
    n_init : int, default 10
        The number of drawn starts. Up to 1,000 rows and 100 medoids, R's own start is tried too.
    seed : int or None, default 0
        For the starts and samples.
    backend : {"numpy", "cupy", "auto"}, optional
        Where the work runs. By default as `use_backend` or `set_backend` says, else where the
        table lives.
    progress : bool, optional
        Show a progress bar. By default one appears on long interactive runs.

    Returns
    -------
    Medoids

    Examples
    --------
    >>> people = [[20, "rent"], [25, "rent"], [27, "rent"], [60, "own"], [64, "own"], [70, "own"]]
    >>> fit = ac.pam(people, 2)
    >>> fit.labels.tolist(), fit.medoids.tolist()
    ([0, 0, 0, 1, 1, 1], [1, 4])
    """
    k, n_init = whole_number("k", k, 1), whole_number("n_init", n_init, 1)

    def effort(n: int, d: int) -> Effort:
        return Effort(pair_work(n * min(n, PAIRS_PER_MEDOID * (k + 4)), d), PAM_CALLS)

    distances = as_dissimilarity(table, metric, standardize, sample_weight, backend, effort)
    if k > (n := distances.n):
        raise ValueError(f"k is {k}, but the table has only {n} rows.")
    start = None if init is None else _checked_init(init, k, n)
    given = distances.reader(backend, effort)
    weights = read_weights(sample_weight, n, given.rows)
    space, chosen = given.fully_defined(progress).space, given.backend
    width = space.measure.width
    # A stored square is measured once, which is soon done without kernels.
    work = pair_work(n * n // 2, width) if n <= MOST_STORED else 10 * int(effort(n, width).work)
    with progress_bar("pam", 2 * n_init, progress) as advance:
        kernels = primitives(chosen, work, space.measure)
        rows = MedoidRows(space, weights / weights.max(), chosen, kernels)
        rng = np.random.default_rng(seed)
        medoids = best_medoids(rows, k, n_init, rng, advance, init=start)
        again = partial(best_medoids, k=k, starts=n_init, rng=rng, advance=lambda _: advance(0))
        medoids = np.sort(without_false_centres(rows, medoids, again, rng))
        found = rows.assigned(medoids)
    # Under missing values, a medoid can be 0 from an earlier one.
    found.label[medoids], found.nearest[medoids] = np.arange(k), 0
    space.to_units(found.nearest)
    labels = by_first_appearance(found.label)
    return Medoids(
        labels=given.origin.asarray(labels),
        medoids=medoids[np.argsort(labels[medoids])],
        sizes=np.bincount(labels, None if sample_weight is None else weights),
        within=np.bincount(labels, weights * found.nearest),
        distances=found.nearest,
        sample_weight=None if sample_weight is None else weights,
        names=distances.names,
        metric=distances.metric,
        backend=chosen.name,
        _examples=distances._of_rows(medoids),
    )


def _checked_init(init: Any, k: int, n: int) -> np.ndarray:
    given = np.asarray(to_host(init) if is_backend_array(init) else init, dtype=object)
    if given.shape != (k,):
        found = repr(init) if isinstance(init, str) else f"of shape {given.shape}"
        raise ValueError(
            f"init lists the positions of k={k} rows, as a fit's .medoids does, but is {found}."
        )
    rows = np.array([whole_number("Each position in init", row, 0) for row in given.tolist()])
    if rows.max() >= n:
        raise ValueError(f"init has {rows.max():,}, but the rows count from 0 to {n - 1:,}.")
    if (counts := np.bincount(rows)).max() > 1:
        raise ValueError(f"init has row {counts.argmax():,} more than once.")
    return rows
