"""Sharing each round's search among the workers of a Dask client. Each needs room for the rows."""

import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, filled, indices, put, spans
from arrayclust.kernels.measures import Lookup
from arrayclust.kernels.operands import Members
from arrayclust.kernels.portable.search import only_wanted

# A round with fewer queries is done here sooner than it could be sent.
FEWEST_QUERIES = 256


class Workers:
    """Stands in for a module of primitives. Workers keep nothing, so Dask can redo a lost task."""

    def __init__(self, run: ModuleType, client: Any) -> None:
        if not hasattr(client, "nthreads"):
            raise TypeError(f"client must be a distributed.Client, not a {type(client).__name__}.")
        self._run, self._client, self._count = run, client, max(len(client.nthreads()), 1)
        self.BATCH_WORK = run.BATCH_WORK * self._count

    def __getattr__(self, name: str) -> Any:
        return getattr(self._run, name)

    def _shared(
        self, work: Callable[..., Any], common: tuple[Any, ...], each: list[Any]
    ) -> list[Any]:
        import dask

        # In the graph and not scattered, so that it outlives any worker.
        held = dask.delayed(common, traverse=False)
        tasks = [dask.delayed(work)(held, dask.delayed(own, traverse=False)) for own in each]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return list(self._client.compute(tasks, sync=True))

    def _parts(self, queries: Array) -> list[slice]:
        return list(spans(queries.shape[0], -(-queries.shape[0] // self._count)))

    def _points(
        self, name: str, common: tuple[Any, ...], wanted: Array, queries: Array, *rest: Any
    ) -> Any:
        if wanted is not None:
            return only_wanted(
                lambda some: self._points(name, common, None, some, *rest), queries, wanted
            )
        search = getattr(self._run, name)
        if queries.shape[0] < FEWEST_QUERIES or isinstance(common[0], Lookup):
            return search(*common, queries, *rest)
        each = [(queries[part], *rest) for part in self._parts(queries)]
        found = self._shared(lambda held, own: search(*held, *own), common, each)
        return tuple(map(array_namespace(queries).concat, zip(*found, strict=True)))

    def nearest(
        self, measure: Any, points: Array, gauge: Any, queries: Array, wanted: Array = None
    ) -> Any:
        return self._points("nearest", (measure, points, gauge), wanted, queries)

    def shortlist(
        self, sketch: Any, points: Array, gauge: Any, queries: Array, length: int, wanted: Array
    ) -> Any:
        return self._points("shortlist", (sketch, points, gauge), wanted, queries, length)

    def nearest_cluster(
        self, measure: Any, reduction: Any, pending: Members, everyone: Members, *rest: Any
    ) -> Any:
        search, (stored, slots, gauge, queries) = self._run.nearest_cluster, rest
        xp, parts, each = array_namespace(queries), self._parts(queries), []
        few = xp.count_nonzero(pending.owner < queries.shape[0]) < FEWEST_QUERIES
        if few or isinstance(measure, Lookup):
            return search(measure, reduction, pending, everyone, *rest)
        for part in parts:
            rows = xp.nonzero((pending.owner >= part.start) & (pending.owner < part.stop))[0]
            points, owner, weight = (xp.take(field, rows, axis=0) for field in pending)
            # Only this part's stored rows travel, and they come back.
            kept, own_slots = (
                xp.nonzero(slots[part] >= 0)[0],
                filled(part.stop - part.start, -1, slots),
            )
            put(own_slots, kept, indices(kept.shape[0], kept))
            own_rows = xp.take(stored, slots[part][kept], axis=0)
            each.append(
                (Members(points, owner - part.start, weight), own_rows, own_slots, queries[part])
            )

        def work(held: Any, own: Any) -> Any:
            # A copy, so that a task that is run again starts afresh.
            rows = own[1] + 0.0
            return *search(*held[:2], own[0], held[2], rows, own[2], held[3], own[3]), rows

        index, gap, rows = zip(
            *self._shared(work, (measure, reduction, everyone, gauge), each), strict=True
        )
        for part, own_rows in zip(parts, rows, strict=True):
            put(stored, slots[part][slots[part] >= 0], own_rows)
        return xp.concat(index), xp.concat(gap)
