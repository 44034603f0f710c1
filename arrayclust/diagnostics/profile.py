"""`profile`: what the groups of a labelling are like."""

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
    to_host,
)
from arrayclust.backend.selection import select
from arrayclust.results.base import Result
from arrayclust.results.text import aligned
from arrayclust.table.labels import read_labels
from arrayclust.table.numeric import infinite_cell
from arrayclust.table.output import Library, new_frame
from arrayclust.table.table import read_table


@dataclass(frozen=True, repr=False, eq=False)
class Profile(Result):
    """For each of the `groups`, in sorted order: its size, and by column name, its `means` or its
    `commonest` level and that level's `shares`. Gaps are passed over.
    """

    groups: list[Any]
    sizes: np.ndarray
    columns: list[Any]
    means: dict[Any, np.ndarray]
    commonest: dict[Any, list[Any]]
    shares: dict[Any, np.ndarray]
    backend: str

    def to_frame(self, library: Library = "pandas") -> Any:
        """A row for each group."""
        columns: list[tuple[Any, Any]] = [(self._free("rows"), self.sizes)]
        for name in self.columns:
            if name in self.means:
                columns.append((name, self.means[name]))
            else:
                columns += [(name, self.commonest[name]), (f"{name} share", self.shares[name])]
        return new_frame(self._free("cluster"), self.groups, columns, library)

    def _free(self, name: str) -> str:
        while name in self.columns:
            name += "_"
        return name

    def _cells(self, name: Any) -> list[Any]:
        if name in self.means:
            return list(self.means[name])
        pairs = zip(self.commonest[name], self.shares[name], strict=True)
        return ["-" if level is None else f"{level} {share:.0%}" for level, share in pairs]

    def __repr__(self) -> str:
        rows = [[f"{size:,}" for size in self.sizes], *map(self._cells, self.columns)]
        table = aligned(self.groups, ["rows", *self.columns], rows, brief=True)
        return f"Means and commonest levels of {len(self.groups):,} groups\n{table}"


def profile(table: Any, labels: Any, *, backend: str | None = None) -> Profile:
    """Each group's size, the means of its numbers and dates, and its commonest categories."""
    data = read_table(table)
    codes, groups, _ = read_labels(labels, "labels", data.values.shape[0], data.rows)
    chosen = select(backend, data.values)
    xp, values = chosen.xp, chosen.asarray(data.values)
    if at := first_true(xp.isinf(values)):
        raise infinite_cell(data, *at)
    order = chosen.asarray(np.argsort(codes, kind="stable"))
    code = chosen.asarray(codes)[order]
    by_group, means, commonest, shares = Segments(code), {}, {}, {}
    for j, column in enumerate(data.columns):
        cells = values[:, j][order]
        present = ~xp.isnan(cells)
        count = to_host(by_group.reduce(xp.astype(present, xp.float64), xp.add))
        count = np.where(count > 0, count, np.nan)
        if column.is_coded:
            levels, most = _commonest(code[present], cells[present], len(groups))
            commonest[column.name] = [None if i < 0 else column.levels[i] for i in levels]
            shares[column.name] = most / count
        else:
            sums = to_host(by_group.reduce(xp.where(present, cells, 0.0), xp.add))
            means[column.name] = column.in_own_terms(sums / count)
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
