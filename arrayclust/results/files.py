"""`save` and `load`."""

import json
import os
import secrets
import shutil
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from arrayclust.results import version_1, version_2, version_3, version_4, version_5
from arrayclust.results.records import KINDS, Record
from arrayclust.results.values import decode, encode

FORMAT_VERSION = 6


def save(kind: str, record: Record, path: str | os.PathLike[str]) -> None:
    """Write to exactly this path. A file already there is replaced only by a complete one."""
    arrays: list[np.ndarray] = []
    text = json.dumps(encode([kind, record], arrays))
    entries: dict[str, Any] = {
        **{f"array_{at}": array for at, array in enumerate(arrays)},
        "arrayclust_format": FORMAT_VERSION,
        "result": np.frombuffer(text.encode(), np.uint8),
    }
    # Rebuild the result first, so that an unreadable file never replaces a good one.
    _built(FORMAT_VERSION, entries)
    target = Path(path).expanduser().resolve()
    if target.is_dir():
        raise IsADirectoryError(f"Cannot save to {path}: it is a folder. Name a file.")
    if not target.parent.is_dir():
        raise FileNotFoundError(
            f"Cannot save to {path}: the folder {target.parent} does not exist."
        )
    partial = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with partial.open("xb") as file:
            if target.is_file():
                shutil.copymode(target, partial)
            np.savez(file, **entries)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> Any:
    """Open a result that its `save` method wrote, in this version or an earlier one.

    Parameters
    ----------
    path : str or path
        The file.

    Returns
    -------
    Tree, Mixture, KMeans, PCA or another result
        Of the class that was saved, with NumPy arrays throughout.

    Raises
    ------
    ValueError
        If the file is damaged, was not saved by arrayclust, or has a newer format.

    Examples
    --------
    >>> ac.hclust([[0], [1], [5]]).save("tree.npz")
    >>> ac.load("tree.npz").predict([[6]], k=2).tolist()
    [1]
    """
    foreign = f"{path} is not a result saved by arrayclust"
    with Path(path).expanduser().open("rb") as file:
        if file.read(2) != b"PK":
            raise ValueError(f"{foreign}: it is not an .npz file.")
        file.seek(0)
        try:
            with np.load(file, allow_pickle=False) as entries:
                version = int(entries["arrayclust_format"]) if "arrayclust_format" in entries else 0
                if 1 <= version <= FORMAT_VERSION:
                    # NumPy can stop short of a member's end, where its checksum is tested.
                    if flawed := entries.zip.testzip():
                        raise zipfile.BadZipFile(f"wrong checksum for {flawed}")
                    return _built(version, entries)
        except _DAMAGE as error:
            raise ValueError(
                f"{path} is damaged or cut short, or needs a later arrayclust ({error!r})."
            ) from None
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this arrayclust reads up to "
            f"{FORMAT_VERSION}. Upgrade arrayclust."
        )
    raise ValueError(f"{foreign}, or is damaged.")


def _built(version: int, entries: Mapping[str, Any]) -> Any:
    stored = decode(json.loads(entries["result"].tobytes()), entries)
    kind, record = version_1.upgraded(stored) if version == 1 else stored
    if version < 3:
        kind, record = version_2.upgraded(kind, record)
    if version < 4:
        kind, record = version_3.upgraded(kind, record)
    if version < 5:
        kind, record = version_4.upgraded(kind, record)
    if version < 6:
        kind, record = version_5.upgraded(kind, record)
    return KINDS[kind]._from_record(record)


# What zipfile, NumPy and json raise on bytes that are not as they were written.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, SyntaxError),
    *(ValueError, LookupError, TypeError, AttributeError),
)
