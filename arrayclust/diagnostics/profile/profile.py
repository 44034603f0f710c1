"""`profile`: what the groups of a labelling are like."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from arrayclust.backend.arrays import Array, filled, spans, to_host
from arrayclust.backend.calls import public_call
from arrayclust.backend.memory import require_room, tile_cells
from arrayclust.backend.selection import Backend, host, select
from arrayclust.common.types import BackendName, ColumnLike, TableLike
from arrayclust.diagnostics.labelling import Labels, fitted_columns, read_groups, weights_for
from arrayclust.diagnostics.profile.identifiers import find_identifiers, with_other_text_checked
from arrayclust.diagnostics.profile.result import Profile, level_scores
from arrayclust.diagnostics.profile.summaries import Levels, Numbers, summarise_numbers
from arrayclust.mixture.result import Mixture
from arrayclust.partition.kmeans.result import KMeans
from arrayclust.partition.pam.result import Medoids
from arrayclust.table.columns import Column
from arrayclust.table.logarithms import Logarithms
from arrayclust.table.numeric import without_infinity
from arrayclust.table.table import Table, decode, read_unchecked
from arrayclust.table.weights import read_weights

MOST_PROFILED_LEVELS = 1000
# The texts that are kept of each group.
EXAMPLES = 3
# In the search for a typical row, a missing value counts as this many squared standard deviations.
MISSING_COST = 4.0
# Costs within this factor differ only by rounding, so the earliest row is the typical one.
TIED_COSTS = 1 + 1e-9

# A statistic's name in `Profile`, and then by column its values in the groups and last overall.
Statistics = dict[str, dict[Hashable, Any]]
STATISTICS = "means medians spreads differences level_shares commonest shares missing"


@public_call
def profile(
    table: TableLike,
    labels: Labels,
    *,
    sample_weight: ColumnLike | None = None,
    backend: BackendName | None = None,
) -> Profile:
    """Describe each group, beside the whole table, and say what sets it apart.

    Parameters
    ----------
    table : array or data frame
        Numbers, dates or categories. It may have columns that were not clustered, such as an
        outcome. Missing values are left out. An ordered category is shown by its mean score. Free
        text and identifiers never set a group apart; a few typical rows' texts are shown instead.
    labels : array, series or fit
        A label for each row, matched by position. Noise, label -1, counts as a group. With the
        result of `kmeans` or `mclust`, typical rows go by its columns and its scaling; with that
        of `pam` they are the medoids. Otherwise all columns count, standardized.
    sample_weight : array, optional
        A positive weight for each row. Weights count as repeated rows. By default a fit's own.
    backend : {"numpy", "cupy", "auto"}, optional
        Where the work runs. By default as `use_backend` or `set_backend` says, else where the
        table lives.

    Returns
    -------
    Profile

    Examples
    --------
    >>> ac.profile({"age": [21, 23, 28, 70], "home": ["rent", "rent", "own", "own"]}, [0, 0, 0, 1])
    Means and shares of 2 groups
                       0     1  overall
      rows             3     1        4
      typical row      1     3
      age             24    70     35.5
      home = own     33%  100%      50%
      home = rent    67%    0%      50%
    <BLANKLINE>
    What sets each group apart
      0: low age (24 against 35.5), home = rent (67% against 50%)
      1: high age (70 against 35.5), home = own (100% against 50%)
    """
    data = read_unchecked(table)
    n = data.shape[0]
    codes, groups, _ = read_groups(labels, "labels", n, data.rows)
    identifiers = find_identifiers(data, codes)
    data = with_other_text_checked(data, identifiers)
    sample_weight = weights_for(labels, sample_weight)
    weight = None if sample_weight is None else read_weights(sample_weight, n, data.rows)
    chosen = select(backend, data.values)
    values, sizes = chosen.asarray(without_infinity(data)), np.bincount(codes, weight)
    # Few groups sort by radix, which is several times quicker.
    order = np.argsort(codes.astype(np.min_scalar_type(len(groups))), kind="stable")
    found: Statistics = {kind: {} for kind in STATISTICS.split()}
    units, totals = _units(labels, data, identifiers), np.append(sizes, sizes.sum())
    cost = _add_numbers(
        found,
        data,
        values=values,
        codes=codes,
        order=order,
        weight=weight,
        totals=totals,
        units=units,
        logarithms=_fitted_logarithms(labels, data, units),
        backend=chosen,
    )
    for j, column in enumerate(data.columns):
        if column.is_coded:
            own = _add_category(found, column, to_host(values[:, j]), codes, weight, totals)
            cost += own[order] if column.name in units and column.kind != "ordered" else 0
    if isinstance(labels, Medoids):
        cost = labels.distances[order]
        typical = labels.medoids
    else:
        starts = np.searchsorted(codes[order], np.arange(len(groups)))
        near = np.flatnonzero(cost <= TIED_COSTS * np.minimum.reduceat(cost, starts)[codes[order]])
        typical = order[near[np.searchsorted(near, starts)]]
    texts = [j for j in identifiers if data.columns[j].is_coded]
    shared: dict[str, Any] = {
        "columns": [c.name for c in data.columns],
        "ordered_levels": {c.name: list(c.levels) for c in data.columns if c.kind == "ordered"},
        "identifiers": [data.columns[j].name for j in identifiers],
        "backend": chosen.name,
    }
    overall = Profile(
        groups=["overall"],
        sizes=totals[-1:],
        typical_rows=None,
        typical_names=None,
        examples={},
        overall=None,
        **shared | _part(found, slice(-1, None)),
    )
    return Profile(
        groups=groups,
        sizes=sizes,
        typical_rows=typical,
        typical_names=(typical if data.row_names is None else data.row_names[typical]).tolist(),
        examples=_examples(data, texts, codes, order[np.argsort(cost, kind="stable")])
        if texts
        else {},
        overall=overall,
        **shared | _part(found, slice(-1)),
    )


def _examples(
    data: Table, texts: list[int], codes: np.ndarray, rows: np.ndarray
) -> dict[Hashable, list[list[Any]]]:
    """Of these columns, each group's first few different values in this order of the `rows`.

    Stock answers such as "none", which several groups give, come last.
    """
    found: dict[Hashable, list[list[Any]]] = {}
    for j in texts:
        column, cells = data.columns[j], to_host(data.values[:, j])
        known = rows[~np.isnan(cells[rows])]
        pairs = codes[known] * len(column.levels) + cells[known].astype(np.int64)
        firsts = known[np.sort(np.unique(pairs, return_index=True)[1])]
        levels = cells[firsts].astype(np.int64)
        by_group = firsts[np.lexsort((np.bincount(levels)[levels] > 1, codes[firsts]))]
        parts = np.split(by_group, np.searchsorted(codes[by_group], np.arange(codes.max()) + 1))
        found[column.name] = [
            [column.levels[int(cell)] for cell in cells[part[:EXAMPLES]]] for part in parts
        ]
    return found


def _part(found: Any, groups: slice) -> Any:
    if isinstance(found, dict):
        return {key: _part(value, groups) for key, value in found.items()}
    return found[groups]


def _units(labels: Labels, data: Table, identifiers: list[int]) -> dict[Hashable, float | None]:
    """The columns that make a row typical, each with its unit. None is its standard deviation."""
    names = [column.name for column in data.columns]
    plain = dict.fromkeys(name for j, name in enumerate(names) if j not in identifiers)
    if not isinstance(labels, KMeans | Mixture):
        return plain
    schema, numeric = fitted_columns(labels)
    fitted = [column.name for column in schema.columns]
    if not (schema.named and data.schema.named) and len(fitted) == len(names):
        fitted = names
    if not set(fitted) <= set(names):
        # The table only describes the rows, and is not the one that was clustered.
        return plain
    # A mixture follows each column's spread, even if it was not scaled.
    units: dict[Hashable, float | None] = dict.fromkeys(
        fitted, 1.0 if isinstance(labels, KMeans) else None
    )
    if labels._scaling is not None:
        units |= zip((fitted[j] for j in numeric), labels._scaling.spread, strict=True)
    if isinstance(labels, Mixture):
        # Their spreads are of scores, and not of the table's values.
        units |= dict.fromkeys(fitted[j] for j in labels._distribution.coding.scales)
    return units


def _fitted_logarithms(
    labels: Labels, data: Table, units: dict[Hashable, float | None]
) -> Logarithms | None:
    """Those that the `units` are of, for each column of this table."""
    scaling = labels._scaling if isinstance(labels, KMeans) else None
    if scaling is None or scaling.logarithms is None or None in units.values():
        return None
    place = {column.name: j for j, column in enumerate(data.columns)}
    found = np.zeros((2, len(place)))
    found[:, [place[name] for name in units]] = scaling.logarithms
    return Logarithms(*found)


def _add_numbers(
    found: Statistics,
    data: Table,
    values: Array,
    codes: np.ndarray,
    order: np.ndarray,
    weight: np.ndarray | None,
    totals: np.ndarray,
    units: dict[Hashable, float | None],
    logarithms: Logarithms | None,
    backend: Backend,
) -> np.ndarray:
    """Returns, for the rows in this `order`, the squared distance to their group's means."""
    xp, place, codes = backend.xp, backend.asarray, codes[order]
    numeric = np.flatnonzero([column.kind not in ("nominal", "mixed") for column in data.columns])
    rows, code, cost = place(order), place(codes), filled(len(order), 0.0, values)
    w = None if weight is None else place(weight[order])
    for some in spans(len(numeric), 4 * tile_cells(values) // len(order)):
        x = xp.take(xp.take(values, place(numeric[some]), axis=1), rows, axis=0)
        columns = [data.columns[j] for j in numeric[some]]
        for j, column in enumerate(columns):
            if column.kind == "ordered":
                x[:, j] = decode(x[:, j], level_scores(column.levels))
        numbers = summarise_numbers(x, codes, w, backend)
        for j, column in enumerate(columns):
            _add_column(found, column, Numbers(*(own[:, j] for own in numbers)), totals)
        if logarithms is not None:
            x = logarithms.of_columns(numeric[some]).apply(x)
            numbers = summarise_numbers(x, codes, w, backend)
        given = [units.get(column.name, 0.0) for column in columns]
        unit = np.where([x is None for x in given], numbers.spread[-1], np.array(given, float))
        x -= xp.take(place(numbers.mean), code, axis=0)
        x /= place(np.where(unit > 0, unit, np.inf))
        cost += xp.sum(xp.where(xp.isnan(x), place(MISSING_COST * (unit > 0)), x * x), axis=1)
    return np.array(to_host(cost))


def _add_column(found: Statistics, column: Column, numbers: Numbers, totals: np.ndarray) -> None:
    name, spread = column.name, numbers.spread
    found["means"][name] = column.by_own_clock(numbers.mean)
    found["medians"][name] = column.by_own_clock(numbers.median)
    found["spreads"][name] = (
        Column(name, "duration").in_own_terms(spread)
        if column.kind in ("date", "duration")
        else spread
    )
    # A constant column's means differ only by rounding.
    varies = spread[-1] > 1e-14 * abs(numbers.mean[-1])
    found["differences"][name] = (numbers.mean - numbers.mean[-1]) / (
        spread[-1] if varies else np.inf
    )
    _add_missing(found, name, numbers.present, totals)


def _add_missing(found: Statistics, name: Hashable, count: np.ndarray, totals: np.ndarray) -> None:
    # Sums of weights differ by rounding.
    if (lacks := (shares := 1 - count / totals) > 1e-12).any():
        found["missing"][name] = shares * lacks


def _add_category(
    found: Statistics,
    column: Column,
    cells: np.ndarray,
    codes: np.ndarray,
    weight: np.ndarray | None,
    totals: np.ndarray,
) -> np.ndarray:
    """Returns each row's cost: twice the share of its group that has another level."""
    name, groups = column.name, len(totals)
    pairs = Levels.of(cells, codes, weight).with_overall(groups - 1)
    count = np.bincount(pairs.group, pairs.weight, groups)
    _add_missing(found, name, count, totals)
    count = np.where(count > 0, count, np.nan)
    commonest, most = pairs.commonest(groups)
    found["commonest"][name] = [None if at < 0 else column.levels[at] for at in commonest]
    found["shares"][name] = most / count
    cells_needed = 2 * groups * min(len(column.levels), MOST_PROFILED_LEVELS)
    require_room(cells_needed, host(), f"The shares of {column}", "Leave that column out.")
    levels, weights = pairs.table(groups, MOST_PROFILED_LEVELS)
    shares = weights / count
    found["level_shares"][name] = dict(
        zip((column.levels[at] for at in levels), shares, strict=True)
    )
    # By level: its row of `shares`. A rarer one and a missing value get the two rows that follow.
    place = np.full(len(column.levels) + 1, len(levels))
    place[levels], place[-1] = np.arange(len(levels)), len(levels) + 1
    costs = np.vstack([2 * (1 - shares), np.full(groups, 2), np.full(groups, MISSING_COST)])
    return costs[place[np.nan_to_num(cells, nan=-1).astype(np.int64)], codes]
