"""`pam`: k-medoids, with no n x n matrix."""

import numpy as np

from arrayclust.backend.arrays import to_host
from arrayclust.backend.gpu import Effort
from arrayclust.backend.memory import explains_memory
from arrayclust.backend.selection import backend_of
from arrayclust.common.arguments import whole_number
from arrayclust.common.progress import progress_bar
from arrayclust.common.types import BackendName, ColumnLike, MetricLike, Standardize, TableLike
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.intent import as_dissimilarity
from arrayclust.distance.space import Space
from arrayclust.kernels.dispatch import primitives
from arrayclust.kernels.work import pair_work
from arrayclust.partition.medoid_search import MOST_STORED, best_medoids
from arrayclust.partition.medoids import Medoids
from arrayclust.partition.swaps import Rows
from arrayclust.table.duplicates import distinct_rows
from arrayclust.table.labels import by_first_appearance
from arrayclust.table.weights import read_weights

N_INIT = 10
# A search measures each row against about this many others for each medoid, in so many GPU calls.
PAIRS_PER_MEDOID, SEARCH_CALLS = 100, 30_000


@explains_memory
def pam(
    table: TableLike | Dissimilarity,
    k: int,
    *,
    metric: MetricLike | None = None,
    sample_weight: ColumnLike | None = None,
    standardize: Standardize = False,
    n_init: int = N_INIT,
    seed: int | None = 0,
    backend: BackendName | None = None,
    progress: bool | None = None,
) -> Medoids:
    """Choose k rows, the medoids, so that the sum of distances to the nearest one is small.

    It takes any distance, so also categories and missing values. Up to 2,000 rows, no swap of a
    medoid for another row lowers the cost of the answer. Beyond that, candidates are raced on
    samples and the best are confirmed on all the rows, so time and memory are nearly linear.
    A row that has values, but under a third as many as the median row, is labelled but neither
    becomes a medoid nor sways their choice.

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
    standardize : bool or {"standard", "range", "robust"}, default False
        Scale the columns first, as in `hclust`.
    n_init : int, default 10
        The number of drawn starts. On small jobs R's own start is tried as well.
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
        return Effort(pair_work(n * min(n, PAIRS_PER_MEDOID * (k + 4)), d), SEARCH_CALLS)

    distances = as_dissimilarity(table, metric, standardize, sample_weight, backend, effort)
    if k > (n := distances.n):
        raise ValueError(f"k is {k}, but the table has only {n} rows.")
    given = distances.reader(backend, effort)
    weights = read_weights(sample_weight, n, given.rows)
    space, chosen = given.fully_defined(progress).space, given.backend
    width = space.measure.width
    # A stored square is measured once, which is soon done without kernels.
    work = pair_work(n * n // 2, width) if n <= MOST_STORED else 10 * int(effort(n, width).work)
    with progress_bar("pam", 2 * n_init, progress) as advance:
        kernels = primitives(chosen, work, space.measure)
        rows = Rows(space, weights / weights.max(), chosen, kernels)
        among = _well_observed(space, k)
        some = rows if len(among) == n else rows.sample(among, rows.weight[among])
        medoids = among[
            np.sort(best_medoids(some, k, n_init, np.random.default_rng(seed), advance))
        ]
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


def _well_observed(space: Space, k: int) -> np.ndarray:
    """The rows that the search reads: those with a third as many values as a usual row, or more.

    A row with few values is near to every row that agrees in those, so it would be the best medoid.
    One with none is as far from all as `undefined` says, and does no harm.
    """
    everyone = np.arange(space.points.shape[0])
    if not hasattr(space.measure, "undefined"):
        return everyone
    where = backend_of(space.points)
    counts = to_host(where.xp.count_nonzero(~where.xp.isnan(space.points), axis=1))
    is_kept = (3 * counts >= np.median(counts)) | (counts == 0)
    has_few = distinct_rows(space.points, where.asarray(is_kept * 1.0), k - 1) is not None
    return everyone if has_few else everyone[is_kept]
