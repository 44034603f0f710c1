"""K-means, and choosing its k."""
