"""Arrays of other libraries, such as PyTorch and JAX, as NumPy or CuPy arrays."""

from typing import Any

import numpy as np
from array_api_compat import is_torch_array

from arrayclust.backend.arrays import Array

# DLPack's codes for a CUDA device's own memory, and for managed memory.
ON_CUDA = (2, 13)
# The floats that NumPy lacks, and their relative spacing.
SHORT_FLOATS = {"bfloat16": 2.0**-7, "float8": 2.0**-2}


def is_tensor(x: Any) -> bool:
    return any(hasattr(x, name) for name in ("__dlpack__", "__array__", "__cuda_array_interface__"))


def short_resolution(x: Any) -> float | None:
    """The relative spacing of its values, if they are one of the `SHORT_FLOATS`."""
    name = str(getattr(x, "dtype", "")).removeprefix("torch.")
    return SHORT_FLOATS.get(name.partition("_")[0])


def viewed(x: Any) -> Array:
    """A tensor's own memory, on the backend where it lives. Short floats are copied to float32."""
    if is_torch_array(x):
        x = x.detach().float() if short_resolution(x) else x.detach()
    elif short_resolution(x):
        x = x.astype("float32")
    if isinstance(x, np.ndarray) or not _is_on_gpu(x):
        return np.asanyarray(x) if hasattr(x, "__array__") else np.from_dlpack(x)
    try:
        import cupy
    except ImportError as error:
        raise ImportError(
            "This array is on a GPU, and reading it there needs CuPy: install arrayclust's extra "
            "cuda12 or cuda13. Or move it to the host first, as with .cpu()."
        ) from error

    if isinstance(x, cupy.ndarray) or not hasattr(x, "__dlpack__"):
        return cupy.asarray(x)
    return cupy.from_dlpack(x)


def without_cudf(data: Any) -> Any:
    """A cuDF frame or series in pandas: its text, levels and row names are read on the host."""
    return data.to_pandas() if type(data).__module__.partition(".")[0] == "cudf" else data


def as_array(data: Any) -> Any:
    """`viewed`, for what NumPy and scikit-learn cannot read. Anything else is left as it is."""
    data = without_cudf(data)
    is_unreadable = is_torch_array(data) or short_resolution(data) or not hasattr(data, "__array__")
    return viewed(data) if is_tensor(data) and (is_unreadable or _is_on_gpu(data)) else data


def _is_on_gpu(x: Any) -> bool:
    if not hasattr(x, "__dlpack_device__"):
        return hasattr(x, "__cuda_array_interface__")
    try:
        return x.__dlpack_device__()[0] in ON_CUDA
    except (BufferError, TypeError):
        # JAX's sharded arrays and Arrow's text are in no one buffer, but NumPy can gather them.
        return False
