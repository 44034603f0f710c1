"""Gaussian mixtures: the covariance models, EM, its starts, and the search by BIC."""
