"""benchmarks/gpu.py gets few chances on a GPU, so all that can be tried without one is."""

import importlib.util
import sys
from pathlib import Path

import psutil
import pytest
from emulation import on_device

import arrayclust as ac
from arrayclust.timing.agreement import parts_of, same

pytestmark = pytest.mark.cpu

spec = importlib.util.spec_from_file_location(
    "gpu", Path(__file__).parents[1] / "benchmarks/gpu.py"
)
gpu = importlib.util.module_from_spec(spec)
spec.loader.exec_module(gpu)


@pytest.mark.parametrize("title", [title for title in gpu.CASES if "mixture" not in title])
def test_cuda_case_equals_numpy(emulator, title):
    work, make, *_ = gpu.CASES[title]
    found = parts_of(work(on_device(make(150))))
    assert emulator.launches
    with ac.use_backend(kernels=False):
        assert same(parts_of(work(make(150))), found)


def test_a_part_that_overruns_is_stopped_with_its_workers():
    child = "[sys.executable, '-c', 'import time; time.sleep(99)']"
    code = f"import subprocess, sys; p = subprocess.Popen({child}); print(p.pid); p.wait()"
    passed, text = gpu.run(["-c", code], 3)
    worker, *ending = text.split()
    assert (passed, ending) == (False, ["out", "of", "time"])
    left = [process for process in psutil.process_iter() if process.pid == int(worker)]
    assert all(p.status() == psutil.STATUS_ZOMBIE for p in psutil.wait_procs(left, 1)[1])


@pytest.mark.parametrize(
    ("last", "status"), [((True, "2 s | yes"), 0), ((True, "2 s | NO"), 1), ((False, ""), 1)]
)
def test_the_report_fails_with_any_part(monkeypatch, tmp_path, last, status):
    parts = iter([(True, "9 passed"), *[(True, "1 s | yes")] * (len(gpu.CASES) - 1), last])
    monkeypatch.setattr(gpu, "run", lambda *_: next(parts))
    monkeypatch.setattr(sys, "argv", ["gpu", "--backend", "numpy", "--out", str(tmp_path / "out")])
    assert gpu.main() == status
    text = (tmp_path / "out").read_text()
    assert text.startswith("# No GPU")
    assert all(words in text for words in ("9 passed", *gpu.CASES))
