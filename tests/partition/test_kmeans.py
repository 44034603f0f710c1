import io
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from r_cases import cases, frame_of
from scipy.spatial.distance import cdist

import arrayclust as ac
from arrayclust.backend.arrays import to_host
from arrayclust.kernels import cpu, portable


@pytest.mark.parametrize("case", cases("kmeans"))
def test_defaults_reach_rs_best(engine, case):
    if case["formula"]:
        table = ac.scale(ac.one_hot(frame_of({"data": case["data"] | {"scale": False}})))
    else:
        table = frame_of(case)
    fit = ac.kmeans(engine.asarray(table.to_numpy(float)), case["k"])
    assert fit.inertia <= 1.01 * case["tot_withinss"]
    assert fit.total == pytest.approx(case["totss"], 1e-10)
    if case["id"] == "loans_default/k4":
        assert_allclose(np.sort(fit.sizes), [52, 1192, 7525, 13902], rtol=0.03)
    if case["k"] <= 3:
        assert_array_equal(to_host(fit.labels) + 1, case["cluster"])
        assert_allclose(fit.centers, case["centers"])
        assert_allclose([*fit.within, fit.between], [*case["withinss"], case["betweenss"]])


@given(
    x=arrays(
        float,
        st.tuples(st.integers(6, 30), st.just(2)),
        elements=st.integers(0, 5),
        fill=st.nothing(),
    ),
    k=st.integers(1, 4),
    weighted=st.booleans(),
)
def test_no_single_row_gains_by_moving(engine, x, k, weighted):
    if k > len(np.unique(x, axis=0)):
        with pytest.raises(ValueError, match=f"only {len(np.unique(x, axis=0))} rows are distinct"):
            ac.kmeans(engine.asarray(x), k)
        return
    w = 1 + np.arange(len(x)) % 3 * 1.5 * weighted
    fit = ac.kmeans(engine.asarray(x), k, n_init=1, sample_weight=w if weighted else None)
    labels = to_host(fit.labels)

    def inertia(labels):
        groups = [(x[labels == g], w[labels == g]) for g in set(labels)]
        return sum(own @ np.sum((rows - np.average(rows, 0, own)) ** 2, 1) for rows, own in groups)

    assert fit.inertia == pytest.approx(inertia(labels), abs=1e-9)
    assert list(dict.fromkeys(labels)) == list(range(k))
    assert_allclose(fit.sizes, np.bincount(labels, w))
    assert_array_equal(fit.predict(x), labels)
    moves = (np.where(np.arange(len(x)) == i, g, labels) for i in range(len(x)) for g in range(k))
    assert min(map(inertia, moves)) > fit.inertia - 1e-9


def test_given_centres_take_lloyds_steps(engine, rng):
    x = rng.normal(size=(700, 5))
    centres = x[:7]
    for _ in range(4):
        labels = cdist(x, centres).argmin(axis=1)
        centres = np.array([x[labels == g].mean(axis=0) for g in range(7)])
    fit = ac.kmeans(engine.asarray(x), 7, init=engine.asarray(x[:7]), max_iter=4, tol=0)
    assert fit.n_iter == 4
    assert_allclose(fit.centers[to_host(fit.labels)], centres[cdist(x, centres).argmin(axis=1)])
    assert fit.inertia == pytest.approx(cdist(x, centres, "sqeuclidean").min(axis=1).sum())


@pytest.mark.parametrize(("offset", "dtype"), [(1e5, np.float32), (1.7e9, float), (1e15, float)])
def test_an_offset_costs_no_digits(engine, offset, dtype):
    x = engine.asarray((np.array([0, 1, 3, 10, 11, 13]) + offset).astype(dtype))
    fit = ac.kmeans(x, 2)
    assert_array_equal(to_host(fit.labels), [0, 0, 0, 1, 1, 1])
    assert_array_equal(to_host(fit.predict(x)), [0, 0, 0, 1, 1, 1])
    assert_allclose([fit.inertia, fit.between], [28 / 3, 150], rtol=1e-12)


def test_empty_groups_are_refilled(engine):
    fit = ac.kmeans(engine.asarray([0.0, 1, 10, 11]), 3, init=[0, 10, 100])
    assert (fit.inertia, sorted(fit.sizes)) == (0.5, [1, 1, 2])
    for init in (None, [1, 2, 3]):
        with pytest.raises(ValueError, match="only 2 rows are distinct"):
            ac.kmeans(engine.asarray([0.1, 0.1, 0.1, 5, 5, 5]), 3, init=init)


