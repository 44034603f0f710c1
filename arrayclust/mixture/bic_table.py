"""The table of BIC or ICL values from a search."""

import math
import re
from collections import Counter
from html import escape

import numpy as np

from arrayclust.common.types import Frame
from arrayclust.table.output import Library, new_frame

_MARKS = {"*": "best", "-": "failed", "!": "overfitted", "~": "unpolished"}
# The commonest causes of failure that a summary lists.
MOST_CAUSES = 3


class ScoreTable:
    """The BIC or ICL of each fit that `mclust` tried: ``table[model, n_components]``.

    Larger is better. In print, ``*`` marks the winner, ``-`` a failed fit, ``!`` an overfitted one
    and ``~`` an unpolished one.

    Attributes
    ----------
    criterion : str
        "BIC" or "ICL".
    models : list of str
        The covariance models tried.
    n_components : list of int
        The sizes tried.
    values : ndarray of shape (sizes, models)
        The scores. NaN for a failed fit.
    reasons : dict
        Why each failed (model, n_components) failed.
    overfitted : list of (model, n_components)
        Fits whose score may be chance. They cannot beat a fit that is not overfitted.
    unpolished : list of (model, n_components)
        Fits that were too far behind to be run to their end. The score is exact for the parameters
        that they had reached.

    Examples
    --------
    >>> x = [1.0, 1.2, 0.8, 1.1, 0.9, 5.0, 5.2, 4.8, 5.1, 4.9]
    >>> table = ac.mclust(x, [1, 2, 3], models="E", n_init=1).bic_table
    >>> round(table["E", 2], 1)
    -12.3
    """

    def __init__(
        self,
        criterion: str,
        models: list[str],
        n_components: list[int],
        values: np.ndarray,
        reasons: dict[tuple[str, int], str],
        overfitted: list[tuple[str, int]],
        unpolished: list[tuple[str, int]],
    ) -> None:
        self.criterion, self.models, self.n_components = criterion, models, n_components
        self.values, self.reasons = values, reasons
        self.overfitted, self.unpolished = overfitted, unpolished

    def __getitem__(self, cell: tuple[str, int]) -> float:
        is_pair = isinstance(cell, tuple) and len(cell) == 2
        if not (is_pair and cell[0] in self.models and cell[1] in self.n_components):
            raise KeyError(
                f"{cell!r} was not tried. Index by a model from {self.models} and then a size "
                f"from {self.n_components}."
            )
        return float(self.values[self.n_components.index(cell[1]), self.models.index(cell[0])])

    def top(self, count: int = 3) -> list[tuple[str, int, float]]:
        """List the best fits, best first.

        Overfitted fits come after all others, and failed ones are left out. Ties go to the smaller
        size, and then to the earlier model.

        Parameters
        ----------
        count : int, default 3
            The most fits to list.

        Returns
        -------
        list of (str, int, float)
            Each fit's model, number of components and score.

        Examples
        --------
        >>> x = [1.0, 1.2, 0.8, 1.1, 0.9, 5.0, 5.2, 4.8, 5.1, 4.9]
        >>> table = ac.mclust(x, [1, 2, 3], models="E", n_init=1).bic_table
        >>> [(model, size, round(bic, 1)) for model, size, bic in table.top(1)]
        [('E', 2, -12.3)]
        """
        cells = [(m, size, self[m, size]) for size in self.n_components for m in self.models]
        fitted = (cell for cell in cells if not math.isnan(cell[2]))
        return sorted(fitted, key=lambda cell: (cell[:2] in self.overfitted, -cell[2]))[:count]

    def to_frame(self, library: Library = "pandas") -> Frame:
        """Give the scores as a data frame.

        Parameters
        ----------
        library : {"pandas", "polars", "pyarrow"}, default "pandas"
            The library whose table to return.

        Returns
        -------
        data frame
            A row for each size and a column for each model. The sizes are in "n_components", which
            is the index in pandas and otherwise the first column.

        Examples
        --------
        >>> x = [1.0, 1.2, 0.8, 1.1, 0.9, 5.0, 5.2, 4.8, 5.1, 4.9]
        >>> table = ac.mclust(x, [1, 2, 3], models="E", n_init=1).bic_table
        >>> table.to_frame().loc[2].round(1).to_dict()
        {'E': -12.3}
        """
        columns = zip(self.models, self.values.T, strict=True)
        return new_frame("n_components", self.n_components, [*columns], library)

    def _marks(self) -> dict[tuple[str, int], str]:
        marks = dict.fromkeys(self.unpolished, "~") | dict.fromkeys(self.overfitted, "!")
        return marks | {self.top(1)[0][:2]: "*"}

    def _texts(self, model: str) -> list[str]:
        digits = 0 if np.nanmax(np.abs(self.values)) >= 1e5 else 1
        values = (self[model, size] for size in self.n_components)
        return ["-" if math.isnan(value) else f"{value:.{digits}f}" for value in values]

    def _title(self, marks: set[str]) -> str:
        marks = marks | {"-"} if self.reasons else marks
        key = ", ".join(f"{mark} {word}" for mark, word in _MARKS.items() if mark in marks)
        title = f"{self.criterion} by model and number of components"
        return f"{title} ({key})" if key else title

    def __repr__(self) -> str:
        marks = self._marks()
        width = max(len(text) for model in self.models for text in self._texts(model)) + 2
        lines = [self._title({*marks.values()})]
        # Models go down the page, so that the default search fits a terminal.
        lines.append(" " * 3 + "".join(f"{size:>{width - 1}} " for size in self.n_components))
        for model in self.models:
            cells = zip(self.n_components, self._texts(model), strict=True)
            texts = (f"{text + marks.get((model, size), ' '):>{width}}" for size, text in cells)
            lines.append(f"{model:3}{''.join(texts)}")
        return "\n".join(line.rstrip() for line in lines)

    def _repr_html_(self) -> str:
        marks = self._marks()
        rows = ["<th></th>" + "".join(f"<th>{size}</th>" for size in self.n_components)]
        for model in self.models:
            cells = [f"<th>{model}</th>"]
            for size, text in zip(self.n_components, self._texts(model), strict=True):
                reason, mark = self.reasons.get((model, size)), marks.get((model, size), "")
                title = f' title="{escape(reason)}"' if reason else ""
                cells.append(f"<td{title}>{f'<b>{text}</b>' if mark == '*' else text + mark}</td>")
            rows.append("".join(cells))
        caption = f"<caption>{self._title({*marks.values()} - {'*'})}</caption>"
        return f"<table>{caption}{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"


def census(table: ScoreTable) -> list[str]:
    """Lines that say how many fits failed and why, and how many are marked."""
    counts = map(len, (table.reasons, table.overfitted, table.unpolished))
    words = zip(counts, ("failed", "overfitted", "unpolished"), strict=True)
    if not (found := [f"{count} {word}" for count, word in words if count]):
        return []
    # Strip the step or size that begins a reason, so that equal causes are counted together.
    particular = re.compile(r"^(degenerate at step \d+: |\d+ components, but )")
    causes = Counter(particular.sub("", reason) for reason in table.reasons.values())
    listed = causes.most_common(MOST_CAUSES)
    lines = [f"of {table.values.size} fits: {', '.join(found)}"]
    lines += [f"  {count} failed: {cause}" for cause, count in listed]
    if rest := causes.total() - sum(count for _, count in listed):
        lines.append(f"  {rest} failed in other ways: see bic_table.reasons")
    return lines
