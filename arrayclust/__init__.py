"""R's clustering toolbox for large tables, with exact answers, on NumPy or CuPy."""

from arrayclust.backend.selection import available_backends, set_backend, use_backend
from arrayclust.diagnostics.agreement import adjusted_rand_index
from arrayclust.diagnostics.profile import profile
from arrayclust.diagnostics.silhouette import silhouette
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.gower import gower
from arrayclust.distance.metrics import dist
from arrayclust.distance.precomputed import precomputed
from arrayclust.hierarchy.cuts import cutree
from arrayclust.hierarchy.hclust import hclust
from arrayclust.hierarchy.tree import Tree
from arrayclust.interop.linkage import linkage
from arrayclust.mixture.mclust import mclust
from arrayclust.mixture.result import Mixture
from arrayclust.partition.elbow import elbow
from arrayclust.partition.kmeans import kmeans
from arrayclust.partition.result import KMeans
from arrayclust.projection.dominant import dominant_variables
from arrayclust.projection.pca import pca
from arrayclust.projection.result import PCA
from arrayclust.saving.files import load
from arrayclust.table.one_hot import one_hot
from arrayclust.table.scaling import scale
from arrayclust.timing.comparison import compare_backends

__version__ = "0.3.0"

__all__ = [
    "PCA",
    "Dissimilarity",
    "KMeans",
    "Mixture",
    "Tree",
    "adjusted_rand_index",
    "available_backends",
    "compare_backends",
    "cutree",
    "dist",
    "dominant_variables",
    "elbow",
    "gower",
    "hclust",
    "kmeans",
    "linkage",
    "load",
    "mclust",
    "one_hot",
    "pca",
    "precomputed",
    "profile",
    "scale",
    "set_backend",
    "silhouette",
    "use_backend",
]
