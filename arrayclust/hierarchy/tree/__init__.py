"""A finished tree, and all that is read from one."""
