"""The package as installed: upgrades, a failing cache or compiler, and the machine's limits."""

import os
import shutil
import subprocess
import sys
import tarfile
import venv
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import arrayclust as ac
from arrayclust.common import machine, progress
from arrayclust.estimators import KMeans
from arrayclust.hierarchy.engine import forecast
from arrayclust.kernels import numba_state
from arrayclust.kernels.cpu import compiling

pytestmark = pytest.mark.cpu

ROOT = Path(__file__).parents[1]


def run(*command, cwd=None, **environment):
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=cwd, env=os.environ | environment
    )
    assert done.returncode == 0, done.stderr
    return done


def test_the_source_distribution_has_the_code_and_none_of_rs_data(tmp_path):
    builders = pytest.importorskip("hatchling.builders.sdist")
    (built,) = builders.SdistBuilder(str(ROOT)).build(directory=str(tmp_path))
    with tarfile.open(built) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    assert {"README.md", "arrayclust/kernels/cuda/sources/walk.cu", "tests/r_cases.py"} <= names
    assert [name for name in names if ".csv" in name or name.endswith(".json")] == []


@pytest.mark.skipif(os.name != "posix", reason="the environment's layout")
@pytest.mark.slow
def test_an_upgrade_reaches_the_kernels(tmp_path):
    source, python = tmp_path / "source", tmp_path / "env/bin/python"
    shutil.copytree(ROOT / "arrayclust", source / "arrayclust", ignore=lambda *_: ["__pycache__"])
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    venv.create(tmp_path / "env", symlinks=True)
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(str(Path(np.__file__).parents[1]))
    code = """
import arrayclust as ac
ac.set_backend("numpy", kernels=True)
print(ac.dist([[0, 0], [1, 2]], "manhattan").condensed()[0])
"""

    def install_and_measure():
        options = ["-U", "--no-deps", "--no-index", "--no-build-isolation", "--no-compile"]
        run(python, "-m", "pip", "install", *options, source)
        return measure()

    def measure():
        done = run(python, "-c", code, cwd=tmp_path, NUMBA_CACHE_DIR="")
        return done.stdout, done.stderr.count("is compiling")

    assert (install_and_measure(), measure()) == (("3.0\n", 1), ("3.0\n", 0))
    assert list(packages.glob("arrayclust/**/*.nbc"))
    # The kernel's own file stays as it is.
    helper = source / "arrayclust/kernels/cpu/measures.py"
    before, formula, after = helper.read_text("utf-8").partition("def _manhattan(")
    helper.write_text(before + formula + after.replace("return total", "return total * 2.0", 1))
    assert install_and_measure() == ("6.0\n", 1)


def add_one(x):
    x[0] += 1


@pytest.mark.parametrize("damaged", ["*.nbi", "*.nbc"])
def test_a_damaged_cache_is_mended_and_an_unwritable_one_passed_over(
    tmp_path, monkeypatch, damaged
):
    def disk_full(*args):
        raise OSError("No space left on device")

    def hits():
        compiling.kernel(add_one)(x)
        return len(compiled[-1].stats.cache_hits)

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    x, compiled, njit = np.zeros(1), [], compiling.numba.njit
    monkeypatch.setattr(
        "numba.njit",
        lambda *args, **options: compiled.append(njit(*args, **options)) or compiled[-1],
    )
    with monkeypatch.context() as patch:
        patch.setattr("os.replace", disk_full)
        assert hits() == 0
    assert (hits(), hits()) == (0, 1)
    next(tmp_path.rglob(damaged)).write_bytes(b"")
    assert (hits(), hits(), x[0]) == (0, 1, 5)


def test_a_users_own_numba_code_compiles_unannounced(caplog, monkeypatch):
    monkeypatch.setattr(compiling.announcer, "has_spoken", False)
    exec("def generated(x): return x + 1", names := {})
    assert compiling.numba.njit(names["generated"])(1) == 2
    assert not caplog.records


