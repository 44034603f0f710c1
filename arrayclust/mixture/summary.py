"""Parts of a mixture's summary, as lines of text."""

import datetime as dt
from typing import Any

import numpy as np

from arrayclust.mixture.columns.coding import Coding
from arrayclust.results.views import Grid, View, counted

# The most columns that one line names.
MOST_IN_LINE = 8
HEADINGS = {
    "numeric": "numbers",
    "inflated": "numbers",
    "log": "amounts",
    "root": "amounts",
    "count": "counts",
    "ordered": "ordered",
    "date": "dates",
    "nominal": "categories (levels)",
}


def how_read(coding: Coding, missing: np.ndarray, n: int) -> list[str]:
    """How each column was read, and their `missing` cells among n rows."""
    lines = []
    names = [str(column.name) for column in coding.columns]
    by_type: dict[str, list[str]] = {heading: [] for heading in HEADINGS.values()}
    for j, name in zip(coding.numeric, names, strict=False):
        words = f" ({coding.scales[j].words()})" if j in coding.scales else ""
        by_type[HEADINGS[coding.type_of(j)]].append(name + words)
    for (j, cells), name in zip(coding.cells.items(), names[coding.d :], strict=False):
        by_type[HEADINGS[coding.type_of(j)]].append(f"{name} ({len(cells)})")
    if coding.scales or len(by_type["numbers"]) < len(coding.schema.columns):
        lines += [f"  {heading}: {_listed(own)}" for heading, own in by_type.items() if own]
    if coding.scales:
        lines.append("  means and covariances are on the scales in brackets")
    if total := missing.sum():
        worst = np.argsort(-missing, kind="stable")[: np.count_nonzero(missing)]
        share = total / (n * len(missing))
        each = _listed([f"{names[j]} {missing[j]:,}" for j in worst])
        lines.append(f"  {counted(total, 'missing cell')} ({share:.1%}): {each}")
    return lines


def _listed(texts: list[str]) -> str:
    rest = len(texts) - MOST_IN_LINE
    return ", ".join(texts[:MOST_IN_LINE]) + (f" and {rest} more" if rest > 0 else "")


def typical_lines(typical: dict[Any, list[Any]], size: int) -> View:
    rows = ([_rounded(value) for value in values] for values in typical.values())
    return ["", "typical values", Grid(range(size), list(typical), rows)]


def _rounded(value: Any) -> Any:
    if isinstance(value, dt.datetime):
        return value.date()
    if isinstance(value, float):
        # Four digits may be a year, so they get no comma.
        return f"{value:,.0f}" if 9999.5 <= abs(value) < 1e15 else f"{value:.4g}"
    return value


def valley_lines(sets: list[list[int]]) -> list[str]:
    if not sets:
        return []
    listed = "; ".join(f"{', '.join(map(str, own[:-1]))} and {own[-1]}" for own in sets)
    return ["", f"No valley parts these components, so they may be one group: {listed}"]


def parameter_lines(
    columns: list[Any],
    means: np.ndarray,
    covariances: np.ndarray,
    categories: dict[Any, dict[Any, np.ndarray]],
) -> View:
    lines: list[str | Grid] = []
    labels = range(len(means))
    if columns:
        lines += ["", "means", Grid(columns, labels, means, False)]
        for label, covariance in enumerate(covariances):
            lines += ["", f"covariance {label}", Grid(columns, columns, covariance, False)]
    for name, levels in categories.items():
        rows = [[f"{p:.3f}" for p in row] for row in zip(*levels.values(), strict=True)]
        lines += ["", f"levels of {name}", Grid(list(levels), labels, rows, False)]
    return lines
