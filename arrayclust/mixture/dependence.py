"""Naming a column that is a linear function of the others."""

from bisect import bisect_left

import numpy as np

from arrayclust.backend.linalg import factor
from arrayclust.table.table import Schema

# A term this much smaller than the largest in a linear relation is only rounding.
NEGLIGIBLE = 1e-4


def refuse_dependent_column(scatter: np.ndarray, sample: np.ndarray, schema: Schema) -> None:
    """`scatter` is the table's, and `sample` has distinct rows of it.

    With such a column no full covariance exists, and the diagonal models would tile the rows'
    plane with as many components as they may.
    """
    d = len(scatter)
    if len(sample) <= d or factor(scatter).usable:
        return
    # Groups far apart, or one wild row, make the table's scatter singular too. But then some of
    # the directions from row to row leave the plane.
    steps = np.concatenate([sample[lag:] - sample[:-lag] for lag in (1, 2, 3, 5, 7)])
    steps /= np.sqrt(np.diag(scatter))
    steps /= np.linalg.norm(steps, axis=1, keepdims=True)
    both = steps.T @ steps / len(steps) + _correlations(scatter)
    if factor(both).usable:
        return
    column = bisect_left(range(d), True, key=lambda j: not factor(both[: j + 1, : j + 1]).usable)
    terms = np.abs(np.linalg.eigh(_correlations(both[: column + 1, : column + 1]))[1][:, 0])
    others = [str(schema.columns[j]) for j in np.flatnonzero(terms[:-1] > NEGLIGIBLE * terms.max())]
    listed = ", ".join(others[:5]) + (f" and {len(others) - 5} more" if others[5:] else "")
    raise ValueError(
        f"{schema.columns[column]} depends exactly on {listed}, so it adds nothing and no Gaussian "
        "with a full covariance fits. Leave it out, or pass models= or prior=True."
    )


def _correlations(scatter: np.ndarray) -> np.ndarray:
    spread = np.sqrt(np.diag(scatter))
    return scatter / spread / spread[:, None]
