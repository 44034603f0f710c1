"""The definition of each primitive, in the Array API."""

from arrayclust.kernels import loops
from arrayclust.kernels.interface import Traits
from arrayclust.kernels.portable.assignment import assign, reassign
from arrayclust.kernels.portable.columns import column_sums
from arrayclust.kernels.portable.mixed import mixed_pass
from arrayclust.kernels.portable.mixture import mixture_pass
from arrayclust.kernels.portable.neighbours import nearest_several
from arrayclust.kernels.portable.search import (
    distances,
    nearest,
    nearest_centre,
    nearest_cluster,
    nearest_listed,
    shortlist,
    upper_distances,
)
from arrayclust.kernels.portable.stored import join_stored

TRAITS = Traits(name="portable", is_fused=False, boxes_clusters=False, fewest_stored_rows=1)
join_pairs = loops.interpreted(loops.join_pairs)
raise_to_parts = loops.interpreted(loops.raise_to_parts)


def batch_work() -> float:
    return 1e9


def screens_in_half(primitive: str, width: int) -> bool:
    return False
