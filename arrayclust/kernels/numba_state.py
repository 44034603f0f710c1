"""What must be known of the Numba kernels without loading Numba: their source, and any failure."""

import hashlib
from pathlib import Path

from arrayclust.common.notes import warn

# Once Numba has failed, this process does without it.
faults: list[str] = []


def source_digest() -> str:
    """A hash of all the source that can go into a kernel."""
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in files)).hexdigest()


SOURCE_AT_IMPORT = source_digest()


def give_up(error: BaseException) -> None:
    faults.append(f"{type(error).__name__}: {' '.join(str(error).split())[:300]}")
    if len(faults) == 1:
        warn(
            f"The Numba kernels cannot be used ({faults[0]}). The portable code runs in their "
            "place: the same answers, more slowly.",
            RuntimeWarning,
        )
