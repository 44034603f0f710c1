"""How the library behaves as a guest in a process: imports, threads, signals and the terminal."""

import ast
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

import arrayclust as ac
from arrayclust import estimators

pytestmark = pytest.mark.cpu

LAYERS = [
    ["common"],
    ["backend"],
    ["numerics", "results"],
    ["table", "kernels"],
    ["distance"],
    ["hierarchy", "partition", "projection"],
    ["mixture"],
    ["diagnostics"],
    ["timing", "interop"],
    ["plots", "estimators"],
]
posix = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and signals")


def run(code):
    prelude = "import sys, os, numpy as np, arrayclust as ac\n"
    done = subprocess.run([sys.executable, "-c", prelude + code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


ROOT = Path(ac.__file__).parent
MODULES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


def imported(text):
    """The modules of the package that this source imports, in any form and at any depth."""
    found = set()
    for node in ast.walk(module := ast.parse(text)):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
            names = [name if name in MODULES else node.module for name in names]
        elif isinstance(node, ast.Name | ast.Attribute):
            assert ast.unparse(node).split(".")[-1] not in ("import_module", "__import__")
        # A result's plot method is the only way up, and only when it is called.
        deferred = node not in module.body
        found |= {n for n in names if not (deferred and n.startswith("arrayclust.plots."))}
    return found & set(MODULES)


def test_imports_point_down_the_layers_and_make_no_cycle():
    forms = "import arrayclust.table.labels\ndef f():\n from arrayclust import mixture, Tree"
    assert imported(forms) == {
        "arrayclust.table.labels",
        "arrayclust.mixture",
        "arrayclust",
    }
    level = {name: i for i, names in enumerate(LAYERS) for name in names}
    graph = {name: imported(path.read_text("utf-8")) - {name} for name, path in MODULES.items()}
    for name, used in graph.items():
        if (own := name.partition(".")[2].partition(".")[0]) in ("", "__main__"):
            continue
        for package in (other.partition(".")[2].partition(".")[0] for other in used):
            assert package == own or level.get(package, 99) < level[own], (name, package)
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)


def test_no_two_classes_or_constants_share_a_name():
    homes = {}
    for name, path in MODULES.items():
        # An estimator has scikit-learn's name, which is also that of the function's result.
        if ".estimators" in name:
            continue
        for node in ast.parse(path.read_text("utf-8")).body:
            defined = [node.name] if isinstance(node, ast.ClassDef) else []
            for target in getattr(node, "targets", []):
                parts = (part.id for part in ast.walk(target) if isinstance(part, ast.Name))
                defined += [part for part in parts if part.isupper() and part[0] != "_"]
            for each in defined:
                homes.setdefault(each, []).append(name)
    # Each set of kernels has its TRAITS, as the interface demands.
    assert [name for name, found in homes.items() if len(found) > 1] == ["TRAITS"]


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


def test_no_code_changes_the_warning_filters():
    banned = {"catch_warnings", "filterwarnings", "simplefilter", "resetwarnings", "showwarning"}
    for name, path in MODULES.items():
        assert not banned & set(re.findall(r"\w+", path.read_text("utf-8"))), name


def test_our_own_words_print_on_any_console():
    # Windows' consoles and pipes often lack all signs beyond ASCII.
    for name, path in MODULES.items():
        # Pictures have their own fonts, and the patterns for users' text are never printed.
        if ".plots." in name or name.endswith(".text_columns"):
            continue
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        texts = [str(n.value) for n in nodes if isinstance(n, ast.Constant) and n not in docstrings]
        assert [text for text in texts if not text.isascii()] == [], name


def test_a_warning_points_at_the_callers_line_from_any_thread(rng):
    x = rng.normal(size=(300, 2))
    calls = [lambda: ac.kmeans(x, 9, max_iter=1), lambda: estimators.KMeans(9, max_iter=1).fit(x)]
    with pytest.warns(UserWarning, match="not converged") as caught, ThreadPoolExecutor(1) as pool:
        list(pool.map(lambda call: call(), calls))
    assert [each.category.__name__ for each in caught] == ["UserWarning", "ConvergenceWarning"]
    assert {each.filename for each in caught} == {__file__}


def test_a_thread_may_outlive_the_main_one():
    code = """
import threading
def late():
    threading.main_thread().join()
    x = np.random.default_rng(0).random((20_000, 4))
    print(ac.hclust(x, "ward").n, ac.precomputed(np.ones(3000 * 2999 // 2)).n)
threading.Thread(target=late).start()
"""
    assert run(code) == "20000 3000"


def test_what_is_missing_or_unsupported_is_named_with_its_cure():
    code = """
class Absent:
    def find_spec(name, *rest):
        if name in ("sklearn", "cupy"):
            raise ModuleNotFoundError(name, name=name)
sys.meta_path.insert(0, Absent)
os.environ["DASK_ARRAY__QUERY_PLANNING"] = "True"
import dask.array as da
class OnGpu:
    __cuda_array_interface__ = {}
calls = [lambda: __import__("arrayclust.estimators"), lambda: ac.hclust(OnGpu())]
for call in [*calls, lambda: ac.kmeans(da.ones((9, 2), chunks=3), 1)]:
    try:
        call()
    except (ImportError, TypeError) as error:
        print(error)
"""
    cures = ["pip install scikit-learn", "cuda12 or cuda13", "'array.query-planning' off"]
    for cure, message in zip(cures, run(code).splitlines(), strict=True):
        assert cure in message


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
@pytest.mark.slow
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
    monkeypatch.setattr("arrayclust.common.progress.QUIET_SECONDS", 0 if is_long else 1e6)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: place == "terminal")
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", sys)
    ac.hclust(rng.normal(size=(50, 2)), "single", progress=progress)
    printed = capsys.readouterr().err
    assert ("hclust" in printed) == shown
    assert "100%" in printed or not progress
