"""Results whose pickles open on a machine without the device."""

from typing import Any

from arrayclust.backend.arrays import to_host
from arrayclust.backend.selection import is_backend_array


class HostPickled:
    def __getstate__(self) -> dict[str, Any]:
        return {key: to_host(x) if is_backend_array(x) else x for key, x in vars(self).items()}
