"""Records: a result as plain values, in the user's terms.

A record is a dict of numbers, text, arrays, and lists and dicts of them. Its keys are the file
format, so changing one takes a new format version and a migration. The key "how" holds what is
not part of the answer: how it was computed, and what only `predict` or a plot needs.
"""

from typing import Any

from array_api_compat import is_dask_array

from arrayclust.backend.arrays import to_host
from arrayclust.backend.selection import is_backend_array

Record = dict[str, Any]

# Each class of result by name. Loading builds these and nothing else.
KINDS: dict[str, Any] = {}


def attributes(owner: object, names: str) -> Record:
    """The attributes with these names, which are separated by spaces."""
    return {name: getattr(owner, name) for name in names.split()}


def on_host(value: Any) -> Any:
    """A record with NumPy arrays throughout, so that it opens on a machine without the device."""
    if isinstance(value, dict):
        return {key: on_host(member) for key, member in value.items()}
    return to_host(value) if is_backend_array(value) or is_dask_array(value) else value
