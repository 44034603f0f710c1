"""Guessing each point's nearest by a matrix product, with a bound that can confirm the guess.

It is for the host, where arrays can be assigned through indices.
"""

from arrayclust.backend.arrays import Array, count_true, filled, indices, spans
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.namespace import array_namespace
from arrayclust.kernels.operands import SHORTLIST_MARGIN, LinkageTerms, float64_error


def screened(points: Array, width: int, terms: LinkageTerms, queries: Array) -> tuple[Array, Array]:
    """Under squared distance: each query's likely nearest, and a lower bound on all the others."""
    xp, n = array_namespace(points), points.shape[0]
    rows = points[:, :width] - xp.mean(points[:, :width], axis=0)
    if points.shape[1] > width:
        rows += points[:, width:]
    # A merged-away point gets a finite floor, since a product with inf may make NaN.
    floors = xp.vecdot(rows, rows) * (1 - float64_error(width)) + terms.offset * SHORTLIST_MARGIN
    floors, ones = xp.minimum(floors, 1e250)[:, None], filled((n, 1), 1.0, rows)
    left = xp.take(xp.concat([-2 * rows, ones, floors], axis=1), queries, axis=0)
    right = xp.concat([rows, floors, ones], axis=1)
    index, bound = xp.empty_like(queries), xp.empty_like(queries, dtype=xp.float64)
    are_distinct = xp.all(terms.label[1:] > terms.label[:-1])
    # Ward's factor is one over a sum of two terms. If all sizes are equal, it changes no order.
    factor = terms.size[0] if terms.ward else 1.0
    if divides := terms.ward and count_true(terms.size != factor) > 0:
        term = 0.5 / terms.size[:, None]
        own_terms, other_terms = xp.concat([term, ones], axis=1), xp.concat([ones, term], axis=1).T
        factor = 1.0
    for part in spans(queries.shape[0], tile_cells(points) // (2 * n)):
        own, low = queries[part], left[part, :] @ right.T
        lines = indices(own.shape[0], own)
        if divides:
            # BLAS adds the terms several times sooner than broadcasting does.
            low /= own_terms[own, :] @ other_terms
        low[(lines, own) if are_distinct else terms.label[own, None] == terms.label] = xp.inf
        index[part] = best = xp.argmin(low, axis=1)
        low[lines, best] = xp.inf
        bound[part] = xp.min(low, axis=1)
    return index, bound * (factor * SHORTLIST_MARGIN)
