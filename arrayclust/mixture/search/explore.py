"""Looking for better optima on one board: K-means starts, then moves from the best fits."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from arrayclust.mixture.em.convergence import Patience
from arrayclust.mixture.em.e_step import FEWEST_LINEAR_COLUMNS
from arrayclust.mixture.em.records import Start
from arrayclust.mixture.model.names import SHARED, fitted_as
from arrayclust.mixture.rows.samples import Sample
from arrayclust.mixture.search.leaderboard import Cell, Leaderboard, ScoredFit
from arrayclust.mixture.search.state import Search
from arrayclust.mixture.starts.kmeans import VIEWS
from arrayclust.mixture.starts.split_merge import Moves

# A trial is a run of EM under a referee. These are its `Patience`; the least gain is multiplied by
# the board's inflation.
PATIENCE, LEAST_TRIAL_GAIN, TRIAL_STEPS = 20, 0.5, 60
# A few trials with at most this much work in a step get more patience, as EM can start slowly.
CHEAP_WORK, CHEAP_PATIENCE = 2 * 10**7, 300
# Among many models, only these start from K-means. The others start from the best of their size.
SCOUTS = ("VII", "VVI", "EEE", "VVV")
# K-means runs in each view, shared among the sizes.
KMEANS_RUNS = 4
# The starts that a fit gives in one round: for each neighbouring size, and by swaps (a merge with a
# birth). The leader gets more swaps, over further rounds while it does not improve.
RESIZES, SWAPS, LEADER_SWAPS, LEADER_ROUNDS = 2, 2, 8, 3
# A size is explored again once its score has changed by this share of its lag behind the leader.
WORTHWHILE = 0.2
# EEE is tried first only up to this many columns, and with this many rows for each column.
WIDEST, SCOUT_ROWS_PER_COLUMN = 300, 5
# Chance gives a normal cloud's best birth a gain of under this many times the root of its rows.
CHANCE_BIRTH = 2.0
# EM may raise a birth's estimated gain this many times, and find this much more for each row.
UNDERRATED, HIDDEN_GAIN = 5.0, 0.25


def trial_patience(board: Leaderboard) -> Patience:
    return Patience(PATIENCE, LEAST_TRIAL_GAIN * board.inflation, TRIAL_STEPS)


def short_runs(board: Leaderboard, starts: list[tuple[str, Start]]) -> None:
    (n, d), patience = board.rows.x.shape, trial_patience(board)
    work = n * (d + 4) ** 2 * sum(len(start.groups.count) for _, start in starts)
    if len(starts) <= LEADER_SWAPS and work <= CHEAP_WORK:
        patience = patience._replace(steps=CHEAP_PATIENCE)
    board.run(starts, patience)


def from_shared_covariance(search: Search, board: Leaderboard) -> None:
    """On wide rows, find the groups under EEE first, even though it was not asked for.

    Its steps are far cheaper than other models', and a component cannot collapse, so every move
    gets a fair trial. Starts from its groups then give a strong leader, so poor ones stop early.
    """
    assert board.sample is not None
    n, d = len(board.sample.x), board.d
    # On mixed rows its steps are no cheaper.
    if (
        SHARED in search.models
        or not search.contents.is_plain
        or not FEWEST_LINEAR_COLUMNS <= d <= min(WIDEST, n / SCOUT_ROWS_PER_COLUMN)
    ):
        return
    scout = replace(search, models=[SHARED], advance=lambda _: None)
    own = scout.board(board.sample)
    clear = from_kmeans(scout, own, scout.cells, board.sample)
    if scout.cells != [clear]:
        by_moves(scout, own, len(search.request.sizes))
    starts = []
    for fit in _best_of_each_size(own):
        start = _moves(search, own, fit).unchanged
        starts += [(model, start) for model, size in search.cells if size == fit.cell.size]
    short_runs(board, starts)


def from_kmeans(
    search: Search, board: Leaderboard, cells: list[Cell], sample: Sample | None
) -> Cell | None:
    """Run the starts of K-means, and give the leader's cell if it is then clear."""
    models, sizes = {model for model, size in cells if size > 1}, {size for _, size in cells}
    if not models:
        return None
    if len(models) > len(SCOUTS):
        leading = {fit.cell for fit in _best_of_each_size(board)}
        scouts = models.intersection(SCOUTS) or models
        cells = [cell for cell in cells if cell.model in scouts or cell in leading]
    views = VIEWS[: min(search.request.x.shape[1], 2)] * max(KMEANS_RUNS // len(sizes), 1)
    # One run is often enough for a lone cell.
    for some in (views[:1], views[1:]) if len(search.cells) == 1 else (views,):
        short_runs(board, [start for view in some for start in search.kmeans(cells, view, sample)])
        for leader in board.ranking()[:1]:
            if board.sample is not None and is_clear(leader, _moves(search, board, leader)):
                return leader.cell
    return None


def is_clear(fit: ScoredFit, moves: Moves) -> bool:
    """Whether no other start can give this fit's cell a better optimum.

    A better one would have to part some component's rows, and join two others to pay for that. So
    a fit is clear if each component looks like one normal cloud, and every merge loses far more
    than any birth could gain.
    """
    if fit.overfitted or fit.cell.size == 1:
        return False
    rows = float(fit.outcome.resume.groups.count.max())
    spare = moves.least_merge_loss - HIDDEN_GAIN * rows
    # Births are dear to estimate, so they are asked for last.
    return spare > 0 and moves.most_birth_gain < min(spare / UNDERRATED, CHANCE_BIRTH * rows**0.5)


def by_moves(search: Search, board: Leaderboard, breadth: int) -> Cell | None:
    """Restart from moves on the best fits of the top `breadth` sizes, until none improves.

    Gives the leader's cell if it is clear.
    """
    clear: dict[int, bool] = {}
    explored: dict[int, float] = {}
    swaps: dict[int, Iterator[Start]] = {}
    births: dict[int, Iterator[Start]] = {}
    for _ in range(8 + 2 * max(search.request.sizes)):
        starts: list[tuple[str, Start]] = []
        # Finish the leader first: a trial can stop before a collapse shows.
        board.polish(0.0)
        parents = _best_of_each_size(board)[:breadth]
        for fit in parents:
            (model, size), leads = fit.cell, fit is parents[0]
            behind = max(board.cautious_score(parents[0]) - board.cautious_score(fit), 0)
            # Smaller changes than this are chance, which grows with a component's parameters.
            step = max(board.inflation, board.own_parameters(model) / 4, WORTHWHILE * behind)
            if size not in explored or abs(board.cautious_score(fit) - explored[size]) > step:
                explored[size] = board.cautious_score(fit)
                moves = _moves(search, board, fit)
                starts += _neighbours(search, fit, moves)
                clear[size] = is_clear(fit, moves)
                most = 0 if clear[size] else LEADER_SWAPS * LEADER_ROUNDS
                swaps[size] = islice(moves.swapped(), most)
                births[size] = islice(
                    moves.larger(), RESIZES, RESIZES + LEADER_SWAPS * LEADER_ROUNDS
                )
            elif not leads:
                continue
            elif (model, size + 1) in board.failures:
                # The next size has degenerated. The top-ranked births often do, so try the others.
                starts += [(model, own) for own in islice(births[size], LEADER_SWAPS)]
            starts += [
                (model, own) for own in islice(swaps[size], LEADER_SWAPS if leads else SWAPS)
            ]
        if not starts:
            return next((fit.cell for fit in parents[:1] if clear[fit.cell.size]), None)
        short_runs(board, starts)
    return None


def _moves(search: Search, board: Leaderboard, fit: ScoredFit) -> Moves:
    assert board.sample is not None
    return Moves(fit.outcome, board.sample, board.evaluated(fit), search.contents, full=search.full)


def _best_of_each_size(board: Leaderboard) -> list[ScoredFit]:
    best: dict[int, ScoredFit] = {}
    for fit in board.ranking():
        best.setdefault(fit.cell.size, fit)
    return list(best.values())


def _neighbours(search: Search, fit: ScoredFit, moves: Moves) -> list[tuple[str, Start]]:
    """Starts for the other models of the fit's size, and for its model one size up and down."""
    model, size = fit.cell
    others = [other for other, own in search.cells if own == size > 1 and other != model]
    starts = [(other, moves.unchanged) for other in others]
    # With one component a fit stands for several models.
    for name in [name for name in search.models if fitted_as(name, size) == model][:1]:
        for new_size, resized in ((size - 1, moves.smaller), (size + 1, moves.larger)):
            if new_size > 1 and (cell := Cell(fitted_as(name, new_size), new_size)) in search.cells:
                starts += [(cell.model, start) for start in islice(resized(), RESIZES)]
    return starts
