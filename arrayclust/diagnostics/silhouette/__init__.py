"""Silhouette widths."""
