"""The memory and cores that this process may use.

Containers, Slurm and systemd set limits through Linux's control groups, which the operating
system's own figures do not show. A limit on any group above the process's own binds it too.
"""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

MEMBERSHIP, MOUNT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text()
    return ""


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's group and of those above it, in cgroup version 1 or 2."""
    for line in _text(MEMBERSHIP).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            mount, group = MOUNT / controllers, Path(name.lstrip("/"))
            yield from (mount / folder for folder in (group, *group.parents))


def _fields(group: Path, *files: str) -> list[str]:
    """The words in whichever of these files the group's version has."""
    return [word for file in files for word in _text(group / file).split()]


def host_memory() -> tuple[int, int]:
    """Bytes free and in all."""
    import psutil

    memory = psutil.virtual_memory()
    free, total = memory.available, memory.total
    for group in _groups("memory"):
        limits = [
            int(x) for x in _fields(group, "memory.max", "memory.limit_in_bytes") if x != "max"
        ]
        if limits and limits[0] < memory.total:
            used = sum(map(int, _fields(group, "memory.current", "memory.usage_in_bytes")))
            words = _fields(group, "memory.stat")
            stat = dict(zip(words[::2], words[1::2], strict=True))
            # Cached files count as used, but are given up on demand.
            for kind in ("active_file", "inactive_file"):
                used -= int(stat.get(f"total_{kind}", stat.get(kind, 0)))
            free, total = min(free, limits[0] - max(used, 0)), min(total, limits[0])
    return max(free, 0), total


def usable_cores() -> int:
    """The cores that the process may run on, or fewer under a quota of CPU time."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    for group in _groups("cpu"):
        quota = _fields(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if quota and quota[0].isdigit():
            cores = min(cores, math.ceil(int(quota[0]) / int(quota[1])))
    return cores


def usable_threads() -> int:
    """`NUMBA_NUM_THREADS` if it is set; else the usable cores, but at most `OMP_NUM_THREADS`.

    Dask and joblib set the latter in their workers, which share the cores among themselves.
    """
    return _count_in("NUMBA_NUM_THREADS") or min(
        cores := usable_cores(), _count_in("OMP_NUM_THREADS") or cores
    )


def _count_in(variable: str) -> int:
    """0 if it holds no count. OpenMP's may list one for each level of nesting."""
    first = os.environ.get(variable, "").split(",")[0].strip()
    return int(first) if first.isdecimal() else 0
