"""What gpu.py asks of other libraries: two peers, and how long the card was busy.

cuhc builds exact trees in float32. flash-kmeans multiplies on tensor cores, and is not exact.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Peer(NamedTuple):
    """`work` is called as the case's own is, on the table as `place` gives it."""

    name: str
    work: Callable[..., Any]
    place: Callable[[np.ndarray], Any] = lambda table: table


def cuhc_tree(method: str) -> Peer:
    def work(x: np.ndarray) -> np.ndarray:
        import cuhc

        return cuhc.linkage(x, method)

    return Peer("cuhc", work)


def flash_lloyd(k: int) -> Peer:
    def place(table: np.ndarray) -> Any:
        import torch

        return torch.from_numpy(table).cuda()

    def work(x: Any, steps: int = 1) -> Any:
        from flash_kmeans import batch_kmeans_Euclid

        # It takes a batch of tables.
        start = x[None, :k].clone()
        found = batch_kmeans_Euclid(x[None], k, max_iters=steps, tol=0.0, init_centroids=start)
        return found[1].cpu()

    return Peer("flash-kmeans", work, place)


def busy_seconds(work: Callable[[], Any]) -> float:
    """The time that the card spends in kernels and transfers during one more run.

    PyTorch's profiler hears of all that the process sends to the card, CuPy's work included.
    """
    import torch

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        work()
    on_card = [e for e in profile.events() if e.device_type == torch.autograd.DeviceType.CUDA]
    if not on_card:
        raise RuntimeError("the profiler saw nothing")
    return sum(event.time_range.elapsed_us() for event in on_card) / 1e6
