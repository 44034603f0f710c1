"""Near-copies of a row can borrow its shortlist, so that a clump of them takes one search.

A row that is e from its lender is at least r - e from whatever is at least r from the lender. That
serves single linkage, whose points never move and would otherwise all be searched again and again.
"""

from typing import NamedTuple

import numpy as np

from arrayclust.backend.arrays import (
    Array,
    count_true,
    counting,
    filled,
    indices,
    positions,
    put,
    to_host,
)
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.row_tiles import row_tiles
from arrayclust.backend.selection import backend_of
from arrayclust.kernels.interface import Searches
from arrayclust.kernels.operands import SHORTLIST_MARGIN, LinkageTerms, Sketch

# Rows may be copies if they lie on the same side of this many random planes.
PLANES = 24
# They are if they are nearer than this share of a typical row's distance from the mean.
COPY_DISTANCE = 1 / 32
# Lent lists are longer, which pays once this share of the rows are copies.
LEAST_COPIES = 1 / 4


class NearCopies(NamedTuple):
    """Each row's `lender`, which may be itself, and how far `apart` the two are."""

    lender: Array
    apart: Array

    @classmethod
    def among(cls, points: Array) -> "NearCopies | None":
        """None if there are too few."""
        xp, (n, d), place = array_namespace(points), points.shape, backend_of(points).asarray
        # The planes change how long a search takes, and never its answer.
        sides = to_host(points @ place(np.random.default_rng(0).normal(size=(d, PLANES))))
        sides -= sides.mean(axis=0)
        codes = np.packbits(sides > 0, axis=1) @ (256 ** np.arange(-(-PLANES // 8)))
        _, first, which = np.unique(codes, return_index=True, return_inverse=True)
        gaps, own = sides[first[which]], np.arange(n)
        gaps -= sides
        is_near = np.vecdot(gaps, gaps) < COPY_DISTANCE**2 * np.median(np.vecdot(sides, sides))
        lenders = np.where(is_near, first[which], own)
        if np.count_nonzero(lenders != own) < LEAST_COPIES * n:
            return None
        lender, apart = place(lenders), filled(n, 0.0, points)
        for rows in row_tiles(points):
            diff = points[rows, :] - xp.take(points, lender[rows], axis=0)
            apart[rows] = xp.sqrt(xp.sum(diff * diff, axis=1))
        return cls(lender, apart)

    def shortlist(
        self,
        kernels: Searches,
        sketch: Sketch,
        points: Array,
        terms: LinkageTerms,
        queries: Array,
        length: int,
    ) -> tuple[Array, Array]:
        """The primitive of that name, run only for the lenders."""
        xp, label, lender = array_namespace(points), terms.label, self.lender[queries]
        # A list leaves out the lender's cluster. Once rows have merged, it must be the borrower's.
        if count_true(label != indices(label.shape[0], label)):
            lender = xp.where(label[lender] == label[queries], lender, queries)
        put(lends := filled(label.shape[0], False, label), lender, True)
        listed, bound = kernels.shortlist(sketch, points, terms, positions(lends), length)
        at = counting(lends)[lender]
        listed = xp.take(listed, at, axis=0)
        # The two change places. If the borrower is not on the list, its bound comes out as 0.
        listed = xp.where(listed == queries[:, None], lender[:, None], listed)
        reach = xp.sqrt(bound[at]) * SHORTLIST_MARGIN
        reach -= xp.where(lender == queries, 0.0, self.apart[queries])
        return listed, xp.where(reach > 0, reach * reach, 0.0)
