"""Finding medoids: many starts on a sample, and then races of candidates on ever more rows."""

import operator

import numpy as np

from arrayclust.backend.arrays import to_host
from arrayclust.backend.blocks import at_once
from arrayclust.common.progress import Advance
from arrayclust.common.threads import side_by_side
from arrayclust.partition.pam.swaps import (
    Assignment,
    MedoidRows,
    best_of_groups,
    first_least,
    swap_in,
)
from arrayclust.table.duplicates import first_copies

# A table of up to this many rows has its square stored, and ends where no swap at all gains.
MOST_STORED = 2000
# R's own start and order of swaps are tried as well, up to this many pairs times medoids.
MOST_STEEPEST_WORK = 10**8
# Starts run on this share of the rows, within these limits, so they take about as long as the rest.
MEDOID_SAMPLE_SHARE, FEWEST_MEDOID_DRAWS, MEDOID_SAMPLE_ROWS = 1 / 5, 400, 1000
# With fewer draws for each medoid, starts end at much the same cost, and one is enough.
ROWS_PER_MEDOID = 10
# A race begins with this many pairs of a candidate and a drawn row: this many rows, and at least so
# many of each for each medoid. Each heat then keeps a quarter of the candidates, and takes
# four times the rows.
FIRST_PAIRS, FIRST_ROWS, PER_MEDOID, HEAT = 2**21, 128, 12, 4
# Races end when this many in a row have each gained under this share of the cost.
IDLE_RACES, LEAST_RACE_GAIN = 2, 1e-4
# After a race, or a pass over a stored square, so many of each group's candidates are tried.
TRIED_EACH = 2


def best_medoids(
    rows: MedoidRows,
    k: int,
    starts: int,
    rng: np.random.Generator,
    advance: Advance,
    init: np.ndarray | None = None,
) -> np.ndarray:
    """It advances by 1 for each start, and by nearly as many again over the races."""
    n = len(rows.weight)
    rows = rows.stored() if n <= MOST_STORED else rows
    given = None if init is None else _drawn_medoids(rows, k, rng, init)

    def searched() -> np.ndarray:
        found = _from_starts(rows, k, starts, rng, advance) if given is None else [given]
        now = rows.assigned(medoids := _cheapest(rows, found).copy())
        # One start's medoid may mend another's weakest.
        swap_in(rows, medoids, now, np.setdiff1d(found, medoids))
        if rows.square is None:
            _race(rows, medoids, now, rng, lambda share: advance(share * starts))
        else:
            _descend(rows, medoids, now)
        return medoids

    def as_in_r() -> np.ndarray:
        return _by_best_swaps(rows, _built(rows, k) if given is None else given.copy())

    if rows.square is None or n * n * k > MOST_STEEPEST_WORK:
        return searched()
    most = at_once(rows.square) if n > FEWEST_MEDOID_DRAWS else 1
    return _cheapest(rows, side_by_side(operator.call, [as_in_r, searched], most))


def _cheapest(rows: MedoidRows, found: list[np.ndarray]) -> np.ndarray:
    return found[first_least(np.array([rows.assigned(own).cost for own in found]))]


def _from_starts(
    rows: MedoidRows, k: int, starts: int, rng: np.random.Generator, advance: Advance
) -> list[np.ndarray]:
    """The medoids that each start ends at, on a sample if the rows are many."""
    found, some = [], np.arange(len(rows.weight))
    draws = min(max(int(MEDOID_SAMPLE_SHARE * len(some)), FEWEST_MEDOID_DRAWS), MEDOID_SAMPLE_ROWS)
    if len(some) > draws:
        found.append(medoids := _drawn_medoids(rows, k, rng))
        if ROWS_PER_MEDOID * k > draws:
            return found
        # With those medoids in it, the sample has k distinct rows.
        drawn = _sample(rows.assigned(medoids), draws, rng, medoids)
        rows, some = rows.sample(drawn.rows, drawn.weight), drawn.rows
    rows = rows.stored() if rows.square is None else rows
    for _ in range(starts):
        medoids = _drawn_medoids(rows, k, rng)
        _descend(rows, medoids, rows.assigned(medoids))
        found.append(some[medoids])
        advance(1)
    return found


def _descend(rows: MedoidRows, medoids: np.ndarray, now: Assignment) -> None:
    """Swap until no row of a stored square gains."""
    while True:
        gaining = np.flatnonzero((costs := rows.costs(now)) < now.cost)
        tried = (
            best_of_groups(gaining, now.label[gaining], costs[gaining], TRIED_EACH)
            if gaining.size
            else gaining
        )
        if not swap_in(rows, medoids, now, tried):
            return


