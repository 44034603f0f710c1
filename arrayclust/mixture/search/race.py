"""The default search: explore on a sample, then race the contenders on ever more rows.

A contender is a fit that may trail the leader only by sampling error. The last board has all rows.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from arrayclust.backend.arrays import Array, to_host, together_on_host
from arrayclust.backend.selection import backend_of
from arrayclust.kernels.interface import Primitives
from arrayclust.kernels.operands import Densities, Extras
from arrayclust.mixture.em.convergence import Patience
from arrayclust.mixture.em.e_step import evaluate
from arrayclust.mixture.rows.samples import START_ROWS, Sample
from arrayclust.mixture.search.explore import (
    by_moves,
    from_kmeans,
    from_shared_covariance,
    short_runs,
    trial_patience,
)
from arrayclust.mixture.search.leaderboard import Cell, Leaderboard, ScoredFit, kind
from arrayclust.mixture.search.state import CLOSE, CellFits, Search, results_of, with_leading_model
from arrayclust.partition.kmeans.passes import KMeansRows
from arrayclust.partition.kmeans.seeding import sample_by_centres
from arrayclust.table.duplicates import distinct_rows
from arrayclust.table.sampling import stratified_sample

# Each sample has this many times the draws of the last, and at most this many values.
SAMPLE_GROWTH, MOST_SAMPLE_VALUES = 8, 2**23
# A table with up to this many times a sample's rows is taken whole.
WHOLE = 2.5
# Up to this much work in one step of every cell, all the cells are polished, for so many steps.
SMALL_SEARCH, SMALL_SEARCH_STEPS = 10**8, 100
# R's start is given up only if this many steps at its pace would leave it behind.
FIRST_PATIENCE = 200
# On a sample, a fit drops out once it is this many standard errors behind.
STANDARD_ERRORS, ERROR_ROWS = 3, 20_000


def race(search: Search) -> CellFits:
    """Explore on a first board, then take the contenders to larger ones, and last to all rows.

    A `small` search can afford to keep every cell, and `first` holds the fits from R's start.
    Cells that fall behind are `dropped`: they get a score on all rows but no more steps. A later
    board `explores` too if it is the second, or if nothing has been fitted yet. A leader that is
    `clear` gets no further starts.
    """
    cells, d = search.cells, search.request.x.shape[1]
    count = first_count(d, max(size for _, size in cells), [model for model, _ in cells])
    board = search.board(sample := _all_rows(search, count) or _by_centres(search, count))
    rows = len(sample.x) if board.is_whole else _row_count(search)
    small = rows * sum(size for _, size in cells) * (d + 4) ** 2 <= SMALL_SEARCH
    from_shared_covariance(search, board)
    first, clear = _from_starts(search, board, finishes=small and board.is_whole)
    if cells != [clear]:
        clear = by_moves(search, board, len(search.request.sizes))

    dropped: dict[Cell, ScoredFit] = {}
    explores = True
    while not board.is_whole:
        count *= SAMPLE_GROWTH
        last, board = board, search.board(_next_sample(search, board, count, explores))
        dropped = {cell: fit for cell, fit in dropped.items() if cell not in last.fits}
        dropped |= {fit.cell: fit for fit in _promote(last, board, small)}
        # A fit can degenerate on a sample for want of rows.
        if explores and (failed := [c for c in cells if c not in board.fits | dropped]):
            short_runs(board, search.first(failed))
            from_kmeans(search, board, failed, None)
        if explores and board.sample is not None:
            clear = by_moves(search, board, 1)
        board.failures = last.failures | board.failures
        explores = not board.fits and not dropped
    board.score_here([fit for cell, fit in dropped.items() if cell not in board.fits])
    if first is None:
        first = _first_start_on_all_rows(search, board, clear, small)
    if small:
        rough = [fit for fit in board.ranking() if not fit.outcome.finished]
        board.resume(rough, Patience(math.inf, most_steps=SMALL_SEARCH_STEPS))
    board.polish(CLOSE)
    return results_of(board, first)


def _from_starts(
    search: Search, board: Leaderboard, *, finishes: bool
) -> tuple[list[ScoredFit] | None, Cell | None]:
    """The fits from R's start, if the search `finishes` those here; and a clear leader's cell.

    R's start is much dearer than K-means, so it comes second, and only if no leader is clear. But
    a small search owes it to every cell that loses, and so begins with it.
    """
    cells = search.cells
    if finishes and len(cells) > 1:
        first = board.run(search.first(cells))
        return first, from_kmeans(search, board, cells, board.sample)
    if clear := from_kmeans(search, board, cells, board.sample):
        board.run(search.undivided(cells))
    elif finishes:
        return board.run(search.first(cells), wins_ties=True), None
    else:
        short_runs(board, search.first(cells))
    return None, clear


def _others(cells: list[Cell], clear: Cell | None) -> list[Cell]:
    return [cell for cell in cells if cell != clear]


def _first_start_on_all_rows(
    search: Search, board: Leaderboard, clear: Cell | None, small: bool
) -> list[ScoredFit]:
    """Run R's start for the cells that matter, so that the winner is no worse than from it."""
    if small:
        return search.from_first(board, _others(search.cells, clear))
    board.polish(0.0)
    leader = _others([fit.cell for fit in board.ranking()[:1]], clear)
    failed = [cell for cell in with_leading_model(board, search.cells) if cell not in board.fits]
    return search.from_first(board, leader + failed, Patience(FIRST_PATIENCE))


