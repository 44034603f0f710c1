"""Finding columns that follow from others, to name them in an error."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from arrayclust.mixture.coding import Coding
from arrayclust.mixture.inputs import DegenerateError
from arrayclust.numerics.linalg import factor
from arrayclust.numerics.summary import Summary, summarise
from arrayclust.table.columns import Column

# A term this much smaller than the largest in a linear relation is only rounding.
NEGLIGIBLE = 1e-3
# Values on a grid count as rounded, not as counts or codes, if their spread is this many steps.
FINE_GRID = 10
# Below this many rows for each column, a relation can come within rounding by chance.
ROWS_PER_COLUMN = 10
# A relation is exact up to rounding if the variance and the range of its residuals are at most this
# many times those that rounding would cause.
SLACK = 1.4
# In fewer rows than this, yes-or-no columns can exclude each other by chance.
FEWEST_INDICATED = 30
# Columns that no row shares exclude each other if, by chance, this many rows would have two.
FEWEST_SHARED = 15


class Relation(NamedTuple):
    """The first few columns times these `coefficients` are constant. `terms` is free of units."""

    coefficients: np.ndarray
    terms: np.ndarray


def refuse_dependent_column(
    summary: Summary | None, sample: np.ndarray, columns: list[Column]
) -> None:
    """Raise if a column depends on others. `summary` is the table's; `sample` has distinct rows.

    With such a column every full covariance is singular, and the diagonal models cover the rows'
    hyperplane with as many components as they are allowed. If the relation is off by a rounded last
    digit, components would group the rows by that digit.

    A mixed table has no exact `summary`, so it is judged by the sample's complete rows.
    """
    if summary is None:
        sample = sample[~np.isnan(sample).any(axis=1)]
        sample = sample[np.sort(np.unique(sample, axis=0, return_index=True)[1])]
        if len(sample) < ROWS_PER_COLUMN * sample.shape[1] or not np.ptp(sample, axis=0).all():
            return
        summary = summarise(sample, None, full=True)
    n, d = sample.shape
    if n <= d:
        return
    if not factor(summary.scatter).usable:
        found, proviso = _exact_relation(summary, sample), ""
    elif n >= ROWS_PER_COLUMN * d:
        found, proviso = _rounded_relation(summary, sample), " (but for rounding)"
    else:
        return
    if found is None:
        return
    terms = np.abs(found.terms)
    others = [str(columns[j]) for j in np.flatnonzero(terms[:-1] > NEGLIGIBLE * terms.max())]
    listed = ", ".join(others[:5]) + (f" and {len(others) - 5} more" if others[5:] else "")
    raise DegenerateError(
        f"{columns[len(terms) - 1]} depends exactly on {listed}{proviso}, so it adds "
        "nothing and no Gaussian with a full covariance fits. Leave it out, or pass models= or "
        "prior=True."
    )


def refuse_indicators(coding: Coding, x: np.ndarray, weight: np.ndarray) -> None:
    """Raise if, in these sampled rows, some yes-or-no columns are the levels of one category.

    They are far from independent, so the components would be spent on telling those levels apart.
    """
    flags = [
        i
        for i, size in enumerate(coding.sizes)
        if size == 2 and not coding.columns[coding.d + i].is_coded
    ]
    x = x[:, coding.d :][:, flags] - coding.starts[flags]
    if weight[is_complete := ~np.isnan(x).any(axis=1)].sum() < FEWEST_INDICATED:
        return
    x = x[is_complete]
    together, names = x.T @ x, [coding.columns[coding.d + i].name for i in flags]
    stems = ["".join(str(name).partition("_")[:2]) * ("_" in str(name)) for name in names]
    for first in np.flatnonzero((together == 0).any(axis=1) & x.any(axis=0)):
        found = [first]
        for other in np.flatnonzero((together[first] == 0) & x.any(axis=0)):
            if not together[other, found].any():
                found.append(other)
        rows = np.diag(together)[found]
        # With a level dropped they could be traits that exclude each other, but not so named.
        is_named = len(stem := {stems[i] for i in found}) == 1 and "" not in stem
        by_chance = (rows.sum() ** 2 - rows @ rows) / 2 / len(x)
        if rows.sum() == len(x) or (is_named and by_chance >= FEWEST_SHARED):
            listed = [repr(names[i]) for i in found]
            raise ValueError(
                f"Each row has {'exactly' if rows.sum() == len(x) else 'at most'} one of the "
                f"columns {', '.join(listed[:5])}{' and others' * (len(listed) > 5)}, so they are "
                "the levels of one category. Pass that category as one column in their place, or "
                "pass models= to keep them."
            )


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