@pytest.mark.parametrize("shape", ["noise", "grid", "far apart", "far rows", "tiny"])
@pytest.mark.parametrize(("n", "k"), [(1, 1), (33, 5), (5000, 70)])
def test_the_float32_screen_never_changes_a_label(rng, shape, n, k):
    x, centres = rng.normal(size=(n, 3)), rng.normal(size=(k, 3))
    if shape == "grid":
        x, centres = np.round(x * 2) / 10, np.round(centres) / 5
    elif shape == "far apart":
        x[::2] += 1e9
        centres[::2] += 1e9
    else:
        x, centres = (
            x * {"far rows": 1e60, "tiny": 1e-60}.get(shape, 1),
            centres * 1e-60 ** (shape == "tiny"),
        )
    results = []
    for run in (cpu, portable):
        labels, out = np.zeros(n, dtype=np.int64), np.empty((n, 2))
        results.append((labels, out, run.assign(x, np.arange(n) + 1.0, centres, labels, out)))
    (labels, out, tally), (true_labels, true_out, true_tally) = results
    assert_array_equal(labels, true_labels)
    assert_allclose(out[:, 0], true_out[:, 0], rtol=1e-14)
    assert (out[:, 1] <= true_out[:, 1] * (1 + 1e-14)).all()
    for found, expected in zip(tally, true_tally, strict=True):
        assert_allclose(found, expected, rtol=1e-9, atol=1e-12 * np.abs(expected).max())


def test_a_sampled_start_finds_a_tiny_far_group(rng):
    x = rng.normal(size=(300_000, 2))
    x[1000:1003] += 1e4
    fit = ac.kmeans(x, 2, n_init=1)
    assert sorted(fit.sizes) == [3, 299_997]
    assert_array_equal(ac.kmeans(x, 2, n_init=1).centers, fit.centers)


@pytest.mark.cpu
def test_no_copy_of_the_table_is_made(rng):
    x = rng.normal(size=(200_000, 32))
    for work in (lambda: ac.kmeans(x, init=x[:8], max_iter=2, tol=0), lambda: ac.pca(x)):
        work()
        tracemalloc.start()
        work()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < x.nbytes / 4


@pytest.fixture
def frame(rng):
    return pd.DataFrame(
        rng.normal(size=(90, 2)) + np.eye(3, 2)[np.arange(90) % 3] * 12, columns=["$a{$", "b"]
    )


def test_elbow(engine, frame, figures):
    curve = ac.elbow(engine.asarray(frame), range(1, 6))
    assert curve.bend == 3
    assert_allclose(curve.inertia[[0, 2]], [curve.total, ac.kmeans(frame, 3).inertia])
    assert_array_equal(curve.plot().lines[0].get_ydata(), curve.inertia)
    assert "bend is at 3" in repr(curve)


def test_the_result_prints_plots_and_pickles(engine, frame, figures):
    assert (
        type(pickle.loads(pickle.dumps(ac.kmeans(engine.asarray(frame), 3))).labels) is np.ndarray
    )
    fit = ac.kmeans(frame, 3)
    assert "$a{$" in repr(fit)
    axes = fit.plot()
    axes[0].figure.savefig(io.BytesIO())
    heights = [[bar.get_height() for bar in ax.patches] for ax in axes]
    assert_allclose(heights, (fit.centers - frame.mean().to_numpy()) / frame.std(ddof=0).to_numpy())
    assert_array_equal(fit.predict(frame.iloc[:, ::-1]), fit.labels)


def test_bad_input_is_named(frame):
    with pytest.raises(TypeError, match=r"column 'c'.*one_hot.*Gower"):
        ac.kmeans(frame.assign(c="x"), 2)
    with pytest.raises(ValueError, match="only 90 rows"):
        ac.kmeans(frame, 91)
    with pytest.raises(TypeError, match="k must be a whole number"):
        ac.kmeans(frame)
    with pytest.raises(ValueError, match="init has 2 centres"):
        ac.kmeans(frame, 3, init=frame[:2])
    with pytest.raises(ValueError, match="standardize=True"):
        ac.kmeans(frame * 1e200, 2)
    with pytest.warns(UserWarning, match="not converged"):
        ac.kmeans(frame, init=frame[:27:3], max_iter=1)


def test_max_iter_bounds_a_whole_run(rng):
    assert ac.kmeans(rng.normal(size=(3000, 4)), 10, max_iter=5, tol=0).n_iter == 5
    with pytest.warns(UserWarning, match="not converged"):
        assert ac.kmeans(rng.normal(size=(3000, 4)), 10, max_iter=5).n_iter == 5


def test_the_default_elbow_stops_at_the_distinct_rows():
    assert list(ac.elbow([1, 2, 2, 3]).k) == [1, 2, 3]


@pytest.mark.parametrize(("n", "apart"), [(600_000, 400), (100_000, 60), (20_000, 30)])
def test_a_few_far_rows_get_their_own_centre(rng, n, apart):
    centres, labels = 1000 * rng.normal(size=(8, 4)), rng.integers(0, 8, n)
    x = centres[labels] + rng.normal(size=(n, 4))
    x[:5], labels[:5] = centres[0] + [apart, 0, 0, 0] + rng.normal(size=(5, 4)), 8
    assert ac.adjusted_rand_index(ac.kmeans(x, 9, n_init=2).labels, labels) == 1


@pytest.mark.cpu
def test_a_slow_run_converges_by_default():
    # From one end of a long line, the centres spread a little with each step.
    fit = ac.kmeans(np.arange(20_000.0), init=np.arange(20.0))
    assert fit.converged
    assert fit.n_iter > 300
