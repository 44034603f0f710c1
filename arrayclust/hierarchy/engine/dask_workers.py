"""Sharing each round's search among the workers of a Dask client. Each needs room for the rows."""

from collections.abc import Callable
from dataclasses import replace
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple

from arrayclust.backend.arrays import Array, filled, indices, put, spans
from arrayclust.backend.namespace import array_namespace
from arrayclust.hierarchy.engine.plan import FEWEST_SENT
from arrayclust.kernels.interface import Nearest, Searches
from arrayclust.kernels.measures import Lookup, Measure
from arrayclust.kernels.operands import LinkageTerms, Members, Reduction, Sketch

if TYPE_CHECKING:
    from dask.distributed import Client

# The graphs are large on purpose, so Dask's warning is turned off while one is sent. Its settings
# are the whole process's, and two threads that changed one together could leave it changed.
_SENDING = Lock()


class _Share(NamedTuple):
    """One worker's queries of `nearest_cluster`, with only their own pending and stored rows."""

    pending: Members
    stored: Array
    slots: Array
    queries: Array


class Workers:
    """`Searches` split among Dask workers. They keep no state, so Dask can redo a lost task."""

    def __init__(self, kernels: Searches, client: "Client") -> None:
        if not hasattr(client, "nthreads"):
            raise TypeError(f"client must be a distributed.Client, not a {type(client).__name__}.")
        self._kernels, self._client, self._count = kernels, client, max(len(client.nthreads()), 1)
        self.TRAITS = replace(kernels.TRAITS, is_local=False)
        # These do too little work for the data that they would have to send.
        self.nearest_listed, self.join_stored = kernels.nearest_listed, kernels.join_stored
        self.nearest_centre, self.screens_in_half = kernels.nearest_centre, kernels.screens_in_half
        self.distances, self.column_sums = kernels.distances, kernels.column_sums

    def batch_work(self) -> float:
        return self._kernels.batch_work() * self._count

    def _shared(
        self, work: Callable[..., Any], common: tuple[Any, ...], each: list[Any]
    ) -> list[Any]:
        import dask

        # Shared arguments go in the task graph, since scattered data is lost with its worker.
        held = dask.delayed(common, traverse=False)
        tasks = [dask.delayed(work)(held, dask.delayed(own, traverse=False)) for own in each]
        with _SENDING, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
            futures = self._client.compute(tasks)
        return list(self._client.gather(futures))

    def _parts(self, queries: Array) -> list[slice]:
        return list(spans(queries.shape[0], -(-queries.shape[0] // self._count)))

    def _points(self, name: str, common: tuple[Any, ...], queries: Array, *rest: Any) -> Any:
        search = getattr(self._kernels, name)
        if queries.shape[0] < FEWEST_SENT or isinstance(common[0], Lookup):
            return search(*common, queries, *rest)
        each = [(queries[part], *rest) for part in self._parts(queries)]
        found = self._shared(lambda held, own: search(*held, *own), common, each)
        return tuple(map(array_namespace(queries).concat, zip(*found, strict=True)))

    def nearest(
        self,
        measure: Measure,
        points: Array,
        terms: LinkageTerms,
        queries: Array,
    ) -> Nearest:
        return self._points("nearest", (measure, points, terms), queries)

    def nearest_several(
        self, measure: Measure, points: Array, terms: LinkageTerms, queries: Array, count: int
    ) -> Nearest:
        return self._points("nearest_several", (measure, points, terms), queries, count)

    def shortlist(
        self,
        sketch: Sketch,
        points: Array,
        terms: LinkageTerms,
        queries: Array,
        length: int,
    ) -> tuple[Array, Array]:
        return self._points("shortlist", (sketch, points, terms), queries, length)

    def nearest_cluster(
        self,
        measure: Measure,
        reduction: Reduction,
        pending: Members,
        everyone: Members,
        *rest: Any,
    ) -> Nearest:
        search, (stored, slots, terms, queries) = self._kernels.nearest_cluster, rest
        xp, parts, each = array_namespace(queries), self._parts(queries), []
        few = pending.owner.shape[0] < FEWEST_SENT
        if few or isinstance(measure, Lookup):
            return search(measure, reduction, pending, everyone, *rest)
        for part in parts:
            rows = xp.nonzero((pending.owner >= part.start) & (pending.owner < part.stop))[0]
            points, owner, weight = (xp.take(field, rows, axis=0) for field in pending)
            # Only this part's stored rows are sent. The worker returns them updated.
            kept, own_slots = (
                xp.nonzero(slots[part] >= 0)[0],
                filled(part.stop - part.start, -1, slots),
            )
            put(own_slots, kept, indices(kept.shape[0], kept))
            own_rows = xp.take(stored, slots[part][kept], axis=0)
            own_pending = Members(points, owner - part.start, weight)
            each.append(_Share(own_pending, own_rows, own_slots, queries[part]))

        def work(held: Any, own: _Share) -> Any:
            measure, reduction, everyone, terms = held
            # A copy, so that a task that is run again starts afresh.
            rows = own.stored + 0.0
            rest = rows, own.slots, terms, own.queries
            return *search(measure, reduction, own.pending, everyone, *rest), rows

        index, height, rows = zip(
            *self._shared(work, (measure, reduction, everyone, terms), each), strict=True
        )
        for part, own_rows in zip(parts, rows, strict=True):
            put(stored, slots[part][slots[part] >= 0], own_rows)
        return xp.concat(index), xp.concat(height)
