"""Arrays of other libraries, such as PyTorch and JAX, as NumPy or CuPy arrays."""

from typing import Any

import numpy as np
from array_api_compat import is_torch_array

from arrayclust.backend.arrays import Array

# DLPack's codes for a CUDA device's own memory, and for managed memory.
ON_CUDA = (2, 13)


def is_on_gpu(x: Any) -> bool:
    """Whether `x` is an array in a GPU's memory."""
    # Arrow's arrays are on the host, and raise here if they hold text or missing values.
    if hasattr(x, "__dlpack_device__") and not hasattr(x, "__arrow_c_array__"):
        return x.__dlpack_device__()[0] in ON_CUDA
    return hasattr(x, "__cuda_array_interface__")


def is_tensor(x: Any) -> bool:
    return any(hasattr(x, name) for name in ("__dlpack__", "__array__", "__cuda_array_interface__"))


def widened(x: Any) -> Any:
    """Floats that NumPy lacks, such as bfloat16, as float32, which is exact. Others as they are."""
    if not str(getattr(x, "dtype", "")).removeprefix("torch.").startswith(("bfloat16", "float8")):
        return x
    return x.float() if is_torch_array(x) else x.astype("float32")


def viewed(x: Any) -> Array:
    """A tensor's own memory, unless it must be `widened`, on the backend where it lives."""
    x = widened(x.detach() if is_torch_array(x) else x)
    if not is_on_gpu(x):
        return np.asanyarray(x) if hasattr(x, "__array__") else np.from_dlpack(x)
    import cupy

    return cupy.from_dlpack(x) if hasattr(x, "__dlpack__") else cupy.asarray(x)


def as_array(data: Any) -> Any:
    """`viewed`, for code that passes any other input on as it is."""
    is_foreign = is_torch_array(data) or (is_on_gpu(data) and not hasattr(data, "to_pandas"))
    return viewed(data) if is_foreign else widened(data)
