"""Small tables as plain text."""

from collections.abc import Iterable
from typing import Any


class Text(str):
    """A string that a prompt or a notebook shows as it would print."""

    def __repr__(self) -> str:
        return str(self)


BRIEF_ROWS, BRIEF_COLUMNS = 40, 10


def aligned(
    columns: Iterable[Any], names: Iterable[Any], rows: Iterable[Iterable[Any]], brief: bool = False
) -> str:
    """Row names on the left and right-aligned cells; floats get six significant digits.

    `brief` cuts a large table short, with dots.
    """
    cells = [["", *columns], *([name, *row] for name, row in zip(names, rows, strict=True))]
    if brief and len(cells[0]) > BRIEF_COLUMNS + 2:
        cells = [[*line[: BRIEF_COLUMNS + 1], "..."] for line in cells]
    if brief and len(cells) > BRIEF_ROWS + 2:
        cells = [*cells[: BRIEF_ROWS + 1], ["..."] * len(cells[0])]
    texts = [[_one_line(cell) for cell in line] for line in cells]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    return "\n".join(
        "  " + "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])])
        for line in texts
    )


def _one_line(cell: object) -> str:
    return f"{cell:.6g}" if isinstance(cell, float) else " ".join(str(cell).split())
