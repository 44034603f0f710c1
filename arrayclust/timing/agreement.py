"""Whether two results are the same answer."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import is_dataclass
from typing import Any

import numpy as np

from arrayclust.backend.arrays import to_host
from arrayclust.backend.selection import is_backend_array
from arrayclust.distance.rounding import typical
from arrayclust.results.base import Result
from arrayclust.table import frames

TOLERANCE = 1e-7

Parts = dict[str, np.ndarray]


def parts_of(result: object) -> Parts:
    """A result flattened into named arrays on the host."""
    if result is None:
        raise TypeError("The function returned None, so there is no answer to compare.")
    return dict(_parts("result", result))


def _parts(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    if (members := _members(value)) is not None:
        yield name, np.array([type(value).__name__, *map(repr, members)])
        for key, member in members.items():
            yield from _parts(f"{name}.{key}", member)
    elif is_backend_array(value) or hasattr(value, "compute"):
        yield name, np.array(to_host(value))
    elif isinstance(value, list | tuple):
        are_floats = all(isinstance(each, float) for each in value)
        yield name, np.array(value, dtype=None if are_floats else object)
    elif hasattr(value, "__array__") or value is None or np.isscalar(value):
        yield name, np.array(value)
    elif hasattr(value, "toarray"):
        yield name, value.toarray()
    elif isinstance(value, Hashable) and type(value).__eq__ is not object.__eq__:
        yield name, np.array(repr(value))
    else:
        raise TypeError(
            f"Cannot compare {name}, which is a {type(value).__name__}. Return results of "
            "arrayclust, estimators, arrays, frames, or lists and dicts of them."
        )


def _members(value: Any) -> Mapping[Any, Any] | None:
    """What a result, frame or container is made of; None for a plain value or a list of them."""
    if isinstance(value, Result):
        return value._answer()
    if isinstance(value, Mapping):
        return value
    if isinstance(value, list | tuple):
        return None if all(map(np.isscalar, value)) else dict(enumerate(value))
    if is_dataclass(value):
        return vars(value)
    if hasattr(value, "get_params"):
        return {
            name: x
            for name, x in vars(value).items()
            if (name.endswith("_") and name != "n_iter_") or name == "steps"
        }
    if is_backend_array(value) or (frame := frames.as_frame(value)) is None:
        return None
    columns = {("column", name): frame.get_column(name).to_numpy() for name in frame.columns}
    return {**columns, "index": frames.row_names(frame, []).names}


def same(a: Parts, b: Parts) -> bool:
    return a.keys() == b.keys() and all(_close(a[name], b[name], name) for name in a)


def _close(a: np.ndarray, b: np.ndarray, name: str) -> bool:
    if a.shape != b.shape or not a.size:
        return a.shape == b.shape
    if a.dtype.kind != "f" or b.dtype.kind != "f":
        # Compared as text, so that a missing value equals itself.
        plain = a.dtype.kind in "biuf" and b.dtype.kind in "biuf"
        return np.array_equal(a, b) if plain else repr(a.tolist()) == repr(b.tolist())
    # The absolute tolerance scales with a column's typical size, or with 1 for shares.
    size = np.full(1, 1.0) if name.rpartition(".")[-1] in _SHARES else _typical_sizes(a)
    return bool(np.isclose(b, a, TOLERANCE, TOLERANCE * size, equal_nan=True).all())


_SHARES = ("probabilities", "uncertainty", "loadings", "widths", "component_shares")


def _typical_sizes(values: np.ndarray) -> np.ndarray:
    """A median size for each column: units differ, and one huge value must not set the scale."""
    columns = values.reshape(-1, values.shape[-1]) if values.ndim > 1 else values.reshape(-1, 1)
    sizes = [typical(column) for column in columns[:: len(columns) // 1000 + 1].T]
    return np.array(sizes if values.ndim > 1 else sizes[0])
