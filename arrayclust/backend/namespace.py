"""The Array API namespace of some arrays."""

from typing import Any

import array_api_compat

_by_types: dict[tuple[type, ...], Any] = {}


def array_namespace(*arrays: Any) -> Any:
    """That of array-api-compat, remembered by the arrays' types.

    Finding it takes as long as an operation on a small array, and nearly every function asks.
    """
    types = tuple(map(type, arrays))
    if (found := _by_types.get(types)) is None:
        found = _by_types[types] = array_api_compat.array_namespace(*arrays)
    return found
