"""The starts that scikit-learn's `init_params` and `means_init` ask for, as groups of rows."""

from collections.abc import Iterator

import numpy as np

from arrayclust.backend.arrays import Array, to_host
from arrayclust.common.types import BackendName
from arrayclust.mixture.em.records import Start
from arrayclust.mixture.rows.samples import Sample
from arrayclust.mixture.search.state import Search
from arrayclust.numerics.summary import Summary
from arrayclust.partition.kmeans.kmeans import N_INIT, fit_kmeans
from arrayclust.partition.kmeans.result import nearest_centres
from arrayclust.partition.kmeans.seeding import plus_plus
from arrayclust.table.duplicates import distinct_rows

START_NAMES = ("mclust", "kmeans", "k-means++", "random", "random_from_data")
# The runs of K-means behind each of the two starts that stand in for the search.
ROUGH_RUNS = 5
# A column is a measurement if no value of it has over this share of the rows.
COMMONEST = 0.2


def starts_for(
    search: Search,
    size: int,
    how: str,
    count: int | None,
    means: np.ndarray | None,
    backend: BackendName | None,
) -> Iterator[Start]:
    """With too few distinct rows, some components begin as copies and so stay."""
    x = search.request.x
    k = size if (few := distinct_rows(x, None, size)) is None else len(few[0])
    if means is not None and k == size:
        labellings: Iterator[Array] = iter([_around(search, means, backend)])
    else:
        labellings = _labellings(search, k, how, 1 if k == 1 else count, backend)
    for labels in labellings:
        present = np.unique(to_host(labels)).tolist()
        each = [
            search.contents.group(x, None, full=search.full, labels=labels, label=g).summary
            for g in present
        ]
        source = np.arange(size) % len(each)
        rows, centre, residue, scatter = (np.array(own)[source] for own in zip(*each, strict=True))
        copies = np.bincount(source)[source]
        groups = Summary(rows / copies, centre, residue, (scatter.T / copies).T)
        yield Start(groups, 0.0, np.empty((size, 0)))


def _around(search: Search, means: np.ndarray, backend: BackendName | None) -> Array:
    """Each given mean takes the proportion and spread of its own rows, if all have enough."""
    labels = nearest_centres(x := search.request.x, means, backend)
    has_enough = np.bincount(to_host(labels), minlength=len(means)).min() > x.shape[1]
    return labels if has_enough else _at_random(search, len(means))


def _at_random(search: Search, k: int) -> Array:
    return search.request.backend.asarray(search.rng.permutation(search.request.x.shape[0]) % k)


def _labellings(
    search: Search, k: int, how: str, count: int | None, backend: BackendName | None
) -> Iterator[Array]:
    x, rng, (rows, weight) = search.request.x, search.rng, search.sample[:2]

    def by_kmeans(table: Array, runs: int, standardize: bool = False) -> Array:
        seed = int(rng.integers(2**31))
        found = fit_kmeans(
            table,
            k,
            n_init=runs,
            standardize=standardize,
            seed=seed,
            backend=backend,
            progress=False,
        )
        return found.fit.labels

    for _ in range(count or 1):
        if how == "random":
            yield _at_random(search, k)
        elif how == "k-means++":
            yield nearest_centres(x, plus_plus(rows, weight, k, rng, search.host_kernels), backend)
        elif how == "random_from_data":
            drawn = rng.choice(len(rows), k, replace=False, p=weight / weight.sum())
            yield nearest_centres(x, rows[drawn], backend)
        else:
            yield by_kmeans(x, 1 if count else N_INIT if how == "kmeans" else ROUGH_RUNS)
    # A start that is free of the units. Only measurements count: groups that follow a 0/1 column
    # are flat in it, and would win for that alone.
    if how == "mclust" and k > 1 and (columns := _measurements(search.sample)).size:
        where = search.request.backend
        some = where.xp.take(x, where.asarray(columns), axis=1)
        if distinct_rows(some, None, k - 1) is None:
            yield by_kmeans(some, ROUGH_RUNS, standardize=True)


def _measurements(sample: Sample) -> np.ndarray:
    """Their positions; but none, unless they are most of the columns that have over two values."""
    each = [np.bincount(np.unique(x, return_inverse=True)[1], sample.weight) for x in sample.x.T]
    found = np.flatnonzero([own.max() <= COMMONEST * own.sum() for own in each])
    return found if 2 * len(found) > sum(len(own) > 2 for own in each) else found[:0]
