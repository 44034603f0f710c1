"""`kmeans`: checks the arguments and keeps the best of the starts."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Integral

import numpy as np
from array_api_compat import is_dask_array

from arrayclust.backend.arrays import Array, to_host
from arrayclust.backend.calls import public_call
from arrayclust.backend.chunks import chunk_starts, over_chunks
from arrayclust.backend.gpu import Effort
from arrayclust.backend.selection import host
from arrayclust.common.arguments import non_negative, whole_number
from arrayclust.common.machine import usable_cores
from arrayclust.common.notes import Note, Noted, Topic
from arrayclust.common.progress import progress_bar
from arrayclust.common.types import BackendName, ColumnLike, Standardize, TableLike
from arrayclust.kernels.dispatch import host_primitives, primitives
from arrayclust.kernels.work import pair_work
from arrayclust.partition.kmeans.lloyd import Clustering, assigned, hartigan, lloyd, relocated
from arrayclust.partition.kmeans.passes import KMeansRows, relabelled
from arrayclust.partition.kmeans.result import LARGEST, KMeans, largest_size
from arrayclust.partition.kmeans.seeding import many_starts, seeding_rows, seeding_work
from arrayclust.partition.kmeans.tracking import TrackedRows
from arrayclust.table.numeric import measurements_for, numbers
from arrayclust.table.prepare import Prepared, prepare, prepare_new

N_INIT, MAX_ITER, TOL = 10, 3000, 1e-7
# Starts are compared once a step gains under this share; only the best goes on to `tol`.
ROUGH_TOL = 1e-5
# Where one step takes this much work, only this share of the starts, the best after Lloyd's steps,
# go on to Hartigan's moves.
LONG_STEP, FINISHED = 10**7, 0.3
# For estimates of time.
USUAL_STEPS = 60
# Arithmetic steps a second, at best: of seeding, and of Lloyd's steps on each core.
SEEDING_PACE, LLOYD_PACE = 1e10, 1e11
KMEANS_ADVICE = "Lower n_init or k, or fit a sample and label the other rows with predict."

# For "auto": the calls to a GPU in a step, and the centres to assume if k is not one number.
STEP_CALLS, USUAL_K = 30, 10


@public_call
def kmeans(
    table: TableLike,
    k: int | None = None,
    *,
    init: TableLike | None = None,
    n_init: int | None = None,
    max_iter: int = MAX_ITER,
    tol: float = TOL,
    sample_weight: ColumnLike | None = None,
    standardize: Standardize = False,
    seed: int | None = 0,
    backend: BackendName | None = None,
    progress: bool | None = None,
) -> KMeans:
    """Split the rows into k groups with the least sum of squared distances to their means.

    That sum is the inertia. The best of `n_init` k-means++ starts is kept, each run with Lloyd's
    steps and finished with Hartigan's single-row moves.

    Parameters
    ----------
    table : array or data frame
        n rows of d numbers or dates, with no missing values or categories. Dates count as days.
    k : int, optional
        The number of groups. It is required unless `init` is given.
    init : array or data frame, optional
        (k, d) starting centres, in the original units, for one run of Lloyd's steps alone.
    n_init : int, optional
        The number of starts, by default 10. With `init`, leave it out or pass 1.
    max_iter : int, default 3000
        The most steps in one run.
    tol : float, default 1e-7
        A run ends when no label changes, or a step gains less than this share of the inertia.
    sample_weight : array, optional
        A positive weight for each row. Weights count as repeated rows.
    standardize : bool or {"standard", "range", "robust", "log"}, default False
        Cluster on columns scaled as by `scale`. The centres are in the original units.
    seed : int or None, default 0
        Seeds the starts. None gives new ones on each call.
    backend : {"numpy", "cupy", "auto"}, optional
        Where to compute. By default as `use_backend` or `set_backend` says, or else where the
        data is.
    progress : bool, optional
        Whether to show a progress bar. By default, only on long interactive runs.

    Returns
    -------
    KMeans
        The labels, centres and sums of squares.

    Raises
    ------
    ValueError
        If the table has fewer than k distinct rows.

    Warns
    -----
    UserWarning
        If the best run had not converged after `max_iter` steps, unless `tol` is 0.

    Examples
    --------
    >>> fit = ac.kmeans([[0, 0], [0, 2], [10, 0], [10, 2]], 2)
    >>> fit.labels.tolist()
    [0, 0, 1, 1]
    >>> fit.centers.tolist()
    [[0.0, 1.0], [10.0, 1.0]]
    """
    return fit_kmeans(
        table,
        k,
        init=init,
        n_init=n_init,
        max_iter=max_iter,
        tol=tol,
        sample_weight=sample_weight,
        standardize=standardize,
        seed=seed,
        backend=backend,
        progress=progress,
    ).announced()


def fit_kmeans(
    table: TableLike,
    k: int | None = None,
    *,
    init: TableLike | None = None,
    n_init: int | None = None,
    max_iter: int = MAX_ITER,
    tol: float = TOL,
    sample_weight: ColumnLike | None = None,
    standardize: Standardize = False,
    seed: int | None,
    backend: BackendName | None,
    progress: bool | None,
) -> Noted[KMeans]:
    """`kmeans`, with notes in place of warnings."""
    if init is not None and n_init not in (None, 1):
        raise ValueError(f"init is one start, so n_init={n_init!r} cannot apply. Leave one out.")
    n_init = N_INIT if n_init is None else n_init
    problem = read_problem(
        table,
        k,
        sample_weight=sample_weight,
        standardize=standardize,
        n_init=n_init,
        max_iter=max_iter,
        tol=tol,
        backend=backend,
    )
    start = None if init is None else _given_centres(init, problem.data, k)
    k = whole_number("k", k, 1) if start is None else len(start)
    steps = (n_init + 1 if start is None else 1) * max_iter
    likely = min(USUAL_STEPS / max_iter, 1)
    seconds = problem.expected_seconds(k, n_init if start is None else 0, steps * likely)
    with progress_bar(
        "kmeans", steps, progress, KMEANS_ADVICE, likely=likely, expected_seconds=seconds
    ) as advance:
        result = problem.solve(k, start, np.random.default_rng(seed), advance)
    if result.converged or not tol:
        return Noted(result, [])
    text = f"K-means had not converged after {max_iter} steps. Raise max_iter."
    return Noted(result, [Note(Topic.CONVERGENCE, text)])


@dataclass(frozen=True)
class KMeansJob:
    data: Prepared
    n_init: int
    max_iter: int
    tol: float

    def expected_seconds(self, k: int, starts: int, steps: float) -> float:
        """For the work on this machine's CPU. With many centres, seeding is most of it."""
        n, d = self.data.x.shape
        if k > n:
            # The job will be refused.
            return 0.0
        seconds = starts * seeding_work(n, d, k) / SEEDING_PACE
        if (
            isinstance(self.data.x, np.ndarray)
            and (work := steps * pair_work(n * k, d)) > LLOYD_PACE
        ):
            seconds += work / (LLOYD_PACE * usable_cores())
        return seconds

    def solve(
        self,
        k: int,
        start: np.ndarray | None,
        rng: np.random.Generator,
        advance: Callable[[int], object],
    ) -> KMeans:
        """The best of `n_init` runs, or one from `start`. Each advances the bar by `max_iter`."""
        (n, d), x, limit = self.data.x.shape, self.data.x, self.max_iter
        if k > n:
            raise ValueError(f"k is {k}, but the table has only {n} rows.")
        work = pair_work(n * (k + 4), d) * 8 * (self.n_init if start is None else 1)
        kernels = primitives(self.data.backend, work)
        tracks = not is_dask_array(x) and pair_work(n * k, d) >= kernels.TRAITS.least_tracked_work
        rows = (TrackedRows if tracks else KMeansRows)(x, self.data.weight, kernels, advance)
        if start is not None:
            return self._result(rows, lloyd(rows, assigned(rows, start), self.tol, limit))
        host_kernels = host_primitives(self.data.backend, work)
        sample, rough = (
            seeding_rows(rows, k, rng, host_kernels),
            self.tol and max(self.tol, ROUGH_TOL),
        )

        def finished(rows: KMeansRows, run: Clustering) -> Clustering:
            return hartigan(rows, lloyd(rows, run, rough, limit), rough, limit)

        def begun(rows: KMeansRows, centres: np.ndarray) -> Clustering:
            ended = lloyd(rows, assigned(rows, centres), rough, limit)
            advance(limit - ended.steps)
            return ended

        count = self.n_init if k > 1 else 1
        starts = many_starts(*sample, k, count=count, rng=rng, kernels=host_kernels, table=rows)
        runs = rows.each_run(begun, starts)
        if pair_work(n * k, d) > LONG_STEP:
            runs = sorted(runs, key=lambda run: run.inertia)[: math.ceil(FINISHED * len(runs))]
        # Starts often end at the same place.
        runs = list({f"{run.inertia:.12e}": run for run in reversed(runs)}.values())[::-1]
        best = min(rows.each_run(finished, runs), key=lambda run: run.inertia)
        while best.steps < limit and (centres := relocated(rows, best)) is not None:
            best = finished(rows, assigned(rows, centres)._replace(steps=best.steps + 1))
        if rough > self.tol:
            best = best._replace(converged=best.is_fixed)
            best = hartigan(rows, lloyd(rows, best, self.tol, limit), self.tol, limit)
        return self._result(rows, best)

    def _result(self, rows: KMeansRows, solution: Clustering) -> KMeans:
        labels, centres, (count, first, second) = rows.labelled(solution.centres, solution.tally)
        firsts = over_chunks(partial(_first_rows, len(centres)), labels, chunk_starts(labels))
        order = np.argsort(np.min(firsts, axis=0))
        label_of, about_means = np.argsort(order), np.maximum(second - first**2 / count[:, None], 0)
        away = (centres - centres[0]) + first / count[:, None]
        away -= count @ away / count.sum()
        by_column = about_means.sum(axis=0) + count @ away**2
        return KMeans(
            labels=self.data.as_input(relabelled(labels, label_of)),
            centers=(centres if self.data.scaling is None else self.data.scaling.undo(centres))[
                order
            ],
            sizes=(count.astype(np.int64) if self.data.weight is None else count)[order],
            # Once no label changes the centres are the means, but for their rounding.
            within=(about_means if solution.is_fixed else second).sum(axis=1)[order],
            total=float(by_column.sum()),
            n_iter=solution.steps,
            converged=solution.converged,
            sample_weight=self.data.host_weight,
            names=self.data.table.row_names,
            backend=self.data.backend.name,
            _schema=self.data.table.schema,
            _scaling=self.data.scaling,
            _centres=centres,
            _label_of=label_of,
            _profile=away[order] / np.sqrt(np.where(by_column > 0, by_column / count.sum(), 1)),
        )


