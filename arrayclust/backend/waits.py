"""Counting and selecting with as few waits for a GPU as possible.

Reading a value from a GPU waits for all the work before it, and so does any array whose length
depends on values. So work that may not be needed is masked there, and skipped only on the host,
where reading is free. Both give the same values.
"""

from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, counting, indices, is_on_host, to_host


def known_true(flag: Array) -> bool:
    """Whether a single flag is known to be true without waiting."""
    return is_on_host(flag) and bool(flag)


def counted(*masks: Array, also: Array = None) -> list[int]:
    """The number of true cells in each mask, and then the numbers in `also`, for one wait."""
    if is_on_host(masks[0]):
        counts = [int(np.count_nonzero(mask)) for mask in masks]
        return counts if also is None else counts + also.tolist()
    xp = array_namespace(*masks)
    found = xp.stack([xp.count_nonzero(mask) for mask in masks])
    return to_host(found if also is None else xp.concat([found, also])).tolist()


def positions(mask: Array, count: int) -> Array:
    """`nonzero`, for a mask that is known to have `count` true cells."""
    if is_on_host(mask):
        return mask.nonzero()[0]
    xp = array_namespace(mask)
    return xp.searchsorted(counting(mask), indices(count, mask))


class Subset(NamedTuple):
    """Ascending positions. Those that are not `valid` are padding; None if there is none."""

    at: Array
    valid: Array | None


def subset(mask: Array, most: int | None = None) -> Subset:
    """The true cells of a mask that has at most `most`. On a GPU they are padded to that number."""
    if is_on_host(mask):
        return Subset(mask.nonzero()[0], None)
    if most is None or most >= mask.shape[0]:
        return Subset(indices(mask.shape[0], mask), mask)
    spare = most - array_namespace(mask).count_nonzero(mask)
    at = positions(mask | (counting(~mask) < spare), most)
    return Subset(at, mask[at])


def least_places(x: Array, count: int) -> Array:
    """The positions of the `count` least values along the last axis, in any order."""
    # CuPy's argpartition sorts anyway, and then waits twice.
    order = np.argpartition(x, count - 1) if is_on_host(x) else array_namespace(x).argsort(x)
    return order[..., :count]


def if_valid(valid: Array | None, values: Array, otherwise: Array) -> Array:
    return values if valid is None else array_namespace(valid).where(valid, values, otherwise)
