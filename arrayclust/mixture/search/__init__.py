"""Choosing among many runs of EM: which to make, which to finish, and which to trust."""
