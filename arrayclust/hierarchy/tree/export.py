"""Trees to and from other programs: SciPy's matrix, Newick, and R's hclust fields."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np

from arrayclust.backend.arrays import first_true, to_host
from arrayclust.hierarchy.tree.matrix import children, sizes
from arrayclust.table.numeric import numbers
from arrayclust.table.table import read_table


def checked_linkage(given: Any) -> np.ndarray:
    """A copy of a linkage matrix, once it is shown to be a tree."""
    given = getattr(given, "linkage", given)
    matrix = np.array(to_host(numbers(read_table(given), "a linkage matrix", "Check its source.")))
    n = len(matrix) + 1
    if matrix.shape[1] != 4:
        raise ValueError(f"A linkage matrix has 4 columns, not {matrix.shape[1]}.")

    def refuse(flawed: np.ndarray, cause: str) -> None:
        if at := first_true(flawed):
            raise ValueError(
                f"Row {at[0]} of the linkage matrix {cause}: {matrix[at[0]].tolist()}."
            )

    sides = matrix[:, :2]
    unformed = (sides % 1 != 0) | (sides < 0) | (sides >= n + np.arange(n - 1)[:, None])
    refuse(unformed, "names a cluster that does not exist by then")
    refuse(
        np.bincount(sides.astype(int).ravel())[sides.astype(int)] > 1, "names a cluster used twice"
    )
    refuse(matrix[:, 2] < 0, "has a negative height")
    refuse(sizes(matrix)[sides.astype(int)].sum(axis=1) != matrix[:, 3], "has the wrong size")
    return matrix


def checked_names(names: Collection[Any], n: int) -> np.ndarray:
    if isinstance(names, str) or len(names) != n:
        raise ValueError(f"names needs one entry for each of the {n} rows.")
    return np.fromiter(names, object, n)


def newick(linkage: np.ndarray, names: range | np.ndarray) -> str:
    n, (left, right) = len(linkage) + 1, (side.tolist() for side in children(linkage))
    height = [0.0] * n + linkage[:, 2].tolist()
    parts, todo = [], [";", 2 * n - 2]
    while todo:
        node: Any = todo.pop()
        if isinstance(node, str):
            parts.append(node)
        elif node < n:
            parts.append(_quoted(str(names[node])))
        else:
            a, b = left[node - n], right[node - n]
            todo += [
                f":{height[node] - height[b]!r})",
                b,
                f":{height[node] - height[a]!r},",
                a,
                "(",
            ]
    return "".join(parts)


def _quoted(name: str) -> str:
    # Unquoted, an underscore would read as a space. A line break is not allowed even in quotes.
    if re.fullmatch(r"[A-Za-z0-9.+-]+", name):
        return name
    return "'" + re.sub(r"[\r\n]", " ", name).replace("'", "''") + "'"


def r_merge(linkage: np.ndarray) -> np.ndarray:
    """R's `merge` matrix, in which row i is -(i + 1) and the cluster of step s is s + 1."""
    n, sides = len(linkage) + 1, linkage[:, :2].astype(np.int64)
    return np.where(sides < n, -sides - 1, sides - n + 1)
