"""`gower`: the distance of Gower (1971) for mixed columns, with the conventions of R's daisy."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from array_api_compat import array_namespace

from arrayclust.backend.arrays import Array, first_true, indices, spans
from arrayclust.backend.memory import tile_cells
from arrayclust.backend.selection import Backend, home
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.gower_columns import Term, learn_term
from arrayclust.distance.space import Space
from arrayclust.kernels.measures import Gower, PartialGower
from arrayclust.table.duplicates import first_copies
from arrayclust.table.new_rows import read_like, with_order
from arrayclust.table.table import Schema, Table, read_unchecked, with_text_checked


def gower(
    table: Any,
    types: Mapping[Any, Any] | Sequence[Any] | None = None,
    *,
    weights: Mapping[Any, float] | Sequence[float] | None = None,
    backend: str | None = None,
) -> Dissimilarity:
    """The lazy Gower distances between rows: a weighted mean of one term for each column.

    `types` and `weights` map column names (positions, for an array) to values, or list one for
    every column. A type is "numeric", "nominal", "ordered", "symmetric", "asymmetric", "logratio"
    or "ordratio", or a list of levels from low to high; by default it follows the dtype.
    A gap leaves its column out of that pair's mean. Unlike in R, booleans are symmetric.
    """
    named = [*_named_in(types), *_named_in(weights)]
    read = read_unchecked(table, keep=named)
    pairs = zip(_per_column(read, "types", types), _column_weights(read, weights), strict=True)
    declared = [j for j, (kind, weight) in enumerate(pairs) if kind is not None or not weight]
    return gower_of(with_text_checked(read, declared), types, weights, backend)


def gower_of(table: Table, types: Any, weights: Any, backend: str | None) -> Dissimilarity:
    declared, weight = _per_column(table, "types", types), _column_weights(table, weights)
    terms = {}
    for j in np.flatnonzero(weight).tolist():
        if isinstance(declared[j], set | frozenset):
            raise TypeError(f"The levels of {table.columns[j]} are a set, which has no order.")
        if isinstance(declared[j], Iterable) and not isinstance(declared[j], str):
            table, declared[j] = with_order(table, j, tuple(declared[j])), "ordered"
        terms[j] = learn_term(table, j, declared[j])
    coder = GowerCoder(table.schema, terms, weight[weight > 0] / weight.max())
    used = {table.columns[j].name: term.type for j, term in terms.items()}
    space = coder.space(table, gaps=False)
    return Dissimilarity("gower", space, coder, table.rows, backend, used)


def _named_in(given: Any) -> list[Any]:
    return [name for name, _ in given.items()] if hasattr(given, "items") else []


def _per_column(table: Table, what: str, given: Any) -> list[Any]:
    names = [column.name for column in table.columns]
    if given is None:
        return [None] * len(names)
    if hasattr(given, "items"):
        given = dict(given.items())
        if unknown := [name for name in given if name not in names]:
            raise ValueError(f"{what} names {unknown}, but the table's columns are {names}.")
        return [given.get(name) for name in names]
    if isinstance(given, str) or not hasattr(given, "__len__") or len(given) != len(names):
        raise ValueError(
            f"{what} must be a dict by column, or a list with one entry for each of the "
            f"{len(names)} columns."
        )
    return list(given)


def _column_weights(table: Table, weights: Any) -> np.ndarray:
    given = [1.0 if w is None else w for w in _per_column(table, "weights", weights)]
    for column, weight in zip(table.columns, given, strict=True):
        if not isinstance(weight, Real) or not 0 <= float(weight) < math.inf:
            raise ValueError(f"The weight of {column} must be 0 or more and finite: {weight!r}.")
    if not any(given):
        raise ValueError("Every column has weight 0. Give at least one a positive weight.")
    return np.array(given, dtype=np.float64)


@dataclass(frozen=True)
class GowerCoder:
    schema: Schema
    terms: dict[int, Term]
    weight: np.ndarray

    def space(self, table: Table, *, gaps: bool) -> Space:
        xp, terms = array_namespace(table.values), self.terms.values()
        points = xp.stack([term.encode(table, j) for j, term in self.terms.items()], axis=1)
        points = xp.reshape(xp.reshape(points, (-1,)), points.shape)
        cap = np.array([math.inf if term.span else 1.0 for term in terms])
        floor = np.array([0.0 if term.type == "asymmetric" else -math.inf for term in terms])
        measure: Any = Gower(len(cap), self.weight, cap, float(np.cumsum(self.weight)[-1]))
        if gaps or np.isfinite(floor).any() or xp.any(xp.isnan(points)):
            measure = PartialGower(**measure._asdict(), floor=floor)
        return Space(points, measure).on(home(points))

    def new_rows(self, data: Any, space: Space, backend: Backend) -> tuple[Space, Backend]:
        table = read_like(data, self.schema, used=self.terms)
        new = self.space(table, gaps=isinstance(space.measure, PartialGower))
        return new.on(backend), home(table.values)

    def undefined_pair(self, space: Space) -> tuple[int, int] | None:
        if not isinstance(space.measure, PartialGower):
            return None
        xp, points = array_namespace(space.points), space.points
        known, positive = ~xp.isnan(points), points + points > space.measure.floor
        if xp.any(xp.all(positive, axis=0)):
            return None
        # Only the pattern of gaps and traits matters, and there are usually few of those.
        known, positive = xp.astype(known, xp.float32), xp.astype(positive, xp.float32)
        first = first_copies(known + positive)
        if pair := _disjoint_patterns(first, known, positive):
            return pair
        # A pattern with no positive cell shares nothing even with a copy of itself.
        at = first_true(xp.all(positive == 0, axis=1) & (first != indices(first.shape[0], first)))
        return (int(first[at]), at[0]) if at else None


def _disjoint_patterns(first: Array, known: Array, positive: Array) -> tuple[int, int] | None:
    xp = array_namespace(first)
    rows = xp.nonzero(first == indices(first.shape[0], first))[0]
    known, positive = xp.take(known, rows, axis=0), xp.take(positive, rows, axis=0)
    for part in spans(rows.shape[0], max(tile_cells(rows) // rows.shape[0], 32)):
        later = slice(part.start, None)
        shared = positive[part, :] @ known[later, :].T + known[part, :] @ positive[later, :].T
        if at := first_true((shared == 0) & (rows[part][:, None] < rows[later])):
            return int(rows[part][at[0]]), int(rows[later][at[1]])
    return None
