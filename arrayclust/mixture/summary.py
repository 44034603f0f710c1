"""Parts of a mixture's summary, as lines of text."""

from typing import Any

import numpy as np

from arrayclust.mixture.columns.coding import Coding
from arrayclust.results.views import Grid, View

# The most columns that one line names.
MOST_IN_LINE = 8


def how_read(coding: Coding, missing: np.ndarray, n: int) -> list[str]:
    """Which columns are numbers and categories, and their `missing` cells among n rows."""
    lines = []
    names = [str(column.name) for column in coding.columns]
    if coding.cells:
        sizes = zip(names[coding.d :], coding.sizes, strict=True)
        if coding.d:
            lines.append(f"  numbers: {_listed(names[: coding.d])}")
        lines += [f"  categories (levels): {_listed([f'{name} ({size})' for name, size in sizes])}"]
    if total := missing.sum():
        worst = np.argsort(-missing, kind="stable")[: np.count_nonzero(missing)]
        share = total / (n * len(missing))
        each = _listed([f"{names[j]} {missing[j]:,}" for j in worst])
        lines.append(f"  {total:,} missing cell{'s' * int(total != 1)} ({share:.1%}): {each}")
    return lines


def _listed(texts: list[str]) -> str:
    rest = len(texts) - MOST_IN_LINE
    return ", ".join(texts[:MOST_IN_LINE]) + (f" and {rest} more" if rest > 0 else "")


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
