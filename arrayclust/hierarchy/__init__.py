"""Hierarchical clustering: the merge loop, the linkage updates, the tree and its cuts."""
