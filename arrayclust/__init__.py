"""R's clustering toolbox for large tables, with exact answers, on NumPy or CuPy."""

from arrayclust.backend.memory import TooLargeError
from arrayclust.backend.selection import available_backends, set_backend, use_backend
from arrayclust.diagnostics.agreement import adjusted_rand_index
from arrayclust.diagnostics.choice import Choice
from arrayclust.diagnostics.choose_k import choose_k
from arrayclust.diagnostics.elbow import Elbow, elbow
from arrayclust.diagnostics.group_profile import Profile
from arrayclust.diagnostics.profile import profile
from arrayclust.diagnostics.silhouette import Silhouette, silhouette
from arrayclust.diagnostics.stability import Stability, stability
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.dist import dist
from arrayclust.distance.gower import gower
from arrayclust.distance.precomputed import precomputed
from arrayclust.hierarchy.cutree import cutree
from arrayclust.hierarchy.hclust import hclust
from arrayclust.hierarchy.run import Run
from arrayclust.hierarchy.tree import Tree
from arrayclust.interop.linkage import linkage
from arrayclust.mixture.mclust import mclust
from arrayclust.mixture.result import Mixture
from arrayclust.mixture.scores import ScoreTable
from arrayclust.partition.kmeans import kmeans
from arrayclust.partition.medoids import Medoids
from arrayclust.partition.pam import pam
from arrayclust.partition.result import KMeans
from arrayclust.plots.heatmap import heatmap
from arrayclust.plots.scatter import scatter
from arrayclust.projection.dominant import Dominance, dominant_variables
from arrayclust.projection.pca import pca
from arrayclust.projection.result import PCA
from arrayclust.results.files import load
from arrayclust.table.one_hot import one_hot
from arrayclust.table.scaling import scale
from arrayclust.timing.comparison import Comparison, Timing, compare_backends

__version__ = "0.7.0"

__all__ = [
    "PCA",
    "Choice",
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
    "choose_k",
    "compare_backends",
    "cutree",
    "dist",
    "dominant_variables",
    "elbow",
    "gower",
    "hclust",
    "heatmap",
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
    "scatter",
    "set_backend",
    "silhouette",
    "stability",
    "use_backend",
]
