"""Gaussian mixtures: the covariance models, EM, its starts, and the search by BIC.

`mclust` reads a `Request` (inputs.py) and sets up a `Search`. By default `race` then runs EM
(em.py) from many starts, keeps the best fits on a `Board`, and `winner` reports the best of all. In
shapes, F counts the mixtures in a batch, G their components (the "size") and d the columns.
"""
