"""`gower`: the distance of Gower (1971) for mixed columns, with the conventions of R's daisy."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from array_api_compat import is_array_api_obj

from arrayclust.backend.arrays import to_host
from arrayclust.backend.calls import public_call
from arrayclust.backend.chunks import beside
from arrayclust.backend.gpu import Estimate
from arrayclust.backend.selection import backend_of, select
from arrayclust.backend.tensors import as_array, viewed
from arrayclust.common.arguments import choose
from arrayclust.common.types import BackendName, ColumnLike, TableLike
from arrayclust.distance.dissimilarity import Dissimilarity
from arrayclust.distance.gower.balance import balanced
from arrayclust.distance.gower.coder import GowerCoder
from arrayclust.distance.gower.terms import TYPE_NAMES, TypeName, learn_term, with_robust_range
from arrayclust.kernels.work import all_pairs
from arrayclust.table.logarithms import in_logarithms, learn_logarithms
from arrayclust.table.new_rows import with_orders
from arrayclust.table.table import Table, read_unchecked, with_text_checked

# An iterable in place of a type's name is the column's levels, from low to high.
Types: TypeAlias = Mapping[Any, TypeName | Iterable[Any]] | Sequence[Any] | TypeName
Weights: TypeAlias = Mapping[Any, float] | ColumnLike


@public_call
def gower(
    table: TableLike,
    types: Types | None = None,
    *,
    weights: Weights | Literal["balanced"] | None = None,
    ranges: Literal["full", "robust"] = "full",
    undefined: float | None = None,
    backend: BackendName | None = None,
) -> Dissimilarity:
    """Gower's distances between rows of mixed columns, computed when asked for.

    The distance is a weighted mean of one term for each column, as in R's `daisy`. A missing value
    leaves its column out of that pair's mean. A pair with no column left has no distance: it is
    NaN in the arrays, and `hclust` refuses it, unless `undefined` gives it one.

    Parameters
    ----------
    table : array or data frame
        n rows of numbers, dates, booleans or categories.
    types : dict, list or str, optional
        A type by column name (position, for an array), or a list with one for every column, or one
        type or list of levels for all. By default it follows the dtype.
        Unlike in R, booleans are symmetric.

        - "numeric": the absolute difference, divided by the column's range.
        - "logratio", "ordratio": the same on the logarithms, or on the distinct values' ranks.
        - "ordered", or a list of levels from low to high: the same on the levels' positions.
        - "nominal", or "symmetric" for a column of two values: 0 if equal, and otherwise 1.
        - "asymmetric": the same, but left out where both rows lack the trait (False or 0).
    weights : dict, list or "balanced", optional
        Each column's weight; 1 by default. A weight of 0 leaves a column out. "balanced" gives
        every column the same share of the mean distance, but less to one that seldom varies, such
        as a rare flag.
    ranges : {"full", "robust"}, default "full"
        "robust" squashes the numbers that lie over 3 interquartile ranges beyond a quartile, so
        that an outlier does not flatten its column. They keep their order.
    undefined : float, optional
        The distance between rows that have no column in common, such as 1.0.
    backend : {"numpy", "cupy", "auto"}, optional
        Where to compute. By default as `use_backend` or `set_backend` says, or else where
        the table lives.

    Returns
    -------
    Dissimilarity
        Its `types` says which type each column got.

    Examples
    --------
    >>> people = [[20, "rent"], [30, "own"], [60, None]]
    >>> d = ac.gower(people)
    >>> d.types
    {0: 'numeric', 1: 'nominal'}
    >>> d.condensed().round(3).tolist()
    [0.625, 1.0, 0.75]
    >>> ac.gower(people, weights={0: 3}).condensed().round(4).tolist()
    [0.4375, 1.0, 0.75]
    """
    read = read_unchecked(table, keep=[*_named_in(types), *_named_in(weights)])
    if is_balanced := isinstance(weights, str):
        choose("weights", weights, ["balanced"])
    options = GowerOptions(
        _column_types(read, types),
        _column_weights(read, None if is_balanced else weights),
        is_balanced,
        choose("ranges", ranges, ("full", "robust")) == "robust",
        None if undefined is None else checked_undefined(undefined),
    )
    pairs = zip(options.types, options.weights, strict=True)
    declared = [j for j, (kind, weight) in enumerate(pairs) if kind is not None or not weight]
    return gower_of(with_text_checked(read, declared), options, backend)


class GowerOptions(NamedTuple):
    """The arguments of `gower`, checked, with a type and a weight for each column."""

    types: list[Any]
    weights: np.ndarray
    is_balanced: bool
    is_robust: bool
    undefined: float | None
    takes_logarithms: bool = False

    @classmethod
    def plain(cls, d: int, *, standardized: bool, undefined: float | None = None) -> "GowerOptions":
        return cls([None] * d, np.ones(d), standardized, standardized, undefined)


def gower_of(
    table: Table,
    options: GowerOptions,
    backend: BackendName | None,
    estimate: Estimate = all_pairs,
    row_weights: np.ndarray | None = None,
) -> Dissimilarity:
    """`row_weights` count as repeats, in logarithms, robust ranges and balanced weights."""
    terms, weight, orders = {}, options.weights, {}
    for j in (used := np.flatnonzero(weight).tolist()):
        if isinstance(declared := options.types[j], set | frozenset):
            raise TypeError(f"The levels of {table.columns[j]} are a set, which has no order.")
        if isinstance(declared, Iterable) and not isinstance(declared, str):
            orders[j] = tuple(declared)
    table, logarithms = with_orders(table, orders), None
    if options.takes_logarithms:
        logarithms = learn_logarithms(
            table.values, beside(table.values, row_weights), table.columns
        )
    table = in_logarithms(table, logarithms)
    for j in used:
        term = learn_term(table, j, "ordered" if j in orders else options.types[j])
        terms[j] = with_robust_range(term, table, j, row_weights) if options.is_robust else term
    shares, standardized = (
        weight[weight > 0] / weight.max(),
        options.is_balanced and options.is_robust,
    )
    coder = GowerCoder(table.schema, terms, shares, options.undefined, standardized, logarithms)
    points = coder.points(table)
    if options.is_balanced:
        coder = replace(coder, weight=balanced(coder.spreads(points, row_weights)))
    space = coder.space(points, has_missing=False).on(select(backend, table.values, estimate))
    return Dissimilarity("gower", coder, space, table.rows, backend_of(table.values))


def checked_undefined(given: object) -> float:
    if isinstance(given, bool) or not isinstance(given, Real) or not 0 <= float(given) < 1e50:
        raise ValueError(f"undefined is a distance, so a number from 0 to 1e50, not {given!r}.")
    return float(given)


def _column_types(table: Table, types: Types | None) -> list[Any]:
    if isinstance(types, str):
        return [types] * len(table.columns)
    if types is None or hasattr(types, "items") or not isinstance(types, Iterable):
        return _per_column(table, "types", types)
    if _are_levels(entries := list(types), table):
        return [types if isinstance(types, set | frozenset) else entries] * len(table.columns)
    return _per_column(table, "types", entries)


def _are_levels(entries: list[Any], table: Table) -> bool:
    """Whether a list holds the levels of all columns, and not a type for each."""
    words = [entry for entry in entries if isinstance(entry, str)]
    others = [entry for entry in entries if not isinstance(entry, str)]
    if not entries or any(entry is None or isinstance(entry, Iterable) for entry in others):
        return False
    in_table = {level for column in table.columns if column.is_coded for level in column.levels}
    # A level may be called "ordered" too, and then the table holds it.
    has_types = any(word.lower() in TYPE_NAMES and word not in in_table for word in words)
    return not has_types and bool(others or in_table)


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


def _column_weights(table: Table, weights: Weights | None) -> np.ndarray:
    if is_array_api_obj(weights := as_array(weights)):
        weights = to_host(viewed(weights)).tolist()
    given = [1.0 if w is None else w for w in _per_column(table, "weights", weights)]
    for column, weight in zip(table.columns, given, strict=True):
        if not isinstance(weight, Real) or not 0 <= float(weight) < math.inf:
            raise ValueError(f"The weight of {column} must be 0 or more and finite: {weight!r}.")
    if not any(given):
        raise ValueError("Every column has weight 0. Give at least one a positive weight.")
    return np.array(given, dtype=np.float64)
