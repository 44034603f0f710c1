"""The few hot primitives: `portable` defines them, and `cpu` and `cuda` fuse them."""
