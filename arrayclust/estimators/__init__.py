"""scikit-learn estimators (extra `sklearn`). They wrap the functions and hold no algorithm."""

try:
    import sklearn  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "arrayclust.estimators needs scikit-learn: pip install scikit-learn. The functions, such "
        "as arrayclust.kmeans, work without it.",
        name=error.name,
    ) from error

from arrayclust.estimators.agglomerative import AgglomerativeClustering
from arrayclust.estimators.hdbscan import HDBSCAN
from arrayclust.estimators.kmeans import KMeans
from arrayclust.estimators.medoids import KMedoids
from arrayclust.estimators.mixture import GaussianMixture
from arrayclust.estimators.pca import PCA

__all__ = ["HDBSCAN", "PCA", "AgglomerativeClustering", "GaussianMixture", "KMeans", "KMedoids"]
