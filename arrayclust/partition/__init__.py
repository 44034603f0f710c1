"""Splitting the rows into k groups."""
