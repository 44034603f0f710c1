"""Describing the groups."""
