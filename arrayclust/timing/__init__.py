"""Timing the backends against each other."""
