"""R's clustering toolbox for large tables, with exact answers, on NumPy or CuPy."""

from arrayclust.backend.selection import available_backends, set_backend, use_backend
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.gower import gower
from arrayclust.distance.metrics import dist
from arrayclust.distance.precomputed import precomputed
from arrayclust.hierarchy.cuts import cutree
from arrayclust.hierarchy.hclust import hclust
from arrayclust.hierarchy.tree import Tree
from arrayclust.mixture.mclust import mclust
from arrayclust.mixture.result import Mixture

__version__ = "0.1.0"

__all__ = [
    "Dissimilarity",
    "Mixture",
    "Tree",
    "available_backends",
    "cutree",
    "dist",
    "gower",
    "hclust",
    "mclust",
    "precomputed",
    "set_backend",
    "use_backend",
]
