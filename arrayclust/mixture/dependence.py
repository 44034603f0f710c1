"""Naming a column that is a linear function of the others."""

from bisect import bisect_left

import numpy as np

from arrayclust.backend.linalg import factor
from arrayclust.table.summary import Summary
from arrayclust.table.table import Schema

# A term this much smaller than the largest in a linear relation is only rounding.
NEGLIGIBLE = 1e-3
# Values on a grid count as rounded, not as counts or codes, if their spread is this many steps.
FINE_GRID = 10
# Below this many rows for each column, a relation can come within rounding by chance.
ROWS_PER_COLUMN = 10
# A relation holds to within rounding if its error has at most this many times rounding's variance.
SLACK = 1.4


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
        # Groups far apart, or one wild row, make the table's scatter singular too. But then some
        # of the directions from row to row leave the plane.
        steps = np.concatenate([sample[lag:] - sample[:-lag] for lag in (1, 2, 3, 5, 7)])
        steps /= np.sqrt(np.diag(whole.scatter))
        steps /= np.linalg.norm(steps, axis=1, keepdims=True)
        _refuse_singular(steps.T @ steps / len(steps) + _correlations(whole.scatter), "", schema)
    elif n >= ROWS_PER_COLUMN * d:
        covariance = whole.scatter / whole.count
        rounding = _grid_steps(sample) ** 2
        rounding[FINE_GRID**2 * rounding > np.diag(covariance)] = 0
        unrounded = covariance - np.diag(SLACK * rounding / 12)
        _refuse_singular(unrounded, " (but for rounding)", schema)


def _grid_steps(x: np.ndarray) -> np.ndarray:
    """For each column, the step that its closest values are multiples of; or 0."""
    gaps = np.ma.masked_equal(np.diff(np.sort(x, axis=0), axis=0), 0)
    step = gaps.min(axis=0)
    multiples = np.ma.masked_greater(gaps / step, 20)
    on_grid = (abs(multiples - multiples.round()).max(axis=0) < 0.05) & (multiples.count(0) >= 5)
    return (step * on_grid).filled(0.0)


def _refuse_singular(matrix: np.ndarray, proviso: str, schema: Schema) -> None:
    def is_singular_up_to(column: int) -> bool:
        return not factor(matrix[: column + 1, : column + 1]).usable

    if not is_singular_up_to(len(matrix) - 1):
        return
    column = bisect_left(range(len(matrix)), True, key=is_singular_up_to)
    terms = np.abs(np.linalg.eigh(_correlations(matrix[: column + 1, : column + 1]))[1][:, 0])
    others = [str(schema.columns[j]) for j in np.flatnonzero(terms[:-1] > NEGLIGIBLE * terms.max())]
    listed = ", ".join(others[:5]) + (f" and {len(others) - 5} more" if others[5:] else "")
    raise ValueError(
        f"{schema.columns[column]} depends exactly on {listed}{proviso}, so it adds nothing and no "
        "Gaussian with a full covariance fits. Leave it out, or pass models= or prior=True."
    )


def _correlations(scatter: np.ndarray) -> np.ndarray:
    spread = np.sqrt(np.diag(scatter))
    return scatter / spread / spread[:, None]
