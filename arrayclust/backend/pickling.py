"""Results whose pickles and files open on a machine without the device."""

import os
from typing import Any

from array_api_compat import is_dask_array

from arrayclust.backend.arrays import to_host
from arrayclust.backend.selection import is_backend_array


class HostPickled:
    def __getstate__(self) -> dict[str, Any]:
        return {
            key: to_host(x) if is_backend_array(x) or is_dask_array(x) else x
            for key, x in vars(self).items()
        }


class Savable:
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one .npz file, with no pickle in it, for `arrayclust.load`."""
        from arrayclust.saving.files import save

        save(self, path)
