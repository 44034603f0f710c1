"""`profile`: what the groups of a labelling are like."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from array_api_compat import array_namespace

from arrayclust.backend.arrays import (
    Array,
    Segments,
    first_true,
    lexical_order,
    run_starts,
    spans,
    to_host,
    together_on_host,
)
from arrayclust.backend.memory import explains_memory, tile_cells
from arrayclust.backend.selection import select
from arrayclust.common.types import BackendName, ColumnLike, Frame, TableLike
from arrayclust.results.base import Result
from arrayclust.results.text import aligned
from arrayclust.table.labels import read_labels
from arrayclust.table.numeric import infinite_cell
from arrayclust.table.output import Library, new_frame
from arrayclust.table.table import read_table


@dataclass(frozen=True, repr=False, eq=False)
class Profile(Result):
    """What each group of a labelling is like. `profile` makes it, and it prints as a table.

    Every list and array has an entry for each group. Missing values are left out; a group with no
    value in a column has NaN there (NaT for times), or None as its commonest level.

    Attributes
    ----------
    groups : list
        The labels, in sorted order.
    sizes : numpy.ndarray
        The number of rows.
    columns : list
        The names of the table's columns; for an array, their positions.
    means : dict of numpy.ndarray
        By column name, the means of numbers, booleans, dates and durations.
    commonest : dict of list
        By column name, the commonest level of categories. The first level wins a tie.
    shares : dict of numpy.ndarray
        By column name, that level's share of the values that are present.
    backend : str
        Where the work ran.

    Examples
    --------
    >>> found = ac.profile([[1, "a"], [3, "a"], [8, "b"]], ["low", "low", "high"])
    >>> found.groups, found.means[0].tolist(), found.commonest[1]
    (['high', 'low'], [8.0, 2.0], ['b', 'a'])
    """

    groups: list[Any]
    sizes: np.ndarray
    columns: list[Any]
    means: dict[Any, np.ndarray]
    commonest: dict[Any, list[Any]]
    shares: dict[Any, np.ndarray]
    backend: str

    def to_frame(self, library: Library = "pandas") -> Frame:
        """Give the profile as a frame with a row for each group.

        Parameters
        ----------
        library : {"pandas", "polars", "pyarrow"}, default "pandas"
            The kind of frame to make.

        Returns
        -------
        data frame
            "cluster" (the index in pandas), "rows", and then each column's mean, or its
            commonest level and that level's share.

        Examples
        --------
        >>> ac.profile([[1], [3], [8]], [0, 0, 1]).to_frame()
                 rows    0
        cluster
        0           2  2.0
        1           1  8.0
        """
        columns: list[tuple[Any, Any]] = [(self._unused_name("rows"), self.sizes)]
        for name in self.columns:
            if name in self.means:
                columns.append((name, self.means[name]))
            else:
                columns += [(name, self.commonest[name]), (f"{name} share", self.shares[name])]
        return new_frame(self._unused_name("cluster"), self.groups, columns, library)

    def _unused_name(self, name: str) -> str:
        while name in self.columns:
            name += "_"
        return name

    def _cells(self, name: Hashable) -> list[Any]:
        if name in self.means:
            return list(self.means[name])
        pairs = zip(self.commonest[name], self.shares[name], strict=True)
        return ["-" if level is None else f"{level} {share:.0%}" for level, share in pairs]

    def __repr__(self) -> str:
        rows = [[f"{size:,}" for size in self.sizes], *map(self._cells, self.columns)]
        table = aligned(self.groups, ["rows", *self.columns], rows, brief=True)
        return f"Means and commonest levels of {len(self.groups):,} groups\n{table}"


@explains_memory
def profile(table: TableLike, labels: ColumnLike, *, backend: BackendName | None = None) -> Profile:
    """Describe each group by its size, its means and its commonest categories.

    Parameters
    ----------
    table : array or data frame
        Numbers, dates or categories. Missing values are left out.
    labels : array or series
        A label for each row, matched by position. Noise, label -1, counts as a group.
    backend : {"numpy", "cupy", "auto"}, optional
        Where the work runs. By default as `use_backend` or `set_backend` says, else where the
        table lives.

    Returns
    -------
    Profile

    Examples
    --------
    >>> found = ac.profile([[1, "a"], [3, "a"], [8, "b"]], [0, 0, 1])
    >>> found.sizes.tolist(), found.means[0].tolist(), found.commonest[1]
    ([2, 1], [2.0, 8.0], ['a', 'b'])
    """
    data = read_table(table)
    codes, groups, _ = read_labels(labels, "labels", data.values.shape[0], data.rows)
    chosen = select(backend, data.values)
    xp, values = chosen.xp, chosen.asarray(data.values)
    if at := first_true(xp.isinf(values)):
        raise infinite_cell(data, *at)
    order = chosen.asarray(np.argsort(codes, kind="stable"))
    code = chosen.asarray(codes)[order]
    by_group, means, commonest, shares = Segments(code), {}, {}, {}
    for some in spans(values.shape[1], 4 * tile_cells(values) // values.shape[0]):
        cells = xp.take(values[:, some], order, axis=0)
        present = ~xp.isnan(cells)
        terms = xp.astype(present, xp.float64), xp.where(present, cells, 0.0)
        count, sums = together_on_host(*(by_group.reduce(term, xp.add) for term in terms))
        count = np.where(count > 0, count, np.nan)
        for j, column in enumerate(data.columns[some]):
            if column.is_coded:
                known = present[:, j]
                levels, most = _commonest(code[known], cells[:, j][known], len(groups))
                commonest[column.name] = [None if i < 0 else column.levels[i] for i in levels]
                shares[column.name] = most / count[:, j]
            else:
                means[column.name] = column.in_own_terms(sums[:, j] / count[:, j])
    names = [column.name for column in data.columns]
    return Profile(groups, np.bincount(codes), names, means, commonest, shares, chosen.name)


def _commonest(group: Array, level: Array, groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Each group's commonest level (the first of equals; -1 if it has none) and its count."""
    xp = array_namespace(group)
    pairs, counts = xp.unique_counts(group * 2**32 + xp.astype(level, xp.int64))
    order = lexical_order(pairs // 2**32, -counts, pairs)
    best = order[run_starts(pairs[order] // 2**32)]
    where, found = np.divmod(to_host(pairs[best]), 2**32)
    levels, most = np.full(groups, -1), np.zeros(groups)
    levels[where], most[where] = found, to_host(counts[best])
    return levels, most
