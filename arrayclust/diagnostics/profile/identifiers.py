"""Free text and identifiers: columns that tell rows apart, and say nothing of a group."""

from functools import partial

import numpy as np

from arrayclust.backend.arrays import to_host
from arrayclust.diagnostics.profile.result import COMMON_SHARE, MOST_PLAIN_LEVELS
from arrayclust.diagnostics.profile.summaries import Levels
from arrayclust.table.columns import Column
from arrayclust.table.misreading.text_columns import JUDGED_LEVELS, refuse_false_categories
from arrayclust.table.table import Table, with_text_checked

# Text is no category if most of its cells, and at least this many, occur only once.
FEWEST_LONE = 5
# Nor if it has many levels that average under this many rows, and either this many words,
LEVEL_ROWS, PHRASE_WORDS = 20, 4
# or none of which is common in a group, and has this many rows there.
COMMON_ROWS = 10
# Whole numbers that never repeat are identifiers, if this many times their usual gap would fit in
# their count. Measurements as close as that have several repeats.
CROWDED = 20
# Up to this many that do not count from 0 or 1 may be ages or years, with a row for each.
MOST_STEPS_OF_A_SERIES = 200
# These first rows settle most columns of numbers.
SCREENED_ROWS = 200


def find_identifiers(table: Table, codes: np.ndarray) -> list[int]:
    """The positions of such columns. `codes` are the rows' groups."""
    first, found = to_host(table.values[: min(SCREENED_ROWS, len(codes)), :]), []
    for j, column in enumerate(table.columns):
        if column.kind in ("nominal", "mixed"):
            is_found = _is_text(column, to_host(table.values[:, j]), codes)
        else:
            is_candidate = column.kind == "number" and _are_distinct_and_whole(first[:, j])
            is_found = is_candidate and _is_counter(to_host(table.values[:, j]))
        if is_found:
            found.append(j)
    return found


def with_other_text_checked(table: Table, identifiers: list[int]) -> Table:
    """In these columns, two spellings are two values, and digits are no amounts."""
    texts = [j for j in identifiers if table.columns[j].is_plain_text]
    checked = with_text_checked(table, texts)
    for j in texts:
        column = table.columns[j]
        if not (_are_phrases(column) or all(str(level).isdigit() for level in column.levels)):
            refuse_false_categories(column, table.values[:, j], partial(table.cell, column=j))
    return checked


def _is_text(column: Column, cells: np.ndarray, codes: np.ndarray) -> bool:
    counts = np.bincount(cells[~np.isnan(cells)].astype(np.int64))
    if (lone := np.count_nonzero(counts == 1)) >= FEWEST_LONE and 2 * lone > counts.sum():
        return True
    levels = np.count_nonzero(counts)
    if levels <= MOST_PLAIN_LEVELS or counts.sum() >= LEVEL_ROWS * levels:
        return False
    if _are_phrases(column):
        return True
    pairs = Levels.of(cells, codes, None)
    least = np.maximum(COMMON_SHARE * np.bincount(codes), COMMON_ROWS)
    return not (pairs.weight >= least[pairs.group]).any()


def _are_phrases(column: Column) -> bool:
    judged = column.levels[:: len(column.levels) // JUDGED_LEVELS + 1]
    words = sum(word[0].isalpha() for level in judged for word in str(level).split())
    return words >= PHRASE_WORDS * len(judged)


def _are_distinct_and_whole(values: np.ndarray) -> bool:
    known = values[np.isfinite(values)]
    return bool((known == np.round(known)).all()) and len(np.unique(known)) == len(known)


def _is_counter(values: np.ndarray) -> bool:
    gaps = np.diff(known := np.sort(values[np.isfinite(values)]))
    if len(gaps) + 1 < CROWDED or not _are_distinct_and_whole(values):
        return False
    if len(known) <= MOST_STEPS_OF_A_SERIES and known[0] not in (0, 1):
        return False
    return bool(np.median(gaps) <= (len(gaps) + 1) / CROWDED)
