"""Choosing the number of groups."""
