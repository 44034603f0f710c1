"""Measurements in a categorical column.

pandas' readers of SPSS and Stata files make a categorical of any column that has a value label,
such as "Refused" for 99. Read as categories, ages of 30 and 31 are as far apart as 30 and 90. But
a categorical dtype is also how users declare numeric codes, and those must pass.
"""

import numpy as np

from arrayclust.table.columns import Column, kind_of
from arrayclust.table.misreading.text_columns import FEW_LEVELS

# Without a label, this many repeated values may be ratings in half points, or hours.
MOST_RATINGS = 24
# Levels are dense if they fill this share of the steps between their quartiles.
DENSE = 0.6


def refuse_labelled_numbers(column: Column, codes: np.ndarray) -> None:
    """Refuse categories whose many levels are nearly all numbers on a scale."""
    if len(column.levels) <= FEW_LEVELS:
        return
    used, counts = np.unique(codes[~np.isnan(codes)].astype(np.int64), return_counts=True)
    rows = {column.levels[code]: count for code, count in zip(used, counts, strict=True)}
    number_types = {own for own in set(map(type, rows)) if kind_of(own) == "number"}
    numbers = sorted(x for x in rows if type(x) in number_types and np.isfinite(float(x)))
    labels = [level for level in rows if type(level) not in number_types]
    if len(numbers) <= max(FEW_LEVELS, 4 * len(labels)):
        return
    counts = np.array([rows[number] for number in numbers])
    # Codes are held as integers or text, but SPSS holds all its numbers as floats.
    are_amounts = labels and isinstance(numbers[0], float) and 2 * len(numbers) > counts.sum()
    levels = np.array(numbers, dtype=np.float64)
    if are_amounts or _is_a_scale(levels, counts, is_labelled=bool(labels)):
        beside = f", beside {labels[:3]}" if labels else ""
        raise TypeError(
            f"{column} is categorical, but its levels are {len(numbers):,} numbers on a scale "
            f"from {float(numbers[0]):g} to {float(numbers[-1]):g}{beside}. read_spss and "
            "read_stata do that to a column with a value label: read the file with "
            "convert_categoricals=False, and make codes such as 99 missing. Or convert the column "
            "with to_numeric(errors='coerce'). If they are categories as they stand, make the "
            "levels text with .cat.rename_categories(str), or name the column in types= of gower "
            "or columns= of one_hot."
        )


def _is_a_scale(numbers: np.ndarray, counts: np.ndarray, *, is_labelled: bool) -> bool:
    """`numbers` are the levels in rising order, and `counts` their rows."""
    if (numbers % 1).any():
        # Codes with a point, such as diagnoses, are few for their rows and far apart.
        is_varied = 2 * len(numbers) > counts.sum()
        return is_labelled or is_varied or (len(numbers) > MOST_RATINGS and _is_dense(numbers))
    low, high = numbers[0], numbers[-1]
    # Postcodes and product codes all have one length, and are not all round.
    digits = len(f"{high:.0f}") if low > 0 and len(f"{low:.0f}") == len(f"{high:.0f}") else 0
    if high - low < low / 100 or (digits > 3 and not _is_dense(numbers)):
        return False
    if is_labelled:
        return True
    if len(numbers) <= MOST_RATINGS:
        return False
    if np.quantile(numbers, 0.25) < 0:
        return True
    # Stores and districts are numbered from about 1, perhaps after a few codes for missing.
    is_numbering = (np.abs(numbers[:4]) <= 3).any()
    may_be_codes = is_numbering or (digits > 2 and (numbers % 100).any())
    return _is_dense(numbers) and (not may_be_codes or _has_thin_tails(counts))


def _is_dense(numbers: np.ndarray) -> bool:
    steps = np.sort(np.diff(numbers[len(numbers) // 4 : -(len(numbers) // 4)]))
    # The widest tenth may be the gaps between groups.
    return steps[0] >= DENSE * steps[: len(steps) * 9 // 10].mean()


def _has_thin_tails(counts: np.ndarray) -> bool:
    """Whether the lowest and the highest fifth of the levels are both rare, as on a bell curve."""
    fifth = len(counts) // 5
    return max(counts[:fifth].mean(), counts[-fifth:].mean()) < counts.mean() / 2
