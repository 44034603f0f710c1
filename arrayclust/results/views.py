"""What a result shows: lines and small tables, as text at a prompt and as HTML in a notebook."""

from collections.abc import Iterable, Sequence
from html import escape
from itertools import islice
from typing import Any, NamedTuple

BRIEF_ROWS, BRIEF_COLUMNS = 40, 10
LONGEST_CELL = 60
MOST_LOGGED_NAMES = 20


class Grid(NamedTuple):
    """A table with a name for each row. If it is `brief`, a large one is cut short with dots."""

    columns: Iterable[Any]
    names: Iterable[Any]
    rows: Iterable[Iterable[Any]]
    brief: bool = True

    def texts(self) -> list[list[str]]:
        """Its cells, with the header first. Floats get six significant digits."""
        most_rows, most = (BRIEF_ROWS + 2, BRIEF_COLUMNS + 2) if self.brief else (None, None)
        rows = islice(zip(self.names, self.rows, strict=True), most_rows)
        cells = [[name, *islice(row, most)] for name, row in [("", self.columns), *rows]]
        if self.brief and len(cells[0]) > BRIEF_COLUMNS + 2:
            cells = [[*line[: BRIEF_COLUMNS + 1], "..."] for line in cells]
        if self.brief and len(cells) > BRIEF_ROWS + 2:
            cells = [*cells[: BRIEF_ROWS + 1], ["..."] * len(cells[0])]
        return [[one_line(cell, LONGEST_CELL) for cell in line] for line in cells]


# The first part is the title.
View = Sequence[str | Grid]


class Viewed:
    """Prints and displays its `_view`."""

    def _view(self) -> View:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self._view())

    def _repr_html_(self) -> str:
        title, *rest = self._view()
        parts = [f"<p><b>{escape(str(title))}</b></p>"]
        for part in rest:
            if isinstance(part, Grid):
                parts.append(_html_table(part))
            elif part.strip():
                parts.append(f"<div>{escape(part.strip())}</div>")
        # These classes keep MathJax 2 and 3 from reading users' dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


class Text(str):
    """A string that a prompt or a notebook shows as it would print."""

    def __repr__(self) -> str:
        return str(self)


def as_text(view: View) -> str:
    return "\n".join(_aligned(part) if isinstance(part, Grid) else part for part in view)


def one_line(cell: object, longest: int) -> str:
    text = f"{cell:.6g}" if isinstance(cell, float) else " ".join(str(cell).split())
    return text if len(text) <= longest else text[: longest - 3] + "..."


def scaled_note(standardized: bool | None, logged: Sequence[Any] = ()) -> str:
    """The end of the title of a result that was made with `standardize`."""
    if logged:
        return ", logged and standardized" if standardized else ", logged"
    return ", standardized" if standardized else ""


def logged_lines(logged: Sequence[Any]) -> list[str]:
    """The line under that title which names the columns taken in logarithms, if there are any."""
    return [f"  in logarithms: {listed(logged)}"] if logged else []


def listed(names: Sequence[Any]) -> str:
    shown = ", ".join(one_line(name, LONGEST_CELL) for name in names[:MOST_LOGGED_NAMES])
    return (
        shown
        if len(names) <= MOST_LOGGED_NAMES
        else f"{shown} and {len(names) - MOST_LOGGED_NAMES:,} more"
    )


def _aligned(grid: Grid) -> str:
    texts = grid.texts()
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    return "\n".join(
        "  " + "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])])
        for line in texts
    )


def _html_table(grid: Grid) -> str:
    header, *rows = ([escape(cell) for cell in line] for line in grid.texts())
    head = "".join(f"<th>{cell}</th>" for cell in header)
    body = "".join(
        f"<tr><th>{name}</th>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"
        for name, *cells in rows
    )
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def counted(count: float, noun: str) -> str:
    """Such as "1 group" or "1,200 groups"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
