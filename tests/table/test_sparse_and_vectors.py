import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from optional import optional
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

import arrayclust as ac
from arrayclust import estimators

pl, pa = optional("polars"), optional("pyarrow")

STEP = np.arange(40)
X = np.c_[np.sin(STEP) + 9 * (STEP % 2), np.cos(STEP**2), STEP % 5 * 0.3]
NAMES = [f"r{i}" for i in STEP]
HELD = {
    **{
        kind: lambda kind=kind: scipy.sparse.coo_array(X).asformat(kind)
        for kind in ("csr", "csc", "lil", "dok")
    },
    "csr_matrix": lambda: scipy.sparse.csr_matrix(X),
    "arrays": lambda: pd.DataFrame({"v": list(X)}, NAMES),
    "lists": lambda: pd.DataFrame({"a": X[:, 0], "v": X[:, 1:].tolist()}),
    "series": lambda: pd.Series(list(X), NAMES),
    "objects": lambda: pd.Series(list(X)).to_numpy(),
    "polars list": lambda: pl.DataFrame({"v": X[:, :2].tolist(), "c": X[:, 2]}),
    "polars array": lambda: pl.DataFrame({"v": X}),
    "arrow": lambda: pa.table({"v": X.tolist()}),
    "arrow in pandas": lambda: pa.table({"v": X.tolist()}).to_pandas(types_mapper=pd.ArrowDtype),
    "arrow fixed": lambda: pa.table({"v": pa.FixedSizeListArray.from_arrays(X.ravel(), 3)}),
}
USES = {
    "linkage": lambda x: ac.linkage(x, "ward"),
    "predict": lambda x: ac.hclust(x).predict(x, 3),
    "pca": lambda x: ac.pca(x).scores,
    "scale": lambda x: np.array(ac.scale(x)),
    "mclust": lambda x: ac.mclust(x, 2, models="VVI", n_init=1).probabilities,
    "KMeans": lambda x: estimators.KMeans(2, n_init=1, random_state=0).fit(x).transform(x),
    "KMedoids": lambda x: estimators.KMedoids(2, n_init=1, random_state=0).fit(x).predict(x),
    "PCA": lambda x: estimators.PCA(2).fit_transform(x),
    "GaussianMixture": lambda x: estimators.GaussianMixture().fit(x).score_samples(x),
    "Agglomerative": lambda x: estimators.AgglomerativeClustering().fit(x).distances_,
}


@pytest.mark.parametrize("held", HELD)
def test_it_gives_the_result_of_the_plain_table(held):
    for name, use in USES.items():
        assert_allclose(use(HELD[held]()), use(X), atol=1e-12, err_msg=name)


def test_vectors_beside_other_columns():
    frame = pd.DataFrame({"kind": pd.Categorical(STEP % 2), "v": list(X), "z": STEP}, NAMES)
    frame.at["r3", "v"] = None
    d = ac.gower(frame)
    assert list(d.types) == ["kind", "v[0]", "v[1]", "v[2]", "z"]
    assert (d.types["kind"], list(d.names)) == ("nominal", NAMES)
    plain = (
        pd.DataFrame(X).mask(np.c_[STEP == 3].repeat(3, 1)).assign(kind=frame["kind"].array, z=STEP)
    )
    assert_allclose(d.condensed(), ac.gower(plain).condensed())
    assert_allclose(d.against(frame.assign(tags=[["a"]] * 40).to_dict("records")), d.square())


def test_vectors_of_several_lengths_are_refused():
    with pytest.raises(TypeError, match=r"column 'v'.*one length"):
        ac.kmeans(pd.DataFrame({"v": [[1, 2], [3], [4, 5]]}), 2)


def test_a_pipeline_of_texts():
    texts = ["cats purr", "cats and kittens purr", "stocks fall", "stocks and bonds fall"]
    pipeline = make_pipeline(TfidfVectorizer(), estimators.KMeans(2)).fit(texts)
    assert_array_equal(pipeline.predict(["kittens", "bonds"]), [0, 1])


@pytest.mark.parametrize("use", [ac.hclust, estimators.KMeans().fit])
def test_what_does_not_fit_is_refused_with_its_size(use):
    with pytest.raises(ac.TooLargeError, match=r"GiB.*TruncatedSVD"):
        use(scipy.sparse.eye(10**6, format="csr"))


@pytest.mark.parametrize(
    "use",
    [
        ac.precomputed,
        lambda d: ac.hclust(d, metric="precomputed"),
        estimators.AgglomerativeClustering(metric="precomputed", linkage="single").fit,
        estimators.KMedoids(2, metric="precomputed").fit,
    ],
)
def test_absent_distances_are_not_taken_for_zeros(use):
    with pytest.raises(TypeError, match="absent pairs"):
        use(scipy.sparse.csr_array([[0, 1, 0], [1, 0, 2], [0, 2, 0]]))


def test_to_a_pipeline_a_column_of_vectors_is_one_feature():
    frame, expected = pd.DataFrame({"e": list(X), "z": STEP}), estimators.PCA(2).fit_transform(X)
    steps = make_column_transformer((estimators.PCA(2), ["e"]), remainder="passthrough")
    found = steps.set_output(transform="pandas").fit_transform(frame)
    assert_allclose(found[["pca__pca0", "pca__pca1"]], expected)
    numbered = pd.DataFrame({0: X[:, 0], 1: list(X[:, 1:])})
    assert_allclose(estimators.PCA(2).fit_transform(numbered), expected)


@pytest.mark.parametrize("options", [{"sparse": True}, {"dummy_na": True}])
def test_the_frames_of_get_dummies(options):
    hot = pd.get_dummies(pd.Series([1.0, 2, 2, 1]), dtype=float, **options)
    assert estimators.KMeans(2).fit_predict(hot).tolist() == [0, 1, 1, 0]
