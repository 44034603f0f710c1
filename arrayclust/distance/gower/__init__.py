"""Gower's distance, for mixed columns."""
