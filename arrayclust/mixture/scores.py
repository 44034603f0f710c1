"""The table of BIC or ICL values from a search."""

import math
from html import escape
from typing import Any

import numpy as np

from arrayclust.table.output import Library, new_frame


class ScoreTable:
    """`table[model, n_components]` is a float, larger being better; NaN for a failed fit.

    `values` is the (sizes, models) array, and `reasons` says why each failed fit failed.
    """

    def __init__(
        self,
        criterion: str,
        models: list[str],
        n_components: list[int],
        values: np.ndarray,
        reasons: dict[tuple[str, int], str],
    ) -> None:
        self.criterion, self.models, self.n_components = criterion, models, n_components
        self.values, self.reasons = values, reasons

    def __getitem__(self, cell: tuple[str, int]) -> float:
        is_pair = isinstance(cell, tuple) and len(cell) == 2
        if not (is_pair and cell[0] in self.models and cell[1] in self.n_components):
            raise KeyError(
                f"{cell!r} was not tried. Index by a model from {self.models} and then a size "
                f"from {self.n_components}."
            )
        return float(self.values[self.n_components.index(cell[1]), self.models.index(cell[0])])

    def top(self, count: int = 3) -> list[tuple[str, int, float]]:
        """The best fits as (model, n_components, value). Ties go to the smaller and the earlier."""
        cells = [(m, size, self[m, size]) for size in self.n_components for m in self.models]
        return sorted((c for c in cells if not math.isnan(c[2])), key=lambda c: -c[2])[:count]

    def to_frame(self, library: Library = "pandas") -> Any:
        """A "pandas", "polars" or "pyarrow" table: a row for each size, a column a model."""
        columns = zip(self.models, self.values.T, strict=True)
        return new_frame("n_components", self.n_components, [*columns], library)

    def _texts(self, model: str) -> list[str]:
        digits = 0 if np.nanmax(np.abs(self.values)) >= 1e5 else 1
        values = (self[model, size] for size in self.n_components)
        return ["-" if math.isnan(value) else f"{value:.{digits}f}" for value in values]

    def __repr__(self) -> str:
        best = self.top(1)[0][:2]
        width = max(len(text) for model in self.models for text in self._texts(model)) + 2
        lines = [f"{self.criterion} by model and number of components (* best, - failed)"]
        # Models go down the page, so that the default search fits a terminal.
        lines.append(" " * 3 + "".join(f"{size:>{width - 1}} " for size in self.n_components))
        for model in self.models:
            marks = ("*" if (model, size) == best else " " for size in self.n_components)
            cells = (
                f"{t + mark:>{width}}" for t, mark in zip(self._texts(model), marks, strict=True)
            )
            lines.append(f"{model:3}{''.join(cells)}")
        return "\n".join(line.rstrip() for line in lines)

    def _repr_html_(self) -> str:
        best = self.top(1)[0][:2]
        rows = ["<th></th>" + "".join(f"<th>{size}</th>" for size in self.n_components)]
        for model in self.models:
            cells = [f"<th>{model}</th>"]
            for size, text in zip(self.n_components, self._texts(model), strict=True):
                reason = self.reasons.get((model, size))
                title = f' title="{escape(reason)}"' if reason else ""
                cells.append(
                    f"<td{title}>{f'<b>{text}</b>' if (model, size) == best else text}</td>"
                )
            rows.append("".join(cells))
        caption = f"<caption>{self.criterion} by model and number of components</caption>"
        return f"<table>{caption}{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"
