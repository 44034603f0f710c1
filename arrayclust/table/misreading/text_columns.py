"""Text that is not a set of categories: numbers, dates, or one level in several spellings.

A CSV reader leaves a whole column as text if one cell does not parse. Read as categories, such a
column silently gives wrong groups, so it is refused. Nothing here converts a cell: "1,234" and
"01/02/2024" each have two readings, and only the caller knows which is meant.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

import numpy as np

from arrayclust.table.columns import Column, kind_of

# A column is judged by about this many of its levels.
JUDGED_LEVELS = 2000
# With more levels than this, "12 kg" is a measurement. With fewer, "36 months" is a category.
FEW_LEVELS = 12
# With more than this, or with most cells different, text in unknown formats is suspected too.
MANY_LEVELS = 200
# A title, header, row of units or total stands within this many rows of one end.
TOP_ROWS = 5

DECLARE = (
    "If they are categories as they stand, say so: give the column a categorical dtype, or name it "
    "in types= of gower or columns= of one_hot."
)

_DIGITS = r"(?:(?:\d{1,3}(?:[,.'\u2019 _]\d{2,3})*[,.'\u2019 _]\d{3}|\d+)(?:[.,]\d*)?|[.,]\d+)"
_MARKS = r"[-+\u2212\u2013()%'\"= $\u00a2-\u00a5\u20a0-\u20bf]*"
_NUMBER = re.compile(rf"{_MARKS}(?:{_DIGITS}(?:e[-+\u2212]?\d+)?|inf(?:inity)?){_MARKS}")
_WITH_UNIT = re.compile(rf"(\D{{0,4}}?){_MARKS}({_DIGITS})(\D{{0,12}}[23]?)")
_CURRENCIES = {"usd", "eur", "gbp", "chf", "jpy", "cny", "inr", "cad", "aud"}
# These also begin names: region R1, highway US 101.
_SHORT_CURRENCIES = {"us", "r", "rs", "kr"}
_BAND = re.compile(
    r"[<>\u2264\u2265]=? ?\d+|\d+ ?\+|\d* ?(?:or )?more|1:\d+|\d{1,3} ?(?:-|to) ?\d+"
)
_MISSING = re.compile(r"\W*|#.*|\W*(?:n\W?[ad]|nan|nat|null|none|nil|missing|unknown)\W*")

_MONTHS = "january february march april may june july august september october november december"
_MONTH = rf"(?:{'|'.join(f'{m}|{m[:3]}' for m in _MONTHS.split())}|sept|mär|mai|okt|dez)\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_DATES = (
    r"\d{4}[-/.年] ?\d{1,2}[-/.月] ?\d{1,2}日?",
    r"\d{1,2}[-/.] ?\d{1,2}[-/.] ?\d{4}|\d{1,2}[-/]\d{1,2}[-/]\d\d|\d\d?\.\d\d?\.\d\d",
    r"(?:19|20)\d\d[-/](?:0[1-9]|1[0-2])|(?:0?[1-9]|1[0-2])/(?:19|20)\d\d",
    rf"(?:{_DAY}[-/ ]?)?{_MONTH}[-/ ,]*\d{{2,4}}|{_MONTH} {_DAY},? \d{{2,4}}|{_DAY}[- ]{_MONTH}",
    rf"\d{{4}}[-/ ]{_MONTH}(?:[-/ ]\d{{1,2}})?|\d{{8}}t\d{{4,6}}z?|-?\d+ days?",
)
_CLOCK = r"\+?\d{1,3}:[0-5]\d(?::\d\d(?:[.,]\d+)?)?(?: ?[a-z]{1,4})?(?: ?[-+]\d\d:?\d{0,2})?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
# "30 days" alone may be a category, so the last form of date needs its clock.
_TIME = re.compile(
    rf"{_WEEKDAY}(?:{'|'.join(_DATES)})(?:,?[ t]{_CLOCK}|(?<!day)(?<!days))|{_CLOCK}"
)
_INVISIBLE = re.compile("[\x00\u00ad\u200b\u200e\u200f\u2060\ufeff]")


def folded(level: object) -> str:
    """A level without its differences of case, spacing, Unicode form and a last full stop."""
    text = level.decode("latin-1") if isinstance(level, bytes) else str(level)
    if not (text.isascii() and text.isprintable()):
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
    return " ".join(text.casefold().split()).removesuffix(".")


def is_numeral(text: str) -> bool:
    """Whether folded text is a number, in any country's way of writing one."""
    return _NUMBER.fullmatch(text) is not None


