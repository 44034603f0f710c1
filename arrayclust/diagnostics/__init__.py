"""Judging and describing any labelling of the rows."""
