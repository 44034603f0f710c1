"""Each CUDA kernel against the portable code, and what happens when one fails."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from shortlist_bound import assert_no_unlisted_point_undercuts_the_bound

import arrayclust as ac
from arrayclust.backend.selection import select
from arrayclust.kernels import measures as m
from arrayclust.kernels import portable, trials
from arrayclust.kernels.operands import LinkageTerms, Members, Reduction

# Rows and columns: below a tile, ragged, and past one chunk of columns.
SHAPES = [(7, 2), (300, 5), (270, 35)]
UNFUSED = "column_sums", "nearest_centre"
TRIALS = [trial for trial in trials.TRIALS + trials.HALF_TRIALS if trial.function not in UNFUSED]
COMMON = [trial for trial in TRIALS if trial.measure is m.Squares]


@pytest.mark.parametrize("trial", TRIALS, ids=str)
def test_a_kernel_equals_the_portable_primitive(cuda, trial):
    for shape in SHAPES:
        assert cuda.disagreement(trial, *shape) is None, shape


@pytest.mark.parametrize("trial", COMMON, ids=str)
def test_a_kernel_does_not_depend_on_the_order_of_threads(cuda, device, trial):
    device.backwards = True
    assert cuda.disagreement(trial, 270, 35) is None


@pytest.mark.parametrize("trial", COMMON, ids=str)
def test_a_tiny_card_splits_the_work_and_gives_the_same(cuda, card, monkeypatch, trial):
    card(1, 64)
    monkeypatch.setattr("arrayclust.backend.gpu.MULTIPROCESSOR_PACE", 64 * 3e5)
    monkeypatch.setattr("arrayclust.backend.memory.MOST_GPU_TILE_CELLS", 1000)
    monkeypatch.setattr("arrayclust.kernels.cuda.walk.FEWEST_PAIRS", 450)
    assert cuda.disagreement(trial, 400, 3) is None


def test_the_trials_launch_every_kernel(cuda, launched):
    assert cuda.FUSED_TRIALS == TRIALS
    for trial in COMMON:
        cuda.disagreement(trial)
    text = "".join(path.read_text("utf-8") for path in Path(cuda.__file__).parent.rglob("*.cu"))
    assert set(launched) == set(re.findall(r"__global__ void (?:__launch.*?\) )?(\w+)\(", text))
    assert "atomic" not in text


@pytest.mark.parametrize("width", [1, 17, 1500])
@pytest.mark.parametrize("ward", [False, True])
def test_no_unlisted_point_undercuts_the_bound(cuda, cupy, rng, width, ward):
    assert_no_unlisted_point_undercuts_the_bound(rng, cuda, width, ward, cupy.asarray)


@pytest.mark.parametrize("offset", [0, 1e3, 1e9])
@pytest.mark.parametrize(("unit", "far"), [(1, 0), (1e-140, 0), (1e100, 0), (1, 1e6), (1, 1e60)])
def test_float32_never_decides_a_label_wrongly(cuda, cupy, rng, offset, unit, far):
    """Many rows lie within float32's rounding of the border between two centres."""
    centres = rng.normal(size=(40, 9))
    a, b = centres[rng.integers(0, 40, (2, 400))]
    x = (a + b) / 2 + (a - b) * rng.normal(size=(400, 1)) * np.geomspace(1e-12, 1, 400)[:, None]
    x[::50] += far
    x, centres = (x + offset) * unit, (centres + offset) * unit
    labels, out = cupy.empty(400, np.int64), cupy.empty((400, 2))
    cuda.assign(cupy.asarray(x), None, cupy.asarray(centres), labels, out)
    squares = portable.distances(m.Squares(9), x, centres)
    assert_array_equal(labels.get(), squares.argmin(axis=1))
    assert_array_equal(out.get()[:, 0], squares.min(axis=1))
    assert (out.get()[:, 1] <= np.sort(squares)[:, 1]).all()


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize(("unit", "far"), [(1, 0), (1e-140, 0), (1e100, 0), (1, 1e30)])
def test_float32_never_picks_the_wrong_farthest_row(cuda, cupy, launched, rng, offset, unit, far):
    """Rows on a sphere are about equally far from those near its centre."""
    sphere = rng.normal(size=(70, 5))
    sphere /= np.linalg.norm(sphere, axis=1, keepdims=True)
    inside = rng.normal(size=(150, 5)) * np.geomspace(1e-12, 1, 150)[:, None]
    inside[-1] += far
    x, owner = (np.vstack([sphere, inside]) + offset) * unit, np.maximum(np.arange(220) - 69, 0)
    everyone = Members(*map(cupy.asarray, (x, owner, np.ones(220))))
    pending, stored = Members(*(field[:70] for field in everyone)), cupy.zeros((1, 151))
    terms = LinkageTerms(cupy.arange(151), *cupy.ones((3, 151)), cupy.arange(151), False, False)
    first = terms.label[:1]
    cuda.nearest_cluster(
        m.Squares(5), Reduction(True, 1.0), pending, everyone, stored, first, terms, first
    )
    assert "fold_farthest" in launched
    assert_array_equal(
        stored.get()[0, 1:], portable.distances(m.Squares(5), x[:70], x[70:]).max(axis=0)
    )


