"""The check of a shortlist's bound, for any set of kernels."""

import numpy as np
from scipy.spatial.distance import cdist

from arrayclust.backend.arrays import to_host
from arrayclust.hierarchy.clusters.shortlists import Shortlists
from arrayclust.kernels.operands import LinkageTerms


def assert_no_unlisted_point_undercuts_the_bound(rng, run, width, ward, place):
    # Mostly one far direction, so that the float32 sums cancel badly.
    x = rng.normal(size=(150, width)) + np.resize([3, -3, 300, -300, 3e4, -3e4], (150, 1))
    everyone, size, offset = np.arange(150), rng.uniform(1e-3, 9, 150), rng.random(150) * (not ward)
    terms = LinkageTerms(*map(place, (everyone, offset, np.ones(150), size, everyone)), ward, False)
    sketch = Shortlists(place(x), terms, width, run).sketch
    listed, bound = map(to_host, run.shortlist(sketch, place(x), terms, terms.label, 5))
    exact = cdist(x, x, "sqeuclidean") + offset + offset[:, None]
    exact *= 2 * np.outer(size, size) / np.add.outer(size, size) if ward else 1
    exact[everyone[:, None], np.column_stack([listed, everyone])] = np.inf
    assert (exact.min(axis=1) >= bound).all()
    assert np.mean(bound > 0.5 * exact.min(axis=1)) > 0.1
