"""Operations that the Array API lacks, written once for every backend."""

import math
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias, cast

import numpy as np
from array_api_compat import device, is_cupy_array, is_dask_array

from arrayclust.backend.namespace import array_namespace

# An array of any backend. The standard publishes no type, so mypy checks it as NumPy's.
# The tests on strict arrays hold the code to the standard's part of that type.
Array: TypeAlias = np.ndarray
# Dask need not be installed, so its type is not named.
DaskArray: TypeAlias = Any

# A reduction down this many columns fills a large GPU.
BUSY_COLUMNS = 2**15


def is_on_host(x: Array) -> bool:
    return isinstance(x, (np.ndarray, np.generic))


def to_host(x: Array) -> np.ndarray:
    """The values of `x` as a NumPy array; a transfer when `x` is on a GPU."""
    if is_on_host(x):
        return np.asarray(x)
    if is_dask_array(x):
        return to_host(x.compute())
    return cast(Any, x).get() if is_cupy_array(x) else np.from_dlpack(x)


def together_on_host(*arrays: Array) -> list[np.ndarray]:
    """Several small arrays, as float64. Views that cover much of one GPU array cross as one."""
    if not is_on_host(arrays[0]) and is_cupy_array(arrays[0]):
        arrays = _with_views_on_host(arrays)
    return [np.array(to_host(x), dtype=np.float64, order="C") for x in arrays]


def _with_views_on_host(arrays: tuple[Any, ...]) -> tuple[Array, ...]:
    """The same, with those that share the first one's memory taken from one copy of it."""
    base = arrays[0].base
    if base is None or not base.flags.c_contiguous:
        return arrays
    if 4 * sum(x.nbytes for x in arrays if x.base is base) < base.nbytes:
        return arrays
    whole = base.get()
    return tuple(
        np.ndarray(x.shape, x.dtype, whole, x.data.ptr - base.data.ptr, x.strides)
        if x.base is base and x.size
        else x
        for x in arrays
    )


def indices(n: int, like: Array) -> Array:
    """0 to n - 1, on the device of `like`."""
    xp = array_namespace(like)
    return xp.arange(n, dtype=xp.int64, device=device(like))


def filled(shape: int | tuple[int, ...], value: float, like: Array) -> Array:
    """A constant array on the device of `like`: bool, int64 or float64, as `value` is."""
    xp = array_namespace(like)
    dtype = {bool: xp.bool, int: xp.int64, float: xp.float64}[type(value)]
    return xp.full(shape, value, dtype=dtype, device=device(like))


def row_major(x: Array) -> Array:
    """The same values with each row's side by side; not a copy if they are so already."""
    xp = array_namespace(x)
    return xp.reshape(xp.reshape(x, (-1,)), x.shape)


def count_true(mask: Array) -> int:
    """How many cells are true.

    CuPy compiles `count_nonzero`, `any` and `all` for seconds, and for each size anew. Its sum
    comes compiled.
    """
    if is_on_host(mask):
        return int(np.count_nonzero(mask))
    xp = array_namespace(mask)
    return int(xp.sum(xp.astype(mask, xp.int64)))


def first_true(mask: Array) -> tuple[int, ...] | None:
    """The position of the first true cell, in row order."""
    xp = array_namespace(mask)
    if not xp.any(mask):
        return None
    flat = int(xp.argmax(xp.astype(xp.reshape(mask, (-1,)), xp.int8)))
    return tuple(int(i) for i in np.unravel_index(flat, mask.shape))


def positions(mask: Array) -> Array:
    """The numbers of the true cells of a vector."""
    return mask.nonzero()[0] if is_on_host(mask) else array_namespace(mask).nonzero(mask)[0]


def parted(x: Array, count: int) -> Array:
    """All the positions along the last axis, those of the `count` least values first."""
    # The standard has no partition, and CuPy's sorts anyway.
    return np.argpartition(x, count - 1) if is_on_host(x) else array_namespace(x).argsort(x)


def least_places(x: Array, count: int) -> Array:
    """The positions of the `count` least values along the last axis, in any order."""
    return parted(x, count)[..., :count]


