"""scikit-learn estimators (extra `sklearn`). They wrap the functions and hold no algorithm."""

from arrayclust.estimators.agglomerative import AgglomerativeClustering
from arrayclust.estimators.kmeans import KMeans
from arrayclust.estimators.medoids import KMedoids
from arrayclust.estimators.mixture import GaussianMixture
from arrayclust.estimators.pca import PCA

__all__ = ["PCA", "AgglomerativeClustering", "GaussianMixture", "KMeans", "KMedoids"]