def read_problem(
    data: TableLike,
    k: object,
    sample_weight: ColumnLike | None,
    standardize: Standardize,
    n_init: int,
    max_iter: int,
    tol: float,
    backend: BackendName | None,
) -> KMeansJob:
    limits = whole_number("n_init", n_init, 1), whole_number("max_iter", max_iter, 1)

    def effort(n: int, d: int) -> Effort:
        steps, centres = (
            min(USUAL_STEPS, max_iter) * n_init,
            k if isinstance(k, Integral) else USUAL_K,
        )
        return Effort(
            steps * pair_work(n * int(centres), d), steps * STEP_CALLS, in_float32=True, copies=3
        )

    check = measurements_for("K-means")
    prepared = prepare(
        data,
        check,
        backend,
        standardize=standardize,
        sample_weight=sample_weight,
        estimate=effort,
        keeps_float32=True,
    )
    largest = largest_size(prepared.x)
    if largest > LARGEST or 0 < largest < 1 / LARGEST:
        raise ValueError(
            f"The largest value is {largest:g}, so float64 cannot hold the sums of squares. "
            "Rescale the table, or pass standardize=True."
        )
    return KMeansJob(prepared, *limits, non_negative("tol", tol))


def _given_centres(init: TableLike, data: Prepared, k: int | None) -> np.ndarray:
    check = partial(numbers, needed_by="a centre", way_out="Fill it.")
    try:
        centres = prepare_new(init, check, host(), data.table.schema, data.scaling, lazy=False).x
    except (TypeError, ValueError) as error:
        raise type(error)(f"init must be a table of centres. {error}") from None
    if k is not None and whole_number("k", k, 1) != len(centres):
        raise ValueError(f"k is {k}, but init has {len(centres)} centres.")
    return np.array(centres)


def _first_rows(k: int, labels: Array, start: int) -> np.ndarray:
    """Where each label first occurs (inf if nowhere), reading no more rows than it takes."""
    n, seen, rows = labels.shape[0], 16 * k, np.full(k, np.inf)
    while np.isinf(rows).any() and seen < 8 * max(n, 16 * k):
        found, first = np.unique(to_host(labels[: min(seen, n)]), return_index=True)
        rows[found], seen = start + first, 8 * seen
    return rows