def _built(rows: MedoidRows, k: int) -> np.ndarray:
    """PAM's own start: add the row that gains most, k times."""
    everyone, far = np.arange(len(rows.weight)), np.full(len(rows.weight), np.inf)
    medoids = everyone[:0]
    for _ in range(k):
        # With the second distance equal to the first, no medoid's removal costs anything.
        costs = np.array(rows.costs(Assignment(everyone, rows.weight, 0 * everyone, far, far)))
        costs[medoids] = np.inf
        medoids = np.append(medoids, best := first_least(costs))
        far = np.minimum(far, rows.column(best))
    return medoids


def _by_best_swaps(rows: MedoidRows, medoids: np.ndarray) -> np.ndarray:
    """PAM's own order of swaps: the best one each time."""
    now = rows.assigned(medoids)
    while swap_in(rows, medoids, now, np.array([first_least(rows.costs(now))])):
        pass
    return medoids


def _drawn_medoids(
    rows: MedoidRows, k: int, rng: np.random.Generator, given: np.ndarray | None = None
) -> np.ndarray:
    """Each is drawn by its distance from those so far, as in k-means++.

    If they are `given`, only one that coincides with an earlier one is drawn, as it has no group.
    """
    medoids, nearest = np.empty(k, np.int64), np.full(len(rows.weight), np.inf)
    for step in range(k):
        if given is not None and nearest[given[step]] > 0:
            medoids[step] = given[step]
        else:
            ends = np.cumsum(rows.weight * nearest if step else rows.weight)
            if not ends[-1]:
                ends = np.cumsum(_unlike(rows, medoids[:step], k))
            medoids[step] = np.searchsorted(ends, (1 - rng.random()) * ends[-1])
        nearest = np.minimum(nearest, rows.column(int(medoids[step])))
    return medoids


def _unlike(rows: MedoidRows, medoids: np.ndarray, k: int) -> np.ndarray:
    """Which rows differ from all the medoids, though each is 0 from one for lack of values."""
    is_unlike = np.zeros(len(rows.weight), bool)
    if hasattr(rows.space.measure, "undefined"):
        first = to_host(first_copies(rows.space.points))
        is_unlike = ~np.isin(first, first[medoids])
    if not is_unlike.any():
        raise ValueError(
            f"k is {k}, but only {len(medoids)} rows are distinct. Ask for fewer groups."
        )
    return is_unlike


def _sample(now: Assignment, count: int, rng: np.random.Generator, sure: np.ndarray) -> Assignment:
    """Weighted rows that stand for all. They favour small groups and rows far from their medoid."""
    sizes = np.bincount(now.label, now.weight)[now.label]
    parts = np.array([now.weight, now.weight / sizes, now.weight * now.nearest])
    odds = np.reciprocal(np.maximum(parts.sum(axis=1), 1e-300)) @ parts
    chance = np.minimum(odds * (count / odds.sum()), 1)
    chance[sure] = 1
    drawn = np.flatnonzero(rng.random(len(chance)) < chance)
    return now.take(drawn)._replace(weight=now.weight[drawn] / chance[drawn])


def _race(
    rows: MedoidRows,
    medoids: np.ndarray,
    now: Assignment,
    rng: np.random.Generator,
    advance: Advance,
) -> None:
    k, n, idle, left = len(medoids), len(now.rows), 0, 1.0
    first_rows = max(FIRST_ROWS, PER_MEDOID * k)
    # The candidates for each group: half are the nearest to its medoid, and half are drawn.
    pool = max(min(FIRST_PAIRS // first_rows, 4 * n) // k, PER_MEDOID)
    while idle < IDLE_RACES and (before := now.cost):
        # A better medoid is usually one of the nearest to the present one.
        near = best_of_groups(now.rows, now.label, now.nearest, pool // 2)
        candidates = np.union1d(near, _sample(now, pool * k // 2, rng, medoids[:0]).rows)
        each, count = pool, first_rows
        while each > TRIED_EACH:
            costs = rows.costs(now if count >= n else _sample(now, count, rng, medoids), candidates)
            each = TRIED_EACH if count >= n else max(each // HEAT, TRIED_EACH)
            candidates = best_of_groups(candidates, now.label[candidates], costs, each)
            count *= HEAT
        swap_in(rows, medoids, now, candidates)
        idle = idle + 1 if before - now.cost < LEAST_RACE_GAIN * before else 0
        advance(left / 4)
        left -= left / 4
