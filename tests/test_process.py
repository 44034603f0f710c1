"""How the library behaves as a guest in a process: imports, threads, signals and the terminal."""

import ast
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

import arrayclust as ac

pytestmark = pytest.mark.cpu

LAYERS = [
    ["backend"],
    ["table", "kernels"],
    ["distance"],
    ["hierarchy", "partition", "projection", "diagnostics"],
    ["mixture"],
    ["timing", "interop", "saving"],
    ["plots", "estimators"],
]
posix = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and signals")


def run(code):
    prelude = "import sys, os, numpy as np, arrayclust as ac\n"
    done = subprocess.run([sys.executable, "-c", prelude + code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_imports_point_down_the_layers():
    level = {name: i for i, names in enumerate(LAYERS) for name in names}
    root = Path(ac.__file__).parent
    for path in root.glob("*/**/*.py"):
        own, module = path.relative_to(root).parts[0], ast.parse(path.read_text())
        for node in ast.walk(module):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("arrayclust."):
                used = node.module.split(".")[1]
                # A result's plot and save methods are the only ways up, and only when called.
                deferred = used in ("plots", "saving") and node not in module.body
                assert used == own or level[used] < level[own] or deferred, (path, used)


def test_a_small_table_loads_no_compiler():
    code = """
for method in ("single", "average", "ward", "centroid"):
    ac.hclust(np.random.default_rng(0).random((300, 50)), method).cophenetic_correlation()
print(sorted({"numba", "matplotlib", "scipy", "pandas", "sklearn", "dask"} & set(sys.modules)))
"""
    assert run(code) == "[]"


def test_calls_from_several_threads(rng):
    x = rng.normal(size=(3000, 4))
    with ThreadPoolExecutor(3) as pool:
        trees = list(pool.map(lambda _: ac.hclust(x, "average"), range(3)))
    assert_array_equal(trees[0].linkage, trees[1].linkage)
    assert_array_equal(trees[0].linkage, trees[2].linkage)


@posix
def test_a_forked_child_can_use_the_kernels():
    code = """
x = np.random.default_rng(0).random((3000, 4))
top = ac.hclust(x, "ward").heights[-1]
if not (child := os.fork()):
    os._exit(7 if ac.hclust(x, "ward").heights[-1] == top else 1)
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""
    assert run(code) == "7"


@posix
def test_ctrl_c_ends_a_run_that_would_take_hours():
    code = """
import signal, numpy as np, arrayclust as ac
signal.signal(signal.SIGINT, signal.default_int_handler)
x = np.random.default_rng(0).random((400_000, 40))
ac.hclust(x[:2000], "average")
d = ac.dist(x)
print("ready", flush=True)
ac.hclust(d, "average")
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as child:
        try:
            assert child.stdout.readline() == "ready\n"
            time.sleep(3)
            child.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()


@pytest.mark.parametrize(
    ("progress", "place", "is_long", "shown"),
    [
        (True, "pipe", False, True),
        (None, "pipe", True, False),
        (None, "terminal", False, False),
        (None, "terminal", True, True),
        (None, "notebook", True, True),
        (False, "terminal", True, False),
    ],
)
def test_when_the_bar_shows(rng, capsys, monkeypatch, progress, place, is_long, shown):
    monkeypatch.setattr("arrayclust.backend.progress.QUIET_SECONDS", 0 if is_long else 1e6)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: place == "terminal")
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", sys)
    ac.hclust(rng.normal(size=(50, 2)), "single", progress=progress)
    printed = capsys.readouterr().err
    assert ("hclust" in printed) == shown
    assert "100%" in printed or not progress
