"""Signs that a table was read wrongly from its file."""
