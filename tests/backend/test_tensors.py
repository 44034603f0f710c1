"""Tensors in the host's memory, and cuDF's frames. tests/gpu has those on a GPU."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import arrayclust as ac
from arrayclust.estimators import KMeans
from arrayclust.table.table import read_table

ROWS = np.array([[0, 1], [1, 0], [0.5, 0], [8, 9], [9, 8], [9, 9.5]])


def test_an_array_with_only_dlpack_is_not_copied():
    held = SimpleNamespace(__dlpack__=ROWS.__dlpack__, __dlpack_device__=ROWS.__dlpack_device__)
    assert np.shares_memory(read_table(held).values, ROWS)
    assert_array_equal(KMeans(2).fit(held).labels_, [0, 0, 0, 1, 1, 1])


def test_an_array_in_several_buffers_is_gathered():
    class Sharded:
        def __array__(self, dtype=None, copy=None):
            return ROWS

        def __dlpack_device__(self):
            raise BufferError("__dlpack__ only supported for unsharded arrays.")

    assert_array_equal(ac.kmeans(Sharded(), 2).labels, KMeans(2).fit(Sharded()).labels_)


def test_arrow_arrays_that_dlpack_cannot_hold_are_labels():
    assert ac.adjusted_rand_index(pa.array(list("aabb")), pa.array([True, True, False, False])) == 1


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16"])
def test_a_tensor_that_needs_gradients(dtype):
    torch = pytest.importorskip("torch")
    x = torch.tensor(ROWS, dtype=getattr(torch, dtype), requires_grad=True)
    assert_array_equal(ac.dist(x * 1).condensed(), ac.dist(ROWS).condensed())
    assert_array_equal(KMeans(2).fit(x, sample_weight=x[:, 0] + 1).labels_, [0, 0, 0, 1, 1, 1])
    assert np.shares_memory(read_table(x).values, x.detach().double().numpy()) == (
        dtype == "float64"
    )


def test_bfloat16_as_jax_holds_it():
    x = ROWS.astype(pytest.importorskip("ml_dtypes").bfloat16)
    assert_array_equal(ac.dist(x).condensed(), ac.dist(ROWS).condensed())
    assert_array_equal(KMeans(2).fit(x).labels_, [0, 0, 0, 1, 1, 1])
    # One step of bfloat16 is rounding, and no asymmetry.
    assert ac.precomputed(np.array([[0, 1], [1 + 2**-7, 0]], x.dtype)).n == 2


class OnlyToPandas:
    """cuDF needs a GPU even to be imported. This gives its cells in the one way that we ask."""

    def __init__(self, held):
        self.to_pandas, self.columns = held.copy, getattr(held, "columns", None)

    def __array__(self, *args, **keywords):
        raise TypeError("Implicit conversion to a host NumPy array is not allowed.")


def test_cudf_frames_are_read_like_pandas():
    kinds = {
        name: type(name, (OnlyToPandas,), {"__module__": "cudf"})
        for name in ("DataFrame", "Series", "Index")
    }
    cudf = SimpleNamespace(**kinds)
    frame = pd.DataFrame(ROWS, list("uvwxyz"), ["a", "b"]).assign(c=list("ppqqrr"))
    tree = ac.hclust(cudf.DataFrame(frame), sample_weight=cudf.Series(frame["a"] + 1))
    assert_array_equal(tree.linkage, ac.hclust(frame, sample_weight=frame["a"] + 1).linkage)
    assert list(tree.names) == list("uvwxyz")
    fit = KMeans(2).fit(
        cudf.DataFrame(frame[["a", "b"]]), sample_weight=cudf.Series(frame["a"] + 1)
    )
    assert list(fit.feature_names_in_) == ["a", "b"]