@pytest.mark.parametrize(("rows", "n"), [(1, 1), (3, 200), (200, 3), (0, 5)])
def test_distances_of_any_shape_and_layout(cuda, cupy, rng, rows, n):
    x, y = rng.normal(size=(4, rows)).T, rng.normal(size=(2 * n, 4))
    found = cuda.distances(m.Squares(4), cupy.asarray(x), cupy.asarray(y)[::2], 0.5)
    assert_allclose(found.get(), cdist(x, y[::2]), rtol=1e-15)


@pytest.mark.parametrize("flaw", ["does not compile", "disagrees"])
def test_a_kernel_that_fails_its_check_is_replaced_with_one_warning(cuda, monkeypatch, rng, flaw):
    def broken(device, kernel):
        if flaw == "does not compile":
            raise RuntimeError("nvrtc: error")
        return lambda *launch: None

    x = rng.normal(size=(40, 2))
    monkeypatch.setattr(cuda, "faults", {})
    monkeypatch.setattr(cuda.launcher, "_compiled", broken)
    with pytest.warns(RuntimeWarning, match="portable code runs") as caught:
        trees = [ac.hclust(x, method, backend="cupy") for method in ("ward", "average", "ward")]
    assert len(caught) == 1
    assert_allclose(trees[1].linkage, ac.hclust(x, "average", backend="numpy").linkage)


def test_a_kernel_is_checked_once(cuda, cupy, launched, rng):
    cuda.faults.clear()
    x = cupy.asarray(rng.normal(size=(40, 2)))
    for in_trials in (8, 0):
        launched.clear()
        ac.kmeans(x, init=x[:2, :], max_iter=1, tol=0)
        assert launched.count("tally") == 3 + in_trials


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"wide": np.zeros((4, 2), np.float32)}, TypeError, "wide must be a CuPy array of float64"),
        ({"centres": np.zeros((2, 2))}, ValueError, r"centres needs k \* d = 6"),
        ({"n": 4.0}, TypeError, "n must be"),
        ({"m": 4}, TypeError, r"\['m'\]"),
    ],
)
def test_the_launcher_checks_its_arguments(cuda, cupy, change, error, message):
    def launch(grid=(1, 1), **changed):
        changed = {
            name: trials._placed(value, select("cupy", None)) for name, value in changed.items()
        }
        kernel = cuda.launcher.Kernel("assignment.cu", "own_squares")
        cuda.launcher.launch(kernel, grid, **good | changed)

    good = cuda.arguments.of_table(cupy.ones((2, 4)).T) | {"centres": cupy.zeros((3, 2)), "k": 3}
    good |= {"labels": cupy.zeros(4, np.int64), "out": cupy.zeros((4, 2))}
    with pytest.raises(error, match=message):
        launch(**change)
    with pytest.raises(ValueError, match="grid"):
        launch((0, 1))
    launch()
    assert good["out"].tolist() == [[2, 0]] * 4
    good["out"] = cupy.zeros((2, 4)).T
    with pytest.raises(ValueError, match="contiguous"):
        launch()
