"""The definition of each primitive, in the Array API."""

from arrayclust.kernels.portable.assignment import assign
from arrayclust.kernels.portable.mixture import mixture_pass
from arrayclust.kernels.portable.search import distances, nearest, nearest_cluster

NAME = "portable"

__all__ = ["NAME", "assign", "distances", "mixture_pass", "nearest", "nearest_cluster"]
