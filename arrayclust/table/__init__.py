"""From whatever users hold to one float64 array and a description of its columns."""
