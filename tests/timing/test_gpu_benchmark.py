"""benchmarks/gpu.py gets few chances on a GPU, so all that can be tried without one is."""

import importlib.util
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import gpu_checks
import gpu_timings
import numpy as np
import psutil
import pytest

import arrayclust as ac

pytestmark = pytest.mark.cpu

# By path, since the tests have a package of the same name.
spec = importlib.util.spec_from_file_location(
    "script", Path(gpu_checks.__file__).with_name("gpu.py")
)
script = importlib.util.module_from_spec(spec)
spec.loader.exec_module(script)


@pytest.mark.slow
def test_a_part_that_overruns_is_stopped_with_its_workers():
    child = "[sys.executable, '-c', 'import time; time.sleep(99)']"
    code = f"import subprocess, sys; p = subprocess.Popen({child}); print(p.pid); p.wait()"
    lines = []
    assert not script.run(["-c", code], 3, lines.append)
    assert lines[1:] == ["out of time"]
    left = [process for process in psutil.process_iter() if process.pid == int(lines[0])]
    assert all(p.status() == psutil.STATUS_ZOMBIE for p in psutil.wait_procs(left, 1)[1])


@pytest.mark.parametrize("failing", [None, "--check", "--case", "pytest"])
def test_the_report_is_written_as_it_goes_and_fails_with_any_part(monkeypatch, tmp_path, failing):
    out, parts = tmp_path / "out", []

    def run(arguments, seconds, say):
        assert out.read_text("utf-8").count("a line") == len(parts)
        parts.append(next(word for word in ("--check", "--case", "pytest") if word in arguments))
        say("a line")
        return parts[-1] != failing

    monkeypatch.setattr(script, "run", run)
    monkeypatch.setattr(sys, "argv", ["gpu", "--backend", "numpy", "--out", str(out)])
    assert script.main() == bool(failing)
    assert parts == ["--check", *["--case"] * len(script.TITLES), "pytest"]
    assert out.read_text("utf-8").startswith("# No GPU")


def test_a_missing_package_skips_only_its_case(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    assert script.time_one("Gower and average linkage", "numpy", 50)
    assert "skipped: needs pandas" in capsys.readouterr().out


@pytest.mark.parametrize("title", ["Average linkage", "Ward", "Silhouette"])
def test_a_wrong_answer_is_noticed(title):
    case = gpu_timings.CASES[title]
    table = case.make(200, case.columns)
    result = case.work(table)
    assert case.check(result, table)
    table[:, 0] *= 1.001
    assert not case.check(result, table)


def cells_of(title, rows):
    row = gpu_timings.table_row(title, "numpy", rows)
    return dict(zip(gpu_timings.COLUMNS, row[2:-2].split(" | "), strict=True))


def profiler_that_sees(events):
    profile = nullcontext(SimpleNamespace(events=lambda: events))
    return SimpleNamespace(
        Tensor=type("Tensor", (), {}),
        profiler=SimpleNamespace(
            profile=lambda activities: profile, ProfilerActivity=SimpleNamespace(CUDA="card")
        ),
        autograd=SimpleNamespace(DeviceType=SimpleNamespace(CUDA="card")),
    )


def test_a_row_has_the_peer_and_the_time_that_the_card_was_busy(monkeypatch):
    asked, span = [], SimpleNamespace(elapsed_us=lambda: 1500)
    events = [SimpleNamespace(device_type=on, time_range=span) for on in ("card", "host", "card")]
    cuhc = SimpleNamespace(linkage=lambda x, method: asked.append((x.shape, x.dtype, method)))
    monkeypatch.setitem(sys.modules, "cuhc", cuhc)
    monkeypatch.setitem(sys.modules, "torch", profiler_that_sees(events))
    cells = cells_of("Single linkage, 20,000 rows", 50)
    assert cells["Card busy"] == "0.003 s"
    assert float(cells["Peer"].removeprefix("cuhc, ").removesuffix(" s")) >= 0
    assert set(asked) == {((50, 32), np.dtype("float32"), "single")}


def test_a_missing_or_failing_library_costs_only_its_cell(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setitem(sys.modules, "cuhc", SimpleNamespace(linkage=lambda *_: 1 / 0))
    cells = cells_of("Ward, 20,000 rows", 50)
    assert (cells["Card busy"], cells["Answer"]) == ("needs torch", "agrees")
    assert cells["Peer"].startswith("cuhc, failed with ZeroDivisionError")


def test_a_step_is_timed_without_the_rest_of_its_call():
    case = gpu_timings.CASES["One K-means step, 1,024 centres"]
    seconds = gpu_timings.of_whole_or_step(case, lambda run: run(), lambda steps=1: 7 + 2 * steps)
    assert seconds == 2


def test_a_first_call_is_made_in_a_new_process_and_checked():
    cells = cells_of("A first Ward call", 50)
    assert (cells["Table"], cells["Answer"]) == ("50 x 32", "spot-checked")


def test_a_check_that_differs_says_so(monkeypatch):
    answers = iter([ac.scale([1, 2, 3]), ac.scale([1, 2, 4])])
    monkeypatch.setitem(gpu_checks.CHECKS, "scale", (lambda _: next(answers), 1))
    assert script.checked("numpy", "scale") == "- scale: DIFFERS"