def is_time(text: str) -> bool:
    """Whether folded text is a date or a time of day."""
    return _TIME.fullmatch(text) is not None


def refuse_respelt(column: Column, way_out: str = DECLARE) -> None:
    """Refuse a column in which one level has several spellings."""
    texts = list(map(folded, column.levels))
    if len(set(texts)) < len(texts):
        repeated = Counter(texts).most_common(1)[0][0]
        spellings = [x for x, text in zip(column.levels, texts, strict=True) if text == repeated]
        # Two Unicode forms print alike, unless they are escaped.
        shown = ", ".join(map(ascii, spellings[:5]))
        usual = min(spellings, key=lambda x: (x != repeated, len(str(x))))
        others = {x: usual for x in spellings[:5] if x is not usual}
        raise ValueError(
            f"{column} has one level in several spellings: {shown}. Give each level one spelling, "
            f"as in .replace({others!a}). {way_out}"
        )


def refuse_false_categories(column: Column, codes: np.ndarray, place: Callable[[int], str]) -> None:
    """Refuse a column that holds numbers or times as text, or values of several kinds.

    `place` names the cell in a given row.
    """
    judged = [folded(x) for x in column.levels[:: len(column.levels) // JUDGED_LEVELS + 1]]
    judged = [text for text in judged if not _MISSING.fullmatch(text)]
    rows = np.flatnonzero(~np.isnan(codes))
    varied = len(column.levels) > min(max(len(rows) / 2, FEW_LEVELS), MANY_LEVELS)
    what, fits = _contents(judged, varied)
    if not what and column.kind != "mixed":
        return
    if not what:
        usual = Counter(kind_of(type(x)) for x in column.levels).most_common(1)[0][0]
        odd = [kind_of(type(level)) != usual for level in column.levels]
    else:
        odd = [not fits(folded(level)) for level in column.levels]
    is_odd = np.array(odd)[codes[rows].astype(np.int64)]
    plain = [column.levels[int(codes[row])] for row in rows[~is_odd][:JUDGED_LEVELS]]
    example, cure = _cure_for_numbers(plain) if what == "numbers" else (plain[0], _CURES[what])
    # Converting labels such as "studio" or "02134" to numbers would lose them.
    may_be_labels = not what or (what == "numbers" and _may_be_labels(plain, varied))
    if is_odd.any():
        row = int(rows[is_odd][0])
        cell = column.levels[int(codes[row])]
        cause = f"{place(row)} holds {cell!r} among {what or 'other kinds of value,'} such as"
        marks = [x for x in compress(column.levels, odd) if _MISSING.fullmatch(folded(x))]
        if cell in marks:
            may_be_labels = False
            cures = [f"If that means a missing value, read the file with na_values={marks[:9]}."]
        else:
            cures = [
                f"If that stands for a value, replace it. Only if it means a missing one, read "
                f"the file with na_values={[cell, *marks[:9]]}."
            ]
        is_at_an_end = not TOP_ROWS <= row < len(codes) - TOP_ROWS
        is_alone = np.count_nonzero(codes == codes[row]) == 1
        if (is_at_an_end and is_alone) or folded(cell) == folded(column.name):
            cures.append("If it is in a title, header, row of units or total, skip that row.")
    else:
        cause, cures = f"{column} holds {what} as text, such as", []
        if what == "numbers with a unit" and len(column.levels) == len(codes):
            cures = ["If it names the rows, make it the index (index_col=) or drop it. If not:"]
    cures = [DECLARE, *cures, cure] if may_be_labels else [*cures, cure, DECLARE]
    raise TypeError(" ".join([f"{cause} {example!r}.", *filter(None, cures)]))


def _may_be_labels(numerals: Sequence[Any], varied: bool) -> bool:
    """Whether they are plain digits that repeat, or that have leading zeros."""
    texts = list(map(folded, numerals))
    is_padded = any(len(text) > 1 and text.startswith("0") for text in texts)
    return all(map(str.isdigit, texts)) and (is_padded or not varied)


_CURES = {
    "": "",
    "dates or times": "Convert the column, as read_csv does with parse_dates= (and date_format=).",
    "numbers with a unit": "Remove the unit, and convert the column with to_numeric.",
    "numbers or times": "Convert the column, with to_numeric or parse_dates= and date_format=.",
    "lists of numbers": "Split it into columns, or read the file with the right sep=.",
}


def _cure_for_numbers(numerals: Sequence[Any]) -> tuple[Any, str]:
    """One of the numerals that shows why they were not read as numbers, and what to do."""
    for numeral in numerals:
        if re.search(r"\d[,'\u2019 ]\d|\.\d{3}\.", folded(numeral)):
            return numeral, "Read the file with decimal=',' or thousands=, whichever it uses."
    for numeral in numerals:
        if re.search(r"[^-+.\deinf]|-$", folded(numeral)):
            return numeral, "Replace or remove the symbols, and convert the column with to_numeric."
    return numerals[0], "Store the column as numbers, as to_numeric or .astype(float) does."


def _contents(texts: list[str], varied: bool) -> tuple[str, Callable[[str], object]]:
    """What most of these folded levels are, if not categories; and the test for one of them."""
    few = len(texts) <= FEW_LEVELS
    bands = [text for text in texts if _BAND.fullmatch(text)]
    # 0, 1, 2 and 3+ are levels that no reading would turn into numbers.
    if few and bands and all(text.isdigit() or text in bands for text in texts):
        return "", bool
    if all(map(_is_season, texts)):
        return "", bool
    tests: dict[str, Callable[[str], object]] = {
        "dates or times": is_time,
        "numbers": is_numeral,
        "numbers with a unit": _same_unit(texts, varied),
        "lists of numbers": lambda text: varied and holds_numbers(text),
        "numbers or times": _same_form(texts) if varied else lambda text: False,
    }
    for what, fits in tests.items():
        if 2 * sum(1 for text in texts if fits(text)) > len(texts):
            return what, fits
    return "", bool


def _is_season(text: str) -> bool:
    """Whether it spans two years, as "2010-11" does, which alone could be November."""
    found = re.fullmatch(r"(\d{4})[-/](\d\d)", text)
    return found is not None and (int(found[1]) + 1) % 100 == int(found[2])


def refuse_unread_missing(column: Column) -> None:
    """For the readers of polars and pyarrow, which leave as text what pandas reads as missing."""
    marks = [mark for mark in ("", "NA") if mark in column.levels]
    # Beside "EU" and "APAC", or "ZA" and "BW", it is North America or Namibia.
    others = [str(level) for level in column.levels if level not in marks]
    if all(re.fullmatch("[A-Z]{2,5}", x) for x in others) and any(len(x) == 2 for x in others):
        marks = [mark for mark in marks if mark != "NA"]
    if marks:
        raise ValueError(
            f"{column} has {marks[0]!r} among its levels. If that means a missing value, read the "
            f"file with null_values={marks}, and in pyarrow strings_can_be_null=True. {DECLARE}"
        )


def holds_numbers(text: str) -> bool:
    """Whether folded text is several numbers, and perhaps a few words, with separators between."""
    fields = [field for field in re.split(r"[,;| ]+", text.strip("[]{}() ")) if field]
    numerals = [field for field in fields if is_numeral(field)]
    return len(numerals) > max(len(fields) / 2, 1)


def _same_form(texts: list[str]) -> Callable[[str], object]:
    """A test for values in one form that is not known here, such as "SEK 17.89" or "17h 53m"."""

    def form(text: str) -> str | None:
        text = re.sub(r"(?<=\d)[kmb]$", "", re.sub(rf"{_WEEKDAY}{_MONTH}", "0", text))
        # Names such as "store 12" have no fraction, and codes such as "E11.9" one letter first.
        is_value = re.search(r"\d[.,:]\d|^\d+\D{1,2}\d", text) and not re.match(r"[a-z]\d", text)
        return re.sub(r"-?\d+", "0", text) if is_value else None

    commonest = Counter(map(form, texts)).most_common(1)[0][0] if texts else None
    return lambda text: commonest is not None and form(text) == commonest


def _same_unit(texts: list[str], varied: bool) -> Callable[[str], object]:
    """A test for "12.5 kg" or "USD 120", where the levels show that such text is a measurement."""
    fractions = sum(1 for text in texts if re.search(r"\d[.,]\d", text))
    currencies = _CURRENCIES | _SHORT_CURRENCIES if varied or fractions else _CURRENCIES

    def unit(text: str) -> tuple[str, str] | None:
        found = _WITH_UNIT.fullmatch(text)
        # "12th" is a name, and so is a number after most words, as in "store 12".
        if not found or re.match(r"th\b", found[3]):
            return None
        return (found[1], found[3]) if not found[1] or found[1].strip(". ") in currencies else None

    commonest, count = Counter(map(unit, texts)).most_common(1)[0] if texts else (None, 0)
    measured = commonest is not None and (count > FEW_LEVELS or fractions > FEW_LEVELS / 2)
    return lambda text: measured and unit(text) == commonest
