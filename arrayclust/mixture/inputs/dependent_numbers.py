"""Finding numbers that follow from others, to name them in an error."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from arrayclust.mixture.inputs.request import DegenerateError
from arrayclust.numerics.linalg import factor
from arrayclust.numerics.summary import Summary, summarise
from arrayclust.table.columns import Column
from arrayclust.table.duplicates import first_copies

# A term this much smaller than the largest in a linear relation is only rounding.
NEGLIGIBLE_TERM = 1e-3
# Values on a grid count as rounded, not as counts or codes, if their spread is this many steps.
FINE_GRID = 10
# Below this many rows for each column, a relation can come within rounding by chance.
ROWS_PER_COLUMN = 10
# A relation is exact up to rounding if the variance and the range of its residuals are at most this
# many times those that rounding would cause.
ROUNDING_SLACK = 1.4


class Relation(NamedTuple):
    """The first few columns times these `coefficients` are constant. `terms` is free of units."""

    coefficients: np.ndarray
    terms: np.ndarray


class Dependence(NamedTuple):
    """The last of these columns follows from the others: exactly, or but for its rounding."""

    columns: list[int]
    is_rounded: bool


def refuse_dependent_column(
    summary: Summary | None, sample: np.ndarray, columns: list[Column]
) -> None:
    """Raise if a column depends on others. `summary` is the table's; `sample` has distinct rows.

    With such a column every full covariance is singular, and the diagonal models cover the rows'
    hyperplane with as many components as they are allowed. If the relation is off by a rounded last
    digit, components would group the rows by that digit.

    A mixed table has no exact `summary`, so it is judged by the sample alone.
    """
    found = _among_present(sample) if summary is None else _dependence(summary, sample)
    if found is None:
        return
    *others, last = (str(columns[j]) for j in found.columns)
    listed = ", ".join(others[:5]) + (f" and {len(others) - 5} more" if others[5:] else "")
    proviso = " (but for rounding)" if found.is_rounded else ""
    raise DegenerateError(
        f"{last} depends exactly on {listed}{proviso}, so it adds nothing and no Gaussian with a "
        "full covariance fits. Leave it out, or pass models= or prior=True."
    )


def _dependence(summary: Summary, sample: np.ndarray) -> Dependence | None:
    n, d = sample.shape
    if n <= d:
        return None
    if not (is_rounded := bool(factor(summary.scatter).usable)):
        found = _exact_relation(summary, sample)
    else:
        found = _rounded_relation(summary, sample) if n >= ROWS_PER_COLUMN * d else None
    if found is None:
        return None
    terms = np.abs(found.terms)
    others = np.flatnonzero(terms[:-1] > NEGLIGIBLE_TERM * terms.max()).tolist()
    return Dependence([*others, len(terms) - 1], is_rounded)


def _among_present(sample: np.ndarray) -> Dependence | None:
    """A dependence that holds in every row that has its columns."""
    for columns in _sets_to_try(sample):
        # Other columns chose the rows, so a relation must hold again without them.
        while (found := _within(sample, columns)) is not None:
            if found.columns == columns:
                return found
            columns = found.columns
    return None


def _within(sample: np.ndarray, columns: list[int]) -> Dependence | None:
    """Among these columns, in the rows that have them all."""
    x = sample[:, columns]
    x = x[~np.isnan(x).any(axis=1)]
    if len(x) < ROWS_PER_COLUMN * len(columns):
        return None
    x, varying = x[np.unique(first_copies(x))], np.flatnonzero(np.ptp(x, axis=0))
    if len(varying) < 2 or len(x) < ROWS_PER_COLUMN * len(varying):
        return None
    found = _dependence(summarise(x[:, varying], None, full=True), x[:, varying])
    return found and found._replace(columns=[columns[varying[j]] for j in found.columns])


def _sets_to_try(sample: np.ndarray) -> list[list[int]]:
    """For each column, those that it is tied to most closely, while enough rows have them all."""
    seen, d = ~np.isnan(sample), sample.shape[1]
    if np.count_nonzero(seen.all(axis=1)) >= ROWS_PER_COLUMN * d:
        return [list(range(d))]
    x = np.ma.masked_invalid(sample)
    x = ((x - x.mean(axis=0)) / x.std(axis=0) / np.sqrt(x.count(axis=0))).filled(0.0)
    # With the gaps at their means, a relation still shows in the partial correlations.
    precision = np.linalg.inv(x.T @ x + NEGLIGIBLE_TERM * np.eye(d))
    sets = {}
    for ties in np.abs(precision) / np.sqrt(np.diag(precision)):
        chosen: list[int] = []
        rows = np.ones(len(sample), dtype=bool)
        for j in np.argsort(-ties, kind="stable").tolist():
            if np.count_nonzero(kept := rows & seen[:, j]) >= ROWS_PER_COLUMN * (len(chosen) + 1):
                chosen, rows = [*chosen, j], kept
        sets[frozenset(chosen)] = sorted(chosen)
    return [own for own in sets.values() if len(own) > 1]


def _exact_relation(summary: Summary, sample: np.ndarray) -> Relation | None:
    """The relation behind a singular scatter, if the differences between rows obey it too.

    Groups far apart, or one wild row, also make the scatter numerically singular. But then the
    differences between rows, scaled to length 1, still span every direction.
    """
    steps = np.concatenate([sample[lag:] - sample[:-lag] for lag in (1, 2, 3, 5, 7)])
    # Units come from the spacing of sorted values, which far groups do not inflate.
    spacings = np.ma.masked_equal(np.diff(np.sort(sample, axis=0), axis=0), 0)
    unit = np.ma.median(spacings, axis=0) * spacings.count(axis=0)
    unit = unit.filled(np.sqrt(np.diag(summary.scatter) / summary.count))
    steps /= unit
    steps /= np.linalg.norm(steps, axis=1, keepdims=True)
    scatter = summary.scatter / unit / unit[:, None]
    return _first_relation(steps.T @ steps / len(steps) + scatter / np.trace(scatter))


def _rounded_relation(summary: Summary, sample: np.ndarray) -> Relation | None:
    covariance, step = summary.scatter / summary.count, _grid_steps(sample)
    step[(FINE_GRID * step) ** 2 > np.diag(covariance)] = 0
    if (found := _first_relation(covariance - np.diag(ROUNDING_SLACK * step**2 / 12))) is None:
        return None
    used = len(found.terms)
    errors = (sample - sample[0])[:, :used] @ found.coefficients
    return (
        found
        if np.ptp(errors) <= ROUNDING_SLACK * np.abs(found.coefficients) @ step[:used]
        else None
    )


def _grid_steps(x: np.ndarray) -> np.ndarray:
    """For each column, the step that its closest values are multiples of; or 0."""
    spacings = np.ma.masked_equal(np.diff(np.sort(x, axis=0), axis=0), 0)
    step = spacings.min(axis=0)
    multiples = np.ma.masked_greater(spacings / step, 20)
    on_grid = (abs(multiples - multiples.round()).max(axis=0) < 0.05) & (multiples.count(0) >= 5)
    return (step * on_grid).filled(0.0)


def _first_relation(matrix: np.ndarray) -> Relation | None:
    def is_singular_up_to(column: int) -> bool:
        return not factor(matrix[: column + 1, : column + 1]).usable

    if not is_singular_up_to(len(matrix) - 1):
        return None
    used = bisect_left(range(len(matrix)), True, key=is_singular_up_to) + 1
    spread = np.sqrt(np.diag(matrix)[:used])
    terms = np.linalg.eigh(matrix[:used, :used] / spread / spread[:, None])[1][:, 0]
    return Relation(terms / spread, terms)
