"""The primitives as Numba kernels: threaded, in vector registers, and equal to `portable`."""

from arrayclust.kernels.cpu.members import nearest_cluster
from arrayclust.kernels.cpu.points import distances, nearest

NAME = "numba"

__all__ = ["NAME", "distances", "nearest", "nearest_cluster"]
