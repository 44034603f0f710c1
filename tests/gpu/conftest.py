import pytest
import simulated
from traits import set_traits

import arrayclust as ac
from arrayclust.backend import gpu
from arrayclust.hierarchy.engine import plan


@pytest.fixture(autouse=True)
def cupy(request):
    if request.config.getoption("backend") in ("cupy", "simulated"):
        # Asked for, so its absence must fail and not skip.
        gpu.require_gpu()
    elif "cupy" not in ac.available_backends():
        pytest.skip("no GPU")
    import cupy

    return cupy


@pytest.fixture
def cuda(cupy):
    from arrayclust.kernels import cuda

    return cuda


@pytest.fixture
def device(request, monkeypatch):
    """The simulated device, with its counts at zero. Its settings are put back afterwards."""
    if request.config.getoption("backend") != "simulated":
        pytest.skip("only on the simulated device")
    for name, fresh in vars(simulated.Device()).items():
        monkeypatch.setattr(simulated.device, name, fresh)
    return simulated.device


@pytest.fixture
def card(monkeypatch):
    """Call it with a card's multiprocessors and float64 ratio, to have work planned for that."""
    return lambda *known: monkeypatch.setattr(gpu, "_card", lambda _: gpu.Card(*known))


@pytest.fixture
def launched(cuda, monkeypatch):
    """The names of our kernels as they are launched. Their trials have tests of their own."""
    from arrayclust.kernels.cuda import launcher

    names, compiled = [], launcher._compiled

    def noted(device, kernel):
        names.append(kernel.function)
        return compiled(device, kernel)

    monkeypatch.setattr(launcher, "_compiled", noted)
    monkeypatch.setattr(cuda, "faults", dict.fromkeys(cuda.FUSED_TRIALS))
    return names


@pytest.fixture
def leaving_at(monkeypatch):
    """Call it with the clusters at which a schedule moves to the host, and the cells for books."""

    def set_limits(clusters, cells):
        monkeypatch.setattr(plan, "MOST_HOST_CLUSTERS", clusters)
        monkeypatch.setattr(plan, "MOST_SENT_CELLS", cells)

    return set_limits


@pytest.fixture
def boxed(leaving_at, monkeypatch):
    """Small tables go as large ones do: with boxes, some clusters stored, and a late move."""
    leaving_at(60, 200)
    set_traits(monkeypatch, fewest_boxed_rows=0, most_opened=2, fewest_stored_rows=8)
    monkeypatch.setattr("arrayclust.hierarchy.engine.row_order.share_opened", lambda *_: 0.05)
