from collections import Counter
from dataclasses import dataclass

import array_api_strict
import matplotlib
import numpy as np
import pytest
import simulated
from hypothesis import HealthCheck, settings

import arrayclust as ac
from arrayclust.backend import selection
from arrayclust.backend.selection import backend_of
from arrayclust.distance.dissimilarity import Dissimilarity

matplotlib.use("Agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--backend",
        choices=["cupy", "simulated", "strict"],
        help="run every test on this backend, less those about the CPU itself",
    )
    parser.addoption("--slow", action="store_true", help="also run the tests marked as slow")
    parser.addoption(
        "--every-engine", action="store_true", help="run each case on portable and strict arrays"
    )


def pytest_configure(config):
    if config.getoption("backend") == "simulated":
        simulated.install()


def chosen_backend(config):
    return {"simulated": "cupy"}.get(name := config.getoption("backend"), name)


def pytest_collection_modifyitems(config, items):
    def runs_on(backend, item):
        if "engine" in item.fixturenames:
            return item.callspec.params["engine"].startswith(backend)
        return not ("numpy_engine" in item.fixturenames or item.get_closest_marker("cpu"))

    if backend := chosen_backend(config):
        items[:] = [item for item in items if runs_on(backend, item)]
    elif not config.getoption("every_engine"):
        items[:] = taking_turns(items)
    if not config.getoption("slow"):
        for item in items:
            if item.get_closest_marker("slow"):
                item.add_marker(pytest.mark.skip(reason="slow: pass --slow"))


def taking_turns(items):
    """The portable and the strict engine run the same code, so they share a test's cases.

    The first case runs on both. Of the others, every fourth goes to the slow strict arrays.
    """
    seen, kept = Counter(), []
    for item in items:
        engine = item.callspec.params["engine"] if "engine" in item.fixturenames else None
        turn = seen[key := (item.nodeid.partition("[")[0], engine)]
        seen[key] += 1
        is_strict_turn = turn % 4 == 0
        if not turn or {"strict": is_strict_turn, "portable": not is_strict_turn}.get(engine, True):
            kept.append(item)
    return kept


@pytest.fixture(autouse=True)
def selected_backend(request, monkeypatch):
    """As after `set_backend` in a notebook. An `engine` test follows its input instead."""
    backend = chosen_backend(request.config)
    if backend and "engine" not in request.fixturenames:
        if backend == "strict":
            named, strict = selection._named, backend_of(Engine("strict").asarray([0.0]))
            monkeypatch.setattr(selection, "_named", lambda n: strict if n == backend else named(n))
        monkeypatch.setattr(selection, "_lasting", selection._Choice(backend))


@dataclass
class Engine:
    """One way of running the library."""

    name: str

    def asarray(self, values):
        """A read-only array where that is possible, since inputs are never to be changed."""
        values = np.array(values)
        if self.name == "strict":
            return array_api_strict.asarray(values, device=array_api_strict.Device("device1"))
        if self.name.startswith("cupy"):
            import cupy

            return cupy.asarray(values)
        values.flags.writeable = False
        return values

    def place(self, d: Dissimilarity):
        """Move the distances of a frame, which starts out on NumPy, to this engine."""
        d._space = d._space.on(backend_of(self.asarray([0.0])))
        return d


def _engine(name):
    if name.startswith("cupy") and "cupy" not in ac.available_backends():
        pytest.skip("no GPU")
    with ac.use_backend(kernels=name in ("kernels", "cupy-kernels")):
        yield Engine(name)


@pytest.fixture(params=["kernels", "portable", "strict", "cupy", "cupy-kernels"])
def engine(request):
    yield from _engine(request.param)


@pytest.fixture(params=["kernels", "portable"])
def numpy_engine(request):
    """For inputs too large for the strict arrays, which are slow."""
    yield from _engine(request.param)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def figures():
    import matplotlib.pyplot as plt

    yield plt
    plt.close("all")


@pytest.fixture
def calls(monkeypatch):
    """`calls(owner, name)` is a list that grows by what that function returns."""

    def watch(owner, name):
        log, plain = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args: log.append(plain(*args)) or log[-1])
        return log

    return watch
