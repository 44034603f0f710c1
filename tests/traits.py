"""Forcing a path on a small input, by changing what the sets of kernels declare."""

from dataclasses import replace

import arrayclust as ac
from arrayclust.kernels import cpu, portable


def set_traits(monkeypatch, **changes):
    sets = [cpu, portable]
    if "cupy" in ac.available_backends():
        from arrayclust.kernels import cuda

        sets.append(cuda)
    for kernels in sets:
        monkeypatch.setattr(kernels, "TRAITS", replace(kernels.TRAITS, **changes))
