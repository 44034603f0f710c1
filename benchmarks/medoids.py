"""`pam` from the table, beside FasterPAM (the kmedoids package), which needs the matrix."""

from functools import partial
from typing import Any

import numpy as np
from harness import Case, blobs, loans, main, many_loans, measure
from spot_checks import distances_from

import arrayclust as ac

COLUMNS = ["loan_amnt", "annual_inc", "revol_util", "dti", "home_", "purpose_"]


def some_loans(n: int) -> Any:
    return loans()[COLUMNS].sample(n, random_state=0)


def square_of(make: Any) -> np.ndarray:
    return ac.dist(make()).square()


def ours(k: int, table: Any) -> ac.Medoids:
    return ac.pam(table, k)


def theirs(k: int, square: np.ndarray) -> float:
    import kmedoids

    return kmedoids.fasterpam(square, k, random_state=0).loss


def theirs_from_rows(k: int, x: np.ndarray) -> float:
    from scipy.spatial.distance import cdist

    return theirs(k, cdist(x, x))


def compared(fit: ac.Medoids, cost: float) -> str:
    return f"cost {fit.cost / cost - 1:+.2%}"


def recomputed(make: Any, fit: ac.Medoids) -> str:
    nearest = np.min(list(map(distances_from(make()), fit.medoids)), axis=0)
    return "cost recomputed" if np.isclose(nearest.sum(), fit.cost) else "DIFFERS"


def case(title: str, make: Any, k: int, *, has_peer: bool = True) -> Case:
    title, run = f"{title}, {k} medoids", partial(measure, partial(ours, k), make, 3000)
    if not has_peer:
        return Case(title, run, check=partial(recomputed, make))
    peer = partial(measure, partial(theirs, k), partial(square_of, make))
    return Case(title, run, "FasterPAM", peer, compared)


def with_distances(n: int, d: int, k: int) -> Case:
    make = partial(blobs, n, d)
    run, peer = (partial(measure, partial(work, k), make, n) for work in (ours, theirs_from_rows))
    return Case(f"{n:,} x {d} blobs, {k} medoids", run, "cdist and FasterPAM", peer, compared)


CASES = [
    case("10,000 loans", partial(some_loans, 10_000), 6),
    case("10,000 loans, 10% missing", partial(many_loans, 10_000, 0.1), 6),
    case("10,000 x 8 blobs", partial(blobs, 10_000, 8), 100),
    case("2,000 x 8 blobs", partial(blobs, 2000, 8), 10),
    *(with_distances(2000, 8, k) for k in (3, 10, 100)),
    *(case(f"{n:,} loans", partial(many_loans, n), 6, has_peer=False) for n in (10**5, 10**6)),
]

if __name__ == "__main__":
    main(__doc__, CASES)
