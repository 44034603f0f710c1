import json
import subprocess
import sys
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.pipeline import make_pipeline

import arrayclust as ac
from arrayclust.estimators import KMeans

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
    x, backends = rng.normal(size=(40, 2)), ["numpy", BACKENDS[-1]]
    comparison = ac.compare_backends(function, form(x), *args, backends=backends, repeats=1)
    assert [(t.backend, t.rows, t.agrees) for t in comparison] == [(b, 40, True) for b in backends]
    assert comparison[0].speedup == 1
    moved = x + 1e-4 * rng.normal(size=x.shape)
    assert not agree(function(form(x), *args), function(form(moved), *args))


def agree(first, second):
    results = iter([first, first, second, second])
    return ac.compare_backends(
        lambda _: next(results), [[1]], backends=["numpy"] * 2, repeats=1
    ).agrees


X = np.array([[0.0, 1], [1, 3], [10, 2], [11, 7], [30, 0], [33, 4]])
TEXT = pd.DataFrame({"a": [1.0, 2], "b": ["x", "y"]})


@pytest.mark.parametrize(
    "make",
    [
        # The same heights, sizes, inertia or variances, for other rows.
        lambda flip: ac.hclust(X[::flip]),
        lambda flip: ac.kmeans(X[[0, 2, 1, 3, 4, 5]] if flip < 0 else X, 3),
        lambda flip: ac.mclust(X * flip, 1),
        lambda flip: ac.pca(X[:, ::flip]),
        lambda flip: ac.pca(X[::flip]),
        lambda flip: ac.profile(X * flip, [0, 0, 0, 1, 1, 1]),
        lambda flip: ac.profile(TEXT.assign(b=["x", "y"][::flip]), [0, 1]),
        lambda flip: TEXT.assign(b=["x", "y" if flip > 0 else "z"]),
        lambda flip: TEXT.set_axis([5, 6][::flip]),
        lambda flip: (X, {"tree": ac.hclust(X[::flip])}),
        lambda flip: np.array([1e300, 1, 2 + flip]),
        lambda flip: np.array([np.inf, flip]),
        lambda flip: [1.0, np.nan][::flip],
        lambda flip: make_pipeline(KMeans(3 + flip, random_state=0)).fit(X),
        lambda flip: scipy.sparse.csr_array(X * flip),
    ],
)
def test_results_that_differ_disagree(make):
    assert agree(make(1), make(1)) is True
    assert agree(make(1), make(-1)) is False


def test_rounding_and_the_order_of_equal_merges_are_no_difference(rng):
    x = rng.normal(size=(50, 3))
    x = np.c_[x, x.sum(axis=1), x[:, 0]]
    for function in (ac.hclust, ac.pca, ac.scale):
        assert agree(function(x), function(x * (1 + 1e-15 * rng.normal(size=x.shape))))
    pairs = [[0, 1, 1, 2], [2, 3, 1, 2]]
    assert agree(*(ac.Tree.from_linkage([*pairs[::flip], [4, 5, 2, 4]]) for flip in (1, -1)))


def test_one_backend_claims_no_agreement():
    comparison = ac.compare_backends(ac.pca, X, backends="numpy")
    assert comparison.agrees is comparison[0].agrees is None
    assert repr(comparison).endswith("-")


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
    for result in (None, object()):
        with pytest.raises(TypeError, match="compare"):
            agree(result, result)
    with pytest.raises(TypeError, match="lazy"):
        ac.compare_backends(ac.dist, [[0], [1]])
    with pytest.raises(TypeError, match="needs the table"):
        ac.compare_backends(ac.hclust, ac.dist(X), sizes=[3])
    with pytest.raises(TypeError, match="backends="):
        ac.compare_backends(ac.pca, [[0], [1]], backend="numpy")
    with pytest.raises(ValueError, match="has 2 rows"):
        ac.compare_backends(ac.pca, [[0], [1]], sizes=[3])


@pytest.mark.slow
def test_the_self_report():
    done = subprocess.run([sys.executable, "-m", "arrayclust"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(word in done.stdout for word in (ac.__version__, "GPU:", "agree with", "speed-up"))


@pytest.mark.slow
def test_the_notebook_runs(figures):
    notebook = json.loads((Path(__file__).parents[2] / "examples" / "backends.ipynb").read_bytes())
    names = {}
    for cell in notebook["cells"]:
        exec("".join(cell["source"]) if cell["cell_type"] == "code" else "", names)
    assert names["comparison"].agrees is names["growth"].agrees is (len(BACKENDS) > 1 or None)
