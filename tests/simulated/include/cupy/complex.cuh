// Hides CuPy's own, which needs the CUDA toolkit.
