"""K-means' passes over the rows. Each works on a table or one chunk of it, and keeps no state."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple, TypeVar

import numpy as np

from arrayclust.backend.arrays import Array, filled, indices, together_on_host
from arrayclust.backend.chunks import by_chunk, over_chunks
from arrayclust.backend.namespace import array_namespace
from arrayclust.backend.row_tiles import row_tiles, widened
from arrayclust.backend.selection import backend_of
from arrayclust.kernels.interface import Primitives
from arrayclust.kernels.measures import Squares
from arrayclust.kernels.operands import Tally
from arrayclust.results.checksums import pinned

# A step on a smaller table is mostly Python, which threads cannot share.
FEWEST_THREADED_CELLS = 2**17

Start = TypeVar("Start")
Ended = TypeVar("Ended")


class Picked(NamedTuple):
    """Some rows on the host, by falling `score`."""

    score: np.ndarray
    rows: np.ndarray
    weight: np.ndarray
    label: np.ndarray


@dataclass
class KMeansRows:
    x: Array
    weight: Array | None
    kernels: Primitives
    advance: Callable[[int], object]

    def each_run(
        self, run: Callable[["KMeansRows", Start], Ended], starts: Sequence[Start]
    ) -> list[Ended]:
        """`run` from each start, with rows that no other run is using."""
        return [run(self, start) for start in starts]

    def placed(self, centres: Array) -> Array:
        """The centres where steps on them are quickest. `tally` answers in the same place."""
        return centres

    def tally(self, centres: np.ndarray) -> Tally:
        parts = over_chunks(partial(_tally, self.kernels, centres), self.x, self.weight)
        return Tally(*(reduce(np.add, field) for field in zip(*parts, strict=True)))

    def labelled(self, centres: np.ndarray, tally: Tally) -> tuple[Array, np.ndarray, Tally]:
        """The final labels, centres and tally, given what `tally` gave for these centres."""
        return nearest_labels(self.kernels, centres, pinned(self.x)), centres, tally

    def farthest(self, centres: np.ndarray, most: int) -> Picked:
        """The rows farthest from their centres, scored by squared distance."""
        return self._best(partial(_farthest, self.kernels, centres, most), most)

    def movers(self, centres: np.ndarray, count: np.ndarray, most: int) -> Picked:
        """The rows that would gain most by moving on their own."""
        return self._best(partial(_movers, self.kernels, centres, count, most), most)

    def _best(self, work: Callable[..., Picked], most: int) -> Picked:
        found = Picked(
            *map(np.concatenate, zip(*over_chunks(work, self.x, self.weight), strict=True))
        )
        order = np.argsort(-found.score, kind="stable")[:most]
        return Picked(*(field[order] for field in found))


def nearest_labels(kernels: Primitives, centres: np.ndarray, x: Array) -> Array:
    return by_chunk(partial(_labels, kernels, centres), x, dtype=np.int64)


def relabelled(labels: Array, label_of: np.ndarray) -> Array:
    return by_chunk(lambda some: backend_of(some).asarray(label_of)[some], labels, dtype=np.int64)


def _labels(kernels: Primitives, centres: np.ndarray, x: Array) -> Array:
    labels = filled(x.shape[0], 0, x)
    kernels.assign(x, None, backend_of(x).asarray(centres), labels)
    return labels


def _tally(
    kernels: Primitives, centres: np.ndarray, x: Array, weight: Array | None
) -> list[np.ndarray]:
    return together_on_host(*kernels.assign(x, weight, backend_of(x).asarray(centres)))


def bounds(kernels: Primitives, centres: np.ndarray, x: Array) -> tuple[Array, Array]:
    """The labels; and (n, 2) squared distances: to that centre, and a lower bound to any other."""
    labels, out = filled(x.shape[0], 0, x), filled((x.shape[0], 2), 0.0, x)
    kernels.assign(x, None, backend_of(x).asarray(centres), labels, out)
    return labels, out


def _picked(
    x: Array, weight: Array | None, labels: Array, among: Array, *, score: Array, most: int
) -> Picked:
    xp = array_namespace(x)
    order = xp.argsort(-score, stable=True)[: min(score.shape[0], most)]
    order = order[score[order] > 0]
    which = among[order]
    w = filled(which.shape[0], 1.0, x) if weight is None else weight[which]
    score, rows, w, labels = together_on_host(
        score[order], xp.take(x, which, axis=0), w, labels[which]
    )
    return Picked(score, rows, w, labels.astype(np.int64))


def _farthest(
    kernels: Primitives, centres: np.ndarray, most: int, x: Array, weight: Array | None
) -> Picked:
    xp, (labels, out) = array_namespace(x), bounds(kernels, centres, x)
    among = xp.nonzero(out[:, 0] >= xp.sort(out[:, 0], stable=False)[-min(most, x.shape[0])])[0]
    return _picked(x, weight, labels, among, score=out[:, 0][among], most=most)


def _movers(
    kernels: Primitives,
    centres: np.ndarray,
    sizes: np.ndarray,
    most: int,
    x: Array,
    weight: Array | None,
) -> Picked:
    labels, squares = bounds(kernels, centres, x)
    return movers_among(
        x, weight, labels, squares, kernels=kernels, centres=centres, sizes=sizes, most=most
    )


def movers_among(
    x: Array,
    weight: Array | None,
    labels: Array,
    squares: Array,
    *,
    kernels: Primitives,
    centres: np.ndarray,
    sizes: np.ndarray,
    most: int,
) -> Picked:
    """`squares` bounds each row's squared distance to its centre, and to any other."""
    xp, least = array_namespace(x), float(sizes.min())
    placed, count = backend_of(x).asarray(centres), backend_of(x).asarray(sizes)
    w = filled(x.shape[0], 1.0, x) if weight is None else weight
    rest = count[labels] - w
    leaving = count[labels] / xp.where(rest > 0, rest, xp.inf)
    maybe = xp.nonzero(squares[:, 1] * least / (least + w) < squares[:, 0] * leaving)[0]
    gain = filled(maybe.shape[0], 0.0, x)
    for part in row_tiles(x, maybe.shape[0], max(centres.shape)):
        some = maybe[part]
        cost = kernels.distances(Squares(x.shape[1]), widened(xp.take(x, some, axis=0)), placed)
        saved = xp.take_along_axis(cost, labels[some][:, None], axis=1)[:, 0] * leaving[some]
        cost *= count / (count + w[some][:, None])
        cost = xp.where(labels[some][:, None] == indices(len(sizes), x), xp.inf, cost)
        gain[part] = (saved - xp.min(cost, axis=1)) * w[some]
    return _picked(x, weight, labels, maybe, score=gain, most=most)
