"""The primitives as Numba kernels: threaded, in vector registers, and equal to `portable`."""

from arrayclust.kernels import loops
from arrayclust.kernels.cpu.assignment import assign, reassign
from arrayclust.kernels.cpu.columns import column_sums
from arrayclust.kernels.cpu.compiling import kernel, primitive
from arrayclust.kernels.cpu.listed import nearest_listed
from arrayclust.kernels.cpu.lone import nearest_centre
from arrayclust.kernels.cpu.members import nearest_cluster
from arrayclust.kernels.cpu.mixed import mixed_pass
from arrayclust.kernels.cpu.mixture import mixture_pass
from arrayclust.kernels.cpu.neighbours import nearest_several
from arrayclust.kernels.cpu.points import distances, nearest, upper_distances
from arrayclust.kernels.cpu.shortlist import shortlist
from arrayclust.kernels.cpu.stored import join_stored
from arrayclust.kernels.interface import Traits

TRAITS = Traits(
    name="numba",
    is_fused=True,
    fewest_hub_columns=8,
    fewest_columns_for_maxima=500,
    least_tracked_work=0,
)
join_pairs = primitive(kernel(loops.join_pairs))
raise_to_parts = primitive(kernel(loops.raise_to_parts))


def batch_work() -> float:
    return 4e10


def screens_in_half(primitive: str, width: int) -> bool:
    return False
