"""Whether two results are the same answer."""

from typing import Any

import numpy as np

from arrayclust.backend.arrays import to_host
from arrayclust.table.table import read_table

# What stands for each kind of result. Labels are left out: a tie may fall either way.
_TELLING = ("heights", "bic", "inertia", "variances", "widths", "variance_shares", "sizes")
TOLERANCE = 1e-7


def essence(result: Any) -> np.ndarray:
    """The numbers by which a result is compared."""
    if hasattr(result, "against"):
        raise TypeError(
            "A Dissimilarity is lazy, so making one takes no time. Time what uses it, such as "
            "lambda table: ac.dist(table).condensed()."
        )
    if type(result).__module__.startswith("arrayclust"):
        result = next(getattr(result, name) for name in _TELLING if hasattr(result, name))
    if np.isscalar(result) or getattr(result, "shape", None) == ():
        return np.array([float(result)])
    return to_host(read_table(result).values)


def same(a: np.ndarray, b: np.ndarray) -> bool:
    noise = 1e-12 * np.nanmax(np.abs(a), initial=0)
    return a.shape == b.shape and bool(np.allclose(b, a, TOLERANCE, noise, equal_nan=True))
