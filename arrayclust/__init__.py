"""R's clustering toolbox for large tables, with exact answers, on NumPy or CuPy."""

from arrayclust.backend.memory import TooLargeError
from arrayclust.backend.selection import available_backends, set_backend, use_backend
from arrayclust.diagnostics.agreement import adjusted_rand_index
from arrayclust.diagnostics.profile import Profile, profile
from arrayclust.diagnostics.silhouette import Silhouette, silhouette
from arrayclust.diagnostics.stability import Stability, stability
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.dist import dist
from arrayclust.distance.gower import gower
from arrayclust.distance.precomputed import precomputed
from arrayclust.hierarchy.hclust import hclust
from arrayclust.hierarchy.tree import Run, Tree, cutree
from arrayclust.interop.linkage import linkage
from arrayclust.mixture.mclust import mclust
from arrayclust.mixture.result import Mixture
from arrayclust.mixture.scores import ScoreTable
from arrayclust.partition.elbow import Elbow, elbow
from arrayclust.partition.kmeans import kmeans
from arrayclust.partition.medoids import Medoids
from arrayclust.partition.pam import pam
from arrayclust.partition.result import KMeans
from arrayclust.projection.dominant import Dominance, dominant_variables
from arrayclust.projection.pca import pca
from arrayclust.projection.result import PCA
from arrayclust.results.files import load
from arrayclust.table.one_hot import one_hot
from arrayclust.table.scaling import scale
from arrayclust.timing.comparison import Comparison, Timing, compare_backends

__version__ = "0.5.0"

__all__ = [
    "PCA",
    "Comparison",
    "Dissimilarity",
    "Dominance",
    "Elbow",
    "KMeans",
    "Medoids",
    "Mixture",
    "Profile",
    "Run",
    "ScoreTable",
    "Silhouette",
    "Stability",
    "Timing",
    "TooLargeError",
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
    "pam",
    "pca",
    "precomputed",
    "profile",
    "scale",
    "set_backend",
    "silhouette",
    "stability",
    "use_backend",
]
