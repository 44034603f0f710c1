"""Naming a column that is a linear function of the others."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from arrayclust.numerics.linalg import factor
from arrayclust.numerics.summary import Summary
from arrayclust.table.table import Schema

# A term this much smaller than the largest in a linear relation is only rounding.
NEGLIGIBLE = 1e-3
# Values on a grid count as rounded, not as counts or codes, if their spread is this many steps.
FINE_GRID = 10
# Below this many rows for each column, a relation can come within rounding by chance.
ROWS_PER_COLUMN = 10
# A relation holds but for rounding if its error is at most this many times rounding's, both in
# variance and in range.
SLACK = 1.4


class Relation(NamedTuple):
    """The first few columns times these `coefficients` are constant. `terms` is free of units."""

    coefficients: np.ndarray
    terms: np.ndarray


def refuse_dependent_column(whole: Summary, sample: np.ndarray, schema: Schema) -> None:
    """`whole` is the table's summary, and `sample` has distinct rows of it.

    With such a column no full covariance exists, and the diagonal models would tile the rows'
    plane with as many components as they may. If the relation is off by a rounded last digit,
    components would sort the rows by that digit.
    """
    n, d = sample.shape
    if n <= d:
        return
    if not factor(whole.scatter).usable:
        found, proviso = _exact_relation(whole, sample), ""
    elif n >= ROWS_PER_COLUMN * d:
        found, proviso = _rounded_relation(whole, sample), " (but for rounding)"
    else:
        return
    if found is None:
        return
    terms = np.abs(found.terms)
    others = [str(schema.columns[j]) for j in np.flatnonzero(terms[:-1] > NEGLIGIBLE * terms.max())]
    listed = ", ".join(others[:5]) + (f" and {len(others) - 5} more" if others[5:] else "")
    raise ValueError(
        f"{schema.columns[len(terms) - 1]} depends exactly on {listed}{proviso}, so it adds "
        "nothing and no Gaussian with a full covariance fits. Leave it out, or pass models= or "
        "prior=True."
    )


def _exact_relation(whole: Summary, sample: np.ndarray) -> Relation | None:
    """Groups far apart, or one wild row, make the table's scatter singular too. But then some of
    the directions from row to row leave the plane.
    """
    steps = np.concatenate([sample[lag:] - sample[:-lag] for lag in (1, 2, 3, 5, 7)])
    # The closest values, since far groups set a column's spread and can set its typical step.
    spacings = np.ma.masked_equal(np.diff(np.sort(sample, axis=0), axis=0), 0)
    unit = np.ma.median(spacings, axis=0) * spacings.count(axis=0)
    unit = unit.filled(np.sqrt(np.diag(whole.scatter) / whole.count))
    steps /= unit
    steps /= np.linalg.norm(steps, axis=1, keepdims=True)
    scatter = whole.scatter / unit / unit[:, None]
    return _first_relation(steps.T @ steps / len(steps) + scatter / np.trace(scatter))


def _rounded_relation(whole: Summary, sample: np.ndarray) -> Relation | None:
    covariance, step = whole.scatter / whole.count, _grid_steps(sample)
    step[(FINE_GRID * step) ** 2 > np.diag(covariance)] = 0
    if (found := _first_relation(covariance - np.diag(SLACK * step**2 / 12))) is None:
        return None
    used = len(found.terms)
    errors = (sample - sample[0])[:, :used] @ found.coefficients
    return found if np.ptp(errors) <= SLACK * np.abs(found.coefficients) @ step[:used] else None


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
