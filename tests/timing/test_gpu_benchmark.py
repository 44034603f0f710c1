"""benchmarks/gpu.py gets few chances on a GPU, so all that can be tried without one is."""

import importlib.util
import sys
from pathlib import Path

import gpu_checks
import gpu_timings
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
        assert out.read_text().count("a line") == len(parts)
        parts.append(next(word for word in ("--check", "--case", "pytest") if word in arguments))
        say("a line")
        return parts[-1] != failing

    monkeypatch.setattr(script, "run", run)
    monkeypatch.setattr(sys, "argv", ["gpu", "--backend", "numpy", "--out", str(out)])
    assert script.main() == bool(failing)
    assert parts == ["--check", *["--case"] * len(script.CASES), "pytest"]
    assert out.read_text().startswith("# No GPU")


def test_a_missing_package_skips_only_its_case(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    assert script.time_one("Gower and average linkage", "numpy", 50)
    assert "skipped: needs pandas" in capsys.readouterr().out


@pytest.mark.parametrize("title", ["Average linkage", "Silhouette"])
def test_a_wrong_answer_is_noticed(title):
    case = gpu_timings.CASES[title]
    table = case.make(200, case.columns)
    result = case.work(table)
    assert case.check(result, table)
    table[:, 0] *= 1.001
    assert not case.check(result, table)


def test_a_check_that_differs_says_so(monkeypatch):
    answers = iter([ac.scale([1, 2, 3]), ac.scale([1, 2, 4])])
    monkeypatch.setitem(gpu_checks.CHECKS, "scale", (lambda _: next(answers), 1))
    assert script.checked("numpy", "scale") == "- scale: DIFFERS"