@pytest.mark.slow
def test_without_the_compiler_the_portable_code_runs():
    code = """
import numpy as np, arrayclust as ac
x = np.random.default_rng(0).normal(size=(3000, 3))
print([ac.hclust(x, "ward").run.kernels for _ in range(2)], ac.hclust(x, "ward").heights[-1])
"""
    done = run(sys.executable, "-c", code, NUMBA_DISABLE_JIT="1")
    top = ac.hclust(np.random.default_rng(0).normal(size=(3000, 3)), "ward").heights[-1]
    assert done.stdout == f"['portable', 'portable'] {top}\n"
    assert done.stderr.count("kernels cannot be used (ImportError: NUMBA_DISABLE_JIT") == 1


@pytest.mark.parametrize(
    ("name", "method", "calls"),
    [
        ("points._nearest", "ward", 0),
        ("lone._nearest_centre", "centroid", 5),
        ("stored._join", "average", 2),
        ("near_clusters._search_near", "complete", 2),
        *(("members._fold", "average", calls) for calls in (0, 3, 4)),
        ("members._fold_few", "complete", 0),
        ("boxes._fill_leaves", "average", 2),
    ],
)
def test_a_kernel_may_fail_in_mid_run(rng, monkeypatch, name, method, calls):
    x = rng.normal(size=(2600 if "boxes" in name or "near_" in name else 300, 2))
    module, kernel = f"arrayclust.kernels.cpu.{name}".rsplit(".", 1)
    sound, made = getattr(sys.modules[module], kernel), count()
    # Numba cannot type this object.
    broken = compiling.kernel(add_one)
    monkeypatch.setattr(
        f"{module}.{kernel}", lambda *args: sound(*args) if next(made) < calls else broken(object())
    )
    with ac.use_backend(kernels=True):
        try:
            with pytest.warns(RuntimeWarning, match=r"cannot be used \(TypingError") as caught:
                tree = ac.hclust(x, method)
        finally:
            numba_state.faults.clear()
    assert len(caught) == 1
    with ac.use_backend(kernels=False):
        assert_allclose(tree.linkage, ac.hclust(x, method).linkage, rtol=1e-12)


