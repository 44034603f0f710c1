"""Reading any kind of table into one float64 array and a description of its columns."""
