import json
import subprocess
import sys
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import arrayclust as ac

BACKENDS = ac.available_backends()


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (ac.hclust, ["ward"]),
        (ac.mclust, [2]),
        (ac.kmeans, [2]),
        (ac.pca, []),
        (ac.scale, []),
        (ac.elbow, [[1, 2]]),
        (ac.dominant_variables, []),
        (ac.silhouette, [[0, 1] * 20]),
        (ac.profile, [[0, 1] * 20]),
        (lambda x: ac.dist(x).condensed(), []),
        (lambda x: ac.hclust(x).cophenetic_correlation(), []),
    ],
)
@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_every_function_can_be_compared(rng, function, args, form):
    comparison = ac.compare_backends(function, form(rng.normal(size=(40, 2))), *args, repeats=1)
    assert [(t.backend, t.rows, t.agrees) for t in comparison] == [(b, 40, True) for b in BACKENDS]
    assert comparison[0].speedup == 1


def test_compile_time_is_apart_and_a_different_answer_shows(monkeypatch):
    clock, answers = iter([0, 9, 0, 2, 0, 4, 0, 1, 0, 1, 0, 0.5]), count()
    monkeypatch.setattr(
        "arrayclust.timing.comparison.time", type("Clock", (), {"perf_counter": clock.__next__})
    )
    slow, quick = ac.compare_backends(
        lambda _: next(answers), [[1]], backends=["numpy"] * 2, repeats=2
    )
    assert slow[2:] == (2, 7, 0, 1, True)
    assert quick[2:] == (0.5, 0.5, 0, 4, False)


def test_growing_sizes_as_a_table_and_a_plot(engine, rng, figures):
    x = engine.asarray(rng.normal(size=(60, 2)))
    comparison = ac.compare_backends(
        ac.hclust, x, method="single", sizes=[20, 60], backends="numpy"
    )
    assert comparison.to_frame()["rows"].tolist() == [20, 60]
    assert list(comparison.plot().lines[0].get_ydata()) == [t.seconds for t in comparison]
    assert "speed-up" in repr(comparison)
    single = ac.compare_backends(ac.pca, x)
    assert single.plot().patches[0].get_width() == single[0].seconds


def test_refusals():
    with pytest.raises(TypeError, match="lazy"):
        ac.compare_backends(ac.dist, [[0], [1]])
    with pytest.raises(TypeError, match="backends="):
        ac.compare_backends(ac.pca, [[0], [1]], backend="numpy")
    with pytest.raises(ValueError, match="has 2 rows"):
        ac.compare_backends(ac.pca, [[0], [1]], sizes=[3])


def test_the_self_report():
    done = subprocess.run([sys.executable, "-m", "arrayclust"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(word in done.stdout for word in (ac.__version__, "GPU:", "agree with", "speed-up"))


def test_the_notebook_runs(figures):
    notebook = json.loads(
        (Path(__file__).parent.parent / "examples" / "backends.ipynb").read_text()
    )
    names = {}
    for cell in notebook["cells"]:
        exec("".join(cell["source"]) if cell["cell_type"] == "code" else "", names)
    assert names["comparison"].agrees
    assert names["growth"].agrees