def down_rows(reduce: Callable[..., Array], x: Array) -> Array:
    """`reduce(x, axis=0)` for a table, where `reduce` is a sum, a minimum or a maximum.

    CuPy gives a block to every 32 columns, so a narrow table would leave the GPU idle. Many rows
    are first laid side by side.
    """
    n, d = x.shape
    if not is_cupy_array(x) or not 1 < (abreast := BUSY_COLUMNS // d) < n // 4:
        return reduce(x, axis=0)
    xp, whole = array_namespace(x), n - n % abreast
    partly = reduce(xp.reshape(x[:whole, :], (-1, abreast * d)), axis=0)
    return reduce(xp.concat([xp.reshape(partly, (abreast, d)), x[whole:, :]]), axis=0)


def put(target: Array, where: Array, values: Array | float, axis: int = 0) -> None:
    """`target[where] = values` along axis 0 or 1, in place.

    An index that `where` repeats gets any one of its values.
    """
    if isinstance(target, np.ndarray) or is_cupy_array(target):
        target[(slice(None), where) if axis else where] = values
    elif where.shape[0]:
        # The standard cannot assign through an index array, so gather instead.
        xp = array_namespace(target)
        order = xp.argsort(where)
        slots = indices(target.shape[axis], target)
        source = order[xp.minimum(xp.searchsorted(where[order], slots), where.shape[0] - 1)]
        hit = xp.reshape(where[source] == slots, (-1,) + (1,) * (target.ndim - axis - 1))
        if not isinstance(values, int | float):
            values = xp.take(values, source, axis=axis)
        target[...] = xp.where(hit, values, target)


def scatter_min(n: int, where: Array, values: Array) -> Array:
    """For each of n places, the least of the float64 `values` sent there; inf if none is."""
    # Not for CuPy: its minimum.at rounds float64 to float32.
    if is_on_host(values):
        np.minimum.at(least := np.full(n, np.inf), where, values)
        return least
    if not where.shape[0]:
        return filled(n, math.inf, values)
    xp, order, places = array_namespace(values), lexical_order(where, values), indices(n, where)
    first = order[xp.minimum(xp.searchsorted(where[order], places), where.shape[0] - 1)]
    return xp.where(where[first] == places, values[first], xp.inf)


def spans(total: int, step: int, start: int = 0) -> Iterator[slice]:
    """Consecutive slices of at most `step` (and at least one) that cover start to total."""
    step = max(step, 1)
    return (slice(at, min(at + step, total)) for at in range(start, total, step))


def run_starts(keys: Array) -> Array:
    """True wherever a run of equal keys begins."""
    xp = array_namespace(keys)
    if keys.shape[0] < 2:
        return xp.ones_like(keys, dtype=xp.bool)
    return xp.concat([filled(1, True, keys), keys[1:] != keys[:-1]])


def counting(mask: Array) -> Array:
    """For each true cell, how many true cells precede it."""
    xp = array_namespace(mask)
    return xp.cumulative_sum(xp.astype(mask, xp.int64)) - 1


def lexical_order(*keys: Array) -> Array:
    """The stable order by the first key, then the second, and so on."""
    xp = array_namespace(*keys)
    order = xp.argsort(keys[-1], stable=True)
    for key in keys[-2::-1]:
        order = order[xp.argsort(key[order], stable=True)]
    return order


def redirected(numbers: Array, n: int, old: Array, new: Array) -> Array:
    """`numbers`, all below n, with each of `old` replaced by its `new`."""
    if old.shape[0] == 1:
        return array_namespace(numbers).where(numbers == old, new, numbers)
    table = indices(n, numbers)
    put(table, old, new)
    return table[numbers]


def roots(parent: Array, children: Array | None = None) -> Array:
    """Follow `parent` until each entry points at itself, in logarithmically many steps.

    If the only entries with another parent are these `children`, it works on them, in place.
    """
    above = parent if children is None else parent[children]
    for _ in range(above.shape[0].bit_length()):
        above, below = parent[above], above
        if children is None:
            parent = above
        else:
            put(parent, children, above)
        if not count_true(above != below):
            break
    return parent


def powers_of_two(exponent: int) -> list[float]:
    """Factors whose product is 2**exponent, which itself need not be a float."""
    sign, (steps, rest) = 1 if exponent > 0 else -1, divmod(abs(exponent), 1000)
    return [2.0 ** (sign * 1000)] * steps + [2.0 ** (sign * rest)]


def times_power_of_two(x: Array, exponent: int) -> Array:
    """x * 2**exponent, exactly, as a new array."""
    first, *others = powers_of_two(exponent)
    x = x * first
    for factor in others:
        x *= factor
    return x


def raised(x: Array, power: float) -> Array:
    """x to the power 1, 2 or 0.5, correctly rounded, which CUDA's pow does not promise."""
    return x if power == 1 else x * x if power == 2 else array_namespace(x).sqrt(x)


def two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """a + b, and exactly what rounding it lost (Knuth)."""
    rounded = a + b
    taken = rounded - a
    return rounded, (a - (rounded - taken)) + (b - taken)


class Segments:
    """Reductions over the runs of sorted keys, pairwise and in a fixed order.

    CuPy's own scatter-add is atomic, so its sums change from run to run.
    """

    def __init__(self, keys: Array) -> None:
        xp = self._xp = array_namespace(keys)
        self._levels: list[tuple[Array, Array, Array]] = []
        place = indices(keys.shape[0], keys) - xp.searchsorted(keys, keys)
        # Level k keeps the entries whose place in their run is a multiple of 2**k. So all the
        # levels' lengths can be counted at once, with one wait for a GPU.
        divisor = xp.sort(xp.where(place > 0, place & -place, 2**62), stable=False)
        dropped = xp.searchsorted(divisor, 2 ** indices(keys.shape[0].bit_length() + 1, keys))
        lengths = to_host(keys.shape[0] - dropped).tolist()
        for length in lengths[1 : lengths.index(lengths[-1]) + 1]:
            left = xp.searchsorted(counting(place % 2 == 0), indices(length, keys))
            right = xp.minimum(left + 1, keys.shape[0] - 1)
            self._levels.append((left, right, place[right] > place[left]))
            keys, place = keys[left], place[left] // 2
        self.keys = keys

    def reduce(self, values: Array, combine: Callable[..., Array], axis: int = 0) -> Array:
        """One entry along `axis` for each of `self.keys`."""
        xp = self._xp
        for left, right, paired in self._levels:
            paired = xp.reshape(paired, (-1,) + (1,) * (values.ndim - axis - 1))
            first = xp.take(values, left, axis=axis)
            values = xp.where(paired, combine(first, xp.take(values, right, axis=axis)), first)
        return values
