"""Work on a GPU for a caller whose arrays are on the host, in as few transfers as can be.

A *bundle* is an array, any other value, or a tuple of bundles, such as a primitive's operands.
"""

from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np
from array_api_compat import is_cupy_array

from arrayclust.backend.arrays import Array, is_on_host, to_host
from arrayclust.backend.selection import backend_of

Bundle = TypeVar("Bundle")

# Arrays that share a transfer each begin at a multiple of this many bytes, as wide loads need.
ALIGNMENT = 256


def leaves(bundle: Any) -> Iterator[Any]:
    if isinstance(bundle, tuple):
        for field in bundle:
            yield from leaves(field)
    else:
        yield bundle


def _mapped(change: Callable[[Any], Any], bundle: Any) -> Any:
    if not isinstance(bundle, tuple):
        return change(bundle)
    fields = [_mapped(change, field) for field in bundle]
    return type(bundle)(*fields) if hasattr(bundle, "_fields") else tuple(fields)


def fetched(bundle: Bundle) -> Bundle:
    """The same, with the GPU's arrays copied to the host."""
    return _mapped(lambda x: to_host(x) if is_cupy_array(x) else x, bundle)


def sent(bundle: Bundle) -> Bundle:
    """The same, with the host's arrays copied to the GPU in one transfer."""
    import cupy

    arrays = [x for x in leaves(bundle) if isinstance(x, np.ndarray)]
    *starts, size = accumulate((x.nbytes + -x.nbytes % ALIGNMENT for x in arrays), initial=0)

    def views(buffer: Array) -> Iterator[Array]:
        for x, start in zip(arrays, starts, strict=True):
            yield buffer[start : start + x.nbytes].view(x.dtype).reshape(x.shape)

    packed = np.empty(size, np.uint8)
    for view, x in zip(views(packed), arrays, strict=True):
        view[...] = x
    there = views(cupy.asarray(packed))
    return _mapped(lambda x: next(there) if isinstance(x, np.ndarray) else x, bundle)


def placed_like(x: Array, bundle: Bundle) -> Bundle:
    """A bundle of the host's arrays, on the backend of `x`."""
    if is_on_host(x):
        return bundle
    if is_cupy_array(x):
        return sent(bundle)
    return _mapped(backend_of(x).asarray, bundle)


def relayed(work: Callable[..., Bundle], /, *operands: Any) -> Bundle:
    """`work(*operands)` on the GPU, with its result on the host. It may write only to the GPU's."""
    return fetched(work(*sent(operands)))
