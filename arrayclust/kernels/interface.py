"""What a set of primitives offers. `portable`, `cpu` and `cuda` are each such a set.

The function of the same name in `portable` defines each primitive, ties included. `trials` holds
the inputs on which the other sets must equal it.
"""

import math
from dataclasses import dataclass
from typing import Protocol

from arrayclust.backend.arrays import Array
from arrayclust.kernels.measures import Measure
from arrayclust.kernels.operands import (
    Densities,
    Drift,
    Extras,
    Joins,
    LinkageTerms,
    Members,
    Moments,
    Reduction,
    Sketch,
    SortedColumns,
    Tally,
)
from arrayclust.kernels.rounding import RoundedRows

Nearest = tuple[Array, Array]


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What a set can do, and from what size each shortcut pays in it. None changes an answer.

    Code above the kernels chooses its path by these, never by which set it has. The defaults suit
    a CPU.
    """

    # For the record of a run only.
    name: str
    # A fused primitive makes no temporary arrays, so it often beats a matrix product or a copy.
    is_fused: bool
    # False if the primitives run in other processes, to which their operands must be sent.
    is_local: bool = True

    # Whether `nearest_cluster` uses boxes. Every set's `nearest` does.
    boxes_clusters: bool = True
    # Boxes are tried from this many rows: fewer do not repay the sorting.
    fewest_boxed_rows: int = 2500
    # They are kept if a search opens less than this share of them, since each test costs time too.
    most_opened: float = 0.4
    # The same where shortlists could search a huge table in their place.
    most_opened_over_lists: float = math.inf
    # Against shortlists, boxes must cut a pair's work to this many columns' worth.
    most_opened_columns_over_lists: float = 80
    # Against filling the whole matrix of wide rows, boxes must cut a pair's work to this many
    # columns' worth.
    most_opened_columns: float = 5

    # Shortlists repay their sketch and second search from this many columns, rows, and arithmetic
    # steps in a search of all the rows.
    fewest_listed_columns: int = 12
    fewest_listed_rows: int = 1000
    least_listed_work: int = 0
    # Whether they also pay on rows that have boxes.
    lists_boxed_rows: bool = True

    # If recomputing is slow, every cluster is stored; or, with boxes, each from this many rows on.
    # None if it is quick enough to be weighed against storing, table by table.
    fewest_stored_rows: int | None = None
    # From this many columns, many searches for a few clusters each have all the clusters stored.
    # That pays where a lone query leaves most lanes of a kernel idle.
    fewest_hub_columns: float = math.inf
    # Complete linkage takes wide rows' distances from matrix products from this many columns. It
    # must then search twice, to notice near ties, which costs more than products save on fewer.
    fewest_columns_for_maxima: int = 0

    # From this much work in a step, K-means keeps labels and sums between passes, because
    # `reassign` is then quicker than `assign`.
    least_tracked_work: float = math.inf
    # From this much work for each centre, K-means' starts are drawn where the table is and not on
    # the host, since that repays the calls that it takes to choose one.
    # A step of a mixture's start goes by it too.
    least_seeding_work: float = math.inf


class Searches(Protocol):
    """The primitives that build trees."""

    TRAITS: Traits

    def batch_work(self) -> float:
        """The arithmetic steps in one batch of a search: a second or two of work."""

    def screens_in_half(self, primitive: str, width: int, /) -> bool:
        """Whether "shortlist" or "reassign" gains by rows of this width in float16."""

    def nearest(
        self,
        measure: Measure,
        points: Array,
        terms: LinkageTerms,
        queries: Array,
        /,
    ) -> Nearest:
        """Each query's nearest point, and the height at which they would merge."""

    def nearest_several(
        self, measure: Measure, points: Array, terms: LinkageTerms, queries: Array, count: int, /
    ) -> Nearest:
        """Each query's `count` nearest points, and the measure to each."""

    def nearest_centre(
        self, points: Array, terms: LinkageTerms, rough: Array, scale: float, query: int, /
    ) -> tuple[int, float]:
        """`nearest` for one mean, with the least overhead."""

    def shortlist(
        self,
        sketch: Sketch,
        points: Array,
        terms: LinkageTerms,
        queries: Array,
        length: int,
        /,
    ) -> tuple[Array, Array]:
        """Each query's likely nearest points by the sketch, and a bound on all the others."""

    def nearest_listed(
        self,
        measure: Measure,
        points: Array,
        terms: LinkageTerms,
        queries: Array,
        candidates: Array,
        /,
    ) -> Nearest:
        """`nearest`, among each query's own candidates."""

    def nearest_cluster(
        self,
        measure: Measure,
        reduction: Reduction,
        pending: Members,
        everyone: Members,
        stored: Array,
        slots: Array,
        terms: LinkageTerms,
        queries: Array,
        /,
    ) -> Nearest:
        """`nearest`, for clusters whose distances are a maximum or a sum over their rows."""

    def join_stored(self, stored: Array, slots: Array, joins: Joins, /) -> None:
        """Update the stored raw values for some merges."""

    def column_sums(
        self, columns: SortedColumns, weight: Array, source: Array, target: Array, out: Array, /
    ) -> None:
        """Sums between groups of rows, of a measure that adds up over the columns."""

    def distances(
        self, measure: Measure, x: Array, y: Array, power: float = 1.0, out: Array | None = None, /
    ) -> Array:
        """The measure between each row of x and each of y, to the power."""


class Primitives(Searches, Protocol):
    def upper_distances(
        self, measure: Measure, points: Array, rows: int, power: float, out: Array, /
    ) -> None:
        """`distances` from the first rows to each later one, in the condensed order."""

    def assign(
        self,
        x: Array,
        weight: Array | None,
        centres: Array,
        labels: Array | None = None,
        out: Array | None = None,
        /,
    ) -> Tally:
        """Each row's nearest centre, and the moments of the groups."""

    def reassign(
        self,
        x: Array,
        weight: Array | None,
        centres: Array,
        labels: Array,
        bounds: Array,
        drift: Drift,
        rounded: RoundedRows | None = None,
        /,
    ) -> Tally:
        """`assign` after the centres have moved, with bounds that save measuring most rows."""

    def mixture_pass(
        self,
        x: Array,
        weight: Array | None,
        densities: Densities,
        /,
        out: Array | None = None,
        moments: bool = True,
    ) -> Moments:
        """The E-step of many mixtures, and the moments for their next M-step."""

    def mixed_pass(
        self,
        x: Array,
        weight: Array | None,
        densities: Densities,
        extras: Extras,
        /,
        out: Array | None = None,
        moments: bool = True,
    ) -> tuple[Moments, Array]:
        """`mixture_pass` with categories and missing values, and the counts of both."""


class HostPrimitives(Primitives, Protocol):
    """A set for NumPy arrays also has the sequential loops of `loops`."""

    def join_pairs(
        self, left: Array, right: Array, parent: Array, name: Array, size: Array, /
    ) -> None: ...

    def raise_to_parts(
        self, first: Array, second: Array, place: Array, latest: Array, /
    ) -> None: ...
