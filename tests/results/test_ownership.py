"""No later edit of the input changes an answer or a saved file."""

import copy
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optional import optional
from scipy.spatial.distance import pdist, squareform

import arrayclust as ac
from arrayclust.results.checksums import checksum
from arrayclust.timing.agreement import parts_of, same

da = optional("dask.array")
pytestmark = pytest.mark.cpu


@pytest.mark.parametrize(
    "make",
    [
        *(lambda x, w, m=m: ac.hclust(x, metric=m, sample_weight=w) for m in ("hamming", "gower")),
        lambda x, w: ac.hclust(x, sample_weight=w),
        lambda x, w: ac.hclust(w, metric="precomputed"),
        lambda x, w: ac.kmeans(x, init=x[:3], sample_weight=w),
        lambda x, w: ac.mclust(x, 2, models="EII", prior={"mean": x[0]}),
        lambda x, w: ac.pca(x),
    ],
)
def test_results_hold_no_view_of_their_input(rng, make):
    x, w = rng.normal(size=(45, 3)), rng.uniform(1, 2, 45)
    result = make(x, w)
    before = pickle.dumps(result)
    x *= -2
    w[:] = 9
    assert pickle.dumps(result) == before


def test_a_checksum_sees_any_edit(rng, monkeypatch):
    monkeypatch.setattr("arrayclust.results.checksums.BLOCK_CELLS", 40)
    for x in (
        rng.normal(size=(40, 4)),
        rng.normal(size=(4, 40)).T,
        rng.normal(size=(80, 8))[::2, ::2],
    ):
        seen = {checksum(x)}
        for at, values in (
            ((39, 3), np.nextafter(x[39, 3], 9)),
            ([1, 2], x[[2, 1]]),
            (slice(0, 20), x[np.r_[10:20, 0:10]]),
            (..., -x),
        ):
            x[at] = values
            assert checksum(x) not in seen
            seen.add(checksum(x))


@pytest.mark.parametrize("form", [np.asarray, squareform])
def test_large_distances_are_checked_and_not_copied(rng, monkeypatch, tmp_path, figures, form):
    monkeypatch.setattr("arrayclust.distance.precomputed.COPIED_CELLS", 1000)
    given, path = form(pdist(rng.normal(size=(900, 2)))), tmp_path / "tree.npz"
    tracemalloc.start()
    d = ac.precomputed(given)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < given.nbytes / 3
    (tree := ac.hclust(d, "single")).save(path)
    expected = tree.cophenetic_correlation()
    given.flat[777] += 1
    for use in (
        tree.cophenetic_correlation,
        lambda: tree.save(path),
        copy.copy(d).square,
        lambda: ac.hclust(d),
    ):
        with pytest.raises(ValueError, match="changed after precomputed"):
            use()
    assert ac.load(path).cophenetic_correlation() == expected
    # A dendrogram needs no distances.
    assert tree.plot(names=pd.Series(range(900))).collections
    tree.dissimilarity = None
    tree.save(path)
    assert_array_equal(ac.load(path).linkage, tree.linkage)


def test_late_scores_notice_one_changed_cell_and_survive_an_interrupt(rng, monkeypatch):
    def interrupted(*args):
        raise KeyboardInterrupt

    monkeypatch.setattr("arrayclust.projection.pca.EAGER_CELLS", 0)
    x = rng.normal(size=(5000, 3))
    kept, late, was = pickle.loads(pickle.dumps(ac.pca(x))), ac.pca(x), x[4001, 1]
    x[4001, 1] = 1e4
    with pytest.raises(ValueError, match="changed after"):
        _ = late.scores
    x[4001, 1] = was
    with monkeypatch.context() as patch:
        patch.setattr("arrayclust.projection.result.scores_of", interrupted)
        with pytest.raises(KeyboardInterrupt):
            _ = late.scores
    assert same(parts_of(late), parts_of(kept))
    assert_allclose(late.scores, late.transform(x))


@pytest.mark.parametrize(
    "lazy",
    [
        lambda x: ac.kmeans(x, 3, n_init=1, standardize=True).labels,
        lambda x: ac.kmeans(x.compute(), 3).predict(x),
        lambda x: ac.mclust(x, 1, models="EII").uncertainty,
        lambda x: ac.pca(x).scores,
        lambda x: ac.pca(x.compute()).transform(x),
        ac.scale,
    ],
)
def test_lazy_results_refuse_a_rewritten_source(rng, tmp_path, lazy):
    def write(x):
        da.to_npy_stack(tmp_path, da.from_array(x, (100, 2)))

    write(x := rng.normal(size=(200, 2)))
    result = lazy(da.from_npy_stack(tmp_path, mmap_mode=None))
    first = result.compute()
    write(x[::-1])
    with pytest.raises(ValueError, match="source has changed"):
        result.compute()
    write(x)
    assert_array_equal(result.compute(), first)
