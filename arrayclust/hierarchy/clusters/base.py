"""What the merge loop asks of a set of clusters."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from array_api_compat import is_cupy_array

from arrayclust.backend.arrays import Array, count_true, filled, indices, together_on_host
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.transfers import fetched, leaves, relayed
from arrayclust.common.progress import Advance
from arrayclust.hierarchy.engine import plan
from arrayclust.hierarchy.engine.row_order import Arranged
from arrayclust.hierarchy.linkages import Linkage
from arrayclust.kernels.operands import LinkageTerms
from arrayclust.kernels.work import pair_work


class NearTieError(Exception):
    """Two heights are too close to be told apart by the matrix products that gave them."""


class Clusters(ABC):
    """Numbered clusters. Each one's rank is its first row, and a merge keeps the lower rank.

    Their methods take and give arrays where their `books` are. Those move from a GPU to the host
    once they are small. The table stays, and whatever reads it is run by `self.call`.
    """

    path: str
    # The attributes that have an entry for each cluster.
    books: tuple[str, ...] = ("terms",)
    # This many queries in one batch cost little more than one, so a round may always make them.
    spare_searches = 32
    # They are renumbered when fewer than this share of the numbers are in use.
    compact_below = 0.75
    # If heights come from products and must order exactly: the share within which they may not.
    doubt = 0.0

    def __init__(self, start: Arranged, linkage: Linkage) -> None:
        space, weight, self.opened = start.space, start.weight, start.opened
        self.xp = array_namespace(weight)
        self.points, self.measure = space.points, space.measure
        self.linkage, self.kernels = linkage, start.kernels
        self.call: Callable[..., Any] = operator.call
        n = weight.shape[0]
        self.terms = LinkageTerms(
            label=indices(n, weight),
            offset=filled(n, 0.0, weight),
            mass=filled(n, 1.0, weight),
            size=weight + 0.0,
            rank=start.rank,
            ward=linkage.ward,
            boxed=start.opened < 1,
        )

    @property
    def is_on_gpu(self) -> bool:
        return is_cupy_array(self.terms.label)

    def leave_gpu_if_small(self) -> None:
        """Move the books to the host, if sending them with each search is quicker than calls."""
        books = tuple(getattr(self, name) for name in self.books)
        if sum(x.size for x in leaves(books) if is_cupy_array(x)) <= plan.MOST_SENT_CELLS:
            vars(self).update(zip(self.books, fetched(books), strict=True))
            self.xp, self.call = array_namespace(self.terms.label), relayed

    def search_work(self) -> float:
        """About how much arithmetic one query takes."""
        return self.opened * pair_work(self.points.shape[0], self.measure.width)

    def batch_size(self) -> int:
        """Queries for a second or two, so that the progress bar moves and Ctrl-C gets through."""
        return max(int(self.kernels.batch_work() / self.search_work()), 256)

    def prepare(self, advance: Advance) -> None:  # noqa: B027
        """Do any long work that comes before the first search, advancing by rows."""

    @abstractmethod
    def nearest(self, queries: Array) -> tuple[Array, Array]:
        """The nearest other cluster to each of `queries` (ascending), and the pair's height."""

    @abstractmethod
    def merge(self, a: Array, b: Array, height: Array) -> None:
        """Merge each b into its a at `height`."""

    def merge_one(self, a: int, b: int, height: float) -> tuple[int, float]:
        """`merge` one pair, and then give the new cluster's `nearest`."""
        label = self.terms.label
        self.merge(label[a : a + 1], label[b : b + 1], filled(1, height, label))
        index, found = together_on_host(*self.nearest(label[a : a + 1]))
        return int(index[0]), float(found[0])

    def require_apart(self, lower: Array, higher: Array) -> None:
        if self.doubt and count_true(higher <= lower * (1 + self.doubt)):
            raise NearTieError

    def compact(self, keep: Array) -> None:
        """Forget all clusters but `keep`, and number those afresh."""
        terms = self.terms
        self.terms = terms._replace(
            label=indices(keep.shape[0], keep),
            offset=terms.offset[keep],
            mass=terms.mass[keep],
            size=terms.size[keep],
            rank=terms.rank[keep],
        )
