"""Building a tree: planning the path, running the merge loop, and assembling the matrix."""
