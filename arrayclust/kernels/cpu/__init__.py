"""The primitives as Numba kernels: threaded, in vector registers, and equal to `portable`."""

from arrayclust.kernels.cpu.assignment import assign
from arrayclust.kernels.cpu.members import nearest_cluster
from arrayclust.kernels.cpu.mixture import mixture_pass
from arrayclust.kernels.cpu.points import distances, nearest

NAME = "numba"

__all__ = ["NAME", "assign", "distances", "mixture_pass", "nearest", "nearest_cluster"]
