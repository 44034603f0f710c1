"""Results in files: one .npz, with no pickle."""
