"""Lazy dissimilarities: metrics, Gower's coefficient and given distances."""
