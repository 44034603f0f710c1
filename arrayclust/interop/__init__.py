"""SciPy's `linkage`."""
