"""The float16 screen: it decides most rows, never wrongly, and gives way where it cannot."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from traits import set_traits

import arrayclust as ac
from arrayclust.kernels import portable, trials
from arrayclust.kernels.measures import Squares
from arrayclust.partition.kmeans.tracking import TrackedRows


@pytest.fixture
def given(cuda, launched, monkeypatch):
    """Each launch of the screens and the tally, as (function, kind, arguments), on small tables."""
    set_traits(monkeypatch, least_listed_work=0, least_tracked_work=0)
    monkeypatch.setattr("arrayclust.hierarchy.engine.plan.SPARE_LISTS", 20)
    log, launch = [], cuda.launcher.launch

    def noted(kernel, grid, **arguments):
        log.append((kernel.function, kernel.kind, arguments))
        launch(kernel, grid, **arguments)

    for module in (cuda.screening, cuda.assignment, cuda.arguments):
        monkeypatch.setattr(module, "launch", noted)
    return log


def total(log, function, argument, kind=0):
    return sum(own[argument] for *kernel, own in log if kernel == [function, kind])


def table_of(shape, rng):
    noise = rng.normal(size=(240, 20))
    if shape == "near copies":
        return rng.permutation(np.repeat(noise[:12], 20, axis=0)) + 1e-4 * noise
    return noise + (300 * (np.arange(240)[:, None] % 2) if shape == "far groups" else 0)


@pytest.mark.parametrize("method", ["ward", "single"])
@pytest.mark.parametrize("shape", ["noise", "near copies", "far groups"])
def test_lists_decide_a_tree(given, monkeypatch, rng, shape, method):
    monkeypatch.setattr("arrayclust.hierarchy.clusters.shortlists.LONGER", (32,))
    x = table_of(shape, rng).astype(np.float32)
    found = ac.hclust(x, method, backend="cupy").linkage
    assert_allclose(found, ac.hclust(x, method, backend="numpy").linkage, rtol=1e-12)
    drawn = total(given, "fill_buckets", "count", kind=1)
    # In single linkage, each clump of near-copies shares one list.
    assert 12 <= drawn < 60 if (shape, method) == ("near copies", "single") else drawn >= 240
    # Only tight groups far apart need float32, and few queries are measured against all the rows.
    assert bool(total(given, "fill_buckets", "count")) == (shape == "far groups")
    assert total(given, "nearest", "count") < 40


def test_a_density_tree_finds_its_radii_by_float32_where_float16_cannot(given, launched, rng):
    x = rng.normal(size=(240, 20)) + 70 * (np.arange(240)[:, None] % 2)
    found, expected = (ac.hclust(x, "single", min_samples=4, backend=b) for b in ("cupy", "numpy"))
    assert_allclose(found.linkage, expected.linkage, rtol=1e-12)
    assert total(given, "fill_buckets", "count")
    assert "nearest_several" not in launched


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize(("unit", "far"), [(1, 0), (1e-140, 0), (1e100, 0), (1, 1e6), (1, 1e60)])
def test_float16_never_decides_a_label_wrongly(cuda, cupy, launched, rng, offset, unit, far):
    """Many rows lie within rounding of the border between two centres. One centre may be far."""
    centres = rng.normal(size=(21, 17))
    a, b = centres[rng.integers(0, 21, (2, 128))]
    x = (a + b) / 2 + (a - b) * rng.normal(size=(128, 1)) * np.geomspace(1e-12, 1, 128)[:, None]
    centres[3] += far
    x, centres = (x + offset) * unit, (centres + offset) * unit
    rows = TrackedRows(cupy.asarray(x), None, cuda, int)
    rows.tally(centres)
    squares = portable.distances(Squares(17), x, centres)
    assert "best_centres" in launched
    assert_array_equal(rows.labels.get(), squares.argmin(axis=1))
    (upper, lower), (nearest, second) = rows.bounds.get().T, np.sqrt(np.sort(squares)[:, :2]).T
    assert (upper >= nearest).all()
    assert (lower <= second).all()


def test_kmeans_rounds_its_rows_once_and_sums_those_that_moved(given, cupy, rng):
    x, weight = rng.normal(size=(380, 20)).astype(np.float32), rng.integers(1, 4, 380)
    options = {"init": x[:20], "sample_weight": weight, "max_iter": 6, "tol": 0}
    found, expected = (
        ac.kmeans(cupy.asarray(x), **options),
        ac.kmeans(x, backend="numpy", **options),
    )
    assert_array_equal(found.labels.get(), expected.labels)
    assert_allclose(found.centers, expected.centers, atol=1e-12)
    assert_allclose(found.within, expected.within, rtol=1e-12)
    screens = [own["rows"].data.ptr for name, _, own in given if name == "best_centres"]
    assert len(screens) > 6
    assert len(set(screens)) == 1
    # Only the first and the last pass sum every row.
    moves = [own["moves"] for name, _, own in given if name == "tally"]
    assert moves.count(0) == 2
    assert 0 < max(moves) < 380 / 4
    # Of the rows in doubt, most are settled among their few candidates.
    assert total(given, "screen_labels", "n") < 0.005 * 380 * len(screens)


def test_many_centres_stay_on_the_card_between_steps(given, cupy, device, monkeypatch, rng):
    monkeypatch.setattr("arrayclust.partition.kmeans.tracking.FEWEST_GPU_CELLS", 5 * 40)
    x, cells = rng.normal(size=(120, 40)), []
    # The third start has an empty group. The last run is under the limit until it tries a fifth.
    starts = {"init": x[:5], "max_iter": 1}, {"init": x[:5], "max_iter": 3}
    for options in (
        *starts,
        {"init": x[[0, 1, 2, 3, 3]]},
        {"k": 5, "n_init": 1},
        {"k": 4, "n_init": 1},
    ):
        device.cells_to_host = 0
        found = ac.kmeans(cupy.asarray(x), tol=0, **options)
        cells.append(device.cells_to_host)
        expected = ac.kmeans(x, tol=0, backend="numpy", **options)
        assert_array_equal(found.labels.get(), expected.labels)
        assert_allclose(found.centers, expected.centers, atol=1e-12)
        assert found.n_iter == expected.n_iter == options.get("max_iter", found.n_iter)
    assert 0 < (cells[1] - cells[0]) / 2 < 10 * 5


def test_a_wrong_kernel_gives_way_to_float32(cuda, cupy, given, monkeypatch, rng):
    """The planted bug shows only from the second tile of columns on."""
    right, wrong, sound = (
        "j * eights + left + part()",
        "j * eights + part()",
        cuda.launcher._compiled,
    )

    @cache
    def compiled(device, kernel):
        if kernel.function not in ("fill_buckets", "best_centres"):
            return sound(device, kernel)
        code = cuda.launcher.source(kernel.file, kernel.kind)
        assert right in code
        module = cupy.RawModule(code=code.replace(right, wrong), options=cuda.launcher.OPTIONS)
        return module.get_function(kernel.function)

    monkeypatch.setattr(cuda.launcher, "_compiled", compiled)
    for trial in trials.HALF_TRIALS:
        del cuda.faults[trial]
    with pytest.warns(RuntimeWarning, match="float32 kernel runs"):
        assert not cuda.screens_in_half("shortlist", 20)
    assert not cuda.screens_in_half("reassign", 20)
    assert all("differs" in cuda.faults[trial] for trial in trials.HALF_TRIALS)
    given.clear()
    x = rng.normal(size=(60, 20))
    for work in (lambda: ac.hclust(x, "single").linkage, lambda: ac.kmeans(x, init=x[:20]).centers):
        with ac.use_backend("numpy"):
            expected = work()
        with ac.use_backend("cupy"):
            assert_allclose(work(), expected, atol=1e-12)
    screens = {(name, kind) for name, kind, _ in given}
    assert {("fill_buckets", 0), ("screen_labels", 0)} <= screens
    assert not {("fill_buckets", 1), ("best_centres", 0)} & screens
