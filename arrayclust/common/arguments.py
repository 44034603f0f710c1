"""Checks of arguments that every layer needs."""

import math
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from itertools import islice
from numbers import Integral, Real
from typing import Any

import numpy as np

# The longest list of numbers to try, so that a huge range is refused before it is spelt out.
MOST_LISTED = 100_000


def choose(what: str, given: object, choices: Collection[str]) -> str:
    """The choice that `given` spells, in any case; otherwise an error that lists them."""
    by_lower = {choice.lower(): choice for choice in choices}
    if isinstance(given, str) and given.lower() in by_lower:
        return by_lower[given.lower()]
    listed = ", ".join(map(repr, choices))
    if not isinstance(given, str):
        raise TypeError(f"{what} must be one of {listed}, not a {type(given).__name__}.")
    close = get_close_matches(given.lower(), by_lower, n=1)
    hint = f" Did you mean {by_lower[close[0]]!r}?" if close else ""
    raise ValueError(f"Unknown {what} {given!r}.{hint} The choices are {listed}.")


def flag(what: str, given: object) -> bool:
    """`given` as a bool. Anything else is refused, since the text "no" would count as true."""
    if not isinstance(given, Integral | np.bool_) or given not in (0, 1):
        raise TypeError(f"{what} must be True or False, not {given!r}.")
    return bool(given)


def whole_number(what: str, given: object, least: int) -> int:
    """`given` as an int no smaller than `least`."""
    if isinstance(given, bool) or not isinstance(given, Integral):
        shown = repr(given) if np.isscalar(given) or given is None else f"a {type(given).__name__}"
        raise TypeError(f"{what} must be a whole number, not {shown}.")
    if int(given) < least:
        raise ValueError(f"{what} must be at least {least}, not {given}.")
    return int(given)


def whole_numbers(what: str, given: Any, least: int) -> list[int]:
    """One whole number or several, sorted and without repeats."""
    listed = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if len(listed := list(islice(listed, MOST_LISTED + 1))) > MOST_LISTED:
        raise ValueError(f"{what} lists over {MOST_LISTED:,} numbers. Ask for fewer.")
    if not (found := sorted({whole_number(what, each, least) for each in listed})):
        raise ValueError(f"{what} is empty. Give a number, or several to choose among.")
    return found


def non_negative(what: str, given: object) -> float:
    if isinstance(given, bool) or not isinstance(given, Real) or not 0 <= float(given) < math.inf:
        raise ValueError(f"{what} must be a number, 0 or more, not {given!r}.")
    return float(given)
