"""R's clustering toolbox for large tables, with exact answers, on NumPy or CuPy."""

from arrayclust.backend.memory import TooLargeError
from arrayclust.backend.selection import available_backends, set_backend, use_backend
from arrayclust.diagnostics.choose_k.choose_k import choose_k
from arrayclust.diagnostics.choose_k.elbow import Elbow, elbow
from arrayclust.diagnostics.choose_k.result import Choice
from arrayclust.diagnostics.profile.profile import profile
from arrayclust.diagnostics.profile.result import Profile
from arrayclust.diagnostics.rand_index import adjusted_rand_index
from arrayclust.diagnostics.silhouette.silhouette import Silhouette, silhouette
from arrayclust.diagnostics.stability import Stability, stability
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.dist import dist
from arrayclust.distance.gower.gower import gower
from arrayclust.distance.precomputed import precomputed
from arrayclust.hierarchy.cutree import cutree
from arrayclust.hierarchy.engine.run import Run
from arrayclust.hierarchy.hclust import hclust
from arrayclust.hierarchy.tree.tree import Tree
from arrayclust.interop.linkage import linkage
from arrayclust.mixture.bic_table import ScoreTable
from arrayclust.mixture.mclust import mclust
from arrayclust.mixture.result import Mixture
from arrayclust.partition.kmeans.kmeans import kmeans
from arrayclust.partition.kmeans.result import KMeans
from arrayclust.partition.pam.pam import pam
from arrayclust.partition.pam.result import Medoids
from arrayclust.plots.heatmap.heatmap import heatmap
from arrayclust.plots.scatter import scatter
from arrayclust.projection.dominant import Dominance, dominant_variables
from arrayclust.projection.pca import pca
from arrayclust.projection.result import PCA
from arrayclust.results.files import load
from arrayclust.table.one_hot import one_hot
from arrayclust.table.scaling import scale
from arrayclust.timing.comparison import Comparison, Timing, compare_backends

__version__ = "0.8.0"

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
