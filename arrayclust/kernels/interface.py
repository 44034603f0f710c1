"""What a set of primitives offers. `portable`, `cpu` and `cuda` are each such a set.

The function of the same name in `portable` defines each primitive, ties included. `trials` holds
the inputs on which the other sets must equal it.
"""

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

Nearest = tuple[Array, Array]


class Searches(Protocol):
    """The primitives that build trees."""

    NAME: str

    def batch_work(self) -> float:
        """The arithmetic steps in one batch of a search: a second or two of work."""

    def nearest(
        self,
        measure: Measure,
        points: Array,
        terms: LinkageTerms,
        queries: Array,
        /,
    ) -> Nearest:
        """Each query's nearest point, and the height at which they would merge."""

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
        """Each query's likely nearest points, found in float32, and a bound on all the others."""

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
        self, measure: Measure, x: Array, y: Array, power: float = 1.0, out: Array = None, /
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
        labels: Array = None,
        out: Array = None,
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
        /,
    ) -> Tally:
        """`assign` after the centres have moved, with bounds that save measuring most rows."""

    def mixture_pass(
        self,
        x: Array,
        weight: Array | None,
        densities: Densities,
        /,
        out: Array = None,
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
        out: Array = None,
        moments: bool = True,
    ) -> tuple[Moments, Array]:
        """`mixture_pass` with categories and missing values, and the counts of both."""


class HostPrimitives(Primitives, Protocol):
    """A set for NumPy arrays also has the sequential loops of `loops`."""

    def join_pairs(self, left: Array, right: Array, parent: Array, size: Array, /) -> None: ...

    def raise_to_parts(
        self, first: Array, second: Array, place: Array, latest: Array, /
    ) -> None: ...
