"""Where work runs (NumPy, CuPy, Dask chunks), and the operations that the Array API lacks."""