GIB = 2**30


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/slurm/job/step\n",
            {
                "slurm/job/step/memory.max": "max",
                "slurm/job/step/cpu.max": "max 100000",
                "slurm/job/memory.max": GIB,
                "slurm/job/memory.current": GIB // 2,
                "slurm/job/memory.stat": f"anon 5\nactive_file 0\ninactive_file {GIB // 4}",
                "slurm/cpu.max": "250000 100000",
            },
        ),
        (
            "4:memory:/job/step\n2:cpu,cpuacct:/docker/unseen\n1:name=systemd:/\n0::/\n",
            {
                "memory/job/step/memory.limit_in_bytes": 2**63 - 4096,
                "memory/job/memory.limit_in_bytes": GIB,
                "memory/job/memory.usage_in_bytes": GIB // 2,
                "memory/job/memory.stat": f"inactive_file 0\ntotal_inactive_file {GIB // 4}",
                "cpu,cpuacct/cpu.cfs_quota_us": 250000,
                "cpu,cpuacct/cpu.cfs_period_us": 100000,
            },
        ),
    ],
    ids=["version 2", "version 1"],
)
def test_limits_on_any_enclosing_cgroup_count(tmp_path, monkeypatch, membership, files):
    for name, text in {**files, "own": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}".rstrip() + "\n")
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "own")
    monkeypatch.setattr(machine, "MOUNT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert (machine.host_memory(), machine.usable_cores()) == ((3 * GIB // 4, GIB), 3)
    with pytest.raises(MemoryError, match=r"only 0\.8 GiB"):
        ac.dist(np.arange(11_000)).square()


def test_limits_are_checked_before_the_work(rng, monkeypatch):
    x = rng.normal(size=(40_000, 2))
    with pytest.raises(ValueError, match="limited to 5,000"):
        ac.mclust(x, 20_000)
    with pytest.raises(ValueError, match="limited to 5,000 rows"):
        ac.linkage(x[:6000], metric=lambda u, v: 1 / 0, optimal_ordering=True)
    with pytest.raises(MemoryError, match="Reading the table"):
        ac.hclust(np.broadcast_to(np.float32(1), (10**9, 10**3)))
    monkeypatch.setattr("arrayclust.backend.memory.host_memory", lambda: (GIB // 10, GIB))
    for size, what in ((2500, "first start"), (1000, "probabilities")):
        with pytest.raises(MemoryError, match=what):
            ac.mclust(x, size, models="EII")


class Clock:
    """Each reading is `step` seconds after the last."""

    def __init__(self, step):
        self.monotonic = self.perf_counter = count(0.0, step).__next__


@pytest.mark.parametrize(
    ("title", "call"),
    [
        ("hclust", lambda x: ac.hclust(np.arange(200)[:, None] ** 2, "ward")),
        ("silhouette", lambda x: ac.silhouette(x, x[:, 0] > 0)),
        ("kmeans", lambda x: ac.kmeans(x[:200], 9, progress=False)),
        ("kmeans", lambda x: KMeans().fit(x[:200])),
        ("mclust", lambda x: ac.mclust(x[:200], 2, models="EII")),
        ("distances", lambda x: ac.linkage(x[:200], metric="braycurtis")),
    ],
)
def test_a_run_of_hours_says_so_early(rng, monkeypatch, title, call):
    monkeypatch.setattr(progress, "time", clock := Clock(1000))
    with pytest.raises(
        RuntimeWarning, match=rf"{title} will take about [\d.]+ (hours|days).*\. \w"
    ):
        call(rng.normal(size=(4000, 2)))
    assert clock.monotonic() <= 20 * 1000


def test_the_estimate_is_given_once_and_not_for_a_pause(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(progress, "time", type("Time", (), {"monotonic": lambda: now[0]}))

    def job(seconds):
        with progress.progress_bar("job", 1000, False) as advance:
            for each in seconds:
                now[0] += each
                advance(1)

    job([60, 60, *[3] * 500, 9000, *[3] * 497])
    with pytest.warns(RuntimeWarning, match="job will take about 2.8 hours") as caught:
        job([10] * 1000)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    "call",
    [
        lambda x: ac.hclust(x, "average"),
        lambda x: ac.hclust(np.tile(x, 30), "centroid"),
        lambda x: ac.kmeans(x, 100_000),
        lambda x: ac.elbow(x, [100_000]),
        lambda x: ac.mclust(x, 4000),
        lambda x: ac.mclust(x, 100, n_init=1000),
    ],
)
def test_a_job_of_hours_says_so_before_it_begins(rng, monkeypatch, call):
    monkeypatch.setattr(forecast, "time", Clock(0.9))
    monkeypatch.setattr(progress, "time", Clock(0))
    monkeypatch.setattr("arrayclust.mixture.inputs.limits.usable_cores", lambda: 1)
    with pytest.raises(RuntimeWarning, match=r"will take about [\d.]+ (hours|days)"):
        call(rng.normal(size=(600_000, 2)))


@pytest.mark.parametrize(("power", "every_pair"), [(2, True), (2, False), (1.5, False)])
def test_trials_on_samples_give_a_trees_time(monkeypatch, power, every_pair):
    def tree_of(rows):
        # The first trial has to compile.
        now.append(now[-1] + 0.02 * (rows / 3000) ** power + 9 * (len(now) == 1))
        return every_pair

    now = [0.0]
    monkeypatch.setattr(forecast, "time", type("Time", (), {"perf_counter": lambda: now[-1]}))
    expected = 0.02 * (10**8 / 3000) ** power
    assert forecast.by_samples(10**8, tree_of) == pytest.approx(expected)
    assert now[-1] < 9 + 5
