"""`gower`: the distance of Gower (1971) for mixed columns, with the conventions of R's daisy."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from arrayclust.backend.selection import backend_of, select
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.gower_coder import GowerCoder
from arrayclust.distance.gower_columns import learn_term
from arrayclust.table.new_rows import with_order
from arrayclust.table.table import Table, read_unchecked, with_text_checked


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
    space = coder.space(coder.points(table), has_missing=False).on(select(backend, table.values))
    return Dissimilarity("gower", coder, space, table.rows, backend_of(table.values))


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
