"""Reading the `connectivity` of `hclust`."""

from typing import Any

import numpy as np

from arrayclust.backend.arrays import first_true, to_host
from arrayclust.hierarchy.graph.edges import Edges
from arrayclust.table.numeric import numbers
from arrayclust.table.row_names import RowNames, refuse_misaligned, row_label
from arrayclust.table.table import read_table


def read_edges(connectivity: Any, n: int, rows: RowNames) -> Edges:
    """An edge for each cell off the diagonal that is not 0, whichever way it points."""
    if hasattr(connectivity, "tocoo"):
        _require_square(connectivity.shape, n)
        cells = connectivity.tocoo()
        first, second, values = map(to_host, (cells.row, cells.col, cells.data))
    else:
        matrix = _dense(connectivity, n, rows)
        first, second = np.nonzero(matrix)
        values = matrix[first, second]
    if at := first_true(np.isnan(values) & (first != second)):
        one, other = (row_label(int(end[at]), rows.names) for end in (first, second))
        raise ValueError(
            f"connectivity is missing between {one} and {other}. Put 0 where two rows are not "
            "neighbours."
        )
    return Edges.between(n, first[values != 0], second[values != 0])


def _dense(connectivity: Any, n: int, rows: RowNames) -> np.ndarray:
    if isinstance(connectivity, np.ndarray) and connectivity.dtype.kind in "biu":
        # As a table it would be widened to float64, which is eight times a mask.
        _require_square(connectivity.shape, n)
        return np.asarray(connectivity)
    try:
        table = read_table(connectivity)
        values = numbers(table, "a graph", "Put 0 where two rows are not neighbours.")
    except (TypeError, ValueError) as error:
        raise type(error)(f"In connectivity, which is an n x n matrix: {error}") from None
    _require_square(table.shape, n)
    refuse_misaligned("connectivity", table.rows, rows)
    columns = RowNames(np.array([column.name for column in table.columns], dtype=object))
    if table.rows.names is not None:
        order = "columns=connectivity.index"
        refuse_misaligned("The header of connectivity", columns, table.rows, order)
    return to_host(values)


def _require_square(shape: tuple[int, ...], n: int) -> None:
    if tuple(shape) != (n, n):
        raise ValueError(
            f"connectivity needs a row and a column for each of the {n:,} rows, but has shape "
            f"{tuple(shape)}. Give a sparse or dense matrix that is not 0 between neighbours."
        )
