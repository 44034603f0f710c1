"""Finding medoids: many starts on a sample, and then races of candidates on ever more rows."""

import numpy as np

from arrayclust.backend.arrays import to_host
from arrayclust.common.progress import Advance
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
# R's own start and order of swaps are tried as well, while rows² x medoids is below this.
MOST_STEEPEST = 10**8
# Starts run on this many draws, if that leaves so many for each medoid. With more medoids, starts
# end at much the same cost, and one is enough.
MEDOID_SAMPLE_ROWS, ROWS_PER_MEDOID = 1000, 10
# Up to this many starts then go on to all the rows, as long as they have no more than these in all.
MOST_RIVALS, RIVAL_ROWS = 3, 100_000
# A race begins with this many pairs of a candidate and a drawn row: this many rows, and at least so
# many of each for each medoid. Each heat then keeps a quarter of the candidates, and takes
# four times the rows.
FIRST_PAIRS, FIRST_ROWS, PER_MEDOID, HEAT = 2**21, 128, 12, 4
# So many of each group's candidates are then tried on all the rows.
TRIED_EACH = 2
# Races end when this many in a row have each gained under this share of the cost.
IDLE_RACES, LEAST_RACE_GAIN = 2, 1e-4


def best_medoids(
    rows: MedoidRows, k: int, starts: int, rng: np.random.Generator, advance: Advance
) -> np.ndarray:
    """It advances by 1 for each start, and by nearly as many again over the races."""
    n, ends = len(rows.weight), []
    rows = rows.stored() if n <= MOST_STORED else rows
    if n <= MOST_STORED and n * n * k <= MOST_STEEPEST:
        ends.append(_as_r_does(rows, k))
    if n <= MEDOID_SAMPLE_ROWS:
        ends += _from_starts(rows, k, starts, rng, advance)
    else:
        medoids = _drawn_medoids(rows, k, rng)
        found = [medoids]
        if ROWS_PER_MEDOID * k <= MEDOID_SAMPLE_ROWS:
            now = rows.assigned(medoids)
            # With those medoids in it, the sample has k distinct rows.
            drawn = _sample(now, MEDOID_SAMPLE_ROWS, rng, medoids)
            sample = rows.sample(drawn.rows, drawn.weight).stored()
            found += [drawn.rows[own] for own in _from_starts(sample, k, starts, rng, advance)]
        # A sample ranks near rivals wrongly, so a few of them go on, where that is quick.
        rivals = min(max(RIVAL_ROWS // n, 1), MOST_RIVALS)
        for own in _ranked(rows, found)[:rivals]:
            now = rows.assigned(medoids := own.copy())
            # One start's medoid may mend another's weakest.
            swap_in(rows, medoids, now, np.setdiff1d(found, medoids))
            if rows.square is None:
                _race(rows, medoids, now, rng, lambda share: advance(share * starts / rivals))
            else:
                _descend(rows, medoids, now)
            ends.append(medoids)
    return _ranked(rows, ends)[0]


def _ranked(rows: MedoidRows, found: list[np.ndarray]) -> list[np.ndarray]:
    """The different ones, by their cost."""
    found = list({frozenset(own.tolist()): own for own in found}.values())
    costs = np.array([rows.assigned(own).cost for own in found])
    return [found[at] for at in best_of_groups(np.arange(len(found)), 0 * costs, costs, len(found))]


def _from_starts(
    rows: MedoidRows, k: int, starts: int, rng: np.random.Generator, advance: Advance
) -> list[np.ndarray]:
    found = []
    for _ in range(starts):
        found.append(medoids := _drawn_medoids(rows, k, rng))
        _descend(rows, medoids, rows.assigned(medoids))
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


def _as_r_does(rows: MedoidRows, k: int) -> np.ndarray:
    """PAM itself: add the row that gains most k times, and then make the best swap each time."""
    everyone, far = np.arange(len(rows.weight)), np.full(len(rows.weight), np.inf)
    medoids = everyone[:0]
    for _ in range(k):
        # With the second distance equal to the first, no medoid's removal costs anything.
        costs = np.array(rows.costs(Assignment(everyone, rows.weight, 0 * everyone, far, far)))
        costs[medoids] = np.inf
        medoids = np.append(medoids, best := first_least(costs))
        far = np.minimum(far, rows.column(best))
    now = rows.assigned(medoids)
    while swap_in(rows, medoids, now, np.array([first_least(rows.costs(now))])):
        pass
    return medoids


def _drawn_medoids(rows: MedoidRows, k: int, rng: np.random.Generator) -> np.ndarray:
    """Each is drawn by its distance from those so far, as in k-means++."""
    medoids, nearest = np.empty(k, np.int64), np.full(len(rows.weight), np.inf)
    for step in range(k):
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