def _row_count(search: Search) -> float:
    return max(search.request.x.shape[0], search.request.total_weight)


def first_count(d: int, size: int, models: list[str]) -> int:
    """Enough draws for the parameters of the largest fit."""
    # Draws for each column: none for diagonal covariances, 40 for a shared one, 20 for each full.
    for_covariances = d * (0, 40, 20 * size)[max(map(kind, models))]
    # A group's mean stands out from chance only with a few rows for each column.
    for_means = min(3 * d * size, MOST_SAMPLE_VALUES // d)
    return max(START_ROWS, 100 * size, for_means, for_covariances)


def _all_rows(search: Search, count: int) -> Sample | None:
    found = distinct_rows(search.request.x, search.request.weight, int(WHOLE * count))
    return found and Sample(*found, whole=True)


def _by_centres(search: Search, count: int) -> Sample:
    request, view = search.request, search.contents.view
    rows = KMeansRows(request.x, request.weight, search.kernels, lambda _: None)
    drawn = sample_by_centres(
        rows, max(request.sizes), count, search.rng, search.host_kernels, view
    )
    return Sample(drawn.x, drawn.weight, False, drawn.inflation)


def _by_leader(search: Search, board: Leaderboard, count: int) -> Sample:
    """A sample that favours the leader's small components and the rows that it explains badly."""
    if not board.fits:
        return _by_centres(search, count)
    assert board.sample is not None
    leader, request = board.ranking()[0], search.request
    # A missing cell counts as a usual one, so that rows with different cells compare.
    for_gaps = partial(search.contents.missing_log_density, parameters=leader.outcome.parameters)
    log_density = board.evaluated(leader)[:, -1] + for_gaps(board.sample.x)
    typical = np.quantile(log_density, 0.5, weights=board.sample.weight, method="inverted_cdf")
    locate = partial(_locate, search.kernels, *board.densities(leader), for_gaps, float(typical))
    groups = leader.cell.size + 1
    drawn = stratified_sample(request.x, request.weight, locate, groups, count, search.rng)
    return Sample(drawn.x, drawn.weight, False, drawn.inflation)


def _locate(
    kernels: Primitives,
    densities: Densities,
    extras: Extras | None,
    for_gaps: Callable[[Array], Array | float],
    typical: float,
    x: Array,
) -> tuple[np.ndarray, np.ndarray]:
    out, backend = evaluate(kernels, densities, extras, x), backend_of(x)
    out[:, -1] += for_gaps(x)
    labels, log_density = together_on_host(backend.xp.argmax(out[:, :-1], axis=1), out[:, -1])
    # A typical row's squared distance is d, and the log density falls by half of any more.
    remoteness = 1 + 2 * (typical - log_density) / x.shape[1]
    return labels.astype(np.int64), np.nan_to_num(remoteness, nan=np.inf)


def _next_sample(search: Search, last: Leaderboard, count: int, explores: bool) -> Sample | None:
    """The rows for the next board, or None for the whole table."""
    if explores and (everything := _all_rows(search, count)):
        return everything
    if (
        WHOLE * count < _row_count(search)
        and count * search.request.x.shape[1] <= MOST_SAMPLE_VALUES
    ):
        return _by_leader(search, last, count)
    return None


def _promote(last: Leaderboard, board: Leaderboard, everything: bool) -> list[ScoredFit]:
    """Fit the contenders of the `last` board to the rows of the next, and return the others."""
    waiting, patience = last.ranking(), trial_patience(board)
    while waiting:
        leader = waiting[0]
        contenders = waiting if everything else _contenders(last, waiting)
        board.resume(contenders + last.fits[leader.cell][1:], patience)
        cells = {fit.cell for fit in contenders}
        waiting = [fit for fit in waiting if fit.cell not in cells]
        # If the leader has degenerated, those that it had beaten are back in the race.
        if leader.cell in board.fits:
            break
    return waiting


def _contenders(board: Leaderboard, ranking: list[ScoredFit]) -> list[ScoredFit]:
    """The fits that may be behind the first only by the luck of the sample (Vuong 1989)."""
    assert board.sample is not None
    leader, (_, weight, _, inflation) = ranking[0], board.sample
    assert inflation is not None
    # A standard error need not be precise, so part of a large sample gives it.
    stride = math.ceil(len(weight) / ERROR_ROWS)
    x, weight, inflation = board.rows.x[::stride, :], stride * weight[::stride], inflation[::stride]
    x = backend_of(x).xp.asarray(x, copy=True)

    def log_density(fit: ScoredFit) -> np.ndarray:
        return to_host(evaluate(board.rows.kernels, *board.densities(fit), x)[:, -1])

    lead = log_density(leader)

    def may_lead(fit: ScoredFit) -> bool:
        # Optimism is only an estimate, so a fit with more of it gets a wider margin.
        margin = CLOSE + max(fit.optimism - leader.optimism, 0) / 3
        if (behind := board.score(leader) - board.score(fit) - margin) <= 0:
            return True
        diff = log_density(fit) - lead
        diff -= np.average(diff, weights=weight)
        variance = (weight * np.maximum(inflation - 1, 0)) @ diff**2
        return bool(behind < STANDARD_ERRORS * np.sqrt(variance))

    return list(filter(may_lead, ranking))
