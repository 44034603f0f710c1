"""Tests that need CuPy: on a GPU, or with `--backend simulated` on the simulated one."""
